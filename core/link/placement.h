// Gives on-chip tensors their addresses, and says whose memory each one takes over.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "core/chip/chip_spec.h"
#include "core/link/buffer_ring.h"
#include "core/link/padding.h"
#include "isa/program.h"

namespace tilecast {

struct BufferUse {
  CoreId core = 0;
  Memory memory = Memory::UB;
  std::int64_t peak_bytes = 0;  // of tensors live at once in program order
  int depth = 0;                // filled in by the analysis
};

struct Placement {
  std::vector<BufferUse> buffers;
  Findings overflows;                        // one for each kind of buffer that overflowed
  std::vector<std::int64_t> dump_addresses;  // of each dumped storage; -1 if it has none
  Padding padding;
};

// What a storage takes of its buffer. Without `padding`, its rows count as dense.
std::int64_t aligned_bytes(const Program& program, const ChipSpec& chip, StorageId storage,
                           const Padding& padding = {});

// Walks the program beside the linker.
class Placer {
 public:
  Placer(const Program& program, const ChipSpec& chip);

  // At a tensor's first use. The result is valid until the next call.
  const std::vector<BufferRing::Occupant>& place(StorageId storage, InstructionId now);
  // Call for each operand at its last use, then once for the instruction.
  void release(StorageId storage, InstructionId now);
  void finish_instruction(InstructionId now) {
    if (now >= next_event_) handle_events(now);
  }
  // Whether place() will one day name this storage as gone, once it has finished.
  [[nodiscard]] bool hands_over(StorageId storage) const;
  Placement take_result();

 private:
  struct Buffer {
    std::optional<BufferRing> ring;
    std::int64_t reserved_bytes = 0;
    std::int64_t live_bytes = 0;  // without tensors at given addresses
    std::int64_t peak_bytes = 0;
    InstructionId peak_at = 0;
    std::vector<StorageId> pinned;
    std::deque<StorageId> spilled;

    // Returns the bytes needed now.
    std::int64_t note_peak(InstructionId now) {
      const std::int64_t needed = reserved_bytes + live_bytes;
      if (needed > peak_bytes) {
        peak_bytes = needed;
        peak_at = now;
      }
      return needed;
    }
  };

  Buffer& buffer_of(StorageId storage);
  [[nodiscard]] std::int64_t bytes_of(StorageId storage) const {
    return std::max(bytes_by_type_[program_->storages[storage].type],
                    result_.padding.bytes_of(storage));
  }
  void free_bytes(StorageId storage);
  void handle_events(InstructionId now);
  void place_pinned(Buffer& buffer, StorageId storage, InstructionId now);
  void spill(Buffer& buffer, StorageId storage, InstructionId now);
  void report_overflows();
  void report_overflow(const BufferUse& use, InstructionId peak_at);

  const Program* program_;
  const ChipSpec* chip_;
  std::vector<std::int64_t> bytes_by_type_;  // aligned
  BigVector<InstructionId> lasts_;
  std::vector<Buffer> buffers_;  // by core, then memory
  std::vector<BufferRing::Occupant> previous_;
  std::vector<std::pair<InstructionId, StorageId>> late_releases_;  // Queue buffers, latest first
  std::map<StorageId, std::int64_t> dumped_addresses_;
  InstructionId next_event_ = 0;
  Placement result_;
};

}  // namespace tilecast
