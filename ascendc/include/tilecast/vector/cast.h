// Conversions, with and without a scale.
#pragma once

#include "repeats.h"

namespace AscendC {

enum class RoundMode : uint8_t {
  CAST_NONE,
  CAST_RINT,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_ROUND,
  CAST_TRUNC,
  CAST_ODD
};

inline constexpr uint8_t VDEQ_TENSOR_SIZE = 16;

struct VdeqInfo {
  VdeqInfo() = default;
  VdeqInfo(const float scales[], const int16_t offsets[], const bool sign_modes[]) {
    for (int i = 0; i < VDEQ_TENSOR_SIZE; ++i) {
      vdeqScale[i] = scales[i];
      vdeqOffset[i] = offsets[i];
      vdeqSignMode[i] = sign_modes[i];
    }
  }

  float vdeqScale[VDEQ_TENSOR_SIZE] = {};
  int16_t vdeqOffset[VDEQ_TENSOR_SIZE] = {};
  bool vdeqSignMode[VDEQ_TENSOR_SIZE] = {};
};

}  // namespace AscendC

namespace tilecast {

struct DeqScaleRegister {
  enum class Holds : std::uint8_t { Nothing, Half, Word, Table };
  Holds holds = Holds::Nothing;
  float half_scale = 0;
  std::uint64_t word = 0;
  Start table = {};  // of 16 words
};

inline const DeqScaleRegister& deq_scale(DeqScaleRegister::Holds needed, const char* arguments) {
  const DeqScaleRegister& own = core_local<DeqScaleRegister>();
  if (own.holds != needed) fault("this needs SetDeqScale(%s) before it", arguments);
  return own;
}
inline float half_deq_scale() {
  return deq_scale(DeqScaleRegister::Holds::Half, "half scale").half_scale;
}

inline std::uint64_t deq_word(float scale, std::int16_t offset, bool is_signed) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &scale, sizeof bits);
  return bits | (static_cast<std::uint64_t>(offset & 0x1FF) << 37U) |
         (static_cast<std::uint64_t>(is_signed) << 46U);
}

inline std::uint8_t dequantized(std::int16_t value, std::uint64_t word) {
  const auto clamped = [](float number, float least, float most) {
    return number > most ? most : number > least ? number : least;
  };
  const std::uint32_t bits = word & 0xFFFFE000U;  // the chip keeps 10 bits of the fraction
  float scale = 0;
  std::memcpy(&scale, &bits, sizeof scale);
  const auto offset = static_cast<float>(static_cast<std::int64_t>(word << 18U) >> 55U);
  const float sum = clamped(__builtin_rintf(value * scale), -256, 255) + offset;
  const bool is_signed = ((word >> 46U) & 1U) != 0;
  return static_cast<int>(is_signed ? clamped(sum, -128, 127) : clamped(sum, 0, 255));
}

inline abi::Call scaling_to_half(abi::Part part = abi::Part::Both) {
  abi::Call scaling = with_scalar("vconv_deq", half_deq_scale(), part);
  scaling.options.dtype = abi::DType::FP16;
  return scaling;
}

inline void cast(const Operands& operands, const Extent& extent, AscendC::RoundMode mode) {
  using abi::DType;
  if (skips_vector_work()) return;
  const DType from = operands.x.start.dtype;
  const DType to = operands.out.start.dtype;
  abi::Call conversion = call("vconv");
  conversion.options.dtype = to;
  conversion.options.rounding = static_cast<abi::Rounding>(mode);
  if (mode == AscendC::RoundMode::CAST_NONE) {
    conversion.options.rounding = abi::Rounding::Rint;
    const bool needs_mode = from == DType::FP32 && to != DType::FP16;
    if (needs_mode) {
      runtime->finding("dtype",
                       "Cast: from float, the chip takes CAST_NONE only for half. "
                       "This run rounds as CAST_RINT does",
                       false);
    }
  }
  if (from == DType::INT32 && to == DType::FP16) conversion = scaling_to_half();
  run_elementwise(conversion, operands, extent);
}

// From INT16, each block of the source fills one half of a block of the result.
inline void cast_dequant(Operands operands, const Extent& extent, bool has_table, bool is_high) {
  using Holds = DeqScaleRegister::Holds;
  if (kIsCube || operands.x.start.dtype != abi::DType::INT16)
    return cast(operands, extent, AscendC::RoundMode::CAST_RINT);
  const DeqScaleRegister& scale = has_table ? deq_scale(Holds::Table, "vdeq, vdeqInfo")
                                            : deq_scale(Holds::Word, "scale, offset, signMode");
  // No opcode writes half blocks, so a copy of as many blocks stands for it.
  operands.out.start = operands.out.start.as(abi::DType::INT16);
  const Repeats repeats = run_elementwise(call("vcopy", abi::Part::TimeOnly), operands, extent);
  if (!computes_on_vector()) return;
  repeats.for_each([&](std::int64_t repeat, std::int64_t lane) {
    const std::int64_t place = lane % 16;
    const auto word = has_table ? value_at<std::uint64_t>(scale.table.plus(place)) : scale.word;
    operands.out.at(repeats, repeat, lane - place).address[place + (is_high ? 16 : 0)] =
        dequantized(value_at<std::int16_t>(operands.x.at(repeats, repeat, lane)), word);
  });
}

