// Changes that might make a program faster. Only a simulation of the changed program says whether
// one is legal, and what it gains.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/chip/chip_spec.h"
#include "isa/program.h"

namespace tilecast {

struct Change {
  std::string kind;
  SiteId site = 0;
  std::uint32_t op = 0;
  std::string text;
  double weight = 0;  // within a kind, the heaviest is the most promising
  // Above 1 it goes further than the plain changes of its kind, so it must clearly beat them.
  std::size_t extent = 1;
  // Refers to the program and the chip. Throws an Error if the change does not suit them.
  std::function<Program()> apply;
};
using Changes = std::vector<Change>;

// What one core runs in one block of one phase, in order.
using Block = std::vector<InstructionId>;

struct Subject {
  Subject(const Program& recorded, const ChipSpec& spec, std::vector<bool> library_sites);

  [[nodiscard]] std::size_t phase_of(InstructionId id) const;
  [[nodiscard]] std::uint32_t op_of(InstructionId id) const {
    return program.phases[phase_of(id)].op;
  }
  // A library's caller can change only the tensors that it passes.
  [[nodiscard]] bool is_library(InstructionId id) const {
    return is_library_site[program.instructions[id].site];
  }

  const Program& program;
  const ChipSpec& chip;
  std::vector<bool> is_library_site;
  std::vector<Block> blocks;
  std::vector<std::uint32_t> block_of;  // by instruction
};

void propose_gm_layouts(const Subject& subject, Changes& changes);
void propose_no_padding_copies(const Subject& subject, Changes& changes);
void propose_more_buffers(const Subject& subject, bool manual_sync, Changes& changes);
void propose_more_queue_buffers(const Subject& subject, Changes& changes);
void propose_kept_loads(const Subject& subject, Changes& changes);
void propose_fewer_barriers(const Subject& subject, bool manual_sync, Changes& changes);
void propose_larger_tiles(const Subject& subject, Changes& changes);
void propose_even_work(const Subject& subject, Changes& changes);

// The changes refer to `subject`.
Changes propose_changes(const Subject& subject, bool manual_sync);

}  // namespace tilecast
