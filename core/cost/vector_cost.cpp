#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "core/cost/costs.h"

namespace tilecast {
namespace {

// An operand as the vector unit walks it: rows that it can stream, `pitch` elements apart.
struct Walk {
  std::int64_t rows = 1;
  std::int64_t row_elements = 1;
  std::int64_t pitch = 0;
};

Walk walk_of(const TensorType& type) {
  Walk walk;
  bool repeats_one_value = false;
  int axis = type.rank - 1;
  for (; axis >= 0; --axis) {
    if (type.shape[axis] == 1) continue;
    const std::int64_t stride = std::abs(type.strides[axis]);
    if (walk.row_elements == 1) repeats_one_value = stride == 0;
    const bool rereads_block =
        stride == 0 && walk.row_elements * bits_of(type.dtype) == kBlockBytes * 8;
    if (stride != (repeats_one_value ? 0 : walk.row_elements) && !rereads_block) break;
    repeats_one_value |= rereads_block;
    walk.row_elements *= type.shape[axis];
  }
  if (axis >= 0 && !repeats_one_value) walk.pitch = std::abs(type.strides[axis]);
  walk.rows = type.elements() / walk.row_elements;
  return walk;
}

struct Repeats {
  double cycles = 0;
  double bank_group_stall = 0;
};

// A strided operand goes row by row, or a column of blocks at a time, whichever is quicker. In a
// column, blocks whose addresses fall in one bank group are read one after another.
Repeats strided_repeats(const VectorSpec& vector, const TensorType& type, double cycles_each) {
  const Walk walk = walk_of(type);
  const std::int64_t bits = bits_of(type.dtype);
  const std::int64_t row_bytes = ceil_div(walk.row_elements * bits, 8);
  const std::int64_t blocks_per_repeat = vector.repeat_bytes / kBlockBytes;
  const double by_rows =
      static_cast<double>(walk.rows * ceil_div(row_bytes, vector.repeat_bytes)) * cycles_each;

  const std::int64_t pitch_blocks = ceil_div(walk.pitch * bits, kBlockBytes * 8);
  std::int64_t ways = 1;
  if (vector.bank_groups > 0 && pitch_blocks > 0) {
    const std::int64_t groups_met = vector.bank_groups / std::gcd(pitch_blocks, vector.bank_groups);
    ways = ceil_div(std::min(blocks_per_repeat, walk.rows), groups_met);
  }
  const auto columns = static_cast<double>(ceil_div(row_bytes, kBlockBytes) *
                                           ceil_div(walk.rows, blocks_per_repeat));
  const double cycles =
      std::min(by_rows, columns * std::max(cycles_each, static_cast<double>(ways)));
  return {.cycles = cycles, .bank_group_stall = std::max(0.0, cycles - (columns * cycles_each))};
}

// Repeats are counted on the widest operand; msKPP counts them on x.
std::int64_t repeat_count(const ChipSpec& chip, const Form& form) {
  const Opcode& opcode = *form.opcode;
  const std::int64_t repeat_bits = chip.vector.repeat_bytes * 8;
  std::int64_t bits = bits_of(form.source().dtype);
  if (!chip.model.strided_costs)
    return ceil_div(form.ops * std::max<std::int64_t>(bits, 8), repeat_bits);
  bits = std::max<std::int64_t>(bits, bits_of(form.target().dtype));
  const std::int64_t dense = ceil_div(form.ops * bits, repeat_bits);
  // A whole-repeat reduction gives one value a repeat, however short its group.
  const bool one_value_a_repeat =
      opcode.family == CostFamily::RowSum || opcode.family == CostFamily::RowExtreme;
  if (!one_value_a_repeat) return dense;
  const std::int64_t groups = form.target().elements();
  return groups * ceil_div(ceil_div(form.ops, groups) * bits, repeat_bits);
}

}  // namespace

Cost vector_cost(const ChipSpec& chip, const Form& form, BankLayout layout) {
  const VectorSpec& vector = chip.vector;
  const VectorRate& rate = vector.rates[index_of(form.opcode->family)];
  const double family_cycles =
      bits_of(form.source().dtype) > 16 ? rate.cycles_32bit : rate.cycles_16bit;
  const auto repeats = static_cast<double>(repeat_count(chip, form));
  const bool uses_banks = form.pipe == Pipe::V && vector.bank_groups > 0;

  double read_cycles = family_cycles;
  if (uses_banks && form.opcode->shape_rule == ShapeRule::Broadcast && layout.sources_collide) {
    read_cycles = std::max(read_cycles, static_cast<double>(vector.two_source_cycles));
  }
  double cycles_each = read_cycles;
  if (uses_banks && layout.output_collides) cycles_each = std::max(cycles_each, 2.0);

  Repeats total{.cycles = repeats * cycles_each};
  if (chip.model.strided_costs && form.pipe == Pipe::V) {
    for (const Operand& operand : form.operands) {
      if (operand.type.elements() != form.ops || operand.type.is_contiguous()) continue;
      const Repeats strided = strided_repeats(vector, operand.type, cycles_each);
      if (strided.cycles > total.cycles) total = strided;
    }
  }
  if (layout.is_given) total.bank_group_stall += repeats * (read_cycles - family_cycles);

  const auto busy = static_cast<Cycles>(std::ceil(total.cycles + rate.fixed_cycles));
  return {.startup = form.pipe == Pipe::V ? vector.startup_cycles : 0,
          .busy = std::max(busy, vector.least_cycles),
          .bank_group_stall = std::llround(total.bank_group_stall),
          .bank_stall = std::llround(repeats * (cycles_each - read_cycles))};
}

}  // namespace tilecast
