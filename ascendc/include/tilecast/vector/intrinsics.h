// The compiler's own functions for the vector unit. They take pointers, and the mask register.
#pragma once

#include "../copy.h"
#include "arithmetic.h"
#include "cast.h"
#include "fill.h"
#include "reduce.h"

namespace tilecast {

template <typename T>
Start pointed_at(const T* pointer) {
  return in_ub(local_address(abi::Memory::UB, reinterpret_cast<std::uintptr_t>(pointer)),
               dtype_of<T>());
}

inline Extent by_mask_register(std::int64_t repeats) { return {0, repeats, false}; }

template <typename T>
using NotDeduced = typename std::enable_if<true, T>::type;

}  // namespace tilecast

inline void set_vector_mask(uint64_t high, uint64_t low) {
  AscendC::SetVectorMask<uint8_t>(high, low);
}
inline void set_mask_count() { AscendC::SetMaskCount(); }
inline void set_mask_norm() { AscendC::SetMaskNorm(); }

#define TILECAST_STRIDES \
  uint16_t dst_block, uint16_t src_block, uint16_t dst_repeat, uint16_t src_repeat
#define TILECAST_OPERANDS                                 \
  {                                                       \
    {tilecast::pointed_at(dst), dst_block, dst_repeat}, { \
      tilecast::pointed_at(src), src_block, src_repeat    \
    }                                                     \
  }

