// A counter that holds n is safe when each wait happens before the rise that comes n after its own.
#include "core/check/flag_counters.h"

#include <algorithm>

#include "core/check/vector_clocks.h"
#include "core/chip/sync_rules.h"

namespace tilecast {
namespace {

struct Demand {
  const FlagCounter::Rise* rise;
  InstructionId wait;  // kNone where there is none
  CoreId core;
  bool is_met = false;
};

void mark_met(const Program& program, const Linked& linked, const Schedule& schedule,
              const Options& options, std::vector<Demand>& demands) {
  std::vector<std::pair<InstructionId, std::size_t>> by_set;
  std::vector<bool> is_asked(program.size());
  for (std::size_t i = 0; i < demands.size(); ++i) {
    for (const InstructionId set : demands[i].rise->sets) {
      if (set == kNone || demands[i].wait == kNone) continue;
      by_set.emplace_back(set, i);
      is_asked[set] = true;
    }
  }
  std::ranges::sort(by_set);
  const auto first_from = [&](InstructionId id) {
    return std::ranges::lower_bound(by_set, std::pair(id, std::size_t{0}));
  };
  for (const Phase& phase : program.phases) {
    if (first_from(phase.begin) == first_from(phase.end)) continue;
    VectorClocks clocks(program, linked.graph, phase, !options.manual_sync, options);
    for (InstructionId step = phase.begin; step < phase.end; ++step) {
      options.poll();
      const InstructionId id = clocks.allows_program_order() ? step : schedule.order[step];
      clocks.visit(id);
      if (!is_asked[id]) continue;
      for (auto at = first_from(id); at != by_set.end() && at->first == id; ++at) {
        Demand& demand = demands[at->second];
        demand.is_met |=
            demand.wait < phase.begin ||
            (demand.wait < phase.end &&
             demand.wait < clocks.first_unordered(program.instructions[demand.wait].lane));
      }
    }
  }
}

bool happens(const Demand& demand, const Linked& linked, const Schedule& schedule) {
  if (demand.wait == kNone) return true;
  const auto is_early = [&](InstructionId set) {
    return set == kNone || schedule.ends[set] + linked.chip->scalar.cross_core_cycles <
                               schedule.starts[demand.wait];
  };
  const FlagCounter::Rise& rise = *demand.rise;
  return rise.round == kNone ? std::ranges::all_of(rise.sets, is_early)
                             : std::ranges::all_of(linked.graph.rounds[rise.round].sets, is_early);
}

}  // namespace

void check_flag_counters(const Program& program, const Linked& linked, const Schedule& schedule,
                         const Options& options, FindingList& findings) {
  const auto most = static_cast<std::size_t>(linked.chip->sync_rules->cross_core_counter);
  if (linked.chip->sync_rules->cross_core_modes.empty()) return;
  std::vector<Demand> demands;
  for (const FlagCounter& counter : linked.counters) {
    for (std::size_t turn = 0; turn + most < counter.rises.size(); ++turn) {
      demands.push_back({&counter.rises[turn + most],
                         turn < counter.waits.size() ? counter.waits[turn] : kNone, counter.core});
    }
  }
  if (demands.empty()) return;
  mark_met(program, linked, schedule, options, demands);
  for (const Demand& demand : demands) {
    options.poll();
    if (demand.is_met) continue;
    const InstructionId set = demand.rise->sets[0];
    const bool is_certain = happens(demand, linked, schedule);
    findings.add("cross-core-counter", program.instructions[set].site, is_certain, [&] {
      return std::pair(
          concat(program.describe(set), is_certain ? " gets" : " can get", " more than ", most,
                 " sets ahead of the waits on ", program.cores[demand.core].name,
                 is_certain ? "" : " if that core is slow", ", and the flag's counter holds ",
                 most),
          concat("Signal back with a second flag, and wait for that at least once in ", most,
                 " sets"));
    });
  }
}

}  // namespace tilecast
