#include "core/check/scalar_writes.h"

#include <algorithm>
#include <map>

#include "core/link/access_set.h"
#include "isa/sync_names.h"

namespace tilecast {
namespace {

bool is_scalar_write(const Form& form) {
  return form.kind == Kind::Scalar && !form.operands.empty() && !is_register(form.target().memory);
}

// Any flag from the scalar pipe counts, since other flags may pass it on.
bool flushes_scalar_writes(const Form& form) {
  return form.pipe == Pipe::S && !does_work(form.kind) && form.kind != Kind::WaitFlag;
}

}  // namespace

void check_scalar_writes(const Program& program, const Linked& linked, const Options& options,
                         FindingList& findings) {
  if (std::ranges::none_of(program.forms, is_scalar_write)) return;
  if (is_ascend_c(program) && !options.manual_vector_barriers) return;  // its compiler adds flags
  for (const Phase& phase : program.phases) {
    std::vector<std::map<StorageId, AccessSet>> unflushed(program.cores.size());
    for (InstructionId id = phase.begin; id < phase.end; ++id) {
      options.poll();
      const Form& form = program.form_of(id);
      const LaneId lane = program.instructions[id].lane;
      std::map<StorageId, AccessSet>& writes_by_space = unflushed[core_of(lane)];
      if (flushes_scalar_writes(form)) writes_by_space.clear();
      const std::span<const OperandRef> refs = program.refs_of(id);
      for (std::size_t i = 0; i < refs.size(); ++i) {
        const StorageId space = linked.aliases.space_of(refs[i].storage);
        const Region region = linked.aliases.in_space(program, form.operands[i], refs[i]);
        if (is_scalar_write(form) && i + 1 == refs.size())
          writes_by_space[space].add({.region = region, .instruction = id, .lane = lane});
        const auto pending = writes_by_space.find(space);
        if (form.pipe == Pipe::S || pending == writes_by_space.end()) continue;
        pending->second.visit_overlapping(region, [&](const Access& write) {
          findings.add("scalar-write", program.instructions[id].site, false, [&] {
            return std::pair(
                concat(program.describe(id), " may start before ",
                       program.describe(write.instruction), " has written the same bytes"),
                form.is_laid_out ? concat("Add SetFlag and WaitFlag of ",
                                          hard_event(Pipe::S, pipe_of(lane)), " between them")
                                 : concat("Add set_flag and wait_flag from \"PIPE-S\" to \"",
                                          pipe_of(lane), "\" between them"));
          });
          return true;
        });
      }
    }
  }
}

}  // namespace tilecast
