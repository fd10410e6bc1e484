// Each phase is searched twice at most. The first search forgets every access that a later one
// stands for, and stops at the first race. Only then does the second keep all, to list each pair.
#include "core/check/races.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>

#include "core/check/flag_counters.h"
#include "core/check/pipe_barriers.h"
#include "core/check/scalar_writes.h"
#include "core/check/vector_clocks.h"
#include "core/chip/sync_rules.h"
#include "core/link/access_set.h"
#include "isa/sync_names.h"

namespace tilecast {
namespace {

constexpr std::size_t kMostRacesListed = 50;
constexpr std::size_t kMostRacesCounted = 1000;
constexpr std::int64_t kMostComparisons = 20'000'000;  // in the second search

struct Race {
  InstructionId first;  // in program order
  InstructionId second;
  StorageId storage;  // names the space, where tensors share bytes
};

// The hardware tracks registers, and under automatic sync the linker orders all but GM.
bool can_race(const Storage& storage, const Options& options) {
  if (!storage.is_written() || is_register(storage.memory)) return false;
  if (options.manual_sync) return storage.on_many_cores || !std::has_single_bit(storage.pipes);
  return storage.on_many_cores && storage.memory == Memory::GM;
}

class RaceFinder {
 public:
  RaceFinder(const Program& program, const Linked& linked, const Schedule& schedule,
             const Options& options)
      : program_(program),
        linked_(linked),
        schedule_(schedule),
        options_(options),
        states_(program.storages.size()) {}

  // In the order of the script.
  std::vector<Race> run() {
    for (const Phase& phase : program_.phases) {
      if (!is_complete()) break;
      has_race_ = false;
      search(phase, Order::Any,
             [&](History& history, const Access& access, bool is_write, StorageId storage) {
               look_for_any(history, access, is_write, storage);
               return !has_race_;
             });
      if (!has_race_) continue;
      search(phase, Order::Schedule,
             [&](History& history, const Access& access, bool is_write, StorageId storage) {
               list_all(history, access, is_write, storage);
               return is_complete();
             });
      repeats_.clear();
    }
    std::vector<Race> races;
    races.reserve(races_.size());
    for (const auto& [key, race] : races_) races.push_back(race);
    std::ranges::sort(races, {},
                      [](const Race& race) { return std::pair(race.second, race.first); });
    return races;
  }

  [[nodiscard]] bool is_complete() const {
    return comparisons_ < kMostComparisons && races_.size() < kMostRacesCounted;
  }

 private:
  enum class Order : std::uint8_t { Any, Schedule };

  // Of one storage, in the search that last met it.
  struct State {
    std::uint32_t search = 0;
    std::uint32_t accesses_left = 0;
    std::uint32_t history = kNone;
    LaneId first_lane = 0;
    bool is_written = false;
    bool is_shared = false;  // by lanes that might be unordered

    [[nodiscard]] bool is_watched() const { return is_written && is_shared; }
  };
  struct History {
    AccessSet writes;
    AccessSet reads;
  };

  [[nodiscard]] bool are_in_step(LaneId a, LaneId b) const {
    return options_.manual_sync ? a == b : core_of(a) == core_of(b);
  }

  // The lane's instructions below this one happen before the current one.
  [[nodiscard]] InstructionId first_unordered(LaneId lane, const Access& current) const {
    if (are_in_step(lane, current.lane)) return kNone;
    return clocks_ ? clocks_->first_unordered(lane) : 0;
  }

  // Returns whether any storage needs watching.
  bool count_accesses(const Phase& phase) {
    bool any = false;
    ++search_;
    for (InstructionId id = phase.begin; id < phase.end; ++id) {
      options_.poll();
      const LaneId lane = program_.instructions[id].lane;
      const Form& form = program_.form_of(id);
      const std::span<const OperandRef> refs = program_.refs_of(id);
      for (std::size_t i = 0; i < refs.size(); ++i) {
        const StorageId storage = refs[i].storage;
        if (!can_race(program_.storages[storage], options_) &&
            (!options_.manual_sync || !linked_.aliases.has(storage))) {
          continue;
        }
        State& state = states_[linked_.aliases.space_of(storage)];
        if (state.search != search_) state = {.search = search_, .first_lane = lane};
        ++state.accesses_left;
        state.is_written |= writes(form.operands[i].use);
        state.is_shared |= !are_in_step(lane, state.first_lane);
        any |= state.is_watched();
      }
    }
    return any;
  }

