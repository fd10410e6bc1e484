#include "isa/program.h"

#include "isa/error.h"
#include "isa/sync_names.h"

namespace tilecast {

std::string Program::site_text(SiteId site) const { return sites[site].text(); }

std::string Program::where(InstructionId id) const { return site_text(instructions[id].site); }

std::string Program::lane_name(LaneId lane) const {
  const std::string& core = cores[core_of(lane)].name;
  return concat(core, core.empty() ? "" : "-", pipe_of(lane));
}

std::string Program::describe(InstructionId id) const {
  const Form& form = form_of(id);
  const std::string name = is_flag(form.kind) ? flag_call(form) : form.name;
  return concat(name, " on ", lane_name(instructions[id].lane), " at ", where(id));
}

std::string Program::describe_storage(StorageId id) const {
  const Storage& storage = storages[id];
  std::string text = concat(types[storage.type].type);
  if (storage.site != 0) text += concat(" made at ", site_text(storage.site));
  if (storage.first_use != kNone) {
    text += concat(storage.site != 0 ? "," : "", " first used at ", where(storage.first_use));
  }
  return text;
}

}  // namespace tilecast
