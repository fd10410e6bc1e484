#include "core/memory/l2_cache.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tilecast {
namespace {

constexpr std::int64_t kRowsAPoll = 16;
constexpr std::size_t kTurnsAhead = 24;

// How much must pass through the cache, in capacities, to evict each sixteenth of what it held.
// A set's arrivals are Poisson, so these are quantiles of a gamma distribution (Wilson-Hilferty).
std::vector<double> eviction_ages(double ways) {
  if (ways == 0) return {1};
  constexpr std::array kNormalQuantiles{0.0784, 0.2372, 0.4023, 0.5791,
                                        0.7764, 1.0100, 1.3180, 1.8627};
  std::vector<double> ages;
  for (const double quantile : kNormalQuantiles) {
    for (const double z : {-quantile, quantile}) {
      const double root = 1 - (1 / (9 * ways)) + (z / (3 * std::sqrt(ways)));
      ages.push_back(root * root * root);
    }
  }
  std::ranges::sort(ages);
  return ages;
}

}  // namespace

L2Cache::L2Cache(const Program& program, const ChipSpec& chip, const Options& options,
                 const MemoryState& state, const BigVector<Cycles>& ends)
    : program_(&program),
      options_(&options),
      state_(&state),
      ends_(&ends),
      sector_bits_(chip.memory.sector_bytes * 8),
      foreign_sectors_(chip.memory.l2_bytes / chip.memory.sector_bytes) {
  if (!chip.model.shared_memory) return;
  only_extents_.resize(program.storages.size());
  extents_.reserve(program.size() + 1);
  turns_.reserve(program.size());
  if (const auto bits = static_cast<std::uint64_t>(sector_bits_); std::has_single_bit(bits))
    sector_shift_ = std::countr_zero(bits);
  extents_.emplace_back();
  for (const double age : eviction_ages(chip.memory.l2_ways)) {
    bands_.push_back({std::llround(age * static_cast<double>(foreign_sectors_))});
  }
  extents_[0].band = static_cast<std::uint8_t>(bands_.size());
}

L2Cache::Outcome L2Cache::access(InstructionId id, const GmAccess& access) {
  Found found;
  const ExtentId extent_id = extent_for(access, found);
  touched_sectors_ += found.untouched;
  const double warm =
      found.untouched == 0 || access.is_write ? 0 : warm_share(access.ref.storage, found.untouched);
  const auto total = static_cast<double>(found.total);
  const double missed = total - found.present - (warm * static_cast<double>(found.untouched));

  Extent& extent = extents_[extent_id];
  extent.sectors = static_cast<std::uint32_t>(found.total);
  extent.dirty_share = access.is_write ? 1 : static_cast<float>(found.dirty / total);
  extent.filler = !access.is_write && missed > 0 ? id : found.awaited;
  extent.band = 0;
  extent.turn = static_cast<std::uint32_t>(turns_.size());
  turns_.push_back(extent_id);
  bands_[0].sectors += found.total;
  banded_sectors_ += found.total;
  unaged_sectors_ += found.total;

  const std::int64_t displaced = std::min(foreign_sectors_, found.untouched);
  foreign_sectors_ -= displaced;
  const double dirty_sectors =
      age() + (static_cast<double>(displaced) * (1 - warm) * state_->dirty_fraction);
  return {.missed_share = missed / total,
          .evicted_dirty_bytes = dirty_sectors * static_cast<double>(sector_bits_) / 8,
          .awaited = access.is_write ? kNone : found.awaited};
}

// A warm tensor's data is older than all that the program has touched. Deciding this only when it
// is read keeps it independent of the order of recording, and of later operators.
double L2Cache::warm_share(StorageId storage, std::int64_t untouched_sectors) {
  const Storage& tensor = program_->storages[storage];
  std::int64_t age_sectors = touched_sectors_;
  if (const auto known = state_->ages.find(storage); known != state_->ages.end()) {
    const auto read_bits =
        static_cast<double>((first_read_sectors_[storage] += untouched_sectors) * sector_bits_);
    const auto all_bits = static_cast<double>(program_->types[tensor.type].footprint_bytes * 8);
    const double age_bytes = std::lerp(static_cast<double>(known->second.first_bytes),
                                       static_cast<double>(known->second.last_bytes),
                                       std::min(read_bits / all_bits, 1.0));
    age_sectors += std::llround(age_bytes * 8 / static_cast<double>(sector_bits_));
  } else if (tensor.l2 == L2Policy::Default ? !options_->warm_l2 : tensor.l2 != L2Policy::Warm) {
    return 0;
  }
  const auto holds = [&](const Band& band) { return age_sectors <= band.limit_sectors; };
  return static_cast<double>(std::ranges::count_if(bands_, holds)) /
         static_cast<double>(bands_.size());
}

// The extent that now holds the access's sectors. It is in no band.
L2Cache::ExtentId L2Cache::extent_for(const GmAccess& access, Found& found) {
  const StorageId storage = access.ref.storage;
  const Extent wanted{.offset = access.ref.offset, .type = access.operand->type_id};
  ExtentId& only = only_extents_[storage];
  ExtentId known = only;
  if (only == kMapped) {
    const Region region = program_->region_of(*access.operand, access.ref);
    known = map_.owner_of(storage, sector_of(region.begin_bit));
  }
  if (const Extent& same = extents_[known];
      known != 0 && same.is_whole && same.type == wanted.type && same.offset == wanted.offset) {
    take(known, same.sectors, found);
    extents_[known].is_whole = true;
    return known;
  }

  const auto id = static_cast<ExtentId>(extents_.size());
  extents_.push_back(wanted);
  if (only == 0) {  // many tensors are only ever accessed in one way, and need no map
    only = id;
    std::int64_t counted_until = 0;
    for_each_run(wanted, [&](std::int64_t begin, std::int64_t end) {
      take(0, std::max(end, counted_until) - std::max(begin, counted_until), found);
      counted_until = std::max(end, counted_until);
    });
    return id;
  }
  if (only != kMapped) {
    Found ignored;
    claim(storage, std::exchange(only, kMapped), ignored);
  }
  map_.tidy([&](ExtentId owner) { return extents_[owner].band < bands_.size(); });
  claim(storage, id, found);
  return id;
}

