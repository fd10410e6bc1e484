// Pairs the cross-core flags that name a mode and no peer. Throws when a wait can never end.
#pragma once

#include "core/link/finding_list.h"
#include "core/link/graph_builder.h"
#include "core/link/signals.h"

namespace tilecast {

void link_group_flags(const Program& program, const Options& options, GraphBuilder& builder,
                      std::vector<FlagCounter>& counters, FindingList& findings);

}  // namespace tilecast
