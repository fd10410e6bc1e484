// Tensors whose given addresses overlap. Each cluster of them is one space of bytes.
#pragma once

#include <unordered_map>
#include <vector>

#include "core/link/access_set.h"
#include "core/link/finding_list.h"
#include "core/link/graph_builder.h"

namespace tilecast {

class Aliases {
 public:
  Aliases() = default;
  Aliases(const Program& program, const ChipSpec& chip);

  [[nodiscard]] bool empty() const { return places_.empty(); }
  [[nodiscard]] bool has(StorageId storage) const {
    return !empty() && places_[storage].space != kNone;
  }
  // A space is named by one of its storages. Any other storage is a space of its own.
  [[nodiscard]] StorageId space_of(StorageId storage) const {
    return has(storage) ? places_[storage].space : storage;
  }
  [[nodiscard]] Region in_space(StorageId storage, Region region) const {
    if (!empty()) region.begin_bit += places_[storage].first_bit;
    return region;
  }

 private:
  struct Place {
    StorageId space = kNone;
    std::int64_t first_bit = 0;
  };
  std::vector<Place> places_;  // by storage
};

// Orders the accesses of different tensors to the same bytes.
class AliasOrder {
 public:
  // For an operand of the builder's current instruction. The region is in its space.
  void link(StorageId space, StorageId storage, const Region& region, Use use,
            GraphBuilder& builder);

 private:
  struct Space {
    AccessSet writes;  // `instruction` indexes users_
    AccessSet reads;
  };
  std::unordered_map<StorageId, Space> spaces_;
  std::vector<std::pair<InstructionId, StorageId>> users_;
};

// Reads of bytes that hold another tensor's data.
void find_overwritten_data(const Program& program, const Aliases& aliases, const Options& options,
                           FindingList& findings);

}  // namespace tilecast