void L2Cache::claim(StorageId storage, ExtentId id, Found& found) {
  ExtentId last_owner = id;
  std::int64_t streak = 0;
  auto took = [&](ExtentId owner, std::int64_t sectors) {
    if (owner == id) return;  // two of its rows share the sector
    if (owner != last_owner && streak > 0) take(last_owner, std::exchange(streak, 0), found);
    last_owner = owner;
    streak += sectors;
  };
  // Neighbouring rows mostly lie in one page, which is looked up once.
  ExtentId* page = nullptr;
  std::int64_t page_begin = 0;
  for_each_run(extents_[id], [&](std::int64_t begin, std::int64_t end) {
    if (!page || begin < page_begin || end > page_begin + SectorMap::kPageSectors) {
      page_begin = begin & -SectorMap::kPageSectors;
      page = end <= page_begin + SectorMap::kPageSectors ? map_.split_page_of(storage, begin)
                                                         : nullptr;
    }
    if (!page) {
      map_.claim(storage, begin, end, id, took);
      return;
    }
    for (std::int64_t at = begin - page_begin; at < end - page_begin; ++at)
      took(std::exchange(page[at], id), 1);
  });
  if (streak > 0) take(last_owner, streak, found);
}

// Calls visit(first sector, end sector) for each row, in rising order.
template <typename Visit>
void L2Cache::for_each_run(const Extent& extent, Visit visit) const {
  const Region region(program_->types[extent.type].pattern, extent.offset);
  const Pattern& pattern = *region.pattern;
  int rank = pattern.rank;
  std::int64_t run_bits = pattern.run_bits;
  // Gaps smaller than a sector leave no sector out.
  for (; rank > 0 && pattern.axes[rank - 1].stride_bits - run_bits < sector_bits_; --rank)
    run_bits += (pattern.axes[rank - 1].count - 1) * pattern.axes[rank - 1].stride_bits;
  const Pattern::Axis rows = rank > 0 ? pattern.axes[--rank] : Pattern::Axis{.count = 1};
  Extents position{};
  for (std::int64_t bit = region.begin_bit;;) {
    for (std::int64_t row = 0, first = bit; row < rows.count; ++row, first += rows.stride_bits) {
      if (row % kRowsAPoll == 0) options_->poll();
      visit(sector_of(first), sector_of(first + run_bits - 1) + 1);
    }
    int axis = rank - 1;
    for (; axis >= 0 && ++position[axis] == pattern.axes[axis].count; --axis) {
      bit -= (pattern.axes[axis].count - 1) * pattern.axes[axis].stride_bits;
      position[axis] = 0;
    }
    if (axis < 0) return;
    bit += pattern.axes[axis].stride_bits;
  }
}

void L2Cache::take(ExtentId id, std::int64_t sectors, Found& found) {
  found.total += sectors;
  if (id == 0) {
    found.untouched += sectors;
    return;
  }
  Extent& extent = extents_[id];
  extent.is_whole = false;
  if (extent.band == bands_.size()) return;
  const double present =
      static_cast<double>(sectors) * (1 - (extent.band / static_cast<double>(bands_.size())));
  found.present += present;
  found.dirty += present * extent.dirty_share;
  if (extent.filler != kNone && (*ends_)[extent.filler] < 0) found.awaited = extent.filler;
  bands_[extent.band].sectors -= sectors;
  banded_sectors_ -= sectors;
  extent.sectors -= static_cast<std::uint32_t>(sectors);
  if (extent.sectors == 0) extent.band = static_cast<std::uint8_t>(bands_.size());
}

// Moves on the extents that have grown too old for their bands. Returns the dirty sectors evicted.
double L2Cache::age() {
  // For speed, small transfers share one pass.
  constexpr std::int64_t kPassesInACapacity = 4096;
  if (unaged_sectors_ < bands_.back().limit_sectors / kPassesInACapacity) return 0;
  unaged_sectors_ = 0;
  double dirty_sectors = 0;
  std::int64_t younger = 0;
  const std::size_t count = bands_.size();
  for (std::size_t index = 0; index < count && banded_sectors_ > bands_[index].limit_sectors;
       ++index) {
    Band& band = bands_[index];
    for (; younger + band.sectors > band.limit_sectors; ++band.oldest_turn) {
      // Each band walks its own part of both arrays, which is more than the processor follows.
      if (const std::size_t soon = band.oldest_turn + kTurnsAhead;
          soon + kTurnsAhead < turns_.size()) {
        __builtin_prefetch(&extents_[turns_[soon]]);
        __builtin_prefetch(&turns_[soon + kTurnsAhead]);
      }
      Extent& oldest = extents_[turns_[band.oldest_turn]];
      if (oldest.turn != band.oldest_turn || oldest.band != index) continue;  // touched since
      ++oldest.band;
      band.sectors -= oldest.sectors;
      if (index + 1 < count) {
        bands_[index + 1].sectors += oldest.sectors;
      } else {
        banded_sectors_ -= oldest.sectors;
      }
      dirty_sectors += static_cast<double>(oldest.sectors) * oldest.dirty_share;
    }
    younger += band.sectors;
  }
  return dirty_sectors / static_cast<double>(bands_.size());
}

}  // namespace tilecast
