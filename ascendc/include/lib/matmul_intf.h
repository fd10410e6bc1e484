// The high-level Matmul API. This file only gives types to the work of tilecast/matmul/.
#pragma once

#include "../kernel_operator.h"
#include "../tilecast/matmul/object.h"

namespace tilecast::mm {

template <typename Type>
constexpr Setup::Side side_of() {
  return {Type::pos,     Type::format,   Type::layout, dtype_of<typename Type::T>(),
          Type::ibShare, Type::isSparse, Type::isTrans};
}
constexpr MatmulConfig config_of(const MatmulConfig& config) { return config; }
constexpr MatmulConfig config_of(const MatmulApiStaticTiling& tiling) { return tiling.cfg; }
constexpr TCubeTiling constants_of(const MatmulConfig&) { return open_tiling(); }
constexpr TCubeTiling constants_of(const MatmulApiStaticTiling& tiling) { return tiling; }

#ifdef ASCENDC_CUBE_ONLY
inline constexpr bool kHasServer = false;
#else
inline constexpr bool kHasServer = true;
#endif

}  // namespace tilecast::mm

namespace AscendC {

template <class A, class B, class C, class Bias = C, const auto& Config = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>,
          template <const auto&, typename...> class Policy = Impl::Detail::MatmulPolicy>
class MatmulImpl : public tilecast::mm::Object {
 public:
  using AType = A;
  using BType = B;
  using CType = C;
  using BiasType = Bias;
  using SrcAT = typename A::T;
  using SrcBT = typename B::T;
  using DstT = typename C::T;
  using BiasT = typename Bias::T;

  MatmulImpl() : Object(kSetup) {}

  void SetTensorA(const GlobalTensor<SrcAT>& a, bool is_transposed = false) {
    set(a_, a.start(), is_transposed);
  }
  void SetTensorA(const LocalTensor<SrcAT>& a, bool is_transposed = false) {
    set(a_, a.start(), is_transposed);
  }
  void SetTensorB(const GlobalTensor<SrcBT>& b, bool is_transposed = false) {
    set(b_, b.start(), is_transposed);
  }
  void SetTensorB(const LocalTensor<SrcBT>& b, bool is_transposed = false) {
    set(b_, b.start(), is_transposed);
  }
  void SetBias(const GlobalTensor<BiasT>& bias) { bias_ = bias.start(); }
  void SetBias(const LocalTensor<BiasT>& bias) { bias_ = bias.start(); }
  void SetQuantVector(const GlobalTensor<uint64_t>& scales) { scales_ = scales.start(); }
  void SetQuantVector(const LocalTensor<uint64_t>& scales) { scales_ = scales.start(); }
  void SetSparseIndex(const GlobalTensor<uint8_t>& indices) { indices_ = indices.start(); }
  template <typename T>
  void SetWorkspace(const GlobalTensor<T>& room) {
    workspace_ = room.start().as(kSetup.c.dtype);
  }
  template <typename T>
  void SetWorkspace(const T* room, int /*elements*/) {
    workspace_ = {reinterpret_cast<uint8_t*>(const_cast<T*>(room)), nullptr,
                  tilecast::abi::Memory::GM, kSetup.c.dtype};
  }

  template <bool Sync = true>
  bool Iterate(bool adds_to_sums = false) {
    return iterate(Sync, adds_to_sums);
  }
  template <bool Sync = true, typename T>
  bool Iterate(bool adds_to_sums, const LocalTensor<T>& sums) {
    if (!tilecast::kIsCube && needs_server_)
      tilecast::unsupported("Iterate into the kernel's own L0C from a vector core");
    return iterate(Sync, adds_to_sums, sums.start());
  }

  template <bool Sync = true>
  void GetTensorC(const LocalTensor<DstT>& c, uint8_t atomic = 0, bool is_sequential = false) {
    get_block(Sync, c.start(), atomic, is_sequential);
  }
  template <bool Sync = true>
  void GetTensorC(const GlobalTensor<DstT>& c, uint8_t atomic = 0, bool is_sequential = false) {
    get_block(Sync, c.start(), atomic, is_sequential);
  }
  template <bool Sync = true>
  void GetTensorC(const GlobalTensor<DstT>&, const LocalTensor<DstT>&, uint8_t = 0, bool = false) {
    tilecast::unsupported("GetTensorC into GM and UB at once");
  }
  template <bool Sync = true>
  GlobalTensor<DstT> GetTensorC(uint8_t atomic = 0, bool /*is_sequential*/ = false) {
    if (atomic != 0) tilecast::unsupported("GetTensorC of the workspace with enAtomic");
    return tensor_at(next_of_stream());
  }

