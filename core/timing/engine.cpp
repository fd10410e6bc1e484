#include "core/timing/engine.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/cost/launch.h"
#include "core/timing/barrier_gate.h"
#include "core/timing/deadlock.h"

namespace tilecast {
namespace {

constexpr Cycles kMaxCycles = Cycles{1} << 52U;  // whole cycles stay exact in a double
constexpr InstructionId kPrefetchStep = 4;       // instructions in a line of the host's cache
constexpr InstructionId kPrefetchAhead = 16;

struct Issued {
  InstructionId id = 0;
  Edge blocker;  // what last held the scalar unit up
  Cycles time = 0;
};

struct Lane {
  // A ring whose size is a power of two. It also remembers the entries that started last.
  std::vector<Issued> queue;
  std::uint64_t issued = 0;
  std::uint64_t started = 0;
  Cycles free_at = 0;
  Cycles ready_floor = 0;  // instructions become ready in order
  InstructionId previous = kNone;
  InstructionId awaited = kNone;  // by the head of the queue
  std::uint32_t edges_checked = 0;
  bool in_flight = false;
  std::vector<LaneId> waiters;
  LaneTotals totals;

  Issued& entry(std::uint64_t position) { return queue[position & (queue.size() - 1)]; }
};

struct ScalarUnit {
  std::vector<std::pair<InstructionId, InstructionId>> runs;  // of this phase's instructions
  std::size_t run = 0;
  Cycles time = 0;
  Edge blocker;
  Cycles flag_wait_end = -1;
  InstructionId executing = kNone;   // on the scalar pipe itself
  std::uint32_t stopped_on = kNone;  // a lane
};

class Engine {
 public:
  Engine(const Program& program, const Graph& graph, const ChipSpec& chip, const Options& options,
         const MemoryState& memory)
      : program_(program),
        graph_(graph),
        chip_(chip),
        options_(options),
        has_code_(options.warm_l2 || memory.has_code),
        costs_(program, chip),
        memory_(program, chip, options, memory, schedule_.ends),
        lanes_(program.lane_count()),
        scalars_(program.cores.size()),
        gate_(program, graph, schedule_.ends),
        queue_depth_(chip.model.finite_issue ? static_cast<std::uint64_t>(chip.scalar.queue_depth)
                                             : kNone) {
    schedule_.starts.resize(program.size());
    schedule_.ends.resize(program.size(), -1);
    schedule_.blockers.resize(program.size());
    schedule_.order.reserve(program.size());
    schedule_.issue_runs.resize(program.cores.size());
    schedule_.gm_by_site.resize(program.sites.size());
  }

  Schedule run() {
    const std::vector<Phase>& phases = program_.phases;
    for (auto first = phases.begin(); first != phases.end();) {
      const auto last = std::find_if(first, phases.end(),
                                     [&](const Phase& phase) { return phase.op != first->op; });
      run_op({first, last});
      first = last;
    }
    schedule_.links = memory_.take_history();
    return std::move(schedule_);
  }

 private:
  [[nodiscard]] OpTimes launch(InstructionId begin, InstructionId end) const {
    std::vector<std::uint8_t> sides(program_.cores.size());
    for (InstructionId id = begin; id < end; ++id) {
      options_.poll();
      constexpr std::uint8_t kUsed = 4;
      sides[core_of(program_.instructions[id].lane)] |= kUsed | program_.form_of(id).side;
    }
    OpTimes op;
    for (std::size_t core = 0; core < sides.size(); ++core) {
      const bool is_cube =
          (sides[core] & kCubeSide) != 0 ||
          (sides[core] != 0 && chip_.split_cores && (sides[core] & kVectorSide) == 0 &&
           program_.cores[core].kind == kCubeSide);
      op.cube_cores += is_cube ? 1 : 0;
      const bool is_vector =
          is_cube ? chip_.split_cores && (sides[core] & kVectorSide) != 0 : sides[core] != 0;
      op.vector_cores += is_vector ? 1 : 0;
    }
    op.launch_cycles = launch_cycles(chip_, op.cube_cores, op.vector_cores, !has_code_);
    return op;
  }

