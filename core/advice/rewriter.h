// Builds a changed copy of a Program, and keeps its types, forms and storages consistent.
#pragma once

#include <map>
#include <vector>

#include "core/chip/chip_spec.h"
#include "isa/intern_table.h"
#include "isa/program.h"

namespace tilecast {

// Throws unless the change suits the program.
void require_suited(bool condition);

// One instruction, free to be edited.
struct Step {
  FormId form = 0;
  SiteId site = 0;
  LaneId lane = 0;
  std::vector<OperandRef> refs;
};
Step step_of(const Program& program, InstructionId id);

class Rewriter {
 public:
  Rewriter(const Program& original, const ChipSpec& chip);

  // The form with operands of other types, checked by the rules that recording applies.
  FormId retyped(FormId form, const std::vector<TensorType>& types);
  FormId with_event_id(FormId flag, std::int64_t event_id);

  // Another storage like this one, in no Queue, at the same address if it has one.
  StorageId clone(StorageId storage);
  void retype(StorageId storage, const TensorType& type);
  void widen(StorageId storage, StorageId to_hold);
  // The first address above all given ones in the storage's buffer.
  [[nodiscard]] std::int64_t free_address(StorageId storage) const;
  CoreId core(const std::string& name);
  Program& draft() { return draft_; }

  void emit(const Step& step);
  // Calls `edit` with each instruction's id and step. It emits whatever takes their place.
  template <typename Edit>
  Program rewrite(Edit edit) {
    Step step;
    for (InstructionId id = 0; id < original_->size(); ++id) {
      positions_.push_back(draft_.size());
      read(id, step);
      edit(id, step);
    }
    return finish();
  }

 private:
  void read(InstructionId id, Step& step) const;
  TypeId intern(const TensorType& type);
  void count_uses();
  Program finish();

  const Program* original_;
  const ChipSpec* chip_;
  Program draft_;
  InternTable type_table_;
  std::map<std::vector<std::uint32_t>, FormId> retyped_;  // by form, then types
  std::map<std::pair<FormId, std::int64_t>, FormId> flags_;
  std::vector<InstructionId> positions_;  // of the original's instructions, in the draft
};

std::vector<TensorType> operand_types(const Form& form);

}  // namespace tilecast
