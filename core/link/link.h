// Works out which instructions wait for which, and places tensors on the way.
#pragma once

#include "core/chip/chip_spec.h"
#include "core/link/aliases.h"
#include "core/link/graph.h"
#include "core/link/placement.h"
#include "core/link/signals.h"
#include "core/options.h"

namespace tilecast {

struct Linked {
  Graph graph;
  Placement placement;
  Findings findings;           // besides the placement's overflows
  bool crosses_cores = false;  // some edge joins two cores
  Aliases aliases;
  std::vector<FlagCounter> counters;
  const ChipSpec* chip = nullptr;
};

Linked link(const Program& program, const ChipSpec& chip, const Options& options);

}  // namespace tilecast
