#include "core/trace_writer.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "core/analysis.h"

namespace tilecast {
namespace {

// msKPP's thread ids, by Pipe.
constexpr std::array<std::int64_t, kPipeCount> kThreadIds{6, 1, 0, 4, 3, 5, 10, 11, 12, 13, 15, 2};
constexpr std::int64_t kScopeThreadId = 7;
constexpr std::size_t kMostArrows = 2000;
constexpr double kBytesPerGib = 1U << 30U;

std::string_view short_name(Pipe pipe) {
  const std::string_view name = name_of(pipe);
  return name.starts_with("PIPE-") ? name.substr(5) : name;
}

class TraceWriter {
 public:
  TraceWriter(const Program& program, const ChipSpec& chip, const Result& result,
              const TraceOptions& options, Sink sink)
      : program_(program),
        chip_(chip),
        result_(result),
        schedule_(result.schedule),
        options_(options),
        out_(std::move(sink)),
        nanoseconds_a_cycle_(1e3 / chip.freq_mhz),
        pids_(program.cores.size(), -1),
        lane_texts_(program.lane_count()) {}

  void write() {
    out_ << R"({"displayTimeUnit":"ns","otherData":{"chip":)" << json_string(chip_.name)
         << R"(,"verdict":)" << json_string(options_.verdict) << R"(},"traceEvents":[)";
    prepare_texts();
    write_track_names();
    write_slices();
    write_spans();
    write_arrows();
    write_buffer_counters();
    write_link_counters();
    write_vector_scopes();
    out_ << "]}";
    out_.flush();
  }

 private:
  struct FormText {
    std::string head;    // from the name to the key of the cycles
    std::string middle;  // from there to the rate
    double rate_times_cycles = 0;
  };

  // One track's next slice, while the tracks are merged by end time.
  struct Cursor {
    Cycles end;
    LaneId lane;
    InstructionId id;  // kNone: the lane's next issue run
    bool operator>(const Cursor& other) const {
      return end != other.end ? end > other.end : lane > other.lane;
    }
  };

  struct Track {
    InstructionId next = kNone;
    std::size_t next_run = 0;
    Cycles free_at = 0;
  };

  [[nodiscard]] std::int64_t nanoseconds(Cycles cycles) const {
    return static_cast<std::int64_t>((static_cast<double>(cycles) * nanoseconds_a_cycle_) +
                                     0.5);  // NOLINT(bugprone-incorrect-roundings)
  }
  [[nodiscard]] bool in_window(Cycles start, Cycles end) const {
    return end >= options_.window_start && start <= options_.window_end;
  }

  void open_event() { out_ << (std::exchange(is_first_event_, false) ? "{" : ",{"); }

  // Both ends are rounded first, so that neighbours never overlap.
  void write_times(Cycles start, Cycles end) {
    const std::int64_t begin = nanoseconds(start);
    out_ << Nanoseconds{begin} << R"(,"dur":)" << Nanoseconds{nanoseconds(end) - begin};
  }

  void write_metadata(std::string_view name, std::int64_t pid, std::int64_t tid,
                      const std::string& arguments) {
    open_event();
    out_ << R"("ph":"M","pid":)" << pid;
    if (tid >= 0) out_ << R"(,"tid":)" << tid;
    out_ << R"(,"name":")" << name << R"(","args":{)" << arguments << "}}";
  }

  void name_track(std::int64_t pid, std::int64_t tid, std::string_view name, std::size_t position) {
    const std::string kind = tid < 0 ? "process" : "thread";
    write_metadata(kind + "_name", pid, tid, R"("name":)" + json_string(name));
    write_metadata(kind + "_sort_index", pid, tid, concat(R"("sort_index":)", position));
  }

  void prepare_texts() {
    for (const Site& site : program_.sites) {
      const std::string file = std::filesystem::path(site.file).filename().string();
      site_texts_.push_back(R"(,"Line":)" + json_string(concat(file, ':', site.line)));
    }
    for (std::size_t cause = 0; cause < stall_texts_.size(); ++cause) {
      stall_texts_[cause] = concat(R"(,"Stall":")", name_of(static_cast<Cause>(cause)), R"("}})");
    }
    for (const Form& form : program_.forms) {
      const bool is_flag = form.kind == Kind::SetFlag || form.kind == Kind::WaitFlag;
      FormText text;
      text.head = concat(R"(,"id":)", is_flag ? form.attributes.count : -1, R"(,"name":)",
                         json_string(form.name), R"(,"args":{"Cycle":)");
      if (form.kind == Kind::Transfer) {
        text.middle = concat(R"x(,"Size(B)":)x", form.size_bytes, R"x(,"Bandwidth(GB/s)":)x");
        text.rate_times_cycles =
            static_cast<double>(form.size_bytes) * chip_.freq_mhz * 1e6 / kBytesPerGib;
      } else if (does_work(form.kind)) {
        text.middle = concat(R"(,"Task Type":"AI_CORE","Ops":)", form.ops, R"(,"Ops/Cycle":)");
        text.rate_times_cycles = static_cast<double>(form.ops);
      } else {
        text.middle = R"(,"Task Type":)" + json_string(form.name);
      }
      form_texts_.push_back(std::move(text));
    }
  }