// The chip takes three steps, through a buffer of its own that no kernel sees.
inline void add_deq_relu(const Operands& operands, const Extent& extent) {
  if (skips_vector_work()) return;
  const Repeats repeats = resolve(extent, operands.width());
  abi::Call sum = call("vadd", abi::Part::TimeOnly);
  for_each_part(operands, repeats, [&](std::int64_t first, const Repeats& part) {
    const Operands own = operands.from(repeats, first);
    abi::Call step = shaped(sum, {own.x, own.x, own.y}, part);
    step.out.is_immediate = true;
    run_on_vector(step);
  });
  run_repeats(scaling_to_half(abi::Part::TimeOnly), {operands.out, operands.x}, repeats);
  runtime->barrier(abi::Pipe::V);
  run_repeats(call("vrelu", abi::Part::TimeOnly), {operands.out, operands.out}, repeats);
  if (!computes_on_vector()) return;
  const float scale = half_deq_scale();
  repeats.for_each([&](std::int64_t repeat, std::int64_t lane) {
    const auto total =
        static_cast<std::int32_t>(value_at<std::uint32_t>(operands.x.at(repeats, repeat, lane)) +
                                  value_at<std::uint32_t>(operands.y.at(repeats, repeat, lane)));
    const float scaled = static_cast<float>(total) * scale;
    put(operands.out.at(repeats, repeat, lane), static_cast<half>(scaled > 0 ? scaled : 0));
  });
}

}  // namespace tilecast

namespace AscendC {

inline void SetDeqScale(half scale) {
  using Register = tilecast::DeqScaleRegister;
  tilecast::core_local<Register>() = {Register::Holds::Half, static_cast<float>(scale)};
}
inline void SetDeqScale(float scale, int16_t offset, bool signMode) {
  using Register = tilecast::DeqScaleRegister;
  tilecast::core_local<Register>() = {Register::Holds::Word, 0,
                                      tilecast::deq_word(scale, offset, signMode)};
}
template <typename T>
void SetDeqScale(const LocalTensor<T>& vdeq, const VdeqInfo& vdeqInfo) {
  using Register = tilecast::DeqScaleRegister;
  if (tilecast::kIsCube) return;
  const tilecast::Start table = vdeq.start().as(tilecast::abi::DType::UINT64);
  for (int i = 0; i < VDEQ_TENSOR_SIZE; ++i) {
    tilecast::write_element(table, i,
                            tilecast::deq_word(vdeqInfo.vdeqScale[i], vdeqInfo.vdeqOffset[i],
                                               vdeqInfo.vdeqSignMode[i]));
  }
  tilecast::core_local<Register>() = {Register::Holds::Table, 0, 0, table};
}

template <typename T, typename U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode roundMode,
          uint32_t count) {
  tilecast::cast({{dst.start()}, {src.start()}}, tilecast::first_elements(count), roundMode);
}
template <typename T, typename U, bool isSetMask = true>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode roundMode,
          tilecast::Mask mask, uint8_t repeatTime, const UnaryRepeatParams& repeatParams) {
  tilecast::cast(tilecast::strided(dst.start(), src.start(), repeatParams),
                 {mask, repeatTime, isSetMask}, roundMode);
}

template <typename T, typename U, bool isVecDeq = true, bool halfBlock = true>
void CastDequant(const LocalTensor<T>& dst, const LocalTensor<U>& src, uint32_t count) {
  tilecast::cast_dequant({{dst.start()}, {src.start()}}, tilecast::first_elements(count), isVecDeq,
                         halfBlock);
}
template <typename T, typename U, bool isSetMask = true, bool isVecDeq = true,
          bool halfBlock = true>
void CastDequant(const LocalTensor<T>& dst, const LocalTensor<U>& src, tilecast::Mask mask,
                 uint8_t repeatTime, const UnaryRepeatParams& repeatParams) {
  tilecast::cast_dequant(tilecast::strided(dst.start(), src.start(), repeatParams),
                         {mask, repeatTime, isSetMask}, isVecDeq, halfBlock);
}
template <typename T, typename U, bool isVecDeq = true, bool halfBlock = true>
void CastDeq(const LocalTensor<T>& dst, const LocalTensor<U>& src, uint32_t count) {
  CastDequant<T, U, isVecDeq, halfBlock>(dst, src, count);
}
template <typename T, typename U, bool isSetMask = true, bool isVecDeq = true,
          bool halfBlock = true>
void CastDeq(const LocalTensor<T>& dst, const LocalTensor<U>& src, tilecast::Mask mask,
             uint8_t repeatTime, const UnaryRepeatParams& repeatParams) {
  CastDequant<T, U, isSetMask, isVecDeq, halfBlock>(dst, src, mask, repeatTime, repeatParams);
}

template <typename T, typename U>
void AddDeqRelu(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1,
                int32_t count) {
  tilecast::add_deq_relu({{dst.start()}, {src0.start()}, {src1.start()}},
                         tilecast::first_elements(count));
}
template <typename T, typename U, bool isSetMask = true>
void AddDeqRelu(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1,
                tilecast::Mask mask, uint8_t repeatTime, const BinaryRepeatParams& repeatParams) {
  tilecast::add_deq_relu(tilecast::strided(dst.start(), src0.start(), src1.start(), repeatParams),
                         {mask, repeatTime, isSetMask});
}
template <bool isSetMask>
void AddDeqRelu(const LocalTensor<half>& dst, const LocalTensor<int32_t>& src0,
                const LocalTensor<int32_t>& src1, tilecast::Mask mask, uint8_t repeatTime,
                const BinaryRepeatParams& repeatParams) {
  AddDeqRelu<half, int32_t, isSetMask>(dst, src0, src1, mask, repeatTime, repeatParams);
}

}  // namespace AscendC
