#include "core/analysis/analysis.h"

#include <map>
#include <queue>

#include "isa/intern_table.h"

namespace tilecast {
namespace {

// Entries in order of first use, found by a 64-bit key.
template <typename Entry>
class Groups {
 public:
  template <typename Make>
  Entry& at(std::uint64_t key, Make make) {
    const std::uint64_t hash = mix_hash(0, key);
    std::uint32_t index =
        table_.find(hash, [&](std::uint32_t known) { return keys_[known] == key; });
    if (index == kNone) {
      index = static_cast<std::uint32_t>(keys_.size());
      table_.add(hash, index);
      keys_.push_back(key);
      entries.push_back(make());
    }
    return entries[index];
  }

  std::vector<Entry> entries;

 private:
  InternTable table_;
  std::vector<std::uint64_t> keys_;
};

bool is_in_buffer(const Storage& storage) {
  return storage.memory != Memory::GM && !is_register(storage.memory) && storage.first_use != kNone;
}

// Where each core's buffers are in the placement's list.
std::vector<std::uint32_t> buffer_indices(const Program& program, const Placement& placement) {
  std::vector<std::uint32_t> indices(program.cores.size() * kMemoryCount);
  for (std::uint32_t i = 0; i < placement.buffers.size(); ++i) {
    indices[(placement.buffers[i].core * kMemoryCount) + index_of(placement.buffers[i].memory)] = i;
  }
  return indices;
}

}  // namespace

std::vector<PathShare> critical_path_shares(const Program& program, const Schedule& schedule) {
  Groups<PathShare> shares;
  walk_critical_path(schedule, [&](const PathSegment& segment) {
    const Instruction& instruction = program.instructions[segment.id];
    const Pipe pipe = pipe_of(instruction.lane);
    const bool is_wait =
        segment.cause == Cause::Pipe && !does_work(program.forms[instruction.form].kind);
    const Cause cause = is_wait ? Cause::Flag : segment.cause;
    const std::uint64_t key =
        (std::uint64_t{instruction.site} << 16U) | (index_of(pipe) << 8U) | index_of(cause);
    shares.at(key, [&] { return PathShare{instruction.site, instruction.form, pipe, cause}; })
        .cycles += segment.end - segment.begin;
  });
  std::ranges::stable_sort(shares.entries, std::greater{}, &PathShare::cycles);
  return std::move(shares.entries);
}

std::vector<Stall> stalls_of(const Program& program, const ChipSpec& chip, const Schedule& schedule,
                             LaneId lane) {
  const Padding padding(program, chip);
  Groups<Stall> stalls;
  for (const Phase& phase : program.phases) {
    Cycles free_at = -1;
    for (InstructionId id = phase.begin; id < phase.end; ++id) {
      const Instruction& instruction = program.instructions[id];
      if (instruction.lane != lane) continue;
      const Cycles idle =
          schedule.starts[id] - (free_at < 0 ? schedule.ops[phase.op].start : free_at);
      const bool is_first_of_later_phase =
          free_at < 0 && &phase != program.phases.data() && (&phase - 1)->op == phase.op;
      free_at = schedule.ends[id];
      const Edge blocker = schedule.blockers[id];
      if (idle <= 0 || !blocker.has_source() || is_first_of_later_phase) continue;
      const Instruction& blocking = program.instructions[blocker.source()];
      const Cause cause = idle_cause(blocker);
      const std::uint64_t key = (std::uint64_t{instruction.site} << 35U) |
                                (std::uint64_t{blocking.site} << 3U) | index_of(cause);
      stalls
          .at(key,
              [&] {
                Stall stall{cause, instruction.site, blocking.site, pipe_of(blocking.lane)};
                if (const std::span<const OperandRef> refs = program.refs_of(id); !refs.empty()) {
                  stall.memory = program.storages[refs.back().storage].memory;
                  stall.size_bytes = aligned_bytes(program, chip, refs.back().storage, padding);
                }
                return stall;
              })
          .cycles += idle;
    }
  }
  std::ranges::stable_sort(stalls.entries, std::greater{}, &Stall::cycles);
  return std::move(stalls.entries);
}

std::vector<BufferUse> buffer_uses(const Program& program, const Result& result) {
  using EndTimes = std::priority_queue<Cycles, std::vector<Cycles>, std::greater<>>;
  std::vector<BufferUse> uses = result.placement.buffers;
  const std::vector<std::uint32_t> indices = buffer_indices(program, result.placement);
  Groups<EndTimes> in_use;
  for (const Storage& storage : program.storages) {
    if (!is_in_buffer(storage)) continue;
    const Instruction& first = program.instructions[storage.first_use];
    const std::uint32_t index = indices[(storage.core * kMemoryCount) + index_of(storage.memory)];
    EndTimes& ends =
        in_use.at((std::uint64_t{first.site} << 32U) | index, [] { return EndTimes(); });
    while (!ends.empty() && ends.top() <= result.schedule.starts[storage.first_use]) ends.pop();
    ends.push(result.schedule.ends[storage.last_use]);
    uses[index].depth = std::max(uses[index].depth, static_cast<int>(ends.size()));
  }
  return uses;
}

std::vector<BufferHistory> buffer_histories(const Program& program, const ChipSpec& chip,
                                            const Result& result, std::int64_t samples) {
  const Schedule& schedule = result.schedule;
  const Cycles step = std::max<Cycles>(ceil_div(schedule.elapsed_cycles, samples), 1);
  const auto length = static_cast<std::size_t>(ceil_div(schedule.elapsed_cycles, step) + 1);
  std::vector<BufferHistory> histories;
  histories.reserve(result.placement.buffers.size());
  for (const BufferUse& use : result.placement.buffers) {
    histories.push_back({use.core, use.memory, step, std::vector<std::int64_t>(length)});
  }
  const std::vector<std::uint32_t> indices = buffer_indices(program, result.placement);
  for (StorageId id = 0; id < program.storages.size(); ++id) {
    const Storage& storage = program.storages[id];
    if (!is_in_buffer(storage)) continue;
    const Cycles start = schedule.starts[storage.first_use];
    std::vector<std::int64_t>& changes =
        histories[indices[(storage.core * kMemoryCount) + index_of(storage.memory)]].bytes;
    const std::int64_t bytes = aligned_bytes(program, chip, id, result.placement.padding);
    changes[ceil_div(start, step)] += bytes;
    changes[ceil_div(std::max(start, schedule.ends[storage.last_use]), step)] -= bytes;
  }
  for (BufferHistory& history : histories) {
    for (std::size_t i = 1; i < length; ++i) history.bytes[i] += history.bytes[i - 1];
  }
  return histories;
}

std::vector<Tally> tally(const Program& program, const Schedule& schedule) {
  std::vector<Tally> all;
  for (std::size_t next = 0; next < program.phases.size();) {
    const std::uint32_t op = program.phases[next].op;
    Groups<Tally> tallies;
    for (; next < program.phases.size() && program.phases[next].op == op; ++next) {
      for (InstructionId id = program.phases[next].begin; id < program.phases[next].end; ++id) {
        const Instruction& instruction = program.instructions[id];
        if (!does_work(program.forms[instruction.form].kind)) continue;
        Tally& entry = tallies.at((std::uint64_t{instruction.form} << 16U) | instruction.lane,
                                  [&] { return Tally{op, instruction.lane, instruction.form}; });
        ++entry.count;
        entry.cycles += schedule.ends[id] - schedule.starts[id];
      }
    }
    all.insert(all.end(), tallies.entries.begin(), tallies.entries.end());
  }
  return all;
}

SpanTimes span_times(const Program& program, const Schedule& schedule, InstructionId begin,
                     InstructionId end) {
  SpanTimes times;
  Groups<std::pair<LaneId, Cycles>> busy;
  for (InstructionId id = begin; id < std::min(end, program.size()); ++id) {
    times.start =
        times.start < 0 ? schedule.starts[id] : std::min(times.start, schedule.starts[id]);
    times.end = std::max(times.end, schedule.ends[id]);
    if (!does_work(program.form_of(id).kind)) continue;
    const LaneId lane = program.instructions[id].lane;
    busy.at(lane, [&] { return std::pair(lane, Cycles{0}); }).second +=
        schedule.ends[id] - schedule.starts[id];
  }
  times.busy_cycles = std::move(busy.entries);
  std::ranges::sort(times.busy_cycles);
  return times;
}

std::vector<OpTensors> op_tensors(const Program& program, std::size_t most_each) {
  std::vector<OpTensors> ops(program.op_count);
  std::vector<StorageId> inputs;
  std::vector<StorageId> outputs;
  std::uint32_t op = kNone;
  for (const Phase& phase : program.phases) {
    if (phase.op != op) {
      op = phase.op;
      inputs.clear();
      outputs.clear();
    }
    for (InstructionId id = phase.begin;
         id < phase.end && (inputs.size() < most_each || outputs.size() < most_each); ++id) {
      if (!program.form_of(id).touches_gm()) continue;
      const GmAccess access(program, id);
      const auto is_in = [&](const std::vector<StorageId>& list) {
        return std::ranges::find(list, access.ref.storage) != list.end();
      };
      std::vector<StorageId>& list = access.is_write ? outputs : inputs;
      if (list.size() >= most_each || is_in(list) || is_in(outputs)) continue;
      list.push_back(access.ref.storage);
      (access.is_write ? ops[op].outputs : ops[op].inputs)
          .push_back(program.types[program.storages[access.ref.storage].type].type);
    }
  }
  return ops;
}

}  // namespace tilecast
