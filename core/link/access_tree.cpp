#include "core/link/access_tree.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace tilecast {
namespace {

constexpr std::size_t kSizesWord = 0;
constexpr std::size_t kSerialWord = 1;
constexpr std::size_t kFirstSpanWord = 2;

int width_of(std::uint64_t value) { return 64 - std::countl_zero(value); }

template <typename Span>
Span span_modulo(const Region& region, std::int64_t modulus) {
  const Pattern& pattern = *region.pattern;
  std::int64_t length = std::max<std::int64_t>(pattern.run_bits, 1);
  for (int i = 0; i < pattern.rank; ++i)
    length += (pattern.axes[i].count - 1) * (pattern.axes[i].stride_bits % modulus);
  if (length >= modulus) return {0, modulus};
  const std::int64_t begin = region.begin_bit % modulus;
  return {begin, begin + length};
}

template <typename Span>
bool meet(const Span& a, const Span& b, std::int64_t modulus) {
  return (a.begin < b.end && b.begin < a.end) || a.begin + modulus < b.end ||
         b.begin + modulus < a.end;
}

// Views that step through an axis differently have only a divisor of their strides in common.
void list_moduli(const Pattern& a, const Pattern& b, std::vector<std::int64_t>& moduli) {
  for (int j = 0; j < b.rank; ++j) moduli.push_back(b.axes[j].stride_bits);
  for (int i = 0; i < a.rank; ++i) {
    moduli.push_back(a.axes[i].stride_bits);
    for (int j = 0; j < b.rank; ++j)
      moduli.push_back(std::gcd(a.axes[i].stride_bits, b.axes[j].stride_bits));
  }
}

}  // namespace

AccessTree::Box AccessTree::box_of(const Region& region) const {
  Box box{};
  box[0] = {region.begin_bit, std::max(region.end_bit(), region.begin_bit + 1)};
  for (std::size_t i = 1; i < moduli_.size(); ++i) box[i] = span_modulo<Span>(region, moduli_[i]);
  return box;
}

AccessTree::Key AccessTree::key_of(NodeId leaf) {
  Key key{leaves_[nodes_[leaf].children[0]].sizes, nodes_[leaf].summary.oldest};
  for (std::size_t i = 0; i < moduli_.size(); ++i)
    key[kFirstSpanWord + i] = static_cast<std::uint64_t>(spans_of(leaf)[i].begin);
  return key;
}

// A node for the bit of highest priority in which the keys differ.
AccessTree::Node AccessTree::branch_between(const Key& a, const Key& b) const {
  Node branch;
  for (std::size_t word = 0; word < kFirstSpanWord + moduli_.size(); ++word) {
    if (a[word] == b[word]) continue;
    const int bit = width_of(a[word] ^ b[word]) - 1;
    int level = bit;  // serial numbers only tell equal boxes apart
    if (word == kSizesWord) level += 256;
    if (word >= kFirstSpanWord) level += 128 - widths_[word - kFirstSpanWord];
    const std::size_t priority = (static_cast<std::size_t>(level) * a.size()) + word;
    if (priority <= branch.priority) continue;
    branch.priority = static_cast<std::uint16_t>(priority);
    branch.word = static_cast<std::uint8_t>(word);
    branch.bit = static_cast<std::uint8_t>(bit);
  }
  return branch;
}

AccessTree::NodeId AccessTree::new_node(const Node& node) {
  if (spare_nodes_.empty()) {
    nodes_.push_back(node);
    for (std::size_t i = 0; i < moduli_.size(); ++i) spans_.emplace_back();
    return static_cast<NodeId>(nodes_.size() - 1);
  }
  const NodeId id = spare_nodes_.back();
  spare_nodes_.pop_back();
  nodes_[id] = node;
  return id;
}

AccessTree::NodeId& AccessTree::link_to(NodeId node) {
  if (node == root_) return root_;
  std::array<NodeId, 2>& children = nodes_[nodes_[node].parent].children;
  return children[children[0] == node ? 0 : 1];
}

void AccessTree::widen(NodeId node, NodeId other) {
  Span* spans = spans_of(node);
  const Span* added = spans_of(other);
  for (std::size_t i = 0; i < moduli_.size(); ++i)
    spans[i] = {std::min(spans[i].begin, added[i].begin), std::max(spans[i].end, added[i].end)};
  Summary& a = nodes_[node].summary;
  const Summary& b = nodes_[other].summary;
  a = {.last_begin_bit = std::max(a.last_begin_bit, b.last_begin_bit),
       .first_end_bit = std::min(a.first_end_bit, b.first_end_bit),
       .oldest = std::min(a.oldest, b.oldest),
       .newest = std::max(a.newest, b.newest),
       .lane = a.lane == b.lane ? a.lane : kManyLanes};
}

