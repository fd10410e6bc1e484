// The orderings between instructions, beyond each pipe's own order.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "isa/program.h"

namespace tilecast {

// Why an instruction could not start sooner.
enum class Cause : std::uint8_t {
  Pipe,    // its pipe was busy
  Data,    // an input was not written yet
  Space,   // its output's memory was still in use
  Flag,    // a flag, tag or barrier
  Issue,   // the scalar unit had not sent it
  Launch,  // its operator had not begun
  // Data and Space where the unit flag lets the two instructions overlap.
  TrailsData,
  TrailsSpace,
};
inline constexpr std::size_t kStallCauseCount = 6;

constexpr bool trails(Cause cause) { return cause >= Cause::TrailsData; }

std::string_view name_of(Cause cause);

// An instruction that another waits for, and why.
class Edge {
 public:
  static constexpr InstructionId kNoSource = kMaxInstructions + 1;

  Edge() = default;
  Edge(InstructionId source, Cause cause)
      : bits_((source << 3U) | static_cast<std::uint32_t>(cause)) {}
  [[nodiscard]] InstructionId source() const { return bits_ >> 3U; }
  [[nodiscard]] bool has_source() const { return source() != kNoSource; }
  [[nodiscard]] Cause cause() const { return static_cast<Cause>(bits_ & 7U); }

 private:
  std::uint32_t bits_ = kNoSource << 3U;
};

// The cause under which the idle time before an instruction is counted.
inline Cause idle_cause(Edge blocker) {
  switch (blocker.cause()) {
    case Cause::TrailsData: return Cause::Data;
    case Cause::TrailsSpace: return Cause::Space;
    case Cause::Pipe:
    case Cause::Launch: return Cause::Issue;
    default: return blocker.cause();
  }
}

// Every core's n-th sync_all of a phase. Each of these calls waits for all the sources: one list
// for all of them keeps the cost in proportion to the cores.
struct Barrier {
  std::vector<InstructionId> sources;  // core by core, the last instruction on each pipe
};

// One set of a flag from each core of a kind. Every wait for it has an edge from each of them,
// after its other edges.
struct Round {
  std::vector<InstructionId> sets;
};

struct Graph {
  BigVector<std::uint32_t> first_edges;  // one more than there are instructions
  BigVector<std::uint32_t> edge_ends;    // only where the waits of a round share their edges
  BigVector<Edge> edges;
  std::vector<Barrier> barriers;                                // in the order that they open
  std::unordered_map<InstructionId, std::uint32_t> barrier_of;  // by call of sync_all
  std::vector<Round> rounds;
  std::unordered_map<InstructionId, std::uint32_t> round_of;  // by wait

  [[nodiscard]] std::span<const Edge> edges_into(InstructionId id) const {
    return {edges.data() + first_edges[id],
            edges.data() + (edge_ends.empty() ? first_edges[id + 1] : edge_ends[id])};
  }
};

// An edge that was not known when its target was linked.
struct LateEdge {
  InstructionId target;
  Edge edge;
};

}  // namespace tilecast
