#include "core/check/ragged_loads.h"

#include <algorithm>
#include <map>

#include "core/link/padding.h"

namespace tilecast {
namespace {

bool is_ragged_load(const Form& form) {
  return form.touches_gm() && !form.is_empty && form.target().memory == Memory::UB &&
         form.attributes.into_view && form.target().is_contiguous() &&
         form.size_bytes % kBlockBytes != 0;
}

// Of one storage.
class Tails {
 public:
  void read(const Region& region, std::vector<InstructionId>& harmful) {
    for (auto at = lost_.upper_bound(region.begin_bit);
         at != lost_.end() && at->first - kBlockBits < region.end_bit();) {
      const Pattern bits{.element_bits = 1,
                         .extent_bits = at->first - at->second.begin_bit,
                         .run_bits = at->first - at->second.begin_bit};
      const bool is_read = overlap(region, Region(bits, at->second.begin_bit));
      if (is_read) harmful.push_back(at->second.load);
      at = is_read ? lost_.erase(at) : std::next(at);
    }
  }

  void write(const Region& region) {
    lost_.erase(lost_.upper_bound(region.begin_bit),
                lost_.upper_bound(round_up(region.end_bit(), kBlockBits)));
    written_end_bit_ = std::max(written_end_bit_, region.end_bit());
  }

  void overrun(InstructionId load, std::int64_t from_bit, bool was_filled) {
    if (from_bit % kBlockBits != 0 && (was_filled || from_bit < written_end_bit_))
      lost_[round_up(from_bit, kBlockBits)] = {from_bit, load};
  }

 private:
  struct Tail {
    std::int64_t begin_bit = 0;
    InstructionId load = 0;
  };
  std::map<std::int64_t, Tail> lost_;  // by the end of the block
  std::int64_t written_end_bit_ = 0;
};

}  // namespace

std::vector<InstructionId> find_harmful_ragged_loads(const Program& program,
                                                     const LayoutRules& rules,
                                                     const Options& options) {
  std::vector<InstructionId> harmful;
  if (rules.has_unaligned_copy || std::ranges::none_of(program.forms, is_ragged_load))
    return harmful;
  std::map<StorageId, Tails> by_storage;
  for (InstructionId id = 0; id < program.size(); ++id) {
    if (is_ragged_load(program.form_of(id))) by_storage[program.refs_of(id).back().storage];
  }
  for (InstructionId id = 0; id < program.size(); ++id) {
    options.poll();
    const Form& form = program.form_of(id);
    const std::span<const OperandRef> refs = program.refs_of(id);
    for (std::size_t i = 0; i < refs.size(); ++i) {
      const auto tails = by_storage.find(refs[i].storage);
      if (tails == by_storage.end()) continue;
      const Region region = program.region_of(form.operands[i], refs[i]);
      if (form.operands[i].use != Use::Write) tails->second.read(region, harmful);
      if (!writes(form.operands[i].use)) continue;
      tails->second.write(region);
      if (is_ragged_load(form))
        tails->second.overrun(id, region.end_bit(), program.storages[refs[i].storage].ready);
    }
  }
  return harmful;
}

}  // namespace tilecast
