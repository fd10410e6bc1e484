#include "core/vector_clocks.h"

#include <algorithm>

namespace tilecast {

VectorClocks::VectorClocks(const Program& program, const Graph& graph, bool counts_space_edges)
    : program_(&program),
      graph_(&graph),
      counts_space_edges_(counts_space_edges),
      columns_(program.lane_count(), kNone),
      clocks_(program.lane_count()),
      snapshots_(program.size()) {
  for (const Instruction& instruction : program.instructions) {
    if (columns_[instruction.lane] == kNone)
      columns_[instruction.lane] = static_cast<std::uint32_t>(width_++);
  }
  for (const Edge edge : graph.edges) snapshots_[edge.source()].uses_left += counts(edge) ? 1 : 0;
}

bool VectorClocks::counts(Edge edge) const {
  return counts_space_edges_ || idle_cause(edge) != Cause::Space;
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
  std::vector<std::uint32_t> merged =
      clock.remote ? *clock.remote : std::vector<std::uint32_t>(width_);
  if (other.remote) {
    for (std::size_t i = 0; i < width_; ++i) merged[i] = std::max(merged[i], (*other.remote)[i]);
  }
  for (std::size_t pipe = 0; pipe < kPipeCount && core != other_core; ++pipe) {
    const std::uint32_t theirs = columns_[lane_of(other_core, static_cast<Pipe>(pipe))];
    if (theirs != kNone) merged[theirs] = std::max(merged[theirs], other.local[pipe]);
    const std::uint32_t ours = columns_[lane_of(core, static_cast<Pipe>(pipe))];
    if (ours != kNone) clock.local[pipe] = std::max(clock.local[pipe], merged[ours]);
  }
  clock.remote = std::make_shared<const std::vector<std::uint32_t>>(std::move(merged));
}

void VectorClocks::visit(InstructionId id) {
  current_ = program_->instructions[id].lane;
  Clock& clock = clocks_[current_];
  for (const Edge edge : graph_->edges_into(id)) {
    if (!counts(edge)) continue;
    Snapshot& snapshot = snapshots_[edge.source()];
    if (!precedes_current(edge.source())) {
      join(clock, core_of(current_), slots_[snapshot.slot],
           core_of(program_->instructions[edge.source()].lane));
    }
    if (--snapshot.uses_left == 0) spare_slots_.push_back(snapshot.slot);
  }
  clock.local[index_of(pipe_of(current_))] = id + 1;
  if (snapshots_[id].uses_left == 0) return;
  if (spare_slots_.empty()) {
    spare_slots_.push_back(static_cast<std::uint32_t>(slots_.size()));
    slots_.emplace_back();
  }
  snapshots_[id].slot = spare_slots_.back();
  spare_slots_.pop_back();
  slots_[snapshots_[id].slot] = clock;
}

bool VectorClocks::precedes_current(InstructionId earlier) const {
  const LaneId lane = program_->instructions[earlier].lane;
  const Clock& clock = clocks_[current_];
  if (core_of(lane) == core_of(current_)) return clock.local[index_of(pipe_of(lane))] > earlier;
  return clock.remote && (*clock.remote)[columns_[lane]] > earlier;
}

}  // namespace tilecast
