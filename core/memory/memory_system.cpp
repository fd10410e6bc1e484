#include "core/memory/memory_system.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "isa/intern_table.h"

namespace tilecast {
namespace {

constexpr SharedLinks::Links kL2{true, false};
constexpr SharedLinks::Links kHbm{false, true};
constexpr SharedLinks::Links kBoth{true, true};
constexpr std::uint32_t kWriteBackBit = 1U << 16U;  // in a flow's token, above the lane
constexpr LaneId kRealign = std::numeric_limits<LaneId>::max();  // in a timer
constexpr std::size_t kCrowdSlots = 4096;
constexpr double kRoundingCycles = 1e-4;

// Rounds up, but not for rounding error.
Cycles whole_cycles(double time) {
  const auto floor = static_cast<Cycles>(time);
  return time - static_cast<double>(floor) > kRoundingCycles ? floor + 1 : floor;
}

std::vector<CoreId> rank_cores(const Program& program) {
  std::vector<CoreId> order(program.cores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](CoreId id) {
    const CoreInfo& core = program.cores[id];
    return std::tie(core.kind, core.number, core.name);
  });
  std::vector<CoreId> ranks(order.size());
  for (std::size_t rank = 0; rank < order.size(); ++rank)
    ranks[order[rank]] = static_cast<CoreId>(rank);
  return ranks;
}

}  // namespace

GmTotals& GmTotals::operator+=(const GmTotals& other) {
  read_hit_bytes += other.read_hit_bytes;
  read_miss_bytes += other.read_miss_bytes;
  write_hit_bytes += other.write_hit_bytes;
  write_miss_bytes += other.write_miss_bytes;
  l2_link_bytes += other.l2_link_bytes;
  hbm_link_bytes += other.hbm_link_bytes;
  contention_cycles += other.contention_cycles;
  return *this;
}

MemorySystem::MemorySystem(const Program& program, const ChipSpec& chip, const Options& options,
                           const MemoryState& state, const BigVector<Cycles>& ends)
    : program_(&program),
      chip_(&chip),
      ends_(&ends),
      miss_latency_cycles_(chip.memory.miss_latency_ns * chip.freq_mhz / 1e3),
      core_ranks_(rank_cores(program)),
      l2_(program, chip, options, state, ends),
      links_({chip.memory.l2_bytes_per_cycle, chip.hbm_bytes_per_cycle()},
             chip.memory.drift_us * chip.freq_mhz),
      transfers_(program.lane_count()),
      crowds_(kCrowdSlots) {}

Cycles MemorySystem::now() const { return whole_cycles(links_.now()); }

void MemorySystem::submit(InstructionId id, const Cost& cost, Cycles requested, Cycles start) {
  const LaneId lane = ranked_lane(id);
  Transfer& transfer = transfers_[lane];
  transfer.id = id;
  transfer.stage = Stage::LookUp;
  transfer.cost = &cost;
  transfer.requested = static_cast<double>(requested);
  transfer.flow_begin = static_cast<double>(start);
  timers_.push({transfer.flow_begin, lane});
  // Storages lie in the order of first use, so the next transfers mostly need these.
  constexpr std::size_t kStoragesAhead = 32;
  const std::size_t soon = GmAccess(*program_, id).ref.storage + kStoragesAhead;
  if (soon < program_->storages.size()) __builtin_prefetch(&program_->storages[soon]);
}

// A barrier is timed ahead of the links' clock, and must not act before its time.
void MemorySystem::realign_cores(Cycles time) {
  timers_.push({static_cast<double>(time), kRealign});
}

