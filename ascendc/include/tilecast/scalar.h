// The scalar unit's casts, bit counts and built-in functions.
#pragma once

#include "vector/cast.h"

namespace AscendC {

template <typename T>
float ToFloat(const T& value) {
  return static_cast<float>(value);
}
inline bfloat16_t ToBfloat16(float value) { return value; }
inline float Cast(const bfloat16_t& value) { return value; }
inline bfloat16_t Cast(const float& value) { return value; }

template <typename T, typename U, RoundMode Mode>
U Cast(T value) {
  static_assert(std::is_same_v<T, float> && SupportType<U, half, int32_t>(),
                "a scalar Cast goes from float to half or int32_t");
  if constexpr (std::is_same_v<U, half>) {
    if (Mode != RoundMode::CAST_ODD) tilecast::fault("a scalar Cast to half takes CAST_ODD");
    half result = static_cast<half>(value);
    const float nearest = static_cast<float>(result);
    uint16_t bits = 0;
    std::memcpy(&bits, &result, sizeof bits);
    if (nearest != value && !__builtin_isnan(value) && bits % 2 == 0)
      bits += __builtin_fabsf(nearest) < __builtin_fabsf(value) ? 1 : -1;
    std::memcpy(static_cast<void*>(&result), &bits, sizeof bits);
    return result;
  } else {
    const double whole = Mode == RoundMode::CAST_FLOOR   ? __builtin_floor(value)
                         : Mode == RoundMode::CAST_CEIL  ? __builtin_ceil(value)
                         : Mode == RoundMode::CAST_ROUND ? __builtin_round(value)
                         : Mode == RoundMode::CAST_TRUNC ? __builtin_trunc(value)
                                                         : __builtin_rint(value);
    return whole != whole ? 0 : static_cast<U>(Std::min(Std::max(whole, INT32_MIN), INT32_MAX));
  }
}
template <typename T, typename U, RoundMode Mode>
U ScalarCast(T value) {
  return Cast<T, U, Mode>(value);
}

template <int Bit>
int64_t GetBitCount(uint64_t value) {
  return __builtin_popcountll(Bit != 0 ? value : ~value);
}
// The place of the lowest such bit, or -1.
template <int Bit>
int64_t GetSFFValue(uint64_t value) {
  return __builtin_ffsll(static_cast<int64_t>(Bit != 0 ? value : ~value)) - 1;
}
inline int64_t CountLeadingZero(uint64_t value) { return value == 0 ? 64 : __builtin_clzll(value); }
inline int64_t CountBitsCntSameAsSignBit(int64_t value) {
  return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value);
}

template <int Bit>
int64_t ScalarGetCountOfValue(uint64_t value) {
  return GetBitCount<Bit>(value);
}
template <int Bit>
int64_t ScalarGetSFFValue(uint64_t value) {
  return GetSFFValue<Bit>(value);
}
inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }

}  // namespace AscendC

namespace tilecast {

template <std::size_t Count, typename... Values>
using IfNumbers =
    std::enable_if_t<sizeof...(Values) == Count && ((std::is_arithmetic_v<Values> ||
                                                     AscendC::Std::is_floating_point_v<Values>) &&
                                                    ...),
                     std::common_type_t<Values...>>;

}  // namespace tilecast

// Kernels have these without any header. Each takes a pack, so that a function of the same name
// from the kernel or from the standard library is the better match.
template <typename... Values>
constexpr tilecast::IfNumbers<2, Values...> min(Values... values) {
  return AscendC::Std::min(static_cast<std::common_type_t<Values...>>(values)...);
}
template <typename... Values>
constexpr tilecast::IfNumbers<2, Values...> max(Values... values) {
  return AscendC::Std::max(static_cast<std::common_type_t<Values...>>(values)...);
}
template <typename... Values>
constexpr tilecast::IfNumbers<1, Values...> abs(Values... value) {
  return AscendC::Std::abs(value...);
}
template <typename... Values>
std::enable_if_t<std::is_same_v<tilecast::IfNumbers<1, Values...>, float>, float> sqrt(
    Values... value) {
  return __builtin_sqrtf(value...);
}
