#include "isa/values/convert.h"

#include <cmath>
#include <limits>

#include "isa/values/narrow_floats.h"
#include "isa/values/simd.h"

namespace tilecast {
namespace {

template <typename T>
using Column = Eigen::Array<T, Eigen::Dynamic, 1>;

template <typename T>
auto mapped(const Array& values) {
  return Column<T>::Map(values.as<T>(), values.size());
}

template <typename T, typename Source>
void cast_into(Array& target, const Source& source) {
  Column<T>::Map(target.as<T>(), target.size()) = source.template cast<T>();
}

double round_to_whole(double value, Rounding mode) {
  switch (mode) {
    case Rounding::Floor: return std::floor(value);
    case Rounding::Ceil: return std::ceil(value);
    case Rounding::Round: return std::round(value);
    case Rounding::Trunc: return std::trunc(value);
    case Rounding::Odd: {
      const double below = std::floor(value);
      return std::fmod(below, 2) != 0 ? below : std::ceil(value);
    }
    default: return std::rint(value);
  }
}

int significant_bits(DType dtype) {
  if (dtype == DType::FP32) return std::numeric_limits<float>::digits;
  return dtype == DType::FP16 ? std::numeric_limits<Eigen::half>::digits
                              : std::numeric_limits<Eigen::bfloat16>::digits;
}

// The value of `dtype` that the mode picks, or a number past its range for infinity.
float round_to_grid(double value, DType dtype, Rounding mode) {
  if (!std::isfinite(value) || value == 0) return static_cast<float>(value);
  const bool is_half = dtype == DType::FP16;
  const int least_exponent = is_half ? -14 : -126;
  const int most_exponent = is_half ? 15 : 127;
  const int fraction_bits = significant_bits(dtype) - 1;
  const int step = std::max(std::ilogb(value), least_exponent) - fraction_bits;
  const double result = std::ldexp(round_to_whole(std::ldexp(value, -step), mode), step);
  const double largest = std::ldexp(2 - std::ldexp(1.0, -fraction_bits), most_exponent);
  if (std::abs(result) <= largest) return static_cast<float>(result);
  const bool stays_finite = mode == Rounding::Trunc || mode == Rounding::Odd ||
                            mode == (value > 0 ? Rounding::Floor : Rounding::Ceil);
  return static_cast<float>(
      std::copysign(stays_finite ? largest : std::numeric_limits<double>::infinity(), value));
}

// Bits that a double cannot hold become one sticky bit, so that rounding again is still exact.
double to_sticky_double(std::int64_t value) {
  constexpr std::int64_t kExact = std::int64_t{1} << 53U;
  constexpr std::int64_t kStickyBit = 1 << 11;
  if (-kExact <= value && value <= kExact) return static_cast<double>(value);
  const std::int64_t lost = value & (kStickyBit - 1);
  return static_cast<double>((value - lost) | (lost != 0 ? kStickyBit : 0));
}

Array nearest_floats(const Floats& values, DType dtype) {
  Array result(dtype, values.size());
  switch (dtype) {
    case DType::FP16: simd().narrow_to_halves(values.data(), result.at(0), values.size()); break;
    case DType::BF16: cast_into<Eigen::bfloat16>(result, values); break;
    default: cast_into<float>(result, values);
  }
  return result;
}

}  // namespace

IntegerRange range_of(DType dtype) {
  using namespace dtype_names;
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  if (dtype == BOOL) return {.least = 0, .most = 1};
  if (dtype == UINT64) return {.least = 0, .most = kMost};
  const bool is_signed = DTypeSet{INT4, INT8, INT16, INT32, INT64}.has(dtype);
  const std::int64_t most = kMost >> (63 - bits_of(dtype) + (is_signed ? 1 : 0));
  return {.least = is_signed ? -most - 1 : 0, .most = most};
}

Floats to_floats(const Array& values) {
  if (is_narrow_float(values.dtype())) return widen_narrow_floats(values);
  switch (values.dtype()) {
    case DType::FP32: return mapped<float>(values);
    case DType::BF16: return mapped<Eigen::bfloat16>(values).cast<float>();
    case DType::INT8: return mapped<std::int8_t>(values).cast<float>();
    case DType::FP16: {
      Floats floats(values.size());
      simd().widen_halves(values.at(0), floats.data(), values.size());
      return floats;
    }
    default: return to_integers(values).cast<float>();
  }
}

Integers to_integers(const Array& values) {
  using std::int64_t;
  switch (values.dtype()) {
    case DType::INT4:
      return mapped<std::uint8_t>(values).unaryExpr(
          [](std::uint8_t bits) { return int64_t{(bits & 7) - (bits & 8)}; });
    case DType::INT8: return mapped<std::int8_t>(values).cast<int64_t>();
    case DType::INT16: return mapped<std::int16_t>(values).cast<int64_t>();
    case DType::INT32: return mapped<std::int32_t>(values).cast<int64_t>();
    case DType::UINT16: return mapped<std::uint16_t>(values).cast<int64_t>();
    case DType::UINT32: return mapped<std::uint32_t>(values).cast<int64_t>();
    case DType::INT64:
    case DType::UINT64: return mapped<int64_t>(values);
    default: return mapped<std::uint8_t>(values).cast<int64_t>();
  }
}

Array wrapped(const Integers& values, DType dtype) {
  Array result(dtype, values.size());
  if (dtype == DType::BOOL) {
    cast_into<bool>(result, values);
    return result;
  }
  switch (item_bytes(dtype)) {
    case 1: cast_into<std::uint8_t>(result, values); break;
    case 2: cast_into<std::uint16_t>(result, values); break;
    case 4: cast_into<std::uint32_t>(result, values); break;
    default: cast_into<std::int64_t>(result, values);
  }
  return result;
}

Floats whole_numbers(const Floats& values, Rounding mode) {
  return values.unaryExpr(
      [=](float value) { return static_cast<float>(round_to_whole(value, mode)); });
}

Array rounded(const Floats& values, DType dtype, Rounding mode) {
  if (is_narrow_float(dtype)) return to_narrow_floats(values, dtype, mode);
  if (is_float(dtype)) {
    if (mode == Rounding::Unset || mode == Rounding::Rint) return nearest_floats(values, dtype);
    return nearest_floats(
        values.unaryExpr([=](float value) { return round_to_grid(value, dtype, mode); }), dtype);
  }
  const IntegerRange range = range_of(dtype);
  const auto saturate = [=](float value) -> std::int64_t {
    const double whole = round_to_whole(value, mode);
    if (whole >= static_cast<double>(range.most)) return range.most;
    if (whole <= static_cast<double>(range.least)) return range.least;
    return std::isnan(whole) ? 0 : static_cast<std::int64_t>(whole);
  };
  return wrapped(values.unaryExpr(saturate), dtype);
}

Array rounded(const Integers& values, DType dtype, Rounding mode) {
  // Rounding to odd on the way keeps the second rounding exact.
  if (is_narrow_float(dtype))
    return to_narrow_floats(to_floats(rounded(values, DType::FP32, Rounding::Odd)), dtype, mode);
  if (is_float(dtype)) {
    const auto round = [=](std::int64_t value) {
      return round_to_grid(to_sticky_double(value), dtype, mode);
    };
    return nearest_floats(values.unaryExpr(round), dtype);
  }
  const IntegerRange range = range_of(dtype);
  return wrapped(values.max(range.least).min(range.most), dtype);
}

}  // namespace tilecast
