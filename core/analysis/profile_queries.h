// What the profiler's files need to know beyond a schedule's totals.
#pragma once

#include <utility>
#include <vector>

#include "core/timing/schedule.h"

namespace tilecast {

// A point in the script: the number of instructions recorded before it, and the core in force.
using Position = std::pair<InstructionId, CoreId>;

// When all that was recorded before each position, on its core, has ended. Outside any Core, that
// is all on every core. Positions are in the order of recording.
std::vector<Cycles> completion_times(const Program& program, const Schedule& schedule,
                                     const std::vector<Position>& positions);

// The operators with an HF32 mmad.
std::vector<std::uint32_t> hf32_ops(const Program& program);

}  // namespace tilecast
