// Pairs each wait with what ends it: a flag with its set, and a tag with its writer. Throws when
// one has no partner.
#pragma once

#include <vector>

#include "core/link/graph.h"
#include "core/options.h"

namespace tilecast {

// Sorted by target.
std::vector<LateEdge> pair_signals(const Program& program, const Options& options);

}  // namespace tilecast
