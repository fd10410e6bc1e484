// The build gives this file alone the flags for AVX2, FMA and F16C.
#include "isa/values/simd.h"

#ifdef __AVX2__
// Under its own name, the linker could pick this Eigen for callers on any processor.
#define Eigen EigenAvx2  // NOLINT(readability-identifier-naming)
#include "isa/values/simd_loops.h"

constinit const tilecast::SimdRoutines tilecast::kAvx2Routines = make_routines("AVX2");
#else
constinit const tilecast::SimdRoutines tilecast::kAvx2Routines{};
#endif