  void write_track_names() {
    std::vector<bool> is_used(program_.lane_count());
    for (const LaneTotals& totals : schedule_.lanes) is_used[totals.lane] = true;
    for (const Instruction& instruction : program_.instructions) {
      const CoreId core = core_of(instruction.lane);
      if (pids_[core] != -1) continue;
      const bool is_chosen =
          options_.cores.empty() || std::ranges::find(options_.cores, core) != options_.cores.end();
      pids_[core] = is_chosen ? chip_pid_++ : -2;
      if (!is_chosen) continue;
      const std::string& name = program_.cores[core].name;
      name_track(pids_[core], -1, name.empty() ? "kernel perf prediction" : name, chip_pid_);
      for (std::size_t pipe = 0; pipe < kPipeCount; ++pipe) {
        const LaneId lane = lane_of(core, static_cast<Pipe>(pipe));
        if (!is_used[lane]) continue;
        name_track(pids_[core], kThreadIds[pipe], name_of(static_cast<Pipe>(pipe)), pipe);
        lane_texts_[lane] = concat(R"(,{"pid":)", pids_[core], R"(,"ph":"X","tid":)",
                                   kThreadIds[pipe], R"(,"ts":)");
      }
    }
  }

  [[nodiscard]] const IssueRun* next_issue_run(LaneId lane, const Track& track) const {
    const BigVector<IssueRun>& runs = schedule_.issue_runs[core_of(lane)];
    return pipe_of(lane) == Pipe::S && track.next_run < runs.size() ? &runs[track.next_run]
                                                                    : nullptr;
  }

  [[nodiscard]] std::optional<Cursor> next_slice(LaneId lane, const Track& track) const {
    const IssueRun* run = next_issue_run(lane, track);
    if (run && (track.next == kNone || run->start < schedule_.starts[track.next]))
      return Cursor{run->start + run->cycles, lane, kNone};
    if (track.next == kNone) return std::nullopt;
    return Cursor{schedule_.ends[track.next], lane, track.next};
  }

  void write_slices() {
    std::vector<Track> tracks(program_.lane_count());
    BigVector<InstructionId> next_on_lane(program_.size());
    for (InstructionId id = program_.size(); id-- > 0;) {
      next_on_lane[id] = std::exchange(tracks[program_.instructions[id].lane].next, id);
    }
    std::vector<Cursor> heap;
    for (std::size_t lane = 0; lane < tracks.size(); ++lane) {
      if (lane_texts_[lane].empty()) continue;
      if (const auto first = next_slice(static_cast<LaneId>(lane), tracks[lane]))
        heap.push_back(*first);
    }
    std::ranges::make_heap(heap, std::greater<Cursor>{});
    while (!heap.empty()) {
      std::ranges::pop_heap(heap, std::greater<Cursor>{});
      const auto [end, lane, id] = heap.back();
      heap.pop_back();
      Track& track = tracks[lane];
      if (id == kNone) {
        write_issue_run(lane, *next_issue_run(lane, track));
        ++track.next_run;
      } else {
        write_instruction(id, track.free_at);
        track.next = next_on_lane[id];
      }
      track.free_at = end;
      if (const auto next = next_slice(lane, track)) {
        heap.push_back(*next);
        std::ranges::push_heap(heap, std::greater<Cursor>{});
      }
    }
  }

  void write_issue_run(LaneId lane, const IssueRun& run) {
    if (!in_window(run.start, run.start + run.cycles)) return;
    out_ << lane_texts_[lane];
    write_times(run.start, run.start + run.cycles);
    out_ << R"(,"id":-1,"name":"ISSUE","args":{"Cycle":)" << std::int64_t{run.cycles}
         << site_texts_[program_.instructions[run.first].site]
         << stall_texts_[index_of(Cause::Issue)];
  }

