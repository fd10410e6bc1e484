#pragma once

#include <pybind11/pybind11.h>

#include "core/options.h"

namespace tilecast::python {

// For work that runs without the GIL. Takes it now and then, to notice Ctrl-C and to call
// `on_progress` unless that is None. The caller keeps `on_progress` alive.
Watch watch_from_python(pybind11::handle on_progress);

}  // namespace tilecast::python
