#include "core/link/aliases.h"

#include <algorithm>
#include <map>

#include "core/chip/layout_rules.h"
#include "core/link/placement.h"

namespace tilecast {
namespace {

// Stretches of bits, each marked with a storage.
class Stretches {
 public:
  // Calls visit(begin, end, storage) for each marked part of [begin, end).
  template <typename Visit>
  void visit(std::int64_t begin, std::int64_t end, Visit visit) const {
    for (auto at = by_end_.upper_bound(begin); at != by_end_.end() && at->second.begin < end; ++at)
      visit(std::max(begin, at->second.begin), std::min(end, at->first), at->second.storage);
  }

  void clear(std::int64_t begin, std::int64_t end) {
    auto at = by_end_.upper_bound(begin);
    while (at != by_end_.end() && at->second.begin < end) {
      if (at->second.begin < begin) by_end_.emplace_hint(at, begin, at->second);
      if (at->first > end) {
        at->second.begin = end;
        return;
      }
      at = by_end_.erase(at);
    }
  }

  void mark(std::int64_t begin, std::int64_t end, StorageId storage) {
    clear(begin, end);
    const auto before = by_end_.find(begin);
    if (before != by_end_.end() && before->second.storage == storage) {
      begin = before->second.begin;
      by_end_.erase(before);
    }
    by_end_[end] = {begin, storage};
  }

 private:
  struct Stretch {
    std::int64_t begin = 0;
    StorageId storage = 0;
  };
  std::map<std::int64_t, Stretch> by_end_;
};

template <typename Visit>
void for_each_run(const Region& region, Visit visit) {
  const Pattern& pattern = *region.pattern;
  const std::int64_t runs = pattern.runs();
  for (std::int64_t run = 0; run < runs; ++run) {
    std::int64_t begin = region.begin_bit;
    std::int64_t rest = run;
    for (int axis = pattern.rank; axis-- > 0;) {
      begin += (rest % pattern.axes[axis].count) * pattern.axes[axis].stride_bits;
      rest /= pattern.axes[axis].count;
    }
    visit(begin, begin + pattern.run_bits);
  }
}

class Ownership {
 public:
  Ownership(const Program& program, const Aliases& aliases, FindingList& findings)
      : program_(program), aliases_(aliases), findings_(findings) {
    for (const Dump& dump : program.dumps) last_dumps_[dump.tensor.storage] = dump.position;
  }

  void visit(const Dump& dump) {
    const StorageId storage = dump.tensor.storage;
    if (!aliases_.has(storage)) return;
    const Region region = aliases_.dump_in_space(&dump - program_.dumps.data());
    read(dump.site, storage, region, Use::Read, false);
  }

  void visit(InstructionId id) {
    const std::vector<Operand>& operands = program_.form_of(id).operands;
    const std::span<const OperandRef> refs = program_.refs_of(id);
    for (std::size_t i = 0; i < refs.size(); ++i) {
      const StorageId storage = refs[i].storage;
      if (!aliases_.has(storage)) continue;
      const Region region = aliases_.in_space(program_, operands[i], refs[i]);
      if (operands[i].use != Use::Write)
        read(program_.instructions[id].site, storage, region, operands[i].use, true);
      if (writes(operands[i].use)) write(id, storage, region);
    }
  }

 private:
  // The storage, other than `own`, that marks some of the region; or kNone.
  static StorageId other_in(const Stretches& stretches, const Region& region, StorageId own) {
    StorageId other = kNone;
    const auto look = [&](std::int64_t begin, std::int64_t end) {
      stretches.visit(begin, end, [&](std::int64_t, std::int64_t, StorageId storage) {
        if (storage != own) other = storage;
      });
    };
    look(region.begin_bit, region.end_bit());
    if (other == kNone || region.pattern->rank == 0) return other;
    other = kNone;
    for_each_run(region, look);
    return other;
  }

  [[nodiscard]] bool is_used_after(InstructionId id, StorageId storage) const {
    const auto dump = last_dumps_.find(storage);
    return program_.storages[storage].last_use > id ||
           (dump != last_dumps_.end() && dump->second > id);
  }

  void read(SiteId site, StorageId storage, const Region& region, Use use, bool affects_results) {
    const auto lost = lost_.find(storage);
    StorageId other = lost == lost_.end() ? kNone : other_in(lost->second, region, storage);
    const bool is_lost = other != kNone;
    if (!is_lost && use == Use::Read && program_.storages[storage].ready)
      other = other_in(owners_[aliases_.space_of(storage)], region, storage);
    if (other == kNone) return;
    findings_.add("overwritten", site, is_lost && affects_results, [&] {
      return std::pair(
          concat("this reads ", name(storage), ", but ", name(other), " has overwritten ",
                 is_lost ? "what it held" : "those bytes, and computed values do not show that"),
          "Move one of them, or read before the other is written. To use the same bytes on "
          "purpose, slice one tensor or take its view(dtype)");
    });
  }

  void write(InstructionId id, StorageId storage, const Region& region) {
    Stretches& owners = owners_[aliases_.space_of(storage)];
    for_each_run(region, [&](std::int64_t begin, std::int64_t end) {
      owners.visit(begin, end, [&](std::int64_t from, std::int64_t to, StorageId owner) {
        if (owner != storage && is_used_after(id, owner)) lost_[owner].mark(from, to, storage);
      });
      owners.mark(begin, end, storage);
      if (const auto lost = lost_.find(storage); lost != lost_.end())
        lost->second.clear(begin, end);
    });
  }

