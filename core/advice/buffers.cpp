// Gives one more buffer to tensors that are filled again and again, and flags to go with it.
#include <algorithm>
#include <memory>
#include <set>
#include <tuple>

#include "core/advice/changes.h"
#include "core/advice/rewriter.h"

namespace tilecast {
namespace {

// Buffers on one core that take turns: a Queue, or the tensors that one line makes and one fills.
struct Rotation {
  std::vector<StorageId> turns;
  std::vector<InstructionId> openers;  // the write that starts each turn
  std::size_t depth = 0;
  std::uint16_t pipes = 0;
  bool is_regular = true;
};

// All the rotations that one edit of the script changes.
struct Family {
  SiteId made_at = 0;
  SiteId filled_at = 0;
  Memory memory = Memory::UB;
  std::size_t depth = 0;
  double bytes = 0;
  std::vector<Rotation> rotations;
};
using Families = std::vector<std::shared_ptr<const Family>>;

// A turn ends when the pipe that filled the buffer writes it again, after another has read it.
std::vector<Rotation> find_rotations(const Subject& subject) {
  const Program& program = subject.program;
  struct State {
    std::uint32_t rotation = kNone;
    Pipe filler = Pipe::S;
    bool is_consumed = false;
    std::int64_t begin_bit = 0, end_bit = 0;  // around this turn's writes
  };
  std::vector<State> states(program.storages.size());
  std::vector<Rotation> rotations(program.queues.size());
  for (std::uint32_t queue = 0; queue < program.queues.size(); ++queue) {
    for (const StorageId storage : program.queues[queue]) states[storage].rotation = queue;
  }
  std::map<std::tuple<SiteId, SiteId, Memory, std::uint32_t>, std::uint32_t> plain;
  for (InstructionId id = 0; id < program.size(); ++id) {
    if (subject.is_library(id)) continue;
    const Form& form = program.form_of(id);
    const Pipe pipe = pipe_of(program.instructions[id].lane);
    const std::span<const OperandRef> refs = program.refs_of(id);
    for (std::size_t i = 0; i < refs.size(); ++i) {
      const Storage& storage = program.storages[refs[i].storage];
      if (storage.memory == Memory::GM || is_register(storage.memory) || storage.on_many_cores)
        continue;
      State& state = states[refs[i].storage];
      if (state.rotation == kNone) {
        const auto [entry, is_new] = plain.try_emplace(
            {storage.site, program.instructions[id].site, storage.memory, subject.block_of[id]},
            rotations.size());
        if (is_new) rotations.emplace_back();
        state.rotation = entry->second;
      }
      Rotation& rotation = rotations[state.rotation];
      rotation.pipes |= storage.pipes;
      const Region region = program.region_of(form.operands[i], refs[i]);
      if (!writes(form.operands[i].use)) {
        // What an earlier turn left would be in another buffer.
        rotation.is_regular &=
            state.begin_bit <= region.begin_bit && region.begin_bit < state.end_bit;
        state.is_consumed |= pipe != state.filler;
        continue;
      }
      const bool is_in_place = (form.operands[i].use != Use::Write && !form.is_matmul()) ||
                               std::ranges::find(refs.first(i), refs[i].storage,
                                                 &OperandRef::storage) != refs.first(i).end();
      if (state.end_bit == 0 || (state.is_consumed && pipe == state.filler && !is_in_place)) {
        state = {state.rotation, pipe, false, region.begin_bit, region.end_bit()};
        rotation.turns.push_back(refs[i].storage);
        rotation.openers.push_back(id);
      }
      state.begin_bit = std::min(state.begin_bit, region.begin_bit);
      state.end_bit = std::max(state.end_bit, region.end_bit());
    }
  }
  return rotations;
}

// 0 unless the buffers are used strictly in turn, and more than once.
std::size_t depth_of(const Program& program, const Rotation& rotation) {
  const auto buffer_at = [&](std::size_t turn) {
    const auto given = program.given_addresses.find(rotation.turns[turn]);
    return given == program.given_addresses.end() ? -1 - std::int64_t{rotation.turns[turn]}
                                                  : given->second;
  };
  const std::size_t count = rotation.turns.size();
  std::size_t depth = 1;
  while (depth < count && buffer_at(depth) != buffer_at(0)) ++depth;
  if (depth >= count || !rotation.is_regular) return 0;
  for (std::size_t turn = depth; turn < count; ++turn) {
    if (buffer_at(turn) != buffer_at(turn - depth)) return 0;
  }
  return depth;
}

// The flags from one pipe to another in one block.
struct Route {
  std::size_t depth = 0;
  bool frees_buffers = false;
  FormId set = kNone, wait = kNone;
  SiteId site = 0;
  std::set<std::int64_t> event_ids;
  std::array<std::size_t, 2> counts{};  // of sets and waits so far
};

class Deepener {
 public:
  Deepener(const Subject& subject, const Families& families, bool manual_sync)
      : subject_(subject), program_(subject.program), rewriter_(program_, subject.chip) {
    for (const auto& family : families) {
      std::map<CoreId, std::int64_t> new_addresses;
      for (const Rotation& rotation : family->rotations) {
        add_buffer(rotation, new_addresses);
        if (manual_sync) add_routes(rotation);
      }
    }
    for (InstructionId id = 0; id < program_.size(); ++id) {
      const Form& form = program_.form_of(id);
      if (Route* route = route_of(id)) {
        (form.kind == Kind::SetFlag ? route->set : route->wait) = program_.instructions[id].form;
        route->site = program_.instructions[id].site;
        route->event_ids.insert(form.attributes.count);
      }
    }
    std::erase_if(routes_, [](const auto& entry) {
      const Route& route = entry.second;
      return route.set == kNone || route.wait == kNone;
    });
    for (const auto& [key, route] : routes_) require_suited(route.event_ids.size() <= route.depth);
  }

