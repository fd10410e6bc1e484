// The mask register, and the one way in which counts, masks, repeats and strides become views.
#pragma once

#include "../tensor.h"

namespace tilecast {

inline constexpr std::int64_t kRepeatBlocks = 8;
inline constexpr std::uint64_t kAllLanes = ~std::uint64_t{0};

struct MaskRegister {
  std::uint64_t bits[2] = {kAllLanes, kAllLanes};
  bool counts = false;  // then bits[0] is the number of elements

  void set_first(std::uint64_t lanes) {
    bits[0] = lanes >= 64 ? kAllLanes : (std::uint64_t{1} << lanes) - 1;
    bits[1] = lanes >= 128 ? kAllLanes : lanes <= 64 ? 0 : (std::uint64_t{1} << (lanes - 64)) - 1;
  }
};
inline MaskRegister& mask_register() { return core_local<MaskRegister>(); }

// A `mask` argument: a number of lanes, or an array of bits.
struct Mask {
  template <typename Number,
            typename = std::enable_if_t<std::is_convertible_v<Number, std::uint64_t>>>
  Mask(const Number& number) : lanes(static_cast<std::uint64_t>(number)) {}
  Mask(const std::uint64_t* words) : bits(words) {}

  std::uint64_t lanes = 0;
  const std::uint64_t* bits = nullptr;
};

// What a call says about the elements that it works on.
struct Extent {
  Mask mask;
  std::int64_t repeats = 1;
  bool sets_mask = true;
  bool is_count = false;  // then mask.lanes is the count
};
inline Extent first_elements(std::int64_t count, bool sets_mask = true) {
  if (count < 0 && sets_mask) fault("the count is %lld, but the least is 0", (long long)count);
  return {count, 1, sets_mask, true};
}

// The elements that an instruction works on: some of the first `lanes` of each repeat.
struct Repeats {
  std::int64_t width = 0;  // the lanes of a whole repeat
  std::int64_t count = 0;
  std::int64_t lanes = 0;
  std::int64_t tail = 0;  // the lanes of one more repeat, where the mask counts elements
  std::uint64_t bits[2] = {kAllLanes, kAllLanes};
  bool has_holes = false;
  bool is_counted = false;

  [[nodiscard]] bool has(std::int64_t lane) const {
    return !has_holes || ((bits[lane / 64] >> (lane % 64)) & 1U) != 0;
  }
  [[nodiscard]] std::int64_t elements() const { return count * lanes + tail; }
  [[nodiscard]] std::int64_t with_tail() const { return count + (tail > 0 ? 1 : 0); }
  [[nodiscard]] std::int64_t lanes_of(std::int64_t repeat) const {
    return repeat < count ? lanes : tail;
  }
  [[nodiscard]] Repeats only(std::int64_t repeat) const {
    return {width, 1, lanes_of(repeat), 0, {bits[0], bits[1]}, has_holes, false};
  }
  template <typename Visit>
  void for_each(Visit visit) const {
    for (std::int64_t repeat = 0; repeat < with_tail(); ++repeat) {
      for (std::int64_t lane = 0; lane < lanes_of(repeat); ++lane) {
        if (has(lane)) visit(repeat, lane);
      }
    }
  }
};

inline std::int64_t repeat_width(abi::DType dtype) { return kRepeatBlocks * block_elements(dtype); }

inline Repeats counted(std::int64_t elements, std::int64_t width) {
  return {width, elements / width, width, elements % width, {kAllLanes, kAllLanes}, false, true};
}

// Leaves the mask register as the call does on the chip.
inline Repeats resolve(const Extent& extent, std::int64_t width) {
  MaskRegister& mask = mask_register();
  if (extent.sets_mask && extent.is_count) {
    mask = {};
    return counted(extent.mask.lanes, width);
  }
  if (extent.sets_mask && extent.mask.bits) {
    mask.bits[0] = extent.mask.bits[0];
    mask.bits[1] = width > 64 && !mask.counts ? extent.mask.bits[1] : 0;
  } else if (extent.sets_mask && mask.counts) {
    mask.bits[0] = extent.mask.lanes;
    mask.bits[1] = 0;
  } else if (extent.sets_mask) {
    mask.set_first(extent.mask.lanes);
  }
  if (mask.counts) {
    if (mask.bits[0] >> 32U != 0) fault("the mask counts elements, but holds no count; set one");
    return counted(mask.bits[0], width);
  }
  MaskRegister usable;
  usable.set_first(width);
  const std::uint64_t low = mask.bits[0] & usable.bits[0];
  const std::uint64_t high = mask.bits[1] & usable.bits[1];
  const int lanes = high ? 128 - __builtin_clzll(high) : low ? 64 - __builtin_clzll(low) : 0;
  const bool has_holes = __builtin_popcountll(low) + __builtin_popcountll(high) != lanes;
  return {width, lanes == 0 ? 0 : extent.repeats, lanes, 0, {low, high}, has_holes, false};
}

// An operand. Its strides count blocks.
struct Strided {
  static constexpr std::int64_t kDense = -1;

