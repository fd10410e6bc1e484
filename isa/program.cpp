#include "isa/program.h"

#include "isa/error.h"

namespace tilecast {

std::string Program::site_text(SiteId site) const { return sites[site].text(); }

std::string Program::where(InstructionId id) const { return site_text(instructions[id].site); }

std::string Program::lane_name(LaneId lane) const {
  const std::string& core = cores[core_of(lane)].name;
  return concat(core, core.empty() ? "" : "-", pipe_of(lane));
}

std::string Program::describe(InstructionId id) const {
  const Form& form = form_of(id);
  std::string name = form.name;
  if (form.route.mode >= 0 && form.kind == Kind::SetFlag) {
    name = concat("cross_core_set_flag(", int{form.route.mode}, ", ", form.route.source, ", ",
                  form.attributes.count, ')');
  } else if (form.route.mode >= 0) {
    name = concat("cross_core_wait_flag(", form.attributes.count, ')');
  } else if (is_flag(form.kind)) {
    name = concat(lower_case(name), '(', form.route.source, ", ", form.route.target, ", ",
                  form.attributes.count, ')');
  }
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
