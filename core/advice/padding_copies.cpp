// A library copies ragged operands into aligned rows, in a phase of its own. With operands that
// are aligned already, that phase goes.
#include <algorithm>

#include "core/advice/changes.h"
#include "core/advice/rewriter.h"

namespace tilecast {
namespace {

using Copies = std::map<StorageId, StorageId>;  // each padded tensor's ragged original

const TensorType& type_of(const Program& program, StorageId storage) {
  return program.types[program.storages[storage].type].type;
}

// Empty unless the phase does nothing else.
Copies copies_in(const Subject& subject, const Phase& phase) {
  const Program& program = subject.program;
  Copies copies;
  std::map<StorageId, StorageId> loaded_from;
  for (InstructionId id = phase.begin; id < phase.end; ++id) {
    const Form& form = program.form_of(id);
    if (form.operands.empty()) continue;
    if (!subject.is_library(id) || !form.touches_gm() || form.side != kVectorSide) return {};
    const StorageId source = program.refs_of(id).front().storage;
    const StorageId target = program.refs_of(id).back().storage;
    if (form.source().memory == Memory::GM) {
      loaded_from[target] = source;
    } else if (!loaded_from.contains(source) ||
               copies.try_emplace(target, loaded_from[source]).first->second !=
                   loaded_from[source]) {
      return {};
    }
  }
  for (const auto& [copy, original] : copies) {
    const TensorType& padded = type_of(program, copy);
    const TensorType& ragged = type_of(program, original);
    const Storage& storage = program.storages[copy];
    const bool pads =
        padded.format == Format::ND && padded.last_dim() > ragged.last_dim() &&
        padded.elements() / padded.last_dim() == ragged.elements() / ragged.last_dim();
    const bool is_workspace = storage.last_write < phase.end && storage.last_use >= phase.end &&
                              subject.op_of(storage.last_use) == phase.op;
    const bool is_used_only_here = program.storages[original].first_use >= phase.begin &&
                                   program.storages[original].last_use < phase.end;
    if (!pads || !is_workspace || !is_used_only_here) return {};
  }
  return copies;
}

Program without_copies(const Subject& subject, const Phase& phase, const Copies& copies) {
  Rewriter rewriter(subject.program, subject.chip);
  for (const auto& [copy, original] : copies) {
    Storage& storage = rewriter.draft().storages[copy];
    storage.ready = true;
    storage.l2 = subject.program.storages[original].l2;
  }
  Program changed = rewriter.rewrite([&](InstructionId id, const Step& step) {
    if (id < phase.begin || id >= phase.end) rewriter.emit(step);
  });
  std::erase_if(changed.phases,
                [&](const Phase& each) { return each.begin == each.end && each.op == phase.op; });
  return changed;
}

}  // namespace

void propose_no_padding_copies(const Subject& subject, Changes& changes) {
  const Program& program = subject.program;
  for (const Phase& phase : program.phases) {
    const Copies copies = copies_in(subject, phase);
    if (copies.empty()) continue;
    std::string list;
    double bytes = 0;
    for (const auto& [copy, original] : copies) {
      const TensorType& ragged = type_of(program, original);
      append_item(list, concat("make the rows of the GM tensor ", shape_text(ragged), ' ',
                               type_of(program, copy).last_dim(),
                               " elements wide and use the first ", ragged.last_dim()));
      bytes += static_cast<double>(ragged.size_bytes());
    }
    const InstructionId first_load = program.storages[copies.begin()->second].first_use;
    changes.push_back(
        {.kind = "align",
         .site = program.instructions[first_load].site,
         .op = phase.op,
         .text = "Align rows, so that this kernel need not copy them first: " + list,
         .weight = bytes,
         .apply = [&subject, phase, copies] { return without_copies(subject, phase, copies); }});
  }
}

}  // namespace tilecast
