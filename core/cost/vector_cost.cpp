#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "core/cost/costs.h"
#include "isa/error.h"
#include "isa/img2col.h"
#include "isa/repeats.h"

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

// How many of `blocks` blocks, `pitch_bits` apart, fall in the fullest bank group.
std::int64_t conflict_ways(const VectorSpec& vector, std::int64_t blocks, std::int64_t pitch_bits) {
  const std::int64_t pitch_blocks = ceil_div(pitch_bits, kBlockBytes * 8);
  if (vector.bank_groups == 0 || pitch_blocks == 0) return 1;
  return ceil_div(blocks, vector.bank_groups / std::gcd(pitch_blocks, vector.bank_groups));
}

// A strided operand goes row by row, or a column of blocks at a time, whichever is quicker. In a
// column, blocks whose addresses fall in one bank group are read one after another.
Repeats strided_repeats(const VectorSpec& vector, const TensorType& type, double cycles_each) {
  const Walk walk = walk_of(type);
  const std::int64_t bits = bits_of(type.dtype);
  const std::int64_t row_bytes = ceil_div(walk.row_elements * bits, 8);
  const std::int64_t blocks_per_repeat = vector.repeat_bytes / kBlockBytes;
  const double by_rows =
      static_cast<double>(walk.rows * ceil_div(row_bytes, vector.repeat_bytes)) * cycles_each;

  const std::int64_t ways =
      conflict_ways(vector, std::min(blocks_per_repeat, walk.rows), walk.pitch * bits);
  const auto columns = static_cast<double>(ceil_div(row_bytes, kBlockBytes) *
                                           ceil_div(walk.rows, blocks_per_repeat));
  const double cycles =
      std::min(by_rows, columns * std::max(cycles_each, static_cast<double>(ways)));
  return {.cycles = cycles, .bank_group_stall = std::max(0.0, cycles - (columns * cycles_each))};
}

// A repeat takes its time however few lanes it has. Its blocks in one bank group go in turn.
Repeats given_repeats(const VectorSpec& vector, const Form& form, double cycles_each) {
  const TensorType& walked = form.opcode->kernel == Kernel::Fill ? form.target() : form.source();
  const auto repeats = static_cast<double>(walked.rank >= 2 ? walked.shape[0] : 1);
  double cycles = cycles_each;
  for (const Operand& operand : form.operands) {
    const TensorType& type = operand.type;
    if (type.rank < 3) continue;
    const std::int64_t pitch_bits = std::abs(type.strides[1]) * bits_of(type.dtype);
    cycles =
        std::max(cycles, static_cast<double>(conflict_ways(vector, type.shape[1], pitch_bits)));
  }
  return {.cycles = repeats * cycles, .bank_group_stall = repeats * (cycles - cycles_each)};
}

}  // namespace

// Repeats are counted on the widest operand; msKPP counts them on x.
std::int64_t repeat_count(const ChipSpec& chip, const Form& form) {
  const Opcode& opcode = *form.opcode;
  const std::int64_t repeat_bits = chip.vector.repeat_bytes * 8;
  // What a fill reads is one scalar, of any dtype.
  std::int64_t bits =
      bits_of((opcode.kernel == Kernel::Fill ? form.target() : form.source()).dtype);
  if (!chip.model.strided_costs)
    return ceil_div(form.ops * std::max<std::int64_t>(bits, 8), repeat_bits);
  bits = std::max<std::int64_t>(bits, bits_of(form.target().dtype));
  const std::int64_t dense = ceil_div(form.ops * bits, repeat_bits);
  // A whole-repeat reduction gives one value a repeat, however short its group.
  const bool one_value_a_repeat =
      opcode.family == CostFamily::RowSum || opcode.family == CostFamily::RowExtreme;
  if (!one_value_a_repeat) return dense;
  const std::int64_t groups = form.target().elements() / (form.attributes.with_index ? 2 : 1);
  return groups * ceil_div(ceil_div(form.ops, groups) * bits, repeat_bits);
}

