// Flags, barriers and queues that the chip does not have, whatever the timing.
#pragma once

#include "core/chip/chip_spec.h"
#include "core/link/finding_list.h"
#include "core/options.h"

namespace tilecast {

void check_sync_rules(const Program& program, const ChipSpec& chip, const Options& options,
                      FindingList& findings);

}  // namespace tilecast
