// The formats and their special values are those of Huawei's Ascend C manual (built-in data types,
// and the register Cast).
#include "isa/values/narrow_floats.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

namespace tilecast {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Step {
  double magnitude = 0;
  unsigned code = 0;
};

struct NarrowFormat {
  unsigned sign_bit = 0;
  unsigned nan_code = 0;
  Rounding usual_mode = Rounding::Rint;
  // Ascending. Where the type can overflow, the last step is the code for that, at the magnitude
  // that it would have as a number.
  std::vector<Step> steps;
  bool can_overflow = false;
  std::array<float, 256> values{};  // by byte
};

double plain_magnitude(unsigned code, unsigned fraction_bits, int bias) {
  const auto exponent = static_cast<int>(code >> fraction_bits);
  const unsigned one = 1U << fraction_bits;
  const unsigned significand = (code & (one - 1)) + (exponent > 0 ? one : 0);
  return std::ldexp(significand, std::max(exponent, 1) - bias - static_cast<int>(fraction_bits));
}

// A prefix gives the exponent's width. The exponent is a sign and a size whose leading 1 is hidden.
double hif8_magnitude(unsigned code) {
  if (code < 8) return code == 0 ? 0 : std::ldexp(1.0, static_cast<int>(code) - 23);
  if (code < 16) return code / 8.0;
  const unsigned exponent_bits = (code >> 5U) + 1;
  const unsigned fraction_bits = std::min(3U, 5 - exponent_bits);
  const unsigned one = 1U << fraction_bits;
  const unsigned top = 1U << (exponent_bits - 1);
  const unsigned field = code >> fraction_bits;
  const auto size = static_cast<int>(top | (field & (top - 1)));
  const int exponent = (field & top) != 0 ? -size : size;
  return std::ldexp(one | (code & (one - 1)), exponent - static_cast<int>(fraction_bits));
}

// Codes from `count` up, without their sign, are NaN. `overflow` is 0 for a type that saturates.
template <typename Magnitude>
NarrowFormat tabulated(NarrowFormat format, unsigned count, double overflow, Magnitude magnitude) {
  for (unsigned code = 0; code < count; ++code) format.steps.push_back({magnitude(code), code});
  std::ranges::sort(format.steps, {}, &Step::magnitude);
  format.can_overflow = overflow != 0;
  for (unsigned byte = 0; byte < format.values.size(); ++byte) {
    const unsigned code = byte & (format.sign_bit - 1);
    double value = code < count ? magnitude(code) : kNan;
    if (format.can_overflow && code == format.steps.back().code) value = overflow;
    if (byte == format.sign_bit && byte == format.nan_code && byte != 0) value = kNan;
    format.values[byte] = static_cast<float>((byte & format.sign_bit) != 0 ? -value : value);
  }
  return format;
}

NarrowFormat with(unsigned sign_bit, unsigned nan_code, Rounding usual_mode = Rounding::Rint) {
  NarrowFormat format;
  format.sign_bit = sign_bit;
  format.nan_code = nan_code;
  format.usual_mode = usual_mode;
  return format;
}

const NarrowFormat& format_of(DType dtype) {
  const auto plain = [](unsigned fraction_bits, int bias) {
    return [=](unsigned code) { return plain_magnitude(code, fraction_bits, bias); };
  };
  const auto power_of_two = [](unsigned code) {
    return std::ldexp(1.0, static_cast<int>(code) - 127);
  };
  static const std::array kFormats{
      tabulated(with(0x80, 0x7F), 0x80, kNan, plain(3, 7)),                           // FP8_E4M3
      tabulated(with(0x80, 0x7E), 0x7D, kInfinity, plain(2, 15)),                     // FP8_E5M2
      tabulated(with(0x80, 0x80, Rounding::Round), 0x80, kInfinity, hif8_magnitude),  // HIF8
      tabulated(with(0, 0xFF, Rounding::Trunc), 0xFF, 0, power_of_two),               // FP8_E8M0
      tabulated(with(8, 0), 8, 0, plain(1, 1)),                                       // FP4_E2M1
      tabulated(with(8, 0), 8, 0, plain(2, 1)),                                       // FP4_E1M2
  };
  return kFormats.at(index_of(dtype) - index_of(DType::FP8_E4M3));
}

// Whether a magnitude strictly between two steps goes to the larger.
bool goes_up(double magnitude, bool is_negative, Step below, Step above, bool is_odd,
             Rounding mode) {
  const double middle = (below.magnitude + above.magnitude) / 2;
  switch (mode) {
    case Rounding::Floor: return is_negative;
    case Rounding::Ceil: return !is_negative;
    case Rounding::Trunc: return false;
    case Rounding::Odd: return !is_odd;
    case Rounding::Round: return magnitude >= middle;
    default: return magnitude > middle || (magnitude == middle && is_odd);
  }
}

unsigned code_of(float value, const NarrowFormat& format, Rounding mode) {
  if (std::isnan(value)) return format.nan_code;
  const bool is_negative = format.sign_bit != 0 && std::signbit(value);
  const double magnitude = std::abs(value);
  const std::vector<Step>& steps = format.steps;
  auto step = std::ranges::lower_bound(steps, magnitude, {}, &Step::magnitude);
  if (step == steps.end()) --step;
  if (step != steps.begin() && step->magnitude > magnitude) {
    const Step below = *(step - 1);
    // Without a fraction, the last bit of the significand is the hidden 1.
    const bool is_odd = format.sign_bit == 0 || (below.code & 1U) != 0;
    if (!goes_up(magnitude, is_negative, below, *step, is_odd, mode)) --step;
  }
  const bool stays_finite = mode == Rounding::Trunc || mode == Rounding::Odd ||
                            mode == (is_negative ? Rounding::Ceil : Rounding::Floor);
  if (format.can_overflow && step + 1 == steps.end() && stays_finite && !std::isinf(value)) --step;
  const unsigned code = step->code | (is_negative ? format.sign_bit : 0);
  return step->magnitude == 0 && code == format.nan_code ? 0 : code;  // HIF8 has no -0
}

}  // namespace

Floats widen_narrow_floats(const Array& values) {
  const NarrowFormat& format = format_of(values.dtype());
  const auto* codes = values.as<std::uint8_t>();
  Floats result(values.size());
  for (std::int64_t i = 0; i < values.size(); ++i) result[i] = format.values[codes[i]];
  return result;
}

Array to_narrow_floats(const Floats& values, DType dtype, Rounding mode) {
  const NarrowFormat& format = format_of(dtype);
  if (mode == Rounding::Unset) mode = format.usual_mode;
  Array result(dtype, values.size());
  auto* codes = result.as<std::uint8_t>();
  for (std::int64_t i = 0; i < result.size(); ++i)
    codes[i] = static_cast<std::uint8_t>(code_of(values[i], format, mode));
  return result;
}

}  // namespace tilecast
