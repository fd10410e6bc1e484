// tilecast._core.charges
#include "python/bindings/charges.h"

#include <pybind11/stl.h>

#include "core/analysis/charges.h"
#include "python/bindings/simulation.h"

namespace tilecast::python {
namespace {

namespace py = pybind11;

py::list charges_of_lines(const Simulation& simulation, const py::list& named_lines) {
  std::vector<Line> lines;
  for (const py::handle line : named_lines) {
    const auto [site, pipe] = line.cast<std::pair<SiteId, std::string>>();
    lines.emplace_back(site, parse_pipe(pipe));
  }
  py::list rows;
  for (const LineCharges& line :
       charges_of(simulation.program(), *simulation.chip, simulation.result.schedule, lines)) {
    py::dict cycles;
    for (std::size_t i = 0; i < kChargeNames.size(); ++i)
      cycles[py::cast(kChargeNames[i])] = line.cycles[i];
    rows.append(py::make_tuple(line.form, line.count, line.size_bytes,
                               line.gm.read_hit_bytes + line.gm.write_hit_bytes, cycles));
  }
  return rows;
}

py::list named_gm_lines(const Simulation& simulation) {
  py::list lines;
  for (const auto& [site, pipe] : gm_lines(simulation.result.schedule))
    lines.append(py::make_tuple(site, name_of(pipe)));
  return lines;
}

}  // namespace

void bind_charges(py::module_& module) {
  py::module_ charges = module.def_submodule("charges");
  charges.def("charges_of", &charges_of_lines);
  charges.def("gm_lines", &named_gm_lines);
}

}  // namespace tilecast::python
