#include "isa/sync_names.h"

#include <algorithm>

#include "isa/error.h"

namespace tilecast {
namespace {

constexpr SyncNames kScript{"set_flag", "wait_flag", "cross_core_set_flag", "cross_core_wait_flag",
                            "sync_all"};
constexpr SyncNames kAscendC{"SetFlag", "WaitFlag", "CrossCoreSetFlag", "CrossCoreWaitFlag",
                             "SyncAll"};

std::string_view without_prefix(std::string_view pipe) { return pipe.substr(sizeof "PIPE"); }

}  // namespace

bool is_ascend_c(const Program& program) {
  return std::ranges::any_of(program.forms, &Form::is_laid_out);
}

const SyncNames& sync_names(const Program& program) {
  return is_ascend_c(program) ? kAscendC : kScript;
}

std::string hard_event(Pipe source, Pipe target) {
  return concat("HardEvent::", without_prefix(name_of(source)), '_',
                without_prefix(name_of(target)));
}

std::string barrier_call(const Program& program, std::string_view pipe) {
  return is_ascend_c(program) ? concat("PipeBarrier<PIPE_", without_prefix(pipe), ">()")
                              : concat("pipe_barrier(\"", pipe, "\")");
}

std::string flag_call(const Form& flag) {
  const SyncNames& names = flag.is_laid_out ? kAscendC : kScript;
  const FlagRoute& route = flag.route;
  const bool is_set = flag.kind == Kind::SetFlag;
  const std::int64_t id = flag.attributes.count;
  if (route.mode < 0) {
    const std::string_view name = is_set ? names.set_flag : names.wait_flag;
    return flag.is_laid_out
               ? concat(name, '<', hard_event(route.source, route.target), ">(", id, ')')
               : concat(name, '(', route.source, ", ", route.target, ", ", id, ')');
  }
  if (!is_set) return concat(names.cross_core_wait_flag, '(', id, ')');
  if (!flag.is_laid_out)
    return concat(names.cross_core_set_flag, '(', int{route.mode}, ", ", route.source, ", ", id,
                  ')');
  return concat(names.cross_core_set_flag, '<', int{route.mode}, ", PIPE_",
                without_prefix(name_of(route.source)), ">(", id, ')');
}

}  // namespace tilecast
