#include "core/memory/l2_cache.h"

#include <algorithm>

namespace tilecast {
namespace {

constexpr std::int64_t kMostCellsAnAccess = 64;
constexpr double kLeastShareOfBytes = 0.1;  // rarer shapes, such as tails, do not shape the cells
constexpr std::size_t kMostShapesSurveyed = 32;

std::int64_t bytes_of(std::int64_t bits) { return ceil_div(bits, 8); }

}  // namespace

GmAccess::GmAccess(const Program& program, InstructionId id) {
  const Form& form = program.form_of(id);
  is_write = form.source().memory != Memory::GM;
  const std::size_t index = is_write ? form.operands.size() - 1 : 0;
  operand = &form.operands[index];
  ref = program.operand_refs[program.instructions[id].first_operand + index];
}

L2Cache::L2Cache(const Program& program, const ChipSpec& chip, const Options& options,
                 const BigVector<Cycles>& ends)
    : program_(&program), options_(&options), ends_(&ends), capacity_bytes_(chip.memory.l2_bytes) {
  if (!chip.model.shared_memory) return;
  slots_.resize(program.storages.size());
  survey();
  for (Grid& grid : grids_) choose_cells(grid);
  warm_up(options);
  foreign_dirty_fraction_ = options.dirty_l2_fraction;
  foreign_bytes_ = std::max<std::int64_t>(capacity_bytes_ - used_bytes_, 0);
}

// Finds the tensors that are accessed in parts, and the shapes of those parts.
void L2Cache::survey() {
  for (InstructionId id = 0; id < program_->size(); ++id) {
    options_->poll();
    if (!program_->form_of(id).touches_gm()) continue;
    const GmAccess access(*program_, id);
    const TypeId type = access.operand->type_id;
    const TypeId whole = program_->storages[access.ref.storage].type;
    std::uint32_t& slot = slots_[access.ref.storage];
    if (slot == 0) {
      if (type == whole) continue;
      slot = kGridBit | static_cast<std::uint32_t>(grids_.size());
      grids_.emplace_back().total_bytes = program_->types[whole].footprint_bytes;
    }
    Grid& grid = grids_[slot & ~kGridBit];
    ++grid.accesses;
    const auto bytes = static_cast<double>(program_->types[type].footprint_bytes);
    if (const auto known = std::ranges::find(grid.shapes, type, &Grid::Shape::type);
        known != grid.shapes.end()) {
      known->bytes += bytes;
    } else if (grid.shapes.size() < kMostShapesSurveyed) {
      grid.shapes.push_back({type, bytes});
    }
  }
}

void L2Cache::choose_cells(Grid& grid) const {
  std::ranges::stable_sort(grid.shapes, std::greater{}, &Grid::Shape::bytes);
  const double least_bytes = grid.shapes.front().bytes * kLeastShareOfBytes;
  std::erase_if(grid.shapes, [&](const Grid::Shape& shape) { return shape.bytes < least_bytes; });

  grid.pitch_bytes = grid.total_bytes;
  for (const Grid::Shape& shape : grid.shapes) {
    const Pattern& pattern = program_->types[shape.type].pattern;
    if (pattern.rank == 0) continue;
    grid.pitch_bytes = bytes_of(pattern.pitch_bits());
    break;
  }
  grid.cell_rows = ceil_div(grid.total_bytes, grid.pitch_bytes);
  grid.cell_bytes = grid.pitch_bytes;
  std::vector<std::array<std::int64_t, 2>> boxes;
  for (const Grid::Shape& shape : grid.shapes) {
    const Pattern& pattern = program_->types[shape.type].pattern;
    const std::int64_t run = bytes_of(pattern.run_bits);
    const bool on_pitch = pattern.rank > 0 && bytes_of(pattern.pitch_bits()) == grid.pitch_bytes;
    const std::int64_t rows = on_pitch ? pattern.axes[pattern.rank - 1].count
                                       : std::max<std::int64_t>(run / grid.pitch_bytes, 1);
    boxes.push_back({rows, std::min(run, grid.pitch_bytes)});
    grid.cell_rows = std::min(grid.cell_rows, rows);
    grid.cell_bytes = std::min(grid.cell_bytes, run);
  }
  for (const auto& [rows, width] : boxes) {
    while (ceil_div(rows, grid.cell_rows) * ceil_div(width, grid.cell_bytes) > kMostCellsAnAccess) {
      (rows / grid.cell_rows > width / grid.cell_bytes ? grid.cell_rows : grid.cell_bytes) *= 2;
    }
  }
  grid.columns = ceil_div(grid.pitch_bytes, grid.cell_bytes);
  const std::int64_t cells =
      grid.columns * ceil_div(ceil_div(grid.total_bytes, grid.pitch_bytes), grid.cell_rows);
  if (cells <= kMostCellsAnAccess * grid.accesses)
    grid.dense.resize(static_cast<std::size_t>(cells));
}

// Reads are loaded in program order, until the next would not fit.
void L2Cache::warm_up(const Options& options) {
  const auto is_warm = [&](const Storage& storage) {
    return storage.l2 == L2Policy::Warm || (options.warm_l2 && storage.l2 == L2Policy::Default);
  };
  if (std::ranges::none_of(program_->storages, is_warm)) return;
  for (InstructionId id = 0; id < program_->size(); ++id) {
    options.poll();
    const Form& form = program_->form_of(id);
    if (!form.touches_gm()) continue;
    const GmAccess access(*program_, id);
    if (access.is_write || !is_warm(program_->storages[access.ref.storage])) continue;
    if (used_bytes_ + form.size_bytes <= capacity_bytes_) touch_region(access);
  }
}

L2Cache::Outcome L2Cache::access(InstructionId id, const GmAccess& access) {
  outcome_ = {};
  id_ = id;
  is_write_ = access.is_write;
  touch_region(access);
  evict();
  return outcome_;
}

void L2Cache::touch_region(const GmAccess& access) {
  std::uint32_t& slot = slots_[access.ref.storage];
  if ((slot & kGridBit) == 0) {
    const std::int64_t bytes = program_->types[access.operand->type_id].footprint_bytes;
    touch(slot, bytes, bytes);
    return;
  }
  Grid& grid = grids_[slot & ~kGridBit];
  const Region region = program_->region_of(*access.operand, access.ref);
  const Pattern& pattern = *region.pattern;
  const std::int64_t run = bytes_of(pattern.run_bits);
  const bool on_pitch = pattern.pitch_bits() == grid.pitch_bytes * 8;
  const int outer_axes = pattern.rank - (on_pitch ? 1 : 0);
  const std::int64_t rows = on_pitch ? pattern.axes[outer_axes].count : 1;
  const std::int64_t boxes = outer_axes == 0 ? 1 : pattern.runs() / rows;
  for (std::int64_t box = 0; box < boxes; ++box) {
    std::int64_t bit = region.begin_bit;
    std::int64_t rest = box;
    for (int axis = outer_axes - 1; axis >= 0; --axis) {
      bit += (rest % pattern.axes[axis].count) * pattern.axes[axis].stride_bits;
      rest /= pattern.axes[axis].count;
    }
    const std::int64_t begin = bit / 8;
    const std::int64_t row = begin / grid.pitch_bytes;
    const std::int64_t column = begin - (row * grid.pitch_bytes);
    if (column + run <= grid.pitch_bytes) {
      touch_box(grid, row, rows, column, run);
    } else {
      for (std::int64_t i = 0; i < rows; ++i) touch_run(grid, begin + (i * grid.pitch_bytes), run);
    }
  }
}

// A run that wraps: the end of one row, whole rows, and the start of another.
void L2Cache::touch_run(Grid& grid, std::int64_t begin, std::int64_t bytes) {
  const std::int64_t pitch = grid.pitch_bytes;
  const std::int64_t end = std::min(begin + bytes, grid.total_bytes);
  while (begin < end) {
    const std::int64_t column = begin % pitch;
    const std::int64_t width = std::min(pitch - column, end - begin);
    const std::int64_t rows = width == pitch ? (end - begin) / pitch : 1;
    touch_box(grid, begin / pitch, rows, column, width);
    begin += rows * width;
  }
}

void L2Cache::touch_box(Grid& grid, std::int64_t row, std::int64_t rows, std::int64_t column,
                        std::int64_t width) {
  const std::int64_t first_column = column / grid.cell_bytes;
  for (std::int64_t i = row / grid.cell_rows; i * grid.cell_rows < row + rows; ++i) {
    const std::int64_t top = i * grid.cell_rows;
    const std::int64_t height = std::min(row + rows, top + grid.cell_rows) - std::max(row, top);
    const bool is_last = (top + grid.cell_rows) * grid.pitch_bytes > grid.total_bytes;
    const std::int64_t cell_height =
        is_last ? ceil_div(grid.total_bytes, grid.pitch_bytes) - top : grid.cell_rows;
    for (std::int64_t j = first_column; j * grid.cell_bytes < column + width; ++j) {
      options_->poll();
      const std::int64_t left = j * grid.cell_bytes;
      const std::int64_t right = std::min(left + grid.cell_bytes, grid.pitch_bytes);
      const std::int64_t index = (i * grid.columns) + j;
      std::uint32_t& slot = index < std::ssize(grid.dense) ? grid.dense[index] : grid.sparse[index];
      touch(slot, height * (std::min(column + width, right) - std::max(column, left)),
            cell_height * (right - left));
    }
  }
}

void L2Cache::unlink(std::uint32_t index) {
  const Cell& cell = cells_[index];
  cells_[cell.newer].older = cell.older;
  cells_[cell.older].newer = cell.newer;
}

void L2Cache::touch(std::uint32_t& slot, std::int64_t bytes, std::int64_t capacity_bytes) {
  if (slot != 0) {
    unlink(slot);
  } else if (spare_cells_.empty()) {
    slot = static_cast<std::uint32_t>(cells_.size());
    cells_.push_back({.slot = &slot});
  } else {
    slot = spare_cells_.back();
    spare_cells_.pop_back();
    cells_[slot] = {.slot = &slot};
  }
  Cell& cell = cells_[slot];
  cell.newer = 0;
  cell.older = cells_[0].older;
  cells_[cell.older].newer = slot;
  cells_[0].older = slot;

  const std::int64_t missed =
      std::clamp<std::int64_t>(capacity_bytes - cell.filled_bytes, 0, bytes);
  cell.filled_bytes += missed;
  used_bytes_ += missed;
  outcome_.bytes += static_cast<double>(bytes);
  outcome_.missed_bytes += static_cast<double>(missed);
  if (is_write_) {
    cell.dirty_bytes = std::min(cell.filled_bytes, cell.dirty_bytes + bytes);
  } else if (missed > 0) {
    cell.filler = id_;
  } else if (cell.filler != kNone && cell.filler != id_) {
    if ((*ends_)[cell.filler] < 0) {
      outcome_.awaited = cell.filler;
    } else {
      cell.filler = kNone;
    }
  }
}

void L2Cache::evict() {
  const std::int64_t displaced =
      std::clamp<std::int64_t>(used_bytes_ + foreign_bytes_ - capacity_bytes_, 0, foreign_bytes_);
  foreign_bytes_ -= displaced;
  outcome_.evicted_dirty_bytes += static_cast<double>(displaced) * foreign_dirty_fraction_;
  while (used_bytes_ > capacity_bytes_) {
    options_->poll();
    const std::uint32_t oldest = cells_[0].newer;
    const Cell& cell = cells_[oldest];
    unlink(oldest);
    used_bytes_ -= cell.filled_bytes;
    outcome_.evicted_dirty_bytes += static_cast<double>(cell.dirty_bytes);
    *cell.slot = 0;
    spare_cells_.push_back(oldest);
  }
}

}  // namespace tilecast
