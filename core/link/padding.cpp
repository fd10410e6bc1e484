#include "core/link/padding.h"

#include <algorithm>

#include "core/chip/layout_rules.h"

namespace tilecast {
namespace {

// `elements` as a row of the output, in bits; 0 if such rows need no padding.
std::int64_t ragged_bits(const Form& form, std::int64_t elements) {
  const std::int64_t bits = elements * bits_of(form.target().dtype);
  return bits % kBlockBits == 0 ? 0 : bits;
}

bool is_broadcast(const TensorType& type) {
  for (int axis = 0; axis < type.rank; ++axis) {
    if (type.shape[axis] > 1 && type.strides[axis] == 0) return true;
  }
  return false;
}

// The elements in each run of a view; 0 if it is one run.
std::int64_t run_elements(const Program& program, const Operand& operand) {
  const Pattern& pattern = program.types[operand.type_id].pattern;
  return pattern.rank == 0 ? 0 : pattern.run_bits / pattern.element_bits;
}

// The padded rows that a form writes whatever its inputs hold; 0 if it writes none.
std::int64_t own_row_bits(const Program& program, const LayoutRules& rules, const Form& form) {
  if (!does_work(form.kind) || form.is_empty || form.operands.empty()) return 0;
  const TensorType& target = form.target();
  if (target.memory != Memory::UB || is_fractal(target.format)) return 0;
  if (form.kind == Kind::Transfer) {
    if (form.source().memory != Memory::GM) return 0;
    if (form.attributes.packed && rules.has_compact_copy) return 0;
    if (form.attributes.has_pad && target.is_contiguous())
      return target.elements() > target.last_dim() ? ragged_bits(form, target.last_dim()) : 0;
    if (target.is_contiguous())
      return ragged_bits(form, run_elements(program, form.operands.front()));
    const bool has_rows = target.rank >= 2 && target.strides[target.rank - 1] == 1;
    return has_rows ? ragged_bits(form, std::abs(target.strides[target.rank - 2])) : 0;
  }
  if (!is_elementwise(form) || form.attributes.into_view) return 0;
  for (const Operand& input : form.operands) {
    if (input.type.elements() != target.elements() || is_broadcast(input.type)) continue;
    const Pattern& pattern = program.types[input.type_id].pattern;
    // Rows at any other pitch are padded already, or are a fault.
    if (pattern.pitch_bits() % kBlockBits != 0) continue;
    if (const std::int64_t bits = ragged_bits(form, run_elements(program, input))) return bits;
  }
  return 0;
}

// The rows of an elementwise result, given those of one input.
std::int64_t inherited_row_bits(const Program& program, const Form& form, const Operand& input,
                                std::int64_t input_row_bits) {
  const std::int64_t elements = form.target().elements();
  if (input.type.elements() != elements || is_broadcast(input.type)) return 0;
  std::int64_t row = std::max<std::int64_t>(input_row_bits / bits_of(input.type.dtype), 1);
  if (const std::int64_t run = run_elements(program, input)) row = std::min(row, run);
  return row < elements ? ragged_bits(form, row) : 0;
}

}  // namespace

bool is_elementwise(const Form& form) {
  if (form.kind != Kind::Compute || form.pipe != Pipe::V) return false;
  const Opcode& opcode = *form.opcode;
  const bool keeps_shape =
      opcode.shape_rule == ShapeRule::Same || opcode.shape_rule == ShapeRule::Broadcast;
  return keeps_shape && opcode.kernel != Kernel::Gather && opcode.kernel != Kernel::GatherBlocks &&
         opcode.kernel != Kernel::MergeSort && opcode.kernel != Kernel::Transpose &&
         form.target().elements() == form.ops;
}

Padding::Padding(const Program& program, const ChipSpec& chip) {
  if (!chip.layout_rules) return;
  std::vector<std::int64_t> by_form;
  by_form.reserve(program.forms.size());
  for (const Form& form : program.forms) {
    by_form.push_back(own_row_bits(program, *chip.layout_rules, form));
  }
  if (std::ranges::all_of(by_form, [](std::int64_t bits) { return bits == 0; })) return;

  bytes_.resize(program.storages.size());
  row_bits_.resize(program.operand_refs.size());
  // A buffer may hold dense rows in one turn and padded ones in the next.
  std::vector<std::int64_t> current(program.storages.size());
  for (InstructionId id = 0; id < program.size(); ++id) {
    const Instruction& instruction = program.instructions[id];
    const Form& form = program.forms[instruction.form];
    const std::span<const OperandRef> refs = program.refs_of(id);
    std::int64_t written = by_form[instruction.form];
    for (std::size_t i = 0; i < refs.size(); ++i) {
      const std::int64_t held = current[refs[i].storage];
      row_bits_[instruction.first_operand + i] = held;
      if (held != 0 && written == 0 && form.operands[i].use != Use::Write &&
          !form.attributes.into_view && is_elementwise(form)) {
        written = inherited_row_bits(program, form, form.operands[i], held);
      }
    }
    if (refs.empty() || form.kind == Kind::Custom || !writes(form.operands.back().use)) continue;
    const OperandRef& out = refs.back();
    if (written != 0) grow(program, form, out, written);
    if (form.attributes.into_view) {
      // A slice that starts inside such a row is cut from a tensor with other rows.
      const std::int64_t start_bit = out.offset * bits_of(form.target().dtype);
      if (written == 0 || start_bit % written != 0) continue;
    }
    current[out.storage] = written;
    row_bits_[instruction.first_operand + refs.size() - 1] = written;
  }
}

void Padding::grow(const Program& program, const Form& form, const OperandRef& out,
                   std::int64_t row_bits) {
  const TypeInfo& whole = program.types[program.storages[out.storage].type];
  const Region region = program.region_of(form.operands.back(), out);
  const std::int64_t pitch_bytes = round_up(row_bits, kBlockBits) / 8;
  const bool has_these_rows =
      whole.type.rank >= 2 && whole.type.last_dim() * bits_of(whole.type.dtype) == row_bits;
  const std::int64_t bytes =
      has_these_rows ? whole.type.elements() / whole.type.last_dim() * pitch_bytes
                     : (region.begin_bit / 8) +
                           (ceil_div(region.pattern->extent_bits, row_bits) * pitch_bytes);
  bytes_[out.storage] = std::max(bytes_[out.storage], bytes);
}

}  // namespace tilecast
