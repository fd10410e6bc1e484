// Chip files as JSON: reading, inheritance, and a record of which file gave each figure.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "core/chip/chip_spec.h"

namespace tilecast {

struct ChipDocument {
  nlohmann::json root = nlohmann::json::object();
  std::string file;                            // the one asked for
  std::map<std::string, std::string> origins;  // dotted key -> file

  [[nodiscard]] const std::string& origin_of(const std::string& key) const;
};

ChipDocument read_chip_document(const ChipRequest& request);

// A family's part of chips/rules/TOPIC.json, laid over the part for "all".
nlohmann::json read_rules(const std::filesystem::path& shipped_dir, const std::string& topic,
                          const std::string& family);

}  // namespace tilecast