  void run_op(std::span<const Phase> phases) {
    OpTimes op = launch(phases.front().begin, phases.back().end);
    op.start = schedule_.ops.empty() ? 0 : schedule_.elapsed_cycles + op.launch_cycles;
    run_phase(phases.front(), op.start);
    for (const Phase& phase : phases.subspan(1))
      run_phase(phase, schedule_.elapsed_cycles + chip_.scalar.cross_core_cycles);
    op.end = schedule_.elapsed_cycles;
    schedule_.ops.push_back(op);
    for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
      LaneTotals totals = std::exchange(lanes_[lane].totals, {});
      if (totals.last_end < 0) continue;
      totals.op = phases.front().op;
      totals.lane = static_cast<LaneId>(lane);
      schedule_.lanes.push_back(totals);
    }
  }

  void run_phase(const Phase& phase, Cycles start) {
    const Edge after_last(schedule_.last_to_end == kNone ? Edge::kNoSource : schedule_.last_to_end,
                          start == 0 ? Cause::Issue : Cause::Launch);
    schedule_.elapsed_cycles = start;
    memory_.realign_cores(start);
    for (ScalarUnit& scalar : scalars_) scalar = {.runs = {}, .time = start, .blocker = after_last};
    for (Lane& lane : lanes_) {
      // A pipe that sat out the end of the last phase was waiting at its barrier.
      if (lane.totals.last_end >= 0)
        lane.totals.idle_cycles[index_of(Cause::Flag)] += start - lane.totals.last_end;
      if (lane.totals.last_end >= 0) lane.totals.last_end = start;
      lane.free_at = lane.ready_floor = start;
      lane.previous = kNone;
    }
    for (InstructionId id = phase.begin; id < phase.end;) {
      options_.poll();
      const InstructionId begin = id;
      const CoreId core = core_of(program_.instructions[id].lane);
      while (id < phase.end && core_of(program_.instructions[id].lane) == core) ++id;
      scalars_[core].runs.emplace_back(begin, id);
    }

    for (std::size_t core = 0; core < scalars_.size(); ++core) issue(static_cast<CoreId>(core));
    while (true) {
      while (!woken_lanes_.empty() || !woken_cores_.empty()) {
        if (woken_lanes_.empty()) {
          const CoreId core = woken_cores_.back();
          woken_cores_.pop_back();
          issue(core);
        } else {
          const LaneId lane = woken_lanes_.back();
          woken_lanes_.pop_back();
          advance(lane);
        }
      }
      const std::optional<MemorySystem::Completion> done = memory_.run_to_next_completion();
      if (!done) break;
      const LaneId lane = program_.instructions[done->id].lane;
      lanes_[lane].in_flight = false;
      count_gm(done->id, *done->totals);
      complete(lanes_[lane], done->id, done->end);
      advance(lane);
    }
    if (schedule_.order.size() != phase.end) report_standstill(phase);
  }

  // Sends a core's instructions to their pipes, until a queue is full or the scalar pipe waits.
  void issue(CoreId core) {
    ScalarUnit& scalar = scalars_[core];
    scalar.stopped_on = kNone;
    while (finish_scalar_instruction(scalar) && scalar.run < scalar.runs.size()) {
      if (!chip_.model.finite_issue) options_.poll();  // no full queue stops this loop
      auto& [id, run_end] = scalar.runs[scalar.run];
      const LaneId lane_id = program_.instructions[id].lane;
      Lane& lane = lanes_[lane_id];
      if (lane.issued - lane.started >= queue_depth_) {
        scalar.stopped_on = lane_id;
        return;
      }
      Edge blocker = scalar.blocker;
      if (chip_.model.finite_issue) {
        pay_for_issue(core, lane, id);
        const bool waited_on_flag =
            scalar.flag_wait_end > lane.free_at && scalar.blocker.cause() == Cause::Issue;
        blocker = waited_on_flag ? Edge(scalar.blocker.source(), Cause::Flag) : scalar.blocker;
        if (pipe_of(lane_id) == Pipe::S) {
          scalar.executing = id;
          lane.free_at = scalar.time;
          lane.previous = kNone;
        }
      }
      if (lane.issued - lane.started == lane.queue.size()) grow_queue(lane);
      lane.entry(lane.issued++) = {.id = id, .blocker = blocker, .time = scalar.time};
      if (id % kPrefetchStep == 0) prefetch_after(id);
      if (++id == run_end && ++scalar.run + 1 < scalar.runs.size()) {
        const InstructionId later = scalar.runs[scalar.run + 1].first;
        for (InstructionId at = 0; at < kPrefetchAhead; at += kPrefetchStep) prefetch(later + at);
      }
      advance(lane_id);
    }
  }

