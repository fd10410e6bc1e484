#include "core/link/access_set.h"

#include <algorithm>

namespace tilecast {
namespace {

constexpr std::int64_t kMostCellsFiled = 64;
constexpr std::int64_t kNoPitch = std::int64_t{1} << 40U;  // wider than any tensor

std::uint64_t cell_key(std::int64_t row, std::int64_t column) {
  return (static_cast<std::uint64_t>(row) * 0x100000001B3) + static_cast<std::uint64_t>(column);
}

std::int64_t median(std::vector<std::int64_t> values) {
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

// Bounds the region in rows of the grid's pitch, and in bits across.
AccessSet::Box AccessSet::box_of(const Region& region) const {
  const std::int64_t pitch = grid_->pitch_bits;
  const Pattern& pattern = *region.pattern;
  std::int64_t width = pattern.run_bits;
  for (int i = 0; i < pattern.rank; ++i)
    width += (pattern.axes[i].count - 1) * (pattern.axes[i].stride_bits % pitch);
  const std::int64_t column = region.begin_bit % pitch;
  const bool wraps = column + width > pitch;
  return {.first_row = region.begin_bit / pitch,
          .last_row = (region.end_bit() - 1) / pitch,
          .first_column = wraps ? 0 : column,
          .last_column = (wraps ? pitch : column + width) - 1};
}

AccessSet::Box AccessSet::cells_of(const Region& region) const {
  const Box box = box_of(region);
  return {box.first_row / grid_->cell_rows, box.last_row / grid_->cell_rows,
          box.first_column / grid_->cell_bits, box.last_column / grid_->cell_bits};
}

const std::vector<std::uint32_t>& AccessSet::candidates(const Region& region) {
  Grid& grid = *grid_;
  const auto is_erased = [&](std::uint32_t index) { return accesses_[index].instruction == kNone; };
  grid.found.clear();
  const Box cells = cells_of(region);
  if (cells.rows() * cells.columns() > static_cast<std::int64_t>(accesses_.size())) {
    for (std::uint32_t index = 0; index < accesses_.size(); ++index) {
      if (!is_erased(index)) grid.found.push_back(index);
    }
    return grid.found;
  }
  for (std::int64_t row = cells.first_row; row <= cells.last_row; ++row) {
    for (std::int64_t column = cells.first_column; column <= cells.last_column; ++column) {
      const auto cell = grid.first_links.find(cell_key(row, column));
      if (cell == grid.first_links.end()) continue;
      for (std::uint32_t* slot = &cell->second; *slot != kNone;) {
        Link& link = grid.links[*slot];
        if (is_erased(link.access)) {
          *slot = link.next;
        } else {
          grid.found.push_back(link.access);
          slot = &link.next;
        }
      }
    }
  }
  std::erase_if(grid.oversized, is_erased);
  grid.found.insert(grid.found.end(), grid.oversized.begin(), grid.oversized.end());
  std::ranges::sort(grid.found);
  grid.found.erase(std::ranges::unique(grid.found).begin(), grid.found.end());
  return grid.found;
}

void AccessSet::file(std::uint32_t index) {
  Grid& grid = *grid_;
  const Box cells = cells_of(accesses_[index].region);
  if (cells.rows() * cells.columns() > kMostCellsFiled) {
    grid.oversized.push_back(index);
    return;
  }
  for (std::int64_t row = cells.first_row; row <= cells.last_row; ++row) {
    for (std::int64_t column = cells.first_column; column <= cells.last_column; ++column) {
      std::uint32_t& first =
          grid.first_links.try_emplace(cell_key(row, column), kNone).first->second;
      grid.links.push_back({.access = index, .next = first});
      first = static_cast<std::uint32_t>(grid.links.size() - 1);
    }
  }
}

void AccessSet::file_last() {
  if (!grid_ || accesses_.size() >= grid_->rebuild_at || grid_->erased > accesses_.size() * 3 / 4) {
    rebuild();
  } else {
    file(static_cast<std::uint32_t>(accesses_.size() - 1));
  }
}

// Drops what was erased, and fits the cells to the median access.
void AccessSet::rebuild() {
  std::erase_if(accesses_, [](const Access& access) { return access.instruction == kNone; });
  grid_.reset();
  if (accesses_.size() <= kMostScanned) return;

  grid_ = std::make_unique<Grid>();
  std::vector<std::int64_t> pitches;
  for (const Access& access : accesses_) {
    const Pattern& pattern = *access.region.pattern;
    if (pattern.rank > 0) pitches.push_back(pattern.axes[0].stride_bits);
  }
  grid_->pitch_bits = pitches.size() * 4 > accesses_.size() ? median(pitches) : kNoPitch;
  std::vector<std::int64_t> heights;
  std::vector<std::int64_t> widths;
  for (const Access& access : accesses_) {
    const Box box = box_of(access.region);
    heights.push_back(box.rows());
    widths.push_back(box.columns());
  }
  grid_->cell_rows = median(heights);
  grid_->cell_bits = median(widths);
  grid_->rebuild_at = accesses_.size() * 8;
  for (std::uint32_t index = 0; index < accesses_.size(); ++index) file(index);
}

}  // namespace tilecast
