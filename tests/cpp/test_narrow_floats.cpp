#include <doctest/doctest.h>

#include <cmath>
#include <limits>

#include "isa/values/convert.h"

namespace tilecast {
namespace {

float as_e8m0(float value, Rounding mode = Rounding::Unset) {
  return to_floats(rounded(Floats(Floats::Constant(1, value)), DType::FP8_E8M0, mode))[0];
}

TEST_CASE("an E8M0 code is a power of two, and the last is NaN") {
  const Floats values = to_floats(wrapped(Integers::LinSpaced(256, 0, 255), DType::FP8_E8M0));
  for (int code = 0; code < 255; ++code) CHECK(values[code] == std::ldexp(1.0F, code - 127));
  CHECK(std::isnan(values[255]));
}

TEST_CASE("a cast to E8M0 keeps the exponent, unless it has a mode") {
  CHECK(as_e8m0(1.75F) == 1);
  CHECK(as_e8m0(-4) == 4);
  CHECK(as_e8m0(0) == std::ldexp(1.0F, -127));
  CHECK(as_e8m0(std::numeric_limits<float>::infinity()) == std::ldexp(1.0F, 127));
  CHECK(std::isnan(as_e8m0(std::numeric_limits<float>::quiet_NaN())));
  CHECK(as_e8m0(1.25F, Rounding::Ceil) == 2);
  CHECK(as_e8m0(1.25F, Rounding::Rint) == 1);
  CHECK(as_e8m0(3, Rounding::Rint) == 4);
}

}  // namespace
}  // namespace tilecast