  // Each core walks its own part of every array, which is more than the processor follows.
  [[gnu::always_inline]] void prefetch(InstructionId id) const {
    if (id >= program_.size()) return;
    __builtin_prefetch(&program_.instructions[id]);
    __builtin_prefetch(&graph_.first_edges[id]);
    __builtin_prefetch(&schedule_.starts[id]);
    __builtin_prefetch(&schedule_.ends[id]);
    __builtin_prefetch(&schedule_.blockers[id]);
  }

  // Where the edges and operands of an instruction lie is known only once its entries have come.
  [[gnu::always_inline]] void prefetch_after(InstructionId id) const {
    prefetch(id + kPrefetchAhead);
    const InstructionId soon = id + (kPrefetchAhead / 2);
    if (soon >= program_.size()) return;
    __builtin_prefetch(graph_.edges.data() + graph_.first_edges[soon]);
    __builtin_prefetch(program_.operand_refs.data() + program_.instructions[soon].first_operand);
  }

  bool finish_scalar_instruction(ScalarUnit& scalar) {
    const InstructionId id = scalar.executing;
    if (id == kNone) return true;
    if (schedule_.ends[id] < 0) {
      scalar.stopped_on = program_.instructions[id].lane;
      return false;
    }
    if (!does_work(program_.form_of(id).kind) && schedule_.starts[id] > scalar.time)
      scalar.flag_wait_end = schedule_.ends[id];
    scalar.time = schedule_.ends[id];
    scalar.blocker = Edge(id, Cause::Issue);
    scalar.executing = kNone;
    return true;
  }

  void pay_for_issue(CoreId core, Lane& lane, InstructionId id) {
    ScalarUnit& scalar = scalars_[core];
    LaneTotals& totals = lanes_[lane_of(core, Pipe::S)].totals;
    if (lane.issued >= queue_depth_) {
      const InstructionId makes_room = lane.entry(lane.issued - queue_depth_).id;
      if (const Cycles room_at = schedule_.starts[makes_room]; room_at > scalar.time) {
        totals.idle_cycles[index_of(Cause::Issue)] += room_at - scalar.time;
        scalar.time = room_at;
        scalar.blocker = Edge(makes_room, Cause::Issue);
        scalar.flag_wait_end = -1;
      }
    }
    const Cycles cycles = costs_.issue_cycles_of(id);
    if (cycles > 0 && options_.keep_issue_runs) {
      BigVector<IssueRun>& runs = schedule_.issue_runs[core];
      if (runs.empty() || runs.back().start + runs.back().cycles != scalar.time ||
          runs.back().cycles > kNone / 2) {
        runs.push_back({.start = scalar.time, .first = id});
      }
      runs.back().cycles += static_cast<std::uint32_t>(cycles);
    }
    scalar.time += cycles;
    totals.busy_cycles += cycles;
    totals.last_end = scalar.time;
    if (totals.first_work_end < 0 && cycles > 0) totals.first_work_end = scalar.time;
  }

  void grow_queue(Lane& lane) const {
    const std::uint64_t first_size = chip_.model.finite_issue ? std::bit_ceil(queue_depth_) : 16;
    std::vector<Issued> larger(std::max<std::uint64_t>(lane.queue.size() * 2, first_size));
    for (std::uint64_t i = lane.started; i < lane.issued; ++i)
      larger[i & (larger.size() - 1)] = lane.entry(i);
    lane.queue = std::move(larger);
  }

