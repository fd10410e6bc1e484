#include "core/link/link.h"

#include <algorithm>
#include <bit>

#include "core/link/group_flags.h"
#include "core/link/hazards.h"
#include "core/link/scalar_order.h"
#include "core/link/signals.h"
#include "core/link/sync_findings.h"
#include "isa/error.h"

namespace tilecast {
namespace {

struct LastUse {
  InstructionId id;
  std::uint32_t lane;
};

void keep_latest(std::vector<LastUse>& by_lane, LastUse use) {
  for (LastUse& known : by_lane) {
    if (known.lane != use.lane) continue;
    known.id = std::max(known.id, use.id);
    return;
  }
  by_lane.push_back(use);
}

// What later accesses need to know about one storage. Pooled, so that its vectors are reused.
struct History {
  Hazards hazards;
  std::vector<LastUse> last_by_lane;
  std::vector<LastUse> inherited;  // the last uses of this memory's previous occupants
  std::uint16_t pipes_after_inherited = 0;
  std::uint32_t phase = 0;
  bool is_filled_once = false;  // whole, by its first use: then every read waits just for that
};

class Linker {
 public:
  Linker(const Program& program, const ChipSpec& chip, const Options& options)
      : program_(program),
        chip_(chip),
        options_(options),
        placer_(program, chip),
        builder_(program, chip),
        scalar_order_(program, chip, builder_),
        aliases_(program, chip),
        signals_(pair_signals(program, options, counters_)),
        history_of_(program.storages.size(), kNone) {}

  Linked run() {
    FindingList findings(program_);
    check_sync_rules(program_, chip_, options_, findings);
    link_group_flags(program_, options_, builder_, counters_, findings);
    find_overwritten_data(program_, aliases_, options_, findings);
    for (const Phase& phase : program_.phases) {
      for (InstructionId id = phase.begin; id < phase.end; ++id) {
        options_.report_progress(id, program_.size(), 0, 0.3);
        prefetch_after(id);
        link_instruction(id);
      }
      scalar_order_.end_phase();
      ++phase_;
    }
    return {builder_.take_graph(options_),
            placer_.take_result(),
            findings.take(),
            builder_.crosses_cores(),
            std::move(aliases_),
            std::move(counters_),
            &chip_};
  }

 private:
  // Each of these arrays is found through the one before it, so they are fetched in stages.
  [[gnu::always_inline]] void prefetch_after(InstructionId id) const {
    constexpr InstructionId kStage = 16;
    if (id + (3 * kStage) >= program_.size()) return;
    const auto first_ref = [&](InstructionId of) {
      return program_.instructions[of].first_operand;
    };
    __builtin_prefetch(&program_.instructions[id + (3 * kStage)]);
    __builtin_prefetch(program_.operand_refs.data() + first_ref(id + (2 * kStage)));
    if (const std::uint32_t end = first_ref(id + kStage); end > 0)
      __builtin_prefetch(&program_.storages[program_.operand_refs[end - 1].storage]);
  }

  void link_instruction(InstructionId id) {
    const Form& form = program_.form_of(id);
    builder_.begin(id);
    awaits_later_tag_ = false;
    for (; next_signal_ < signals_.size() && signals_[next_signal_].target == id; ++next_signal_) {
      const InstructionId source = signals_[next_signal_].edge.source();
      awaits_later_tag_ |= source > id;
      builder_.wait_for(source, Cause::Flag);
    }
    scalar_order_.link(form);

    const std::span<const OperandRef> refs = program_.refs_of(id);
    for (std::size_t i = 0; i < refs.size(); ++i) link_operand(form.operands[i], refs[i]);
    for (std::size_t i = 0; i < refs.size(); ++i) {
      const StorageId storage = refs[i].storage;
      if (program_.storages[storage].last_use != id || history_of_[storage] == kNone) continue;
      const auto is_same = [&](const OperandRef& ref) { return ref.storage == storage; };
      if (std::ranges::any_of(refs.first(i), is_same)) continue;
      placer_.release(storage, id);
      if (!placer_.hands_over(storage)) forget(storage);
    }
    placer_.finish_instruction(id);
  }

  void link_operand(const Operand& operand, const OperandRef& ref) {
    const InstructionId id = builder_.id();
    const Storage& storage = program_.storages[ref.storage];
    if (operand.use == Use::Read && !storage.ready &&
        (!storage.is_written() || (storage.first_use == id && works_in_place(operand, ref)))) {
      report_unwritten(ref.storage);
    }
    // Ascend C's immediates all share one storage.
    if (storage.memory == Memory::SCALAR && program_.form_of(id).is_laid_out) return;
    // Plain GM orders only the pipes of one core, so one pipe or no writer leaves nothing to do.
    const bool orders_scalars = compiler_orders_scalars(storage);
    if (is_plain_gm(storage) && (!storage.is_written() || std::has_single_bit(storage.pipes) ||
                                 (options_.manual_sync && !orders_scalars))) {
      return;
    }

    History& history = history_of_[ref.storage] == kNone ? open_history(ref.storage)
                                                         : histories_[history_of_[ref.storage]];
    if (is_plain_gm(storage) && history.phase != phase_) {
      history.hazards.clear();
      history.phase = phase_;
    }
    const auto pipe_bit = static_cast<std::uint16_t>(1U << index_of(pipe_of(builder_.lane())));
    if ((history.pipes_after_inherited & pipe_bit) == 0 || storage.on_many_cores) {
      for (const LastUse last : history.inherited) builder_.wait_for(last.id, Cause::Space);
      history.pipes_after_inherited |= pipe_bit;
    }
    if (storage.memory != Memory::GM) keep_latest(history.last_by_lane, {id, builder_.lane()});
    // Under manual sync the hardware still tracks registers, and L0C behind a unit flag.
    if (!options_.manual_sync || is_register(storage.memory)) {
      link_hazards(history, operand, ref);
    } else if (orders_scalars || (storage.memory == Memory::L0C && builder_.has_unit_flags())) {
      using Kept = GraphBuilder::Kept;
      builder_.keep(orders_scalars ? Kept::OfScalarUnit : Kept::Trailing);
      link_hazards(history, operand, ref);
      builder_.keep(Kept::All);
    }
  }

