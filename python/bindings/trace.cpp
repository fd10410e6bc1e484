#include <pybind11/stl.h>

#include "core/analysis/profile_queries.h"
#include "core/trace/trace_writer.h"
#include "python/bindings/simulation.h"

namespace tilecast::python {

namespace py = pybind11;

void bind_trace(py::module_& module) {
  using SpanTuple = std::tuple<std::optional<CoreId>, std::string, std::string, Cycles, Cycles>;
  module.def("write_trace",
             [](const Simulation& simulation, const py::function& write, std::vector<CoreId> cores,
                Cycles window_start, Cycles window_end, const std::vector<SpanTuple>& spans,
                std::string verdict, bool mskpp_thread_ids) {
               TraceOptions options{std::move(cores),   window_start,    window_end, {},
                                    std::move(verdict), mskpp_thread_ids};
               for (const auto& [core, track, name, start, end] : spans)
                 options.spans.push_back({core, track, name, start, end});
               std::size_t size_bytes = 0;
               write_trace(simulation.program(), *simulation.chip, simulation.result, options,
                           [&](std::string_view chunk) {
                             if (PyErr_CheckSignals() != 0) throw py::error_already_set();
                             write(py::memoryview::from_memory(chunk));
                             size_bytes += chunk.size();
                           });
               return size_bytes;
             });
  module.def("completion_times",
             [](const Simulation& simulation, const std::vector<Position>& positions) {
               return completion_times(simulation.program(), simulation.result.schedule, positions);
             });
  module.def("hf32_ops",
             [](const Simulation& simulation) { return hf32_ops(simulation.program()); });
}

}  // namespace tilecast::python
