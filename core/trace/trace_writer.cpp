#include "core/trace/trace_writer.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/analysis/analysis.h"
#include "core/trace/canvas.h"

namespace tilecast {
namespace {

using trace::Canvas;

constexpr std::int64_t kFirstSpanTid = 300;  // so that spans are drawn under the pipes
constexpr std::size_t kMostArrows = 2000;

void write_spans(Canvas& canvas) {
  std::map<std::pair<std::int64_t, std::string>, std::int64_t> tids;
  std::map<std::int64_t, std::int64_t> track_counts;  // by pid
  for (const TraceSpan& span : canvas.options.spans) {
    if (!canvas.in_window(span.start, span.end) || (span.core && !canvas.shows_core(*span.core)))
      continue;
    const std::int64_t pid = span.core ? canvas.pid_of(*span.core) : canvas.chip_pid();
    const auto [track, is_new] = tids.try_emplace({pid, span.track});
    if (is_new) {
      track->second = kFirstSpanTid + track_counts[pid]++;
      canvas.name_thread(pid, track->second, span.track, track->second);
    }
    canvas.open_event(pid) << R"(,"ph":"X","tid":)" << track->second;
    canvas.write_times(span.start, span.end);
    canvas.out << R"(,"id":-1,"name":)" << json_string(span.name) << R"(,"args":{"Cycle":)"
               << span.end - span.start << "}}";
  }
}

// One wherever the critical path changes pipe, the last first.
std::vector<std::pair<InstructionId, InstructionId>> find_arrows(const Canvas& canvas) {
  const Program& program = canvas.program;
  const Schedule& schedule = canvas.schedule;
  std::vector<std::pair<InstructionId, InstructionId>> arrows;
  InstructionId later = kNone;
  walk_critical_path(schedule, [&](const PathSegment& segment) {
    const InstructionId id = segment.id;
    const LaneId lane = program.instructions[id].lane;
    const Cycles start = schedule.starts[id];
    const Cycles end = schedule.ends[id];
    const bool is_drawn = segment.cause == Cause::Pipe && does_work(program.form_of(id).kind) &&
                          canvas.shows_lane(lane) && canvas.in_window(start, end) &&
                          canvas.time_of(end).count > canvas.time_of(start).count + 1;
    if (!is_drawn) return;
    if (later != kNone && program.instructions[later].lane != lane &&
        start < schedule.starts[later]) {
      arrows.emplace_back(id, later);
    }
    later = id;
  });
  return arrows;
}

// An arrow's ends lie just inside its slices, so that they cannot bind to a neighbour.
void write_arrows(Canvas& canvas) {
  const auto write_end = [&](InstructionId id, std::string_view phase, std::size_t number) {
    const LaneId lane = canvas.program.instructions[id].lane;
    canvas.open_event(canvas.pid_of(core_of(lane)))
        << phase << R"(,"tid":)" << canvas.tid_of(pipe_of(lane)) << R"(,"ts":)"
        << Nanoseconds{canvas.time_of(canvas.schedule.starts[id]).count + 1} << R"(,"id":)"
        << static_cast<std::int64_t>(number) << R"(,"cat":"critical","name":"critical path"})";
  };
  const auto arrows = find_arrows(canvas);
  for (std::size_t number = 1; number <= std::min(arrows.size(), kMostArrows); ++number) {
    const auto& [from, to] = arrows[arrows.size() - number];
    write_end(from, R"(,"ph":"s")", number);
    write_end(to, R"(,"ph":"f","bp":"e")", number);
  }
}

void write_vector_scopes(Canvas& canvas) {
  const std::int64_t tid = canvas.scope_tid();
  std::map<CoreId, Cycles> free_at;
  for (const Span& scope : canvas.program.vector_scopes) {
    if (scope.begin == scope.end) continue;
    const CoreId core = core_of(canvas.program.instructions[scope.begin].lane);
    const SpanTimes times = span_times(canvas.program, canvas.schedule, scope.begin, scope.end);
    if (!canvas.shows_core(core) || !canvas.in_window(times.start, times.end)) continue;
    const std::int64_t pid = canvas.pid_of(core);
    const auto [last, is_first] =
        free_at.try_emplace(core, std::min(canvas.options.window_start, times.start));
    if (is_first) canvas.name_thread(pid, tid, "PIPE-VEC", Canvas::scope_position());
    const Cycles start = std::max(times.start, last->second);
    if (start > last->second) {
      canvas.open_event(pid) << R"(,"ph":"X","tid":)" << tid;
      canvas.write_times(last->second, start);
      canvas.out << R"(,"id":-1,"name":"WAIT_FLAG"})";
    }
    last->second = std::max(times.end, start);
    const auto open_edge = [&](std::string_view phase, Cycles time) -> JsonStream& {
      return canvas.open_event(pid) << phase << R"(,"tid":)" << tid << R"(,"ts":)"
                                    << canvas.time_of(time) << R"(,"cat":"vec","name":"PIPE-VEC")";
    };
    open_edge(R"(,"ph":"B")", start) << R"(,"args":{"Scope":)" << json_string(scope.name) << "}}";
    open_edge(R"(,"ph":"E")", last->second) << "}";
  }
}

}  // namespace

void write_trace(const Program& program, const ChipSpec& chip, const Result& result,
                 const TraceOptions& options, Sink sink) {
  JsonStream out(std::move(sink));
  out << R"({"displayTimeUnit":"ns","otherData":{"chip":)" << json_string(chip.name)
      << R"(,"verdict":)" << json_string(options.verdict) << R"(},"traceEvents":[)";
  Canvas canvas(program, chip, result, options, out);
  canvas.name_pipe_tracks();
  trace::write_slices(canvas);
  write_spans(canvas);
  write_arrows(canvas);
  trace::write_buffer_counters(canvas);
  trace::write_link_counters(canvas);
  write_vector_scopes(canvas);
  out << "]}";
  out.flush();
}

}  // namespace tilecast
