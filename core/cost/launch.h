// What starting an operator costs.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/cost/costs.h"

namespace tilecast {

inline Cycles launch_cycles(const ChipSpec& chip, std::int64_t cube_cores,
                            std::int64_t vector_cores) {
  // A cube core and its vector cores are launched together.
  const LaunchSpec& spec = chip.launch;
  const double cores_us = std::max(spec.per_cube_core_us * static_cast<double>(cube_cores),
                                   spec.per_vector_core_us * static_cast<double>(vector_cores));
  const double fan_out_us = cube_cores + vector_cores > 1 ? spec.multi_core_us : 0;
  return std::llround((spec.base_us + fan_out_us + cores_us + spec.core_start_us) * chip.freq_mhz);
}

}  // namespace tilecast
