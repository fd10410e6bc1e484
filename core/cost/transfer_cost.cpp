#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/cost/costs.h"
#include "isa/transfers.h"

namespace tilecast {
namespace {

Cycles whole_cycles(double cycles) { return static_cast<Cycles>(std::ceil(cycles - 1e-9)); }

// Holds the end values outside the knots.
double interpolate(const Curve& curve, double x) {
  if (x <= curve.front()[0]) return curve.front()[1];
  for (std::size_t i = 1; i < curve.size(); ++i) {
    const auto& [x0, y0] = curve[i - 1];
    const auto& [x1, y1] = curve[i];
    if (x <= x1) return y0 + ((y1 - y0) * (x - x0) / (x1 - x0));
  }
  return curve.back()[1];
}

// For transfers that share nothing: on-chip paths, and every path under model="mskpp".
Cost private_cost(const PathRates& rates, const Form& form) {
  // The halves of a split go side by side, each at the path's rate.
  const bool is_split = form.attributes.split != Split::None;
  const auto bytes = static_cast<double>(is_split ? form.target().size_bytes() : form.size_bytes);
  double cycles = 0;
  if (!rates.rate_by_repeat.empty()) {
    cycles = bytes / interpolate(rates.rate_by_repeat, static_cast<double>(form.attributes.count));
  } else if (const Curve& curve = rates.cycles_by_bytes; !curve.empty()) {
    // Outside the knots, the bandwidth of the nearest one holds.
    cycles =
        interpolate(curve, bytes) * bytes / std::clamp(bytes, curve.front()[0], curve.back()[0]);
  } else {
    return {.startup = whole_cycles(rates.latency_cycles),
            .busy = whole_cycles(rates.gap_cycles + (bytes / rates.bytes_per_cycle))};
  }
  const double hits = std::max(form.attributes.hit_ratio, 0.0F);
  return {.busy = whole_cycles(cycles / (hits + ((1 - hits) / rates.miss_slowdown)))};
}

// How a transfer's bytes lie in GM. Every row starts on a multiple of `alignment`.
struct Rows {
  std::int64_t count = 1;
  std::int64_t bytes = 0;
  std::int64_t alignment = 1;
  bool touch = false;  // each starts where the one before ends
};

Rows rows_in_gm(const Form& form, std::int64_t start_alignment, std::int64_t line_bytes) {
  TensorType type = form.source().memory == Memory::GM ? form.source() : form.target();
  // FixPipe turns the data before it leaves the core.
  if (form.source().memory == Memory::L0C && is_transposed(type)) type = type.transposed();
  const Pattern pattern = pattern_of(type);
  Rows rows{.count = pattern.runs(),
            .bytes = ceil_div(pattern.run_bits, 8),
            .alignment = start_alignment};
  if (type.last_dim() > 1 && type.strides[type.rank - 1] != 1) {
    // No path turns or reverses data on its way through GM, so each element is a row.
    rows.count = type.elements();
    rows.bytes = ceil_div(bits_of(type.dtype), 8);
    rows.alignment = std::min(rows.bytes, start_alignment);
    return rows;
  }
  if (is_fractal(type.format) && type.rank == 2) {
    // A tile of a matrix stored as fractals is one run for each 32-byte column of them.
    rows.count = pattern.rank == 0 ? 1 : ceil_div(rows.bytes, kBlockBytes);
    rows.bytes = ceil_div(form.size_bytes, rows.count);
    rows.alignment = line_bytes;
    return rows;
  }
  for (int i = 0; i < pattern.rank; ++i) {
    rows.alignment =
        std::gcd(rows.alignment, std::max<std::int64_t>(pattern.axes[i].stride_bits / 8, 1));
  }
  // Conversion handles each matrix row by itself, even where the rows touch.
  const std::int64_t matrix_row_bytes = ceil_div(type.last_dim() * bits_of(type.dtype), 8);
  if (form.converts_format && matrix_row_bytes < rows.bytes) {
    rows.touch = rows.count == 1;
    rows.count *= rows.bytes / matrix_row_bytes;
    rows.bytes = matrix_row_bytes;
    rows.alignment = std::gcd(rows.alignment, matrix_row_bytes);
  }
  return rows;
}

// The bytes requested for one row, averaged over the places where it can start in a line. A row
// inside one line takes whole sectors; a row that crosses lines takes whole lines.
double requested_bytes(const Rows& rows, const MemorySpec& memory) {
  const std::int64_t line = memory.line_bytes;
  std::int64_t total = 0;
  std::int64_t places = 0;
  // Offset 0 belongs to the next alignment up, unless the rows' pitch leads there.
  const bool single_offset_row = rows.count == 1 && rows.alignment < line;
  for (std::int64_t offset = single_offset_row ? rows.alignment : 0; offset < line;
       offset += rows.alignment) {
    const bool fits_line = offset + rows.bytes <= line;
    total += fits_line ? round_up((offset % memory.sector_bytes) + rows.bytes, memory.sector_bytes)
                       : round_up(offset + rows.bytes, line);
    ++places;
  }
  return static_cast<double>(total) / static_cast<double>(places);
}

// Such rows are shifted into place. Short rows of whole blocks that touch are fetched together.
bool is_off_grid(const Rows& rows, const PathRates& rates, const MemorySpec& memory) {
  if (rows.count == 1) return false;
  const bool are_gathered = rows.touch && rows.bytes <= memory.line_bytes / 2;
  return static_cast<double>(rows.alignment) < (are_gathered ? kBlockBytes : rates.grid_bytes);
}

}  // namespace

Cost transfer_cost(const ChipSpec& chip, const Form& form, std::int64_t start_alignment) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the recorder refuses other paths
  const PathSpec& path = *chip.path(form.source().memory, form.target().memory);
  const PathRates& rates = form.converts_format ? path.converting : path.plain;
  if (!chip.model.shared_memory || !form.touches_gm()) {
    Cost cost = private_cost(rates, form);
    // Scales follow their operand.
    if (const Operand* scales = mx_scales_of(form))
      cost.busy += ceil_div(scales->type.size_bytes(), chip.cube.scale_bytes_per_cycle);
    return cost;
  }

