#include "core/link/sync_findings.h"

#include <set>
#include <utility>

#include "core/chip/sync_rules.h"
#include "core/link/launched_cores.h"
#include "isa/sync_names.h"

namespace tilecast {
namespace {

bool is_register_pipe(Pipe pipe) { return Pipe::RVECLD0 <= pipe && pipe <= Pipe::RVECST; }
std::size_t hardware_index(Pipe pipe) { return index_of(is_register_pipe(pipe) ? Pipe::V : pipe); }
std::string_view kind_name(Side kind) { return kind == kCubeSide ? "cube" : "vector"; }

class SyncChecker {
 public:
  SyncChecker(const Program& program, const ChipSpec& chip, const Options& options,
              FindingList& findings)
      : program_(program),
        chip_(chip),
        rules_(*chip.sync_rules),
        options_(options),
        findings_(findings) {}

  // Of one operator. Each form is checked once for each line and core.
  void check_flags(InstructionId begin, InstructionId end) {
    std::vector<std::pair<SiteId, CoreId>> latest(program_.forms.size(), {kNone, 0});
    std::set<std::tuple<FormId, SiteId, CoreId>> seen;
    std::vector<InstructionId> sets_to_peers;
    for (InstructionId id = begin; id < end; ++id) {
      options_.poll();
      const Instruction& instruction = program_.instructions[id];
      const Form& form = program_.forms[instruction.form];
      // In Ascend C, a flag to one other core stands for a library's message through GM.
      const bool is_message = form.is_laid_out && form.route.crosses_cores && form.route.mode < 0;
      if (!is_flag(form.kind) || is_message) continue;
      const std::pair place(instruction.site, core_of(instruction.lane));
      if (std::exchange(latest[instruction.form], place) == place) continue;
      // The wait of a flag between two pipes could only repeat what its set says.
      if (form.kind == Kind::WaitFlag && form.route.mode < 0) continue;
      if (!seen.emplace(instruction.form, place.first, place.second).second) continue;
      if (!form.route.crosses_cores) {
        check_local_flag(id, form);
      } else if (check_cross_core_flag(id, form) && form.route.mode < 0) {
        sets_to_peers.push_back(id);
      }
    }
    if (!sets_to_peers.empty())
      check_groups(sets_to_peers, LaunchedCores(program_, begin, end, options_));
  }

  void check_barriers(const Phase& phase) {
    struct Activity {
      bool has_more_blocks = false;
      InstructionId sync_all = kNone;
      InstructionId barrier = kNone;  // that, or a flag over all cores
    };
    std::map<CoreId, Activity> cores;
    auto current = cores.end();
    for (InstructionId id = phase.begin; id < phase.end; ++id) {
      options_.poll();
      const CoreId core = core_of(program_.instructions[id].lane);
      if (current == cores.end() || current->first != core) current = cores.try_emplace(core).first;
      Activity& activity = current->second;
      const Form& form = program_.form_of(id);
      activity.has_more_blocks |= form.kind == Kind::NextBlock;
      if (form.kind == Kind::SyncAll) activity.sync_all = std::min(activity.sync_all, id);
      if (form.kind == Kind::SyncAll ||
          (form.kind == Kind::SetFlag && form.route.mode == kAllOfAKind)) {
        activity.barrier = std::min(activity.barrier, id);
      }
    }
    std::map<Side, InstructionId> calls;
    for (const auto& [core, activity] : cores) {
      if (activity.sync_all != kNone) calls.try_emplace(barrier_group(core), activity.sync_all);
      if (activity.barrier == kNone || !activity.has_more_blocks) continue;
      add("barrier-blocks", activity.barrier, true,
          " hangs, since the launch has more blocks than cores: a block cannot start until an "
          "earlier one has ended, and those wait for it here",
          concat("Launch at most ",
                 is_ascend_c(program_) ? "as many blocks as there are cores"
                                       : "chip.core_count(kind) blocks",
                 ", and loop over the work inside each"));
    }
    for (const auto& [core, activity] : cores) {
      const auto call = calls.find(barrier_group(core));
      if (core == 0 || activity.sync_all != kNone || call == calls.end()) continue;
      // Chips without cross-core flags use a barrier in software, which may leave cores out.
      add("barrier-skipped", call->second, !rules_.cross_core_modes.empty(),
          concat(" waits for every core of its kind in the launch, but ", program_.cores[core].name,
                 " runs and never calls ", names().sync_all),
          concat("Call ", names().sync_all, "() on every such core, even on one that has no work"));
    }
  }

