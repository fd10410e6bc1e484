// A strided load pads its rows. Any other tensor is padded if an instruction needs it so and its
// producer can do it. That need spreads both ways through elementwise instructions.
#include "core/link/padding.h"

#include <algorithm>
#include <limits>

#include "core/link/rows.h"

namespace tilecast {
namespace {

constexpr std::int64_t kNoEnd = std::numeric_limits<std::int64_t>::max();

// `elements` as a row of the output, in bits; 0 if such rows need no padding.
std::int64_t ragged_bits(const Form& form, std::int64_t elements) {
  const std::int64_t bits = elements * bits_of(form.target().dtype);
  return bits % kBlockBits == 0 ? 0 : bits;
}

// The padded rows that a load from GM writes whatever follows; 0 if it writes none.
std::int64_t loaded_row_bits(const Program& program, const LayoutRules& rules, const Form& form) {
  if (form.kind != Kind::Transfer || form.is_empty || form.source().memory != Memory::GM) return 0;
  if (form.is_laid_out) return 0;
  const TensorType& target = form.target();
  if (target.memory != Memory::UB || is_fractal(target.format)) return 0;
  if (form.attributes.packed && rules.has_compact_copy) return 0;
  if (!target.is_contiguous()) {
    const bool has_rows = target.rank >= 2 && target.strides[target.rank - 1] == 1;
    return has_rows ? ragged_bits(form, std::abs(target.strides[target.rank - 2])) : 0;
  }
  if (form.attributes.has_pad)
    return target.elements() > target.last_dim() ? ragged_bits(form, target.last_dim()) : 0;
  const Pattern& source = program.types[form.operands.front().type_id].pattern;
  return source.rank == 0 ? 0 : ragged_bits(form, source.run_bits / source.element_bits);
}

// Whether a real kernel could make this instruction leave gaps between the rows that it writes.
bool can_pad(const LayoutRules& rules, const Form& form) {
  if (form.kind == Kind::Transfer)
    return form.source().memory != Memory::GM ||
           (rules.has_unaligned_copy && !form.attributes.packed);
  if (form.kind != Kind::Compute) return true;
  const Kernel kernel = form.opcode->kernel;
  return kernel != Kernel::Sort && kernel != Kernel::MergeSort && kernel != Kernel::Compact &&
         kernel != Kernel::Transpose && kernel != Kernel::GatherBlocks;
}

bool has_rows_of(const TensorType& type, std::int64_t row_bits) {
  return type.rank >= 2 && type.last_dim() * bits_of(type.dtype) == row_bits;
}

// What a storage needs so that the rows of this region have their gaps.
std::int64_t padded_bytes(const TensorType& whole, const Region& region, std::int64_t row_bits) {
  const std::int64_t pitch_bytes = round_up(row_bits, kBlockBits) / 8;
  if (has_rows_of(whole, row_bits)) return whole.elements() / whole.last_dim() * pitch_bytes;
  return (region.begin_bit / 8) + (ceil_div(region.pattern->extent_bits, row_bits) * pitch_bytes);
}

// What a storage holds until it is filled anew: dense rows in one turn, padded ones in the next.
struct Turn {
  std::int64_t row_bits = 0;
  std::int64_t begin_bit = kNoEnd;  // of the padded part, where slices share a flat buffer
  std::int64_t end_bit = 0;
  std::int64_t dense_bits = 0;  // the longest run whose producer cannot pad
  std::uint32_t last_link = kNone;
  bool is_sliced = false;  // written through slices
  bool is_read = false;
};

class Solver {
 public:
  Solver(const Program& program, const std::vector<RowRule>& rules,
         std::vector<std::int64_t>& bytes)
      : program_(program),
        rules_(rules),
        bytes_(bytes),
        turns_(1),
        current_(program.storages.size()),
        turn_of_(program.operand_refs.size()) {}

  // Call in program order. Returns false if a load's padded rows do not line up with its tensor.
  bool add(InstructionId id, std::int64_t loaded_bits, bool can_pad) {
    const Instruction& instruction = program_.instructions[id];
    const Form& form = program_.forms[instruction.form];
    const std::span<const OperandRef> refs = program_.refs_of(id);
    for (std::size_t i = 0; i < refs.size(); ++i) {
      const Operand& operand = form.operands[i];
      if (operand.type.memory != Memory::UB) continue;
      std::uint32_t& current = current_[refs[i].storage];
      if (current == 0 || (operand.use == Use::Write && starts_turn(form, refs, loaded_bits))) {
        current = static_cast<std::uint32_t>(turns_.size());
        turns_.emplace_back();
      }
      turn_of_[instruction.first_operand + i] = current;
      Turn& turn = turns_[current];
      if (rules_[instruction.form].binds(i)) {
        links_.push_back({id, turn.last_link});
        turn.last_link = static_cast<std::uint32_t>(links_.size() - 1);
      }
      turn.is_read |= operand.use != Use::Write;
      if (!writes(operand.use)) continue;
      turn.is_sliced |= form.attributes.into_view;
      const Region region = program_.region_of(operand, refs[i]);
      if (loaded_bits != 0) {
        if (region.begin_bit % loaded_bits != 0) return false;
        pad(turn, refs[i].storage, region, loaded_bits);
      } else if (!can_pad) {
        turn.dense_bits = std::max(turn.dense_bits, region.pattern->run_bits);
      }
    }
    return true;
  }

  void solve(InstructionId id) {
    pending_.push_back(id);
    while (!pending_.empty()) {
      const InstructionId next = pending_.back();
      pending_.pop_back();
      meet_needs(next);
    }
  }

