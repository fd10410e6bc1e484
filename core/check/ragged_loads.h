// Some chips copy only whole blocks, so a ragged load into a slice overwrites what follows it.
#pragma once

#include <vector>

#include "core/chip/layout_rules.h"
#include "core/options.h"
#include "isa/program.h"

namespace tilecast {

// The loads that overwrite data which is read afterwards.
std::vector<InstructionId> find_harmful_ragged_loads(const Program& program,
                                                     const LayoutRules& rules,
                                                     const Options& options);

}  // namespace tilecast