  // Starts a pipe's queued instructions, until one waits for something not yet timed.
  void advance(LaneId lane_id) {
    Lane& lane = lanes_[lane_id];
    while (lane.started < lane.issued && !lane.in_flight && lane.awaited == kNone) {
      const Issued head = lane.entry(lane.started);
      const std::span<const Edge> edges = graph_.edges_into(head.id);
      for (; lane.edges_checked < edges.size(); ++lane.edges_checked) {
        const InstructionId source = edges[lane.edges_checked].source();
        if (schedule_.ends[source] >= 0) continue;
        await(lane_id, source);
        return;
      }
      if (pipe_of(lane_id) == Pipe::S && program_.form_of(head.id).kind == Kind::SyncAll &&
          !pass_gate(lane_id, head.id)) {
        return;
      }
      lane.edges_checked = 0;
      ++lane.started;
      start(lane, head, edges);
      ScalarUnit& scalar = scalars_[core_of(lane_id)];
      if (scalar.stopped_on == lane_id) {
        scalar.stopped_on = kNone;
        woken_cores_.push_back(core_of(lane_id));
      }
    }
  }

  void await(LaneId lane, InstructionId source) {
    lanes_[lane].awaited = source;
    lanes_[program_.instructions[source].lane].waiters.push_back(lane);
  }

  bool pass_gate(LaneId lane, InstructionId call) {
    const InstructionId source = gate_.first_unfinished(call);
    if (source != kNone) {
      lanes_[lane].awaited = source;
      if (gate_.hold(lane)) await(lane, source);
      return false;
    }
    if (!gate_.is_watched_by(lane)) return true;
    for (const LaneId held : gate_.release()) {
      lanes_[held].awaited = kNone;
      woken_lanes_.push_back(held);
    }
    return false;
  }

  [[nodiscard]] Cycles time_allowed(Edge edge, const Form& form, const Cost& cost) const {
    const Cycles end = schedule_.ends[edge.source()];
    if (trails(edge.cause())) {
      const Cycles alone = cost.startup + cost.busy + static_cast<Cycles>(cost.traffic.hit_cycles);
      return std::max(schedule_.starts[edge.source()], end + chip_.cube.unit_flag_cycles - alone);
    }
    const bool crosses = form.route.crosses_cores &&
                         program_.form_of(edge.source()).kind == Kind::SetFlag &&
                         form.kind == Kind::WaitFlag;
    return crosses ? end + chip_.scalar.cross_core_cycles : end;
  }

  void start(Lane& lane, const Issued& head, std::span<const Edge> edges) {
    const InstructionId id = head.id;
    const Form& form = program_.form_of(id);
    const Cost& cost = costs_.of(id);
    Cycles ready = -1;
    Edge blocker;
    for (const Edge edge : edges) {
      if (const Cycles time = time_allowed(edge, form, cost); time > ready) {
        ready = time;
        blocker = edge;
      }
    }
    if (form.kind == Kind::SyncAll) {
      const InstructionId last = gate_.last_on_other_core(id);
      if (last != kNone && schedule_.ends[last] > ready) {
        ready = schedule_.ends[last];
        blocker = Edge(last, Cause::Flag);
      }
    }
    if (head.time > ready) {
      ready = head.time;
      blocker = head.blocker;
    }
    if (lane.free_at >= ready && lane.previous != kNone) blocker = Edge(lane.previous, Cause::Pipe);
    Cycles begin = std::max(ready, lane.free_at);
    if (cost.is_shared) begin = std::max(begin, memory_.now());
    lane.ready_floor = std::max(lane.ready_floor, ready);
    schedule_.starts[id] = begin;
    schedule_.blockers[id] = blocker;
    lane.totals.idle_cycles[index_of(idle_cause(blocker))] += begin - lane.free_at;
    lane.totals.bank_group_stall_cycles += cost.bank_group_stall;
    lane.totals.bank_stall_cycles += cost.bank_stall;

    if (cost.is_shared) {
      lane.in_flight = true;
      memory_.submit(id, cost, lane.ready_floor, begin);
      return;
    }
    if (form.kind == Kind::SyncAll || (form.kind == Kind::WaitFlag && form.route.mode == 0))
      memory_.realign_cores(begin);
    if (form.touches_gm()) count_gm(id, private_gm_totals(form));
    complete(lane, id, std::max(begin, lane.ready_floor + cost.startup) + cost.busy);
    if (form.kind == Kind::PipeBarrier) lane.ready_floor = lane.free_at;
  }

