// Arithmetic and logic, element by element.
#pragma once

#include "repeats.h"

namespace tilecast {

// For the instructions whose result may have another type than their inputs.
inline void run_mixed(abi::Call instruction, const Operands& operands, const Extent& extent) {
  const abi::DType from = operands.x.start.dtype;
  const abi::DType to = operands.out.start.dtype;
  instruction.options.mix = to == abi::DType::FP32 && from != to;
  if (bits_of(to) < bits_of(from)) instruction.options.dtype = to;
  run_elementwise(instruction, operands, extent);
}

inline abi::Call with_shift(const char* name, double bits, abi::Part part = abi::Part::Both) {
  if (bits < 0 || bits > 32) fault("the shift is %g, but must be from 0 to 32", bits);
  abi::Call made = call(name, part);
  made.options.has_shift = true;
  made.options.count = static_cast<std::int64_t>(bits);
  return made;
}

// Rounding adds the last bit that was shifted out.
template <typename T>
void shift_right(const Operands& operands, const Extent& extent, int bits, bool rounds) {
  rounds = rounds && std::is_signed_v<T> && bits > 0;
  const Repeats repeats = run_elementwise(
      with_shift("vshr", bits, rounds ? abi::Part::TimeOnly : abi::Part::Both), operands, extent);
  if (!rounds || !computes_on_vector()) return;
  repeats.for_each([&](std::int64_t repeat, std::int64_t lane) {
    const std::int64_t value = value_at<T>(operands.x.at(repeats, repeat, lane));
    put(operands.out.at(repeats, repeat, lane), static_cast<T>(((value >> (bits - 1)) + 1) >> 1));
  });
}

}  // namespace tilecast

// Kernels pass these functions as template arguments, which needs the manual's exact types. The
// empty pack keeps calls away from such a form, since a reference needs its constant defined.
#define TILECAST_EXACT_FORM \
  template <typename T, typename... None, std::enable_if_t<sizeof...(None) == 0>* = nullptr>

#define TILECAST_UNARY(Name, opcode)                                                               \
  TILECAST_EXACT_FORM                                                                              \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const int32_t& count, None...) { \
    tilecast::run_elementwise(tilecast::call(opcode), {{dst.start()}, {src.start()}},              \
                              tilecast::first_elements(count));                                    \
  }                                                                                                \
  template <typename T>                                                                            \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count) {                 \
    tilecast::run_elementwise(tilecast::call(opcode), {{dst.start()}, {src.start()}},              \
                              tilecast::first_elements(count));                                    \
  }                                                                                                \
  template <typename T, bool isSetMask = true>                                                     \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, tilecast::Mask mask,             \
            uint8_t repeatTime, const UnaryRepeatParams& repeatParams) {                           \
    tilecast::run_elementwise(tilecast::call(opcode),                                              \
                              tilecast::strided(dst.start(), src.start(), repeatParams),           \
                              {mask, repeatTime, isSetMask});                                      \
  }

// The arguments after `Source` are the template's types.
#define TILECAST_TWO_INPUTS(Name, run, opcode, Source, ...)                                 \
  template <__VA_ARGS__>                                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src0,                     \
            const LocalTensor<Source>& src1, int32_t count) {                               \
    tilecast::run(tilecast::call(opcode), {{dst.start()}, {src0.start()}, {src1.start()}},  \
                  tilecast::first_elements(count));                                         \
  }                                                                                         \
  template <__VA_ARGS__, bool isSetMask = true>                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src0,                     \
            const LocalTensor<Source>& src1, tilecast::Mask mask, uint8_t repeatTime,       \
            const BinaryRepeatParams& repeatParams) {                                       \
    tilecast::run(tilecast::call(opcode),                                                   \
                  tilecast::strided(dst.start(), src0.start(), src1.start(), repeatParams), \
                  {mask, repeatTime, isSetMask});                                           \
  }
#define TILECAST_BINARY(Name, opcode)                                                             \
  TILECAST_TWO_INPUTS(Name, run_elementwise, opcode, T, typename T)                               \
  TILECAST_EXACT_FORM                                                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,    \
            const int32_t& count, None...) {                                                      \
    Name(dst, src0, src1, count);                                                                 \
  }                                                                                               \
  TILECAST_EXACT_FORM                                                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,    \
            uint64_t mask, uint8_t repeatTime, const BinaryRepeatParams& repeatParams, None...) { \
    Name(dst, src0, src1, tilecast::Mask(mask), repeatTime, repeatParams);                        \
  }
#define TILECAST_MIXED(Name, opcode) \
  TILECAST_TWO_INPUTS(Name, run_mixed, opcode, U, typename T, typename U)

#define TILECAST_SCALAR_COUNT(Name, make, opcode, ...)                                  \
  template <__VA_ARGS__, bool isSetMask = true>                                         \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                       \
            tilecast::ScalarOf<T> scalarValue, int32_t count) {                         \
    tilecast::run_elementwise(tilecast::make(opcode, static_cast<double>(scalarValue)), \
                              {{dst.start()}, {src.start()}},                           \
                              tilecast::first_elements(count, isSetMask));              \
  }
