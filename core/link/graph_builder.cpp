#include "core/link/graph_builder.h"

#include <algorithm>

namespace tilecast {
namespace {

// Pipes start in order but overlap their instructions' start-up, except where a result feeds
// the next instruction of the vector unit, or of a cube working on few fractals.
bool waits_on_own_pipe(const ChipSpec& chip, const Form& form) {
  if (!form.is_matmul()) return form.pipe == Pipe::V;
  return ceil_div(form.matmul.m, kFractalRows) * ceil_div(form.matmul.n, kFractalRows) <
         chip.cube.barrier_below_fractals;
}

bool drains_l0c(const Form& form) {
  return form.kind == Kind::Transfer && form.pipe == Pipe::FIX &&
         form.source().memory == Memory::L0C;
}

}  // namespace

std::string_view name_of(Cause cause) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"pipe", "data", "space", "flag", "issue", "launch", "data", "space"});
  return kNames[index_of(cause)];
}

void sort_by_target(std::vector<LateEdge>& edges, const Options& options) {
  std::ranges::stable_sort(edges, [&](const LateEdge& a, const LateEdge& b) {
    options.poll();
    return a.target < b.target;
  });
}

GraphBuilder::GraphBuilder(const Program& program, const ChipSpec& chip) : program_(&program) {
  for (const Form& form : program.forms) {
    waits_on_own_pipe_.push_back(waits_on_own_pipe(chip, form) ? 1 : 0);
    has_unit_flags_ |= form.attributes.unit_flag;
  }
  graph_.first_edges.reserve(program.size() + 1);
  graph_.edges.reserve(std::size_t{2} * program.size());
}

Cause GraphBuilder::with_unit_flag(InstructionId source, Cause cause) const {
  const Form& from = program_->form_of(source);
  const Form& to = program_->form_of(id_);
  if (cause == Cause::Data && from.attributes.unit_flag && drains_l0c(to)) return Cause::TrailsData;
  if (cause == Cause::Space && to.attributes.unit_flag && drains_l0c(from)) {
    return Cause::TrailsSpace;
  }
  return cause;
}

void GraphBuilder::add_late(InstructionId target, Edge edge) {
  crosses_cores_ |=
      core_of(lane_of_instruction(target)) != core_of(lane_of_instruction(edge.source()));
  late_edges_.push_back({target, edge});
}

void GraphBuilder::add_barrier(std::span<const InstructionId> calls, Barrier barrier) {
  crosses_cores_ |= calls.size() > 1 && !barrier.sources.empty();
  for (const InstructionId call : calls)
    graph_.barrier_of[call] = static_cast<std::uint32_t>(graph_.barriers.size());
  graph_.barriers.push_back(std::move(barrier));
}

std::uint32_t GraphBuilder::add_round(Round round) {
  crosses_cores_ |= round.sets.size() > 1;
  graph_.rounds.push_back(std::move(round));
  return static_cast<std::uint32_t>(graph_.rounds.size() - 1);
}

Graph GraphBuilder::take_graph(const Options& options) {
  graph_.first_edges.push_back(static_cast<std::uint32_t>(graph_.edges.size()));
  if (!late_edges_.empty()) merge_late_edges(options);
  if (!graph_.round_of.empty()) add_edges_of_rounds(options);
  return std::move(graph_);
}

void GraphBuilder::merge_late_edges(const Options& options) {
  sort_by_target(late_edges_, options);
  Graph merged;
  merged.first_edges.reserve(graph_.first_edges.size());
  merged.edges.reserve(graph_.edges.size() + late_edges_.size());
  auto late = late_edges_.begin();
  for (InstructionId id = 0; id < program_->size(); ++id) {
    options.poll();
    merged.first_edges.push_back(static_cast<std::uint32_t>(merged.edges.size()));
    for (const Edge edge : graph_.edges_into(id)) merged.edges.push_back(edge);
    for (; late != late_edges_.end() && late->target == id; ++late) {
      merged.edges.push_back(late->edge);
    }
  }
  merged.first_edges.push_back(static_cast<std::uint32_t>(merged.edges.size()));
  graph_.first_edges = std::move(merged.first_edges);
  graph_.edges = std::move(merged.edges);
}

// Waits that have no other edge share one list, which keeps its size in proportion to the cores.
void GraphBuilder::add_edges_of_rounds(const Options& options) {
  BigVector<std::uint32_t>& firsts = graph_.first_edges;
  BigVector<std::uint32_t>& ends = graph_.edge_ends;
  BigVector<Edge>& edges = graph_.edges;
  ends.reserve(program_->size());
  for (InstructionId id = 0; id < program_->size(); ++id) ends.push_back(firsts[id + 1]);
  std::vector<std::uint32_t> shared(graph_.rounds.size(), kNone);
  for (const auto& [wait, round] : graph_.round_of) {
    options.poll();
    const std::vector<InstructionId>& sets = graph_.rounds[round].sets;
    const std::uint32_t own_count = ends[wait] - firsts[wait];
    if (own_count > 0 || shared[round] == kNone) {
      for (std::uint32_t i = firsts[wait]; i < ends[wait]; ++i) {
        const Edge edge = edges[i];  // a copy, since growing moves the edges
        edges.push_back(edge);
      }
      shared[round] = static_cast<std::uint32_t>(edges.size());
      for (const InstructionId set : sets) edges.emplace_back(set, Cause::Flag);
    }
    firsts[wait] = shared[round] - own_count;
    ends[wait] = shared[round] + static_cast<std::uint32_t>(sets.size());
  }
}

}  // namespace tilecast
