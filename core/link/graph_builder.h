// Collects the edges into one instruction after another, and drops those that others imply.
#pragma once

#include <vector>

#include "core/chip/chip_spec.h"
#include "core/link/graph.h"
#include "core/options.h"

namespace tilecast {

// Keeps the order of the edges into one target.
void sort_by_target(std::vector<LateEdge>& edges, const Options& options);

class GraphBuilder {
 public:
  GraphBuilder(const Program& program, const ChipSpec& chip);

  // Instructions are begun in program order.
  void begin(InstructionId id) {
    id_ = id;
    lane_ = lane_of_instruction(id);
    graph_.first_edges.push_back(static_cast<std::uint32_t>(graph_.edges.size()));
  }

  // Keeps one edge for each source lane: the latest, which implies the earlier ones.
  [[gnu::always_inline]] void wait_for(InstructionId source, Cause cause) {
    const LaneId lane = lane_of_instruction(source);
    if (source == id_) return;
    if (lane == lane_ && source < id_ && !waits_on_own_pipe_[program_->instructions[id_].form]) {
      return;
    }
    crosses_cores_ |= core_of(lane) != core_of(lane_);
    if (has_unit_flags_) cause = with_unit_flag(source, cause);
    if (kept_ == Kept::Trailing && !trails(cause)) return;
    if (kept_ == Kept::OfScalarUnit) {
      if (pipe_of(lane_) != Pipe::S) return;  // what follows a scalar access is issued after it
      cause = Cause::Data;
    }
    for (std::size_t i = graph_.first_edges.back(); i < graph_.edges.size(); ++i) {
      Edge& known = graph_.edges[i];
      // The race check ignores Space edges under manual sync, so they must not hide others.
      if (lane_of_instruction(known.source()) != lane || known.cause() != cause) continue;
      if (known.source() < source) known = Edge(source, cause);
      return;
    }
    graph_.edges.emplace_back(source, cause);
  }

  // Which waits become edges: also only those that a unit flag makes, or the scalar unit's.
  enum class Kept : std::uint8_t { All, Trailing, OfScalarUnit };
  void keep(Kept kept) { kept_ = kept; }

  // For a target other than the current instruction.
  void add_late(InstructionId target, Edge edge);
  void add_barrier(std::span<const InstructionId> calls, Barrier barrier);
  std::uint32_t add_round(Round round);
  void wait_for_round(InstructionId wait, std::uint32_t round) { graph_.round_of[wait] = round; }
  Graph take_graph(const Options& options);

  [[nodiscard]] InstructionId id() const { return id_; }
  [[nodiscard]] LaneId lane() const { return lane_; }
  [[nodiscard]] bool has_unit_flags() const { return has_unit_flags_; }
  [[nodiscard]] bool crosses_cores() const { return crosses_cores_; }
  [[nodiscard]] LaneId lane_of_instruction(InstructionId id) const {
    return program_->instructions[id].lane;
  }

 private:
  [[nodiscard]] Cause with_unit_flag(InstructionId source, Cause cause) const;
  void merge_late_edges(const Options& options);
  void add_edges_of_rounds(const Options& options);

  const Program* program_;
  Graph graph_;
  std::vector<LateEdge> late_edges_;
  std::vector<std::uint8_t> waits_on_own_pipe_;  // by form
  InstructionId id_ = 0;
  LaneId lane_ = 0;
  bool has_unit_flags_ = false;
  Kept kept_ = Kept::All;
  bool crosses_cores_ = false;
};

}  // namespace tilecast
