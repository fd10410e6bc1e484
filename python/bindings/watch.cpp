#include "python/bindings/watch.h"

#include <chrono>

namespace tilecast::python {

namespace py = pybind11;

Watch watch_from_python(py::handle on_progress) {
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterval(50);
  return Watch([on_progress, due = Clock::now() + kInterval](double progress) mutable {
    if (Clock::now() < due) return;
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!on_progress.is_none()) on_progress(progress);
    due = Clock::now() + kInterval;
  });
}

}  // namespace tilecast::python
