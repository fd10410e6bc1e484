// Explains why a simulation stopped with work left.
#pragma once

#include <map>

#include "isa/program.h"

namespace tilecast {

struct Standstill {
  struct Wait {
    InstructionId head;  // the next instruction of a pipe
    InstructionId awaited;
  };
  std::map<LaneId, Wait> waits;
  // Where each stopped scalar unit is: the first instruction not issued, and the pipe it waits on.
  std::map<CoreId, std::pair<InstructionId, LaneId>> stopped_issue;
  InstructionId phase_end = 0;
  std::int64_t queue_depth = 0;
};

[[noreturn]] void report_deadlock(const Program& program, const Standstill& standstill);

}  // namespace tilecast
