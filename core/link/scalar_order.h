// The order that the scalar pipe imposes: what it runs holds up all later issue, and its barriers
// wait for the other pipes, or for the other cores.
#pragma once

#include <map>
#include <vector>

#include "core/link/graph_builder.h"

namespace tilecast {

class ScalarOrder {
 public:
  ScalarOrder(const Program& program, const ChipSpec& chip, GraphBuilder& builder);

  // Links the builder's current instruction.
  void link(const Form& form) {
    const LaneId lane = builder_->lane();
    if (pipe_of(lane) == Pipe::S) {
      link_scalar_instruction(form);
    } else if (const Hold& hold = holds_[core_of(lane)]; hold.instruction != kNone) {
      // A pipe's later instructions are behind its first one.
      const InstructionId last = last_on_lane_[lane];
      if (last == kNone || last < hold.instruction)
        builder_->wait_for(hold.instruction, hold.cause);
    }
    if (form.side != kCubeSide) link_register_lanes(form);
    last_on_lane_[lane] = builder_->id();
  }

  // Joins the phase's calls of sync_all. Throws when their counts differ between cores.
  void end_phase();

 private:
  // The latest instruction that stopped a core's issue.
  struct Hold {
    InstructionId instruction = kNone;
    Cause cause = Cause::Flag;
  };
  struct BarrierCall {
    InstructionId id;
    std::vector<InstructionId> drained;  // the last on each pipe, where it is new
  };

  void link_scalar_instruction(const Form& form);

  // A flag into PIPE-VEC is waited for on the first load lane, but holds all that touch UB.
  void link_register_lanes(const Form& form) {
    const Pipe pipe = pipe_of(builder_->lane());
    InstructionId& wait = register_waits_[core_of(builder_->lane())];
    if (pipe == Pipe::RVECLD0 && form.kind == Kind::WaitFlag) wait = builder_->id();
    if ((pipe == Pipe::RVECLD1 || pipe == Pipe::RVECST) && wait != kNone) {
      builder_->wait_for(wait, Cause::Flag);
    }
  }

  const Program* program_;
  const ChipSpec* chip_;
  GraphBuilder* builder_;
  std::vector<InstructionId> last_on_lane_;
  std::vector<Hold> holds_;                    // by core
  std::vector<InstructionId> drained_until_;   // by core: its latest barrier
  std::vector<InstructionId> register_waits_;  // by core
  std::map<CoreId, std::vector<BarrierCall>> barriers_;
};

}  // namespace tilecast