  Program run() {
    std::map<StorageId, StorageId> current;
    return rewriter_.rewrite([&](InstructionId id, Step& step) {
      const Block& block = subject_.blocks[subject_.block_of[id]];
      if (!block.empty() && id == block.front()) emit_extra_flags(id, Kind::SetFlag);
      for (OperandRef& ref : step.refs) {
        if (const auto turn = opened_.find({id, ref.storage}); turn != opened_.end())
          current[ref.storage] = turn->second;
        if (const auto buffer = current.find(ref.storage); buffer != current.end())
          ref.storage = buffer->second;
      }
      if (Route* route = route_of(id)) step.form = next_flag(*route, program_.form_of(id).kind);
      rewriter_.emit(step);
      if (!block.empty() && id == block.back()) emit_extra_flags(id, Kind::WaitFlag);
    });
  }

 private:
  using RouteKey = std::tuple<std::uint32_t, Pipe, Pipe>;

  void add_buffer(const Rotation& rotation, std::map<CoreId, std::int64_t>& new_addresses) {
    std::vector<StorageId> buffers;
    for (std::size_t i = 0; i <= rotation.depth; ++i)
      buffers.push_back(rewriter_.clone(rotation.turns[i]));
    for (std::size_t turn = 0; turn < rotation.turns.size(); ++turn) {
      const StorageId buffer = buffers[turn % buffers.size()];
      rewriter_.widen(buffer, rotation.turns[turn]);
      opened_[{rotation.openers[turn], rotation.turns[turn]}] = buffer;
    }
    const StorageId first = rotation.turns.front();
    if (program_.given_addresses.contains(first)) {
      const CoreId core = program_.storages[first].core;
      if (!new_addresses.contains(core)) new_addresses[core] = rewriter_.free_address(first);
      rewriter_.draft().given_addresses[buffers.back()] = new_addresses[core];
    } else {
      rewriter_.draft().queues.push_back(buffers);
    }
  }

  void add_routes(const Rotation& rotation) {
    const Pipe filler = pipe_of(program_.instructions[rotation.openers.front()].lane);
    std::set<std::uint32_t> blocks;
    for (const InstructionId id : rotation.openers) blocks.insert(subject_.block_of[id]);
    std::vector<Pipe> pipes;
    for (std::size_t pipe = 0; pipe < kPipeCount; ++pipe) {
      if (((rotation.pipes >> pipe) & 1U) != 0) pipes.push_back(static_cast<Pipe>(pipe));
    }
    for (const std::uint32_t block : blocks) {
      for (const Pipe source : pipes) {
        for (const Pipe target : pipes) {
          Route& route = routes_[{block, source, target}];
          route.depth = std::max(route.depth, rotation.depth);
          route.frees_buffers |= target == filler;
        }
      }
    }
  }

