// A finished simulation, with the program and chip that it ran.
#pragma once

#include <pybind11/pybind11.h>

#include <memory>

#include "core/simulate.h"
#include "python/bindings/recording.h"

namespace tilecast::python {

struct Simulation {
  std::shared_ptr<Recording> recording;
  std::shared_ptr<const ChipSpec> chip;
  Result result;

  [[nodiscard]] const Program& program() const { return recording->program(); }
};

void bind_simulation(pybind11::module_& module);
void bind_trace(pybind11::module_& module);
void bind_timeline(pybind11::module_& module);
void bind_values(pybind11::module_& module);

}  // namespace tilecast::python
