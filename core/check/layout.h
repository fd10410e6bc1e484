// Finds what the chip cannot do as written: operands that lie badly, and dtypes that it lacks.
#pragma once

#include "core/chip/chip_spec.h"
#include "core/link/padding.h"
#include "core/options.h"
#include "isa/program.h"

namespace tilecast {

// One finding for each line and kind, in program order.
Findings check_layout(const Program& program, const ChipSpec& chip, const Padding& padding,
                      const Options& options);

}  // namespace tilecast