  void AsyncGetTensorC(const LocalTensor<DstT>& c) { GetTensorC<false>(c, 0, true); }
  // Here GetTensorC itself makes the vector pipe wait.
  void WaitGetTensorC() {}

  template <bool Sync = true>
  void IterateAll(const GlobalTensor<DstT>& c, uint8_t atomic = 0, bool is_sequential = false,
                  bool will_wait = false, bool is_fake = false) {
    if (is_fake) return expect_wait(will_wait);
    iterate_all(Sync, will_wait, c.start(), atomic, is_sequential);
  }
  template <bool Sync = true>
  void IterateAll(const LocalTensor<DstT>& c, uint8_t atomic = 0) {
    iterate_all(Sync, false, c.start(), atomic, false);
  }

  // With a server, the two numbers are batchA and batchB; without, enPartialSum and enAtomic.
  template <bool Sync = true, bool WillWait = false, template <typename> class Tensor>
  void IterateBatch(const Tensor<DstT>& c, uint32_t first, uint32_t second, bool /*is_sequential*/,
                    uint32_t a_stride = 0, uint32_t b_stride = 0, uint32_t /*c_stride*/ = 0,
                    bool adds_to_sums = false, uint8_t atomic = 0) {
    iterate_batches(Sync, WillWait, c.start(),
                    needs_server_
                        ? Batches{first, second, 1, a_stride, b_stride, adds_to_sums, atomic}
                        : Batches{batches_a_, batches_b_, 1, a_stride, b_stride, first != 0,
                                  static_cast<uint8_t>(second)});
  }
  template <bool Sync = true, bool WillWait = false>
  void IterateNBatch(uint32_t rounds, uint32_t batch_a, uint32_t batch_b, bool /*is_sequential*/,
                     uint32_t a_stride = 0, uint32_t b_stride = 0, uint32_t /*c_stride*/ = 0) {
    iterate_batches(Sync, !Sync, workspace(), {batch_a, batch_b, rounds, a_stride, b_stride});
  }
  template <bool Sync = true>
  GlobalTensor<DstT> GetBatchTensorC(uint32_t /*batch_a*/, uint32_t /*batch_b*/, bool = false) {
    return tensor_at(next_round());
  }
  template <bool Sync = true>
  void GetBatchTensorC(const LocalTensor<DstT>& c, uint32_t /*batch_a*/, uint32_t /*batch_b*/,
                       bool = false) {
    get_round(c.start());
  }
  template <bool Sync = true, typename... Arguments>
  auto GetBatchC(const Arguments&... arguments) {
    return GetBatchTensorC<Sync>(arguments...);
  }

 private:
  static GlobalTensor<DstT> tensor_at(const tilecast::Start& start) {
    GlobalTensor<DstT> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<DstT*>(start.address));
    return tensor;
  }

  static constexpr tilecast::mm::Setup kSetup{tilecast::mm::side_of<A>(),
                                              tilecast::mm::side_of<B>(),
                                              tilecast::mm::side_of<C>(),
                                              tilecast::mm::config_of(Config),
                                              tilecast::mm::constants_of(Config),
                                              Policy<Config, void, A, B, C, Bias>::kPolicy,
                                              Callbacks::CopyA1Ptr,
                                              Callbacks::CopyB1Ptr,
                                              Callbacks::DataCopyOutPtr};
};

// In a mixed kernel, the vector cores call it and their cube core does the work.
template <class A, class B, class C, class Bias = C, const auto& Config = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>,
          template <const auto&, typename...> class Policy = Impl::Detail::MatmulPolicy>
class Matmul : public MatmulImpl<A, B, C, Bias, Config, Callbacks, Policy> {
 public:
  Matmul() { this->needs_server_ = tilecast::mm::kHasServer; }
};

}  // namespace AscendC

namespace matmul = AscendC;

#ifdef ASCENDC_CUBE_ONLY
#define REGIST_MATMUL_OBJ(pipe, workspace, ...) \
  ::tilecast::mm::Registration(false, pipe, workspace, __VA_ARGS__)
#else
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                                                 \
  const ::tilecast::mm::Registration tilecast_registration(true, pipe, workspace, __VA_ARGS__); \
  if (tilecast_registration.has_served()) return
#endif
