// What each instruction costs on an otherwise idle chip.
#pragma once

#include <cstdint>
#include <vector>

#include "core/chip/chip_spec.h"
#include "isa/program.h"

namespace tilecast {

using Cycles = std::int64_t;

// A transfer's demand on the memory system, for the whole transfer.
struct Traffic {
  double hit_cycles = 0;   // on its own path, if all of it hits L2
  double miss_cycles = 0;  // the same, if all of it misses
  double l2_bytes = 0;     // after rounding rows up to requests
  double hbm_bytes = 0;
  double bypass_bytes = 0;  // of HBM, where L2 does not gather its rows
  double turn_cycles = 0;   // for each core that reads the same lines at the same time
};

struct Cost {
  Cycles startup = 0;  // hidden as far as it overlaps the instruction before it on the pipe
  Cycles busy = 0;     // for a shared transfer, only the gap before its data flows
  Cycles bank_group_stall = 0;  // part of `busy`
  Cycles bank_stall = 0;        // part of `busy`
  bool is_shared = false;       // goes through the memory system
  Traffic traffic;
};

// `start_alignment` is the largest power of two that divides the GM address, up to a line.
Cost transfer_cost(const ChipSpec& chip, const Form& form, std::int64_t start_alignment);

// What is known about where a vector instruction's operands lie in UB.
struct BankLayout {
  bool is_given = false;  // by the script; otherwise two sources are assumed to collide
  bool sources_collide = true;
  bool output_collides = false;
};
Cost vector_cost(const ChipSpec& chip, const Form& form, BankLayout layout);

std::int64_t repeat_count(const ChipSpec& chip, const Form& form);

// An instruction over the chip's limits becomes several, each with its own gap and issue.
std::int64_t piece_count(const ChipSpec& chip, const Form& form);

// What the scalar unit spends on sending the instruction to its pipe.
Cycles issue_cycles(const ChipSpec& chip, const Form& form);

// Works out each form's cost on first use, once for each alignment or bank layout it meets.
class CostTable {
 public:
  CostTable(const Program& program, const ChipSpec& chip);

  const Cost& of(InstructionId id) {
    const Entry& entry = entries_[program_->instructions[id].form];
    return entry.varies ? varying_cost(id) : entry.cost;
  }

  [[nodiscard]] Cycles issue_cycles_of(InstructionId id) const {
    return entries_[program_->instructions[id].form].issue_cycles;
  }

 private:
  struct Entry {
    Cost cost;
    Cycles issue_cycles = 0;
    Cycles later_gaps = 0;  // of its pieces after the first; part of `busy`
    bool varies = false;
    std::vector<std::optional<Cost>> variants;
  };

  const Cost& varying_cost(InstructionId id);
  [[nodiscard]] BankLayout bank_layout(InstructionId id) const;

  const Program* program_;
  const ChipSpec* chip_;
  std::vector<Entry> entries_;
};

}  // namespace tilecast
