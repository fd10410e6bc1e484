// The accesses to one storage that later ones may conflict with, searchable by region.
#pragma once

#include <memory>
#include <vector>

#include "core/link/access_tree.h"

namespace tilecast {

// A short set is scanned. A long one, such as the tiles of an output matrix, is kept in a tree.
// Visits go from the oldest access to the newest, and erase those that `visit` returns true for.
class AccessSet {
 public:
  template <typename Visitor>
  void visit_overlapping(const Region& region, Visitor visit) {
    visit_some(region, Wanted::Overlapping, visit);
  }

  // As visit_overlapping, but may leave out accesses that `region` does not cover.
  template <typename Visitor>
  void visit_covered(const Region& region, Visitor visit) {
    visit_some(region, Wanted::Covered, visit);
  }

  // As visit_overlapping, but may leave out all but the oldest and the newest of each lane.
  template <typename Visitor>
  void visit_lane_ends(const Region& region, Visitor visit) {
    visit_some(region, Wanted::LaneEnds, visit);
  }

  void add(const Access& access) {
    if (tree_) {
      tree_->add(access);
      return;
    }
    scanned_.push_back(access);
    if (scanned_.size() <= kMostScanned) return;
    tree_ = std::make_unique<AccessTree>(scanned_);
    scanned_.clear();
  }

  void clear() {
    scanned_.clear();
    tree_.reset();
  }

 private:
  using Wanted = AccessTree::Wanted;
  static constexpr std::size_t kMostScanned = 24;
  static constexpr std::size_t kFewestInTree = 8;

  template <typename Visitor>
  void visit_some(const Region& region, Wanted wanted, Visitor& visit) {
    if (!tree_) {
      std::erase_if(scanned_, [&](const Access& access) {
        const bool juts_out = access.region.begin_bit < region.begin_bit ||
                              access.region.end_bit() > region.end_bit();
        if (wanted == Wanted::Covered && juts_out) return false;
        return overlap(access.region, region) && visit(access);
      });
      return;
    }
    for (const AccessTree::NodeId leaf : tree_->find(region, wanted)) {
      if (visit(tree_->access_at(leaf))) tree_->erase(leaf);
    }
    if (tree_->size() >= kFewestInTree) return;
    scanned_ = tree_->accesses();
    tree_.reset();
  }

  std::vector<Access> scanned_;
  std::unique_ptr<AccessTree> tree_;
};

}  // namespace tilecast