void MemorySystem::join_crowd(Transfer& transfer, const GmAccess& access) {
  if (access.is_write || !program_->storages[access.ref.storage].on_many_cores) return;
  const auto byte =
      static_cast<std::uint64_t>(program_->region_of(*access.operand, access.ref).begin_bit / 8);
  const std::uint64_t line = byte & ~static_cast<std::uint64_t>(chip_->memory.line_bytes - 1);
  const auto bytes = static_cast<std::uint64_t>(transfer.cost->traffic.l2_bytes);
  const std::uint64_t key = mix_hash(mix_hash(mix_hash(1, access.ref.storage), line), bytes);
  // Probing a few slots keeps unrelated transfers from hiding a crowd.
  constexpr std::size_t kProbes = 4;
  for (std::size_t probe = 0; probe < kProbes; ++probe) {
    const auto slot = static_cast<std::uint32_t>((key + probe) % kCrowdSlots);
    Crowd& crowd = crowds_[slot];
    if (crowd.readers == 0) crowd = {.key = key};
    if (crowd.key != key) continue;
    crowd.most_readers = std::max(crowd.most_readers, ++crowd.readers);
    transfer.crowd = slot;
    return;
  }
}

void MemorySystem::look_up(LaneId lane) {
  Transfer& transfer = transfers_[lane];
  const Form& form = program_->form_of(transfer.id);
  const GmAccess access(*program_, transfer.id);
  const Cost& cost = *transfer.cost;

  double absent = 1;  // the share of the bytes that L2 does not hold
  transfer.awaited = kNone;
  transfer.write_back_bytes = 0;
  transfer.bypasses_l2 = program_->storages[access.ref.storage].l2 == L2Policy::Bypass;
  bool allocates = false;
  if (form.attributes.hit_ratio >= 0 && !transfer.bypasses_l2) {
    absent = 1.0 - form.attributes.hit_ratio;
  } else if (!transfer.bypasses_l2) {
    const L2Cache::Outcome outcome = l2_.access(transfer.id, access);
    absent = outcome.missed_share;
    transfer.awaited = outcome.awaited;
    transfer.write_back_bytes = outcome.evicted_dirty_bytes * chip_->memory.hbm_write_cost;
    allocates = true;
  }
  // A write that L2 takes in fetches nothing, unless it adds to what is there.
  transfer.miss_fraction =
      access.is_write && allocates && !form.attributes.is_atomic() ? 0 : absent;
  transfer.hbm_weight = access.is_write && !allocates ? chip_->memory.hbm_write_cost : 1;
  join_crowd(transfer, access);

  GmTotals& totals = transfer.totals = {};
  const auto bytes = static_cast<double>(form.size_bytes);
  (access.is_write ? totals.write_hit_bytes : totals.read_hit_bytes) = bytes * (1 - absent);
  (access.is_write ? totals.write_miss_bytes : totals.read_miss_bytes) = bytes * absent;

  auto latency = static_cast<double>(cost.startup);
  if (!access.is_write && (transfer.miss_fraction > 0 || transfer.awaited != kNone)) {
    latency += miss_latency_cycles_ * (allocates ? 1 : absent);
  }
  const Traffic& traffic = cost.traffic;
  const double exposed = std::max(transfer.requested + latency - transfer.flow_begin, 0.0);
  // HBM reaches its peak only with requests queued. A read that starts from rest leaves it a gap.
  if (!access.is_write && exposed > 0)
    transfer.hbm_weight +=
        exposed / latency * std::min(chip_->memory.restart_bytes / traffic.hbm_bytes, 1.0);
  transfer.flow_begin += exposed + static_cast<double>(cost.busy);
  transfer.end_alone = transfer.flow_begin + traffic.hit_cycles +
                       (transfer.miss_fraction * (traffic.miss_cycles - traffic.hit_cycles));
  transfer.stage = Stage::Latency;
  timers_.push({transfer.flow_begin, lane});
}

