// Happens-before, followed through one phase of a schedule.
#pragma once

#include <array>
#include <memory>
#include <unordered_map>
#include <vector>

#include "core/link/graph.h"
#include "core/options.h"

namespace tilecast {

class VectorClocks {
 public:
  // Under manual sync, waits for address reuse are the allocator's, not the script's: they do not
  // count.
  VectorClocks(const Program& program, const Graph& graph, const Phase& phase,
               bool counts_space_edges, const Options& options);

  // Whether the order of the script respects the graph.
  [[nodiscard]] bool allows_program_order() const { return allows_program_order_; }
  // Visit instructions in an order that respects the graph.
  void visit(InstructionId id);
  // The lane's instructions below this one happen before the instruction visited last.
  [[nodiscard]] InstructionId first_unordered(LaneId lane) const;
  // Its own lane's instructions below this one have ended before it starts.
  [[nodiscard]] InstructionId first_running() const { return first_running_[current_]; }

 private:
  // Entries are an instruction's id plus one. Other cores' entries change seldom, so clocks share
  // them until they do.
  struct Remote {
    // By column, from `first`; the others are 0. Many cores hear only of their neighbours.
    std::vector<std::uint32_t> entries;
    std::uint32_t first = 0;
    std::uint32_t barrier = kNone;  // whose clock this is, unchanged

    [[nodiscard]] std::uint32_t at(std::uint32_t column) const {
      return column - first < entries.size() ? entries[column - first] : 0;
    }
    [[nodiscard]] bool precedes(const Remote& other) const;
    std::uint32_t* make_room(std::uint32_t column, std::size_t count);
  };
  struct Clock {
    std::array<std::uint32_t, kPipeCount> local{};
    std::shared_ptr<Remote> remote;
  };
  struct Snapshot {
    std::uint32_t uses_left = 0;
    std::uint32_t slot = 0;
  };

  [[nodiscard]] std::uint32_t barrier_of(InstructionId id) const;  // or kNone
  [[nodiscard]] bool counts(Edge edge) const;
  void join(Clock& clock, CoreId core, const Clock& other, CoreId other_core) const;
  void absorb(Remote& remote, const Clock& other, CoreId other_core) const;
  void learn_own_pipes(Clock& clock, CoreId core) const;
  const Clock& use_snapshot(InstructionId source);
  void open_barrier(std::uint32_t barrier);
  [[nodiscard]] std::uint32_t round_of(InstructionId id) const;  // or kNone
  [[nodiscard]] std::span<const Edge> edges_besides(std::uint32_t round, InstructionId id) const;
  void join_round(Clock& clock, std::uint32_t round);
  void learn_what_ended(const Clock& other, CoreId other_core);

  const Program* program_;
  const Graph* graph_;
  InstructionId begin_;
  bool counts_space_edges_;
  bool allows_program_order_ = true;
  std::vector<std::uint32_t> columns_;  // by lane; kNone for lanes never used
  std::vector<Clock> clocks_;           // by lane
  BigVector<Snapshot> snapshots_;       // by instruction, from begin_
  std::vector<Clock> slots_;
  std::vector<std::uint32_t> spare_slots_;
  std::shared_ptr<Remote> barrier_clock_;  // of the latest barrier; all its calls share it
  struct RoundClock {
    std::uint32_t waits_left = 0;
    Clock clock;  // of all its sets, once the first wait has come
  };
  std::unordered_map<std::uint32_t, RoundClock> rounds_;
  std::vector<InstructionId> first_running_;  // by lane
  LaneId current_ = 0;
};

}  // namespace tilecast