void AccessTree::bound_children(NodeId node) {
  const auto [first, second] = nodes_[node].children;
  std::copy_n(spans_of(first), moduli_.size(), spans_of(node));
  nodes_[node].summary = nodes_[first].summary;
  widen(node, second);
}

void AccessTree::add(const Access& access) {
  if (next_serial_ == kNone) refill(accesses());
  const Box box = box_of(access.region);
  std::uint64_t sizes = 0;  // in powers of 16
  for (std::size_t i = 0; i < moduli_.size(); ++i) {
    const int width = width_of(static_cast<std::uint64_t>(box[i].end - box[i].begin));
    sizes = (sizes << 4U) | static_cast<std::uint64_t>(width / 4);
  }
  auto slot = static_cast<std::uint32_t>(leaves_.size());
  if (spare_leaves_.empty()) {
    leaves_.push_back({access, sizes});
  } else {
    slot = spare_leaves_.back();
    spare_leaves_.pop_back();
    leaves_[slot] = {access, sizes};
  }
  const std::uint32_t serial = next_serial_++;
  const NodeId leaf = new_node(
      {.children = {slot}, .summary = {box[0].begin, box[0].end, serial, serial, access.lane}});
  std::copy_n(box.begin(), moduli_.size(), spans_of(leaf));
  if (size_++ == 0) {
    root_ = leaf;
    return;
  }

  const Key key = key_of(leaf);
  const auto side_at = [&](const Node& node) { return (key[node.word] >> node.bit) & 1U; };
  NodeId sibling = root_;
  for (; nodes_[sibling].priority != 0; ++steps_) {
    widen(sibling, leaf);
    sibling = nodes_[sibling].children[side_at(nodes_[sibling])];
  }
  Node branch = branch_between(key, key_of(sibling));
  while (sibling != root_ && nodes_[nodes_[sibling].parent].priority < branch.priority) {
    sibling = nodes_[sibling].parent;
    bound_children(sibling);  // the leaf does not go below this node after all
  }
  branch.parent = nodes_[sibling].parent;
  branch.children = {sibling, sibling};
  branch.children[side_at(branch)] = leaf;
  const NodeId parent = new_node(branch);
  link_to(sibling) = parent;
  nodes_[sibling].parent = nodes_[leaf].parent = parent;
  bound_children(parent);
}

void AccessTree::erase(NodeId leaf) {
  spare_leaves_.push_back(nodes_[leaf].children[0]);
  spare_nodes_.push_back(leaf);
  if (--size_ == 0) return;
  const NodeId parent = nodes_[leaf].parent;
  const NodeId sibling = nodes_[parent].children[nodes_[parent].children[0] == leaf ? 1 : 0];
  link_to(parent) = sibling;
  nodes_[sibling].parent = nodes_[parent].parent;
  spare_nodes_.push_back(parent);
  for (NodeId node = nodes_[sibling].parent; node != kNone; node = nodes_[node].parent)
    bound_children(node);
}

inline bool AccessTree::may_hold(NodeId node, const Search& search) {
  const Span* spans = spans_of(node);
  if (spans[0].end <= search.box[0].begin || search.box[0].end <= spans[0].begin) return false;
  for (std::size_t i = 1; i < moduli_.size(); ++i) {
    if (!meet(spans[i], search.box[i], moduli_[i])) return false;
  }
  if (search.wanted == Wanted::LaneEnds) return !is_outdone(node, search);
  const Summary& summary = nodes_[node].summary;
  return search.wanted == Wanted::Overlapping || (summary.last_begin_bit >= search.box[0].begin &&
                                                  summary.first_end_bit <= search.box[0].end);
}

// Whether all below the node are of one lane, for which a better leaf has been found.
bool AccessTree::is_outdone(NodeId node, const Search& search) const {
  const Summary& summary = nodes_[node].summary;
  if (summary.lane >= lane_ends_.size() || lane_ends_[summary.lane] == kNone) return false;
  const std::uint32_t best = nodes_[lane_ends_[summary.lane]].summary.oldest;
  return search.newest_first ? summary.newest < best : summary.oldest > best;
}

