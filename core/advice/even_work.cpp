// Shares a loop's rounds evenly among cores. Each core gets the buffers and flags of the longest
// block, and the data of its own share.
#include <algorithm>
#include <memory>
#include <set>

#include "core/advice/loops.h"
#include "core/advice/rewriter.h"

namespace tilecast {
namespace {

struct Round {
  const Loop* loop;
  std::size_t index;
};

// What a block loads outside its loop must not depend on its share.
void require_same_outside(const Program& program, const Loop& model, const Loop& loop) {
  for (std::size_t i = 0; i < loop.block->size(); ++i) {
    if (i >= loop.head && i < loop.end()) continue;
    const InstructionId id = (*loop.block)[i];
    const InstructionId twin = (*model.block)[i < loop.head ? i : i - loop.end() + model.end()];
    const std::span<const OperandRef> refs = program.refs_of(id);
    for (std::size_t k = 0; k < refs.size(); ++k) {
      const OperandRef& other = program.refs_of(twin)[k];
      require_suited(program.storages[refs[k].storage].memory != Memory::GM ||
                     (refs[k].storage == other.storage && refs[k].offset == other.offset));
    }
  }
}

void emit_share(const Program& program, Rewriter& rewriter, const Loop& model, CoreId core,
                std::span<const Round> share) {
  std::map<StorageId, StorageId> copies;
  const auto emit = [&](InstructionId shape, InstructionId data) {
    Step step = step_of(program, shape);
    step.lane = lane_of(core, pipe_of(step.lane));
    if (!step.refs.empty()) step.form = program.instructions[data].form;
    for (std::size_t i = 0; i < step.refs.size(); ++i) {
      OperandRef& ref = step.refs[i];
      const OperandRef& source = program.refs_of(data)[i];
      if (program.storages[ref.storage].memory == Memory::GM) {
        ref = source;
        continue;
      }
      const auto [entry, is_new] = copies.try_emplace(ref.storage, 0);
      if (is_new) {
        entry->second = rewriter.clone(ref.storage);
        rewriter.draft().storages[entry->second].core = core;
      }
      ref.storage = entry->second;
      rewriter.widen(ref.storage, source.storage);
    }
    rewriter.emit(step);
  };
  const Block& block = *model.block;
  for (std::size_t i = 0; i < model.head; ++i) emit(block[i], block[i]);
  for (std::size_t round = 0; round < share.size(); ++round) {
    for (std::size_t place = 0; place < model.period; ++place)
      emit(model.at(round % model.rounds, place), share[round].loop->at(share[round].index, place));
  }
  for (std::size_t i = model.end(); i < block.size(); ++i) emit(block[i], block[i]);
  for (const std::vector<StorageId>& queue : program.queues) {
    std::vector<StorageId> copy;
    for (const StorageId storage : queue) {
      if (copies.contains(storage)) copy.push_back(copies[storage]);
    }
    if (!copy.empty()) rewriter.draft().queues.push_back(std::move(copy));
  }
}

Program shared_evenly(const Subject& subject, const TiledPhase& tiled, std::string_view kind,
                      std::size_t cores) {
  const Program& program = subject.program;
  std::vector<Round> rounds;
  for (const Loop& loop : tiled.loops) {
    require_same_outside(program, tiled.longest, loop);
    for (std::size_t i = 0; i < loop.rounds; ++i) rounds.push_back({&loop, i});
  }
  // A share may outlast the longest block, and then uses its buffers again. That is true to the
  // script only if the block was long enough to show how it takes them.
  constexpr std::size_t kLeastRoundsToRepeat = 4;
  require_suited(tiled.longest.rounds * cores >= rounds.size() ||
                 tiled.longest.rounds >= kLeastRoundsToRepeat);
  Rewriter rewriter(program, subject.chip);
  const Phase& phase = program.phases[tiled.phase];
  return rewriter.rewrite([&](InstructionId id, const Step& step) {
    if (id < phase.begin || id >= phase.end) rewriter.emit(step);
    if (id != phase.begin) return;
    for (std::size_t core = 0; core < cores; ++core) {
      const std::size_t begin = rounds.size() * core / cores;
      const std::size_t end = rounds.size() * (core + 1) / cores;
      emit_share(program, rewriter, tiled.longest, rewriter.core(concat(kind, core)),
                 std::span(rounds).subspan(begin, end - begin));
    }
  });
}

}  // namespace

void propose_even_work(const Subject& subject, Changes& changes) {
  const Program& program = subject.program;
  for (TiledPhase& found : find_tiled_phases(subject)) {
    const auto tiled = std::make_shared<const TiledPhase>(std::move(found));
    const Side side = program.form_of(tiled->first_transfer).side;
    if (std::ranges::any_of(*tiled->longest.block, [&](InstructionId id) {
          return (program.form_of(id).side & ~side) != 0;
        }))
      continue;
    std::map<CoreId, std::size_t> rounds_by_core;
    std::size_t most = 0;
    for (const Loop& loop : tiled->loops) {
      const CoreId core = core_of(program.instructions[loop.block->front()].lane);
      most = std::max(most, rounds_by_core[core] += loop.rounds);
    }
    const bool is_cube = side == kCubeSide;
    const std::string_view kind = is_cube ? "aic" : "aiv";
    const auto all =
        static_cast<std::size_t>(is_cube ? subject.chip.cube_cores : subject.chip.vector_cores);
    for (const std::size_t cores : std::set{rounds_by_core.size(), std::min(all, tiled->rounds)}) {
      const std::size_t each = (tiled->rounds + cores - 1) / cores;
      if (each >= most || cores > tiled->rounds) continue;
      changes.push_back(
          {.kind = "spread",
           .site = program.instructions[tiled->first_transfer].site,
           .text = concat("Share this loop's ", tiled->rounds, " tiles evenly among ", cores,
                          " blocks on ", kind, " cores, each with a run of at most ", each,
                          ": the busiest core now has ", most),
           .weight = static_cast<double>(most),
           .extent = cores > rounds_by_core.size() ? 2U : 1U,
           .apply = [&subject, tiled, kind, cores] {
             return shared_evenly(subject, *tiled, kind, cores);
           }});
    }
  }
}

}  // namespace tilecast
