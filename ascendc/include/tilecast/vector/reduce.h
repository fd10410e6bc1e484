// Sums, maxima and minima of pairs, blocks, repeats and whole tensors.
#pragma once

#include "repeats.h"

namespace AscendC {

enum class ReduceType : uint8_t { SUM, MAX, MIN };
enum class ReduceOrder : uint8_t {
  ORDER_VALUE_INDEX,
  ORDER_INDEX_VALUE,
  ORDER_ONLY_VALUE,
  ORDER_ONLY_INDEX
};

}  // namespace AscendC

namespace tilecast {

enum class Group : std::uint8_t { Pair, Block, Repeat };

// The last whole sum or extreme, for the scalar unit.
struct ReductionRegister {
  Start written = {};
  std::uint32_t value = 0;  // its bits
  std::uint32_t index = 0;
};
struct SumRegister : ReductionRegister {};
struct ExtremeRegister : ReductionRegister {};

inline float float_at(const std::uint8_t* address, abi::DType dtype) {
  const Start element = in_ub(address, dtype);
  return dtype == abi::DType::FP32 ? value_at<float>(element)
                                   : static_cast<float>(value_at<half>(element));
}

class Reduction {
 public:
  Reduction(AscendC::ReduceType type, Group group, const Start& out, std::int64_t out_stride,
            const Strided& x, AscendC::ReduceOrder order = AscendC::ReduceOrder::ORDER_ONLY_VALUE)
      : type_(type),
        group_(group),
        out_(out),
        out_stride_(out_stride),
        x_(x),
        order_(type == AscendC::ReduceType::SUM ? Order::ORDER_ONLY_VALUE : order),
        bytes_(bits_of(out.dtype) / 8),
        width_(repeat_width(out.dtype)),
        group_lanes_(group == Group::Pair    ? 2
                     : group == Group::Block ? x.block()
                                             : width_) {}

  [[gnu::noinline]] Repeats run(const Extent& extent) const {
    if (skips_vector_work()) return {};
    if (out_.dtype != x_.start.dtype ||
        (out_.dtype != abi::DType::FP16 && out_.dtype != abi::DType::FP32))
      fault("a reduction takes half or float, and gives the same type");
    const Repeats repeats = resolve(extent, width_);
    for_each_even_part(repeats,
                       [&](std::int64_t first, const Repeats& part) { time(first, part); });
    if (finds_extreme()) core_local<ExtremeRegister>().written = out_;
    for (std::int64_t first = 0; computes_on_vector() && first < repeats.with_tail();
         first += kBatch)
      compute(repeats, first);
    return repeats;
  }

  [[nodiscard]] abi::Call instruction(abi::Part part, std::int64_t group_lanes) const {
    static constexpr const char* kNames[3][3] = {{"vcpadd", "vcpadd", "vcpadd"},
                                                 {"vcgadd", "vcgmax", "vcgmin"},
                                                 {"vcadd", "vcmax", "vcmin"}};
    abi::Call made = call(kNames[static_cast<int>(group_)][static_cast<int>(type_)], part);
    made.options.count = group_lanes;
    return made;
  }

 private:
  using Order = AscendC::ReduceOrder;
  static constexpr std::int64_t kBatch = 64;
  static constexpr std::int64_t kRepeatBytes = kRepeatBlocks * kBlockBytes;

  [[nodiscard]] bool finds_extreme() const {
    return group_ == Group::Repeat && type_ != AscendC::ReduceType::SUM;
  }
  // The elements that a whole repeat gives. An index by itself has 32 bits.
  [[nodiscard]] std::int64_t results() const {
    if (order_ == Order::ORDER_ONLY_VALUE) return width_ / group_lanes_;
    return order_ == Order::ORDER_ONLY_INDEX ? 4 / bytes_ : 2;
  }
  [[nodiscard]] Start result_of(std::int64_t repeat) const {
    return out_.plus(repeat * out_stride_ * results());
  }

  void time(std::int64_t first, const Repeats& part) const {
    const bool is_whole = group_ == Group::Repeat;
    const std::int64_t lanes = is_whole ? part.lanes : round_up(part.lanes, group_lanes_);
    abi::Call timed = instruction(abi::Part::TimeOnly, is_whole ? lanes : group_lanes_);
    timed.options.variant = abi::kGoesByRepeats;
    timed.options.with_index = is_whole && results() == 2;
    timed.x = x_.from(part, first).rows(part, lanes);
    timed.out = result_of(first).view(
        {{part.count, out_stride_ * results()}, {is_whole ? results() : lanes / group_lanes_, 1}});
    run_on_vector(timed);
  }

