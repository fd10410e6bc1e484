// Gives one more buffer to a queue of Ascend C, as a larger count in its InitBuffer would.
#include <algorithm>
#include <bit>
#include <set>
#include <tuple>

#include "core/advice/changes.h"
#include "core/advice/rewriter.h"
#include "core/chip/sync_rules.h"
#include "isa/error.h"

namespace tilecast {
namespace {

using Sites = std::set<SiteId>;

// One block's queue, with the new buffer.
struct Queue {
  struct Buffer {
    std::int64_t first_byte = 0;
    std::int64_t event_id = 0;
    bool is_in_use = false;
    bool is_signalled = false;  // FreeTensor has set its flag, and nothing has waited yet
  };

  std::vector<Buffer> buffers;
  std::vector<std::uint32_t> stands_for;  // by old buffer in use, the new one; otherwise kNone
  std::size_t turns = 0;
  std::uint32_t block = 0;
  InstructionId a_set = kNone;  // of the flags that free its buffers
  InstructionId last_wait = kNone;
};

class QueueDeepener {
 public:
  QueueDeepener(const Subject& subject, const Sites& sites)
      : subject_(subject), program_(subject.program), rewriter_(program_, subject.chip) {
    for (const BufferTurn& turn : program_.turns) {
      if (turn.is_freed == 0 || !sites.contains(program_.cuts[turn.cut].site)) continue;
      owners_[turn.position - 1] = turn.cut;
      Queue& queue = queues_[turn.cut];
      queue.a_set = turn.position - 1;
      queue.block = subject.block_of[queue.a_set];
    }
    survey();
    for (auto& [cut, queue] : queues_) lay_out(program_.cuts[cut], queue);
  }

  Program run() {
    auto turn = program_.turns.begin();
    return rewriter_.rewrite([&](InstructionId id, Step& step) {
      for (; turn != program_.turns.end() && turn->position <= id + turn->is_freed; ++turn) {
        if (const auto found = queues_.find(turn->cut); found != queues_.end())
          turn->is_freed != 0 ? release(found->second, *turn) : take(found->second, *turn);
      }
      const auto owner = owners_.find(id);
      if (owner == owners_.end()) {
        move_operands(id, step);
        rewriter_.emit(step);
      } else if (Queue& queue = queues_.at(owner->second); id == queue.last_wait) {
        for (Queue::Buffer& buffer : queue.buffers) await(queue, buffer);
      }
    });
  }

 private:
  using Route = std::tuple<std::uint32_t, Pipe, Pipe>;  // in one block
  using Space = std::pair<std::uint32_t, StorageId>;    // one buffer in one block

  [[nodiscard]] Route route_of(InstructionId flag) const {
    const FlagRoute& route = program_.form_of(flag).route;
    return {subject_.block_of[flag], route.source, route.target};
  }

  // Finds the queues' waits, and the event ids and bytes that are taken.
  void survey() {
    std::map<std::pair<Route, std::int64_t>, std::uint32_t> unanswered;
    for (InstructionId id = 0; id < program_.size(); ++id) {
      const Form& form = program_.form_of(id);
      const std::span<const OperandRef> refs = program_.refs_of(id);
      for (std::size_t i = 0; i < refs.size(); ++i) {
        raise_top({subject_.block_of[id], refs[i].storage},
                  ceil_div(program_.region_of(form.operands[i], refs[i]).end_bit(), 8));
      }
      if (!is_flag(form.kind) || form.route.crosses_cores) continue;
      const std::pair flag(route_of(id), form.attributes.count);
      if (const auto owner = owners_.find(id); owner != owners_.end()) {
        unanswered[flag] = owner->second;
      } else if (const auto set = unanswered.extract(flag)) {
        owners_[id] = set.mapped();
        queues_[set.mapped()].last_wait = id;
      } else {
        taken_ids_[flag.first] |= 1U << static_cast<unsigned>(flag.second);
      }
    }
    for (const BufferCut& cut : program_.cuts) {
      if (cut.position == program_.size()) continue;
      raise_top({subject_.block_of[cut.position], cut.storage},
                cut.first_byte + (cut.parts * cut.part_bytes));
    }
  }

  void raise_top(const Space& space, std::int64_t end_byte) {
    std::int64_t& top = tops_[space];
    top = std::max(top, round_up(end_byte, kBlockBytes));
  }

  void lay_out(const BufferCut& cut, Queue& queue) {
    std::int64_t& top = tops_[{queue.block, cut.storage}];
    std::uint32_t& taken = taken_ids_[route_of(queue.a_set)];
    for (std::uint32_t part = 0; part <= cut.parts; ++part) {
      const int event_id = std::countr_one(taken);
      require_suited(event_id < subject_.chip.sync_rules->event_ids);
      taken |= 1U << static_cast<unsigned>(event_id);
      queue.buffers.push_back(
          {part < cut.parts ? cut.first_byte + (part * cut.part_bytes) : top, event_id});
    }
    queue.stands_for.assign(cut.parts, kNone);
    top += cut.part_bytes;
    const Program& draft = rewriter_.draft();
    TensorType bytes = draft.types[draft.storages[cut.storage].type].type;
    require_suited(queue.last_wait != kNone &&
                   top <= subject_.chip.buffers[index_of(bytes.memory)].size_bytes);
    bytes.set_shape(std::array{std::max(top, bytes.size_bytes())});
    rewriter_.retype(cut.storage, bytes);
    cuts_in_[{queue.block, cut.storage}].push_back(&cut);
  }

