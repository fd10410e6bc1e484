#include "core/check/vector_clocks.h"

#include <algorithm>

namespace tilecast {

VectorClocks::VectorClocks(const Program& program, const Graph& graph, const Phase& phase,
                           bool counts_space_edges)
    : program_(&program),
      graph_(&graph),
      begin_(phase.begin),
      counts_space_edges_(counts_space_edges),
      columns_(program.lane_count(), kNone),
      clocks_(program.lane_count()),
      snapshots_(phase.end - phase.begin),
      barrier_turns_(program.cores.size()) {
  for (InstructionId id = phase.begin; id < phase.end; ++id) {
    std::uint32_t& column = columns_[program.instructions[id].lane];
    if (column == kNone) column = static_cast<std::uint32_t>(width_++);
    for (const Edge edge : graph.edges_into(id)) {
      if (counts(edge)) ++snapshots_[edge.source() - begin_].uses_left;
    }
  }
}

bool VectorClocks::counts(Edge edge) const {
  return edge.source() >= begin_ && (counts_space_edges_ || edge.cause() != Cause::Space);
}

void VectorClocks::join(Clock& clock, CoreId core, const Clock& other, CoreId other_core) const {
  if (core == other_core) {
    for (std::size_t pipe = 0; pipe < kPipeCount; ++pipe)
      clock.local[pipe] = std::max(clock.local[pipe], other.local[pipe]);
    if (!other.remote || other.remote == clock.remote) return;
    if (!clock.remote || std::ranges::equal(*clock.remote, *other.remote, std::less_equal{})) {
      clock.remote = other.remote;
      return;
    }
    if (std::ranges::equal(*other.remote, *clock.remote, std::less_equal{})) return;
  }
  if (clock.remote.use_count() != 1) {
    clock.remote = clock.remote ? std::make_shared<std::vector<std::uint32_t>>(*clock.remote)
                                : std::make_shared<std::vector<std::uint32_t>>(width_);
  }
  std::vector<std::uint32_t>& merged = *clock.remote;
  if (other.remote) {
    std::ranges::transform(merged, *other.remote, merged.begin(),
                           [](std::uint32_t a, std::uint32_t b) { return std::max(a, b); });
  }
  for (std::size_t pipe = 0; pipe < kPipeCount && core != other_core; ++pipe) {
    const std::uint32_t theirs = columns_[lane_of(other_core, static_cast<Pipe>(pipe))];
    if (theirs != kNone) merged[theirs] = std::max(merged[theirs], other.local[pipe]);
    const std::uint32_t ours = columns_[lane_of(core, static_cast<Pipe>(pipe))];
    if (ours != kNone) clock.local[pipe] = std::max(clock.local[pipe], merged[ours]);
  }
}

void VectorClocks::visit(InstructionId id) {
  current_ = program_->instructions[id].lane;
  const CoreId core = core_of(current_);
  Clock& clock = clocks_[current_];
  const bool is_barrier =
      pipe_of(current_) == Pipe::S && program_->form_of(id).kind == Kind::SyncAll;
  const bool opens_barrier = is_barrier && ++barrier_turns_[core] > barrier_.turn;
  if (is_barrier && !opens_barrier) join(clock, core, barrier_.clock, barrier_.core);
  for (const Edge edge : graph_->edges_into(id)) {
    if (!counts(edge)) continue;
    Snapshot& snapshot = snapshots_[edge.source() - begin_];
    const LaneId lane = program_->instructions[edge.source()].lane;
    if (edge.source() >= first_unordered(lane))
      join(clock, core, slots_[snapshot.slot], core_of(lane));
    if (--snapshot.uses_left == 0) spare_slots_.push_back(snapshot.slot);
  }
  if (opens_barrier) barrier_ = {.turn = barrier_turns_[core], .core = core, .clock = clock};
  clock.local[index_of(pipe_of(current_))] = id + 1;
  Snapshot& snapshot = snapshots_[id - begin_];
  if (snapshot.uses_left == 0) return;
  if (spare_slots_.empty()) {
    spare_slots_.push_back(static_cast<std::uint32_t>(slots_.size()));
    slots_.emplace_back();
  }
  snapshot.slot = spare_slots_.back();
  spare_slots_.pop_back();
  slots_[snapshot.slot] = clock;
}

InstructionId VectorClocks::first_unordered(LaneId lane) const {
  const Clock& clock = clocks_[current_];
  if (core_of(lane) == core_of(current_)) return clock.local[index_of(pipe_of(lane))];
  return clock.remote ? (*clock.remote)[columns_[lane]] : 0;
}

}  // namespace tilecast