#define TILECAST_UNARY(name)                                            \
  template <typename T>                                                 \
  void name(T* dst, const T* src, uint8_t repeat, TILECAST_STRIDES) {   \
    tilecast::run_elementwise(tilecast::call(#name), TILECAST_OPERANDS, \
                              tilecast::by_mask_register(repeat));      \
  }
#define TILECAST_SCALAR(name)                                                      \
  template <typename T, typename U>                                                \
  void name(T* dst, const U* src, tilecast::NotDeduced<U> scalar, uint8_t repeat,  \
            TILECAST_STRIDES) {                                                    \
    tilecast::run_mixed(tilecast::with_scalar(#name, static_cast<double>(scalar)), \
                        TILECAST_OPERANDS, tilecast::by_mask_register(repeat));    \
  }
#define TILECAST_BINARY(name)                                                                \
  template <typename T, typename U>                                                          \
  void name(T* dst, const U* src0, const U* src1, uint8_t repeat, uint8_t dst_block,         \
            uint8_t src0_block, uint8_t src1_block, uint8_t dst_repeat, uint8_t src0_repeat, \
            uint8_t src1_repeat) {                                                           \
    tilecast::run_mixed(tilecast::call(#name),                                               \
                        {{tilecast::pointed_at(dst), dst_block, dst_repeat},                 \
                         {tilecast::pointed_at(src0), src0_block, src0_repeat},              \
                         {tilecast::pointed_at(src1), src1_block, src1_repeat}},             \
                        tilecast::by_mask_register(repeat));                                 \
  }
#define TILECAST_CONVERT(name, From, To, mode)                                   \
  inline void name(To* dst, const From* src, uint8_t repeat, TILECAST_STRIDES) { \
    tilecast::cast(TILECAST_OPERANDS, tilecast::by_mask_register(repeat),        \
                   AscendC::RoundMode::mode);                                    \
  }
// The last letter names the rounding.
#define TILECAST_ROUNDED(name, From, To)          \
  TILECAST_CONVERT(name##r, From, To, CAST_RINT)  \
  TILECAST_CONVERT(name##f, From, To, CAST_FLOOR) \
  TILECAST_CONVERT(name##c, From, To, CAST_CEIL)  \
  TILECAST_CONVERT(name##a, From, To, CAST_ROUND) \
  TILECAST_CONVERT(name##z, From, To, CAST_TRUNC)
#define TILECAST_REDUCE(name, type, group)                                                 \
  template <typename T>                                                                    \
  void name(T* dst, const T* src, uint8_t repeat, uint16_t dst_repeat, uint16_t src_block, \
            uint16_t src_repeat) {                                                         \
    tilecast::Reduction(AscendC::ReduceType::type, tilecast::Group::group,                 \
                        tilecast::pointed_at(dst), dst_repeat,                             \
                        {tilecast::pointed_at(src), src_block, src_repeat})                \
        .run(tilecast::by_mask_register(repeat));                                          \
  }
#define TILECAST_EXTREME(name, type)                                                       \
  template <typename T>                                                                    \
  void name(T* dst, const T* src, uint8_t repeat, uint16_t dst_repeat, uint16_t src_block, \
            uint16_t src_repeat, Order_t order) {                                          \
    tilecast::Reduction(AscendC::ReduceType::type, tilecast::Group::Repeat,                \
                        tilecast::pointed_at(dst), dst_repeat,                             \
                        {tilecast::pointed_at(src), src_block, src_repeat},                \
                        static_cast<AscendC::ReduceOrder>(order))                          \
        .run(tilecast::by_mask_register(repeat));                                          \
  }

enum Order_t { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };

TILECAST_UNARY(vabs)
TILECAST_UNARY(vexp)
TILECAST_UNARY(vln)
TILECAST_UNARY(vnot)
TILECAST_UNARY(vrec)
TILECAST_UNARY(vrelu)
TILECAST_UNARY(vrsqrt)
TILECAST_UNARY(vsqrt)

TILECAST_SCALAR(vadds)
TILECAST_SCALAR(vmuls)
TILECAST_SCALAR(vmaxs)
TILECAST_SCALAR(vmins)
TILECAST_SCALAR(vlrelu)
TILECAST_SCALAR(vaxpy)

TILECAST_BINARY(vadd)
TILECAST_BINARY(vsub)
TILECAST_BINARY(vmul)
TILECAST_BINARY(vdiv)
TILECAST_BINARY(vmax)
TILECAST_BINARY(vmin)
TILECAST_BINARY(vand)
TILECAST_BINARY(vor)
TILECAST_BINARY(vmla)
TILECAST_BINARY(vmadd)

TILECAST_CONVERT(vconv_f162f32, half, float, CAST_NONE)
TILECAST_CONVERT(vconv_bf162f32, bfloat16_t, float, CAST_NONE)
TILECAST_CONVERT(vconv_f322f16, float, half, CAST_NONE)
TILECAST_CONVERT(vconv_f162s8, half, int8_t, CAST_NONE)
TILECAST_CONVERT(vconv_f162u8, half, uint8_t, CAST_NONE)
TILECAST_CONVERT(vconv_s82f16, int8_t, half, CAST_NONE)
TILECAST_CONVERT(vconv_u82f16, uint8_t, half, CAST_NONE)
TILECAST_CONVERT(vconv_s162f16, int16_t, half, CAST_NONE)
TILECAST_CONVERT(vconv_s162f32, int16_t, float, CAST_NONE)
TILECAST_CONVERT(vconv_s322f32, int32_t, float, CAST_NONE)
TILECAST_CONVERT(vconv_f322f16o, float, half, CAST_ODD)
TILECAST_ROUNDED(vconv_f322f16, float, half)
TILECAST_ROUNDED(vconv_f322bf16, float, bfloat16_t)
TILECAST_ROUNDED(vconv_f322f32, float, float)
TILECAST_ROUNDED(vconv_f322s32, float, int32_t)
TILECAST_ROUNDED(vconv_f162s32, half, int32_t)
TILECAST_ROUNDED(vconv_f162s8, half, int8_t)
TILECAST_ROUNDED(vconv_s322f32, int32_t, float)

TILECAST_REDUCE(vcgadd, SUM, Block)
TILECAST_REDUCE(vcgmax, MAX, Block)
TILECAST_REDUCE(vcgmin, MIN, Block)
TILECAST_REDUCE(vcpadd, SUM, Pair)
TILECAST_REDUCE(vcadd, SUM, Repeat)
TILECAST_EXTREME(vcmax, MAX)
TILECAST_EXTREME(vcmin, MIN)

template <typename T>
void vcadd(T* dst, const T* src, uint8_t repeat, uint16_t dst_repeat, uint16_t src_block,
           uint16_t src_repeat, bool accumulates) {
  if (accumulates) tilecast::unsupported("vcadd into the accumulator; use ReduceSum");
  vcadd(dst, src, repeat, dst_repeat, src_block, src_repeat);
}

template <typename T>
void vector_dup(T* dst, tilecast::NotDeduced<T> scalar, uint8_t repeat, uint16_t dst_block,
                uint16_t /*src_block*/, uint16_t dst_repeat, uint16_t /*src_repeat*/) {
  tilecast::duplicate({tilecast::pointed_at(dst), dst_block, dst_repeat}, scalar,
                      tilecast::by_mask_register(repeat));
}

template <typename T>
void vbrcb(T* dst, const T* src, uint16_t dst_block, uint16_t dst_repeat, uint8_t repeat) {
  tilecast::broadcast_blocks({tilecast::pointed_at(dst), dst_block, dst_repeat},
                             tilecast::pointed_at(src), repeat);
}

#define TILECAST_COPY(name, target, source)                                                      \
  template <typename T, typename U>                                                              \
  void name(T* dst, const U* src, uint8_t /*sid*/, uint16_t rows, uint16_t blocks,               \
            uint16_t src_gap, uint16_t dst_gap) {                                                \
    using Element = std::conditional_t<std::is_void_v<T>, uint8_t, T>;                           \
    tilecast::copy_blocks(tilecast::target(reinterpret_cast<const Element*>(dst)),               \
                          tilecast::source(reinterpret_cast<const Element*>(src)), rows, blocks, \
                          src_gap, dst_gap);                                                     \
  }
TILECAST_COPY(copy_gm_to_ubuf, pointed_at, start_in_gm)
TILECAST_COPY(copy_ubuf_to_gm, start_in_gm, pointed_at)
TILECAST_COPY(copy_ubuf_to_ubuf, pointed_at, pointed_at)

#undef TILECAST_STRIDES
#undef TILECAST_OPERANDS
#undef TILECAST_UNARY
#undef TILECAST_SCALAR
#undef TILECAST_BINARY
#undef TILECAST_CONVERT
#undef TILECAST_ROUNDED
#undef TILECAST_REDUCE
#undef TILECAST_EXTREME
#undef TILECAST_COPY