  void write_instruction(InstructionId id, Cycles lane_free_at) {
    const Instruction& instruction = program_.instructions[id];
    const Form& form = program_.forms[instruction.form];
    const Cycles end = schedule_.ends[id];
    const Cycles cycles = end - schedule_.starts[id];
    const bool is_work = does_work(form.kind);
    // A wait is drawn over the idle gap that it caused.
    const Cycles start =
        is_work || form.kind == Kind::SetFlag ? schedule_.starts[id] : lane_free_at;
    const Pipe pipe = pipe_of(instruction.lane);
    if (!in_window(start, end) || (!is_work && (pipe == Pipe::RVECLD0 || pipe == Pipe::RVECST)))
      return;

    const FormText& text = form_texts_[instruction.form];
    out_ << lane_texts_[instruction.lane];
    write_times(start, end);
    out_ << text.head << cycles << text.middle;
    if (is_work) {
      out_.write_hundredths(text.rate_times_cycles /
                            static_cast<double>(std::max<Cycles>(cycles, 1)));
    } else if (form.kind == Kind::SetFlag || form.kind == Kind::WaitFlag) {
      write_flag_detail(form, core_of(instruction.lane));
    }
    out_ << site_texts_[instruction.site] << stall_texts_[index_of(schedule_.blockers[id].cause())];
  }

  void write_flag_detail(const Form& form, CoreId core) {
    const FlagRoute& route = form.route;
    const std::string& own = program_.cores[core].name;
    out_ << R"(,"Detail":")";
    if (route.crosses_cores) {
      const std::string& peer = program_.cores[route.peer_core].name;
      const bool is_set = form.kind == Kind::SetFlag;
      out_ << "PIPE:" << (is_set ? own : peer) << "_" << short_name(route.source)
           << ",TRIGGERPIPE:" << (is_set ? peer : own) << "_";
    } else {
      out_ << own << (own.empty() ? "PIPE:" : ":PIPE:") << short_name(route.source)
           << ",TRIGGERPIPE:";
    }
    out_ << short_name(route.target) << ",FLAGID:" << form.attributes.count << "\"";
  }

  void name_chip_process() {
    if (!std::exchange(has_chip_process_, true)) name_track(chip_pid_, -1, chip_.name, 0);
  }

  void write_spans() {
    constexpr std::int64_t kFirstSpanThreadId = 100;
    std::map<std::string, std::int64_t> tids;
    for (const TraceSpan& span : options_.spans) {
      if (!in_window(span.start, span.end)) continue;
      name_chip_process();
      const auto [track, is_new] =
          tids.try_emplace(span.track, kFirstSpanThreadId + std::ssize(tids));
      if (is_new) name_track(chip_pid_, track->second, span.track, tids.size());
      open_event();
      out_ << R"("pid":)" << chip_pid_ << R"(,"ph":"X","tid":)" << track->second << R"(,"ts":)";
      write_times(span.start, span.end);
      out_ << R"(,"id":-1,"name":)" << json_string(span.name) << R"(,"args":{}})";
    }
  }

  // One arrow wherever the critical path changes pipe. Its ends lie just inside the slices.
  void write_arrows() {
    std::vector<std::pair<InstructionId, InstructionId>> arrows;
    InstructionId later = kNone;
    walk_critical_path(schedule_, [&](const PathSegment& segment) {
      const InstructionId id = segment.id;
      const LaneId lane = program_.instructions[id].lane;
      const bool is_drawn = segment.cause == Cause::Pipe && does_work(program_.form_of(id).kind) &&
                            !lane_texts_[lane].empty() &&
                            in_window(schedule_.starts[id], schedule_.ends[id]) &&
                            nanoseconds(schedule_.ends[id]) > nanoseconds(schedule_.starts[id]) + 1;
      if (!is_drawn) return;
      if (later != kNone && program_.instructions[later].lane != lane &&
          schedule_.starts[id] < schedule_.starts[later]) {
        arrows.emplace_back(id, later);
      }
      later = id;
    });
    const auto write_end = [&](InstructionId id, std::string_view phase, std::int64_t number) {
      const LaneId lane = program_.instructions[id].lane;
      out_ << R"(,{"pid":)" << pids_[core_of(lane)] << phase << R"(,"tid":)"
           << kThreadIds[index_of(pipe_of(lane))] << R"(,"ts":)"
           << Nanoseconds{nanoseconds(schedule_.starts[id]) + 1} << R"(,"id":)" << number
           << R"(,"cat":"critical","name":"critical path"})";
    };
    for (std::size_t number = 1; number <= std::min(arrows.size(), kMostArrows); ++number) {
      const auto& [from, to] = arrows[arrows.size() - number];
      write_end(from, R"(,"ph":"s")", static_cast<std::int64_t>(number));
      write_end(to, R"(,"ph":"f","bp":"e")", static_cast<std::int64_t>(number));
    }
  }

