// Names that the manual leaves out, but that published operators use. Their meanings are taken from
// those uses.
#pragma once

#include "cache.h"
#include "copy.h"
#include "copy_intrinsics.h"
#include "cube.h"
#include "sync.h"
#include "vector.h"

namespace AscendC {

inline constexpr uint32_t BRCB_BROADCAST_NUMBER = 8;
inline constexpr uint64_t FULL_MASK = ~uint64_t{0};
inline constexpr uint32_t F32_NEG_INF = 0xFF800000;
// Values of unitFlag.
inline constexpr uint8_t UFMode0 = 0;
inline constexpr uint8_t UFMode2 = 2;
inline constexpr uint8_t UFMode3 = 3;
// The cross-core flags that SyncAll takes.
inline constexpr uint16_t SYNC_AIC_FLAG = 11;
inline constexpr uint16_t SYNC_AIV_FLAG = 12;
inline constexpr uint16_t SYNC_AIC_AIV_FLAG = 13;
inline constexpr uint16_t SYNC_AIV_ONLY_ALL = tilecast::kVectorBarrierFlag;

// The empty pack lets a source's own function win.
template <typename T, typename U, typename... None,
          typename = std::enable_if_t<sizeof...(None) == 0>>
constexpr T CeilDiv(T value, U step, None...) {
  return step == 0 ? 0 : (value + step - 1) / step;
}
template <typename T, typename U, typename... None,
          typename = std::enable_if_t<sizeof...(None) == 0>>
constexpr decltype(+T{}) CeilAlign(T value, U step, None...) {
  return step == 0 ? 0 : (value + step - 1) / step * step;
}

// Flags between a cube core and its vector cores.
template <pipe_t Pipe>
void NotifyEvent(uint16_t id) {
  CrossCoreSetFlag<2, Pipe>(id);
}
template <pipe_t Pipe = PIPE_S>
void WaitEvent(uint16_t id) {
  CrossCoreWaitFlag<2, Pipe>(id);
}

}  // namespace AscendC

namespace tilecast {

template <typename T>
AscendC::LocalTensor<T> tensor_in_ub(const T* address) {
  const auto offset_bytes =
      start_in(abi::Memory::UB, address).address - memory_start(abi::Memory::UB);
  const auto size_bytes = runtime->capacity_bytes[static_cast<int>(abi::Memory::UB)] - offset_bytes;
  return {AscendC::TPosition::VECCALC, offset_bytes, size_bytes, nullptr};
}
template <typename T>
AscendC::GlobalTensor<T> tensor_in_gm(const T* address) {
  AscendC::GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(const_cast<T*>(address));
  return tensor;
}

}  // namespace tilecast

// These take pointers in place of tensors.
namespace AscendC {

template <typename T, typename... Parameters>
void DataCopyPadGm2UBImpl(T* dst, const T* src, const Parameters&... parameters) {
  DataCopyPad(tilecast::tensor_in_ub(dst), tilecast::tensor_in_gm(src), parameters...);
}
template <typename T, typename Parameters>
void DataCopyPadUB2GMImpl(T* dst, const T* src, const Parameters& parameters) {
  DataCopyPad(tilecast::tensor_in_gm(dst), tilecast::tensor_in_ub(src), parameters);
}
template <typename T>
void DataCopyGM2UBImpl(T* dst, const T* src, const DataCopyParams& parameters) {
  DataCopy(tilecast::tensor_in_ub(dst), tilecast::tensor_in_gm(src), parameters);
}
template <typename T>
void DataCopyUB2GMImpl(T* dst, const T* src, const DataCopyParams& parameters) {
  DataCopy(tilecast::tensor_in_gm(dst), tilecast::tensor_in_ub(src), parameters);
}
template <typename T>
void DuplicateImpl(T* dst, std::common_type_t<T> value, int32_t count) {
  Duplicate(tilecast::tensor_in_ub(dst), value, count);
}
template <typename T>
void TransDataTo5HDImpl(T* const* dstList, T* const* srcList, const TransDataTo5HDParams& params) {
  TransDataTo5HD<T>(reinterpret_cast<const uint64_t*>(dstList),
                    reinterpret_cast<const uint64_t*>(srcList), params);
}

// The form of older chips. Sources keep it in branches that A2 never runs.
template <typename T>
struct FixpipeParams {
  struct Ignored {
    template <typename... Values>
    Ignored(const Values&...) {}
  };
  template <typename... Values>
  FixpipeParams(const Values&...) {}

  Ignored nz2ndParams, quantParams, reluEn, unitFlag;
};
template <typename Target, typename Source, typename T>
void Fixpipe(const Target&, const Source&, const FixpipeParams<T>&) {
  tilecast::unsupported("Fixpipe with FixpipeParams; use FixpipeParamsV220");
}
template <typename Target, typename Source, typename Scales, typename T>
void Fixpipe(const Target& target, const Source& source, const Scales&,
             const FixpipeParams<T>& params) {
  Fixpipe(target, source, params);
}

template <typename = void>
void PRELOAD(int64_t length) {
  ICachePreLoad(length);
}

}  // namespace AscendC
