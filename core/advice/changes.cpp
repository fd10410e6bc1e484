#include "core/advice/changes.h"

#include <algorithm>

#include "isa/sync_names.h"

namespace tilecast {

Subject::Subject(const Program& recorded, const ChipSpec& spec, std::vector<bool> library_sites)
    : program(recorded), chip(spec), is_library_site(std::move(library_sites)) {
  is_library_site.resize(program.sites.size());
  block_of.resize(program.size());
  for (const Phase& phase : program.phases) {
    std::vector<std::uint32_t> open(program.cores.size(), kNone);
    for (InstructionId id = phase.begin; id < phase.end; ++id) {
      std::uint32_t& block = open[core_of(program.instructions[id].lane)];
      const bool starts_block = program.form_of(id).kind == Kind::NextBlock;
      if (block == kNone || starts_block) {
        block = static_cast<std::uint32_t>(blocks.size());
        blocks.emplace_back();
      }
      block_of[id] = block;
      if (!starts_block) blocks[block].push_back(id);
    }
  }
}

std::size_t Subject::phase_of(InstructionId id) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(program.phases, id, {}, &Phase::end) -
                                  program.phases.begin());
}

Changes propose_changes(const Subject& subject, bool manual_sync) {
  Changes changes;
  // The other changes work on tensors, and these instructions have only addresses.
  if (is_ascend_c(subject.program)) {
    propose_more_queue_buffers(subject, changes);
    propose_fewer_barriers(subject, manual_sync, changes);
    return changes;
  }
  propose_gm_layouts(subject, changes);
  propose_no_padding_copies(subject, changes);
  propose_more_buffers(subject, manual_sync, changes);
  propose_kept_loads(subject, changes);
  propose_fewer_barriers(subject, manual_sync, changes);
  propose_larger_tiles(subject, changes);
  propose_even_work(subject, changes);
  return changes;
}

}  // namespace tilecast
