// Open addressing from a hash to a small id. The caller keeps the keys, and says when one matches.
#pragma once

#include <cstdint>
#include <vector>

#include "isa/program.h"

namespace tilecast {

class InternTable {
 public:
  template <typename Matches>
  [[nodiscard]] std::uint32_t find(std::uint64_t hash, Matches matches) const {
    const auto short_hash = static_cast<std::uint32_t>(hash);
    for (std::size_t i = short_hash & mask_;; i = (i + 1) & mask_) {
      const Slot& slot = slots_[i];
      if (slot.id == kNone || (slot.hash == short_hash && matches(slot.id))) return slot.id;
    }
  }

  void add(std::uint64_t hash, std::uint32_t id) {
    if (++count_ * 2 > slots_.size()) {
      std::vector<Slot> old(slots_.size() * 2);
      old.swap(slots_);
      mask_ = slots_.size() - 1;
      for (const Slot& slot : old) {
        if (slot.id != kNone) place(slot);
      }
    }
    place({.hash = static_cast<std::uint32_t>(hash), .id = id});
  }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t id = kNone;
  };

  void place(Slot slot) {
    std::size_t i = slot.hash & mask_;
    while (slots_[i].id != kNone) i = (i + 1) & mask_;
    slots_[i] = slot;
  }

  static constexpr std::size_t kFirstSize = 64;
  std::vector<Slot> slots_ = std::vector<Slot>(kFirstSize);
  std::size_t mask_ = kFirstSize - 1;
  std::size_t count_ = 0;
};

constexpr std::uint64_t mix_hash(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 32U);
}

}  // namespace tilecast
