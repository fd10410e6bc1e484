#include "core/link.h"

#include <algorithm>
#include <bit>
#include <map>

#include "core/access_set.h"
#include "core/signals.h"
#include "isa/error.h"

namespace tilecast {
namespace {

// A read that came before any write of its region, and the writes found for it since.
struct EarlyRead {
  Access read;
  std::vector<Region> writes;
};

// What later accesses need to know about one storage. Pooled, so that its vectors are reused.
struct History {
  AccessSet writes;
  AccessSet reads;
  std::vector<EarlyRead> early_reads;
  std::vector<InstructionId> last_by_lane;
  std::vector<InstructionId> inherited;  // the last uses of this memory's previous occupants
  std::uint16_t pipes_after_inherited = 0;
  std::uint32_t phase = 0;
};

class Linker {
 public:
  Linker(const Program& program, const ChipSpec& chip, const Options& options)
      : program_(program),
        chip_(chip),
        options_(options),
        placer_(program, chip),
        signals_(pair_signals(program)),
        history_of_(program.storages.size(), kNone),
        last_on_lane_(program.lane_count(), kNone),
        holds_(program.cores.size()) {
    for (const Form& form : program.forms)
      waits_on_own_pipe_.push_back(waits_on_own_pipe(form) ? 1 : 0);
    has_unit_flags_ = std::ranges::any_of(
        program.forms, [](const Form& form) { return form.attributes.unit_flag; });
  }

  Linked run() {
    graph_.first_edges.reserve(program_.size() + 1);
    graph_.edges.reserve(std::size_t{2} * program_.size());
    for (const Phase& phase : program_.phases) {
      for (id_ = phase.begin; id_ < phase.end; ++id_) {
        options_.report_progress(id_, program_.size(), 0, 0.3);
        link_instruction();
      }
      join_barriers();
      ++phase_;
    }
    graph_.first_edges.push_back(static_cast<std::uint32_t>(graph_.edges.size()));
    merge_late_edges();
    return {std::move(graph_), placer_.take_result(), crosses_cores_};
  }

 private:
  // The latest instruction that stopped a core's issue, and the pipes already ordered after it.
  struct Hold {
    InstructionId instruction = kNone;
    std::uint16_t pipes_after = 0;
    Cause cause = Cause::Flag;
  };

  // Pipes start in order but overlap their instructions' start-up, except where a result feeds
  // the next instruction of the vector unit, or of a cube working on few fractals.
  [[nodiscard]] bool waits_on_own_pipe(const Form& form) const {
    if (!form.is_matmul()) return form.pipe == Pipe::V;
    return ceil_div(form.matmul.m, kFractalRows) * ceil_div(form.matmul.n, kFractalRows) <
           chip_.cube.barrier_below_fractals;
  }

  [[nodiscard]] LaneId lane_of_instruction(InstructionId id) const {
    return program_.instructions[id].lane;
  }

  // Keeps one edge for each source lane: the latest, which implies the earlier ones.
  void add_edge(InstructionId source, Cause cause) {
    const LaneId lane = lane_of_instruction(source);
    if (source == id_ ||
        (lane == lane_ && source < id_ && !waits_on_own_pipe_[program_.instructions[id_].form]))
      return;
    crosses_cores_ |= core_of(lane) != core_of(lane_);
    if (has_unit_flags_) cause = with_unit_flag(source, cause);
    for (std::size_t i = graph_.first_edges.back(); i < graph_.edges.size(); ++i) {
      Edge& known = graph_.edges[i];
      // The race check ignores Space edges under manual sync, so they must not hide others.
      if (lane_of_instruction(known.source()) != lane || known.cause() != cause) continue;
      if (known.source() < source) known = Edge(source, cause);
      return;
    }
    graph_.edges.emplace_back(source, cause);
  }