  Start start;
  std::int64_t block_stride = 1;
  std::int64_t repeat_stride = kDense;

  [[nodiscard]] bool is_given() const { return start.dtype != abi::DType::Unset; }
  [[nodiscard]] std::int64_t block() const { return block_elements(start.dtype); }
  // In elements.
  [[nodiscard]] std::int64_t pitch(const Repeats& repeats) const {
    return repeat_stride == kDense ? repeats.width : repeat_stride * block();
  }
  [[nodiscard]] Start at(const Repeats& repeats, std::int64_t repeat, std::int64_t lane = 0) const {
    return start.plus(repeat * pitch(repeats) + lane / block() * block_stride * block() +
                      lane % block());
  }
  [[nodiscard]] Strided from(const Repeats& repeats, std::int64_t repeat) const {
    return is_given() ? Strided{at(repeats, repeat), block_stride, repeat_stride} : *this;
  }
  [[nodiscard]] bool is_dense(const Repeats& repeats) const {
    return !is_given() ||
           (block_stride == 1 && (pitch(repeats) == repeats.width || repeats.with_tail() <= 1));
  }
  // One row for each repeat.
  [[nodiscard]] abi::View rows(const Repeats& repeats, std::int64_t lanes) const {
    const auto inner = static_cast<std::int32_t>(block());
    const bool is_cut = block_stride != 1 && lanes > inner;
    return start.view(
        {{repeats.count, pitch(repeats)},
         is_cut ? abi::Axis{lanes, block_stride * inner, inner, 1} : abi::Axis{lanes, 1}});
  }
  [[nodiscard]] const std::uint8_t* end(const Repeats& repeats) const {
    return at(repeats, repeats.count - 1, repeats.lanes - 1).plus(1).address;
  }
};

struct Operands {
  Strided out, x = {}, y = {};

