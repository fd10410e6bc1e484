// The checks that depend on the chip: paths, dtypes and cores. Each throws on a mistake.
#pragma once

#include "core/chip/chip_spec.h"
#include "isa/program.h"

namespace tilecast {

// Comes before the operand rules, whose complaints would mislead on a path that does not exist.
Pipe pipe_for_path(const ChipSpec& chip, Memory from, Memory to);

void check_on_chip(const ChipSpec& chip, const Form& form);

// Parses names such as aic3. Any other name gives a core of no fixed kind.
CoreInfo core_named(const ChipSpec& chip, std::string_view name);
bool same_core(const ChipSpec& chip, const CoreInfo& a, const CoreInfo& b);
void check_core_runs(const ChipSpec& chip, const CoreInfo& core, Side side, std::string_view name);
void check_core_count(const ChipSpec& chip, const std::vector<CoreInfo>& cores);

// For a program that may have been recorded on another chip.
void check_program_on_chip(const ChipSpec& chip, const Program& program);

}  // namespace tilecast
