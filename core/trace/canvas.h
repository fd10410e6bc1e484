// What the parts of the trace writer share: the stream, the clock, and the tracks' numbers.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/trace/trace_writer.h"

namespace tilecast::trace {

class Canvas {
 public:
  Canvas(const Program& program, const ChipSpec& chip, const Result& result,
         const TraceOptions& options, JsonStream& out);

  // Names each chosen core that ran, and the pipes that it used.
  void name_pipe_tracks();

  [[nodiscard]] Nanoseconds time_of(Cycles cycles) const {
    const double half_up = (static_cast<double>(cycles) * nanoseconds_a_cycle) + 0.5;
    return {static_cast<std::int64_t>(half_up)};
  }
  [[nodiscard]] bool in_window(Cycles start, Cycles end) const {
    return end >= options.window_start && start <= options.window_end;
  }

  [[nodiscard]] bool shows_core(CoreId core) const { return pids_[core] >= 0; }
  [[nodiscard]] bool shows_lane(LaneId lane) const { return shown_lanes_[lane]; }
  [[nodiscard]] std::int64_t pid_of(CoreId core) const { return pids_[core]; }
  [[nodiscard]] std::int64_t tid_of(Pipe pipe) const;
  [[nodiscard]] std::int64_t scope_tid() const;
  // The process for what belongs to no one core. It is named on first use.
  std::int64_t chip_pid();

  void name_thread(std::int64_t pid, std::int64_t tid, std::string_view name,
                   std::int64_t position);
  static std::int64_t position_of(Pipe pipe);
  static std::int64_t scope_position();

  // Writes up to the end of the pid. Some process must have been named before.
  JsonStream& open_event(std::int64_t pid) { return out << R"(,{"pid":)" << pid; }
  // Both ends are rounded first, so that neighbours never overlap.
  void write_times(Cycles start, Cycles end);

  const Program& program;
  const ChipSpec& chip;
  const Result& result;
  const Schedule& schedule;
  const TraceOptions& options;
  JsonStream& out;
  const double nanoseconds_a_cycle;

 private:
  std::int64_t add_process(std::string_view name, std::int64_t position);

  std::vector<std::int64_t> pids_;  // by core; negative for those left out
  std::vector<bool> shown_lanes_;
  std::int64_t process_count_ = 0;
  std::int64_t chip_pid_ = -1;
};

// One slice for each instruction and each run of issue, in the order of their ends.
void write_slices(Canvas& canvas);

void write_buffer_counters(Canvas& canvas);
void write_link_counters(Canvas& canvas);

}  // namespace tilecast::trace
