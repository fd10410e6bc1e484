// Finds cross-core flags whose sets can run further ahead of their waits than the chip counts.
#pragma once

#include "core/link/link.h"
#include "core/timing/schedule.h"

namespace tilecast {

void check_flag_counters(const Program& program, const Linked& linked, const Schedule& schedule,
                         const Options& options, FindingList& findings);

}  // namespace tilecast
