#include "core/check/vector_clocks.h"

#include <algorithm>

namespace tilecast {

bool VectorClocks::Remote::precedes(const Remote& other) const {
  if (barrier != kNone && other.barrier != kNone) return barrier < other.barrier;
  for (std::uint32_t index = 0; index < entries.size(); ++index) {
    if (entries[index] > other.at(first + index)) return false;
  }
  return true;
}

// Returns the entry of `column`, the first of `count`.
std::uint32_t* VectorClocks::Remote::make_room(std::uint32_t column, std::size_t count) {
  if (entries.empty()) first = column;
  if (column < first) {
    entries.insert(entries.begin(), first - column, 0);
    first = column;
  }
  if (column - first + count > entries.size()) entries.resize(column - first + count);
  return &entries[column - first];
}

VectorClocks::VectorClocks(const Program& program, const Graph& graph, const Phase& phase,
                           bool counts_space_edges, const Options& options)
    : program_(&program),
      graph_(&graph),
      begin_(phase.begin),
      counts_space_edges_(counts_space_edges),
      columns_(program.lane_count(), kNone),
      clocks_(program.lane_count()),
      snapshots_(phase.end - phase.begin),
      first_running_(program.lane_count()) {
  std::uint32_t next_barrier = 0;
  std::uint32_t next_column = 0;
  for (InstructionId id = phase.begin; id < phase.end; ++id) {
    options.poll();
    std::uint32_t& column = columns_[program.instructions[id].lane];
    if (column == kNone) column = next_column++;
    const std::uint32_t round = round_of(id);
    if (round != kNone && rounds_[round].waits_left++ == 0) {
      for (const InstructionId set : graph.rounds[round].sets) {
        if (set >= begin_) ++snapshots_[set - begin_].uses_left;
      }
    }
    for (const Edge edge : edges_besides(round, id)) {
      allows_program_order_ &= edge.source() < id;
      if (counts(edge)) ++snapshots_[edge.source() - begin_].uses_left;
    }
    const std::uint32_t barrier = barrier_of(id);
    allows_program_order_ &= barrier == kNone && round == kNone;
    if (barrier == kNone || barrier < next_barrier) continue;
    next_barrier = barrier + 1;
    for (const InstructionId source : graph.barriers[barrier].sources) {
      if (source >= begin_) ++snapshots_[source - begin_].uses_left;
    }
  }
}

std::uint32_t VectorClocks::barrier_of(InstructionId id) const {
  const bool is_call = pipe_of(program_->instructions[id].lane) == Pipe::S &&
                       program_->form_of(id).kind == Kind::SyncAll;
  return is_call ? graph_->barrier_of.at(id) : kNone;
}

std::uint32_t VectorClocks::round_of(InstructionId id) const {
  if (graph_->round_of.empty() || program_->form_of(id).kind != Kind::WaitFlag) return kNone;
  const auto entry = graph_->round_of.find(id);
  return entry == graph_->round_of.end() ? kNone : entry->second;
}

std::span<const Edge> VectorClocks::edges_besides(std::uint32_t round, InstructionId id) const {
  const std::span<const Edge> edges = graph_->edges_into(id);
  return round == kNone ? edges : edges.first(edges.size() - graph_->rounds[round].sets.size());
}

bool VectorClocks::counts(Edge edge) const {
  return edge.source() >= begin_ && (counts_space_edges_ || edge.cause() != Cause::Space);
}

void VectorClocks::join(Clock& clock, CoreId core, const Clock& other, CoreId other_core) const {
  if (core == other_core) {
    for (std::size_t pipe = 0; pipe < kPipeCount; ++pipe)
      clock.local[pipe] = std::max(clock.local[pipe], other.local[pipe]);
    if (!other.remote || other.remote == clock.remote) return;
    if (!clock.remote || clock.remote->precedes(*other.remote)) {
      clock.remote = other.remote;
      return;
    }
    if (other.remote->precedes(*clock.remote)) return;
  }
  if (clock.remote.use_count() != 1)
    clock.remote = std::make_shared<Remote>(clock.remote ? *clock.remote : Remote{});
  clock.remote->barrier = kNone;
  absorb(*clock.remote, other, other_core);
  learn_own_pipes(clock, core);
}

void VectorClocks::absorb(Remote& remote, const Clock& other, CoreId other_core) const {
  // A barrier's clock starts from the one before it.
  if (other.remote && !other.remote->entries.empty() &&
      (remote.barrier == kNone || other.remote->barrier == kNone)) {
    const std::vector<std::uint32_t>& known = other.remote->entries;
    std::uint32_t* const entries = remote.make_room(other.remote->first, known.size());
    std::transform(known.begin(), known.end(), entries, entries,
                   [](std::uint32_t a, std::uint32_t b) { return std::max(a, b); });
  }
  for (std::size_t pipe = 0; pipe < kPipeCount; ++pipe) {
    const std::uint32_t column = columns_[lane_of(other_core, static_cast<Pipe>(pipe))];
    if (column != kNone && other.local[pipe] > remote.at(column))
      *remote.make_room(column, 1) = other.local[pipe];
  }
}

void VectorClocks::learn_own_pipes(Clock& clock, CoreId core) const {
  for (std::size_t pipe = 0; pipe < kPipeCount; ++pipe) {
    const std::uint32_t column = columns_[lane_of(core, static_cast<Pipe>(pipe))];
    if (column != kNone) clock.local[pipe] = std::max(clock.local[pipe], clock.remote->at(column));
  }
}

// Valid until the next snapshot is taken.
const VectorClocks::Clock& VectorClocks::use_snapshot(InstructionId source) {
  Snapshot& snapshot = snapshots_[source - begin_];
  if (--snapshot.uses_left == 0) spare_slots_.push_back(snapshot.slot);
  return slots_[snapshot.slot];
}

void VectorClocks::open_barrier(std::uint32_t barrier) {
  barrier_clock_ = std::make_shared<Remote>(barrier_clock_ ? *barrier_clock_ : Remote{});
  barrier_clock_->barrier = barrier;
  for (const InstructionId source : graph_->barriers[barrier].sources) {
    if (source < begin_) continue;
    absorb(*barrier_clock_, use_snapshot(source), core_of(program_->instructions[source].lane));
  }
}

void VectorClocks::join_round(Clock& clock, std::uint32_t round) {
  RoundClock& all = rounds_.at(round);
  if (!all.clock.remote) {
    all.clock.remote = std::make_shared<Remote>();
    for (const InstructionId set : graph_->rounds[round].sets) {
      if (set >= begin_)
        absorb(*all.clock.remote, use_snapshot(set), core_of(program_->instructions[set].lane));
    }
  }
  const CoreId core = core_of(current_);
  join(clock, core, all.clock, core);
  learn_own_pipes(clock, core);
  InstructionId& first = first_running_[current_];
  first = std::max(first, all.clock.remote->at(columns_[current_]));
  if (--all.waits_left == 0) rounds_.erase(round);
}

// Another pipe hears of this one's instructions only once they have ended.
void VectorClocks::learn_what_ended(const Clock& other, CoreId other_core) {
  InstructionId& first = first_running_[current_];
  if (other_core == core_of(current_)) {
    first = std::max(first, other.local[index_of(pipe_of(current_))]);
  } else if (other.remote) {
    first = std::max(first, other.remote->at(columns_[current_]));
  }
}

void VectorClocks::visit(InstructionId id) {
  current_ = program_->instructions[id].lane;
  const CoreId core = core_of(current_);
  Clock& clock = clocks_[current_];
  if (const std::uint32_t barrier = barrier_of(id); barrier != kNone) {
    if (!barrier_clock_ || barrier_clock_->barrier != barrier) open_barrier(barrier);
    clock.remote = barrier_clock_;  // which holds all that this core knew
    learn_own_pipes(clock, core);
  }
  const std::uint32_t round = round_of(id);
  if (round != kNone) join_round(clock, round);
  if (program_->form_of(id).kind == Kind::PipeBarrier) first_running_[current_] = id;
  for (const Edge edge : edges_besides(round, id)) {
    if (!counts(edge)) continue;
    const Clock& source = use_snapshot(edge.source());
    const LaneId lane = program_->instructions[edge.source()].lane;
    learn_what_ended(source, core_of(lane));
    if (edge.source() >= first_unordered(lane)) join(clock, core, source, core_of(lane));
  }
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
  return clock.remote ? clock.remote->at(columns_[lane]) : 0;
}

}  // namespace tilecast
