#include <algorithm>

#include "core/analysis/analysis.h"
#include "core/trace/canvas.h"

namespace tilecast::trace {
namespace {

JsonStream& open_counter(Canvas& canvas, std::int64_t pid, std::string_view name, Cycles time,
                         std::string_view unit) {
  return canvas.open_event(pid) << R"(,"ph":"C","ts":)" << canvas.time_of(time) << R"(,"name":")"
                                << name << R"(","args":{")" << unit << R"(":)";
}

// A short run is sampled finely enough to look exact. In a long one, counters stay a small part.
std::int64_t buffer_samples(const Program& program) {
  constexpr std::int64_t kShortRun = 10'000;
  constexpr std::int64_t kMostSamples = 2048;
  if (program.size() < kShortRun) return kMostSamples;
  return std::clamp<std::int64_t>(program.size() / std::ssize(program.cores) / 16, 128,
                                  kMostSamples);
}

}  // namespace

void write_buffer_counters(Canvas& canvas) {
  const std::int64_t samples = buffer_samples(canvas.program);
  for (const BufferHistory& history :
       buffer_histories(canvas.program, canvas.chip, canvas.result, samples)) {
    if (!canvas.shows_core(history.core)) continue;
    const std::string name = concat(history.memory, " use");
    std::int64_t shown = -1;
    for (std::size_t i = 0; i < history.bytes.size(); ++i) {
      const Cycles time =
          std::min(static_cast<Cycles>(i) * history.step_cycles, canvas.schedule.elapsed_cycles);
      if (history.bytes[i] == shown || !canvas.in_window(time, time + history.step_cycles - 1))
        continue;
      shown = history.bytes[i];
      const Cycles from = std::max(time, canvas.options.window_start);
      open_counter(canvas, canvas.pid_of(history.core), name, from, "bytes") << shown << "}}";
    }
  }
}

void write_link_counters(Canvas& canvas) {
  const LinkHistory& links = canvas.schedule.links;
  if (links.bytes.empty()) return;
  const auto step = static_cast<Cycles>(links.slice_cycles);
  const double step_ns = links.slice_cycles * canvas.nanoseconds_a_cycle;
  for (std::size_t link = 0; link < 2; ++link) {
    const std::string_view name = link == 0 ? "L2 bandwidth" : "HBM bandwidth";
    double shown = -1;
    for (std::size_t i = 0; i <= links.bytes.size(); ++i) {
      const Cycles time = std::min(static_cast<Cycles>(i) * step, canvas.schedule.elapsed_cycles);
      const double gb_per_s = i < links.bytes.size() ? links.bytes[i][link] / step_ns : 0;
      if (gb_per_s == shown || !canvas.in_window(time, time + step - 1)) continue;
      shown = gb_per_s;
      const Cycles from = std::max(time, canvas.options.window_start);
      open_counter(canvas, canvas.chip_pid(), name, from, "GB/s") << Hundredths{shown} << "}}";
    }
  }
}

}  // namespace tilecast::trace
