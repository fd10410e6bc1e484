#include "core/races.h"

#include <algorithm>
#include <bit>
#include <map>

#include "core/access_set.h"
#include "core/vector_clocks.h"

namespace tilecast {
namespace {

constexpr std::size_t kMostRacesListed = 50;
constexpr std::int64_t kMostRacesCounted = 1'000'000;

struct Race {
  InstructionId first;  // in program order
  InstructionId second;
  StorageId storage;
  std::int64_t count = 0;
};

class RaceFinder {
 public:
  RaceFinder(const Program& program, const Linked& linked, const Options& options)
      : program_(program), options_(options), states_(program.storages.size()) {
    if (options.manual_sync || linked.crosses_cores)
      clocks_.emplace(program, linked.graph, !options.manual_sync);
    for (const OperandRef& ref : program.operand_refs) {
      if (can_race(program.storages[ref.storage], options)) ++states_[ref.storage].accesses_left;
    }
  }

  static bool can_race(const Storage& storage, const Options& options) {
    if (!storage.is_written()) return false;
    if (options.manual_sync) return storage.on_many_cores || !std::has_single_bit(storage.pipes);
    return storage.on_many_cores && storage.memory == Memory::GM;
  }

  std::vector<Race> run(const Schedule& schedule) {
    for (const Phase& phase : program_.phases) {
      phase_begin_ = phase.begin;
      for (InstructionId step = phase.begin; step < phase.end && count_ < kMostRacesCounted;
           ++step) {
        options_.report_progress(step, program_.size(), 0.9, 1);
        // Without clocks any order will do, and program order is kinder to the cache.
        const InstructionId id = clocks_ ? schedule.order[step] : step;
        if (clocks_) clocks_->visit(id);
        const Form& form = program_.form_of(id);
        const std::span<const OperandRef> refs = program_.refs_of(id);
        for (std::size_t i = 0; i < refs.size(); ++i) {
          if (states_[refs[i].storage].accesses_left > 0) check(id, form.operands[i], refs[i]);
        }
      }
    }
    std::vector<Race> races;
    races.reserve(races_.size());
    for (const auto& [sites, race] : races_) races.push_back(race);
    std::ranges::sort(races, {},
                      [](const Race& race) { return std::pair(race.second, race.first); });
    return races;
  }

 private:
  struct State {
    std::uint32_t accesses_left = 0;
    std::uint32_t history = kNone;
  };
  struct History {
    AccessSet writes;
    AccessSet reads;
  };

  [[nodiscard]] bool is_ordered(const Access& earlier, LaneId lane) const {
    if (earlier.instruction < phase_begin_ || earlier.lane == lane) return true;
    if (!options_.manual_sync && core_of(earlier.lane) == core_of(lane)) return true;
    return clocks_ && clocks_->precedes_current(earlier.instruction);
  }

  void note(InstructionId a, InstructionId b, StorageId storage) {
    const auto [first, second] = std::minmax(a, b);
    const Instruction& one = program_.instructions[first];
    const Instruction& other = program_.instructions[second];
    const auto key = std::tuple(one.site, other.site, pipe_of(one.lane), pipe_of(other.lane));
    ++races_.try_emplace(key, Race{first, second, storage}).first->second.count;
    ++count_;
  }

  void check(InstructionId id, const Operand& operand, const OperandRef& ref) {
    State& state = states_[ref.storage];
    if (state.history == kNone) {
      if (spare_histories_.empty()) {
        spare_histories_.push_back(static_cast<std::uint32_t>(histories_.size()));
        histories_.emplace_back();
      }
      state.history = spare_histories_.back();
      spare_histories_.pop_back();
    }
    History& history = histories_[state.history];
    const Access access{.region = program_.region_of(operand, ref),
                        .instruction = id,
                        .lane = program_.instructions[id].lane,
                        .is_atomic = operand.use == Use::Atomic};
    const bool is_write = writes(operand.use);
    // An earlier access can be dropped once this one stands for it in every later conflict.
    history.writes.visit_overlapping(access.region, [&](const Access& earlier) {
      const bool ordered = is_ordered(earlier, access.lane);
      if (!ordered && !(earlier.is_atomic && access.is_atomic))
        note(earlier.instruction, id, ref.storage);
      if (access.is_atomic && !(ordered && earlier.is_atomic)) return false;
      return earlier.instruction < phase_begin_ ||
             (is_write && covers(access.region, earlier.region));
    });
    history.reads.visit_overlapping(access.region, [&](const Access& earlier) {
      const bool ordered = is_ordered(earlier, access.lane);
      if (!ordered && is_write) note(earlier.instruction, id, ref.storage);
      const bool replaces = is_write ? !access.is_atomic : earlier.lane == access.lane;
      return earlier.instruction < phase_begin_ ||
             (replaces && covers(access.region, earlier.region));
    });
    if (--state.accesses_left > 0) {
      (is_write ? history.writes : history.reads).add(access);
    } else {
      history.writes.clear();
      history.reads.clear();
      spare_histories_.push_back(state.history);
    }
  }

  const Program& program_;
  const Options& options_;
  std::optional<VectorClocks> clocks_;
  BigVector<State> states_;
  std::vector<History> histories_;
  std::vector<std::uint32_t> spare_histories_;
  InstructionId phase_begin_ = 0;
  std::map<std::tuple<SiteId, SiteId, Pipe, Pipe>, Race> races_;
  std::int64_t count_ = 0;
};

const char* verb_for(const Program& program, InstructionId id, StorageId storage) {
  const std::span<const OperandRef> refs = program.refs_of(id);
  for (std::size_t i = 0; i < refs.size(); ++i) {
    if (refs[i].storage == storage && writes(program.form_of(id).operands[i].use)) return " writes";
  }
  return " reads";
}

std::string describe(const Program& program, const Race& race) {
  const LaneId from = program.instructions[race.first].lane;
  const LaneId to = program.instructions[race.second].lane;
  const bool crosses = core_of(from) != core_of(to);
  const auto end_name = [&](LaneId lane) {
    return concat('"', crosses ? program.cores[core_of(lane)].name + "_" : "", pipe_of(lane), '"');
  };
  const std::string arguments = concat('(', end_name(from), ", ", end_name(to), ", id)");
  std::string text =
      concat(program.where(race.second), ": race: ", program.describe(race.first),
             verb_for(program, race.first, race.storage), " and ", program.describe(race.second),
             verb_for(program, race.second, race.storage), " the same bytes of ",
             program.types[program.storages[race.storage].type].type, ", and nothing orders them");
  if (race.count > 1) text += concat(" (", race.count, " times)");
  text += concat(". Add set_flag", arguments, " after the first and wait_flag", arguments,
                 " before the second");
  if (crosses) text += ", or sync_all() between them; for sums, use atomic_add=True";
  return text;
}

}  // namespace

std::vector<std::string> find_races(const Program& program, const Linked& linked,
                                    const Schedule& schedule, const Options& options) {
  const auto can_race = [&](const Storage& storage) {
    return RaceFinder::can_race(storage, options);
  };
  if (std::ranges::none_of(program.storages, can_race)) return {};
  const std::vector<Race> races = RaceFinder(program, linked, options).run(schedule);
  std::vector<std::string> messages;
  for (std::size_t i = 0; i < std::min(races.size(), kMostRacesListed); ++i)
    messages.push_back(describe(program, races[i]));
  if (races.size() > kMostRacesListed) {
    messages.push_back(concat(races.size() - kMostRacesListed, " more pairs of lines race"));
  }
  return messages;
}

}  // namespace tilecast