  // Lanes that the mask leaves out get a value that changes no result.
  void stage(const Repeats& repeats, std::int64_t repeat, std::uint8_t* row) const {
    const std::uint32_t infinity = bytes_ == 2 ? 0x7C00U : 0x7F800000U;
    const std::uint32_t neutral = type_ == AscendC::ReduceType::SUM ? 0
                                  : type_ == AscendC::ReduceType::MIN
                                      ? infinity
                                      : infinity | (1U << (8 * bytes_ - 1));
    const std::int64_t lanes = repeats.lanes_of(repeat);
    const std::int64_t block = x_.block();
    for (std::int64_t lane = 0; lane < lanes; lane += block) {
      std::memcpy(row + lane * bytes_, x_.at(repeats, repeat, lane).address,
                  (lanes - lane < block ? lanes - lane : block) * bytes_);
    }
    for (std::int64_t lane = repeats.has_holes ? 0 : lanes; lane < width_; ++lane) {
      if (lane >= lanes || !repeats.has(lane)) std::memcpy(row + lane * bytes_, &neutral, bytes_);
    }
  }

  void compute(const Repeats& repeats, std::int64_t first) const {
    alignas(8) static std::uint8_t rows[kBatch][kRepeatBytes];
    alignas(8) static std::uint8_t reduced[kBatch * kRepeatBytes / 2];
    const std::int64_t count =
        repeats.with_tail() - first < kBatch ? repeats.with_tail() - first : kBatch;
    const std::int64_t each = finds_extreme() ? 2 : width_ / group_lanes_;
    for (std::int64_t i = 0; i < count; ++i) stage(repeats, first + i, rows[i]);
    abi::Call values = instruction(abi::Part::ValuesOnly, group_lanes_);
    values.options.with_index = finds_extreme();
    values.x = in_register(rows, out_.dtype, {{count, width_}, {width_, 1}});
    values.out = in_register(reduced, out_.dtype, {{count * each, 1}});
    run_on_vector(values);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::uint8_t* row = reduced + i * each * bytes_;
      if (finds_extreme()) {
        write_extreme(first + i, row);
      } else {
        write_groups(repeats, first + i, row);
      }
    }
  }

  // A group with no lane in the mask keeps its earlier result.
  void write_groups(const Repeats& repeats, std::int64_t repeat, const std::uint8_t* row) const {
    std::uint8_t* to = result_of(repeat).address;
    for (std::int64_t lane = 0; lane < repeats.lanes_of(repeat); ++lane) {
      if (!repeats.has(lane)) continue;
      const std::int64_t group = lane / group_lanes_;
      std::memcpy(to + group * bytes_, row + group * bytes_, bytes_);
      lane = (group + 1) * group_lanes_ - 1;
    }
  }

  void write_extreme(std::int64_t repeat, const std::uint8_t* pair) const {
    std::uint32_t value = 0;
    std::uint32_t index = 0;
    std::memcpy(&value, pair, bytes_);
    std::memcpy(&index, pair + bytes_, bytes_);
    std::uint8_t* to = result_of(repeat).address;
    const bool leads = order_ == Order::ORDER_VALUE_INDEX || order_ == Order::ORDER_ONLY_VALUE;
    std::memcpy(to, leads ? &value : &index, order_ == Order::ORDER_ONLY_INDEX ? 4 : bytes_);
    if (order_ == Order::ORDER_VALUE_INDEX || order_ == Order::ORDER_INDEX_VALUE)
      std::memcpy(to + bytes_, leads ? &index : &value, bytes_);

    ExtremeRegister& best = core_local<ExtremeRegister>();
    const float own = float_at(pair, out_.dtype);
    const float other = float_at(reinterpret_cast<const std::uint8_t*>(&best.value), out_.dtype);
    const bool wins = type_ == AscendC::ReduceType::MAX ? own > other : own < other;
    if (repeat == 0 || wins || (own != own && other == other)) {
      best.value = value;
      best.index = static_cast<std::uint32_t>(repeat * width_ + index);
    }
  }

  AscendC::ReduceType type_;
  Group group_;
  Start out_;
  std::int64_t out_stride_;  // in the results of whole repeats
  Strided x_;
  Order order_;
  std::int64_t bytes_;
  std::int64_t width_;
  std::int64_t group_lanes_;
};

