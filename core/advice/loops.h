// Finds the loop over tiles in a block, from the lines that its instructions repeat.
#pragma once

#include <optional>

#include "core/advice/changes.h"

namespace tilecast {

// A block as a head, rounds of equal lines that each store to GM, and a tail.
struct Loop {
  const Block* block = nullptr;
  std::size_t head = 0;
  std::size_t period = 0;
  std::size_t rounds = 0;

  [[nodiscard]] std::size_t end() const { return head + (rounds * period); }
  [[nodiscard]] InstructionId at(std::size_t round, std::size_t place) const {
    return (*block)[head + (round * period) + place];
  }
};

// A phase whose blocks all run the same loop, in which no round needs an earlier one's result.
struct TiledPhase {
  std::size_t phase = 0;
  std::vector<Loop> loops;
  Loop longest;
  InstructionId first_transfer = 0;  // in the loop, to or from GM
  std::size_t rounds = 0;            // of all blocks
};

std::vector<TiledPhase> find_tiled_phases(const Subject& subject);

}  // namespace tilecast
