#include "core/link/buffer_ring.h"

#include <algorithm>

namespace tilecast {

BufferRing::BufferRing(std::int64_t size_bytes, std::int64_t reserved_bytes,
                       const BigVector<InstructionId>& lasts)
    : base_(reserved_bytes), lasts_(&lasts) {
  if (size_bytes > reserved_bytes)
    segments_.push_back({reserved_bytes, size_bytes - reserved_bytes, kNone});
}

// Moves the cursor to the next run of free segments that is long enough.
bool BufferRing::turn_to_gap(std::int64_t size_bytes, InstructionId now) {
  for (std::size_t passed = 0; passed < segments_.size();) {
    std::int64_t free_bytes = 0;
    std::size_t length = 0;
    for (const Segment& segment : segments_) {
      if (length > 0 && segment.address == base_) break;  // the ring's seam
      ++length;
      if (is_live(segment, now)) break;
      free_bytes += segment.size_bytes;
      if (free_bytes >= size_bytes) return true;
    }
    for (passed += length; length > 0; --length) {
      segments_.push_back(segments_.front());
      segments_.pop_front();
    }
  }
  return false;
}

// As if the live tensors had been placed side by side from the start. Free memory keeps its last
// occupant, so that the buffer is never fuller than its size at any time.
void BufferRing::repack(InstructionId now) {
  std::ranges::stable_partition(segments_,
                                [&](const Segment& segment) { return !is_live(segment, now); });
  std::int64_t address = base_;
  for (Segment& segment : segments_) {
    segment.address = address;
    address += segment.size_bytes;
    if (is_live(segment, now)) moves.emplace_back(segment.storage, segment.address);
  }
}

std::int64_t BufferRing::place(StorageId storage, std::int64_t size_bytes, InstructionId now,
                               std::vector<Occupant>& previous) {
  if (!turn_to_gap(size_bytes, now)) repack(now);
  const std::int64_t address = segments_.front().address;
  for (std::int64_t needed = size_bytes; needed > 0;) {
    Segment& segment = segments_.front();
    const bool takes_all = segment.size_bytes <= needed;
    if (segment.storage != kNone) previous.push_back({segment.storage, takes_all});
    if (!takes_all) {
      segment.address += needed;
      segment.size_bytes -= needed;
      break;
    }
    needed -= segment.size_bytes;
    segments_.pop_front();
  }
  // Filled in place: copying a struct that was just built in parts stalls the processor.
  Segment& placed = segments_.emplace_back();
  placed.address = address;
  placed.size_bytes = size_bytes;
  placed.storage = storage;
  return address;
}

void BufferRing::list_finished(InstructionId now, std::vector<Occupant>& previous) const {
  for (const Segment& segment : segments_) {
    if (segment.storage != kNone && !is_live(segment, now))
      previous.push_back({segment.storage, false});
  }
}

}  // namespace tilecast
