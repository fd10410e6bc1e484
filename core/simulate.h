// The entry point: place, link, run, check. Pure, and free of global state.
#pragma once

#include "core/link/placement.h"
#include "core/timing/schedule.h"

namespace tilecast {

struct Result {
  Schedule schedule;
  Placement placement;
  Findings findings;  // with the program's own
};

Result simulate(const Program& program, const ChipSpec& chip, const Options& options,
                const MemoryState& memory = {});

}  // namespace tilecast
