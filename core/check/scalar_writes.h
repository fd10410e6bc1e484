// The scalar unit issues later instructions before its own writes have landed, so under manual
// sync another pipe needs a flag from it.
#pragma once

#include "core/link/link.h"

namespace tilecast {

void check_scalar_writes(const Program& program, const Linked& linked, const Options& options,
                         FindingList& findings);

}  // namespace tilecast
