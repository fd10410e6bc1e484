// Arithmetic is done in FP32 or in 64-bit integers. These widen operands and narrow results.
#pragma once

#include "isa/form.h"
#include "isa/values/array.h"
#include "isa/values/eigen.h"

namespace tilecast {

using Floats = Eigen::ArrayXf;
using Integers = Eigen::Array<std::int64_t, Eigen::Dynamic, 1>;  // UINT64 keeps its bits

Floats to_floats(const Array& values);
Integers to_integers(const Array& values);  // not for floating-point values

// Floating-point results overflow to infinity. Integer results saturate, and NaN gives 0.
// Without a mode, ties go to even. narrow_floats.h has the exceptions for floats of 8 and 4 bits.
Array rounded(const Floats& values, DType dtype, Rounding mode = Rounding::Unset);
Array rounded(const Integers& values, DType dtype, Rounding mode = Rounding::Unset);
Floats whole_numbers(const Floats& values, Rounding mode);
// Keeps the low bits.
Array wrapped(const Integers& values, DType dtype);

struct IntegerRange {
  std::int64_t least = 0;
  std::int64_t most = 0;
};
IntegerRange range_of(DType dtype);

}  // namespace tilecast