inline void sum_dense(const Start& out, const Start& x, std::int64_t count) {
  if (skips_vector_work() || count == 0) return;
  abi::Call sum = call("vcadd");
  sum.options.count = count;
  sum.x = x.dense(count);
  sum.out = out.dense(1);
  run_on_vector(sum);
  SumRegister& kept = core_local<SumRegister>();
  kept.written = out;
  std::memcpy(&kept.value, out.address, bits_of(out.dtype) == 16 ? 2 : 4);
}

inline void sum_repeats(const Start& out, const Strided& x, const Start& work,
                        const Extent& extent) {
  const Repeats repeats =
      Reduction(AscendC::ReduceType::SUM, Group::Repeat, work, 1, x).run(extent);
  if (repeats.elements() == 0) return;
  runtime->barrier(abi::Pipe::V);
  sum_dense(out, work, repeats.with_tail());
  mask_register() = {};
}

// Each repeat leaves its value and index in `work`, and a second step reduces those.
inline void find_extreme(AscendC::ReduceType type, const Start& out, const Strided& x,
                         const Start& work, const Extent& extent, bool with_index) {
  const Reduction first(type, Group::Repeat, work, 1, x, AscendC::ReduceOrder::ORDER_VALUE_INDEX);
  const Repeats repeats = first.run(extent);
  if (repeats.elements() == 0) return;
  runtime->barrier(abi::Pipe::V);
  abi::Call second = first.instruction(abi::Part::TimeOnly, 2 * repeats.with_tail());
  second.options.with_index = with_index;
  second.x = work.dense(second.options.count);
  second.out = out.dense(with_index ? 2 : 1);
  run_on_vector(second);
  mask_register() = {};
  ExtremeRegister& best = core_local<ExtremeRegister>();
  best.written = out;
  if (!computes_on_vector()) return;
  const std::int64_t bytes = bits_of(out.dtype) / 8;
  std::memcpy(out.address, &best.value, bytes);
  if (with_index) std::memcpy(out.address + bytes, &best.index, bytes);
}

// The scalar unit waits for the result, as it does when it reads it from UB.
template <typename T>
T read_reduction(const ReductionRegister& kept, std::uint32_t bits) {
  static_assert(sizeof(T) <= sizeof bits);
  if (!kIsCube && !kept.written.address) fault("no reduction has left a result to read");
  if (!kIsCube) access_element(kept.written, false);
  return value_at<T>(in_ub(&bits, dtype_of<T>()));
}

}  // namespace tilecast

#define TILECAST_REDUCE_NEW(Name, group)                                                  \
  template <ReduceType reduceType, typename T, typename U, bool isSetMask = true>         \
  void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, tilecast::Mask mask,    \
            int32_t repeatTime, int32_t dstRepStride, int32_t srcBlkStride,               \
            int32_t srcRepStride) {                                                       \
    static_assert(                                                                        \
        reduceType == ReduceType::SUM || tilecast::Group::group != tilecast::Group::Pair, \
        "ReducePairElem only adds");                                                      \
    tilecast::Reduction(reduceType, tilecast::Group::group, dst.start(), dstRepStride,    \
                        {src.start(), srcBlkStride, srcRepStride})                        \
        .run({mask, repeatTime, isSetMask});                                              \
  }
// These older names have the repeats before the mask.
#define TILECAST_REDUCE_OLD(Name, NewName, type)                                         \
  template <typename T, bool isSetMask = true>                                           \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime,    \
            tilecast::Mask mask, int32_t dstRepStride, int32_t srcBlkStride,             \
            int32_t srcRepStride) {                                                      \
    NewName<ReduceType::type, T, T, isSetMask>(dst, src, mask, repeatTime, dstRepStride, \
                                               srcBlkStride, srcRepStride);              \
  }
#define TILECAST_REDUCE_WHOLE(Name, type)                                                         \
  template <typename T, bool isSetMask = true>                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, tilecast::Mask mask,            \
            int32_t repeatTime, int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride, \
            ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {                                 \
    ReduceRepeat<ReduceType::type, T, T, isSetMask>(dst, src, mask, repeatTime, dstRepStride,     \
                                                    srcBlkStride, srcRepStride, order);           \
  }
