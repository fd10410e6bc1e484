#include "core/values/dump_capture.h"

#include <algorithm>

namespace tilecast {

DumpCapture::DumpCapture(const Program& program, std::span<const InstructionId> order,
                         std::span<const DumpElements> elements)
    : program_(&program), elements_(elements), states_(program.dumps.size()) {
  if (program.dumps.empty()) return;
  std::vector<std::uint32_t> steps_through(order.size());
  for (std::uint32_t step = 0; step < order.size(); ++step) steps_through[order[step]] = step + 1;

  std::vector<std::uint32_t> steps_by_core(program.cores.size());
  std::uint32_t steps_of_phases = 0;
  auto phase = program.phases.begin();
  InstructionId id = 0;
  for (std::uint32_t index = 0; index < program.dumps.size(); ++index) {
    const Dump& dump = program.dumps[index];
    for (; id < dump.position; ++id) {
      for (const CoreId core : {CoreId{0}, core_of(program.instructions[id].lane)})
        steps_by_core[core] = std::max(steps_by_core[core], steps_through[id]);
    }
    for (; phase != program.phases.end() && phase->end <= dump.position; ++phase)
      steps_of_phases = phase->end;
    due_.emplace_back(std::max(steps_by_core[dump.core], steps_of_phases), index);
    waiting_[{dump.tensor.storage, dump.core}].push_back(index);
  }
  std::ranges::sort(due_, std::greater{});
}

void DumpCapture::before_write(InstructionId id, StorageId storage, const Region& region,
                               const Contents& contents) {
  for (const CoreId core : {CoreId{0}, core_of(program_->instructions[id].lane)}) {
    const auto waiting = waiting_.find({storage, core});
    if (waiting == waiting_.end()) continue;
    for (const std::uint32_t index : waiting->second) {
      const Dump& dump = program_->dumps[index];
      if (dump.position > id) break;
      if (overlap(region, Region(program_->types[dump.type].pattern, dump.tensor.offset)))
        take(index, contents, &region);
    }
  }
}

std::uint32_t DumpCapture::next_due(std::size_t steps) {
  if (due_.empty() || due_.back().first > steps) return kNone;
  const std::uint32_t index = due_.back().second;
  due_.pop_back();
  return index;
}

DumpCapture::Captured DumpCapture::finish(std::uint32_t dump, const Contents& contents) {
  take(dump, contents, nullptr);
  const Dump& record = program_->dumps[dump];
  waiting_[{record.tensor.storage, record.core}].pop_front();  // a core's dumps fall due in order
  return std::move(states_[dump].captured);
}

void DumpCapture::take(std::uint32_t dump, const Contents& contents, const Region* region) {
  const DumpElements& offsets = elements_[dump];
  View element{.type = {.dtype = program_->types[program_->dumps[dump].type].type.dtype}};
  element.type.set_shape(std::array<std::int64_t, 1>{1});
  const Pattern pattern = pattern_of(element.type);
  auto& [captured, is_taken] = states_[dump];
  if (is_taken.empty()) {
    captured.values = Array::zeros(element.type.dtype, std::ssize(offsets));
    is_taken.resize(offsets.size());
  }
  for (std::int64_t i = 0; i < std::ssize(offsets); ++i) {
    element.offset = offsets[i];
    if (is_taken[i] || element.offset < 0) continue;
    if (region && !overlap(*region, Region(pattern, element.offset))) continue;
    is_taken[i] = true;
    captured.values.copy_from(contents.read(element), 0, i);
    captured.unwritten += contents.is_written(element) ? 0 : 1;
  }
}

}  // namespace tilecast
