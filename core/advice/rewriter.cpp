#include "core/advice/rewriter.h"

#include <algorithm>

#include "core/chip/chip_rules.h"
#include "core/link/placement.h"
#include "isa/rules.h"

namespace tilecast {

void require_suited(bool condition) {
  if (!condition) fail(ErrorKind::Usage, "the change does not suit this program");
}

Step step_of(const Program& program, InstructionId id) {
  const Instruction& instruction = program.instructions[id];
  const std::span<const OperandRef> refs = program.refs_of(id);
  return {instruction.form, instruction.site, instruction.lane, {refs.begin(), refs.end()}};
}

std::vector<TensorType> operand_types(const Form& form) {
  std::vector<TensorType> types;
  types.reserve(form.operands.size());
  for (const Operand& operand : form.operands) types.push_back(operand.type);
  return types;
}

Rewriter::Rewriter(const Program& original, const ChipSpec& chip)
    : original_(&original), chip_(&chip), draft_(original) {
  draft_.instructions.clear();
  draft_.operand_refs.clear();
  draft_.dumps.clear();
  draft_.cuts.clear();
  draft_.turns.clear();
  for (TypeId id = 1; id < draft_.types.size(); ++id)
    type_table_.add(hash_of(draft_.types[id].type), id);
}

TypeId Rewriter::intern(const TensorType& type) {
  const std::uint64_t hash = hash_of(type);
  TypeId id =
      type_table_.find(hash, [&](TypeId known) { return draft_.types[known].type == type; });
  if (id == kNone) {
    id = static_cast<TypeId>(draft_.types.size());
    draft_.types.push_back({type, pattern_of(type), footprint_bytes(type)});
    type_table_.add(hash, id);
  }
  return id;
}

FormId Rewriter::retyped(FormId form_id, const std::vector<TensorType>& types) {
  std::vector<std::uint32_t> key{form_id};
  for (const TensorType& type : types) key.push_back(intern(type));
  if (const auto known = retyped_.find(key); known != retyped_.end()) return known->second;

  const Form& old = draft_.forms[form_id];
  require_suited(old.kind == Kind::Transfer || (old.kind == Kind::Compute && !old.is_matmul()));
  std::array<const TensorType*, 4> by_role{};
  for (std::size_t i = 0; i < types.size(); ++i)
    by_role[index_of(old.operands[i].role)] = &types[i];
  require_suited(by_role[index_of(Role::X)] != nullptr);
  const OperandTypes given{by_role[0], by_role[1], by_role[2], by_role[3]};
  Form form = old.kind == Kind::Transfer ? transfer_form(given, old.attributes)
                                         : vector_form(*old.opcode, given, old.attributes);
  form.pipe = old.pipe;
  require_suited(form.operands.size() == types.size());
  for (std::size_t i = 0; i < types.size(); ++i) {
    Operand& operand = form.operands[i];
    require_suited(std::ranges::equal(operand.type.dims(), types[i].dims()));
    operand.type_id = intern(operand.type);
  }
  if (form.target() == old.target()) form.result = old.result;
  form.result_id = intern(form.result);
  check_on_chip(*chip_, form);
  draft_.forms.push_back(std::move(form));
  return retyped_[key] = static_cast<FormId>(draft_.forms.size() - 1);
}

FormId Rewriter::with_event_id(FormId flag, std::int64_t event_id) {
  const auto [entry, is_new] = flags_.try_emplace({flag, event_id}, draft_.forms.size());
  if (is_new) {
    Form form = draft_.forms[flag];
    form.attributes.count = event_id;
    draft_.forms.push_back(std::move(form));
  }
  return entry->second;
}

StorageId Rewriter::clone(StorageId storage) {
  const auto id = static_cast<StorageId>(draft_.storages.size());
  const Storage copy = draft_.storages[storage];
  draft_.storages.push_back(copy);
  if (draft_.given_addresses.contains(storage))
    draft_.given_addresses.emplace(id, draft_.given_addresses.at(storage));
  return id;
}

void Rewriter::retype(StorageId storage, const TensorType& type) {
  draft_.storages[storage].type = intern(type);
}

void Rewriter::widen(StorageId storage, StorageId to_hold) {
  TypeId& type = draft_.storages[storage].type;
  const TypeId other = draft_.storages[to_hold].type;
  if (draft_.types[other].footprint_bytes > draft_.types[type].footprint_bytes) type = other;
}

std::int64_t Rewriter::free_address(StorageId storage) const {
  const Storage& like = draft_.storages[storage];
  std::int64_t top = 0;
  for (const auto& [id, address] : draft_.given_addresses) {
    const Storage& other = draft_.storages[id];
    if (other.core == like.core && other.memory == like.memory)
      top = std::max(top, address + aligned_bytes(draft_, *chip_, id));
  }
  return top;
}

CoreId Rewriter::core(const std::string& name) {
  const CoreInfo wanted = core_named(*chip_, name);
  for (std::size_t id = 0; id < draft_.cores.size(); ++id) {
    if (same_core(*chip_, wanted, draft_.cores[id])) return static_cast<CoreId>(id);
  }
  draft_.cores.push_back(wanted);
  return static_cast<CoreId>(draft_.cores.size() - 1);
}

void Rewriter::read(InstructionId id, Step& step) const {
  const Instruction& instruction = original_->instructions[id];
  const std::span<const OperandRef> refs = original_->refs_of(id);
  step.form = instruction.form;
  step.site = instruction.site;
  step.lane = instruction.lane;
  step.refs.assign(refs.begin(), refs.end());
}

void Rewriter::emit(const Step& step) {
  draft_.instructions.push_back(
      {step.form, step.site, static_cast<std::uint32_t>(draft_.operand_refs.size()), step.lane});
  for (const OperandRef& ref : step.refs) draft_.operand_refs.push_back(ref);
}

void Rewriter::count_uses() {
  for (Storage& storage : draft_.storages) {
    storage.first_use = storage.last_write = kNone;
    storage.last_use = storage.pipes = 0;
    storage.on_many_cores = false;
  }
  for (CoreInfo& core : draft_.cores) {
    core.is_used = false;
    core.sides_used = kEitherSide;
  }
  for (InstructionId id = 0; id < draft_.size(); ++id) {
    const Form& form = draft_.form_of(id);
    const LaneId lane = draft_.instructions[id].lane;
    CoreInfo& core = draft_.cores[core_of(lane)];
    core.is_used = true;
    core.sides_used |= form.side;
    const std::span<const OperandRef> refs = draft_.refs_of(id);
    for (std::size_t i = 0; i < refs.size(); ++i) {
      Storage& storage = draft_.storages[refs[i].storage];
      if (storage.first_use == kNone) {
        storage.first_use = id;
        if (storage.memory == Memory::GM) storage.core = core_of(lane);
      }
      storage.last_use = id;
      storage.pipes |= static_cast<std::uint16_t>(1U << index_of(pipe_of(lane)));
      storage.on_many_cores |= storage.core != core_of(lane);
      if (writes(form.operands[i].use)) storage.last_write = id;
    }
  }
}

Program Rewriter::finish() {
  positions_.push_back(draft_.size());
  const auto move_range = [&](auto& range) {
    range.begin = positions_[range.begin];
    range.end = positions_[range.end];
  };
  std::ranges::for_each(draft_.phases, move_range);
  std::ranges::for_each(draft_.vector_scopes, move_range);
  for (Tag& tag : draft_.tags) {
    require_suited(positions_[tag.instruction + 1] == positions_[tag.instruction] + 1);
    tag.instruction = positions_[tag.instruction];
  }
  count_uses();
  const auto is_unused = [&](StorageId id) { return draft_.storages[id].first_use == kNone; };
  std::erase_if(draft_.given_addresses, [&](const auto& entry) { return is_unused(entry.first); });
  for (std::vector<StorageId>& queue : draft_.queues) std::erase_if(queue, is_unused);
  std::erase_if(draft_.queues, [](const auto& queue) { return queue.empty(); });
  return std::move(draft_);
}

}  // namespace tilecast
