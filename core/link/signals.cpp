#include "core/link/signals.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/link/access_set.h"
#include "core/link/graph_builder.h"
#include "isa/error.h"
#include "isa/sync_names.h"

namespace tilecast {
namespace {

struct FlagUses {
  std::vector<InstructionId> sets;
  std::vector<InstructionId> waits;
};

std::uint64_t flag_key(const Form& form, CoreId core) {
  const FlagRoute& route = form.route;
  const CoreId peer = route.crosses_cores ? route.peer_core : core;
  const bool is_set = form.kind == Kind::SetFlag;
  const std::uint64_t source = lane_of(is_set ? core : peer, route.source);
  const std::uint64_t target = lane_of(is_set ? peer : core, route.target);
  return (source << 32U) | (target << 16U) | static_cast<std::uint64_t>(form.attributes.count);
}

std::string peer_text(const Program& program, InstructionId id) {
  const FlagRoute& route = program.form_of(id).route;
  return route.crosses_cores && !is_ascend_c(program)
             ? concat(" in Core(\"", program.cores[route.peer_core].name, "\")")
             : "";
}

// The mistake that comes first in the script is the one reported.
class FirstMistake {
 public:
  template <typename... Parts>
  void note(InstructionId at, ErrorKind kind, const Parts&... parts) {
    if (at >= at_) return;
    at_ = at;
    kind_ = kind;
    text_ = concat(parts...);
  }
  void raise(const Program& program) const {
    if (at_ != kNone) fail_at(program.site_of(at_), kind_, text_);
  }

