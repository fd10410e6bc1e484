// Carries GM transfers through L2 and HBM, in simulated time.
#pragma once

#include <optional>
#include <queue>
#include <vector>

#include "core/cost/costs.h"
#include "core/memory/l2_cache.h"
#include "core/memory/shared_links.h"

namespace tilecast {

// What one or more transfers did in the memory system. Hits and misses are the script's bytes;
// the links' figures include rounding to requests, and write-backs.
struct GmTotals {
  double read_hit_bytes = 0;
  double read_miss_bytes = 0;
  double write_hit_bytes = 0;
  double write_miss_bytes = 0;
  double l2_link_bytes = 0;
  double hbm_link_bytes = 0;
  double contention_cycles = 0;  // beyond what the transfers take alone

  GmTotals& operator+=(const GmTotals& other);
};

class MemorySystem {
 public:
  struct Completion {
    InstructionId id;
    Cycles end;
    const GmTotals* totals;
  };

  MemorySystem(const Program& program, const ChipSpec& chip, const Options& options,
               const MemoryState& state, const BigVector<Cycles>& ends);

  // One transfer a lane at a time. Its latency runs from `requested`, which is at most `start`.
  void submit(InstructionId id, const Cost& cost, Cycles requested, Cycles start);
  void realign_cores(Cycles time);
  // Runs until a transfer ends; nothing when none is in flight.
  std::optional<Completion> run_to_next_completion();
  // Nothing may be submitted to start before this.
  [[nodiscard]] Cycles now() const;
  LinkHistory take_history() { return links_.take_history(); }

 private:
  // A transfer looks L2 up, waits out its latency, moves its hits and then its misses, and ends
  // once its write-backs, the fetch that it joined and its turn at a contended line are over.
  enum class Stage : std::uint8_t { LookUp, Latency, Hits, Misses, Ending };

  struct Transfer {
    InstructionId id = kNone;
    Stage stage = Stage::LookUp;
    bool writing_back = false;
    bool bypasses_l2 = false;
    const Cost* cost = nullptr;
    double requested = 0;
    double flow_begin = 0;
    double end_alone = 0;  // on an otherwise idle chip
    double miss_fraction = 0;
    double write_back_bytes = 0;
    double hbm_weight = 1;
    InstructionId awaited = kNone;
    std::uint32_t crowd = kNone;
    std::vector<LaneId> joiners;
    GmTotals totals;
  };

  // Transfers that are reading the same lines at the same time.
  struct Crowd {
    std::uint64_t key = 0;
    std::uint32_t readers = 0;
    std::uint32_t most_readers = 0;
  };

  struct Timer {
    double time;
    LaneId lane;
    bool operator>(const Timer& other) const {
      return time != other.time ? time > other.time : lane > other.lane;
    }
  };

  // Lanes are numbered here by their cores' kind and number, so that the order in which cores were
  // recorded settles no tie.
  [[nodiscard]] LaneId ranked_lane(InstructionId id) const {
    const LaneId lane = program_->instructions[id].lane;
    return lane_of(core_ranks_[core_of(lane)], pipe_of(lane));
  }
  void look_up(LaneId lane);
  void join_crowd(Transfer& transfer, const GmAccess& access);
  std::optional<Completion> step(LaneId lane);
  std::optional<Completion> try_to_end(LaneId lane);

  const Program* program_;
  const ChipSpec* chip_;
  const BigVector<Cycles>* ends_;
  double miss_latency_cycles_;
  std::vector<CoreId> core_ranks_;
  L2Cache l2_;
  SharedLinks links_;
  std::vector<Transfer> transfers_;  // by lane
  std::vector<Crowd> crowds_;
  std::priority_queue<Timer, std::vector<Timer>, std::greater<>> timers_;
};

}  // namespace tilecast
