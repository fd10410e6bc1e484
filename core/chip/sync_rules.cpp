#include "core/chip/sync_rules.h"

#include "core/chip/chip_document.h"

namespace tilecast {
namespace {

std::size_t pipe_index(const nlohmann::json& name) {
  return index_of(parse_pipe(name.get<std::string>()));
}

PipeSet read_pipes(const nlohmann::json& names) {
  PipeSet pipes;
  for (const nlohmann::json& name : names) pipes.set(pipe_index(name));
  return pipes;
}

}  // namespace

SyncRules read_sync_rules(const std::filesystem::path& shipped_dir, const std::string& family) {
  const nlohmann::json in = read_rules(shipped_dir, "sync", family);
  SyncRules rules{.event_ids = in.at("event_ids"),
                  .cube_pipes = read_pipes(in.at("cube_pipes")),
                  .vector_pipes = read_pipes(in.at("vector_pipes")),
                  .cube_pairs_lacking = {},
                  .flag_to_own_pipe_hangs = in.at("flag_to_own_pipe_hangs"),
                  .cross_core_modes = in.at("cross_core_modes").get<std::vector<int>>(),
                  .cross_core_ids = in.at("cross_core_ids"),
                  .cross_core_counter = in.at("cross_core_counter"),
                  .barrier_between_writes = read_pipes(in.at("barrier_between_writes")),
                  .barrier_on_any_dependence = read_pipes(in.at("barrier_on_any_dependence"))};
  for (const nlohmann::json& pair : in.at("cube_pairs_lacking")) {
    rules.cube_pairs_lacking[pipe_index(pair.at(0))].set(pipe_index(pair.at(1)));
    rules.cube_pairs_lacking[pipe_index(pair.at(1))].set(pipe_index(pair.at(0)));
  }
  return rules;
}

}  // namespace tilecast
