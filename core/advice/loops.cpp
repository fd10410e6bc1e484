#include "core/advice/loops.h"

#include <algorithm>
#include <map>
#include <set>

namespace tilecast {
namespace {

bool stores(const Form& form) { return form.touches_gm() && form.target().memory == Memory::GM; }

bool is_alike(const Program& program, InstructionId a, InstructionId b) {
  const Form& first = program.form_of(a);
  const Form& second = program.form_of(b);
  return program.instructions[a].site == program.instructions[b].site &&
         first.kind == second.kind && first.pipe == second.pipe && first.opcode == second.opcode &&
         first.operands.size() == second.operands.size();
}

std::optional<Loop> find_loop(const Program& program, const Block& block) {
  std::size_t first = 0;
  while (first < block.size() && !stores(program.form_of(block[first]))) ++first;
  std::size_t next = first + 1;
  while (next < block.size() && !is_alike(program, block[first], block[next])) ++next;
  if (next >= block.size()) return std::nullopt;
  const std::size_t period = next - first;
  std::size_t head = first;
  while (head > 0 && is_alike(program, block[head - 1], block[head - 1 + period])) --head;
  std::size_t end = next;
  while (end < block.size() && is_alike(program, block[end], block[end - period])) ++end;
  if ((end - head) % period != 0) return std::nullopt;
  return Loop{&block, head, period, (end - head) / period};
}

// The block as the same head, body and tail, with its own number of rounds.
std::optional<Loop> match(const Program& program, const Loop& model, const Block& block) {
  const std::size_t outside = model.block->size() - (model.rounds * model.period);
  if (block.size() < outside || (block.size() - outside) % model.period != 0) return std::nullopt;
  const Loop loop{&block, model.head, model.period, (block.size() - outside) / model.period};
  for (std::size_t i = 0; i < block.size(); ++i) {
    std::size_t twin = i;
    if (i >= loop.end()) {
      twin = i - loop.end() + model.end();
    } else if (i >= loop.head) {
      twin = loop.head + ((i - loop.head) % loop.period);
    }
    if (!is_alike(program, block[i], (*model.block)[twin])) return std::nullopt;
  }
  return loop;
}

bool has_independent_rounds(const Subject& subject, const Loop& loop) {
  const Program& program = subject.program;
  std::map<StorageId, std::size_t> written_in;  // the round
  std::set<StorageId> read_as_constant;
  for (std::size_t i = 0; i < loop.block->size(); ++i) {
    const InstructionId id = (*loop.block)[i];
    const Form& form = program.form_of(id);
    if (subject.is_library(id) || form.route.crosses_cores || form.kind == Kind::SyncAll)
      return false;
    if (i < loop.head || i >= loop.end()) {
      if (stores(form)) return false;
      continue;
    }
    const std::size_t round = (i - loop.head) / loop.period;
    const std::span<const OperandRef> refs = program.refs_of(id);
    for (std::size_t k = 0; k < refs.size(); ++k) {
      const StorageId storage = refs[k].storage;
      const Use use = form.operands[k].use;
      if (form.operands[k].type.memory == Memory::GM) continue;
      if (use != Use::Write && !(form.is_matmul() && writes(use))) {
        const auto written = written_in.find(storage);
        if (written == written_in.end()) {
          read_as_constant.insert(storage);
        } else if (written->second != round) {
          return false;
        }
      }
      if (!writes(use)) continue;
      if (read_as_constant.contains(storage)) return false;
      written_in[storage] = round;
    }
  }
  return true;
}

std::optional<TiledPhase> as_tiled(const Subject& subject, std::size_t phase,
                                   const std::vector<const Block*>& blocks) {
  const Program& program = subject.program;
  const Block* longest =
      *std::ranges::max_element(blocks, {}, [](const Block* block) { return block->size(); });
  const std::optional<Loop> model = find_loop(program, *longest);
  if (!model) return std::nullopt;
  TiledPhase tiled{.phase = phase, .longest = *model};
  for (const Block* block : blocks) {
    const std::optional<Loop> loop = match(program, *model, *block);
    if (!loop || !has_independent_rounds(subject, *loop)) return std::nullopt;
    tiled.loops.push_back(*loop);
    tiled.rounds += loop->rounds;
  }
  std::size_t place = 0;
  while (!program.form_of(model->at(0, place)).touches_gm()) ++place;
  tiled.first_transfer = model->at(0, place);
  return tiled;
}

}  // namespace

std::vector<TiledPhase> find_tiled_phases(const Subject& subject) {
  std::vector<TiledPhase> phases;
  if (!subject.program.tags.empty() || !subject.program.vector_scopes.empty()) return phases;
  std::map<std::size_t, std::vector<const Block*>> by_phase;
  for (const Block& block : subject.blocks) {
    if (!block.empty()) by_phase[subject.phase_of(block.front())].push_back(&block);
  }
  for (const auto& [phase, blocks] : by_phase) {
    if (auto tiled = as_tiled(subject, phase, blocks)) phases.push_back(std::move(*tiled));
  }
  return phases;
}

}  // namespace tilecast
