#include "python/bindings/simulation.h"

#include <pybind11/stl.h>

#include <map>

#include "core/analysis/analysis.h"
#include "python/bindings/errors.h"
#include "python/bindings/watch.h"

namespace tilecast::python {
namespace {

namespace py = pybind11;

Result simulate_watched(const Program& program, const ChipSpec& chip, Options options,
                        const MemoryState& memory, const py::object& on_progress) {
  Watch watch = watch_from_python(on_progress);
  options.watch = &watch;
  const py::gil_scoped_release release;
  return simulate(program, chip, options, memory);
}

template <typename Record>
void def_lane(py::class_<Record>& type) {
  type.def_readonly("op", &Record::op)
      .def_readonly("lane", &Record::lane)
      .def_property_readonly("core", [](const Record& record) { return core_of(record.lane); })
      .def_property_readonly("pipe",
                             [](const Record& record) { return name_of(pipe_of(record.lane)); });
}

void bind_schedule_records(py::module_& module) {
  py::class_<GmTotals>(module, "GmTotals")
      .def_readonly("read_hit_bytes", &GmTotals::read_hit_bytes)
      .def_readonly("read_miss_bytes", &GmTotals::read_miss_bytes)
      .def_readonly("write_hit_bytes", &GmTotals::write_hit_bytes)
      .def_readonly("write_miss_bytes", &GmTotals::write_miss_bytes)
      .def_readonly("l2_link_bytes", &GmTotals::l2_link_bytes)
      .def_readonly("hbm_link_bytes", &GmTotals::hbm_link_bytes)
      .def_readonly("contention_cycles", &GmTotals::contention_cycles);
  py::class_<LaneTotals> lane(module, "LaneTotals");
  def_lane(lane);
  lane.def_readonly("busy_cycles", &LaneTotals::busy_cycles)
      .def_readonly("size_bytes", &LaneTotals::size_bytes)
      .def_readonly("ops", &LaneTotals::ops)
      .def_readonly("has_transfers", &LaneTotals::has_transfers)
      .def_readonly("has_computation", &LaneTotals::has_computation)
      .def_readonly("first_work_end", &LaneTotals::first_work_end)
      .def_readonly("last_end", &LaneTotals::last_end)
      .def_readonly("idle_cycles", &LaneTotals::idle_cycles)
      .def_readonly("bank_group_stall_cycles", &LaneTotals::bank_group_stall_cycles)
      .def_readonly("bank_stall_cycles", &LaneTotals::bank_stall_cycles)
      .def_readonly("gm", &LaneTotals::gm);
  py::class_<OpTimes>(module, "OpTimes")
      .def_readonly("launch_cycles", &OpTimes::launch_cycles)
      .def_readonly("start", &OpTimes::start)
      .def_readonly("end", &OpTimes::end)
      .def_readonly("cube_cores", &OpTimes::cube_cores)
      .def_readonly("vector_cores", &OpTimes::vector_cores);
}

void bind_analysis_records(py::module_& module) {
  py::class_<Tally> tally(module, "Tally");
  def_lane(tally);
  tally.def_readonly("form", &Tally::form)
      .def_readonly("count", &Tally::count)
      .def_readonly("cycles", &Tally::cycles);
  py::class_<PathShare>(module, "PathShare")
      .def_readonly("site", &PathShare::site)
      .def_readonly("form", &PathShare::form)
      .def_property_readonly("pipe", name_getter(&PathShare::pipe))
      .def_property_readonly("cause", name_getter(&PathShare::cause))
      .def_readonly("cycles", &PathShare::cycles);
  py::class_<Stall>(module, "Stall")
      .def_property_readonly("cause", name_getter(&Stall::cause))
      .def_readonly("waiting_site", &Stall::waiting_site)
      .def_readonly("blocking_site", &Stall::blocking_site)
      .def_property_readonly("blocking_pipe", name_getter(&Stall::blocking_pipe))
      .def_property_readonly("memory", name_getter(&Stall::memory))
      .def_readonly("size_bytes", &Stall::size_bytes)
      .def_readonly("cycles", &Stall::cycles);
  py::class_<BufferUse>(module, "BufferUse")
      .def_readonly("core", &BufferUse::core)
      .def_property_readonly("memory", name_getter(&BufferUse::memory))
      .def_readonly("peak_bytes", &BufferUse::peak_bytes)
      .def_readonly("depth", &BufferUse::depth);
  py::class_<SpanTimes>(module, "SpanTimes")
      .def_readonly("start", &SpanTimes::start)
      .def_readonly("end", &SpanTimes::end)
      .def_readonly("busy_cycles", &SpanTimes::busy_cycles);
  py::class_<OpTensors>(module, "OpTensors")
      .def_readonly("inputs", &OpTensors::inputs)
      .def_readonly("outputs", &OpTensors::outputs);
}

}  // namespace

void bind_simulation(py::module_& module) {
  bind_schedule_records(module);
  bind_analysis_records(module);

  using Self = const Simulation&;
  py::class_<Simulation>(module, "Simulation")
      .def_property_readonly("elapsed_cycles",
                             [](Self self) { return self.result.schedule.elapsed_cycles; })
      .def_property_readonly("lanes", [](Self self) { return self.result.schedule.lanes; })
      .def_property_readonly("ops", [](Self self) { return self.result.schedule.ops; })
      .def_property_readonly("findings", [](Self self) { return to_tuples(self.result.findings); })
      .def("link_cycles",
           [](Self self) {
             std::vector<std::array<double, 2>> cycles(self.result.schedule.ops.size());
             for (const LaneTotals& lane : self.result.schedule.lanes) {
               cycles[lane.op][0] += lane.gm.l2_link_bytes / self.chip->memory.l2_bytes_per_cycle;
               cycles[lane.op][1] += lane.gm.hbm_link_bytes / self.chip->hbm_bytes_per_cycle();
             }
             return cycles;
           })
      .def("form", [](Self self, FormId id) { return self.program().forms.at(id); })
      .def("lane_name", [](Self self, LaneId lane) { return self.program().lane_name(lane); })
      .def("tally", [](Self self) { return tally(self.program(), self.result.schedule); })
      .def("critical_path",
           [](Self self) { return critical_path_shares(self.program(), self.result.schedule); })
      .def("stalls_of",
           [](Self self, LaneId lane) {
             return stalls_of(self.program(), *self.chip, self.result.schedule, lane);
           })
      .def("buffer_uses", [](Self self) { return buffer_uses(self.program(), self.result); })
      .def("span_times",
           [](Self self, InstructionId begin, InstructionId end) {
             return span_times(self.program(), self.result.schedule, begin, end);
           })
      .def("op_tensors",
           [](Self self, std::size_t most_each) { return op_tensors(self.program(), most_each); });

  module.def(
      "simulate",
      [](std::shared_ptr<Program> program, std::shared_ptr<ChipSpec> chip, bool strict,
         bool manual_sync, bool warm_l2,
         const std::map<StorageId, std::array<std::int64_t, 2>>& l2_ages_bytes,
         double dirty_l2_fraction, bool code_in_l2, bool keep_issue_runs,
         bool manual_vector_barriers, const py::object& on_progress) {
        const Options options{strict, manual_sync, warm_l2, keep_issue_runs,
                              manual_vector_barriers};
        MemoryState memory{.ages = {}, .dirty_fraction = dirty_l2_fraction, .has_code = code_in_l2};
        for (const auto& [storage, age] : l2_ages_bytes) memory.ages[storage] = {age[0], age[1]};
        Result result = simulate_watched(*program, *chip, options, memory, on_progress);
        return Simulation{std::move(program), std::move(chip), std::move(result)};
      },
      py::arg("program"), py::arg("chip"), py::kw_only(), py::arg("strict") = false,
      py::arg("manual_sync") = false, py::arg("warm_l2") = false,
      py::arg("l2_ages_bytes") = py::dict(), py::arg("dirty_l2_fraction") = 0.0,
      py::arg("code_in_l2") = false, py::arg("keep_issue_runs") = false,
      py::arg("manual_vector_barriers") = false, py::arg("on_progress") = py::none());
}

}  // namespace tilecast::python
