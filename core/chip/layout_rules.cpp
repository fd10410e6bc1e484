#include "core/chip/layout_rules.h"

#include "core/chip/chip_document.h"

namespace tilecast {

LayoutRules read_layout_rules(const std::filesystem::path& shipped_dir, const std::string& family) {
  const nlohmann::json rules = read_rules(shipped_dir, "layout", family);
  return {.most_repeats = rules.at("most_repeats")};
}

}  // namespace tilecast