  [[nodiscard]] Cause with_unit_flag(InstructionId source, Cause cause) const {
    const Form& from = program_.form_of(source);
    const Form& to = program_.form_of(id_);
    const auto drains_l0c = [](const Form& form) {
      return form.kind == Kind::Transfer && form.pipe == Pipe::FIX &&
             form.source().memory == Memory::L0C;
    };
    if (cause == Cause::Data && from.attributes.unit_flag && drains_l0c(to))
      return Cause::TrailsData;
    if (cause == Cause::Space && to.attributes.unit_flag && drains_l0c(from))
      return Cause::TrailsSpace;
    return cause;
  }

  void link_instruction() {
    const Form& form = program_.form_of(id_);
    lane_ = lane_of_instruction(id_);
    graph_.first_edges.push_back(static_cast<std::uint32_t>(graph_.edges.size()));
    awaits_later_tag_ = false;
    for (; next_signal_ < signals_.size() && signals_[next_signal_].target == id_; ++next_signal_) {
      const InstructionId source = signals_[next_signal_].edge.source();
      awaits_later_tag_ |= source > id_;
      add_edge(source, Cause::Flag);
    }
    link_scalar_order(form);

    const std::span<const OperandRef> refs = program_.refs_of(id_);
    for (std::size_t i = 0; i < refs.size(); ++i) link_operand(form.operands[i], refs[i]);
    for (std::size_t i = 0; i < refs.size(); ++i) {
      const StorageId storage = refs[i].storage;
      if (program_.storages[storage].last_use != id_ || history_of_[storage] == kNone) continue;
      if (std::ranges::any_of(refs.first(i),
                              [&](const OperandRef& ref) { return ref.storage == storage; }))
        continue;
      placer_.release(storage, id_);
      if (!placer_.hands_over(storage)) forget(storage);
    }
    placer_.finish_instruction(id_);
    last_on_lane_[lane_] = id_;
  }

  void link_scalar_order(const Form& form) {
    const CoreId core = core_of(lane_);
    const Pipe pipe = pipe_of(lane_);
    Hold& hold = holds_[core];
    if (pipe != Pipe::S) {
      const auto bit = static_cast<std::uint16_t>(1U << index_of(pipe));
      if (hold.instruction != kNone && (hold.pipes_after & bit) == 0)
        add_edge(hold.instruction, hold.cause);
      hold.pipes_after |= bit;
      return;
    }
    if (form.kind == Kind::CoreBarrier || form.kind == Kind::NextBlock ||
        form.kind == Kind::SyncAll) {
      for (std::size_t other = 0; other < kPipeCount; ++other) {
        const InstructionId last = last_on_lane_[lane_of(core, static_cast<Pipe>(other))];
        if (last != kNone) add_edge(last, Cause::Flag);
      }
    }
    if (form.kind == Kind::SyncAll) barriers_[core].push_back({id_, last_on_lane_[lane_]});
    const bool is_flag = form.kind == Kind::SetFlag || form.kind == Kind::WaitFlag;
    if (chip_.model.finite_issue || !is_flag) {
      hold = {.instruction = id_, .cause = does_work(form.kind) ? Cause::Issue : Cause::Flag};
    }
  }

  // Each core's n-th sync_all waits for all that came before the n-th on every other core.
  void join_barriers() {
    if (barriers_.empty()) return;
    const auto by_count = [](const auto& entry) { return entry.second.size(); };
    const auto& [few_core, few] = *std::ranges::min_element(barriers_, {}, by_count);
    const auto& [many_core, many] = *std::ranges::max_element(barriers_, {}, by_count);
    if (few.size() != many.size()) {
      fail(ErrorKind::Deadlock, program_.where(many[few.size()].id),
           ": deadlock: ", program_.cores[many_core].name, " calls sync_all ", many.size(),
           " times but ", program_.cores[few_core].name, " only ", few.size(),
           "; every core that takes part must call it equally often");
    }
    crosses_cores_ = true;
    for (std::size_t turn = 0; turn < few.size(); ++turn) {
      std::vector<InstructionId> before;
      for (const auto& [core, calls] : barriers_) {
        const auto& [id, previous] = calls[turn];
        if (previous != kNone) before.push_back(previous);
        const std::size_t end =
            id + 1 < graph_.first_edges.size() ? graph_.first_edges[id + 1] : graph_.edges.size();
        for (std::size_t i = graph_.first_edges[id]; i < end; ++i)
          before.push_back(graph_.edges[i].source());
      }
      for (const auto& [core, calls] : barriers_) {
        for (const InstructionId source : before) {
          if (core_of(lane_of_instruction(source)) != core)
            late_edges_.push_back({calls[turn].id, Edge(source, Cause::Flag)});
        }
      }
    }
    barriers_.clear();
  }

