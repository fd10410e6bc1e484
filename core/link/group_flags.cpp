// Each core has a counter for each id. It rises once every core of the mode's group has set the
// flag, and a wait lowers it. As on the chip, only mode 4 needs its waits to name the mode.
#include "core/link/group_flags.h"

#include "core/chip/sync_rules.h"
#include "core/link/launched_cores.h"
#include "isa/sync_names.h"

namespace tilecast {
namespace {

bool is_group_flag(const Form& form) { return is_flag(form.kind) && form.route.mode >= 0; }

// The flags of one operator.
class GroupFlags {
 public:
  GroupFlags(const Program& program, InstructionId begin, InstructionId end, const Options& options,
             GraphBuilder& builder)
      : program_(program),
        options_(options),
        builder_(builder),
        cores_(program, begin, end, options) {
    for (InstructionId id = begin; id < end; ++id) {
      options.poll();
      const Form& form = program.form_of(id);
      if (!is_group_flag(form)) continue;
      const CoreId core = core_of(program.instructions[id].lane);
      const bool is_direct = form.route.mode == kCubeAndOneVector;
      const bool has_two_banks = is_direct && is_cube(core);
      // The chip drops an id's higher bits.
      const std::int64_t flag =
          form.attributes.count % (kIdsOfAVectorCore * (has_two_banks ? 2 : 1));
      if (form.kind == Kind::SetFlag) {
        sets_[{core, form.route.mode, flag}].push_back(id);
        open_counters_for(core, form.route.mode, flag);
      } else {
        waits_[{core, is_direct, flag}].push_back(id);
      }
    }
  }

  void link(std::vector<FlagCounter>& counters, FindingList& findings) {
    for (const auto& [key, waits] : waits_) {
      const auto [core, is_direct, flag] = key;
      std::vector<Feed> feeds = feeds_of(core, is_direct, flag);
      FlagCounter counter{.core = core, .rises = {}, .waits = waits};
      for (const InstructionId wait : waits) {
        options_.poll();
        Feed& feed = feed_for(feeds, wait);
        if (feed.taken >= feed.rises) report_endless(wait, feed);
        const FlagCounter::Rise& rise = counter.rises.emplace_back(take(feed));
        if (rise.round != kNone) {
          builder_.wait_for_round(wait, rise.round);
          continue;
        }
        for (const InstructionId set : rise.sets) {
          if (set != kNone) builder_.add_late(wait, Edge(set, Cause::Flag));
        }
      }
      for (Feed& feed : feeds) {
        note_unused(core, feed, findings);
        while (feed.taken < feed.rises) counter.rises.push_back(take(feed));
      }
      counters.push_back(std::move(counter));
    }
    for (const auto& [key, sets] : sets_) {
      const auto [core, mode, flag] = key;
      if (!hearers_of(core, mode, flag).empty()) continue;
      findings.add("flag-not-awaited", program_.instructions[sets.front()].site, false,
                   [&, id = sets.front()] {
                     return std::pair(
                         concat(program_.describe(id), " reaches no core that runs"),
                         "Remove it, or wait for it on the other cores of this AI Core");
                   });
    }
  }

 private:
  using Sets = std::vector<InstructionId>;
  struct Setter {
    CoreId core;
    std::int64_t flag;
    const Sets* sets;
  };
  // The sets of one mode that raise a counter.
  struct Feed {
    int mode = 0;
    Side kind = kEitherSide;  // of the counter's core
    std::vector<Setter> setters;
    const Sets* own = nullptr;  // where the counter's core is one of the setters
    std::size_t rises = 0;
    std::size_t taken = 0;
  };

  [[nodiscard]] bool is_cube(CoreId core) const { return program_.cores[core].kind == kCubeSide; }

  // The cores that a set reaches, with the flag's id there. Turned round, they are also those that
  // must set it for this core to go on.
  [[nodiscard]] std::vector<std::pair<CoreId, std::int64_t>> hearers_of(CoreId core, int mode,
                                                                        std::int64_t flag) const {
    const CoreInfo& info = program_.cores[core];
    std::vector<std::pair<CoreId, std::int64_t>> peers;
    const auto add = [&](Side kind, int number, std::int64_t its_flag) {
      const auto at = cores_.of_kind(kind).find(number);
      if (at != cores_.of_kind(kind).end()) peers.emplace_back(at->second, its_flag);
    };
    const int ratio = cores_.vectors_per_cube();
    if (mode == kAllOfAKind) {
      for (const auto& [number, peer] : cores_.of_kind(info.kind)) peers.emplace_back(peer, flag);
    } else if (mode == kVectorPair) {
      if (is_cube(core)) return peers;
      for (const CoreId peer : cores_.vectors_of(cores_.cube_of(info.number)))
        peers.emplace_back(peer, flag);
    } else if (!is_cube(core)) {
      const std::int64_t bank = mode == kCubeAndOneVector ? info.number % ratio : 0;
      add(kCubeSide, cores_.cube_of(info.number), flag + (bank * kIdsOfAVectorCore));
    } else if (mode == kCubeAndVectors) {
      for (const CoreId peer : cores_.vectors_of(info.number)) peers.emplace_back(peer, flag);
    } else if (const auto bank = static_cast<int>(flag / kIdsOfAVectorCore); bank < ratio) {
      add(kVectorSide, (info.number * ratio) + bank, flag % kIdsOfAVectorCore);
    }
    return peers;
  }

