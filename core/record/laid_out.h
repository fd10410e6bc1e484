// Records instructions whose operands are real addresses, as those of Ascend C are.
#pragma once

#include <optional>
#include <span>

#include "core/record/recorder.h"
#include "isa/rules.h"

namespace tilecast {

// A whole buffer of one core is one storage at address 0, and so is each allocation in GM. A
// form's operands keep the shapes that rules and costs need, but their type ids give the bytes.
class LaidOutRecorder {
 public:
  explicit LaidOutRecorder(Recorder& recorder) : recorder_(recorder) {}

  // Checks the call against the rules and the chip. No opcode: a transfer or a scalar access.
  [[nodiscard]] Form check(const Opcode* opcode, const OperandTypes& types,
                           const Attributes& attributes) const;
  FormId add_form(Form form, std::span<const TensorType> bytes_of_operands);
  [[nodiscard]] const Pattern& pattern_of(FormId form, std::size_t operand) const;

  StorageId buffer(Memory memory);  // of the current core
  StorageId add_allocation(std::int64_t size_bytes, SiteId site);
  void set_size(StorageId storage, std::int64_t size_bytes);
  void set_l2(StorageId storage, L2Policy policy);
  void record(FormId form, SiteId site, std::span<const OperandRef> refs);
  void add_finding(Finding finding);
  std::uint32_t add_cut(BufferCut cut);
  void add_turn(BufferTurn turn);

  // Appends a finished program of such instructions. `sites` replace its own. `allocations` holds,
  // for each of its storages, the one here that is the same memory, or kNone; new ones are filled
  // in.
  void append(const Program& other, std::span<const SiteId> sites,
              std::span<StorageId> allocations);

 private:
  StorageId add_storage(Memory memory, SiteId site);

  Recorder& recorder_;
};

}  // namespace tilecast
