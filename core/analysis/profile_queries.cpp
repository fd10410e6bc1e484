#include "core/analysis/profile_queries.h"

#include <algorithm>

namespace tilecast {

std::vector<Cycles> completion_times(const Program& program, const Schedule& schedule,
                                     const std::vector<Position>& positions) {
  std::vector<Cycles> times;
  times.reserve(positions.size());
  std::vector<Cycles> core_ends(program.cores.size());
  Cycles chip_end = 0;
  Cycles last_phase_end = 0;  // every core has waited for it
  InstructionId id = 0;
  auto phase = program.phases.begin();
  for (const auto& [position, core] : positions) {
    for (; id < std::min(position, program.size()); ++id) {
      Cycles& core_end = core_ends[core_of(program.instructions[id].lane)];
      core_end = std::max(core_end, schedule.ends[id]);
      chip_end = std::max(chip_end, core_end);
      // The end of the last phase is no barrier.
      for (; phase + 1 < program.phases.end() && phase->end <= id + 1; ++phase) {
        if (phase->begin < phase->end) last_phase_end = chip_end;
      }
    }
    times.push_back(core == 0 ? chip_end : std::max(core_ends.at(core), last_phase_end));
  }
  return times;
}

std::vector<std::uint32_t> hf32_ops(const Program& program) {
  std::vector<std::uint32_t> ops;
  if (std::ranges::none_of(program.forms, [](const Form& form) { return form.attributes.hf32; }))
    return ops;
  for (const Phase& phase : program.phases) {
    for (InstructionId id = phase.begin; id < phase.end; ++id) {
      if (!ops.empty() && ops.back() == phase.op) break;
      if (program.form_of(id).attributes.hf32) ops.push_back(phase.op);
    }
  }
  return ops;
}

}  // namespace tilecast