namespace {

Cycles whole_cycles(double cycles) { return static_cast<Cycles>(std::ceil(cycles)); }

// One step reads a block from each of 16 rows, and writes them across the result's rows.
Cost matrix_transpose_cost(const ChipSpec& chip, const Form& form) {
  const VectorSpec& vector = chip.vector;
  const TensorType& x = form.source();
  const TensorType& out = form.target();
  const std::int64_t bits = bits_of(x.dtype);
  const std::int64_t rows = x.shape[x.rank - 2];
  const std::int64_t block = kBlockBytes * 8 / bits;
  const std::int64_t column_blocks = x.elements() / rows / block;
  const auto steps = static_cast<double>(column_blocks * ceil_div(rows, kFractalRows));
  const VectorRate& rate = vector.rates[index_of(CostFamily::Unary)];
  const double free_cycles =
      (bits > 16 ? rate.cycles_32bit : rate.cycles_16bit) *
      static_cast<double>(ceil_div(kFractalRows * kBlockBytes, vector.repeat_bytes));
  const bool keeps_rows = out.rank >= 2 && out.last_dim() == rows;
  const std::int64_t out_pitch = keeps_rows ? std::abs(out.strides[out.rank - 2]) : rows;
  const std::int64_t ways = std::max(
      conflict_ways(vector, std::min(rows, kFractalRows), std::abs(x.strides[x.rank - 2]) * bits),
      conflict_ways(vector, std::min(block, kFractalRows), out_pitch * bits));
  const double cycles_each = std::max(free_cycles, static_cast<double>(ways));
  return {.startup = vector.startup_cycles,
          .busy = std::max(whole_cycles(steps * cycles_each), vector.least_cycles),
          .bank_group_stall = std::llround(steps * (cycles_each - free_cycles))};
}

// Empty for work that has no instruction on registers.
std::optional<RegisterWork> register_work(const Form& form) {
  const DType from = form.source().dtype;
  const DType to = form.target().dtype;
  switch (form.opcode->kernel) {
    case Kernel::Exp:
    case Kernel::ExpDiff:
    case Kernel::Ln:
    case Kernel::Sqrt:
    case Kernel::Rsqrt:
    case Kernel::Reciprocal:
    case Kernel::Div: return RegisterWork::Exponential;
    case Kernel::ReduceSum:
    case Kernel::ReduceMax:
    case Kernel::ReduceMin: return RegisterWork::Reduce;
    case Kernel::Gather:
    case Kernel::GatherBlocks: return RegisterWork::Gather;
    case Kernel::Compact: return RegisterWork::Compact;
    case Kernel::Add:
    case Kernel::Sub:
    case Kernel::Mul:
      return is_float(from) ? RegisterWork::Arithmetic : RegisterWork::IntegerArithmetic;
    case Kernel::Copy:
    case Kernel::Dequant:
      if (!form.opcode->takes(Param::OutDType)) return RegisterWork::Arithmetic;
      return is_float(from) && is_float(to) && bits_of(from) != bits_of(to)
                 ? RegisterWork::FloatCast
                 : RegisterWork::OtherCast;
    case Kernel::Sort:
    case Kernel::MergeSort:
    case Kernel::Transpose: return std::nullopt;
    default: return RegisterWork::Arithmetic;
  }
}

// Instructions take turns on two ports. One that only one port can run holds its turn twice as
// long, which gives the same rate.
Cost register_cost(const ChipSpec& chip, const RegisterSpec& registers, RegisterWork work,
                   const Form& form) {
  const RegisterRate& rate = registers.rates[index_of(work)];
  const bool is_wide = bits_of(form.source().dtype) > 16 || bits_of(form.target().dtype) > 16;
  const double cycles_each =
      (is_wide ? rate.cycles_32bit : rate.cycles_16bit) * (rate.dual_issue ? 1 : 2);
  return {.startup = registers.startup_cycles,
          .busy = whole_cycles(static_cast<double>(repeat_count(chip, form)) * cycles_each)};
}

// The bytes that the convolution load has to read from L1. A fractal takes 16 places of the
// window. It reads past the pixels that the stride skips, and once more for each image row where
// it meets several; at worst it reads each pixel by itself, as it does for any other stride.
double img2col_read_bytes(const Form& form, double read_bytes) {
  const Img2Col load = img2col_of(form.source(), form.attributes);
  const std::uint8_t stride = form.attributes.window.stride[1];
  const double worst = kFractalRows * std::max<double>(read_bytes, kBlockBytes);
  double bytes = 0;
  const std::int64_t end = load.start[0] + load.size[0];
  for (std::int64_t first = load.start[0]; first < end; first += kFractalRows) {
    const std::int64_t last = std::min(first + kFractalRows, end) - 1;
    const std::int64_t rows = (last / load.places[1]) - (first / load.places[1]) + 1;
    const double streamed = static_cast<double>(stride * kFractalRows * kBlockBytes) +
                            (rows > 1 ? static_cast<double>(rows) * read_bytes : 0);
    bytes += std::has_single_bit(stride) ? std::min(streamed, worst) : worst;
  }
  const std::int64_t fractals_across = load.size[1] / load.block_channels;
  return bytes * static_cast<double>(fractals_across);
}

// Fills and the convolution load go at the rate of the path from L1. For filling L1 itself, the
// rate into L0A is assumed.
Cost cube_load_cost(const ChipSpec& chip, const Form& form) {
  const Memory target = form.target().memory == Memory::L0B ? Memory::L0B : Memory::L0A;
  const std::optional<PathSpec>& path = chip.path(Memory::L1, target);
  if (!path) fail(ErrorKind::Usage, form.name, ": ", chip.name, " has no path from L1 to ", target);
  const PathRates& rates = path->plain;
  const double bytes = form.opcode->kernel == Kernel::Img2Col
                           ? img2col_read_bytes(form, rates.bytes_per_cycle)
                           : static_cast<double>(footprint_bytes(form.target()));
  return {.startup = whole_cycles(rates.latency_cycles),
          .busy = whole_cycles(rates.gap_cycles + (bytes / rates.bytes_per_cycle))};
}

}  // namespace

Cost vector_cost(const ChipSpec& chip, const Form& form, BankLayout layout) {
  const VectorSpec& vector = chip.vector;
  if (form.side == kCubeSide) return cube_load_cost(chip, form);
  if (form.attributes.transposed) return matrix_transpose_cost(chip, form);
  // msKPP has one figure for all work in registers.
  if (form.pipe != Pipe::V && vector.registers && chip.model.strided_costs) {
    if (const auto work = register_work(form))
      return register_cost(chip, *vector.registers, *work, form);
  }
  const VectorRate& rate = vector.rates[index_of(form.opcode->family)];
  const double family_cycles =
      bits_of(form.source().dtype) > 16 ? rate.cycles_32bit : rate.cycles_16bit;
  const auto repeats = static_cast<double>(repeat_count(chip, form));
  const bool uses_banks = form.pipe == Pipe::V && vector.bank_groups > 0;

  double read_cycles = family_cycles;
  if (uses_banks && form.opcode->shape_rule == ShapeRule::Broadcast && layout.sources_collide &&
      form.operands[1].type.memory != Memory::SCALAR) {
    read_cycles = std::max(read_cycles, static_cast<double>(vector.two_source_cycles));
  }
  double cycles_each = read_cycles;
  if (uses_banks && layout.output_collides) cycles_each = std::max(cycles_each, 2.0);

  Repeats total{.cycles = repeats * cycles_each};
  if (form.attributes.variant == kGoesByRepeats) {
    total = given_repeats(vector, form, cycles_each);
  } else if (chip.model.strided_costs && form.pipe == Pipe::V) {
    for (const Operand& operand : form.operands) {
      if (operand.type.elements() != form.ops || operand.type.is_contiguous()) continue;
      const Repeats strided = strided_repeats(vector, operand.type, cycles_each);
      if (strided.cycles > total.cycles) total = strided;
    }
  }
  if (layout.is_given) total.bank_group_stall += repeats * (read_cycles - family_cycles);

  const auto busy = whole_cycles(total.cycles + rate.fixed_cycles);
  return {.startup = form.pipe == Pipe::V ? vector.startup_cycles : 0,
          .busy = std::max(busy, vector.least_cycles),
          .bank_group_stall = std::llround(total.bank_group_stall),
          .bank_stall = std::llround(repeats * (cycles_each - read_cycles))};
}

}  // namespace tilecast
