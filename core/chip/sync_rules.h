// The flags, queues and barriers that a family of chips has.
#pragma once

#include "core/chip/chip_spec.h"

namespace tilecast {

struct SyncRules {
  std::int64_t event_ids = 0;
};

SyncRules read_sync_rules(const std::filesystem::path& shipped_dir, const std::string& family);

}  // namespace tilecast