  History& open_history(StorageId storage) {
    if (spare_histories_.empty()) {
      spare_histories_.push_back(static_cast<std::uint32_t>(histories_.size()));
      histories_.emplace_back();
    }
    history_of_[storage] = spare_histories_.back();
    spare_histories_.pop_back();
    History& history = histories_[history_of_[storage]];
    history.writes.clear();
    history.reads.clear();
    history.early_reads.clear();
    history.last_by_lane.clear();
    history.inherited.clear();
    history.pipes_after_inherited = 0;
    history.phase = phase_;
    for (const auto& [occupant, is_gone] : placer_.place(storage, id_)) {
      for (const InstructionId last : histories_[history_of_[occupant]].last_by_lane)
        keep_latest(history.inherited, last);
      if (is_gone) forget(occupant);
    }
    return history;
  }

  void forget(StorageId storage) {
    spare_histories_.push_back(history_of_[storage]);
    history_of_[storage] = kNone;
  }

  void keep_latest(std::vector<InstructionId>& by_lane, InstructionId id) const {
    for (InstructionId& known : by_lane) {
      if (lane_of_instruction(known) != lane_of_instruction(id)) continue;
      known = std::max(known, id);
      return;
    }
    by_lane.push_back(id);
  }

  void link_operand(const Operand& operand, const OperandRef& ref) {
    const Storage& storage = program_.storages[ref.storage];
    if (operand.use == Use::Read && !storage.ready && !storage.is_written()) {
      fail(ErrorKind::Deadlock, program_.where(id_), ": deadlock: ", program_.describe(id_),
           " reads ", program_.describe_storage(ref.storage),
           ", which nothing writes. Load it first (and call the instruction that makes it, with a "
           "trailing ()), or "
           "make it with is_inited=True");
    }
    // Plain GM orders only the pipes of one core, so one pipe or no writer leaves nothing to do.
    const bool is_plain_gm = storage.memory == Memory::GM && storage.ready;
    if (is_plain_gm &&
        (!storage.is_written() || std::has_single_bit(storage.pipes) || options_.manual_sync))
      return;

    History& history = history_of_[ref.storage] == kNone ? open_history(ref.storage)
                                                         : histories_[history_of_[ref.storage]];
    if (is_plain_gm && history.phase != phase_) {
      history.writes.clear();
      history.reads.clear();
      history.phase = phase_;
    }
    const auto pipe_bit = static_cast<std::uint16_t>(1U << index_of(pipe_of(lane_)));
    if ((history.pipes_after_inherited & pipe_bit) == 0 || storage.on_many_cores) {
      for (const InstructionId last : history.inherited) add_edge(last, Cause::Space);
      history.pipes_after_inherited |= pipe_bit;
    }
    if (storage.memory != Memory::GM) keep_latest(history.last_by_lane, id_);
    if (options_.manual_sync) return;

    const Access access{
        .region = program_.region_of(operand, ref), .instruction = id_, .lane = lane_};
    if (writes(operand.use)) {
      link_write(history, storage, access, operand.use);
    } else {
      link_read(history, storage, access, operand.use);
    }
  }

  [[nodiscard]] bool on_this_core(const Access& access) const {
    return core_of(access.lane) == core_of(lane_);
  }

  void link_read(History& history, const Storage& storage, const Access& read, Use use) {
    const bool is_plain_gm = storage.memory == Memory::GM && storage.ready;
    bool is_written = false;
    history.writes.visit_overlapping(read.region, [&](const Access& write) {
      if (is_plain_gm && !on_this_core(write)) return false;
      add_edge(write.instruction, Cause::Data);
      is_written = true;
      return false;
    });
    if (!storage.is_written() || storage.last_write < id_ || awaits_later_tag_) return;
    if (!is_written && !storage.ready && use == Use::Read && storage.last_write != id_) {
      history.early_reads.push_back({.read = read, .writes = {}});
      return;
    }
    history.reads.visit_overlapping(read.region, [&](const Access& other) {
      return other.lane == lane_ && covers(read.region, other.region);
    });
    history.reads.add(read);
  }

