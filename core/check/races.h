// Finds conflicting accesses that nothing orders, whatever the timing happened to be.
#pragma once

#include "core/link/link.h"
#include "core/timing/schedule.h"

namespace tilecast {

// One for each pair of script lines; then missing pipe barriers, and flags that outrun their waits.
Findings find_races(const Program& program, const Linked& linked, const Schedule& schedule,
                    const Options& options);

}  // namespace tilecast
