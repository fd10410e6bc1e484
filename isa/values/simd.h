// The hot loops, compiled once for each instruction set and chosen when the program runs.
#pragma once

#include <cstdint>

namespace tilecast {

struct SimdRoutines {
  const char* name;
  void (*widen_halves)(const void* halves, float* floats, std::int64_t count);
  void (*narrow_to_halves)(const float* floats, void* halves, std::int64_t count);
  bool (*are_finite)(const float* floats, std::int64_t count);
  // c += a @ b for row-major matrices. The rows of a are `a_pitch` apart; b and c are dense.
  void (*multiply_add)(const float* a, std::int64_t a_pitch, const float* b, float* c,
                       std::int64_t m, std::int64_t k, std::int64_t n);
};

extern const SimdRoutines kBaselineRoutines;
extern const SimdRoutines kAvx2Routines;  // its name is null in a build without them

// The fastest that this processor runs.
const SimdRoutines& simd();

}  // namespace tilecast
