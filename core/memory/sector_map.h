// An owner for each sector of GM; 0 for none. Whole pages with one owner take one entry.
#pragma once

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>
#include <vector>

#include "isa/program.h"

namespace tilecast {

class SectorMap {
 public:
  using Owner = std::uint32_t;  // below 2^31

  Owner owner_of(StorageId storage, std::int64_t sector) {
    const std::uint32_t entry = entry_of(storage, sector);
    return is_split(entry) ? pages_[entry & ~kSplitBit][sector % kPageSectors] : entry;
  }

  // Gives sectors [begin, end) to `owner`, and calls took(previous owner, count) on the way.
  template <typename Took>
  void claim(StorageId storage, std::int64_t begin, std::int64_t end, Owner owner, Took& took) {
    while (begin < end) {
      std::uint32_t& entry = entry_of(storage, begin);
      const std::int64_t first = begin % kPageSectors;
      const std::int64_t count = std::min(end - begin, kPageSectors - first);
      begin += count;
      if (!is_split(entry)) {
        if (count == kPageSectors || entry == owner) {
          took(std::exchange(entry, owner), count);
          continue;
        }
        split(entry);
      }
      Page& page = pages_[entry & ~kSplitBit];
      for (std::int64_t i = first; i < first + count; ++i) took(std::exchange(page[i], owner), 1);
    }
  }

  // The owners of the page that holds `sector`, if it has several. Valid until the next claim.
  static constexpr std::int64_t kPageSectors = 64;
  Owner* split_page_of(StorageId storage, std::int64_t sector) {
    const std::uint32_t entry = entry_of(storage, sector);
    return is_split(entry) ? pages_[entry & ~kSplitBit].data() : nullptr;
  }

  // Now and then, frees what only owners that no longer matter hold.
  template <typename Matters>
  void tidy(Matters matters) {
    if (size() < tidy_at_) return;
    for (auto chunk = chunks_.begin(); chunk != chunks_.end();) {
      for (std::uint32_t& entry : chunk->second) {
        if (is_split(entry) ? std::ranges::any_of(pages_[entry & ~kSplitBit], matters)
                            : matters(entry))
          continue;
        if (is_split(entry)) spare_pages_.push_back(entry);
        entry = 0;
      }
      const bool is_empty = std::ranges::count(chunk->second, 0U) == kChunkPages;
      chunk = is_empty ? chunks_.erase(chunk) : std::next(chunk);
    }
    last_chunk_ = nullptr;
    tidy_at_ = std::max(tidy_at_, 2 * size());
  }

 private:
  static constexpr std::int64_t kChunkPages = 256;
  static constexpr std::uint32_t kSplitBit = 1U << 31U;  // the rest of the entry indexes pages_
  using Page = std::array<Owner, kPageSectors>;
  using Chunk = std::array<std::uint32_t, kChunkPages>;

  static bool is_split(std::uint32_t entry) { return (entry & kSplitBit) != 0; }
  [[nodiscard]] std::size_t size() const {
    return pages_.size() - spare_pages_.size() + (chunks_.size() * (kChunkPages / kPageSectors));
  }

  std::uint32_t& entry_of(StorageId storage, std::int64_t sector) {
    const auto page = static_cast<std::uint64_t>(sector) / kPageSectors;
    const std::uint64_t key = (std::uint64_t{storage} << 32U) | (page / kChunkPages);
    if (!last_chunk_ || key != last_key_) {
      last_chunk_ = &chunks_[key];
      last_key_ = key;
    }
    return (*last_chunk_)[page % kChunkPages];
  }

  void split(std::uint32_t& entry) {
    if (spare_pages_.empty()) {
      spare_pages_.push_back(kSplitBit | static_cast<std::uint32_t>(pages_.size()));
      pages_.emplace_back();
    }
    pages_[spare_pages_.back() & ~kSplitBit].fill(entry);
    entry = spare_pages_.back();
    spare_pages_.pop_back();
  }

  std::unordered_map<std::uint64_t, Chunk> chunks_;
  BigVector<Page> pages_;
  std::vector<std::uint32_t> spare_pages_;
  Chunk* last_chunk_ = nullptr;
  std::uint64_t last_key_ = 0;
  std::size_t tidy_at_ = std::size_t{1} << 17U;  // in pages
};

}  // namespace tilecast
