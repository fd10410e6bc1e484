// Finds conflicting accesses that nothing orders, whatever the timing happened to be.
#pragma once

#include <string>
#include <vector>

#include "core/link/link.h"
#include "core/timing/schedule.h"

namespace tilecast {

// One message for each pair of script lines.
std::vector<std::string> find_races(const Program& program, const Linked& linked,
                                    const Schedule& schedule, const Options& options);

}  // namespace tilecast