  // A counter rises even on a core that never waits.
  void open_counters_for(CoreId core, int mode, std::int64_t flag) {
    if (sets_[{core, mode, flag}].size() > 1) return;
    for (const auto& [peer, its_flag] : hearers_of(core, mode, flag))
      waits_.try_emplace({peer, mode == kCubeAndOneVector, its_flag});
  }

  std::vector<Feed> feeds_of(CoreId core, bool is_direct, std::int64_t flag) {
    std::vector<Feed> feeds;
    for (const int mode : {kCubeAndOneVector, kCubeAndVectors, kVectorPair, kAllOfAKind}) {
      if (is_direct != (mode == kCubeAndOneVector)) continue;
      Feed feed{.mode = mode, .kind = program_.cores[core].kind, .setters = {}, .rises = kNone};
      bool is_set = false;
      for (const auto& [peer, its_flag] : hearers_of(core, mode, flag)) {
        const auto known = sets_.find({peer, mode, its_flag});
        const Sets* sets = known == sets_.end() ? &no_sets_ : &known->second;
        feed.setters.push_back({peer, its_flag, sets});
        feed.rises = std::min(feed.rises, sets->size());
        is_set |= !sets->empty();
        if (peer == core) feed.own = sets;
      }
      if (is_set) feeds.push_back(std::move(feed));
    }
    return feeds;
  }

  // Where one id serves several modes, a wait answers the core's own oldest set, if there is one.
  Feed& feed_for(std::vector<Feed>& feeds, InstructionId wait) const {
    if (feeds.empty()) {
      const bool is_direct = program_.form_of(wait).route.mode == kCubeAndOneVector;
      fail_at(program_.site_of(wait), ErrorKind::Deadlock, "deadlock: ", program_.describe(wait),
              " has no ", sync_names(program_).cross_core_set_flag,
              " to end it. Set this flag_id in ", is_direct ? "mode 4" : "mode 0, 1 or 2",
              is_direct || is_ascend_c(program_) ? "" : " (a wait for mode 4 needs mode=4)",
              " on the cores of its group");
    }
    return *std::ranges::min_element(feeds, {}, [&](const Feed& feed) -> std::uint64_t {
      if (!feed.own) return feed.taken < feed.rises ? wait : kNone;
      return feed.taken < feed.own->size() ? (*feed.own)[feed.taken] : kNone;
    });
  }

  FlagCounter::Rise take(Feed& feed) {
    const std::size_t turn = feed.taken++;
    FlagCounter::Rise rise;
    if (feed.mode != kAllOfAKind) {
      for (std::size_t i = 0; i < feed.setters.size(); ++i)
        rise.sets.at(i) = (*feed.setters[i].sets)[turn];
      return rise;
    }
    std::vector<std::uint32_t>& rounds = rounds_[{feed.kind, feed.setters.front().flag}];
    if (turn == rounds.size()) {
      Round round;
      for (const Setter& setter : feed.setters) round.sets.push_back((*setter.sets)[turn]);
      rounds.push_back(builder_.add_round(std::move(round)));
    }
    rise.sets[0] = (*feed.own)[turn];
    rise.round = rounds[turn];
    return rise;
  }

  static std::size_t count_of(const Setter& setter) { return setter.sets->size(); }

  [[noreturn]] void report_endless(InstructionId wait, const Feed& feed) const {
    const Setter& least = *std::ranges::min_element(feed.setters, {}, count_of);
    fail_at(program_.site_of(wait), ErrorKind::Deadlock, "deadlock: ", program_.describe(wait),
            " never ends: it needs set number ", feed.taken + 1, " of flag ", least.flag,
            " in mode ", feed.mode, " from ", program_.cores[least.core].name, ", which makes ",
            count_of(least), ". Every core of the group must set the flag once for each wait");
  }

  void note_unused(CoreId core, const Feed& feed, FindingList& findings) const {
    const Setter& most = *std::ranges::max_element(feed.setters, {}, count_of);
    if (count_of(most) <= feed.taken) return;
    const InstructionId set = (*most.sets)[feed.taken];
    findings.add("flag-not-awaited", program_.instructions[set].site, false, [&] {
      return std::pair(
          concat(program_.describe(set), " is never waited for on ", program_.cores[core].name,
                 " (", count_of(most), " set, ", feed.taken,
                 " waited for), and may disturb the next kernel"),
          concat("Remove it, or add a ", sync_names(program_).cross_core_wait_flag, " there"));
    });
  }

  const Program& program_;
  const Options& options_;
  GraphBuilder& builder_;
  LaunchedCores cores_;
  Sets no_sets_;
  std::map<std::tuple<CoreId, int, std::int64_t>, Sets> sets_;  // by mode and id
  // By counter: whether it is mode 4's, and its id.
  std::map<std::tuple<CoreId, bool, std::int64_t>, std::vector<InstructionId>> waits_;
  std::map<std::pair<Side, std::int64_t>, std::vector<std::uint32_t>> rounds_;
};

}  // namespace

void link_group_flags(const Program& program, const Options& options, GraphBuilder& builder,
                      std::vector<FlagCounter>& counters, FindingList& findings) {
  if (std::ranges::none_of(program.forms, is_group_flag)) return;
  for_each_op(program, [&](InstructionId begin, InstructionId end) {
    GroupFlags(program, begin, end, options, builder).link(counters, findings);
  });
}

}  // namespace tilecast
