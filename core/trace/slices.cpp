#include <algorithm>
#include <bit>
#include <limits>
#include <span>
#include <utility>

#include "core/trace/canvas.h"
#include "core/trace/slice_text.h"

namespace tilecast::trace {
namespace {

constexpr Cycles kExhausted = std::numeric_limits<Cycles>::max();

// Finds the track whose next slice ends first. Unlike a heap, it has no branch to mispredict.
class Tournament {
 public:
  explicit Tournament(std::size_t tracks)
      : leaves_(std::bit_ceil(tracks)), ends_(2 * leaves_, kExhausted), tracks_(2 * leaves_) {}

  void set(std::size_t track, Cycles end) {
    for (std::size_t node = leaves_ + track; node > 0; node /= 2) {
      ends_[node] = end;
      tracks_[node] = track;
      const Cycles rival_end = ends_[node ^ 1U];
      const std::size_t loses = rival_end < end ? ~std::size_t{0} : 0;
      track ^= (track ^ tracks_[node ^ 1U]) & loses;
      end = std::min(end, rival_end);
    }
  }
  [[nodiscard]] bool is_over() const { return ends_[1] == kExhausted; }
  [[nodiscard]] std::size_t winner() const { return tracks_[1]; }

 private:
  std::size_t leaves_;
  std::vector<Cycles> ends_;
  std::vector<std::size_t> tracks_;
};

struct Track {
  std::array<char, 48> head{};  // up to the start time
  std::size_t head_size = 0;
  LaneId lane = 0;
  InstructionId next = kNone;
  std::span<const IssueRun> issue_runs;  // those still to write
  bool issue_is_next = false;
  Cycles free_at = 0;
};

class SliceWriter {
 public:
  explicit SliceWriter(Canvas& canvas)
      : canvas_(canvas),
        program_(canvas.program),
        schedule_(canvas.schedule),
        text_(program_, canvas.chip),
        next_on_lane_(program_.size()) {}

  void write() {
    std::vector<Track> tracks = make_tracks();
    Tournament tournament(tracks.size());
    for (std::size_t i = 0; i < tracks.size(); ++i) tournament.set(i, next_end(tracks[i]));
    while (!tournament.is_over()) {
      const std::size_t index = tournament.winner();
      Track& track = tracks[index];
      if (track.issue_is_next) {
        write_issue_run(track);
      } else {
        write_instruction(track);
      }
      tournament.set(index, next_end(track));
    }
  }

 private:
  std::vector<Track> make_tracks() {
    std::vector<InstructionId> firsts(program_.lane_count(), kNone);
    for (InstructionId id = program_.size(); id-- > 0;)
      next_on_lane_[id] = std::exchange(firsts[program_.instructions[id].lane], id);
    std::vector<Track> tracks;
    for (std::size_t index = 0; index < firsts.size(); ++index) {
      const auto lane = static_cast<LaneId>(index);
      if (!canvas_.shows_lane(lane)) continue;
      Track& track = tracks.emplace_back();
      track.lane = lane;
      track.next = firsts[lane];
      if (pipe_of(lane) == Pipe::S) track.issue_runs = schedule_.issue_runs[core_of(lane)];
      track.head_size = concat(R"(,{"pid":)", canvas_.pid_of(core_of(lane)), R"(,"ph":"X","tid":)",
                               canvas_.tid_of(pipe_of(lane)), R"(,"ts":)")
                            .copy(track.head.data(), track.head.size());
    }
    return tracks;
  }

  Cycles next_end(Track& track) const {
    track.issue_is_next =
        !track.issue_runs.empty() &&
        (track.next == kNone || track.issue_runs.front().start < schedule_.starts[track.next]);
    if (track.issue_is_next)
      return track.issue_runs.front().start + track.issue_runs.front().cycles;
    return track.next == kNone ? kExhausted : schedule_.ends[track.next];
  }

  void write_issue_run(Track& track) {
    const IssueRun run = track.issue_runs.front();
    track.issue_runs = track.issue_runs.subspan(1);
    const SiteId site = program_.instructions[run.first].site;
    write_slice(track, run.start, run.start + run.cycles,
                {.cycles = run.cycles, .form = kNone, .site = site, .cause = Cause::Issue});
  }

  void write_instruction(Track& track) {
    const InstructionId id = std::exchange(track.next, next_on_lane_[track.next]);
    const Instruction& instruction = program_.instructions[id];
    const Kind kind = program_.forms[instruction.form].kind;
    Cycles start = schedule_.starts[id];
    const Cycles end = schedule_.ends[id];
    const SliceKey key{.cycles = end - start,
                       .form = instruction.form,
                       .site = instruction.site,
                       .core = is_flag(kind) ? core_of(track.lane) : CoreId{0},
                       .cause = schedule_.blockers[id].cause()};
    if (!does_work(kind)) {
      const Pipe pipe = pipe_of(track.lane);
      if (pipe == Pipe::RVECLD0 || pipe == Pipe::RVECST) return;  // as in msKPP
      // A wait is drawn over the idle gap that it caused.
      if (kind != Kind::SetFlag) start = std::min(start, std::max(track.free_at, op_start(id)));
    }
    write_slice(track, start, end, key);
  }

  [[nodiscard]] Cycles op_start(InstructionId id) const {
    const auto phase = std::ranges::upper_bound(program_.phases, id, {}, &Phase::end);
    return schedule_.ops[phase->op].start;
  }

  void write_slice(Track& track, Cycles start, Cycles end, const SliceKey& key) {
    track.free_at = std::max(track.free_at, end);
    if (!canvas_.in_window(start, end)) return;
    // Both ends are rounded first, so that neighbours never overlap.
    const Nanoseconds begin = canvas_.time_of(start);
    const Nanoseconds duration{canvas_.time_of(end).count - begin.count};
    char* out = canvas_.out.reserve(sizeof(track.head) + (3 * kLongestNumber) + text_.most_bytes());
    std::memcpy(out, track.head.data(), track.head.size());  // a fixed size needs no call
    out = put(put(put(out + track.head_size, begin), R"(,"dur":)"), duration);
    canvas_.out.commit(text_.put(out, key));
  }

  Canvas& canvas_;
  const Program& program_;
  const Schedule& schedule_;
  SliceText text_;
  BigVector<InstructionId> next_on_lane_;
};

}  // namespace

void write_slices(Canvas& canvas) { SliceWriter(canvas).write(); }

}  // namespace tilecast::trace