  void check_queues() {
    // Ascend C's position: the buffer, and whether a queue brings data in or takes it out.
    using Position = std::tuple<CoreId, Memory, bool>;
    std::map<Position, std::vector<std::tuple<InstructionId, std::int64_t, SiteId>>> changes;
    for (const std::vector<StorageId>& queue : program_.queues) {
      options_.poll();
      InstructionId first = kNone;
      InstructionId last = 0;
      PipeSet pipes;
      for (const StorageId id : queue) {
        first = std::min(first, program_.storages[id].first_use);
        last = std::max(last, program_.storages[id].last_use);
        pipes |= program_.storages[id].pipes;
      }
      if (first == kNone) continue;
      const Storage& storage = program_.storages[queue.front()];
      const SiteId site = storage.site != 0 ? storage.site : program_.instructions[first].site;
      const auto buffers = static_cast<std::int64_t>(queue.size());
      if (buffers > rules_.event_ids) {
        report_queue(site, true, concat("this Queue uses ", buffers, " buffers"));
      } else if (pipes.count() > 1) {  // within one pipe, a buffer needs no event
        auto& list = changes[{storage.core, storage.memory, pipes[index_of(Pipe::MTE2)]}];
        list.emplace_back(first, buffers, site);
        list.emplace_back(last + 1, -buffers, site);
      }
    }
    for (auto& [position, list] : changes) {
      std::ranges::sort(list);
      std::int64_t live = 0;
      for (const auto& [at, change, site] : list) {
        live += change;
        if (change < 0 || live <= rules_.event_ids) continue;
        report_queue(site, false,
                     concat("with this one, the Queues that ",
                            std::get<2>(position) ? "bring data into " : "hand data on in ",
                            std::get<1>(position), " use ", live, " buffers at once"));
      }
    }
  }

 private:
  void add(std::string_view kind, InstructionId id, bool is_certain, std::string_view problem,
           std::string_view mend) {
    findings_.add(kind, program_.instructions[id].site, is_certain, [&] {
      const bool is_barrier = program_.form_of(id).kind == Kind::SyncAll;
      return std::pair(
          concat(is_barrier ? std::string(names().sync_all) : program_.describe(id), problem),
          std::string(mend));
    });
  }

  void report_queue(SiteId site, bool is_certain, std::string_view problem) {
    findings_.add("queue-events", site, is_certain, [&] {
      return std::pair(concat(problem, ", but each takes an event id, and ", chip_.name, " has ",
                              rules_.event_ids),
                       "Use fewer buffers, and make them larger");
    });
  }

  [[nodiscard]] const SyncNames& names() const { return sync_names(program_); }

  [[nodiscard]] const CoreInfo& core_at(InstructionId id) const {
    return program_.cores[core_of(program_.instructions[id].lane)];
  }

  [[nodiscard]] Side barrier_group(CoreId id) const {
    const CoreInfo& core = program_.cores[id];
    if (!chip_.split_cores) return kEitherSide;
    return core.kind != kEitherSide ? core.kind : static_cast<Side>(core.sides_used);
  }

  [[nodiscard]] bool has_pipe(Side kind, Pipe pipe) const {
    return (kind == kCubeSide ? rules_.cube_pipes : rules_.vector_pipes)[hardware_index(pipe)];
  }

  [[nodiscard]] bool has_pair(Side kind, Pipe a, Pipe b) const {
    return has_pipe(kind, a) && has_pipe(kind, b) &&
           (kind != kCubeSide || !rules_.cube_pairs_lacking[hardware_index(a)][hardware_index(b)]);
  }

  // Returns whether the core has the pipe.
  bool check_pipe(InstructionId id, const CoreInfo& core, Pipe pipe) {
    if (!chip_.split_cores || core.kind == kEitherSide || has_pipe(core.kind, pipe)) return true;
    add("flag-pipes", id, true,
        concat(" names ", pipe, ", which the ", kind_name(core.kind), " core ", core.name,
               " does not have"),
        concat("Name the pipe that does the work. Between a cube and a vector core, use ",
               names().cross_core_set_flag));
    return false;
  }

  void check_local_flag(InstructionId id, const Form& form) {
    if (form.attributes.count >= rules_.event_ids) {
      add("event-id", id, true,
          concat(" has an event id that ", chip_.name, " lacks: its ids are 0 to ",
                 rules_.event_ids - 1),
          "Each pair of pipes has its own ids, and an id is free again after its wait");
    }
    const Pipe source = form.route.source;
    const Pipe target = form.route.target;
    const CoreInfo& core = core_at(id);
    if (!check_pipe(id, core, source) || !check_pipe(id, core, target)) return;
    if (source == target) {
      add("flag-pipes", id, rules_.flag_to_own_pipe_hangs,
          " goes from a pipe to itself, and the chip has no such flag",
          source == Pipe::S ? "Remove it: the scalar pipe keeps its own order"
                            : "Use " + barrier_call(program_, name_of(source)));
      return;
    }
    const auto allows = [&](Side kind) {
      return (core.kind == kEitherSide || core.kind == kind) && has_pair(kind, source, target);
    };
    if (!chip_.split_cores || allows(kCubeSide) || allows(kVectorSide)) return;
    add("flag-pipes", id, false,
        concat(" joins two pipes that have no flag between them on ",
               core.kind == kCubeSide ? "a cube core" : "any core", " of ", chip_.name),
        "Go through a third pipe, or use " + barrier_call(program_, "PIPE-ALL"));
  }