  void link_write(History& history, const Storage& storage, const Access& write, Use use) {
    const auto wait_for = [&](Cause cause) {
      return [&, cause](const Access& earlier) {
        if (storage.memory == Memory::GM && !on_this_core(earlier)) return false;
        add_edge(earlier.instruction, cause);
        return covers(write.region, earlier.region);
      };
    };
    const bool reuses_buffer = storage.memory != Memory::GM;
    history.reads.visit_overlapping(write.region,
                                    wait_for(reuses_buffer ? Cause::Space : Cause::Data));
    history.writes.visit_overlapping(
        write.region, wait_for(reuses_buffer && use == Use::Write ? Cause::Space : Cause::Data));
    if (!history.early_reads.empty()) serve_early_reads(history, write);
    if (storage.last_use != id_) history.writes.add(write);
  }

  // An early read waits for the first write of each part of its region. A second write of a part
  // is a rewrite, which waits for the read in turn.
  void serve_early_reads(History& history, const Access& write) {
    std::erase_if(history.early_reads, [&](EarlyRead& early) {
      if (early.read.instruction == id_ || !overlap(early.read.region, write.region)) return false;
      if (std::ranges::any_of(early.writes,
                              [&](const Region& first) { return overlap(first, write.region); })) {
        if (on_this_core(early.read)) add_edge(early.read.instruction, Cause::Space);
        return false;
      }
      late_edges_.push_back({early.read.instruction, Edge(id_, Cause::Data)});
      crosses_cores_ |= !on_this_core(early.read);
      early.writes.push_back(write.region);
      if (!covers(write.region, early.read.region)) return false;
      history.reads.add(early.read);
      return true;
    });
  }

  void merge_late_edges() {
    if (late_edges_.empty()) return;
    std::ranges::stable_sort(late_edges_, {}, &LateEdge::target);
    Graph merged;
    auto late = late_edges_.begin();
    for (InstructionId id = 0; id < program_.size(); ++id) {
      merged.first_edges.push_back(static_cast<std::uint32_t>(merged.edges.size()));
      for (const Edge edge : graph_.edges_into(id)) merged.edges.push_back(edge);
      for (; late != late_edges_.end() && late->target == id; ++late)
        merged.edges.push_back(late->edge);
    }
    merged.first_edges.push_back(static_cast<std::uint32_t>(merged.edges.size()));
    graph_ = std::move(merged);
  }

  struct BarrierCall {
    InstructionId id;
    InstructionId previous_on_scalar;
  };

  const Program& program_;
  const ChipSpec& chip_;
  const Options& options_;
  Placer placer_;
  Graph graph_;
  std::vector<LateEdge> signals_;
  std::size_t next_signal_ = 0;
  std::vector<LateEdge> late_edges_;
  std::vector<std::uint8_t> waits_on_own_pipe_;  // by form
  BigVector<std::uint32_t> history_of_;          // by storage
  std::vector<History> histories_;
  std::vector<std::uint32_t> spare_histories_;
  std::vector<InstructionId> last_on_lane_;
  std::vector<Hold> holds_;
  std::map<CoreId, std::vector<BarrierCall>> barriers_;
  InstructionId id_ = 0;
  LaneId lane_ = 0;
  std::uint32_t phase_ = 0;
  bool awaits_later_tag_ = false;
  bool has_unit_flags_ = false;
  bool crosses_cores_ = false;
};

}  // namespace

std::string_view name_of(Cause cause) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"pipe", "data", "space", "flag", "issue", "launch", "data", "space"});
  return kNames[index_of(cause)];
}

Linked link(const Program& program, const ChipSpec& chip, const Options& options) {
  return Linker(program, chip, options).run();
}

}  // namespace tilecast
