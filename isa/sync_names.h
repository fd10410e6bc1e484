// Messages name a flag or barrier as the user's own language does.
#pragma once

#include <string>
#include <string_view>

#include "isa/program.h"

namespace tilecast {

struct SyncNames {
  std::string_view set_flag;
  std::string_view wait_flag;
  std::string_view cross_core_set_flag;
  std::string_view cross_core_wait_flag;
  std::string_view sync_all;
};

bool is_ascend_c(const Program& program);
const SyncNames& sync_names(const Program& program);

std::string hard_event(Pipe source, Pipe target);  // HardEvent::MTE2_V
// The call of a barrier on one pipe, or on "PIPE-ALL".
std::string barrier_call(const Program& program, std::string_view pipe);
// The call that recorded a flag, with its arguments.
std::string flag_call(const Form& flag);

}  // namespace tilecast