 private:
  InstructionId at_ = kNone;
  ErrorKind kind_ = ErrorKind::Flag;
  std::string text_;
};

void pair_flags(const Program& program, const std::unordered_map<std::uint64_t, FlagUses>& flags,
                std::vector<LateEdge>& edges) {
  FirstMistake mistake;
  const SyncNames& names = sync_names(program);
  const std::string_view queue_hint =
      is_ascend_c(program) ? ". If that line is an EnQue, its DeQue is missing" : "";
  for (const auto& [key, uses] : flags) {
    const auto& [sets, waits] = uses;
    const std::size_t pairs = std::min(sets.size(), waits.size());
    for (std::size_t i = 0; i < pairs; ++i) {
      edges.push_back({waits[i], Edge(sets[i], Cause::Flag)});
      // Within a core a flag is one bit; between cores it is a counter.
      if (i + 1 < sets.size() && sets[i + 1] < waits[i] &&
          !program.form_of(sets[i]).route.crosses_cores) {
        mistake.note(sets[i + 1], ErrorKind::Flag,
                     "the flag is set twice before its wait: ", program.describe(sets[i]),
                     ", and again here, before the wait at ", program.where(waits[i]),
                     ". A flag is one bit; wait in between, or use another event_id", queue_hint);
        break;
      }
    }
    if (waits.size() > pairs) {
      const InstructionId wait = waits[pairs];
      mistake.note(wait, ErrorKind::Deadlock, "deadlock: ", program.describe(wait), " has no ",
                   names.set_flag, " to end it (", sets.size(), " set, ", waits.size(),
                   " waited for). Add a ", names.set_flag, " with the same pipes and event_id",
                   peer_text(program, wait));
    } else if (sets.size() > pairs) {
      const InstructionId set = sets[pairs];
      mistake.note(set, ErrorKind::Flag, program.describe(set), " is never waited for (",
                   sets.size(), " set, ", waits.size(),
                   " waited for), and would disturb the next kernel. Remove it, or add a ",
                   names.wait_flag, peer_text(program, set), queue_hint);
    }
  }
  mistake.raise(program);
}

// The n-th read of a region that expects a value waits for the n-th write of that value, or for
// the last one if there are fewer.
void pair_tags(const Program& program, const Options& options, std::vector<LateEdge>& edges) {
  struct Writers {
    AccessSet regions;  // `instruction` indexes by_region
    std::vector<std::vector<InstructionId>> by_region;
  };
  std::map<std::pair<StorageId, std::int64_t>, Writers> writers;
  for (const Tag& tag : program.tags) {
    options.poll();
    if (tag.set_value == kNoTag) continue;
    const OperandRef& ref = program.refs_of(tag.instruction).back();
    const Region region = program.region_of(program.form_of(tag.instruction).operands.back(), ref);
    Writers& group = writers[{ref.storage, tag.set_value}];
    auto index = static_cast<std::uint32_t>(group.by_region.size());
    group.regions.visit_covered(region, [&](const Access& known) {
      if (known.region == region) index = known.instruction;
      return false;
    });
    if (index == group.by_region.size()) {
      group.by_region.emplace_back();
      group.regions.add({.region = region, .instruction = index});
    }
    group.by_region[index].push_back(tag.instruction);
  }

  std::map<std::tuple<StorageId, std::int64_t, CoreId, std::int64_t, TypeId>, std::size_t> turns;
  for (const Tag& tag : program.tags) {
    options.poll();
    if (tag.expect_value == kNoTag) continue;
    const InstructionId reader = tag.instruction;
    const OperandRef& ref = program.refs_of(reader).front();
    const Operand& source = program.form_of(reader).operands.front();
    const CoreId core = core_of(program.instructions[reader].lane);
    const std::size_t turn =
        turns[{ref.storage, tag.expect_value, core, ref.offset, source.type_id}]++;
    const std::size_t edges_before = edges.size();
    Writers& group = writers[{ref.storage, tag.expect_value}];
    group.regions.visit_overlapping(program.region_of(source, ref), [&](const Access& known) {
      const std::vector<InstructionId>& writes = group.by_region[known.instruction];
      edges.push_back({reader, Edge(writes[std::min(turn, writes.size() - 1)], Cause::Flag)});
      return false;
    });
    const auto initial = program.initial_tags.find(ref.storage);
    const bool starts_tagged =
        initial != program.initial_tags.end() && initial->second == tag.expect_value;
    if (edges.size() == edges_before && !starts_tagged) {
      fail_at(program.site_of(reader), ErrorKind::Deadlock, "deadlock: ", program.describe(reader),
              " has expect_value=", tag.expect_value,
              ", but nothing loads its source with set_value=", tag.expect_value);
    }
  }
}

}  // namespace

std::vector<LateEdge> pair_signals(const Program& program, const Options& options,
                                   std::vector<FlagCounter>& counters) {
  std::vector<LateEdge> edges;
  if (std::ranges::any_of(program.forms, is_flag, &Form::kind)) {
    std::unordered_map<std::uint64_t, FlagUses> flags;
    for (InstructionId id = 0; id < program.size(); ++id) {
      options.poll();
      const Form& form = program.form_of(id);
      if (!is_flag(form.kind) || form.route.mode >= 0) continue;
      FlagUses& uses = flags[flag_key(form, core_of(program.instructions[id].lane))];
      (form.kind == Kind::SetFlag ? uses.sets : uses.waits).push_back(id);
    }
    pair_flags(program, flags, edges);
    for (auto& [key, uses] : flags) {
      const Form& form = program.form_of(uses.sets.front());
      const FlagRoute& route = form.route;
      if (!route.crosses_cores || form.is_laid_out) continue;  // a message has no counter
      FlagCounter counter{.core = route.peer_core, .rises = {}, .waits = std::move(uses.waits)};
      for (const InstructionId set : uses.sets) counter.rises.push_back({.sets = {set, kNone}});
      counters.push_back(std::move(counter));
    }
    std::ranges::sort(counters, {}, [](const FlagCounter& one) { return one.waits.front(); });
  }
  pair_tags(program, options, edges);
  sort_by_target(edges, options);
  return edges;
}

}  // namespace tilecast
