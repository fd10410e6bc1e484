// The cores that one operator runs on, and which of them form an AI Core.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "core/options.h"
#include "isa/program.h"

namespace tilecast {

// Knows only cores with a kind and a number, such as aiv3.
class LaunchedCores {
 public:
  LaunchedCores(const Program& program, InstructionId begin, InstructionId end,
                const Options& options) {
    std::vector<bool> runs(program.cores.size());
    for (InstructionId id = begin; id < end; ++id) {
      options.poll();
      runs[core_of(program.instructions[id].lane)] = true;
    }
    for (std::size_t id = 0; id < runs.size(); ++id) {
      const CoreInfo& core = program.cores[id];
      if (runs[id] && core.number >= 0)
        (core.kind == kCubeSide ? cubes_ : vectors_)[core.number] = static_cast<CoreId>(id);
    }
    is_one_to_one_ = std::ranges::equal(
        cubes_, vectors_, [](const auto& a, const auto& b) { return a.first == b.first; });
  }

  // By number.
  [[nodiscard]] const std::map<int, CoreId>& of_kind(Side kind) const {
    return kind == kCubeSide ? cubes_ : vectors_;
  }
  // A launch with one vector core to each cube core numbers them alike.
  [[nodiscard]] int vectors_per_cube() const { return is_one_to_one_ ? 1 : 2; }
  [[nodiscard]] int cube_of(int vector) const { return vector / vectors_per_cube(); }
  // Those that run.
  [[nodiscard]] std::vector<CoreId> vectors_of(int cube) const {
    std::vector<CoreId> cores;
    for (auto at = vectors_.lower_bound(cube * vectors_per_cube());
         at != vectors_.end() && cube_of(at->first) == cube; ++at) {
      cores.push_back(at->second);
    }
    return cores;
  }

 private:
  std::map<int, CoreId> cubes_;
  std::map<int, CoreId> vectors_;
  bool is_one_to_one_ = false;
};

// Calls visit(begin, end) with each operator's instructions.
template <typename Visit>
void for_each_op(const Program& program, Visit visit) {
  const std::vector<Phase>& phases = program.phases;
  for (std::size_t first = 0, next = 0; first < phases.size(); first = next) {
    while (next < phases.size() && phases[next].op == phases[first].op) ++next;
    visit(phases[first].begin, phases[next - 1].end);
  }
}

}  // namespace tilecast
