// What starting an operator costs.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/cost/costs.h"

namespace tilecast {

inline Cycles launch_cycles(const ChipSpec& chip, std::int64_t cube_cores,
                            std::int64_t vector_cores, bool is_cold) {
  // A cube core and its vector cores are launched together.
  const LaunchSpec& spec = chip.launch;
  const double cores_us = std::max(spec.per_cube_core_us * static_cast<double>(cube_cores),
                                   spec.per_vector_core_us * static_cast<double>(vector_cores));
  const double fan_out_us = cube_cores + vector_cores > 1 ? spec.multi_core_us : 0;
  const double pairing_us = cube_cores > 0 && vector_cores > 0
                                ? spec.per_mixed_core_us * static_cast<double>(cube_cores - 1)
                                : 0;
  const double cube_share = cube_cores > 1
                                ? static_cast<double>(cube_cores - 1) /
                                      static_cast<double>(std::max(chip.cube_cores, cube_cores) - 1)
                                : 0;
  const double cold_us = spec.cold_start_us + (cube_share * spec.cold_cube_start_us);
  const double start_us = spec.core_start_us + (is_cold ? cold_us : 0);
  return std::llround((spec.base_us + fan_out_us + cores_us + pairing_us + start_us) *
                      chip.freq_mhz);
}

}  // namespace tilecast
