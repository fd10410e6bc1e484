// The element types.
#pragma once

#include "base.h"

namespace tilecast {

// A float of 16 bits, for compilers that lack it. It rounds to nearest, ties to even.
template <int ExponentBits>
class ShortFloat {
 public:
  ShortFloat() = default;
  template <typename Number, typename = std::enable_if_t<std::is_convertible_v<Number, float>>>
  constexpr ShortFloat(Number value) : bits_(encode(static_cast<float>(value))) {}

  constexpr operator float() const {
    const int exponent = (bits_ & 0x7FFF) >> kFractionBits;
    const int fraction = bits_ & kFractionMask;
    float size = fraction == 0 ? __builtin_huge_valf() : __builtin_nanf("");
    if (exponent < kInfinity >> kFractionBits) {
      size = static_cast<float>(
          __builtin_ldexp(fraction + (exponent > 0 ? kFractionMask + 1 : 0),
                          (exponent > 0 ? exponent : 1) - kBias - kFractionBits));
    }
    return (bits_ & 0x8000) != 0 ? -size : size;
  }

  ShortFloat& operator+=(float other) { return *this = *this + other; }
  ShortFloat& operator-=(float other) { return *this = *this - other; }
  ShortFloat& operator*=(float other) { return *this = *this * other; }
  ShortFloat& operator/=(float other) { return *this = *this / other; }

 private:
  static constexpr int kFractionBits = 15 - ExponentBits;
  static constexpr int kFractionMask = (1 << kFractionBits) - 1;
  static constexpr int kBias = (1 << (ExponentBits - 1)) - 1;
  static constexpr int kInfinity = 0x7FFF & ~kFractionMask;

  static constexpr std::uint16_t encode(float value) {
    if (value != value) return 0x7FFF;
    const int sign = __builtin_copysignf(1, value) < 0 ? 0x8000 : 0;
    const double size = sign != 0 ? -value : value;
    if (size == 0) return sign;
    if (size == __builtin_huge_val()) return sign | kInfinity;
    const int power = __builtin_ilogb(size) > 1 - kBias ? __builtin_ilogb(size) : 1 - kBias;
    const double scaled = __builtin_ldexp(size, kFractionBits - power);
    int units = static_cast<int>(scaled);
    const double rest = scaled - units;
    units += rest > 0.5 || (rest == 0.5 && units % 2 != 0) ? 1 : 0;
    const int bits = ((power + kBias - 1) << kFractionBits) + units;
    return sign | (bits < kInfinity ? bits : kInfinity);
  }

  std::uint16_t bits_;
};

}  // namespace tilecast

#ifdef __FLT16_MAX__
#if defined(__x86_64__) || defined(__clang__) || __GNUC__ >= 13
#define TILECAST_HAS_FLOAT16
#endif
#endif
#ifdef TILECAST_HAS_FLOAT16
using half = _Float16;
#else
using half = tilecast::ShortFloat<5>;
#endif
using bfloat16_t = tilecast::ShortFloat<8>;

namespace AscendC {
// Two lie in each byte, the first in the low half.
struct int4b_t {
  std::int8_t value;
};
}  // namespace AscendC
using AscendC::int4b_t;

namespace tilecast {

template <typename T>
constexpr abi::DType dtype_of() {
  using Plain = std::remove_cv_t<T>;
  using abi::DType;
  if constexpr (std::is_same_v<Plain, half>) return DType::FP16;
  if constexpr (std::is_same_v<Plain, bfloat16_t>) return DType::BF16;
  if constexpr (std::is_same_v<Plain, float>) return DType::FP32;
  if constexpr (std::is_same_v<Plain, int4b_t>) return DType::INT4;
  constexpr bool kIsSigned = std::is_integral_v<Plain> && std::is_signed_v<Plain>;
  if constexpr (sizeof(T) == 2) return kIsSigned ? DType::INT16 : DType::UINT16;
  if constexpr (sizeof(T) == 4) return kIsSigned ? DType::INT32 : DType::UINT32;
  if constexpr (sizeof(T) == 8) return kIsSigned ? DType::INT64 : DType::UINT64;
  return kIsSigned ? DType::INT8 : DType::UINT8;
}

template <typename T>
inline constexpr std::int64_t kBitsOf = std::is_same_v<T, int4b_t> ? 4 : 8 * sizeof(T);

constexpr std::int64_t bits_of(abi::DType dtype) {
  constexpr std::int64_t kBits[] = {0, 16, 16, 32, 4, 8, 16, 32, 64, 8, 16, 32, 64, 8};
  return kBits[static_cast<int>(dtype)];
}

// The elements in a block of 32 bytes.
constexpr std::int64_t block_elements(abi::DType dtype) { return 8 * kBlockBytes / bits_of(dtype); }

}  // namespace tilecast
