#include "core/trace/canvas.h"

#include <algorithm>
#include <array>

namespace tilecast::trace {
namespace {

constexpr std::array<std::int64_t, kPipeCount> kMskppTids{6, 1, 0, 4, 3, 5, 10, 11, 12, 13, 15, 2};
constexpr std::int64_t kMskppScopeTid = 7;
// Above any chip's core count, because Perfetto moves a thread whose id equals its pid to the top.
constexpr std::int64_t kFirstTid = 200;

}  // namespace

Canvas::Canvas(const Program& program, const ChipSpec& chip, const Result& result,
               const TraceOptions& options, JsonStream& out)
    : program(program),
      chip(chip),
      result(result),
      schedule(result.schedule),
      options(options),
      out(out),
      nanoseconds_a_cycle(1e3 / chip.freq_mhz),
      pids_(program.cores.size(), -1),
      shown_lanes_(program.lane_count()) {}

// A VecScope's track lies between PIPE-V and the register pipes that it holds.
std::int64_t Canvas::scope_position() { return position_of(Pipe::V) + 1; }

std::int64_t Canvas::position_of(Pipe pipe) {
  return static_cast<std::int64_t>(index_of(pipe)) + (pipe > Pipe::V ? 1 : 0);
}

std::int64_t Canvas::tid_of(Pipe pipe) const {
  return options.mskpp_thread_ids ? kMskppTids[index_of(pipe)] : kFirstTid + position_of(pipe);
}

std::int64_t Canvas::scope_tid() const {
  return options.mskpp_thread_ids ? kMskppScopeTid : kFirstTid + scope_position();
}

void Canvas::name_pipe_tracks() {
  std::vector<bool> is_pending(program.cores.size());
  for (const LaneTotals& totals : schedule.lanes) {
    const CoreId core = core_of(totals.lane);
    if (options.cores.empty() || std::ranges::find(options.cores, core) != options.cores.end()) {
      shown_lanes_[totals.lane] = true;
      is_pending[core] = true;
    }
  }
  // As in msKPP, pids count the cores by their first instruction.
  auto pending = std::count(is_pending.begin(), is_pending.end(), true);
  for (InstructionId id = 0; id < program.size() && pending > 0; ++id) {
    const CoreId core = core_of(program.instructions[id].lane);
    if (!is_pending[core]) continue;
    is_pending[core] = false;
    --pending;
    const std::string& name = program.cores[core].name;
    pids_[core] = add_process(name.empty() ? "kernel perf prediction" : name, process_count_ + 1);
    for (std::size_t index = 0; index < kPipeCount; ++index) {
      const auto pipe = static_cast<Pipe>(index);
      if (shows_lane(lane_of(core, pipe)))
        name_thread(pids_[core], tid_of(pipe), name_of(pipe), position_of(pipe));
    }
  }
}

std::int64_t Canvas::chip_pid() {
  if (chip_pid_ < 0) chip_pid_ = add_process(chip.name, 0);
  return chip_pid_;
}

std::int64_t Canvas::add_process(std::string_view name, std::int64_t position) {
  const std::int64_t pid = process_count_++;
  out << (pid == 0 ? "" : ",") << R"({"pid":)" << pid
      << R"(,"ph":"M","name":"process_name","args":{"name":)" << json_string(name) << "}}";
  open_event(pid) << R"(,"ph":"M","name":"process_sort_index","args":{"sort_index":)" << position
                  << "}}";
  return pid;
}

void Canvas::name_thread(std::int64_t pid, std::int64_t tid, std::string_view name,
                         std::int64_t position) {
  open_event(pid) << R"(,"ph":"M","tid":)" << tid << R"(,"name":"thread_name","args":{"name":)"
                  << json_string(name) << "}}";
  open_event(pid) << R"(,"ph":"M","tid":)" << tid
                  << R"(,"name":"thread_sort_index","args":{"sort_index":)" << position << "}}";
}

void Canvas::write_times(Cycles start, Cycles end) {
  out << R"(,"ts":)" << time_of(start) << R"(,"dur":)"
      << Nanoseconds{time_of(end).count - time_of(start).count};
}

}  // namespace tilecast::trace
