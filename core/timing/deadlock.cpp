#include "core/timing/deadlock.h"

#include <algorithm>
#include <vector>

#include "isa/error.h"
#include "isa/sync_names.h"

namespace tilecast {
namespace {

struct Step {
  LaneId lane;
  std::string text;
};

}  // namespace

void report_deadlock(const Program& program, const Standstill& standstill) {
  std::vector<Step> steps;
  LaneId lane = std::ranges::min_element(standstill.waits, {}, [](const auto& entry) {
                  return entry.second.head;
                })->first;
  while (std::ranges::find(steps, lane, &Step::lane) == steps.end()) {
    const auto [head, awaited] = standstill.waits.at(lane);
    std::string text = concat(program.describe(head), " waits for ", program.describe(awaited));
    if (awaited >= standstill.phase_end) {
      fail_at(program.site_of(head), ErrorKind::Deadlock, "deadlock: ", text,
              ", which comes after an operator boundary or ", sync_names(program).sync_all,
              "; move it before that");
    }
    LaneId next = program.instructions[awaited].lane;
    const auto stop = standstill.stopped_issue.find(core_of(next));
    if (stop != standstill.stopped_issue.end() && awaited >= stop->second.first) {
      next = stop->second.second;
      text += pipe_of(next) == Pipe::S ? ", which cannot be issued while the scalar unit waits at"
                                       : concat(", which cannot be issued because a queue of ",
                                                standstill.queue_depth, " is full behind");
    } else if (standstill.waits.at(next).head != awaited) {
      text += ", which is queued behind";
    } else {
      text += ", and";
    }
    steps.push_back({lane, std::move(text)});
    lane = next;
  }

  const InstructionId first = standstill.waits.at(lane).head;
  std::string message = "deadlock: these wait for each other in a cycle:";
  for (auto step = std::ranges::find(steps, lane, &Step::lane); step != steps.end(); ++step) {
    message += "\n  " + step->text;
  }
  fail_at(program.site_of(first), ErrorKind::Deadlock, message, "\n  ", program.describe(first),
          ", where the cycle began.\nRecord each ", sync_names(program).set_flag,
          " or load before the wait that needs it.");
}

}  // namespace tilecast
