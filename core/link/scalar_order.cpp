#include "core/link/scalar_order.h"

#include <algorithm>

#include "isa/error.h"
#include "isa/sync_names.h"

namespace tilecast {

ScalarOrder::ScalarOrder(const Program& program, const ChipSpec& chip, GraphBuilder& builder)
    : program_(&program),
      chip_(&chip),
      builder_(&builder),
      last_on_lane_(program.lane_count(), kNone),
      holds_(program.cores.size()),
      drained_until_(program.cores.size()),
      register_waits_(program.cores.size(), kNone) {}

void ScalarOrder::link_scalar_instruction(const Form& form) {
  const InstructionId id = builder_->id();
  const CoreId core = core_of(builder_->lane());
  const bool joins_cores = form.kind == Kind::SyncAll;
  if (joins_cores) barriers_[core].push_back({.id = id});
  if (joins_cores || form.kind == Kind::CoreBarrier || form.kind == Kind::NextBlock) {
    for (std::size_t pipe = 0; pipe < kPipeCount; ++pipe) {
      const InstructionId last = last_on_lane_[lane_of(core, static_cast<Pipe>(pipe))];
      if (last == kNone || last < drained_until_[core]) continue;
      builder_->wait_for(last, Cause::Flag);
      if (joins_cores) barriers_[core].back().drained.push_back(last);
    }
    drained_until_[core] = id;
  }
  if (chip_->model.finite_issue || !is_flag(form.kind) || form.route.mode >= 0) {
    holds_[core] = {.instruction = id, .cause = does_work(form.kind) ? Cause::Issue : Cause::Flag};
  }
}

// Each core's n-th sync_all waits for all that came before the n-th on every other core.
void ScalarOrder::end_phase() {
  if (barriers_.empty()) return;
  const auto by_count = [](const auto& entry) { return entry.second.size(); };
  const auto& [few_core, few] = *std::ranges::min_element(barriers_, {}, by_count);
  const auto& [many_core, many] = *std::ranges::max_element(barriers_, {}, by_count);
  if (few.size() != many.size()) {
    const bool has_waves = std::ranges::count(program_->forms, Kind::NextBlock, &Form::kind) > 0;
    fail_at(program_->site_of(many[few.size()].id), ErrorKind::Deadlock,
            "deadlock: ", program_->cores[many_core].name, " calls ",
            sync_names(*program_).sync_all, ' ', many.size(), " times but ",
            program_->cores[few_core].name, " only ", few.size(),
            "; every core that takes part must call it equally often",
            has_waves ? ", and it hangs in a launch of more blocks than cores" : "");
  }
  for (std::size_t turn = 0; turn < few.size(); ++turn) {
    std::vector<InstructionId> ids;
    Barrier barrier;
    for (const auto& [core, calls] : barriers_) {
      const BarrierCall& call = calls[turn];
      ids.push_back(call.id);
      barrier.sources.insert(barrier.sources.end(), call.drained.begin(), call.drained.end());
    }
    builder_->add_barrier(ids, std::move(barrier));
  }
  barriers_.clear();
}

}  // namespace tilecast
