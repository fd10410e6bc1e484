// Makes a vector loop's tiles larger. The first rounds keep their buffers and flags and take on
// the data of several; the other rounds go.
#include <algorithm>
#include <memory>
#include <set>

#include "core/advice/loops.h"
#include "core/advice/rewriter.h"

namespace tilecast {
namespace {

std::size_t gm_operand(const Form& form) {
  return form.source().memory == Memory::GM ? 0 : form.operands.size() - 1;
}

// The axis along which a tile's neighbour follows it; 0 if other cores' tiles lie between.
int axis_of(const Program& program, const TiledPhase& tiled) {
  const Form& form = program.form_of(tiled.first_transfer);
  const std::size_t operand = gm_operand(form);
  const Block& block = *tiled.longest.block;
  const InstructionId next =
      *(std::ranges::find(block, tiled.first_transfer) + std::ptrdiff_t(tiled.longest.period));
  const std::int64_t step =
      program.refs_of(next)[operand].offset - program.refs_of(tiled.first_transfer)[operand].offset;
  const TensorType& type = form.operands[operand].type;
  for (int axis = 0; axis < type.rank; ++axis) {
    if (type.shape[axis] * type.strides[axis] == step) return axis;
  }
  return 0;
}

// The rounds that one larger tile takes the place of.
using Merged = std::vector<std::pair<const Loop*, std::size_t>>;

// Whether each block goes on in GM where the one before it stops.
bool blocks_adjoin(const Program& program, const TiledPhase& tiled, int axis) {
  const Block& block = *tiled.longest.block;
  const auto place =
      static_cast<std::size_t>(std::ranges::find(block, tiled.first_transfer) - block.begin()) -
      tiled.longest.head;
  const std::size_t operand = gm_operand(program.form_of(tiled.first_transfer));
  std::optional<std::int64_t> next;
  for (const Loop& loop : tiled.loops) {
    for (std::size_t round = 0; round < loop.rounds; ++round) {
      const InstructionId id = loop.at(round, place);
      const TensorType& type = program.form_of(id).operands[operand].type;
      const std::int64_t offset = program.refs_of(id)[operand].offset;
      if (next && *next != offset) return false;
      next = offset + (type.shape[axis] * type.strides[axis]);
    }
  }
  return true;
}

class Enlarger {
 public:
  Enlarger(const Subject& subject, const TiledPhase& tiled, std::size_t factor)
      : subject_(subject),
        program_(subject.program),
        rewriter_(program_, subject.chip),
        factor_(factor),
        scale_(static_cast<std::int64_t>(factor)),
        axis_(axis_of(program_, tiled)) {
    // A script shares out whole tiles, so where blocks adjoin, a larger tile may span two of them.
    const bool spans_blocks = blocks_adjoin(program_, tiled, axis_);
    Merged* open = nullptr;
    for (const Loop& loop : tiled.loops) {
      if (!spans_blocks) open = nullptr;
      for (std::size_t round = 0; round < loop.rounds; ++round) {
        if (!open || open->size() == factor) open = &merged_[&loop].emplace_back();
        open->emplace_back(&loop, round);
      }
      loops_[subject.block_of[loop.block->front()]] = &loop;
      for (std::size_t i = loop.head; i < loop.end(); ++i) grow_output((*loop.block)[i]);
    }
    // Everything in the buffer moves up, so that the gaps grow with the tensors.
    for (auto& [storage, address] : rewriter_.draft().given_addresses) {
      if (program_.storages[storage].memory == Memory::UB) address *= scale_;
    }
  }

  Program run() {
    std::vector<std::size_t> seen(subject_.blocks.size());
    return rewriter_.rewrite([&](InstructionId id, Step& step) {
      const std::uint32_t block = subject_.block_of[id];
      const auto found = loops_.find(block);
      if (found != loops_.end() && program_.form_of(id).kind != Kind::NextBlock) {
        const Loop& loop = *found->second;
        const std::size_t i = seen[block]++;
        if (i >= loop.head && i < loop.end()) {
          const std::size_t round = (i - loop.head) / loop.period;
          const std::vector<Merged>& tiles = merged_[&loop];
          if (round >= tiles.size()) return;
          if (!step.refs.empty()) merge(tiles[round], (i - loop.head) % loop.period, step);
          rewriter_.emit(step);
          return;
        }
      }
      for (const OperandRef& ref : step.refs) require_suited(!grown_.contains(ref.storage));
      rewriter_.emit(step);
    });
  }

