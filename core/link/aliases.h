// Tensors whose given addresses overlap. Each cluster of them is one space of bytes.
#pragma once

#include <unordered_map>
#include <vector>

#include "core/link/access_set.h"
#include "core/link/finding_list.h"
#include "core/link/graph_builder.h"
#include "core/link/padding.h"
#include "core/link/real_bytes.h"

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
  // The bits of its space that an operand touches. `ref` is an element of Program::operand_refs.
  [[nodiscard]] Region in_space(const Program& program, const Operand& operand,
                                const OperandRef& ref) const {
    return has(ref.storage) ? operand_regions_[&ref - program.operand_refs.data()]
                            : program.region_of(operand, ref);
  }
  // For an index into Program::dumps, of a storage that has aliases.
  [[nodiscard]] Region dump_in_space(std::size_t dump) const { return dump_regions_[dump]; }

 private:
  void locate_operands(const Program& program, const ChipSpec& chip, const Padding& padding);

  struct Place {
    StorageId space = kNone;
    std::int64_t first_bit = 0;
  };
  std::vector<Place> places_;  // by storage
  RealBytes real_bytes_;
  std::vector<Region> operand_regions_;
  std::vector<Region> dump_regions_;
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
