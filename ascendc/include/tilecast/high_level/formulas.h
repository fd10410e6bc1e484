// Elementary functions, from the few that the vector unit has.
#pragma once

#include "steps.h"

namespace tilecast::steps {

inline constexpr double kPi = 3.14159265358979323846;
inline constexpr double kLn2 = 0.69314718055994530942;
inline constexpr double kLn10 = 2.30258509299404568402;

// By Horner's rule, from the highest power down. It needs two coefficients or more.
inline Step polynomial(const Matrix& x, std::initializer_list<double> coefficients) {
  const double* next = coefficients.begin() + 2;
  Step sum = x * next[-2] + next[-1];
  for (; next != coefficients.end(); ++next) sum = sum * x + *next;
  return sum;
}

inline Step ceil(const Matrix& x) { return whole(x, abi::Rounding::Ceil); }
inline Step floor(const Matrix& x) { return whole(x, abi::Rounding::Floor); }
inline Step round(const Matrix& x) { return whole(x, abi::Rounding::Rint); }
inline Step trunc(const Matrix& x) { return whole(x, abi::Rounding::Trunc); }
inline Step frac(const Matrix& x) { return x - trunc(x); }
inline Step fmod(const Matrix& x, const Matrix& y) {
  const Matrix dividend = widened(x);
  const Matrix divisor = widened(y);
  return dividend - trunc(dividend / divisor) * divisor;
}
inline Step sign(const Matrix& x) {
  const Matrix positive =
      where(compare(x, abi::Comparison::GT, 0), filled_like(x, 1), filled_like(x, 0));
  return where(is_negative(x), filled_like(x, -1), positive);
}
inline Step with_sign_of(const Matrix& x, const Matrix& size) {
  return where(is_negative(x), -size, size);
}
// -1 to the power of a whole number.
inline Step alternating(const Matrix& n) { return (n - floor(n * 0.5) * 2) * -2 + 1; }

inline Step log2(const Matrix& x) { return ln(x) * (1 / kLn2); }
inline Step log10(const Matrix& x) { return ln(x) * (1 / kLn10); }

inline Step taylor_exp(const Matrix& x, int terms) {
  const Matrix units = floor(x);
  const Matrix rest = x - units;
  Step sum = rest * (1.0 / terms) + 1;
  for (int power = terms - 1; power >= 1; --power) sum = sum * rest * (1.0 / power) + 1;
  return exp(units) * sum;
}

// The sine of x + (turns - shift) * pi, for the whole `turns` that bring x near 0.
inline Step shifted_sine(const Matrix& x, double shift) {
  const Matrix turns = round(x * (1 / kPi) + shift);
  const Matrix multiple = turns - shift;
  // Pi in parts of 8 bits, so that the products are exact.
  constexpr double kHigh = 201.0 / 64;
  constexpr double kMiddle = 253.0 / 262144;
  const Matrix rest =
      x - multiple * kHigh - multiple * kMiddle - multiple * (kPi - kHigh - kMiddle);
  const Matrix series = polynomial(
      square(rest), {-1.0 / 39916800, 1.0 / 362880, -1.0 / 5040, 1.0 / 120, -1.0 / 6, 1});
  return series * rest * alternating(turns);
}
inline Step sin(const Matrix& x) { return shifted_sine(x, 0); }
inline Step cos(const Matrix& x) { return shifted_sine(x, 0.5); }
inline Step tan(const Matrix& x) { return sin(x) / cos(x); }

// Twice the angle whose tangent is x, for x up to 1 in size.
inline Step doubled_atan(const Matrix& x) {
  const Matrix halved = x / (sqrt(square(x) + 1) + 1);
  return polynomial(square(halved),
                    {4.0 / 13, -4.0 / 11, 4.0 / 9, -4.0 / 7, 4.0 / 5, -4.0 / 3, 4}) *
         halved;
}
inline Step atan(const Matrix& x) {
  const Matrix finite = clipped(x, 1e18);
  return doubled_atan(finite / (sqrt(square(finite) + 1) + 1));
}
inline Step asin(const Matrix& x) { return doubled_atan(x / (sqrt((-x + 1) * (x + 1)) + 1)); }
inline Step acos(const Matrix& x) { return -asin(x) + kPi / 2; }

inline Step sinh(const Matrix& x) { return exp(x - kLn2) - exp(-x - kLn2); }
inline Step cosh(const Matrix& x) { return exp(x - kLn2) + exp(-x - kLn2); }
inline Step tanh(const Matrix& x) {
  const Matrix power = exp(clipped(x, 9) * 2);  // FP32 rounds the result to 1 from there on
  return (power - 1) / (power + 1);
}
inline Step asinh(const Matrix& x) { return with_sign_of(x, ln(abs(x) + sqrt(square(x) + 1))); }
inline Step acosh(const Matrix& x) { return ln(x + sqrt(x - 1) * sqrt(x + 1)); }
inline Step atanh(const Matrix& x) { return ln((x + 1) / (-x + 1)) * 0.5; }

// Abramowitz and Stegun, Handbook of Mathematical Functions, 7.1.26.
inline Step erf(const Matrix& x) {
  const Matrix t = inverse(abs(x) * 0.3275911 + 1);
  const Matrix series =
      polynomial(t, {-1.061405429, 1.453152027, -1.421413741, 0.284496736, -0.254829592}) * t;
  return sign(x) * (series * exp(-square(x)) + 1);
}

// Numerical Recipes, 6.2: its error is relative, so the far tail keeps its digits.
inline Step erfc(const Matrix& x) {
  const Matrix t = inverse(abs(x) * 0.5 + 1);
  const Matrix series =
      polynomial(t, {0.17087277, -0.82215223, 1.48851587, -1.13520398, 0.27886807, -0.18628806,
                     0.09678418, 0.37409196, 1.00002368, -1.26551223});
  const Matrix tail = exp(series - square(x)) * t;
  return where(is_negative(x), -tail + 2, tail);
}

// Both use Stirling's series at |x| + 4, step back from there, and reflect a negative x.
inline Step lgamma(const Matrix& x) {
  const Matrix size = at_most(abs(x), 1e38);
  const Matrix far = size + 4;
  const Matrix small = inverse(far);
  const Matrix series = polynomial(square(small), {1.0 / 1260, -1.0 / 360, 1.0 / 12}) * small;
  const Matrix ratios =
      (size * small) * ((size + 1) * small) * ((size + 2) * small) * ((size + 3) * small);
  const Matrix positive = (size - 0.5) * ln(far) - far + series - ln(ratios) + 0.91893853320467274;
  const Matrix reflected =
      -(ln(abs(sin((size - round(size)) * kPi)) * size * (1 / kPi)) + positive);
  return where(is_negative(x), reflected, positive);
}
inline Step digamma(const Matrix& x) {
  const Matrix size = abs(x);
  const Matrix small = inverse(size + 4);
  const Matrix squared = square(small);
  Matrix positive = ln(size + 4) - small * 0.5 +
                    polynomial(squared, {-1.0 / 252, 1.0 / 120, -1.0 / 12}) * squared;
  for (int back = 3; back > 0; --back) positive = positive - inverse(size + back);
  const Matrix angle = (size - round(size)) * kPi;
  const Matrix at_pole = filled_like(x, __builtin_nan(""));
  const Matrix reflected = where(is_zero(angle), at_pole, positive + cos(angle) / sin(angle) * kPi);
  return where(is_negative(x), reflected, positive - inverse(x));
}

// By squaring, for each bit that an exponent may have.
inline Step integer_power(Matrix base, Matrix exponent, int bits) {
  Step product = filled_like(base, 1);
  for (int bit = 0; bit < bits; ++bit) {
    Step shift = step("vshr", exponent);
    shift.call.options.has_shift = true;
    shift.call.options.count = 1;
    const Matrix upper = shift;
    product = product * ((exponent - upper * 2) * (base - 1) + 1);
    if (bit + 1 < bits) base = square(base);
    exponent = upper;
  }
  return product;
}
inline Step power(const Matrix& x, const Matrix& y) {
  if (x.dtype() == DType::INT32) return integer_power(x, y, 31);
  const Matrix base = widened(x);
  const Matrix exponent = widened(y);
  const Matrix logarithm = ln(abs(base));
  // Zero times infinity must give 1 here.
  const Matrix scaled = where(is_zero(exponent), exponent,
                              where(is_zero(logarithm), logarithm, exponent * logarithm));
  const Matrix size = exp(scaled);
  const Matrix finite = clipped(exponent, 1e30);
  const Matrix signs =
      where(is_zero(frac(finite)), alternating(finite), filled_like(base, __builtin_nan("")));
  return where(is_negative(base), size * signs, size);
}

inline Step exclusive_or(const Matrix& x, const Matrix& y) {
  return step("vand", step("vor", x, y), step("vnot", step("vand", x, y)));
}

inline Step sigmoid(const Matrix& x) { return inverse(exp(-x) + 1); }
inline Step swish(const Matrix& x, double beta) { return x / (exp(x * -beta) + 1); }
inline Step silu(const Matrix& x) { return swish(x, 1); }
// The form with tanh.
inline Step gelu(const Matrix& x) {
  return x / (exp((square(x) * 0.044715 + 1) * x * -1.5957691216057308) + 1);
}
inline Step faster_gelu(const Matrix& x) { return swish(x, 1.702); }
inline Step faster_gelu_v2(const Matrix& x) {
  const Matrix size = abs(x);
  return (square(at_most(size * 0.7071, 1.769) - 1.769) * -0.1444 + 0.5) * size + x * 0.5;
}
inline Step geglu(const Matrix& x, const Matrix& gate) { return widened(x) * gelu(widened(gate)); }
inline Step reglu(const Matrix& x, const Matrix& gate) {
  return widened(x) * step("vrelu", widened(gate));
}

}  // namespace tilecast::steps