  void emit_flag(InstructionId like, const Queue::Buffer& buffer) {
    Step step = step_of(program_, like);
    step.form = rewriter_.with_event_id(step.form, buffer.event_id);
    rewriter_.emit(step);
  }

  void await(const Queue& queue, Queue::Buffer& buffer) {
    if (std::exchange(buffer.is_signalled, false)) emit_flag(queue.last_wait, buffer);
  }

  void take(Queue& queue, const BufferTurn& turn) {
    const std::size_t index = queue.turns++ % queue.buffers.size();
    Queue::Buffer& buffer = queue.buffers[index];
    require_suited(!std::exchange(buffer.is_in_use, true));
    await(queue, buffer);
    queue.stands_for[turn.part] = static_cast<std::uint32_t>(index);
  }

  void release(Queue& queue, const BufferTurn& turn) {
    const std::uint32_t index = std::exchange(queue.stands_for[turn.part], kNone);
    require_suited(index != kNone);
    Queue::Buffer& buffer = queue.buffers[index];
    buffer.is_in_use = false;
    buffer.is_signalled = true;
    emit_flag(turn.position - 1, buffer);
  }

  void move_operands(InstructionId id, Step& step) {
    for (std::size_t i = 0; i < step.refs.size(); ++i) {
      OperandRef& ref = step.refs[i];
      const auto cuts = cuts_in_.find({subject_.block_of[id], ref.storage});
      if (cuts == cuts_in_.end()) continue;
      const Region region = program_.region_of(program_.form_of(id).operands[i], ref);
      for (const BufferCut* cut : cuts->second) {
        const std::int64_t into_bytes = (region.begin_bit / 8) - cut->first_byte;
        if (into_bytes < 0 || into_bytes >= cut->parts * cut->part_bytes) continue;
        const std::int64_t part = into_bytes / cut->part_bytes;
        const Queue& queue = queues_.at(static_cast<std::uint32_t>(cut - program_.cuts.data()));
        if (queue.stands_for[part] == kNone) continue;
        const std::int64_t shift_bytes = queue.buffers[queue.stands_for[part]].first_byte -
                                         (cut->first_byte + (part * cut->part_bytes));
        ref.offset = ref.offset + (shift_bytes * 8 / region.pattern->element_bits);
        break;
      }
    }
  }

  const Subject& subject_;
  const Program& program_;
  Rewriter rewriter_;
  std::map<std::uint32_t, Queue> queues_;                    // by cut
  std::unordered_map<InstructionId, std::uint32_t> owners_;  // the cut of each of their flags
  std::map<Route, std::uint32_t> taken_ids_;                 // a bit for each
  std::map<Space, std::int64_t> tops_;
  std::map<Space, std::vector<const BufferCut*>> cuts_in_;
};

// The queues of one InitBuffer line.
struct Line {
  std::uint32_t buffers = 0;
  double weight = 0;
  Pipe filler = Pipe::S;
};

std::map<SiteId, Line> lines_that_reuse_buffers(const Subject& subject) {
  const Program& program = subject.program;
  std::map<SiteId, Line> lines;
  std::vector<std::uint32_t> frees(program.cuts.size());
  for (const BufferTurn& turn : program.turns) {
    const BufferCut& cut = program.cuts[turn.cut];
    if (turn.is_freed == 0 || ++frees[turn.cut] <= cut.parts) continue;
    Line& line = lines[cut.site];
    line.buffers = cut.parts;
    line.weight += static_cast<double>(cut.part_bytes) / cut.parts / cut.parts;
    line.filler = program.form_of(turn.position - 1).route.target;
  }
  return lines;
}

}  // namespace

void propose_more_queue_buffers(const Subject& subject, Changes& changes) {
  const std::map<SiteId, Line> lines = lines_that_reuse_buffers(subject);
  // One more buffer often gains nothing until its neighbours have one too.
  std::set<Sites> sets;
  std::map<Pipe, Sites> by_filler;
  std::map<std::uint32_t, Sites> by_count;
  for (const auto& [site, line] : lines) {
    sets.insert({site});
    by_filler[line.filler].insert(site);
    by_count[line.buffers].insert(site);
  }
  for (const auto& [pipe, sites] : by_filler) sets.insert(sites);
  for (const auto& [count, sites] : by_count) sets.insert(sites);
  for (const Sites& sites : sets) {
    std::string list;
    double weight = 0;
    for (const SiteId site : sites) {
      const Line& line = lines.at(site);
      const Site& place = subject.program.sites[site];
      append_item(list, concat("to ", line.buffers + 1, " at line ", place.line));
      if (place.file != subject.program.sites[*sites.begin()].file) list += " of " + place.file;
      weight += line.weight;
    }
    changes.push_back({.kind = "buffer",
                       .site = *sites.begin(),
                       .text = "In InitBuffer, raise the number of buffers " + list,
                       .weight = weight,
                       .extent = sites.size(),
                       .apply = [&subject, sites] { return QueueDeepener(subject, sites).run(); }});
  }
}

}  // namespace tilecast