 private:
  void grow_output(InstructionId id) {
    if (program_.refs_of(id).empty()) return;
    const StorageId storage = program_.refs_of(id).back().storage;
    TensorType type = program_.types[program_.storages[storage].type].type;
    if (type.memory == Memory::GM || !grown_.insert(storage).second) return;
    require_suited(type.memory == Memory::UB && axis_ < type.rank);
    Extents shape = type.shape;
    shape[axis_] *= scale_;
    type.set_shape({shape.data(), type.rank});
    rewriter_.retype(storage, type);
  }

  void merge(const Merged& rounds, std::size_t place, Step& step) {
    std::vector<InstructionId> parts;
    for (const auto& [loop, round] : rounds) parts.push_back(loop->at(round, place));
    std::vector<TensorType> types = operand_types(program_.form_of(parts.front()));
    for (std::size_t i = 0; i < types.size(); ++i) {
      TensorType& type = types[i];
      require_suited(axis_ < type.rank);
      Extents shape = type.shape;
      shape[axis_] = 0;
      for (const InstructionId part : parts) {
        const TensorType& other = program_.form_of(part).operands[i].type;
        require_suited(other.rank == type.rank);
        for (int axis = 0; axis < type.rank; ++axis)
          require_suited(axis == axis_ || other.shape[axis] == type.shape[axis]);
        shape[axis_] += other.shape[axis_];
      }
      if (type.memory == Memory::GM) {
        step.refs[i] = joined_in_gm(parts, i);
      } else if (!grown_.contains(step.refs[i].storage)) {
        // A constant, broadcast over the tile.
        require_suited(type.strides[axis_] == 0);
      } else {
        step.refs[i].offset = step.refs[i].offset * scale_;
        if (axis_ > 0 && type.is_contiguous()) {
          type.set_shape({shape.data(), type.rank});
        } else {
          for (int axis = 0; axis < axis_; ++axis) type.strides[axis] *= scale_;
        }
      }
      type.shape = shape;
    }
    step.form = rewriter_.retyped(program_.instructions[parts.front()].form, types);
  }

  [[nodiscard]] OperandRef joined_in_gm(const std::vector<InstructionId>& parts,
                                        std::size_t operand) const {
    const auto span_of = [&](InstructionId id) {
      const TensorType& type = program_.form_of(id).operands[operand].type;
      return type.shape[axis_] * type.strides[axis_];
    };
    OperandRef joined = program_.refs_of(parts.front())[operand];
    if (parts.size() == 1) return joined;
    const std::int64_t span = span_of(parts.front());
    const std::int64_t step = program_.refs_of(parts[1])[operand].offset - joined.offset;
    require_suited(span > 0 && step >= span && step % span == 0);
    for (std::size_t i = 1; i < parts.size(); ++i) {
      const OperandRef& ref = program_.refs_of(parts[i])[operand];
      require_suited(ref.storage == joined.storage &&
                     ref.offset == joined.offset + (static_cast<std::int64_t>(i) * step));
    }
    if (step == span) return joined;
    // Cores take tiles in turn, so each one's place in the turn grows with the tiles.
    require_suited(axis_ == 0 && parts.size() == factor_ && span_of(parts.back()) == span);
    joined.offset = joined.offset + (joined.offset % step * (scale_ - 1));
    require_suited(joined.offset + (span * scale_) <=
                   program_.types[program_.storages[joined.storage].type].type.elements());
    return joined;
  }

  const Subject& subject_;
  const Program& program_;
  Rewriter rewriter_;
  std::size_t factor_;
  std::int64_t scale_;
  int axis_;
  std::map<std::uint32_t, const Loop*> loops_;  // by block
  std::map<const Loop*, std::vector<Merged>> merged_;
  std::set<StorageId> grown_;
};

}  // namespace

void propose_larger_tiles(const Subject& subject, Changes& changes) {
  const Program& program = subject.program;
  for (TiledPhase& found : find_tiled_phases(subject)) {
    const auto tiled = std::make_shared<const TiledPhase>(std::move(found));
    const Form& form = program.form_of(tiled->first_transfer);
    if (form.side != kVectorSide) continue;
    const TensorType& tile = form.operands[gm_operand(form)].type;
    for (const std::size_t factor : {2U, 4U, 8U}) {
      if (factor > tiled->longest.rounds) break;
      TensorType larger = tile;
      larger.shape[axis_of(program, *tiled)] *= static_cast<std::int64_t>(factor);
      changes.push_back(
          {.kind = "tile",
           .site = program.instructions[tiled->first_transfer].site,
           .text = concat("Move more at a time: make this loop's tiles ", shape_text(larger),
                          " in place of ", shape_text(tile), ", and its buffers ", factor,
                          " times as large"),
           .weight = static_cast<double>(tiled->rounds),
           .extent = factor / 2,
           .apply = [&subject, tiled, factor] { return Enlarger(subject, *tiled, factor).run(); }});
    }
  }
}

}  // namespace tilecast
