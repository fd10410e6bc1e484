#include "core/link/rows.h"

#include <algorithm>

namespace tilecast {
namespace {

// The stretch at the end of a view whose elements are neighbours, or are all the same one.
struct Run {
  std::int64_t elements = 1;
  bool repeats = false;
};

Run last_run(const TensorType& type) {
  Run run;
  for (int axis = type.rank - 1; axis >= 0; --axis) {
    if (type.shape[axis] == 1) continue;
    if (run.elements == 1) run.repeats = type.strides[axis] == 0;
    if (type.strides[axis] != (run.repeats ? 0 : run.elements)) break;
    run.elements *= type.shape[axis];
  }
  return run;
}

bool has_plain_rows(const TensorType& type) {
  return type.memory == Memory::UB && !is_fractal(type.format);
}

std::int64_t reduced_row(const Form& form) {
  const std::int64_t width = form.source().last_dim();
  const std::int64_t group = form.attributes.count;
  if (group <= 0 || width % group != 0) return width;
  const CostFamily family = form.opcode->family;
  if (family == CostFamily::BlockReduce) return width;
  // Each group is a repeat, but pairs are added wherever they lie.
  const bool is_by_repeat = family == CostFamily::RowSum || family == CostFamily::RowExtreme;
  return is_by_repeat && group > 1 ? group : form.source().elements();
}

}  // namespace

RowRule::RowRule(const Program& program, const LayoutRules& rules, const Form& form) {
  if (form.is_laid_out) return;  // the kernel has padded its rows itself
  if (form.is_empty || (form.kind != Kind::Transfer && form.kind != Kind::Compute)) return;
  const TensorType& source = form.source();
  const TensorType& target = form.target();
  row_ = elements_ = target.elements();
  if (form.kind == Kind::Transfer) {
    if (!has_plain_rows(source) || is_fractal(target.format)) return;
    if (target.memory == Memory::UB) {
      walk_in_step(program, form);
    } else if (target.memory == Memory::GM && rules.has_unaligned_copy && !form.attributes.packed) {
      bind(0, source);
      row_ = last_run(target).elements;
    }
  } else if (is_elementwise(form)) {
    walk_in_step(program, form);
  } else if (form.pipe == Pipe::V && form.opcode->shape_rule == ShapeRule::Reduce) {
    bind(0, source);
    elements_ = source.elements();
    row_ = reduced_row(form);
  }
}

void RowRule::bind(std::size_t operand, const TensorType& type) {
  const Run run = last_run(type);
  if (operand >= kMostOperands || !has_plain_rows(type) || run.repeats) return;
  runs_[operand] = run.elements;
  element_bits_[operand] = bits_of(type.dtype);
}

void RowRule::walk_in_step(const Program& program, const Form& form) {
  for (std::size_t i = 0; i < form.operands.size(); ++i) {
    const Operand& operand = form.operands[i];
    if (operand.type.elements() != elements_ || !has_plain_rows(operand.type)) continue;
    if (form.opcode && operand.role == Role::Y && form.opcode->takes(Param::ScalarY)) continue;
    if (operand.role == Role::Extra && form.attributes.packed) continue;  // a mask of bits
    const Run run = last_run(operand.type);
    const Pattern& pattern = program.types[operand.type_id].pattern;
    // A kernel would gather a strided vector once, and not spread a whole matrix to match it.
    if (run.elements == 1 && pattern.runs() < elements_) continue;
    bind(i, operand.type);
    // Rows at any other pitch are padded already, or are a fault of their own.
    const bool has_legal_pitch = pattern.pitch_bits() % kBlockBits == 0 &&
                                 pattern.run_bits == run.elements * pattern.element_bits;
    if (run.repeats || has_legal_pitch) row_ = std::min(row_, run.elements);
  }
}

ByOperand RowRule::needed_row_bits(const ByOperand& padded_row_bits) const {
  std::int64_t row = row_;
  for (std::size_t i = 0; i < kMostOperands; ++i) {
    if (!binds(i) || padded_row_bits[i] == 0) continue;
    const std::int64_t padded = std::max<std::int64_t>(padded_row_bits[i] / element_bits_[i], 1);
    row = std::min({row, padded, runs_[i]});
  }
  ByOperand needed{};
  if (row == 0 || elements_ % row != 0) return needed;
  for (std::size_t i = 0; i < kMostOperands; ++i) {
    const std::int64_t bits = row * element_bits_[i];
    if (runs_[i] > row && bits % kBlockBits != 0) needed[i] = bits;
  }
  return needed;
}

}  // namespace tilecast