  // Calls `check` for each access that could race, until it returns false.
  template <typename Check>
  void search(const Phase& phase, Order order, Check check) {
    if (!count_accesses(phase)) return;
    histories_.clear();
    spare_histories_.clear();
    if (options_.manual_sync || linked_.crosses_cores)
      clocks_.emplace(program_, linked_.graph, phase, !options_.manual_sync, options_);
    // Without clocks any order will do, and program order is kinder to the cache.
    const bool follows_schedule =
        clocks_ && (order == Order::Schedule || !clocks_->allows_program_order());
    for (InstructionId step = phase.begin; step < phase.end; ++step) {
      options_.report_progress(step, program_.size(), 0.9, 1);
      const InstructionId id = follows_schedule ? schedule_.order[step] : step;
      if (clocks_) clocks_->visit(id);
      const Form& form = program_.form_of(id);
      const std::span<const OperandRef> refs = program_.refs_of(id);
      for (std::size_t i = 0; i < refs.size(); ++i) {
        const StorageId space = linked_.aliases.space_of(refs[i].storage);
        State& state = states_[space];
        if (!state.is_watched()) continue;
        const Operand& operand = form.operands[i];
        const Access access{
            .region = linked_.aliases.in_space(program_, operand, refs[i]),
            .instruction = id,
            .lane = program_.instructions[id].lane,
            .atomic = operand.use == Use::Atomic ? form.attributes.atomic : Atomic::None};
        History& history = history_of(state);
        if (!check(history, access, writes(operand.use), space)) return;
        if (--state.accesses_left > 0) continue;
        history.writes.clear();
        history.reads.clear();
        spare_histories_.push_back(state.history);
      }
    }
  }

  History& history_of(State& state) {
    if (state.history == kNone) {
      if (spare_histories_.empty()) {
        spare_histories_.push_back(static_cast<std::uint32_t>(histories_.size()));
        histories_.emplace_back();
      }
      state.history = spare_histories_.back();
      spare_histories_.pop_back();
    }
    return histories_[state.history];
  }

  // Keeps the earliest race of each pair of lines, and of those the closest pair.
  void note(InstructionId a, InstructionId b, StorageId storage) {
    const auto [first, second] = std::minmax(a, b);
    const Instruction& one = program_.instructions[first];
    const Instruction& other = program_.instructions[second];
    const Race race{.first = first, .second = second, .storage = storage};
    const Key key(one.site, other.site, pipe_of(one.lane), pipe_of(other.lane),
                  core_of(one.lane) != core_of(other.lane));
    Race& known = races_.try_emplace(key, race).first->second;
    if (second < known.second || (second == known.second && first > known.first)) known = race;
    has_race_ = true;
  }

  void look_for_any(History& history, const Access& access, bool is_write, StorageId storage) {
    const auto is_ordered = [&](const Access& earlier) {
      return earlier.instruction < first_unordered(earlier.lane, access);
    };
    const bool overwrites = is_write && access.atomic == Atomic::None;
    const auto check_write = [&](const Access& earlier) {
      const bool commutes = earlier.commutes_with(access);
      const bool ordered = is_ordered(earlier);
      if (!ordered && !commutes) note(earlier.instruction, access.instruction, storage);
      return (overwrites || (commutes && ordered)) && covers(access.region, earlier.region);
    };
    if (is_write) {
      history.writes.visit_overlapping(access.region, check_write);
      history.reads.visit_overlapping(access.region, [&](const Access& earlier) {
        if (!is_ordered(earlier)) note(earlier.instruction, access.instruction, storage);
        return overwrites && covers(access.region, earlier.region);
      });
    } else {
      history.writes.visit_lane_ends(access.region, check_write);
      history.reads.visit_covered(access.region, [&](const Access& earlier) {
        return earlier.lane == access.lane && covers(access.region, earlier.region);
      });
    }
    (is_write ? history.writes : history.reads).add(access);
  }

