#include "core/check/pipe_barriers.h"

#include <algorithm>
#include <unordered_map>

#include "core/check/vector_clocks.h"
#include "core/chip/sync_rules.h"
#include "isa/sync_names.h"

namespace tilecast {
namespace {

class BarrierChecker {
 public:
  BarrierChecker(const Program& program, const Linked& linked, const Options& options,
                 FindingList& findings, std::vector<bool>& is_read)
      : program_(program),
        linked_(linked),
        findings_(findings),
        is_read_(is_read),
        watches_reads_(linked.chip->sync_rules->barrier_on_any_dependence),
        watches_writes_(linked.chip->sync_rules->barrier_between_writes | watches_reads_) {
    if (!options.manual_vector_barriers) watches_writes_.reset(index_of(Pipe::V));
  }

  // The lane's instructions below `first_running` have ended by now.
  void visit(InstructionId id, InstructionId first_running) {
    const LaneId lane = program_.instructions[id].lane;
    if (!watches_writes_[index_of(pipe_of(lane))]) return;
    const Form& form = program_.form_of(id);
    const std::span<const OperandRef> refs = program_.refs_of(id);
    for (std::size_t i = 0; i < refs.size(); ++i) {
      const Operand& operand = form.operands[i];
      const bool is_write = writes(operand.use);
      if (!is_write && !watches_reads_[index_of(pipe_of(lane))]) continue;
      const StorageId storage_id = refs[i].storage;
      const Storage& storage = program_.storages[storage_id];
      // FixPipe reads its scales only once they are there.
      if (is_register(storage.memory) || (form.is_laid_out && storage.memory == Memory::FB))
        continue;
      if (!linked_.aliases.has(storage_id) &&
          (!storage.is_written() || storage.first_use == storage.last_use)) {
        continue;
      }
      History& history =
          histories_[(std::uint64_t{linked_.aliases.space_of(storage_id)} << 16U) | lane];
      if (history.latest < first_running) {
        history.writes.clear();
        history.reads.clear();
      }
      history.latest = id;
      const Access access{
          .region = linked_.aliases.in_space(program_, operand, refs[i]),
          .instruction = id,
          .lane = lane,
          .atomic = operand.use == Use::Atomic ? form.attributes.atomic : Atomic::None};
      const auto check = [&](const Access& earlier) {
        if (earlier.instruction == id) return false;
        if (earlier.instruction < first_running) return true;
        if (is_same_copy(earlier.instruction, id) || is_never_read(storage_id, form)) return true;
        if (earlier.commutes_with(access)) return covers(access.region, earlier.region);
        report(earlier.instruction, id, operand.type.memory);
        return true;
      };
      history.writes.visit_overlapping(access.region, check);
      if (is_write) {
        history.reads.visit_overlapping(access.region, check);
        if (!outlasts_its_latency(form)) history.writes.add(access);
      } else {
        history.reads.visit_covered(access.region, [&](const Access& earlier) {
          return covers(access.region, earlier.region);
        });
        history.reads.add(access);
      }
    }
  }

 private:
  // Of one lane in one space.
  struct History {
    AccessSet writes;
    AccessSet reads;
    InstructionId latest = 0;
  };

  // Two such copies leave the same bytes in either order.
  [[nodiscard]] bool is_same_copy(InstructionId first, InstructionId second) const {
    const Form& form = program_.form_of(second);
    const auto is_same = [](const OperandRef& a, const OperandRef& b) {
      return a.storage == b.storage && a.offset == b.offset;
    };
    return form.is_laid_out && form.kind == Kind::Transfer && !form.attributes.is_atomic() &&
           program_.instructions[first].form == program_.instructions[second].form &&
           std::ranges::equal(program_.refs_of(first), program_.refs_of(second), is_same);
  }

  // A benchmark of loads may overwrite them in any order, since it uses none.
  bool is_never_read(StorageId storage, const Form& form) {
    if (!form.is_laid_out || program_.storages[storage].memory == Memory::GM) return false;
    if (is_read_.empty()) {
      is_read_.resize(program_.storages.size());
      for (InstructionId id = 0; id < program_.size(); ++id) {
        const std::span<const OperandRef> refs = program_.refs_of(id);
        for (std::size_t i = 0; i < refs.size(); ++i) {
          if (program_.form_of(id).operands[i].use != Use::Write) is_read_[refs[i].storage] = true;
        }
      }
    }
    return !is_read_[storage];
  }

  // A large mmad has written its first fractal before the next mmad needs it.
  [[nodiscard]] bool outlasts_its_latency(const Form& form) const {
    return form.is_matmul() &&
           ceil_div(form.matmul.m, kFractalRows) * ceil_div(form.matmul.n, kFractalRows) >=
               linked_.chip->cube.barrier_below_fractals;
  }

  void report(InstructionId first, InstructionId second, Memory memory) {
    findings_.add("pipe-barrier", program_.instructions[second].site, false, [&] {
      const std::string_view pipe = name_of(pipe_of(program_.instructions[second].lane));
      return std::pair(
          concat(program_.describe(second), " may start before ", program_.describe(first),
                 " has ended, and they use the same bytes of ", memory),
          concat("Add ", barrier_call(program_, pipe), " between them"));
    });
  }

  const Program& program_;
  const Linked& linked_;
  FindingList& findings_;
  std::vector<bool>& is_read_;  // by storage; filled when first needed
  PipeSet watches_reads_;
  PipeSet watches_writes_;
  std::unordered_map<std::uint64_t, History> histories_;
};

}  // namespace

void check_pipe_barriers(const Program& program, const Linked& linked, const Schedule& schedule,
                         const Options& options, FindingList& findings) {
  if (!options.manual_sync) return;
  std::vector<bool> is_read;
  for (const Phase& phase : program.phases) {
    BarrierChecker checker(program, linked, options, findings, is_read);
    VectorClocks clocks(program, linked.graph, phase, false, options);
    for (InstructionId step = phase.begin; step < phase.end; ++step) {
      options.poll();
      const InstructionId id = schedule.order[step];
      clocks.visit(id);
      checker.visit(id, clocks.first_running());
    }
  }
}

}  // namespace tilecast
