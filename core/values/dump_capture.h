// Takes each dump's values as they are at its place in the program, although pipes run ahead of
// and behind that place.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <vector>

#include "isa/program.h"
#include "isa/values/contents.h"

namespace tilecast {

// Offsets in the dumped storage, in elements. A negative one is padding, which shows as zero.
using DumpElements = std::vector<std::int64_t>;

// A dump is due once its core has finished all that stands before it; outside any Core, once every
// core has. If a later instruction overwrites some elements sooner, those are taken first.
class DumpCapture {
 public:
  struct Captured {
    Array values;
    std::int64_t unwritten = 0;
  };

  DumpCapture(const Program& program, std::span<const InstructionId> order,
              std::span<const DumpElements> elements);

  void before_write(InstructionId id, StorageId storage, const Region& region,
                    const Contents& contents);
  // A dump that is due once `steps` instructions have run, or kNone. Pass it to finish().
  std::uint32_t next_due(std::size_t steps);
  Captured finish(std::uint32_t dump, const Contents& contents);

 private:
  struct State {
    Captured captured;
    std::vector<bool> is_taken;
  };

  // Takes the elements in the region, or without one all that are left.
  void take(std::uint32_t dump, const Contents& contents, const Region* region);

  const Program* program_;
  std::span<const DumpElements> elements_;
  std::vector<State> states_;
  std::vector<std::pair<std::size_t, std::uint32_t>> due_;  // (steps, dump), the next one last
  std::map<std::pair<StorageId, CoreId>, std::deque<std::uint32_t>> waiting_;
};

}  // namespace tilecast
