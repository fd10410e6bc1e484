// An index of regions of any rank and size.
//
// Two regions that overlap also overlap in their addresses modulo any number. Modulo a row's pitch
// a tile is a short span of columns; modulo a plane's, a short span of rows. So a region has a box:
// its span of addresses, and one span for each modulus. The tree learns its moduli from the strides
// of regions whose boxes met in vain.
//
// Boxes are the leaves of a crit-bit tree, whose nodes bound the boxes below them. It branches on
// size first, so that large boxes do not blur small ones, and then on the corners' bits in turn.
// Its shape does not depend on the order of insertion, so it needs no balancing.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "isa/program.h"

namespace tilecast {

struct Access {
  Region region;
  InstructionId instruction = 0;
  LaneId lane = 0;
  Atomic atomic = Atomic::None;

  [[nodiscard]] bool commutes_with(const Access& other) const {
    return atomic != Atomic::None && atomic == other.atomic;
  }
};

class AccessTree {
 public:
  using NodeId = std::uint32_t;
  // Which of the overlapping accesses must be found; see AccessSet.
  enum class Wanted : std::uint8_t { Overlapping, Covered, LaneEnds };

  explicit AccessTree(const std::vector<Access>& accesses) { refill(accesses); }

  void add(const Access& access);
  void erase(NodeId leaf);
  // Leaves that overlap the region, oldest first. They stay valid until the next find or add.
  const std::vector<NodeId>& find(const Region& region, Wanted wanted);

  [[nodiscard]] const Access& access_at(NodeId leaf) const {
    return leaves_[nodes_[leaf].children[0]].access;
  }
  [[nodiscard]] std::vector<Access> accesses() const;  // oldest first
  [[nodiscard]] std::size_t size() const { return size_; }
  // Nodes passed by all searches and insertions so far.
  [[nodiscard]] std::uint64_t steps() const { return steps_; }

 private:
  static constexpr std::size_t kMostSpans = 10;
  static constexpr std::size_t kMissesKept = 16;
  static constexpr std::uint32_t kManyLanes = kNone;

  // Modulo m, `begin` is below m, and a span that wraps has its `end` above m.
  struct Span {
    std::int64_t begin, end;
  };
  using Box = std::array<Span, kMostSpans>;
  // The sizes, the serial number, and the begin of each span.
  using Key = std::array<std::uint64_t, kMostSpans + 2>;

  // Of the accesses below a node.
  struct Summary {
    std::int64_t last_begin_bit, first_end_bit;
    std::uint32_t oldest, newest;  // serial numbers
    std::uint32_t lane;
  };
  struct Node {
    std::array<NodeId, 2> children{};  // a leaf's first one indexes leaves_
    NodeId parent = kNone;
    std::uint16_t priority = 0;  // of the bit that it branches on; 0 for a leaf
    std::uint8_t word = 0;
    std::uint8_t bit = 0;
    Summary summary{};
  };
  struct Leaf {
    Access access;
    std::uint64_t sizes;
  };
  struct Search {
    Region region;
    Box box;
    Wanted wanted;
    bool newest_first = false;
  };

  [[nodiscard]] Box box_of(const Region& region) const;
  [[nodiscard]] Span* spans_of(NodeId node) { return &spans_[node * moduli_.size()]; }
  [[nodiscard]] Key key_of(NodeId leaf);
  [[nodiscard]] Node branch_between(const Key& a, const Key& b) const;
  NodeId new_node(const Node& node);
  NodeId& link_to(NodeId node);
  void widen(NodeId node, NodeId other);
  void bound_children(NodeId node);

  [[nodiscard]] bool may_hold(NodeId node, const Search& search);
  [[nodiscard]] bool is_outdone(NodeId node, const Search& search) const;
  void collect(const Search& search);
  void sort_by_age(std::vector<NodeId>& leaves) const;
  void learn_modulus();
  void refill(const std::vector<Access>& accesses);

  std::vector<std::int64_t> moduli_{std::int64_t{1} << 62U};  // the first leaves addresses whole
  std::array<int, kMostSpans> widths_{};  // in bits, to line up the spans' highest bits
  std::vector<Node> nodes_;
  std::vector<Span> spans_;  // by node, then modulus
  std::vector<Leaf> leaves_;
  std::vector<NodeId> spare_nodes_;
  std::vector<std::uint32_t> spare_leaves_;
  NodeId root_ = kNone;
  std::size_t size_ = 0;
  std::uint32_t next_serial_ = 0;

  std::vector<NodeId> found_;
  std::vector<NodeId> pending_;
  std::vector<NodeId> lane_ends_;  // in this search, the best leaf so far of each lane
  std::vector<std::pair<Region, Region>> recent_misses_;
  std::size_t misses_ = 0;
  std::uint64_t steps_ = 0;
};

}  // namespace tilecast