  void count_gm(InstructionId id, const GmTotals& totals) {
    const Instruction& instruction = program_.instructions[id];
    lanes_[instruction.lane].totals.gm += totals;
    schedule_.gm_by_site[instruction.site][index_of(pipe_of(instruction.lane))] += totals;
  }

  static GmTotals private_gm_totals(const Form& form) {
    GmTotals totals;
    const bool is_write = form.target().memory == Memory::GM;
    const double hits =
        static_cast<double>(form.size_bytes) * std::max(form.attributes.hit_ratio, 0.0F);
    (is_write ? totals.write_hit_bytes : totals.read_hit_bytes) += hits;
    (is_write ? totals.write_miss_bytes : totals.read_miss_bytes) +=
        static_cast<double>(form.size_bytes) - hits;
    return totals;
  }

  void complete(Lane& lane, InstructionId id, Cycles end) {
    if (end > kMaxCycles) {
      fail_at(program_.site_of(id), ErrorKind::Limit, "the run reaches ", end,
              " cycles; the limit is ", kMaxCycles);
    }
    schedule_.ends[id] = end;
    schedule_.order.push_back(id);
    options_.report_progress(schedule_.order.size(), program_.size(), 0.3, 0.9);
    if (end >= schedule_.elapsed_cycles) {
      schedule_.elapsed_cycles = end;
      schedule_.last_to_end = id;
    }
    lane.free_at = end;
    lane.previous = id;

    const Form& form = program_.form_of(id);
    LaneTotals& totals = lane.totals;
    totals.last_end = end;
    if (does_work(form.kind)) {
      totals.busy_cycles += end - schedule_.starts[id];
      totals.size_bytes += form.size_bytes;
      totals.ops += form.ops;
      totals.has_transfers |= form.kind == Kind::Transfer;
      totals.has_computation |= form.kind == Kind::Compute || form.kind == Kind::Custom;
      if (totals.first_work_end < 0) totals.first_work_end = end;
    } else {
      totals.idle_cycles[index_of(Cause::Flag)] += end - schedule_.starts[id];
    }
    if (lane.waiters.empty()) return;
    std::erase_if(lane.waiters, [&](LaneId waiter) {
      if (lanes_[waiter].awaited != id) return false;
      lanes_[waiter].awaited = kNone;
      woken_lanes_.push_back(waiter);
      return true;
    });
  }

  [[noreturn]] void report_standstill(const Phase& phase) {
    for (const LaneId held : gate_.release()) {
      Lane& lane = lanes_[held];
      lane.awaited = gate_.first_unfinished(lane.entry(lane.started).id);
    }
    Standstill standstill{.waits = {},
                          .stopped_issue = {},
                          .phase_end = phase.end,
                          .queue_depth = chip_.scalar.queue_depth};
    for (std::size_t id = 0; id < lanes_.size(); ++id) {
      Lane& lane = lanes_[id];
      if (lane.awaited != kNone)
        standstill.waits[static_cast<LaneId>(id)] = {lane.entry(lane.started).id, lane.awaited};
    }
    for (std::size_t core = 0; core < scalars_.size(); ++core) {
      const ScalarUnit& scalar = scalars_[core];
      if (scalar.run == scalar.runs.size()) continue;
      standstill.stopped_issue[static_cast<CoreId>(core)] = {
          scalar.runs[scalar.run].first, static_cast<LaneId>(scalar.stopped_on)};
    }
    report_deadlock(program_, standstill);
  }

  const Program& program_;
  const Graph& graph_;
  const ChipSpec& chip_;
  const Options& options_;
  bool has_code_;  // in L2
  Schedule schedule_;
  CostTable costs_;
  MemorySystem memory_;
  std::vector<Lane> lanes_;
  std::vector<ScalarUnit> scalars_;
  BarrierGate gate_;
  std::uint64_t queue_depth_;
  std::vector<LaneId> woken_lanes_;
  std::vector<CoreId> woken_cores_;
};

}  // namespace

Schedule run_engine(const Program& program, const Graph& graph, const ChipSpec& chip,
                    const Options& options, const MemoryState& memory) {
  return Engine(program, graph, chip, options, memory).run();
}

}  // namespace tilecast
