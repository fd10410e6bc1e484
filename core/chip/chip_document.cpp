#include "core/chip/chip_document.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <set>
#include <vector>

#include "isa/error.h"

namespace tilecast {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr int kFormatVersion = 1;
constexpr std::uintmax_t kMaxFileBytes = 1U << 20U;
constexpr int kMaxNesting = 16;
constexpr std::size_t kMaxAncestors = 16;

std::string read_text(const fs::path& file) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(file, error);
  if (error)
    fail(ErrorKind::Chip, file.string(), ": cannot read this chip file: ", error.message());
  if (size > kMaxFileBytes) {
    fail(ErrorKind::Chip, file.string(), ": ", size, " bytes is over the limit of ", kMaxFileBytes,
         " bytes for a chip file");
  }
  std::ifstream stream(file, std::ios::binary);
  if (!stream) fail(ErrorKind::Chip, file.string(), ": cannot open this chip file");
  std::string text{std::istreambuf_iterator<char>(stream), {}};
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    fail(ErrorKind::Chip, file.string(), ": the file is UTF-16; save it as UTF-8");
  }
  return text;
}

// Keys are lower-cased, and none may appear twice.
json parse(const std::string& text, const std::string& file) {
  std::vector<std::set<std::string>> keys_by_depth(kMaxNesting + 2);
  const auto check = [&](int depth, json::parse_event_t event, json& token) {
    if (depth > kMaxNesting) fail(ErrorKind::Chip, file, ": nested over ", kMaxNesting, " deep");
    if (event == json::parse_event_t::object_start) keys_by_depth[depth + 1].clear();
    if (event == json::parse_event_t::key &&
        !keys_by_depth[depth].insert(lower_case(token.get<std::string>())).second) {
      fail(ErrorKind::Chip, file, ": the key ", token.dump(), " appears twice in one object");
    }
    return true;
  };
  try {
    json root = json::parse(text, check, true, true);
    if (!root.is_object()) fail(ErrorKind::Chip, file, ": a chip file is one JSON object, {...}");
    std::vector<json*> pending{&root};
    while (!pending.empty()) {
      json& object = *pending.back();
      pending.pop_back();
      json lowered = json::object();
      for (const auto& [key, value] : object.items()) lowered[lower_case(key)] = std::move(value);
      object = std::move(lowered);
      for (json& value : object) {
        if (value.is_object()) pending.push_back(&value);
      }
    }
    return root;
  } catch (const json::exception& error) {
    const std::string reason = error.what();
    fail(ErrorKind::Chip, file, ": not valid JSON: ", reason.substr(reason.find("] ") + 2));
  }
}

json read_versioned(const fs::path& file) {
  json root = parse(read_text(file), file.string());
  const json version = root.value("format_version", json());
  if (version != kFormatVersion) {
    fail(ErrorKind::Chip, file.string(), ": format_version is ",
         version.is_null() ? "missing" : version.dump(), ", but this release reads version ",
         kFormatVersion);
  }
  return root;
}

fs::path find_parent(const json& inherits, const fs::path& child, const fs::path& shipped_dir) {
  if (!inherits.is_string()) fail(ErrorKind::Chip, child.string(), ": inherits must be a name");
  const auto name = inherits.get<std::string>();
  const std::string wanted = lower_case(name);
  if (wanted.ends_with(".json")) {
    // A copy of a shipped chip file still finds its family's file.
    const fs::path beside = child.parent_path() / name;
    std::error_code ignored;
    const bool is_shipped = !fs::exists(beside, ignored) && fs::exists(shipped_dir / name, ignored);
    return is_shipped ? shipped_dir / name : beside;
  }
  std::set<std::string> known;
  for (const auto& entry : fs::directory_iterator(shipped_dir)) {
    if (entry.path().extension() != ".json") continue;
    const std::string stem = lower_case(entry.path().stem().string());
    if (stem == wanted || stem == "ascend" + wanted) return entry.path();
    known.insert(entry.path().stem().string());
  }
  std::string list;
  for (const std::string& each : known) append_item(list, each);
  fail(ErrorKind::Chip, child.string(), ": inherits names the unknown chip '", name,
       "'; give a path that ends in .json, or one of ", list);
}

