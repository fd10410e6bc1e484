#pragma once

#include <pybind11/pybind11.h>

namespace tilecast::python {

void bind_advice(pybind11::module_& module);

}  // namespace tilecast::python
