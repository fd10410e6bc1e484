// Where operands may lie, which dtypes instructions take, and how large they may be.
#pragma once

#include "core/chip/chip_spec.h"

namespace tilecast {

struct LayoutRules {
  std::int64_t most_repeats = 0;  // of one vector instruction
};

LayoutRules read_layout_rules(const std::filesystem::path& shipped_dir, const std::string& family);

}  // namespace tilecast
