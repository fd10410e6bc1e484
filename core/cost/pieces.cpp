// How many instructions of the chip a form becomes.
#include <algorithm>
#include <cstdlib>

#include "core/chip/layout_rules.h"
#include "core/cost/costs.h"

namespace tilecast {
namespace {

// Far more than fits any buffer. It keeps an absurd transfer's cycles in range.
constexpr std::int64_t kMostPieces = std::int64_t{1} << 20;

// A side that must be cut is cut between fractals.
std::int64_t cuts(std::int64_t side, std::int64_t most) {
  return side <= most ? 1 : ceil_div(side, most / kFractalRows * kFractalRows);
}

std::int64_t copy_pieces(const InstructionLimits& most, const TensorType& type) {
  const Pattern pattern = pattern_of(type);
  const bool is_too_far = (pattern.pitch_bits() - pattern.run_bits) / 8 > most.copy_gap_bytes;
  return is_too_far ? pattern.runs() : ceil_div(pattern.runs(), most.copy_rows);
}

std::int64_t nd_to_nz_pieces(const InstructionLimits& most, TensorType type) {
  if (type.rank < 2) return 1;
  const int last = type.rank - 1;
  if (std::abs(type.strides[last]) > std::abs(type.strides[last - 1])) type = type.transposed();
  const std::int64_t rows = type.shape[last - 1];
  const std::int64_t matrices = type.elements() / (rows * type.last_dim());
  const std::int64_t across = cuts(type.last_dim(), most.nd_to_nz_columns);
  if (std::abs(type.strides[last - 1]) > most.nd_to_nz_pitch) return matrices * rows * across;
  return ceil_div(matrices, most.nd_to_nz_matrices) * cuts(rows, most.nd_to_nz_rows) * across;
}

std::int64_t transfer_pieces(const InstructionLimits& most, const Form& form) {
  const TensorType& source = form.source();
  const TensorType& target = form.target();
  if (source.memory == Memory::L0C) {
    const std::int64_t rows = source.rank < 2 ? 1 : source.shape[source.rank - 2];
    return cuts(source.last_dim(), most.fixpipe_columns) *
           cuts(rows, target.format == Format::ND ? most.fixpipe_rows_to_nd : most.fixpipe_rows);
  }
  if (!form.touches_gm()) return 1;
  if (form.converts_format)
    return target.format == Format::NC1HWC0 ? 1 : nd_to_nz_pieces(most, source);
  if (form.side != kVectorSide || is_fractal(source.format)) return 1;
  return std::max(copy_pieces(most, source), copy_pieces(most, target));
}

}  // namespace

std::int64_t piece_count(const ChipSpec& chip, const Form& form) {
  if (!chip.layout_rules || form.is_empty) return 1;
  const InstructionLimits& most = chip.layout_rules->most;
  std::int64_t count = 1;
  if (form.kind == Kind::Transfer) {
    count = transfer_pieces(most, form);
  } else if (form.is_matmul()) {
    const auto& [m, k, n] = form.matmul;
    count = cuts(m, most.mmad_side) * cuts(k, most.mmad_side) * cuts(n, most.mmad_side);
  } else if (form.kind == Kind::Compute && form.pipe == Pipe::V &&
             form.opcode->kernel != Kernel::MergeSort) {  // one merge is one repeat
    count = ceil_div(repeat_count(chip, form), most.repeats);
  }
  return std::clamp<std::int64_t>(count, 1, kMostPieces);
}

}  // namespace tilecast
