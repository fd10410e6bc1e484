// A finished simulation, with the program and chip that it ran.
#pragma once

#include <pybind11/pybind11.h>

#include <memory>

#include "core/simulate.h"

namespace tilecast::python {

struct Simulation {
  std::shared_ptr<const Program> simulated;
  std::shared_ptr<const ChipSpec> chip;
  Result result;

  [[nodiscard]] const Program& program() const { return *simulated; }
};

template <typename Record, typename Field>
auto name_getter(Field Record::* field) {
  return [field](const Record& record) { return name_of(record.*field); };
}

void bind_program(pybind11::module_& module);
void bind_simulation(pybind11::module_& module);
void bind_trace(pybind11::module_& module);
void bind_timeline(pybind11::module_& module);
void bind_ascendc(pybind11::module_& module);
void bind_values(pybind11::module_& module);

}  // namespace tilecast::python
