// The discrete-event engine. Only GM transfers need a clock: everything else is timed as soon as
// the instructions that it waits for are.
#pragma once

#include "core/timing/schedule.h"

namespace tilecast {

Schedule run_engine(const Program& program, const Graph& graph, const ChipSpec& chip,
                    const Options& options, const MemoryState& memory);

}  // namespace tilecast
