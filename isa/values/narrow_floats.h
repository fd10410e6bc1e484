// The floats of 8 and 4 bits. Each is a short table of values, and FP32 holds all of them exactly.
#pragma once

#include "isa/values/convert.h"

namespace tilecast {

Floats widen_narrow_floats(const Array& values);

// Past its range a type gives infinity, or else NaN (FP8_E4M3), or else its largest value (FP4,
// which also turns NaN into 0, and FP8_E8M0, which also drops the sign). Without a mode, ties go to
// even, but HIF8 takes them away from zero and FP8_E8M0 truncates: the chip has only those modes.
Array to_narrow_floats(const Floats& values, DType dtype, Rounding mode);

}  // namespace tilecast
