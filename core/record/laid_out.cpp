#include "core/record/laid_out.h"

#include <algorithm>

namespace tilecast {

Form LaidOutRecorder::check(const Opcode* opcode, const OperandTypes& types,
                            const Attributes& attributes) const {
  std::array<Tensor, 4> tensors;
  const auto tensor = [&](std::size_t index, const TensorType* type) -> Tensor* {
    if (!type) return nullptr;
    tensors[index] = {.type = *type, .is_view = true};
    return &tensors[index];
  };
  return recorder_.build_form({.opcode = opcode,
                               .x = tensor(0, types.x),
                               .y = tensor(1, types.y),
                               .extra = tensor(2, types.extra),
                               .out = tensor(3, types.out),
                               .attributes = attributes});
}

FormId LaidOutRecorder::add_form(Form form, std::span<const TensorType> bytes_of_operands) {
  form.is_laid_out = true;
  const FormId id = recorder_.add_form(std::move(form));
  std::vector<Operand>& operands = recorder_.program_.forms[id].operands;
  for (std::size_t i = 0; i < operands.size(); ++i)
    operands[i].type_id = recorder_.intern(bytes_of_operands[i]);
  return id;
}

const Pattern& LaidOutRecorder::pattern_of(FormId form, std::size_t operand) const {
  return recorder_.types_[recorder_.program_.forms[form].operands[operand].type_id]->pattern;
}

StorageId LaidOutRecorder::add_storage(Memory memory, SiteId site) {
  Program& program = recorder_.program_;
  const auto id = static_cast<StorageId>(program.storages.size());
  program.storages.push_back(
      {.site = site, .core = recorder_.core_, .memory = memory, .ready = true});
  set_size(id, 1);
  return id;
}

StorageId LaidOutRecorder::buffer(Memory memory) {
  const auto [entry, is_new] = recorder_.whole_buffers_.try_emplace({recorder_.core_, memory}, 0);
  if (!is_new) return entry->second;
  entry->second = add_storage(memory, 0);
  if (!is_register(memory)) recorder_.program_.given_addresses[entry->second] = 0;
  return entry->second;
}

StorageId LaidOutRecorder::add_allocation(std::int64_t size_bytes, SiteId site) {
  const StorageId id = add_storage(Memory::GM, site);
  set_size(id, size_bytes);
  return id;
}

void LaidOutRecorder::set_size(StorageId storage, std::int64_t size_bytes) {
  TensorType type{.memory = recorder_.program_.storages[storage].memory,
                  .dtype = DType::UINT8,
                  .format = Format::ND};
  type.set_shape(std::array{std::max<std::int64_t>(size_bytes, 1)});
  recorder_.widen(recorder_.program_.storages[storage], recorder_.intern(type));
}

void LaidOutRecorder::set_l2(StorageId storage, L2Policy policy) {
  recorder_.program_.storages[storage].l2 = policy;
}

void LaidOutRecorder::record(FormId form_id, SiteId site, std::span<const OperandRef> refs) {
  Program& program = recorder_.program_;
  const Form& form = program.forms[form_id];
  const InstructionId id = program.size();
  recorder_.begin_instruction(form_id, site, form.pipe);
  for (std::size_t i = 0; i < refs.size(); ++i) {
    Storage& storage = program.storages[refs[i].storage];
    if (storage.first_use == kNone) {
      storage.first_use = id;
      storage.core = recorder_.core_;
    }
    storage.last_use = id;
    storage.pipes |= static_cast<std::uint16_t>(1U << index_of(form.pipe));
    storage.on_many_cores |= storage.core != recorder_.core_;
    if (writes(form.operands[i].use)) storage.last_write = id;
    program.operand_refs.push_back(refs[i]);
  }
}

void LaidOutRecorder::add_finding(Finding finding) {
  Findings& findings = recorder_.program_.findings;
  const bool is_known = std::ranges::any_of(findings, [&](const Finding& known) {
    return known.kind == finding.kind && known.site.line == finding.site.line &&
           known.site.file == finding.site.file;
  });
  if (!is_known) findings.push_back(std::move(finding));
}

std::uint32_t LaidOutRecorder::add_cut(BufferCut cut) {
  Program& program = recorder_.program_;
  cut.position = program.size();
  program.cuts.push_back(cut);
  return static_cast<std::uint32_t>(program.cuts.size() - 1);
}

void LaidOutRecorder::add_turn(BufferTurn turn) {
  turn.position = recorder_.program_.size();
  recorder_.program_.turns.push_back(turn);
}

void LaidOutRecorder::append(const Program& other, std::span<const SiteId> sites,
                             std::span<StorageId> allocations) {
  Program& program = recorder_.program_;
  const CoreId outer_core = recorder_.core_;
  std::vector<CoreId> cores{0};
  for (std::size_t core = 1; core < other.cores.size(); ++core)
    cores.push_back(recorder_.find_core(other.cores[core].name));

  for (StorageId id = 0; id < other.storages.size(); ++id) {
    const Storage& storage = other.storages[id];
    recorder_.core_ = cores[storage.core];
    if (storage.memory != Memory::GM) {
      allocations[id] = buffer(storage.memory);
    } else if (allocations[id] == kNone) {
      allocations[id] = add_allocation(1, sites[storage.site]);
    }
    if (storage.l2 != L2Policy::Default) set_l2(allocations[id], storage.l2);
    set_size(allocations[id], other.types[storage.type].type.size_bytes());
  }

  std::vector<FormId> forms;
  for (Form form : other.forms) {
    std::vector<TensorType> bytes;
    bytes.reserve(form.operands.size());
    for (const Operand& operand : form.operands) bytes.push_back(other.types[operand.type_id].type);
    form.route.peer_core = cores[form.route.peer_core];
    forms.push_back(add_form(std::move(form), bytes));
  }

  for (Tag tag : other.tags) {
    tag.instruction += program.size();
    program.tags.push_back(tag);
  }
  for (BufferTurn turn : other.turns) {
    turn.position += program.size();
    turn.cut += static_cast<std::uint32_t>(program.cuts.size());
    program.turns.push_back(turn);
  }
  for (BufferCut cut : other.cuts) {
    cut.position += program.size();
    cut.storage = allocations[cut.storage];
    cut.site = sites[cut.site];
    program.cuts.push_back(cut);
  }
  recorder_.make_room(other.size());
  for (InstructionId id = 0; id < other.size(); ++id) {
    const Instruction& instruction = other.instructions[id];
    std::array<OperandRef, 4> refs;
    const std::span<const OperandRef> given = other.refs_of(id);
    for (std::size_t i = 0; i < given.size(); ++i)
      refs[i] = {allocations[given[i].storage], given[i].offset};
    recorder_.core_ = cores[core_of(instruction.lane)];
    record(forms[instruction.form], sites[instruction.site], std::span(refs).first(given.size()));
  }
  recorder_.core_ = outer_core;

  for (Finding finding : other.findings) {
    const auto site = std::ranges::find(other.sites, finding.site.file, &Site::file);
    finding.site = program.sites[sites[site - other.sites.begin()]];
    add_finding(std::move(finding));
  }
}

}  // namespace tilecast