#define TILECAST_SCALAR_MASK(Name, make, opcode, ...)                                    \
  template <__VA_ARGS__, bool isSetMask = true>                                          \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                        \
            tilecast::ScalarOf<T> scalarValue, tilecast::Mask mask, uint8_t repeatTime,  \
            const UnaryRepeatParams& repeatParams) {                                     \
    tilecast::run_elementwise(tilecast::make(opcode, static_cast<double>(scalarValue)),  \
                              tilecast::strided(dst.start(), src.start(), repeatParams), \
                              {mask, repeatTime, isSetMask});                            \
  }
// A call may name the scalar's type too.
#define TILECAST_SCALAR(Name, make, opcode)                         \
  TILECAST_SCALAR_COUNT(Name, make, opcode, typename T)             \
  TILECAST_SCALAR_COUNT(Name, make, opcode, typename T, typename U) \
  TILECAST_SCALAR_MASK(Name, make, opcode, typename T)              \
  TILECAST_SCALAR_MASK(Name, make, opcode, typename T, typename U)

namespace AscendC {

TILECAST_UNARY(Abs, "vabs")
TILECAST_UNARY(Exp, "vexp")
TILECAST_UNARY(Ln, "vln")
TILECAST_UNARY(Not, "vnot")
TILECAST_UNARY(Reciprocal, "vrec")
TILECAST_UNARY(Relu, "vrelu")
TILECAST_UNARY(Rsqrt, "vrsqrt")
TILECAST_UNARY(Sqrt, "vsqrt")

TILECAST_BINARY(Add, "vadd")
TILECAST_BINARY(Sub, "vsub")
TILECAST_BINARY(Mul, "vmul")
TILECAST_BINARY(Div, "vdiv")
TILECAST_BINARY(Max, "vmax")
TILECAST_BINARY(Min, "vmin")
TILECAST_BINARY(And, "vand")
TILECAST_BINARY(Or, "vor")
TILECAST_BINARY(AddRelu, "vaddrelu")
TILECAST_BINARY(SubRelu, "vsubrelu")
TILECAST_BINARY(FusedMulAdd, "vmadd")
TILECAST_BINARY(MulAddRelu, "vmaddrelu")
TILECAST_BINARY(FusedMulAddRelu, "vmaddrelu")

TILECAST_MIXED(MulAddDst, "vmla")
TILECAST_MIXED(MulCast, "vmulconv")
TILECAST_MIXED(AddReluCast, "vaddreluconv")
TILECAST_MIXED(SubReluCast, "vsubreluconv")

TILECAST_SCALAR(Adds, with_scalar, "vadds")
TILECAST_SCALAR(Muls, with_scalar, "vmuls")
TILECAST_SCALAR(Maxs, with_scalar, "vmaxs")
TILECAST_SCALAR(Mins, with_scalar, "vmins")
TILECAST_SCALAR(LeakyRelu, with_scalar, "vlrelu")
TILECAST_SCALAR(ShiftLeft, with_shift, "vshl")
TILECAST_SCALAR(ShiftRight, with_shift, "vshr")

template <typename T, bool isSetMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                tilecast::ScalarOf<T> scalarValue, tilecast::Mask mask, uint8_t repeatTime,
                const UnaryRepeatParams& repeatParams, bool roundEn) {
  tilecast::shift_right<tilecast::ScalarOf<T>>(
      tilecast::strided(dst.start(), src.start(), repeatParams), {mask, repeatTime, isSetMask},
      scalarValue, roundEn);
}
template <typename T, typename U, bool isSetMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                tilecast::ScalarOf<T> scalarValue, tilecast::Mask mask, uint8_t repeatTime,
                const UnaryRepeatParams& repeatParams, bool roundEn) {
  ShiftRight<T, isSetMask>(dst, src, scalarValue, mask, repeatTime, repeatParams, roundEn);
}

template <typename T, typename U>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, tilecast::ScalarOf<U> scalarValue,
          int32_t count) {
  tilecast::run_mixed(tilecast::with_scalar("vaxpy", static_cast<double>(scalarValue)),
                      {{dst.start()}, {src.start()}}, tilecast::first_elements(count));
}
template <typename T, typename U, bool isSetMask = true>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, tilecast::ScalarOf<U> scalarValue,
          tilecast::Mask mask, uint8_t repeatTime, const UnaryRepeatParams& repeatParams) {
  tilecast::run_mixed(tilecast::with_scalar("vaxpy", static_cast<double>(scalarValue)),
                      tilecast::strided(dst.start(), src.start(), repeatParams),
                      {mask, repeatTime, isSetMask});
}

}  // namespace AscendC

#undef TILECAST_EXACT_FORM
#undef TILECAST_UNARY
#undef TILECAST_TWO_INPUTS
#undef TILECAST_BINARY
#undef TILECAST_MIXED
#undef TILECAST_SCALAR_COUNT
#undef TILECAST_SCALAR_MASK
#undef TILECAST_SCALAR
