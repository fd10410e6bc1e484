// The flags, queues and barriers that a family of chips has.
#pragma once

#include <algorithm>
#include <bitset>

#include "core/chip/chip_spec.h"

namespace tilecast {

using PipeSet = std::bitset<kPipeCount>;

// Ascend C's modes of a cross-core flag.
inline constexpr int kAllOfAKind = 0;
inline constexpr int kVectorPair = 1;
inline constexpr int kCubeAndVectors = 2;
inline constexpr int kCubeAndOneVector = 4;
// In that last mode, a cube core's ids from this one up are those of its second vector core.
inline constexpr std::int64_t kIdsOfAVectorCore = 16;

struct SyncRules {
  std::int64_t event_ids = 0;
  PipeSet cube_pipes;  // these three hold where cores are split
  PipeSet vector_pipes;
  std::array<PipeSet, kPipeCount> cube_pairs_lacking;
  bool flag_to_own_pipe_hangs = false;
  std::vector<int> cross_core_modes;
  std::int64_t cross_core_ids = 0;
  std::int64_t cross_core_counter = 0;  // the most sets that may await their waits
  PipeSet barrier_between_writes;
  PipeSet barrier_on_any_dependence;

  [[nodiscard]] bool has_mode(std::int64_t mode) const {
    return std::ranges::find(cross_core_modes, mode) != cross_core_modes.end();
  }
};

SyncRules read_sync_rules(const std::filesystem::path& shipped_dir, const std::string& family);

}  // namespace tilecast
