// Pairs each wait with what ends it: a flag with its set, and a tag with its writer. Throws when
// one has no partner.
#pragma once

#include <array>
#include <vector>

#include "core/link/graph.h"
#include "core/options.h"

namespace tilecast {

// What raises and lowers one cross-core flag on the core that waits for it.
struct FlagCounter {
  struct Rise {
    std::array<InstructionId, 2> sets{kNone, kNone};  // of a round, only this core's own
    std::uint32_t round = kNone;
  };
  CoreId core = 0;
  std::vector<Rise> rises;
  std::vector<InstructionId> waits;
};

// Sorted by target. Leaves out the flags that have a mode.
std::vector<LateEdge> pair_signals(const Program& program, const Options& options,
                                   std::vector<FlagCounter>& counters);

}  // namespace tilecast
