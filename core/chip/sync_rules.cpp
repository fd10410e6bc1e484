#include "core/chip/sync_rules.h"

#include "core/chip/chip_document.h"

namespace tilecast {

SyncRules read_sync_rules(const std::filesystem::path& shipped_dir, const std::string& family) {
  const nlohmann::json rules = read_rules(shipped_dir, "sync", family);
  return {.event_ids = rules.at("event_ids")};
}

}  // namespace tilecast
