// Reads explanations off a schedule.
#pragma once

#include <algorithm>
#include <vector>

#include "core/simulate.h"

namespace tilecast {

// A stretch of the critical path: the instruction running (cause Pipe), or the gap before it.
struct PathSegment {
  InstructionId id;
  Cause cause;
  Cycles begin;
  Cycles end;
};

// Visits the segments from the last to the first. They tile [0, elapsed_cycles].
template <typename Visitor>
void walk_critical_path(const Schedule& schedule, Visitor visit) {
  Cycles cursor = schedule.elapsed_cycles;
  InstructionId id = schedule.last_to_end;
  if (id != kNone && schedule.ends[id] < cursor) {  // empty operators at the end
    visit(PathSegment{id, Cause::Launch, schedule.ends[id], cursor});
    cursor = schedule.ends[id];
  }
  while (id != kNone) {
    const Cycles start = std::min(schedule.starts[id], cursor);
    if (start < cursor) visit(PathSegment{id, Cause::Pipe, start, cursor});
    const Edge blocker = schedule.blockers[id];
    cursor = blocker.has_source() ? std::min(schedule.ends[blocker.source()], start) : 0;
    const Cause cause = blocker.cause() == Cause::Launch ? Cause::Launch : idle_cause(blocker);
    if (cursor < start) visit(PathSegment{id, cause, cursor, start});
    id = blocker.has_source() ? blocker.source() : kNone;
  }
}

struct PathShare {
  SiteId site = 0;
  FormId form = 0;  // one of those with this name
  Pipe pipe = Pipe::S;
  Cause cause = Cause::Pipe;
  Cycles cycles = 0;
};

// The critical path summed by script line, pipe and cause, largest first.
std::vector<PathShare> critical_path_shares(const Program& program, const Schedule& schedule);

// A pipe's idle time that one line caused in one way.
struct Stall {
  Cause cause = Cause::Data;
  SiteId waiting_site = 0;
  SiteId blocking_site = 0;
  Pipe blocking_pipe = Pipe::S;
  Memory memory = Memory::GM;   // that the waiting instruction writes
  std::int64_t size_bytes = 0;  // of the tensor that it writes
  Cycles cycles = 0;
};

// Largest first.
std::vector<Stall> stalls_of(const Program& program, const ChipSpec& chip, const Schedule& schedule,
                             LaneId lane);

// The placement's buffers, with the depth that each reached: the most tensors, filled by one call
// in the script, that were in use at the same simulated time.
std::vector<BufferUse> buffer_uses(const Program& program, const Result& result);

// Bytes in use in one buffer, sampled at equal steps of time from 0.
struct BufferHistory {
  CoreId core = 0;
  Memory memory = Memory::UB;
  Cycles step_cycles = 1;
  std::vector<std::int64_t> bytes;
};
std::vector<BufferHistory> buffer_histories(const Program& program, const ChipSpec& chip,
                                            const Result& result, std::int64_t samples);

// All instructions of one form on one pipe of one core, in one operator.
struct Tally {
  std::uint32_t op = 0;
  LaneId lane = 0;
  FormId form = 0;
  std::int64_t count = 0;
  Cycles cycles = 0;
};
// In order of first use.
std::vector<Tally> tally(const Program& program, const Schedule& schedule);

struct SpanTimes {
  Cycles start = -1;  // negative without instructions
  Cycles end = -1;
  std::vector<std::pair<LaneId, Cycles>> busy_cycles;
};
SpanTimes span_times(const Program& program, const Schedule& schedule, InstructionId begin,
                     InstructionId end);

// The GM tensors that an operator reads before writing, and those that it writes, by first use.
struct OpTensors {
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
};
std::vector<OpTensors> op_tensors(const Program& program, std::size_t most_each);

}  // namespace tilecast