  void open_counter(std::int64_t pid, std::string_view name, Cycles time, std::string_view unit) {
    open_event();
    out_ << R"("pid":)" << pid << R"(,"ph":"C","ts":)" << Nanoseconds{nanoseconds(time)}
         << R"(,"name":")" << name << R"(","args":{")" << unit << R"(":)";
  }

  void write_buffer_counters() {
    const auto cores = static_cast<std::int64_t>(program_.cores.size());
    const std::int64_t samples = std::clamp<std::int64_t>(program_.size() / cores / 4, 128, 2048);
    for (const BufferHistory& history : buffer_histories(program_, chip_, result_, samples)) {
      if (pids_[history.core] < 0) continue;
      std::int64_t shown = -1;
      for (std::size_t i = 0; i < history.bytes.size(); ++i) {
        const Cycles time =
            std::min(static_cast<Cycles>(i) * history.step_cycles, schedule_.elapsed_cycles);
        if (history.bytes[i] == shown || !in_window(time, time + history.step_cycles)) continue;
        shown = history.bytes[i];
        open_counter(pids_[history.core], concat(history.memory, " use"), time, "bytes");
        out_ << shown << "}}";
      }
    }
  }

  void write_link_counters() {
    const LinkHistory& links = schedule_.links;
    if (links.bytes.empty()) return;
    name_chip_process();
    const auto step = static_cast<Cycles>(links.slice_cycles);
    for (std::size_t link = 0; link < 2; ++link) {
      for (std::size_t i = 0; i <= links.bytes.size(); ++i) {
        const Cycles time = std::min(static_cast<Cycles>(i) * step, schedule_.elapsed_cycles);
        if (!in_window(time, time + step)) continue;
        open_counter(chip_pid_, link == 0 ? "L2 bandwidth" : "HBM bandwidth", time, "GB/s");
        out_.write_hundredths(i < links.bytes.size()
                                  ? links.bytes[i][link] / links.slice_cycles / nanoseconds_a_cycle_
                                  : 0);
        out_ << "}}";
      }
    }
  }

  void write_vector_scopes() {
    std::map<CoreId, Cycles> free_at;
    for (const Span& scope : program_.vector_scopes) {
      if (scope.begin == scope.end) continue;
      const CoreId core = core_of(program_.instructions[scope.begin].lane);
      const SpanTimes times = span_times(program_, schedule_, scope.begin, scope.end);
      if (pids_[core] < 0 || !in_window(times.start, times.end)) continue;
      const auto [last, is_first] = free_at.try_emplace(core, 0);
      if (is_first) name_track(pids_[core], kScopeThreadId, "PIPE-VEC", index_of(Pipe::V));
      const Cycles start = std::max(times.start, last->second);
      const std::string head =
          concat(R"(,{"pid":)", pids_[core], R"(,"tid":)", kScopeThreadId, R"(,"ph":)");
      if (start > last->second) {
        out_ << head << R"("X","id":-1,"name":"WAIT_FLAG","ts":)";
        write_times(last->second, start);
        out_ << "}";
      }
      last->second = std::max(times.end, start);
      out_ << head << R"("B","cat":"vec","name":"PIPE-VEC","ts":)"
           << Nanoseconds{nanoseconds(start)} << R"(,"args":{"Scope":)" << json_string(scope.name)
           << "}}";
      out_ << head << R"("E","cat":"vec","name":"PIPE-VEC","ts":)"
           << Nanoseconds{nanoseconds(last->second)} << "}";
    }
  }

  const Program& program_;
  const ChipSpec& chip_;
  const Result& result_;
  const Schedule& schedule_;
  const TraceOptions& options_;
  JsonStream out_;
  double nanoseconds_a_cycle_;
  std::vector<std::int64_t> pids_;  // by core; negative for those left out
  std::int64_t chip_pid_ = 0;       // after the cores'
  bool has_chip_process_ = false;
  bool is_first_event_ = true;
  std::vector<std::string> lane_texts_;  // empty for tracks left out
  std::vector<std::string> site_texts_;
  std::vector<FormText> form_texts_;
  std::array<std::string, 8> stall_texts_;
};

}  // namespace

void write_trace(const Program& program, const ChipSpec& chip, const Result& result,
                 const TraceOptions& options, Sink sink) {
  TraceWriter(program, chip, result, options, std::move(sink)).write();
}

}  // namespace tilecast
