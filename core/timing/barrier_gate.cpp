#include "core/timing/barrier_gate.h"

#include <algorithm>

namespace tilecast {

InstructionId BarrierGate::first_unfinished(InstructionId call) {
  const std::uint32_t barrier = graph_->barrier_of.at(call);
  const std::vector<InstructionId>& sources = graph_->barriers[barrier].sources;
  State& state = states_[barrier];
  for (; state.finished < sources.size(); ++state.finished) {
    const InstructionId source = sources[state.finished];
    if ((*ends_)[source] < 0) return source;
    const auto ends_after = [&](InstructionId other) {
      return other == kNone || (*ends_)[source] > (*ends_)[other];
    };
    const bool is_elsewhere = state.last != kNone && !share_a_core(source, state.last);
    if (ends_after(state.last)) {
      if (is_elsewhere) state.last_elsewhere = state.last;
      state.last = source;
    } else if (is_elsewhere && ends_after(state.last_elsewhere)) {
      state.last_elsewhere = source;
    }
  }
  return kNone;
}

InstructionId BarrierGate::last_on_other_core(InstructionId call) const {
  const State& state = states_[graph_->barrier_of.at(call)];
  return state.last != kNone && share_a_core(call, state.last) ? state.last_elsewhere : state.last;
}

bool BarrierGate::hold(LaneId lane) {
  if (lane == watcher_) {
    // Woken lanes run last first. Turning round breaks ties as if each had watched for itself.
    is_reversed_ = !is_reversed_;
    return true;
  }
  held_.insert(is_reversed_ ? held_.begin() : held_.end(), lane);
  if (watcher_ == kNone) watcher_ = lane;
  return watcher_ == lane;
}

std::vector<LaneId> BarrierGate::release() {
  std::vector<LaneId> lanes(held_.begin(), held_.end());
  if (is_reversed_) std::ranges::reverse(lanes);
  held_.clear();
  watcher_ = kNone;
  return lanes;
}

}  // namespace tilecast
