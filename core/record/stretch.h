// What one call of a function recorded, kept so that a like call needs only a copy of it.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/record/recorder.h"

namespace tilecast {

// The tensors of a call: the buffers of its Queues, each Queue's next one first, then the others.
using StretchTensors = std::span<Tensor* const>;

class Stretch {
 public:
  // Watches a call while it records.
  class Capture {
   public:
    Capture(Recorder& recorder, StretchTensors tensors);
    Capture(const Capture&) = delete;
    Capture& operator=(const Capture&) = delete;
    ~Capture();

    // Nothing if the call did something that a copy would leave out.
    [[nodiscard]] std::optional<Stretch> finish() const;
    [[nodiscard]] bool is_argument(StorageId storage) const;

   private:
    struct Before {
      TensorType type;
      std::uint32_t turns;
      std::uint32_t written_turn = 0;
      StorageId storage;
      TypeId largest = 0;
    };

    Recorder& recorder_;
    StretchTensors tensors_;
    std::vector<Before> before_;
    InstructionId begin_;
    StorageId first_storage_;
    std::size_t first_queue_;
    std::size_t other_records_;
  };

  // Adds all that decides what a call on these tensors records, but for where they start.
  static void describe(Recorder& recorder, StretchTensors tensors, std::vector<std::int64_t>& key);

  [[nodiscard]] bool fits(const Recorder& recorder) const {
    return recorder.program_.size() + instructions_.size() <= recorder.max_instructions_;
  }
  [[nodiscard]] bool writes_to(std::size_t argument) const { return is_written_[argument]; }
  // How often the call took this buffer from its Queue.
  [[nodiscard]] std::uint32_t turns_of(std::size_t argument) const { return turns_[argument]; }
  void repeat(Recorder& recorder, StretchTensors tensors);

 private:
  // One storage. Instructions and turns count from the start of the call.
  struct Slot {
    Storage use;
    std::uint32_t argument = kNone;  // kNone: the call made it
    std::uint32_t queue = kNone;     // among those that the call made
    std::int64_t offset_bits = 0;    // of the argument
    std::optional<std::int32_t> written_turn;
    Use first_access = Use::Read;
    // Of the repeat under way.
    StorageId storage = 0;
    std::int64_t shift_bits = 0;
  };

  struct SlotRef {
    std::int64_t offset;
    std::uint32_t slot;
    int element_bits_log2;
  };

  static void bind_argument(Recorder& recorder, Slot& slot, Tensor& tensor);

  std::vector<Instruction> instructions_;  // as on core 0, with the first operand at 0
  std::vector<SlotRef> refs_;
  std::vector<Slot> slots_;  // in the order of first use
  std::vector<Instruction> first_of_sides_;
  std::vector<std::uint32_t> turns_;
  std::vector<bool> is_written_;
  std::uint32_t queue_count_ = 0;
};

}  // namespace tilecast
