// A pipe starts its instructions in order, but they may overlap. Finds those that must not.
#pragma once

#include "core/link/link.h"
#include "core/timing/schedule.h"

namespace tilecast {

void check_pipe_barriers(const Program& program, const Linked& linked, const Schedule& schedule,
                         const Options& options, FindingList& findings);

}  // namespace tilecast
