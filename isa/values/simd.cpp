#include "isa/values/simd.h"

#include "isa/values/simd_loops.h"

namespace tilecast {

constinit const SimdRoutines kBaselineRoutines = make_routines("baseline");

const SimdRoutines& simd() {
#ifdef __x86_64__
  // Every processor with these two has F16C too.
  if (kAvx2Routines.name && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return kAvx2Routines;
#endif
  return kBaselineRoutines;
}

}  // namespace tilecast