std::optional<MemorySystem::Completion> MemorySystem::step(LaneId lane) {
  Transfer& transfer = transfers_[lane];
  const Traffic& traffic = transfer.cost->traffic;
  GmTotals& totals = transfer.totals;
  switch (transfer.stage) {
    case Stage::LookUp: look_up(lane); return std::nullopt;
    case Stage::Latency:
      if (transfer.write_back_bytes > 0) {
        transfer.writing_back = true;
        totals.hbm_link_bytes += transfer.write_back_bytes;
        links_.start(transfer.write_back_bytes, chip_->hbm_bytes_per_cycle(), kHbm,
                     lane | kWriteBackBit);
      }
      transfer.stage = Stage::Hits;
      if (transfer.miss_fraction < 1) {
        totals.l2_link_bytes = traffic.l2_bytes * (1 - transfer.miss_fraction);
        links_.start(totals.l2_link_bytes, traffic.l2_bytes / traffic.hit_cycles, kL2, lane);
        return std::nullopt;
      }
      [[fallthrough]];
    case Stage::Hits:
      transfer.stage = Stage::Misses;
      if (transfer.miss_fraction > 0) {
        const double all_bytes =
            (transfer.bypasses_l2 ? traffic.bypass_bytes : traffic.hbm_bytes) * transfer.hbm_weight;
        const double bytes = all_bytes * transfer.miss_fraction;
        totals.hbm_link_bytes += bytes;
        if (!transfer.bypasses_l2) totals.l2_link_bytes += bytes;
        links_.start(bytes, all_bytes / traffic.miss_cycles, transfer.bypasses_l2 ? kHbm : kBoth,
                     lane);
        return std::nullopt;
      }
      [[fallthrough]];
    case Stage::Misses: transfer.stage = Stage::Ending; [[fallthrough]];
    case Stage::Ending: return try_to_end(lane);
  }
  return std::nullopt;
}

// Whatever it still waits for calls it again.
std::optional<MemorySystem::Completion> MemorySystem::try_to_end(LaneId lane) {
  Transfer& transfer = transfers_[lane];
  if (transfer.writing_back) return std::nullopt;
  if (transfer.awaited != kNone && (*ends_)[transfer.awaited] < 0) {
    transfers_[ranked_lane(transfer.awaited)].joiners.push_back(lane);
    return std::nullopt;
  }
  const Traffic& traffic = transfer.cost->traffic;
  const double now = links_.now();
  double earliest_end = transfer.end_alone;
  if (const std::uint32_t readers =
          transfer.crowd == kNone ? 0 : crowds_[transfer.crowd].most_readers;
      readers > 1) {
    earliest_end =
        std::max(earliest_end, transfer.flow_begin +
                                   (traffic.turn_cycles * readers *
                                    (transfer.bypasses_l2 ? 1 : chip_->memory.same_line_l2_share)));
  }
  if (earliest_end > now + kRoundingCycles) {
    timers_.push({earliest_end, lane});
    return std::nullopt;
  }
  if (transfer.crowd != kNone) --crowds_[std::exchange(transfer.crowd, kNone)].readers;
  for (const LaneId joiner : transfer.joiners) timers_.push({now, joiner});
  transfer.joiners.clear();

  const double lost = now - transfer.end_alone;
  transfer.totals.contention_cycles = lost > kRoundingCycles ? lost : 0;
  return Completion{.id = transfer.id, .end = whole_cycles(now), .totals = &transfer.totals};
}

std::optional<MemorySystem::Completion> MemorySystem::run_to_next_completion() {
  while (true) {
    const double timer_time = timers_.empty() ? kNever : timers_.top().time;
    LaneId lane = 0;
    // Timers that are due go first, so that rates are shared out once for all of them.
    if (timer_time > links_.now() && links_.next_finish() <= timer_time) {
      if (links_.next_finish() == kNever) return std::nullopt;
      const std::uint32_t token = links_.finish_next();
      if (token == SharedLinks::kNoFlow) continue;
      lane = static_cast<LaneId>(token);
      if ((token & kWriteBackBit) != 0) {
        transfers_[lane].writing_back = false;
        if (transfers_[lane].stage != Stage::Ending) continue;
      }
    } else {
      links_.advance(timer_time);
      lane = timers_.top().lane;
      timers_.pop();
      if (lane == kRealign) {
        links_.realign();
        continue;
      }
    }
    if (const std::optional<Completion> completion = step(lane)) return completion;
  }
}

}  // namespace tilecast
