// Comparisons, which give one bit an element, and the selection by such bits.
#pragma once

#include "repeats.h"

namespace AscendC {

enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

}  // namespace AscendC

namespace tilecast {

struct CompareRegister {
  alignas(8) std::uint8_t bytes[16] = {};
};
inline std::uint8_t* compare_register() { return core_local<CompareRegister>().bytes; }

inline abi::Call comparing(abi::Call instruction, AscendC::CMPMODE mode) {
  instruction.options.comparison = static_cast<abi::Comparison>(static_cast<int>(mode) + 1);
  instruction.options.packed = true;
  return instruction;
}

// The chip compares whole repeats, whatever the mask, and writes their bits with no gaps.
inline void compare(const abi::Call& instruction, const Operands& operands, const Extent& extent) {
  const Operands inputs{{}, operands.x, operands.y};
  const auto run = [&](const Repeats& repeats, abi::Part part) {
    abi::Call own = shaped(instruction, inputs, repeats);
    own.part = part;
    own.out = operands.out.start.as(abi::DType::UINT8).dense(ceil_div(repeats.elements(), 8));
    run_on_vector(own);
  };
  const std::int64_t width = inputs.width();
  const Repeats given = resolve(extent, width);
  if (!extent.is_count)
    return run({width, given.is_counted ? given.with_tail() : extent.repeats, width},
               abi::Part::Both);
  run(given, abi::Part::TimeOnly);  // the rules warn of a tail
  run(counted(given.count * width, width), abi::Part::ValuesOnly);
}

inline void compare_into_register(AscendC::CMPMODE mode, const Strided& x, const Strided& y,
                                  Extent extent) {
  Repeats repeats = resolve(extent, repeat_width(x.start.dtype));
  if (repeats.elements() == 0) return;
  repeats = repeats.only(0);
  const std::int64_t lanes = round_up(repeats.lanes, x.block());
  abi::Call instruction = comparing(call("vcmp"), mode);
  instruction.x = x.rows(repeats, lanes);
  instruction.extra = y.rows(repeats, lanes);
  instruction.out = in_register(compare_register(), abi::DType::UINT8, {{lanes / 8, 1}});
  run_on_vector(instruction);
}

inline void move_compare_register(const Start& tensor, bool is_store) {
  if (skips_vector_work()) return;
  constexpr std::int64_t kBytes = sizeof(CompareRegister);
  // The tensor may start in the middle of a block, which a copy may not.
  const std::int64_t into_block = (tensor.address - memory_start(abi::Memory::UB)) % kBlockBytes;
  const std::int64_t words = (into_block == kBytes ? kBlockBytes : kBytes) / 2;
  abi::Call move = call("vcopy", abi::Part::TimeOnly);
  (is_store ? move.out : move.x) =
      tensor.plus_bytes(into_block == kBytes ? -kBytes : 0).as(abi::DType::UINT16).dense(words);
  (is_store ? move.x : move.out) =
      in_register(compare_register(), abi::DType::UINT16, {{words, 1}});
  run_on_vector(move);
  if (!is_store) {
    std::memcpy(compare_register(), tensor.address, kBytes);
  } else if (computes_on_vector()) {
    std::memcpy(tensor.address, compare_register(), kBytes);
  }
}

struct Selection {
  Start bits;
  bool rereads_bits = false;     // each repeat takes the same ones
  const void* scalar = nullptr;  // in place of y
};

inline void select(const Operands& operands, const Selection& by, const Extent& extent) {
  if (skips_vector_work()) return;
  const Repeats repeats = resolve(extent, operands.width());
  const std::int64_t pitch = by.rereads_bits ? 0 : repeats.width / 8;
  const auto run = [&](abi::Call instruction, std::int64_t first,
                       std::initializer_list<abi::Axis> bytes) {
    instruction.options.packed = true;
    if (by.scalar) instruction.y = in_register(by.scalar, instruction.x.dtype, {{1, 1}});
    instruction.extra = by.bits.as(abi::DType::UINT8).plus(first * pitch).view(bytes);
    instruction.extra.is_immediate = by.bits.address == compare_register() || first > 0;
    run_on_vector(instruction);
  };
  for_each_part(operands, repeats, [&](std::int64_t first, const Repeats& part) {
    const abi::Call timed =
        shaped(call("vsel", abi::Part::TimeOnly), operands.from(repeats, first), part);
    const std::int64_t last = part.with_tail() - 1;
    const std::int64_t last_lanes = round_up(part.lanes_of(last), operands.x.block());
    if (by.rereads_bits)
      return run(timed, first, {{last + 1, 0}, {last > 0 ? part.width / 8 : last_lanes / 8, 1}});
    run(timed, first, {{last * pitch + last_lanes / 8, 1}});
  });
  if (!computes_on_vector()) return;

  Operands moved = operands;
  for (Strided* each : {&moved.out, &moved.x, &moved.y}) {
    if (each->is_given()) each->start = as_bits(each->start);
  }
  for_each_even_part(repeats, [&](std::int64_t first, Repeats part) {
    // Whole blocks take whole bytes of bits.
    MaskRegister used;
    used.set_first(part.lanes);
    part.bits[0] &= used.bits[0];
    part.bits[1] &= used.bits[1];
    part.has_holes |= part.lanes % moved.x.block() != 0;
    part.lanes = round_up(part.lanes, moved.x.block());
    run(shaped(call("vsel", abi::Part::ValuesOnly), moved.from(repeats, first), part), first,
        {{part.count, pitch}, {part.lanes / 8, 1}});
  });
}

inline Selection between_tensors(const Start& bits, AscendC::SELMODE mode) {
  if (mode == AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE)
    fault("Select has two tensors, but its mode is VSEL_TENSOR_SCALAR_MODE");
  return {bits, mode == AscendC::SELMODE::VSEL_CMPMASK_SPR};
}

// The register holds the bits themselves, or the low 32 bits of their address.
inline Selection by_compare_register(AscendC::SELMODE mode) {
  Start bits = in_ub(compare_register(), abi::DType::UINT8);
  if (mode == AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE && computes_on_vector()) {
    std::uint8_t* ub = memory_start(abi::Memory::UB);
    bits.address = ub + static_cast<std::uint32_t>(value_at<std::uint32_t>(bits) -
                                                   reinterpret_cast<std::uintptr_t>(ub));
  }
  return between_tensors(bits, mode);
}

}  // namespace tilecast