  // Returns whether the chip has such flags at all.
  bool check_cross_core_flag(InstructionId id, const Form& form) {
    const FlagRoute& route = form.route;
    if (rules_.cross_core_modes.empty() || (route.mode >= 0 && !rules_.has_mode(route.mode))) {
      add("cross-core-group", id, true, concat(" is a cross-core flag that ", chip_.name, " lacks"),
          "Use sync_all(), or split the work into two operators");
      return false;
    }
    const CoreInfo& core = core_at(id);
    const bool is_set = form.kind == Kind::SetFlag;
    check_pipe(id, core, is_set ? route.source : pipe_of(program_.instructions[id].lane));
    bool is_direct = route.mode == kCubeAndOneVector;
    if (route.mode < 0) {
      const CoreInfo& peer = program_.cores[route.peer_core];
      check_pipe(id, peer, route.target);
      is_direct = rules_.has_mode(kCubeAndOneVector) &&
                  (core.kind != peer.kind || core.kind == kEitherSide);
    }
    if (is_set && route.source == Pipe::S && !is_direct) {
      add("cross-core-pipe", id, true,
          " is set by the scalar pipe, which cannot signal other cores",
          "Set it on the pipe whose work the other core needs, such as PIPE-MTE3 or PIPE-FIX");
    }
    const bool has_two_banks = is_direct && (core.kind == kCubeSide || route.mode < 0);
    const std::int64_t ids = rules_.cross_core_ids * (has_two_banks ? 2 : 1);
    if (form.attributes.count >= ids) {
      add("cross-core-id", id, false,
          concat(" has an id above ", ids - 1, ", so the chip takes it for flag ",
                 form.attributes.count % ids),
          concat("Use an id from 0 to ", ids - 1, "; each counts its sets, so it can be reused"));
    }
    return true;
  }

  // Flags from one pipe to another core's must add up to one of the modes.
  void check_groups(const std::vector<InstructionId>& sets, const LaunchedCores& launched) {
    std::map<CoreId, std::set<CoreId>> targets;
    std::map<CoreId, std::set<CoreId>> sources;
    for (const InstructionId id : sets) {
      const CoreId own = core_of(program_.instructions[id].lane);
      const CoreId peer = program_.form_of(id).route.peer_core;
      targets[own].insert(peer);
      sources[peer].insert(own);
    }
    for (const InstructionId id : sets) {
      const CoreId own_id = core_of(program_.instructions[id].lane);
      const CoreId peer_id = program_.form_of(id).route.peer_core;
      const CoreInfo& own = program_.cores[own_id];
      const CoreInfo& peer = program_.cores[peer_id];
      if (own.number < 0 || peer.number < 0) continue;
      const auto has_all = [&](const std::set<CoreId>& known, CoreId but) {
        return std::ranges::all_of(launched.of_kind(own.kind), [&](const auto& entry) {
          return entry.second == but || known.contains(entry.second);
        });
      };
      if (own.kind == peer.kind) {
        if (own.kind == kVectorSide && own.number / 2 == peer.number / 2) continue;
        if (has_all(targets[own_id], own_id) || has_all(sources[peer_id], peer_id)) continue;
        add("cross-core-group", id, true,
            concat(" signals ", peer.name, ", but a flag joins all ", kind_name(own.kind),
                   " cores or the cores of one AI Core, and no other group"),
            "Use cross_core_set_flag in mode 0 on all of them, or sync_all()");
        continue;
      }
      const int cube = (own.kind == kCubeSide ? own : peer).number;
      const int vector = (own.kind == kCubeSide ? peer : own).number;
      if (vector / 2 != cube && launched.cube_of(vector) != cube) {
        add("cross-core-group", id, true,
            concat(" signals ", peer.name, ", but aic", cube,
                   " shares flags only with its own vector cores, aiv", 2 * cube, " and aiv",
                   (2 * cube) + 1),
            "Give the work to those, or use sync_all()");
      } else if (!rules_.has_mode(kCubeAndOneVector)) {
        const std::set<CoreId>& joined = own.kind == kCubeSide ? targets[own_id] : sources[peer_id];
        for (const CoreId other : launched.vectors_of(cube)) {
          if (joined.contains(other) || launched.cube_of(vector) != cube) continue;
          add("cross-core-group", id, false,
              concat(" leaves out ", program_.cores[other].name, ", but on ", chip_.name,
                     " a flag joins a cube core with both of its vector cores"),
              "Let both take part, as cross_core_set_flag in mode 2 does");
        }
      }
    }
  }

  const Program& program_;
  const ChipSpec& chip_;
  const SyncRules& rules_;
  const Options& options_;
  FindingList& findings_;
};

}  // namespace

void check_sync_rules(const Program& program, const ChipSpec& chip, const Options& options,
                      FindingList& findings) {
  if (!chip.sync_rules) return;
  SyncChecker checker(program, chip, options, findings);
  checker.check_queues();
  if (std::ranges::any_of(program.forms, is_flag, &Form::kind)) {
    for_each_op(program,
                [&](InstructionId begin, InstructionId end) { checker.check_flags(begin, end); });
  }
  const auto joins_all = [](const Form& form) {
    return form.kind == Kind::SyncAll || form.route.mode == kAllOfAKind;
  };
  if (std::ranges::none_of(program.forms, joins_all)) return;
  for (const Phase& phase : program.phases) checker.check_barriers(phase);
}

}  // namespace tilecast
