// Small names that operators use without including anything.
#pragma once

#include "scalar.h"

using float16_t = half;
using float32_t = float;

// The compiler's own names for three scalar instructions. As templates, they yield to a source's
// own.
template <typename = void>
int64_t clz(uint64_t value) {
  return AscendC::ScalarCountLeadingZero(value);
}
template <typename = void>
int64_t sff0(uint64_t value) {
  return AscendC::ScalarGetSFFValue<0>(value);
}
template <typename = void>
int64_t sff1(uint64_t value) {
  return AscendC::ScalarGetSFFValue<1>(value);
}

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif
#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif
