// Where an operand may start, how it may be strided, and how it may meet the output.
#include <algorithm>
#include <cstdlib>

#include "core/check/layout_faults.h"

namespace tilecast {
namespace {

using Layout = PlaceRule::Layout;

std::string name_in_call(const Form& form, const Operand& operand) {
  const bool is_load = form.kind == Kind::Transfer;
  std::string_view name = "an input";
  if (operand.role == Role::X) name = is_load ? "the source" : "x";
  if (operand.role == Role::Y && !is_load) name = "y";
  if (operand.role == Role::Out) name = is_load ? "the destination" : "the output";
  return concat(call_name(form), ": ", name, ' ', operand.type);
}

// The last axis longer than 1; negative for one element.
int inner_axis(const TensorType& type) {
  int axis = type.rank - 1;
  while (axis >= 0 && type.shape[axis] == 1) --axis;
  return axis;
}

bool is_turned(const TensorType& type) {
  return type.rank >= 2 &&
         std::abs(type.strides[type.rank - 1]) > std::abs(type.strides[type.rank - 2]);
}

// A real kernel reads one value, or one for each row, through the scalar unit or vbrcb.
bool holds_scalars(const Form& form, const Operand& operand) {
  if (form.kind != Kind::Compute || operand.role == Role::Out) return false;
  const Opcode& opcode = *form.opcode;
  if (opcode.shape_rule == ShapeRule::Fill) return true;
  if (operand.role == Role::Y && opcode.kernel == Kernel::MergeSort) return true;  // the lengths
  if (operand.role == Role::Y && opcode.takes(Param::ScalarY) && opcode.kernel != Kernel::Compact)
    return true;
  const int axis = inner_axis(operand.type);
  if (axis >= 0) return operand.type.strides[axis] == 0;
  return operand.role != Role::X || opcode.shape_rule == ShapeRule::Broadcast;
}

// How far past a boundary a place is. Padded rows each start on one.
std::int64_t bits_off(std::int64_t bits, std::int64_t align_bits, std::int64_t row_bits) {
  return (row_bits == 0 ? bits : bits % row_bits) % align_bits;
}

// The innermost axis whose stride the hardware cannot take; negative if there is none.
int odd_axis(const TensorType& type, std::int64_t align_bits, std::int64_t row_bits) {
  std::int64_t run = 1;
  for (int axis = type.rank - 1; axis >= 0; --axis) {
    const std::int64_t stride = type.strides[axis];
    if (type.shape[axis] == 1 || stride == 0) continue;
    if (stride == run) {
      run *= type.shape[axis];
    } else if (bits_off(std::abs(stride) * bits_of(type.dtype), align_bits, row_bits) != 0) {
      return axis;
    } else {
      run = 0;
    }
  }
  return -1;
}

PlaceRule linear_rule(const TensorType& type, std::int64_t align_bits) {
  return {.layout = Layout::Linear,
          .align_bits = align_bits,
          .has_odd_strides = odd_axis(type, align_bits, 0) >= 0};
}

PlaceRule vector_rule(const ChipSpec& chip, const Form& form, const Operand& operand,
                      std::int64_t align_bits) {
  const LayoutRules& rules = *chip.layout_rules;
  const Opcode& opcode = *form.opcode;
  if (holds_scalars(form, operand)) return {};
  if (operand.role == Role::X && opcode.kernel == Kernel::Gather) return {};  // offsets count bytes
  if (operand.role == Role::X && opcode.kernel == Kernel::MergeSort)
    align_bits = rules.merge_sort_input_bytes * 8;
  if (operand.role == Role::Out) {
    if (opcode.family == CostFamily::RowSum || opcode.family == CostFamily::RowExtreme) return {};
    if (opcode.family == CostFamily::BlockReduce)
      align_bits = rules.block_reduction_output_elements * bits_of(operand.type.dtype);
  }
  return linear_rule(operand.type, align_bits);
}

// For an operand of the cube, or of a load that feeds it.
PlaceRule cube_input_rule(const TensorType& type, Memory side, std::int64_t align_bits) {
  const std::int64_t block = kBlockBits / bits_of(type.dtype);
  // L1 may hold the matrix either way round, so along M or N the finer cut is let through.
  const std::int64_t other =
      type.memory == Memory::L1 ? std::min(kFractalRows, block) : kFractalRows;
  const bool k_is_last = (side == Memory::L0A) != (type.rank != 4 && is_turned(type));
  PlaceRule rule{.layout = Layout::Fractals,
                 .align_bits = align_bits,
                 .row_step = k_is_last ? other : block,
                 .column_step = k_is_last ? block : other};
  if (type.rank == 4) rule.row_step = rule.column_step = std::min(kFractalRows, block);
  const bool is_one_row = type.rank < 2 || type.shape[type.rank - 2] == 1;
  if (type.memory == Memory::L1 && is_one_row) rule.row_step = 1;  // read as a plain vector
  if (type.rank == 2 && type.shape[0] > 1 && type.shape[1] > 1) {
    rule.has_odd_strides = std::min(type.strides[0], type.strides[1]) != 1;
  }
  return rule;
}

void report_start(const Form& form, const Place& place, std::int64_t off_bits,
                  std::int64_t align_bits, FaultSink& sink) {
  sink.add(Fault::Misaligned, true, [&] {
    const TensorType& type = place.operand.type;
    const std::int64_t step = std::max<std::int64_t>(align_bits / bits_of(type.dtype), 1);
    const bool is_address = place.address * 8 % align_bits != 0;
    return Complaint{
        concat(name_in_call(form, place.operand), " starts ", static_cast<double>(off_bits) / 8,
               " B past a multiple of ", align_bits / 8, " B, and must start on one"),
        is_address ? concat("Give its tensor an address that is a multiple of ", align_bits / 8)
                   : concat("Start the slice at a multiple of ", step,
                            " elements, in a tensor whose rows are a multiple of that")};
  });
}

void report_element_stride(const Form& form, const Place& place, std::int64_t stride,
                           FaultSink& sink) {
  sink.add(Fault::ElementStride, true, [&] {
    return Complaint{
        concat(name_in_call(form, place.operand), " has a stride of ", stride,
               " between elements, but strides in ", place.operand.type.memory, " count blocks of ",
               kBlockBytes, " B"),
        "Use neighbouring elements: pick them out first with vreduce, vgather or vtranspose, or "
        "lay them out so in GM"};
  });
}

void check_linear(const Form& form, const PlaceRule& rule, const Place& place, FaultSink& sink) {
  const TensorType& type = place.operand.type;
  const std::int64_t bits = bits_of(type.dtype);
  if (const std::int64_t off = bits_off(place.offset * bits, rule.align_bits, place.row_bits)) {
    report_start(form, place, off, rule.align_bits, sink);
  }
  if (!rule.has_odd_strides && place.row_bits == 0) return;
  const int axis = odd_axis(type, rule.align_bits, place.row_bits);
  if (axis < 0) return;
  const int inner = inner_axis(type);
  if (axis == inner || type.strides[inner] != 1) {
    report_element_stride(form, place, type.strides[inner], sink);
    return;
  }
  sink.add(Fault::Misaligned, true, [&] {
    return Complaint{
        concat(name_in_call(form, place.operand), " has rows ",
               std::abs(type.strides[axis]) * bits / 8,
               " B apart, but each must start on a multiple of ", rule.align_bits / 8, " B"),
        concat("Give its tensor rows of a multiple of ", rule.align_bits / bits,
               " elements, and use a slice of them")};
  });
}

void check_fractals(const Form& form, const PlaceRule& rule, const Place& place, FaultSink& sink) {
  const TensorType& type = place.operand.type;
  const TensorType& whole = place.whole;
  const std::int64_t bits = bits_of(type.dtype);
  if (rule.has_odd_strides) {
    report_element_stride(form, place, std::min(type.strides[0], type.strides[1]), sink);
    return;
  }
  const std::int64_t flat_off = ((place.address * 8) + (place.offset * bits)) % rule.align_bits;
  std::int64_t pitch = 0;
  if (type.rank >= 2) pitch = std::abs(type.strides[type.rank - (is_turned(type) ? 1 : 2)]);
  // Otherwise the view is reshaped, or the buffer held a larger tensor at another time.
  const bool is_slice = whole.rank >= 2 && bits_of(whole.dtype) == bits &&
                        (type.rank == 1 || pitch == whole.last_dim());
  if (is_slice) pitch = whole.last_dim();
  if (!is_slice && flat_off == 0) return;
  if (pitch == 0 || place.address * 8 % rule.align_bits != 0) {
    if (flat_off != 0) report_start(form, place, flat_off, rule.align_bits, sink);
    return;
  }
  const std::int64_t column = place.offset % pitch;
  std::int64_t row = place.offset / pitch;
  if (is_slice && whole.rank > 2) row %= std::max<std::int64_t>(whole.shape[whole.rank - 2], 1);
  const bool cuts_columns = column % rule.column_step != 0;
  if (!cuts_columns && row % rule.row_step == 0) return;
  // Each row of a fractal in L1 is an aligned block, so a load can be made to start there.
  sink.add(Fault::FractalCut, cuts_columns || type.memory != Memory::L1, [&] {
    return Complaint{
        concat(name_in_call(form, place.operand), " starts at row ", row, ", column ", column,
               " of its tensor, inside a fractal, but ", type.memory, " is used in whole fractals"),
        concat("Start at a multiple of ",
               rule.row_step == 1 ? "" : concat(rule.row_step, " rows and "), rule.column_step,
               " columns, or cut the tile in GM")};
  });
}

bool needs_other_output(const Form& form) {
  const Kernel kernel = form.opcode->kernel;
  // One repeat reads a tile of 16 blocks before it writes any.
  if (kernel == Kernel::Transpose)
    return form.attributes.transposed && form.source().size_bytes() > kFractalRows * kBlockBytes;
  return kernel == Kernel::MergeSort || kernel == Kernel::Gather ||
         kernel == Kernel::GatherBlocks || kernel == Kernel::Repeat;
}

}  // namespace

PlaceRule place_rule(const ChipSpec& chip, const Form& form, const Operand& operand) {
  const TensorType& type = operand.type;
  const Memory memory = type.memory;
  if (memory == Memory::GM || is_register(memory)) return {};
  // Registers have unaligned loads and stores.
  if (form.source().memory == Memory::VEC || form.target().memory == Memory::VEC) return {};
  const std::int64_t bits = bits_of(type.dtype);
  const std::int64_t align_bits = chip.buffer(memory).align_bytes * 8;
  const std::int64_t block = std::max<std::int64_t>(kBlockBits / bits, 1);
  const PlaceRule by_columns{.layout = Layout::Fractals,
                             .align_bits = align_bits,
                             .column_step = std::min(kFractalRows, block)};
  switch (memory) {
    case Memory::UB:
      if (is_fractal(type.format) && type.rank >= 2)
        return holds_scalars(form, operand) ? PlaceRule{} : by_columns;
      return form.opcode ? vector_rule(chip, form, operand, align_bits)
                         : linear_rule(type, align_bits);
    case Memory::L1: {
      const Memory target = form.target().memory;
      if (type.dtype == DType::FP8_E8M0) return {};  // MX scales have a layout of their own
      const bool feeds_cube = target == Memory::L0A || target == Memory::L0B;
      if (feeds_cube && form.attributes.window.size[0] == 0)
        return cube_input_rule(type, target, align_bits);
      return operand.role == Role::Out && is_turned(form.source()) ? PlaceRule{} : by_columns;
    }
    case Memory::L0A:
    case Memory::L0B:
      return type.dtype == DType::FP8_E8M0 ? PlaceRule{}
                                           : cube_input_rule(type, memory, align_bits);
    case Memory::L0C:
      if (!form.is_matmul()) {
        return {.layout = Layout::Fractals, .align_bits = align_bits, .column_step = kFractalRows};
      }
      return {.layout = Layout::Fractals,
              .align_bits = chip.layout_rules->mmad_output_bytes * 8 * bits / 32,
              .row_step = kFractalRows,
              .column_step = kFractalRows};
    default: {
      // An entry of BT has 32 bits and one of FB has 64, whatever dtype stands for it.
      const std::int64_t entry_bits = memory == Memory::BT ? 32 : 64;
      return {.layout = Layout::Linear,
              .align_bits = std::max(align_bits * std::min(bits, entry_bits) / entry_bits, bits)};
    }
  }
}

void check_place(const Form& form, const PlaceRule& rule, const Place& place, FaultSink& sink) {
  if (rule.layout == Layout::Linear) {
    check_linear(form, rule, place, sink);
  } else {
    check_fractals(form, rule, place, sink);
  }
}

void report_dense_rows(const ChipSpec& chip, const Form& form, const Operand& operand,
                       std::int64_t row_bits, bool is_certain, FaultSink& sink) {
  sink.add(Fault::Misaligned, is_certain, [&] {
    return Complaint{
        concat(name_in_call(form, operand), " is used in rows of ", ceil_div(row_bits, 8),
               " B. Each must start on a multiple of ", kBlockBytes,
               " B, but they were written without gaps",
               chip.layout_rules->has_unaligned_copy
                   ? ""
                   : concat(", and ", chip.name, " has no copy that pads")),
        concat("Give its tensor rows of a multiple of ", kBlockBits / bits_of(operand.type.dtype),
               " elements, and use a slice of them")};
  });
}

bool minds_overlap(const Form& form, const Operand& input) {
  if (form.kind != Kind::Compute || form.pipe != Pipe::V || input.role == Role::Out) return false;
  if (needs_other_output(form)) return input.role == Role::X;
  return is_elementwise(form) && !holds_scalars(form, input) && input.type.elements() == form.ops;
}

void check_overlap(const ChipSpec& chip, const Form& form, const Operand& input, const Region& read,
                   const Region& written, FaultSink& sink) {
  if (!overlap(read, written)) return;
  if (needs_other_output(form)) {
    sink.add(Fault::InPlace, true, [&] {
      return Complaint{concat(name_in_call(form, input), " overlaps the output, but ",
                              call_name(form), " cannot work in place"),
                       "Write to another tensor"};
    });
    return;
  }
  const Pattern& from = *read.pattern;
  const Pattern& to = *written.pattern;
  const std::int64_t repeat_bits = chip.vector.repeat_bytes * 8;
  const std::int64_t shift_bits = written.begin_bit - read.begin_bit;
  // Writing is safe where it stays behind the reading: in step with it, or a whole repeat back.
  const bool outruns = to.extent_bits > from.extent_bits;
  if (shift_bits == 0 && (!outruns || to.extent_bits <= repeat_bits)) return;
  if (!outruns && -shift_bits >= std::min({repeat_bits, from.run_bits, to.run_bits})) return;
  // A widening cast that ends with its input never catches up with what it has yet to read.
  const bool are_dense = from.rank == 0 && to.rank == 0;
  if (form.is_laid_out && outruns && are_dense && written.end_bit() <= read.end_bit()) return;
  const bool is_shift = shift_bits != 0 && from.extent_bits == to.extent_bits;
  sink.add(Fault::ShiftedOverlap, is_shift, [&] {
    return Complaint{
        concat(name_in_call(form, input), " overlaps the output, which ",
               shift_bits == 0 ? "is larger"
                               : concat("starts ", std::abs(shift_bits) / 8,
                                        shift_bits > 0 ? " B later" : " B earlier"),
               ". In one repeat they must be the same bytes or apart, and a repeat may not read "
               "what an earlier one wrote"),
        "Write to another tensor, or to exactly the bytes of the input"};
  });
}

}  // namespace tilecast