  [[nodiscard]] Operands from(const Repeats& repeats, std::int64_t repeat) const {
    return {out.from(repeats, repeat), x.from(repeats, repeat), y.from(repeats, repeat)};
  }
  [[nodiscard]] bool are_dense(const Repeats& repeats) const {
    return out.is_dense(repeats) && x.is_dense(repeats) && y.is_dense(repeats);
  }
  // The widest element type sets the lanes of a repeat.
  [[nodiscard]] std::int64_t least_block() const {
    if (!x.is_given() || !out.is_given()) return (x.is_given() ? x : out).block();
    return x.block() < out.block() ? x.block() : out.block();
  }
  [[nodiscard]] std::int64_t largest_block() const {
    if (!x.is_given() || !out.is_given()) return least_block();
    return x.block() > out.block() ? x.block() : out.block();
  }
  [[nodiscard]] std::int64_t width() const { return kRepeatBlocks * least_block(); }
};

// Gives the call its views, all of one shape. Only dense operands may have a tail.
inline abi::Call shaped(abi::Call instruction, const Operands& operands, const Repeats& repeats) {
  const std::int64_t small = operands.least_block();
  const std::int64_t large = operands.largest_block();
  const bool is_flat = repeats.is_counted && operands.are_dense(repeats);
  const bool has_gaps =
      repeats.lanes > small && (operands.out.block_stride != 1 || operands.x.block_stride != 1 ||
                                operands.y.block_stride != 1);
  const std::int64_t blocks = ceil_div(repeats.lanes, large);
  const auto set = [&](abi::View& view, const Strided& operand) {
    if (!operand.is_given()) return;
    const abi::Axis outer{repeats.count, operand.pitch(repeats)};
    const std::int64_t step = operand.block_stride * operand.block();
    if (is_flat) {
      view = operand.start.dense(repeats.elements());
    } else if (!has_gaps) {
      view = operand.start.view({outer, {repeats.lanes, 1}});
    } else if (small == large) {
      view = operand.start.view({outer, {blocks, step}, {small, 1}});
    } else {
      view = operand.start.view({outer,
                                 {blocks, operand.block_stride * large},
                                 {large / small, operand.block() == small ? step : small},
                                 {small, 1}});
    }
  };
  if (!is_flat && repeats.lanes <= repeats.width) instruction.options.variant = abi::kGoesByRepeats;
  set(instruction.x, operands.x);
  set(instruction.y, operands.y);
  set(instruction.out, operands.out);
  const std::int64_t lanes = has_gaps ? blocks * large : repeats.lanes;
  if (repeats.has_holes || lanes != repeats.lanes) {
    MaskRegister first;
    first.set_first(repeats.lanes);
    instruction.lanes = static_cast<std::int32_t>(lanes);
    instruction.lane_mask[0] = repeats.bits[0] & first.bits[0];
    instruction.lane_mask[1] = repeats.bits[1] & first.bits[1];
  }
  return instruction;
}

// Calls visit(first repeat, repeats) for the whole repeats, and then for the tail.
template <typename Visit>
void for_each_even_part(const Repeats& repeats, Visit visit) {
  Repeats whole = repeats;
  whole.tail = 0;
  whole.is_counted = false;
  if (whole.elements() > 0) visit(0, whole);
  if (repeats.tail > 0) visit(repeats.count, repeats.only(repeats.count));
}

// The same, for each part that one set of views can describe.
template <typename Visit>
void for_each_part(const Operands& operands, const Repeats& repeats, Visit visit) {
  if (!repeats.is_counted || !operands.are_dense(repeats))
    return for_each_even_part(repeats, visit);
  if (repeats.elements() > 0) visit(0, repeats);
}

// Whether a cube core passes over this vector work.
inline bool skips_vector_work() {
  if (kIsCube) run_on_vector({});
  return kIsCube;
}

// The unsigned type of the same width, for moves that must keep every bit.
inline Start as_bits(const Start& start) {
  const std::int64_t bits = bits_of(start.dtype);
  using abi::DType;
  return start.as(bits == 64   ? DType::UINT64
                  : bits == 32 ? DType::UINT32
                  : bits == 16 ? DType::UINT16
                               : DType::UINT8);
}

// For addresses that come from data, and that no view describes.
inline void require_in_ub(const char* name, const std::uint8_t* address, std::int64_t size_bytes) {
  const long long first = address - memory_start(abi::Memory::UB);
  const long long capacity = runtime->capacity_bytes[static_cast<int>(abi::Memory::UB)];
  if (first < 0 || first + size_bytes > capacity)
    fault("%s uses bytes %lld to %lld of UB, which has %lld", name, first, first + size_bytes,
          capacity);
}

inline Start in_ub(const void* address, abi::DType dtype) {
  return {static_cast<std::uint8_t*>(const_cast<void*>(address)), nullptr, abi::Memory::UB, dtype};
}

// Numbers in a register or on the stack, of a type that is known only at run time.
inline abi::View in_register(const void* bytes, abi::DType dtype,
                             std::initializer_list<abi::Axis> axes) {
  abi::View view = in_ub(bytes, dtype).view(axes);
  view.is_immediate = true;
  return view;
}

inline bool computes_on_vector() { return !kIsCube && runtime->computes_values; }

// Whether a repeat may read what an earlier one wrote, as in a sum with a repeat stride of 0.
inline bool feeds_itself(const Operands& operands, const Repeats& repeats) {
  const Strided& out = operands.out;
  if (repeats.count < 2 || (repeats.is_counted && operands.are_dense(repeats))) return false;
  if (out.at(repeats, 1).address <= out.at(repeats, 0, repeats.lanes - 1).address) return true;
  for (const Strided* input : {&operands.x, &operands.y}) {
    if (!input->is_given()) continue;
    const bool is_in_step = input->start.address == out.start.address &&
                            input->block() == out.block() &&
                            input->pitch(repeats) == out.pitch(repeats);
    if (!is_in_step && input->start.address < out.end(repeats) &&
        out.start.address < input->end(repeats)) {
      return true;
    }
  }
  return false;
}

[[gnu::noinline]] inline void run_repeats(abi::Call instruction, const Operands& operands,
                                          const Repeats& repeats) {
  const abi::Part asked = instruction.part;
  for_each_part(operands, repeats, [&](std::int64_t first, const Repeats& part) {
    const Operands own = operands.from(repeats, first);
    const bool goes_in_turn =
        asked != abi::Part::TimeOnly && computes_on_vector() && feeds_itself(own, part);
    instruction.part = goes_in_turn ? abi::Part::TimeOnly : asked;
    if (!goes_in_turn || asked == abi::Part::Both) run_on_vector(shaped(instruction, own, part));
    instruction.part = abi::Part::ValuesOnly;
    for (std::int64_t repeat = 0; goes_in_turn && repeat < part.count; ++repeat)
      run_on_vector(shaped(instruction, own.from(part, repeat), part.only(repeat)));
  });
}

inline Repeats run_elementwise(const abi::Call& instruction, const Operands& operands,
                               const Extent& extent) {
  const Repeats repeats = resolve(extent, operands.width());
  run_repeats(instruction, operands, repeats);
  return repeats;
}

inline abi::Call with_scalar(const char* name, double scalar, abi::Part part = abi::Part::Both) {
  abi::Call made = call(name, part);
  made.options.has_scalar = true;
  made.scalar = scalar;
  return made;
}

// A scalar argument, which converts to the tensor's element type.
template <typename T>
using ScalarOf = typename AscendC::LocalTensor<T>::PrimType;

template <typename T>
T value_at(const Start& element) {
  T value;
  std::memcpy(static_cast<void*>(&value), element.address, sizeof value);
  return value;
}
template <typename T>
void put(const Start& element, const T& value) {
  std::memcpy(element.address, &value, sizeof value);
}

}  // namespace tilecast

