#include "python/bindings/simulation.h"

namespace tilecast::python {

void bind_timeline(pybind11::module_& /*module*/) {}

}  // namespace tilecast::python
