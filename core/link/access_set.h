// The accesses to one storage that later ones may conflict with, searchable by region.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "isa/program.h"

namespace tilecast {

struct Access {
  Region region;
  InstructionId instruction = 0;  // kNone once erased
  LaneId lane = 0;
  bool is_atomic = false;
};

// A short set is scanned. A long one, such as the tiles of an output matrix, is filed in a grid of
// tile-sized cells, so that a search costs the same however many tiles there are.
class AccessSet {
 public:
  // Calls `visit` for each access that overlaps the region, and erases those it returns true for.
  template <typename Visitor>
  void visit_overlapping(const Region& region, Visitor visit) {
    if (!grid_) {
      std::erase_if(accesses_, [&](const Access& access) {
        return overlap(access.region, region) && visit(access);
      });
      return;
    }
    for (const std::uint32_t index : candidates(region)) {
      Access& access = accesses_[index];
      if (overlap(access.region, region) && visit(access)) {
        access.instruction = kNone;
        ++grid_->erased;
      }
    }
  }

  void add(const Access& access) {
    accesses_.push_back(access);
    if (accesses_.size() > kMostScanned) file_last();
  }

  void clear() {
    accesses_.clear();
    grid_.reset();
  }

 private:
  static constexpr std::size_t kMostScanned = 24;

  struct Box {
    std::int64_t first_row, last_row, first_column, last_column;
    [[nodiscard]] std::int64_t rows() const { return last_row - first_row + 1; }
    [[nodiscard]] std::int64_t columns() const { return last_column - first_column + 1; }
  };
  struct Link {
    std::uint32_t access;
    std::uint32_t next;
  };
  struct Grid {
    std::int64_t pitch_bits = 0;
    std::int64_t cell_rows = 1;
    std::int64_t cell_bits = 1;
    std::size_t rebuild_at = 0;
    std::size_t erased = 0;
    std::unordered_map<std::uint64_t, std::uint32_t> first_links;
    std::vector<Link> links;
    std::vector<std::uint32_t> oversized;  // span too many cells to be filed
    std::vector<std::uint32_t> found;
  };

  [[nodiscard]] Box box_of(const Region& region) const;
  [[nodiscard]] Box cells_of(const Region& region) const;
  const std::vector<std::uint32_t>& candidates(const Region& region);
  void file(std::uint32_t index);
  void file_last();
  void rebuild();

  std::vector<Access> accesses_;
  std::unique_ptr<Grid> grid_;
};

}  // namespace tilecast