#define TILECAST_COMPARE_SCALAR(Name)                                                         \
  template <typename T, typename U>                                                           \
  void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src0,                            \
            tilecast::ScalarOf<T> src1Scalar, CMPMODE cmpMode, uint32_t count) {              \
    tilecast::compare(                                                                        \
        tilecast::comparing(tilecast::with_scalar("vcmpvs", static_cast<double>(src1Scalar)), \
                            cmpMode),                                                         \
        {{dst.start()}, {src0.start()}}, tilecast::first_elements(count));                    \
  }                                                                                           \
  template <typename T, typename U, bool isSetMask = true>                                    \
  void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src0,                            \
            tilecast::ScalarOf<T> src1Scalar, CMPMODE cmpMode, tilecast::Mask mask,           \
            uint8_t repeatTime, const UnaryRepeatParams& repeatParams) {                      \
    tilecast::compare(                                                                        \
        tilecast::comparing(tilecast::with_scalar("vcmpvs", static_cast<double>(src1Scalar)), \
                            cmpMode),                                                         \
        tilecast::strided(dst.start(), src0.start(), repeatParams),                           \
        {mask, repeatTime, isSetMask});                                                       \
  }

namespace AscendC {

template <typename T, typename U>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
             CMPMODE cmpMode, uint32_t count) {
  tilecast::compare(tilecast::comparing(tilecast::call("vcmpv"), cmpMode),
                    {{dst.start()}, {src0.start()}, {src1.start()}},
                    tilecast::first_elements(count));
}
template <typename T, typename U, bool isSetMask = true>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
             CMPMODE cmpMode, tilecast::Mask mask, uint8_t repeatTime,
             const BinaryRepeatParams& repeatParams) {
  tilecast::compare(tilecast::comparing(tilecast::call("vcmpv"), cmpMode),
                    tilecast::strided(dst.start(), src0.start(), src1.start(), repeatParams),
                    {mask, repeatTime, isSetMask});
}
template <typename T, bool isSetMask = true>
void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE cmpMode,
             tilecast::Mask mask, const BinaryRepeatParams& repeatParams) {
  tilecast::compare_into_register(cmpMode, {src0.start(), repeatParams.src0BlkStride},
                                  {src1.start(), repeatParams.src1BlkStride}, {mask, 1, isSetMask});
}
TILECAST_COMPARE_SCALAR(Compares)
TILECAST_COMPARE_SCALAR(CompareScalar)

template <typename T>
void GetCmpMask(const LocalTensor<T>& dst) {
  tilecast::move_compare_register(dst.start(), true);
}
template <typename T>
void SetCmpMask(const LocalTensor<T>& src) {
  tilecast::move_compare_register(src.start(), false);
}

template <typename T, typename U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE selMode, uint32_t count) {
  tilecast::select({{dst.start()}, {src0.start()}, {src1.start()}},
                   tilecast::between_tensors(selMask.start(), selMode),
                   tilecast::first_elements(count));
}
template <typename T, typename U, bool isSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE selMode, tilecast::Mask mask, uint8_t repeatTime,
            const BinaryRepeatParams& repeatParams) {
  tilecast::select(tilecast::strided(dst.start(), src0.start(), src1.start(), repeatParams),
                   tilecast::between_tensors(selMask.start(), selMode),
                   {mask, repeatTime, isSetMask});
}
template <typename T, typename U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            tilecast::ScalarOf<T> src1, SELMODE /*selMode*/, uint32_t count) {
  tilecast::select({{dst.start()}, {src0.start()}}, {selMask.start(), false, &src1},
                   tilecast::first_elements(count));
}
template <typename T, typename U, bool isSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            tilecast::ScalarOf<T> src1, SELMODE /*selMode*/, tilecast::Mask mask,
            uint8_t repeatTime, const BinaryRepeatParams& repeatParams) {
  tilecast::Operands operands = tilecast::strided(dst.start(), src0.start(), {}, repeatParams);
  operands.y = {};
  tilecast::select(operands, {selMask.start(), false, &src1}, {mask, repeatTime, isSetMask});
}
// The compare register holds the scalar.
template <typename T, typename U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            uint8_t repeatTime, const BinaryRepeatParams& repeatParams) {
  const auto scalar = tilecast::value_at<tilecast::ScalarOf<T>>(
      tilecast::in_ub(tilecast::compare_register(), src0.start().dtype));
  Select<T, U, false>(dst, selMask, src0, scalar, SELMODE::VSEL_TENSOR_SCALAR_MODE,
                      MASK_PLACEHOLDER, repeatTime, repeatParams);
}
template <typename T, SELMODE selMode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
            uint8_t repeatTime, const BinaryRepeatParams& repeatParams) {
  tilecast::select(tilecast::strided(dst.start(), src0.start(), src1.start(), repeatParams),
                   tilecast::by_compare_register(selMode), {MASK_PLACEHOLDER, repeatTime, false});
}

}  // namespace AscendC

#undef TILECAST_COMPARE_SCALAR
