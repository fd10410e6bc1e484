// Keeps on chip what one line loads from GM more than once in a block.
#include <algorithm>
#include <set>
#include <tuple>

#include "core/advice/changes.h"
#include "core/advice/rewriter.h"
#include "core/link/placement.h"

namespace tilecast {
namespace {

// The block, the form, the tensor in GM, and the offsets at both ends.
using Tile = std::tuple<std::uint32_t, TypeId, StorageId, std::int64_t, std::int64_t>;

bool loads_constant(const Program& program, InstructionId id) {
  const Form& form = program.form_of(id);
  return form.touches_gm() && form.source().memory == Memory::GM &&
         !program.storages[program.refs_of(id).front().storage].is_written();
}

Tile tile_of(const Subject& subject, InstructionId id) {
  const std::span<const OperandRef> refs = subject.program.refs_of(id);
  return {subject.block_of[id], subject.program.form_of(id).operands.front().type_id,
          refs.front().storage, refs.front().offset, refs.back().offset};
}

Program with_kept_loads(const Subject& subject, SiteId site) {
  const Program& program = subject.program;
  Rewriter rewriter(program, subject.chip);
  struct StandIn {
    StorageId kept;
    Region loaded;
  };
  std::map<Tile, StorageId> kept;
  std::map<StorageId, StandIn> stand_ins;
  std::map<CoreId, std::int64_t> first_addresses;
  std::map<std::uint32_t, std::int64_t> kept_bytes;  // by block

  const auto add_storage = [&](InstructionId id, StorageId like) {
    const StorageId storage = rewriter.clone(like);
    if (program.given_addresses.contains(like)) {
      const CoreId core = program.storages[like].core;
      if (!first_addresses.contains(core)) first_addresses[core] = rewriter.free_address(like);
      std::int64_t& bytes = kept_bytes[subject.block_of[id]];
      rewriter.draft().given_addresses[storage] = first_addresses[core] + bytes;
      bytes += aligned_bytes(program, subject.chip, like);
    }
    return storage;
  };
  return rewriter.rewrite([&](InstructionId id, Step& step) {
    const Form& form = program.form_of(id);
    if (step.site == site && loads_constant(program, id)) {
      OperandRef& target = step.refs.back();
      const auto [entry, is_new] = kept.try_emplace(tile_of(subject, id), 0);
      if (is_new) entry->second = add_storage(id, target.storage);
      stand_ins.insert_or_assign(
          target.storage, StandIn{entry->second, program.region_of(form.operands.back(), target)});
      target.storage = entry->second;
      if (is_new) rewriter.emit(step);
      return;
    }
    for (std::size_t i = 0; i < step.refs.size(); ++i) {
      const auto found = stand_ins.find(step.refs[i].storage);
      if (found == stand_ins.end()) continue;
      if (writes(form.operands[i].use)) {
        require_suited(form.touches_gm());  // work in place would spoil the kept tile
        stand_ins.erase(found);
        continue;
      }
      require_suited(
          covers(found->second.loaded, program.region_of(form.operands[i], step.refs[i])));
      step.refs[i].storage = found->second.kept;
    }
    rewriter.emit(step);
  });
}

}  // namespace

void propose_kept_loads(const Subject& subject, Changes& changes) {
  const Program& program = subject.program;
  struct Loads {
    std::set<Tile> tiles;
    std::size_t count = 0;
    double repeated_bytes = 0;
    Memory memory = Memory::UB;
  };
  std::map<SiteId, Loads> by_site;
  for (InstructionId id = 0; id < program.size(); ++id) {
    if (!loads_constant(program, id) || subject.is_library(id)) continue;
    Loads& loads = by_site[program.instructions[id].site];
    ++loads.count;
    loads.memory = program.form_of(id).target().memory;
    if (!loads.tiles.insert(tile_of(subject, id)).second)
      loads.repeated_bytes += static_cast<double>(program.form_of(id).size_bytes);
  }
  for (const auto& entry : by_site) {
    const SiteId site = entry.first;
    const Loads& loads = entry.second;
    if (loads.repeated_bytes == 0) continue;
    changes.push_back(
        {.kind = "keep",
         .site = site,
         .text = concat("Load each tile once, and keep it in a tensor of its own in ", loads.memory,
                        " until its last use: ", loads.count - loads.tiles.size(), " of these ",
                        loads.count, " loads fetch what their block has loaded before"),
         .weight = loads.repeated_bytes,
         .apply = [&subject, site] { return with_kept_loads(subject, site); }});
  }
}

}  // namespace tilecast