  const MemorySpec& memory = chip.memory;
  const Rows rows = rows_in_gm(form, start_alignment, memory.line_bytes);
  const auto count = static_cast<double>(rows.count);
  const double requested = requested_bytes(rows, memory);
  const double weight = form.attributes.is_atomic() ? memory.atomic_add_cost : 1;

  double least_row_cycles = rates.row_cycles;
  if (is_off_grid(rows, rates, memory)) {
    const double shift_cycles =
        rates.unaligned_bytes_per_cycle > 0
            ? static_cast<double>(rows.bytes) / rates.unaligned_bytes_per_cycle
            : 0;
    least_row_cycles = std::max(least_row_cycles, rates.unaligned_row_cycles + shift_cycles);
  }
  const double hit_row_cycles =
      std::max(least_row_cycles, weight * requested / rates.bytes_per_cycle);

  // A core keeps only so many misses in flight, whatever their size.
  const double miss_row_cycles =
      rates.miss_row_cycles +
      (rates.miss_bytes_per_cycle > 0 ? requested / rates.miss_bytes_per_cycle : 0);

  return {
      .startup = whole_cycles(rates.latency_cycles),
      .busy = whole_cycles(rates.gap_cycles),
      .is_shared = true,
      .traffic = {
          .hit_cycles = count * hit_row_cycles,
          .miss_cycles = count * std::max(hit_row_cycles, miss_row_cycles),
          .l2_bytes =
              count * std::max(requested * rates.l2_cost, memory.l2_least_row_bytes) * weight,
          .hbm_bytes = count * (requested + memory.row_overhead_bytes),
          .bypass_bytes = count * (requested + memory.row_overhead_bytes + memory.bypass_row_bytes),
          .turn_cycles = count * std::ceil(requested / static_cast<double>(memory.line_bytes)) *
                         memory.same_line_cycles * rates.same_line_cost}};
}

}  // namespace tilecast