#define TILECAST_EXTREME(Name, type)                                                              \
  template <typename T>                                                                           \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                                 \
            const LocalTensor<T>& sharedTmpBuffer, int32_t count, bool calIndex = false) {        \
    tilecast::find_extreme(ReduceType::type, dst.start(), {src.start()}, sharedTmpBuffer.start(), \
                           tilecast::first_elements(count), calIndex);                            \
  }                                                                                               \
  template <typename T>                                                                           \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                                 \
            const LocalTensor<T>& sharedTmpBuffer, tilecast::Mask mask, int32_t repeatTime,       \
            int32_t srcRepStride, bool calIndex = false) {                                        \
    tilecast::find_extreme(ReduceType::type, dst.start(), {src.start(), 1, srcRepStride},         \
                           sharedTmpBuffer.start(), {mask, repeatTime}, calIndex);                \
  }

namespace AscendC {

template <ReduceType reduceType, typename T, typename U, bool isSetMask = true>
void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<U>& src, tilecast::Mask mask,
                  int32_t repeatTime, int32_t dstRepStride, int32_t srcBlkStride,
                  int32_t srcRepStride, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {
  tilecast::Reduction(reduceType, tilecast::Group::Repeat, dst.start(), dstRepStride,
                      {src.start(), srcBlkStride, srcRepStride}, order)
      .run({mask, repeatTime, isSetMask});
}
TILECAST_REDUCE_NEW(ReduceDataBlock, Block)
TILECAST_REDUCE_NEW(ReducePairElem, Pair)

TILECAST_REDUCE_WHOLE(WholeReduceSum, SUM)
TILECAST_REDUCE_WHOLE(WholeReduceMax, MAX)
TILECAST_REDUCE_WHOLE(WholeReduceMin, MIN)
TILECAST_REDUCE_OLD(BlockReduceSum, ReduceDataBlock, SUM)
TILECAST_REDUCE_OLD(BlockReduceMax, ReduceDataBlock, MAX)
TILECAST_REDUCE_OLD(BlockReduceMin, ReduceDataBlock, MIN)
TILECAST_REDUCE_OLD(PairReduceSum, ReducePairElem, SUM)

template <typename T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime,
                     int32_t mask, int32_t /*dstBlkStride*/, int32_t srcBlkStride,
                     int32_t dstRepStride, int32_t srcRepStride) {
  WholeReduceSum<T, isSetMask>(dst, src, mask, repeatTime, dstRepStride, srcBlkStride,
                               srcRepStride);
}

TILECAST_EXTREME(ReduceMax, MAX)
TILECAST_EXTREME(ReduceMin, MIN)

template <typename T, bool isSetMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src,
               const LocalTensor<T>& /*sharedTmpBuffer*/, int32_t count) {
  const tilecast::Repeats repeats = tilecast::resolve(tilecast::first_elements(count, isSetMask),
                                                      tilecast::repeat_width(src.start().dtype));
  if (repeats.has_holes) tilecast::unsupported("ReduceSum by count under a mask with gaps");
  tilecast::sum_dense(dst.start(), src.start(), repeats.elements());
}
template <typename T>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src,
               const LocalTensor<T>& sharedTmpBuffer, tilecast::Mask mask, int32_t repeatTime,
               int32_t srcRepStride) {
  tilecast::sum_repeats(dst.start(), {src.start(), 1, srcRepStride}, sharedTmpBuffer.start(),
                        {mask, repeatTime});
}

template <typename T>
T GetReduceRepeatSumSpr() {
  const auto& kept = tilecast::core_local<tilecast::SumRegister>();
  return tilecast::read_reduction<T>(kept, kept.value);
}
template <typename T>
T GetAccVal() {
  return GetReduceRepeatSumSpr<T>();
}
// The register's bits, whatever type was summed.
template <typename... None>
std::enable_if_t<sizeof...(None) == 0, int64_t> GetAccVal() {
  return GetReduceRepeatSumSpr<uint32_t>();
}
template <typename T>
void GetReduceRepeatMaxMinSpr(T& maxMinValue, T& maxMinIndex) {
  const auto& kept = tilecast::core_local<tilecast::ExtremeRegister>();
  maxMinValue = tilecast::read_reduction<T>(kept, kept.value);
  std::memcpy(static_cast<void*>(&maxMinIndex), &kept.index, sizeof(T));
}
template <typename T>
void GetReduceMaxMinCount(T& maxMinValue, T& maxMinIndex) {
  GetReduceRepeatMaxMinSpr(maxMinValue, maxMinIndex);
}

}  // namespace AscendC

#undef TILECAST_REDUCE_NEW
#undef TILECAST_REDUCE_OLD
#undef TILECAST_REDUCE_WHOLE
#undef TILECAST_EXTREME
