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

}  // namespace tilecast