  // One entry stands for a line's accesses to one region from one lane. Its `instruction` is an
  // index into repeats_.
  void list_all(History& history, const Access& access, bool is_write, StorageId storage) {
    const InstructionId id = access.instruction;
    std::uint32_t own = kNone;
    const auto compare = [&](const Access& entry, bool entry_writes) {
      ++comparisons_;
      const std::vector<InstructionId>& ids = repeats_[entry.instruction];
      if (entry_writes == is_write && entry.atomic == access.atomic && entry.lane == access.lane &&
          entry.region == access.region &&
          program_.instructions[ids.front()].site == program_.instructions[id].site) {
        own = entry.instruction;
      }
      const bool conflicts = (is_write || entry_writes) && !entry.commutes_with(access);
      const InstructionId unordered = first_unordered(entry.lane, access);
      if (!conflicts || ids.back() < unordered) return false;
      // Those before and those after it in the script need opposite flags.
      const auto after = std::ranges::lower_bound(ids, std::max(id, unordered));
      if (after != ids.end()) note(*after, id, storage);
      if (after != ids.begin() && after[-1] >= unordered) note(after[-1], id, storage);
      return false;
    };
    history.writes.visit_overlapping(access.region,
                                     [&](const Access& entry) { return compare(entry, true); });
    history.reads.visit_overlapping(access.region,
                                    [&](const Access& entry) { return compare(entry, false); });
    if (own == kNone) {
      Access entry = access;
      own = entry.instruction = static_cast<std::uint32_t>(repeats_.size());
      repeats_.emplace_back();
      (is_write ? history.writes : history.reads).add(entry);
    }
    repeats_[own].push_back(id);
  }

  using Key = std::tuple<SiteId, SiteId, Pipe, Pipe, bool>;  // the last: between cores

