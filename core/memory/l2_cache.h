// L2, sector by sector. The sectors that one transfer touched last age together, as an extent, so
// reading a tile again costs a few steps however large it is.
//
// Which set a line falls in is not known, so hits are expected values: a sector survives with the
// chance that fewer than `ways` of the lines touched since fell in its set.
#pragma once

#include <cstdint>
#include <vector>

#include "core/cost/costs.h"
#include "core/memory/gm_access.h"
#include "core/memory/memory_state.h"
#include "core/memory/sector_map.h"
#include "core/options.h"

namespace tilecast {

class L2Cache {
 public:
  struct Outcome {
    double missed_share = 0;
    double evicted_dirty_bytes = 0;
    InstructionId awaited = kNone;  // a transfer that is still fetching some of the bytes
  };

  // `ends` is negative for instructions that have not ended.
  L2Cache(const Program& program, const ChipSpec& chip, const Options& options,
          const MemoryState& state, const BigVector<Cycles>& ends);

  Outcome access(InstructionId id, const GmAccess& access);

 private:
  using ExtentId = SectorMap::Owner;

  struct Extent {
    Offset offset;  // with the type, the region that made it
    TypeId type = 0;
    std::uint32_t sectors = 0;
    float dirty_share = 0;
    std::uint32_t turn = 0;  // its latest place in turns_
    InstructionId filler = kNone;
    std::uint8_t band = 0;  // the number of bands means evicted
    bool is_whole = true;   // no other extent has taken any of its sectors
  };

  // Extents in order of age lie in bands. In passing from one to the next, an equal share of an
  // extent is evicted.
  struct Band {
    std::int64_t limit_sectors = 0;  // of this band and all younger ones
    std::int64_t sectors = 0;
    std::size_t oldest_turn = 0;
  };

  // What a transfer found, in sectors.
  struct Found {
    std::int64_t total = 0;
    std::int64_t untouched = 0;  // by this program
    double present = 0;
    double dirty = 0;
    InstructionId awaited = kNone;
  };

  ExtentId extent_for(const GmAccess& access, Found& found);
  void take(ExtentId id, std::int64_t sectors, Found& found);
  void claim(StorageId storage, ExtentId id, Found& found);
  template <typename Visit>
  void for_each_run(const Extent& extent, Visit visit) const;
  double warm_share(StorageId storage, std::int64_t untouched_sectors);
  // Without a division, where a sector's size allows it.
  [[nodiscard]] std::int64_t sector_of(std::int64_t bit) const {
    return sector_shift_ > 0 ? bit >> sector_shift_ : bit / sector_bits_;
  }
  double age();

  static constexpr ExtentId kMapped = kNone;

  const Program* program_;
  const Options* options_;
  const MemoryState* state_;
  std::unordered_map<StorageId, std::int64_t> first_read_sectors_;  // of those that have an age
  const BigVector<Cycles>* ends_;
  std::int64_t sector_bits_;
  int sector_shift_ = 0;
  std::int64_t foreign_sectors_;  // other operators' data, which goes first
  std::int64_t touched_sectors_ = 0;
  std::int64_t banded_sectors_ = 0;
  std::int64_t unaged_sectors_ = 0;
  std::vector<Band> bands_;
  BigVector<Extent> extents_;
  BigVector<ExtentId> turns_;         // the extent of each access so far
  BigVector<ExtentId> only_extents_;  // by storage: 0, its one extent, or kMapped
  SectorMap map_;
};

}  // namespace tilecast