  Route* route_of(InstructionId id) {
    const Form& form = program_.form_of(id);
    if (!is_flag(form.kind) || form.route.crosses_cores) return nullptr;
    const auto found = routes_.find({subject_.block_of[id], form.route.source, form.route.target});
    return found == routes_.end() ? nullptr : &found->second;
  }

  FormId next_flag(Route& route, Kind kind) {
    const bool is_set = kind == Kind::SetFlag;
    const std::size_t event_id = route.counts[is_set ? 0 : 1]++ % (route.depth + 1);
    return rewriter_.with_event_id(is_set ? route.set : route.wait,
                                   static_cast<std::int64_t>(event_id));
  }

  // The new buffer is free at the start of the block, and is waited for at its end.
  void emit_extra_flags(InstructionId id, Kind kind) {
    const std::uint32_t block = subject_.block_of[id];
    const CoreId core = core_of(program_.instructions[id].lane);
    for (auto at = routes_.lower_bound({block, Pipe::S, Pipe::S});
         at != routes_.end() && std::get<0>(at->first) == block; ++at) {
      if (!at->second.frees_buffers) continue;
      const FormId form = next_flag(at->second, kind);
      rewriter_.emit(
          {form, at->second.site, lane_of(core, rewriter_.draft().forms[form].pipe), {}});
    }
  }

  const Subject& subject_;
  const Program& program_;
  Rewriter rewriter_;
  std::map<std::pair<InstructionId, StorageId>, StorageId> opened_;  // each turn's new buffer
  std::map<RouteKey, Route> routes_;
};

Families find_families(const Subject& subject) {
  const Program& program = subject.program;
  std::map<std::tuple<SiteId, SiteId, Memory, std::size_t>, Family> by_lines;
  for (Rotation& rotation : find_rotations(subject)) {
    rotation.depth = depth_of(program, rotation);
    if (rotation.depth == 0) continue;
    const Storage& storage = program.storages[rotation.turns.front()];
    const SiteId filled_at = program.instructions[rotation.openers.front()].site;
    Family& family = by_lines[{storage.site, filled_at, storage.memory, rotation.depth}];
    family.made_at = storage.site != 0 ? storage.site : filled_at;
    family.filled_at = filled_at;
    family.memory = storage.memory;
    family.depth = rotation.depth;
    family.bytes += static_cast<double>(program.types[storage.type].footprint_bytes) *
                    static_cast<double>(rotation.turns.size());
    family.rotations.push_back(std::move(rotation));
  }
  Families families;
  for (auto& [key, family] : by_lines)
    families.push_back(std::make_shared<const Family>(std::move(family)));
  return families;
}

Change deepening(const Subject& subject, const Families& families, bool manual_sync) {
  std::string list;
  double weight = 0;
  for (const auto& family : families) {
    append_item(list, concat(family->depth + 1, " in ", family->memory, " for what line ",
                             subject.program.sites[family->filled_at].line, " fills"));
    weight += family->bytes / static_cast<double>(family->depth * family->depth);
  }
  return {.kind = "buffer",
          .site = families.front()->made_at,
          .text = concat("Use one more buffer", manual_sync ? ", with its own event id" : "",
                         ", and take them in turn: ", list),
          .weight = weight,
          .extent = families.size(),
          .apply = [&subject, families, manual_sync] {
            return Deepener(subject, families, manual_sync).run();
          }};
}

}  // namespace

void propose_more_buffers(const Subject& subject, bool manual_sync, Changes& changes) {
  const Families families = find_families(subject);
  // One more buffer often gains nothing until its neighbours have one too.
  std::set<Families> sets{families};
  std::map<Memory, Families> by_memory;
  std::map<Pipe, Families> by_filler;
  for (const auto& family : families) {
    sets.insert({family});
    by_memory[family->memory].push_back(family);
    const InstructionId opener = family->rotations.front().openers.front();
    by_filler[pipe_of(subject.program.instructions[opener].lane)].push_back(family);
  }
  for (const auto& [memory, set] : by_memory) sets.insert(set);
  for (const auto& [pipe, set] : by_filler) sets.insert(set);
  constexpr std::size_t kMostTogether = 8;
  for (const Families& set : sets) {
    if (!set.empty() && set.size() <= kMostTogether)
      changes.push_back(deepening(subject, set, manual_sync));
  }
}

}  // namespace tilecast