  const Program& program_;
  const Linked& linked_;
  const Schedule& schedule_;
  const Options& options_;
  std::optional<VectorClocks> clocks_;
  BigVector<State> states_;  // by storage
  std::uint32_t search_ = 0;
  std::vector<History> histories_;
  std::vector<std::uint32_t> spare_histories_;
  std::vector<std::vector<InstructionId>> repeats_;  // each in rising order
  std::map<Key, Race> races_;
  std::int64_t comparisons_ = 0;
  bool has_race_ = false;  // in this phase
};

struct Touch {
  StorageId storage = kNone;
  bool is_write = false;
};

// How an instruction uses a space. A write counts before a read.
Touch touch_of(const Program& program, const Aliases& aliases, InstructionId id, StorageId space) {
  Touch touch;
  const std::span<const OperandRef> refs = program.refs_of(id);
  for (std::size_t i = 0; i < refs.size() && !touch.is_write; ++i) {
    if (aliases.space_of(refs[i].storage) == space)
      touch = {refs[i].storage, writes(program.form_of(id).operands[i].use)};
  }
  return touch;
}

std::string remedy_for(const Program& program, const ChipSpec& chip, const Race& race,
                       bool both_write) {
  const LaneId from = program.instructions[race.first].lane;
  const LaneId to = program.instructions[race.second].lane;
  const bool crosses = core_of(from) != core_of(to);
  if (program.form_of(race.first).is_laid_out) {
    if (crosses) return "Order them with CrossCoreSetFlag and CrossCoreWaitFlag, or with SyncAll";
    const std::string event = concat('<', hard_event(pipe_of(from), pipe_of(to)), '>');
    return concat("Add SetFlag", event, " after the first and WaitFlag", event,
                  " before the second");
  }
  if (crosses && (core_of(from) == 0 || core_of(to) == 0))  // a flag's ends need named cores
    return "Call sync_all() between them, outside any Core";
  const auto end_name = [&](LaneId lane) {
    const Pipe pipe = pipe_of(lane);
    const bool is_register_pipe = Pipe::RVECLD0 <= pipe && pipe <= Pipe::RVECST;
    return concat('"', crosses ? program.cores[core_of(lane)].name + "_" : "",
                  is_register_pipe ? "PIPE-VEC" : name_of(pipe), '"');
  };
  const std::string arguments = concat('(', end_name(from), ", ", end_name(to), ", id)");
  std::string text = concat("Add set_flag", arguments, " after the first and wait_flag", arguments,
                            " before the second");
  if (!crosses) return text;
  text += ", or sync_all() between them";
  if (program.cores[core_of(from)].kind != program.cores[core_of(to)].kind && chip.sync_rules &&
      chip.sync_rules->has_mode(kCubeAndVectors)) {
    text += "; a cube core and its vector cores can also use cross_core_set_flag in mode 2";
  }
  if (both_write) text += "; or keep the tiles apart, or sum with atomic_add=True";
  return text;
}

Finding race_finding(const Site& site, std::string problem, std::string mend = {}) {
  return {"race", site, std::move(problem), std::move(mend), ErrorKind::Race};
}

Finding describe(const Program& program, const Linked& linked, const Race& race) {
  const Aliases& aliases = linked.aliases;
  const Touch first = touch_of(program, aliases, race.first, race.storage);
  const Touch second = touch_of(program, aliases, race.second, race.storage);
  const auto access = [&](InstructionId id, Touch touch) {
    return program.describe(id) + (touch.is_write ? " writes" : " reads");
  };
  const TensorType& type = program.types[program.storages[first.storage].type].type;
  const std::string whole =
      program.form_of(race.first).is_laid_out ? concat(type.memory) : concat(type);
  const std::string bytes = first.storage == second.storage
                                ? whole
                                : concat(type.memory, ", through tensors at the addresses ",
                                         program.given_addresses.at(first.storage), " and ",
                                         program.given_addresses.at(second.storage));
  return race_finding(
      program.site_of(race.second),
      concat("race: ", access(race.first, first), " and ", access(race.second, second),
             " the same bytes of ", bytes, ", and nothing orders them"),
      remedy_for(program, *linked.chip, race, first.is_write && second.is_write));
}

Findings races_between_pipes(const Program& program, const Linked& linked, const Schedule& schedule,
                             const Options& options) {
  if ((!options.manual_sync || linked.aliases.empty()) &&
      std::ranges::none_of(program.storages,
                           [&](const Storage& storage) { return can_race(storage, options); }))
    return {};
  RaceFinder finder(program, linked, schedule, options);
  const std::vector<Race> races = finder.run();
  Findings findings;
  for (std::size_t i = 0; i < std::min(races.size(), kMostRacesListed); ++i)
    findings.push_back(describe(program, linked, races[i]));
  if (!finder.is_complete()) {
    findings.push_back(
        race_finding({}, "more lines may race: the search stopped early. Fix these first"));
  } else if (races.size() > kMostRacesListed) {
    findings.push_back(
        race_finding({}, concat(races.size() - kMostRacesListed, " more pairs of lines race")));
  }
  return findings;
}

}  // namespace

Findings find_races(const Program& program, const Linked& linked, const Schedule& schedule,
                    const Options& options) {
  Findings findings = races_between_pipes(program, linked, schedule, options);
  if (!linked.chip->sync_rules) return findings;
  FindingList more(program);
  check_pipe_barriers(program, linked, schedule, options, more);
  if (options.manual_sync) check_scalar_writes(program, linked, options, more);
  check_flag_counters(program, linked, schedule, options, more);
  const Findings others = more.take();
  // The note that the list was cut short has no line, and stays last.
  const auto note =
      std::ranges::find_if(findings, [](const Finding& one) { return one.site.file.empty(); });
  findings.insert(note, others.begin(), others.end());
  return findings;
}

}  // namespace tilecast
