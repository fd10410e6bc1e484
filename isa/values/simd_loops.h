// The source of SimdRoutines. Each file that includes it gets a private copy.
#pragma once

#include "isa/values/eigen.h"
#include "isa/values/simd.h"

namespace tilecast {

static constexpr SimdRoutines make_routines(const char* name) {
  using Halves = Eigen::Array<Eigen::half, Eigen::Dynamic, 1>;
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return {
      .name = name,
      .widen_halves =
          [](const void* halves, float* floats, std::int64_t count) {
            Eigen::ArrayXf::Map(floats, count) =
                Halves::Map(static_cast<const Eigen::half*>(halves), count).cast<float>();
          },
      .narrow_to_halves =
          [](const float* floats, void* halves, std::int64_t count) {
            Halves::Map(static_cast<Eigen::half*>(halves), count) =
                Eigen::ArrayXf::Map(floats, count).cast<Eigen::half>();
          },
      // Unlike allFinite(), this is vectorised.
      .are_finite =
          [](const float* floats, std::int64_t count) {
            return (Eigen::ArrayXf::Map(floats, count) * 0.0F).sum() == 0;
          },
      .multiply_add =
          [](const float* a, std::int64_t a_pitch, const float* b, float* c, std::int64_t m,
             std::int64_t k, std::int64_t n) {
            Matrix::Map(c, m, n).noalias() +=
                Matrix::Map(a, m, k, Eigen::OuterStride<>(a_pitch)) * Matrix::Map(b, k, n);
          },
  };
}

}  // namespace tilecast
