// The ring (next-fit) allocator of one on-chip buffer.
#pragma once

#include <deque>
#include <vector>

#include "isa/program.h"

namespace tilecast {

// One buffer of one core. Tensors are placed in program order, round a ring, so that the memory
// reused is the memory that has been free the longest.
class BufferRing {
 public:
  struct Occupant {
    StorageId storage;
    bool is_gone;  // none of its memory is left to take over
  };

  // `lasts` gives each storage's last use. Memory below `reserved_bytes` is for given addresses.
  BufferRing(std::int64_t size_bytes, std::int64_t reserved_bytes,
             const BigVector<InstructionId>& lasts);

  // Needs that many bytes to be free. Returns the address, and adds the previous occupants.
  std::int64_t place(StorageId storage, std::int64_t size_bytes, InstructionId now,
                     std::vector<Occupant>& previous);
  // Takes nothing, but adds every tensor that has finished.
  void list_finished(InstructionId now, std::vector<Occupant>& previous) const;
  // Tensors that repacking has moved since this was last cleared, with their new addresses.
  std::vector<std::pair<StorageId, std::int64_t>> moves;

 private:
  struct Segment {
    std::int64_t address;
    std::int64_t size_bytes;
    StorageId storage;  // kNone: never used
  };

  [[nodiscard]] bool is_live(const Segment& segment, InstructionId now) const {
    return segment.storage != kNone && (*lasts_)[segment.storage] >= now;
  }
  bool turn_to_gap(std::int64_t size_bytes, InstructionId now);
  void repack(InstructionId now);

  std::int64_t base_;
  const BigVector<InstructionId>* lasts_;
  std::deque<Segment> segments_;  // they tile the ring, starting at the cursor
};

}  // namespace tilecast