  [[nodiscard]] std::string name(StorageId storage) const {
    return concat("the tensor at address ", program_.given_addresses.at(storage), " (",
                  program_.describe_storage(storage), ')');
  }

  const Program& program_;
  const Aliases& aliases_;
  FindingList& findings_;
  std::unordered_map<StorageId, InstructionId> last_dumps_;
  std::unordered_map<StorageId, Stretches> owners_;  // by space: who wrote last
  std::unordered_map<StorageId, Stretches> lost_;    // by storage: who overwrote its data
};

}  // namespace

Aliases::Aliases(const Program& program, const ChipSpec& chip) {
  if (!chip.model.finite_buffers) return;
  std::vector<std::tuple<CoreId, Memory, std::int64_t, StorageId>> pinned;
  for (const auto& [id, address] : program.given_addresses) {
    const Storage& storage = program.storages[id];
    if (storage.memory != Memory::GM && !is_register(storage.memory) && storage.first_use != kNone)
      pinned.emplace_back(storage.core, storage.memory, address, id);
  }
  if (pinned.size() < 2) return;
  std::ranges::sort(pinned);
  const Padding padding(program, chip);
  for (std::size_t first = 0, next = 0; first < pinned.size(); first = next) {
    const auto [core, memory, begin, space] = pinned[first];
    std::int64_t end = begin + aligned_bytes(program, chip, space, padding);
    for (next = first + 1; next < pinned.size(); ++next) {
      const auto [its_core, its_memory, address, id] = pinned[next];
      if (its_core != core || its_memory != memory || address >= end) break;
      end = std::max(end, address + aligned_bytes(program, chip, id, padding));
      places_.resize(program.storages.size());
      places_[space] = {.space = space};
      places_[id] = {.space = space, .first_bit = (address - begin) * 8};
    }
  }
  if (!empty()) locate_operands(program, chip, padding);
}

void Aliases::locate_operands(const Program& program, const ChipSpec& chip,
                              const Padding& padding) {
  // What each storage holds now. It may have held another shape before.
  struct Content {
    TypeId type = 0;
    std::int64_t row_bits = 0;
  };
  std::vector<Content> contents;
  contents.reserve(program.storages.size());
  for (const Storage& storage : program.storages) contents.push_back({.type = storage.type});
  const bool l0a_is_nz = chip.layout_rules && chip.layout_rules->has_nz_in_l0a;
  const auto locate = [&](StorageId storage, const Region& view) {
    if (!has(storage)) return view;
    const auto [type, row_bits] = contents[storage];
    Region region = row_bits != 0
                        ? real_bytes_.of_padded(view, row_bits)
                        : real_bytes_.of_fractals(view, program.types[type].type, l0a_is_nz);
    region.begin_bit += places_[storage].first_bit;
    return region;
  };
  operand_regions_.reserve(program.operand_refs.size());
  auto dump = program.dumps.begin();
  for (InstructionId id = 0; id <= program.size(); ++id) {
    for (; dump != program.dumps.end() && dump->position <= id; ++dump) {
      dump_regions_.push_back(
          locate(dump->tensor.storage, {program.types[dump->type].pattern, dump->tensor.offset}));
    }
    if (id == program.size()) break;
    const Form& form = program.form_of(id);
    const std::span<const OperandRef> refs = program.refs_of(id);
    for (std::size_t i = 0; i < refs.size(); ++i) {
      const Operand& operand = form.operands[i];
      const std::size_t index = program.instructions[id].first_operand + i;
      Content& content = contents[refs[i].storage];
      content.row_bits = padding.row_bits_of(index);
      if (operand.use == Use::Write && form.kind <= Kind::Compute && !form.attributes.into_view)
        content.type = operand.type_id;
      operand_regions_.resize(index + 1,
                              locate(refs[i].storage, program.region_of(operand, refs[i])));
    }
  }
}

void AliasOrder::link(StorageId space_id, StorageId storage, const Region& region, Use use,
                      GraphBuilder& builder) {
  Space& space = spaces_[space_id];
  const Access access{.region = region,
                      .instruction = static_cast<std::uint32_t>(users_.size()),
                      .lane = builder.lane()};
  users_.emplace_back(builder.id(), storage);
  const auto wait = [&](const Access& earlier) {
    // A tensor's own accesses are ordered by its Hazards.
    if (const auto [id, user] = users_[earlier.instruction]; user != storage)
      builder.wait_for(id, writes(use) ? Cause::Space : Cause::Data);
    return writes(use) && covers(region, earlier.region);
  };
  space.writes.visit_overlapping(region, wait);
  if (writes(use)) {
    space.reads.visit_overlapping(region, wait);
    space.writes.add(access);
    return;
  }
  space.reads.visit_covered(region, [&](const Access& other) {
    return other.lane == access.lane && covers(region, other.region);
  });
  space.reads.add(access);
}

void find_overwritten_data(const Program& program, const Aliases& aliases, const Options& options,
                           FindingList& findings) {
  if (aliases.empty()) return;
  Ownership ownership(program, aliases, findings);
  auto dump = program.dumps.begin();
  for (InstructionId id = 0; id <= program.size(); ++id) {
    options.poll();
    for (; dump != program.dumps.end() && dump->position <= id; ++dump) ownership.visit(*dump);
    if (id < program.size()) ownership.visit(id);
  }
}

}  // namespace tilecast