// A source is keyed by a figure or by any section above it.
json source_for(const json& sources, std::string key, const std::string& fallback) {
  while (!sources.contains(key)) {
    const std::size_t dot = key.rfind('.');
    if (dot == std::string::npos) return fallback;
    key.resize(dot);
  }
  return sources[key];
}

// After this, "sources" has one entry for each figure, so that none inherits a stale source.
void lay_over(ChipDocument& document, json layer, const std::string& file) {
  const json sources = layer.value("sources", json::object());
  if (!sources.is_object() || !std::ranges::all_of(sources, &json::is_string)) {
    fail(ErrorKind::Chip, file, ": sources must map each figure's key to a text");
  }
  layer.erase("sources");
  layer.erase("inherits");
  // An older file's way to give the drift wins over an inherited drift.
  if (layer.contains("/memory/latency_overlap"_json_pointer) &&
      document.root.contains("/memory/drift_us"_json_pointer)) {
    document.root["memory"].erase("drift_us");
    document.root["sources"].erase("memory.drift_us");
  }
  const std::string unsourced =
      "given in " + fs::path(file).filename().string() + " without a source";
  std::vector<std::pair<std::string, const json*>> pending;
  for (const auto& [key, value] : layer.items()) {
    document.origins[key] = file;
    if (value.is_object() && key != "calibration") pending.emplace_back(key, &value);
  }
  while (!pending.empty()) {
    const auto [key, value] = pending.back();
    pending.pop_back();
    document.origins[key] = file;
    if (value->is_object()) {
      for (const auto& [name, inner] : value->items())
        pending.emplace_back(concat(key, '.', name), &inner);
    } else if (!value->is_null()) {
      document.root["sources"][key] = source_for(sources, key, unsourced);
    }
  }
  if (layer.contains("calibration")) document.root.erase("calibration");
  document.root.merge_patch(layer);
}

// A cost file prices paths; it does not add those that the chip lacks.
void drop_missing_paths(json& costs, const json& chip) {
  json kept = json::object();
  const json paths = costs.value("paths", json::object());
  for (const auto& [key, value] : paths.items()) {
    if (chip.contains("paths") && chip["paths"].contains(key)) kept[key] = value;
  }
  costs["paths"] = kept;
}

}  // namespace

const std::string& ChipDocument::origin_of(const std::string& key) const {
  const auto found = origins.find(key);
  return found == origins.end() ? file : found->second;
}

ChipDocument read_chip_document(const ChipRequest& request) {
  std::vector<std::pair<fs::path, json>> chain{{request.file, read_versioned(request.file)}};
  while (chain.back().second.contains("inherits")) {
    if (chain.size() > kMaxAncestors) {
      fail(ErrorKind::Chip, request.file.string(), ": inherits goes over ", kMaxAncestors,
           " files deep; do the files inherit from each other?");
    }
    const fs::path parent =
        find_parent(chain.back().second["inherits"], chain.back().first, request.shipped_dir);
    chain.emplace_back(parent, read_versioned(parent));
  }
  json& own = chain.front().second;
  if (!own.contains("name")) own["name"] = request.file.stem().string();

  ChipDocument document;
  document.file = request.file.string();
  for (; !chain.empty(); chain.pop_back()) {
    lay_over(document, std::move(chain.back().second), chain.back().first.string());
  }
  if (!request.cost_file.empty()) {
    json costs = read_versioned(request.cost_file);
    drop_missing_paths(costs, document.root);
    lay_over(document, std::move(costs), request.cost_file.string());
  }
  if (!request.patch_json.empty()) {
    lay_over(document, parse(request.patch_json, "the options"), "the options");
  }
  return document;
}

json read_rules(const fs::path& shipped_dir, const std::string& topic, const std::string& family) {
  const json file = read_versioned(shipped_dir / "rules" / (topic + ".json"));
  json rules = file.at("all");
  rules.merge_patch(file.value(lower_case(family), json::object()));
  return rules;
}

}  // namespace tilecast