namespace AscendC {

inline constexpr uint64_t MASK_PLACEHOLDER = 0;
inline constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};
enum class MaskMode : uint8_t { NORMAL, COUNTER };

struct UnaryRepeatParams {
  constexpr UnaryRepeatParams() = default;
  constexpr UnaryRepeatParams(uint16_t dst_block, uint16_t src_block, uint8_t dst_repeat,
                              uint8_t src_repeat, bool half_block = false)
      : dstBlkStride(dst_block),
        srcBlkStride(src_block),
        dstRepStride(dst_repeat),
        srcRepStride(src_repeat),
        halfBlock(half_block) {}

  uint32_t blockNumber = 8;
  uint16_t dstBlkStride = 1;
  uint16_t srcBlkStride = 1;
  uint8_t dstRepStride = 8;
  uint8_t srcRepStride = 8;
  bool repeatStrideMode = false;
  bool strideSizeMode = false;
  bool halfBlock = false;
};

struct BinaryRepeatParams {
  constexpr BinaryRepeatParams() = default;
  constexpr BinaryRepeatParams(uint8_t dst_block, uint8_t src0_block, uint8_t src1_block,
                               uint8_t dst_repeat, uint8_t src0_repeat, uint8_t src1_repeat)
      : dstBlkStride(dst_block),
        src0BlkStride(src0_block),
        src1BlkStride(src1_block),
        dstRepStride(dst_repeat),
        src0RepStride(src0_repeat),
        src1RepStride(src1_repeat) {}

  uint32_t blockNumber = 8;
  uint8_t dstBlkStride = 1;
  uint8_t src0BlkStride = 1;
  uint8_t src1BlkStride = 1;
  uint8_t dstRepStride = 8;
  uint8_t src0RepStride = 8;
  uint8_t src1RepStride = 8;
  bool repeatStrideMode = false;
  bool strideSizeMode = false;
};

inline void SetMaskCount() { tilecast::mask_register().counts = true; }
inline void SetMaskNorm() { tilecast::mask_register().counts = false; }
inline void ResetMask() { tilecast::mask_register().set_first(128); }

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(uint64_t maskHigh, uint64_t maskLow) {
  tilecast::mask_register().bits[0] = maskLow;
  tilecast::mask_register().bits[1] = maskHigh;
}
template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t len) {
  if (mode == MaskMode::COUNTER) return SetVectorMask<T>(0, len);
  tilecast::mask_register().set_first(len);
}

}  // namespace AscendC

namespace tilecast {

inline Operands strided(const Start& dst, const Start& src, const AscendC::UnaryRepeatParams& by) {
  return {{dst, by.dstBlkStride, by.dstRepStride}, {src, by.srcBlkStride, by.srcRepStride}};
}
inline Operands strided(const Start& dst, const Start& src0, const Start& src1,
                        const AscendC::BinaryRepeatParams& by) {
  return {{dst, by.dstBlkStride, by.dstRepStride},
          {src0, by.src0BlkStride, by.src0RepStride},
          {src1, by.src1BlkStride, by.src1RepStride}};
}

}  // namespace tilecast