  // Ascend C's compiler adds the flags to and from the scalar pipe, on vector cores.
  [[nodiscard]] bool compiler_orders_scalars(const Storage& storage) const {
    return options_.manual_sync && !options_.manual_vector_barriers &&
           (storage.pipes & (1U << index_of(Pipe::S))) != 0 &&
           program_.form_of(builder_.id()).is_laid_out &&
           program_.cores[core_of(builder_.lane())].kind == kVectorSide;
  }

  void link_hazards(History& history, const Operand& operand, const OperandRef& ref) {
    const InstructionId id = builder_.id();
    const Storage& storage = program_.storages[ref.storage];
    if (aliases_.has(ref.storage)) {
      alias_order_.link(aliases_.space_of(ref.storage), ref.storage,
                        aliases_.in_space(program_, operand, ref), operand.use, builder_);
    }
    if (storage.last_write == id && storage.first_use == id) {
      history.is_filled_once =
          storage.memory != Memory::GM && writes(operand.use) && operand.type_id == storage.type;
    }
    if (history.is_filled_once) {
      builder_.wait_for(storage.last_write, Cause::Data);
    } else {
      link_access(history.hazards, operand, ref);
    }
  }

  void link_access(Hazards& hazards, const Operand& operand, const OperandRef& ref) {
    const InstructionId id = builder_.id();
    const Storage& storage = program_.storages[ref.storage];
    const Access access{
        .region = program_.region_of(operand, ref), .instruction = id, .lane = builder_.lane()};
    if (writes(operand.use)) {
      hazards.add_write(storage, access, operand.use, builder_);
      return;
    }
    const bool is_written = hazards.wait_for_writes(storage, access, builder_);
    if (!storage.is_written() || storage.last_write < id || awaits_later_tag_) return;
    if (!is_written && !storage.ready && operand.use == Use::Read && storage.last_write != id) {
      hazards.add_early_read(access);
    } else {
      hazards.add_read(access);
    }
  }

  [[nodiscard]] bool works_in_place(const Operand& input, const OperandRef& ref) const {
    const Operand& output = program_.form_of(builder_.id()).operands.back();
    const OperandRef& output_ref = program_.refs_of(builder_.id()).back();
    return writes(output.use) && output_ref.storage == ref.storage &&
           overlap(program_.region_of(output, output_ref), program_.region_of(input, ref));
  }

  [[noreturn]] void report_unwritten(StorageId storage) const {
    const InstructionId id = builder_.id();
    fail_at(program_.site_of(id), ErrorKind::Deadlock, "deadlock: ", program_.describe(id),
            " reads ", program_.describe_storage(storage),
            ", which nothing writes for it. Load it first (and call the instruction that makes it, "
            "with a trailing ()), or make it with is_inited=True");
  }

  History& open_history(StorageId storage) {
    if (spare_histories_.empty()) {
      spare_histories_.push_back(static_cast<std::uint32_t>(histories_.size()));
      histories_.emplace_back();
    }
    history_of_[storage] = spare_histories_.back();
    spare_histories_.pop_back();
    History& history = histories_[history_of_[storage]];
    history.hazards.clear();
    history.last_by_lane.clear();
    history.inherited.clear();
    history.pipes_after_inherited = 0;
    history.phase = phase_;
    history.is_filled_once = false;
    for (const auto& [occupant, is_gone] : placer_.place(storage, builder_.id())) {
      if (!aliases_.has(storage)) {  // those are ordered by their bytes, or by the script
        for (const LastUse last : histories_[history_of_[occupant]].last_by_lane)
          keep_latest(history.inherited, last);
      }
      if (is_gone) forget(occupant);
    }
    return history;
  }

  void forget(StorageId storage) {
    spare_histories_.push_back(history_of_[storage]);
    history_of_[storage] = kNone;
  }

  const Program& program_;
  const ChipSpec& chip_;
  const Options& options_;
  Placer placer_;
  GraphBuilder builder_;
  ScalarOrder scalar_order_;
  Aliases aliases_;
  AliasOrder alias_order_;
  std::vector<FlagCounter> counters_;
  std::vector<LateEdge> signals_;
  std::size_t next_signal_ = 0;
  BigVector<std::uint32_t> history_of_;  // by storage
  std::vector<History> histories_;
  std::vector<std::uint32_t> spare_histories_;
  std::uint32_t phase_ = 0;
  bool awaits_later_tag_ = false;
};

}  // namespace

Linked link(const Program& program, const ChipSpec& chip, const Options& options) {
  return Linker(program, chip, options).run();
}

}  // namespace tilecast