  [[nodiscard]] std::int64_t row_bits_of(InstructionId id, std::size_t operand) const {
    const Turn& turn = turns_[turn_of_[program_.instructions[id].first_operand + operand]];
    if (turn.row_bits == 0) return 0;
    const Region region = region_of(id, operand);
    return region.begin_bit < turn.end_bit && turn.begin_bit < region.end_bit() ? turn.row_bits : 0;
  }

 private:
  // An instruction that minds a turn's rows.
  struct Link {
    InstructionId instruction;
    std::uint32_t previous;
  };

  [[nodiscard]] const TensorType& whole_of(StorageId storage) const {
    return program_.types[program_.storages[storage].type].type;
  }
  [[nodiscard]] Region region_of(InstructionId id, std::size_t operand) const {
    return program_.region_of(program_.form_of(id).operands[operand],
                              program_.refs_of(id)[operand]);
  }

  [[nodiscard]] bool starts_turn(const Form& form, std::span<const OperandRef> refs,
                                 std::int64_t loaded_bits) const {
    if (form.kind == Kind::Custom) return false;
    if (!form.attributes.into_view) return true;
    const OperandRef& out = refs.back();
    const Turn& turn = turns_[current_[out.storage]];
    if (loaded_bits != 0 && turn.row_bits != 0 && loaded_bits != turn.row_bits)
      return out.offset * bits_of(form.target().dtype) % loaded_bits == 0;
    // A flat buffer is filled from its start again, perhaps with other rows.
    return out.offset == 0 && turn.is_read && whole_of(out.storage).rank == 1 &&
           std::ranges::count(refs, out.storage, &OperandRef::storage) == 1;
  }

  void pad(Turn& turn, StorageId storage, const Region& region, std::int64_t row_bits) {
    const TensorType& whole = whole_of(storage);
    const bool is_all = !turn.is_sliced || has_rows_of(whole, row_bits);
    turn.row_bits = row_bits;
    turn.begin_bit = is_all ? 0 : std::min(turn.begin_bit, region.begin_bit);
    turn.end_bit = is_all ? kNoEnd : std::max(turn.end_bit, region.end_bit());
    bytes_[storage] = std::max(bytes_[storage], padded_bytes(whole, region, row_bits));
  }

  // Rows only ever get shorter, so the search ends.
  static bool can_take(const Turn& turn, const Region& region, std::int64_t row_bits) {
    const auto keeps_rows = [&](const Pattern::Axis& axis) {
      return axis.stride_bits % row_bits == 0;
    };
    return turn.row_bits % row_bits == 0 && turn.dense_bits <= row_bits &&
           region.begin_bit % row_bits == 0 &&
           std::ranges::all_of(region.pattern->axes, keeps_rows);
  }

  void meet_needs(InstructionId id) {
    const Instruction& instruction = program_.instructions[id];
    const RowRule& rule = rules_[instruction.form];
    ByOperand padded{};
    for (std::size_t i = 0; i < kMostOperands; ++i) {
      if (rule.binds(i)) padded[i] = row_bits_of(id, i);
    }
    const ByOperand needed = rule.needed_row_bits(padded);
    for (std::size_t i = 0; i < kMostOperands; ++i) {
      if (needed[i] == 0) continue;
      Turn& turn = turns_[turn_of_[instruction.first_operand + i]];
      const Region region = region_of(id, i);
      if (!can_take(turn, region, needed[i])) continue;
      const bool is_news = turn.row_bits != needed[i];
      pad(turn, program_.refs_of(id)[i].storage, region, needed[i]);
      if (!is_news) continue;
      for (std::uint32_t link = turn.last_link; link != kNone; link = links_[link].previous)
        pending_.push_back(links_[link].instruction);
    }
  }

  const Program& program_;
  const std::vector<RowRule>& rules_;   // by form
  std::vector<std::int64_t>& bytes_;    // by storage
  std::vector<Turn> turns_;             // the first stands for all outside UB
  std::vector<std::uint32_t> current_;  // by storage
  std::vector<std::uint32_t> turn_of_;  // by operand
  std::vector<Link> links_;
  std::vector<InstructionId> pending_;
};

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
  std::vector<RowRule> rules;
  std::vector<std::int64_t> loaded_bits;
  bool may_pad = false;
  for (const Form& form : program.forms) {
    rules.emplace_back(program, *chip.layout_rules, form);
    loaded_bits.push_back(loaded_row_bits(program, *chip.layout_rules, form));
    may_pad |= loaded_bits.back() != 0 || rules.back().needs_padding();
  }
  if (!may_pad) return;

  bytes_.resize(program.storages.size());
  row_bits_.resize(program.operand_refs.size());
  Solver solver(program, rules, bytes_);
  for (InstructionId id = 0; id < program.size(); ++id) {
    const Form& form = program.form_of(id);
    const std::int64_t bits = loaded_bits[program.instructions[id].form];
    if (!solver.add(id, bits, can_pad(*chip.layout_rules, form)))
      grow(program, form, program.refs_of(id).back(), bits);
  }
  for (InstructionId id = 0; id < program.size(); ++id) solver.solve(id);
  for (InstructionId id = 0; id < program.size(); ++id) {
    for (std::size_t i = 0; i < program.refs_of(id).size(); ++i)
      row_bits_[program.instructions[id].first_operand + i] = solver.row_bits_of(id, i);
  }
}

void Padding::grow(const Program& program, const Form& form, const OperandRef& out,
                   std::int64_t row_bits) {
  const TensorType& whole = program.types[program.storages[out.storage].type].type;
  const Region region = program.region_of(form.operands.back(), out);
  bytes_[out.storage] = std::max(bytes_[out.storage], padded_bytes(whole, region, row_bits));
}

}  // namespace tilecast
