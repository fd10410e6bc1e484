// What the report and the tuner read off a program, instruction by instruction.
#include <pybind11/stl.h>

#include <unordered_map>

#include "core/analysis/analysis.h"
#include "python/bindings/simulation.h"

namespace tilecast::python {
namespace {

namespace py = pybind11;

// Seven bits a byte, lowest first; the top bit says that more follow.
void append_varint(std::string& bytes, std::int64_t number) {
  constexpr std::uint64_t kMore = 0x80;
  auto rest = static_cast<std::uint64_t>(number);
  for (; rest >= kMore; rest >>= 7U) bytes.push_back(static_cast<char>(rest | kMore));
  bytes.push_back(static_cast<char>(rest));
}

// The time before which at most `most` instructions start.
Cycles cutoff_cycles(const Schedule& schedule, std::size_t most) {
  if (schedule.starts.size() <= most) return schedule.elapsed_cycles;
  std::vector<Cycles> starts(schedule.starts.begin(), schedule.starts.end());
  const auto nth = starts.begin() + static_cast<std::ptrdiff_t>(most);
  std::ranges::nth_element(starts, nth);
  return *nth;
}

struct Track {
  std::string bytes;
  std::int64_t count = 0;
  Cycles end = 0;
};

// Each instruction that does work becomes three varints: the idle cycles before it, its own
// cycles, and its label. A label is a script line, a name, and what the instruction waited for.
py::tuple packed_tracks(const Simulation& simulation, std::size_t most) {
  const Program& program = simulation.program();
  const Schedule& schedule = simulation.result.schedule;
  const Cycles cutoff = cutoff_cycles(schedule, most);
  std::vector<Track> tracks(program.lane_count());
  std::unordered_map<std::uint64_t, std::int64_t> label_ids;
  py::list labels;
  for (InstructionId id = 0; id < program.size(); ++id) {
    const Instruction& instruction = program.instructions[id];
    if (!does_work(program.form_of(id).kind) || schedule.starts[id] >= cutoff) continue;
    Track& track = tracks[instruction.lane];
    const Cycles start = std::max(schedule.starts[id], track.end);
    const Cause cause = start > track.end ? idle_cause(schedule.blockers[id]) : Cause::Pipe;
    const std::uint64_t key = (std::uint64_t{instruction.site} << 35U) |
                              (std::uint64_t{instruction.form} << 3U) | index_of(cause);
    const auto [label, is_new] = label_ids.try_emplace(key, std::ssize(label_ids));
    if (is_new) labels.append(py::make_tuple(instruction.site, instruction.form, name_of(cause)));
    append_varint(track.bytes, start - track.end);
    track.end = std::max(schedule.ends[id], start);
    append_varint(track.bytes, track.end - start);
    append_varint(track.bytes, label->second);
    ++track.count;
  }
  py::list packed;
  for (std::size_t i = 0; i < tracks.size(); ++i) {
    const auto lane = static_cast<LaneId>(i);
    if (tracks[i].count == 0) continue;
    packed.append(py::make_tuple(core_of(lane), name_of(pipe_of(lane)), tracks[i].count,
                                 py::bytes(tracks[i].bytes)));
  }
  return py::make_tuple(packed, labels, cutoff);
}

py::list buffer_samples(const Simulation& simulation, std::int64_t samples) {
  py::list histories;
  for (const BufferHistory& history :
       buffer_histories(simulation.program(), *simulation.chip, simulation.result,
                        std::max<std::int64_t>(samples, 1))) {
    histories.append(
        py::make_tuple(history.core, name_of(history.memory), history.step_cycles, history.bytes));
  }
  return histories;
}

// For each instruction: its pipe, and the least cycles that it takes there, of L2 and of the scalar
// unit. That is with aligned rows that all hit.
py::list least_costs(const Program& program, const ChipSpec& chip) {
  CostTable table(program, chip);
  py::list costs;
  for (InstructionId id = 0; id < program.size(); ++id) {
    const Form& form = program.form_of(id);
    const Cost cost =
        form.touches_gm() ? transfer_cost(chip, form, chip.memory.line_bytes) : table.of(id);
    const bool uses_l2 = form.touches_gm() &&
                         program.storages[GmAccess(program, id).ref.storage].l2 != L2Policy::Bypass;
    costs.append(py::make_tuple(name_of(pipe_of(program.instructions[id].lane)),
                                static_cast<double>(cost.busy) + cost.traffic.hit_cycles,
                                uses_l2 ? std::min(cost.traffic.l2_bytes, cost.traffic.hbm_bytes) /
                                              chip.memory.l2_bytes_per_cycle
                                        : 0,
                                issue_cycles(chip, form)));
  }
  return costs;
}

}  // namespace

void bind_timeline(py::module_& module) {
  py::module_ timeline = module.def_submodule("timeline");
  timeline.def("packed_tracks", &packed_tracks);
  timeline.def("buffer_samples", &buffer_samples);
  timeline.def("least_costs", &least_costs);
}

}  // namespace tilecast::python