void AccessTree::collect(const Search& search) {
  if (size_ > 0) pending_.push_back(root_);
  while (!pending_.empty()) {
    const NodeId id = pending_.back();
    pending_.pop_back();
    ++steps_;
    if (!may_hold(id, search)) continue;
    const Node& node = nodes_[id];
    if (node.priority != 0) {
      auto [sooner, later] = node.children;
      if (search.wanted == Wanted::LaneEnds) {
        const Summary& other = nodes_[later].summary;
        if (search.newest_first ? other.newest == node.summary.newest
                                : other.oldest == node.summary.oldest)
          std::swap(sooner, later);
      }
      pending_.push_back(later);
      pending_.push_back(sooner);
    } else if (const Access& access = access_at(id); overlap(access.region, search.region)) {
      found_.push_back(id);
      if (search.wanted != Wanted::LaneEnds) continue;
      if (access.lane >= lane_ends_.size()) lane_ends_.resize(access.lane + 1U, kNone);
      lane_ends_[access.lane] = id;
    } else {
      // A sample that leans to the latest searches, without being all from the last.
      const std::pair miss(access.region, search.region);
      if (recent_misses_.size() < kMissesKept) recent_misses_.push_back(miss);
      if (++misses_ % 7 == 0) recent_misses_[misses_ % recent_misses_.size()] = miss;
    }
  }
  if (search.wanted != Wanted::LaneEnds) return;
  for (const NodeId leaf : found_) lane_ends_[access_at(leaf).lane] = kNone;
}

const std::vector<AccessTree::NodeId>& AccessTree::find(const Region& region, Wanted wanted) {
  // By now the misses have cost about as much as a new tree.
  if (misses_ > (2 * size_) + 64) learn_modulus();
  found_.clear();
  Search search{.region = region, .box = box_of(region), .wanted = wanted};
  collect(search);
  if (wanted == Wanted::LaneEnds && !found_.empty()) {
    search.newest_first = true;
    collect(search);
  }
  if (found_.size() > 1) {
    sort_by_age(found_);
    found_.erase(std::unique(found_.begin(), found_.end()), found_.end());
  }
  return found_;
}

void AccessTree::sort_by_age(std::vector<NodeId>& leaves) const {
  std::ranges::sort(leaves, {}, [&](NodeId leaf) { return nodes_[leaf].summary.oldest; });
}

std::vector<Access> AccessTree::accesses() const {
  std::vector<NodeId> ids;
  if (size_ > 0) ids.push_back(root_);
  for (std::size_t i = 0; i < ids.size();) {
    const Node& node = nodes_[ids[i]];
    if (node.priority == 0) {
      ++i;
    } else {
      ids[i] = node.children[0];
      ids.push_back(node.children[1]);
    }
  }
  sort_by_age(ids);
  std::vector<Access> all;
  all.reserve(ids.size());
  for (const NodeId leaf : ids) all.push_back(access_at(leaf));
  return all;
}

// Takes the modulus that would have avoided most of the recent misses, in place of the oldest one
// if there is no room.
void AccessTree::learn_modulus() {
  std::vector<std::int64_t> candidates;
  for (const auto& [a, b] : recent_misses_) list_moduli(*a.pattern, *b.pattern, candidates);
  std::ranges::sort(candidates, std::greater{});
  candidates.erase(std::unique(candidates.begin(), candidates.end()), candidates.end());
  std::int64_t best = 0;
  std::ptrdiff_t most_avoided = 0;
  for (const std::int64_t modulus : candidates) {
    const std::ptrdiff_t avoided = std::ranges::count_if(recent_misses_, [&](const auto& miss) {
      return !meet(span_modulo<Span>(miss.first, modulus), span_modulo<Span>(miss.second, modulus),
                   modulus);
    });
    if (avoided <= most_avoided) continue;
    most_avoided = avoided;
    best = modulus;
  }
  recent_misses_.clear();
  misses_ = 0;
  if (best == 0) return;
  if (moduli_.size() == kMostSpans) moduli_.erase(moduli_.begin() + 1);
  moduli_.push_back(best);
  refill(accesses());
}

void AccessTree::refill(const std::vector<Access>& accesses) {
  nodes_.clear();
  spans_.clear();
  leaves_.clear();
  spare_nodes_.clear();
  spare_leaves_.clear();
  size_ = next_serial_ = 0;
  std::int64_t end_bit = 0;
  for (const Access& access : accesses) end_bit = std::max(end_bit, access.region.end_bit());
  for (std::size_t i = 0; i < moduli_.size(); ++i)
    widths_[i] = width_of(static_cast<std::uint64_t>(i == 0 ? end_bit : moduli_[i]));
  for (const Access& access : accesses) add(access);
}

}  // namespace tilecast
