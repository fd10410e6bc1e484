// Python reaches only the routines that this processor is given, so both sets are tested here.
#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "isa/values/simd.h"

namespace tilecast {
namespace {

std::vector<const SimdRoutines*> runnable_routines() { return {&kBaselineRoutines, &simd()}; }

TEST_CASE("every half survives widening and narrowing") {
  constexpr std::uint16_t kInfinity = 0x7C00;
  std::vector<std::uint16_t> halves(kInfinity + 1);
  std::iota(halves.begin(), halves.end(), 0);
  for (const SimdRoutines* routines : runnable_routines()) {
    std::vector<float> floats(halves.size());
    routines->widen_halves(halves.data(), floats.data(), std::ssize(halves));
    CHECK(floats[1] == std::ldexp(1.0F, -24));
    CHECK(floats[kInfinity - 1] == 65504);
    std::vector<std::uint16_t> back(halves.size());
    routines->narrow_to_halves(floats.data(), back.data(), std::ssize(halves));
    CHECK(back == halves);
  }
}

TEST_CASE("narrowing sends ties to even, and overflows to infinity") {
  const std::vector<float> floats{2049, 2051, 65519, 65520};
  for (const SimdRoutines* routines : runnable_routines()) {
    std::vector<std::uint16_t> halves(floats.size());
    routines->narrow_to_halves(floats.data(), halves.data(), std::ssize(floats));
    CHECK(halves == std::vector<std::uint16_t>{0x6800, 0x6802, 0x7BFF, 0x7C00});
  }
}

TEST_CASE("one infinity or NaN is found at any place") {
  using Limits = std::numeric_limits<float>;
  for (const SimdRoutines* routines : runnable_routines()) {
    const std::vector<float> large(37, Limits::max());
    CHECK(routines->are_finite(large.data(), std::ssize(large)));
    for (std::size_t place = 0; place < large.size(); ++place) {
      std::vector<float> floats = large;
      floats[place] = place % 2 == 0 ? -Limits::infinity() : Limits::quiet_NaN();
      CHECK_FALSE(routines->are_finite(floats.data(), std::ssize(floats)));
    }
  }
}

TEST_CASE("multiply_add matches three loops") {
  constexpr std::int64_t kM = 19, kK = 23, kN = 29, kPitch = 31;
  std::vector<float> a(kM * kPitch);
  std::vector<float> b(kK * kN);
  std::iota(a.begin(), a.end(), -300.0F);
  std::iota(b.begin(), b.end(), -200.0F);
  std::vector<float> expected(kM * kN, 1);
  for (std::int64_t i = 0; i < kM * kN; ++i) {
    for (std::int64_t k = 0; k < kK; ++k) {
      expected[i] += a[(i / kN * kPitch) + k] * b[(k * kN) + (i % kN)];
    }
  }
  for (const SimdRoutines* routines : runnable_routines()) {
    std::vector<float> c(kM * kN, 1);
    routines->multiply_add(a.data(), kPitch, b.data(), c.data(), kM, kK, kN);
    CHECK(c == expected);
  }
}

}  // namespace
}  // namespace tilecast
