// Holds the cores at a sync_all until all that it waits for has been timed.
#pragma once

#include <deque>
#include <vector>

#include "core/cost/costs.h"
#include "core/link/graph.h"

namespace tilecast {

// One gate serves all barriers, since no core reaches one before the last has opened. Only one of
// the held lanes watches the barrier's sources, so that the end of each wakes one lane, not all.
class BarrierGate {
 public:
  // `ends` is negative for instructions that have not ended.
  BarrierGate(const Program& program, const Graph& graph, const BigVector<Cycles>& ends)
      : program_(&program), graph_(&graph), ends_(&ends), states_(graph.barriers.size()) {}

  // What the call's barrier still waits for; kNone once it is open.
  InstructionId first_unfinished(InstructionId call);
  // Of an open barrier's sources on other cores than the call's, the last to end; or kNone.
  [[nodiscard]] InstructionId last_on_other_core(InstructionId call) const;

  // Returns whether this lane is the one to watch.
  bool hold(LaneId lane);
  [[nodiscard]] bool is_watched_by(LaneId lane) const { return watcher_ == lane; }
  // The held lanes, in the order in which to wake them.
  std::vector<LaneId> release();

 private:
  struct State {
    std::uint32_t finished = 0;  // so many of the first sources
    InstructionId last = kNone;
    InstructionId last_elsewhere = kNone;  // than on the core of `last`
  };

  [[nodiscard]] bool share_a_core(InstructionId a, InstructionId b) const {
    return core_of(program_->instructions[a].lane) == core_of(program_->instructions[b].lane);
  }

  const Program* program_;
  const Graph* graph_;
  const BigVector<Cycles>* ends_;
  std::vector<State> states_;  // by barrier
  std::deque<LaneId> held_;
  bool is_reversed_ = false;
  std::uint32_t watcher_ = kNone;  // a lane
};

}  // namespace tilecast
