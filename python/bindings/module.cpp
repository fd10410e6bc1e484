#include <pybind11/pybind11.h>

#include "core/cost/launch.h"
#include "python/bindings/advice.h"
#include "python/bindings/arguments.h"
#include "python/bindings/charges.h"
#include "python/bindings/errors.h"
#include "python/bindings/instructions.h"
#include "python/bindings/recording.h"
#include "python/bindings/simulation.h"
#include "python/bindings/tensor_object.h"

namespace py = pybind11;

namespace tilecast::python {
namespace {

void bind_chip(py::module_& module) {
  py::class_<ChipSpec, std::shared_ptr<ChipSpec>>(module, "ChipSpec")
      .def_readonly("json", &ChipSpec::json);
  module.def("launch_cycles", &launch_cycles);
  // Paths come as bytes, which need not be UTF-8.
  module.def("load_chip", [](const std::string& file, const std::string& shipped_dir,
                             const std::string& cost_file, const std::string& patch_json) {
    return load_chip({file, shipped_dir, cost_file, patch_json});
  });
  module.def("dtype_bits", [](py::handle dtype) { return bits_of(as_dtype(dtype.ptr())); });
}

}  // namespace
}  // namespace tilecast::python

PYBIND11_MODULE(_core, module) {
  using namespace tilecast::python;
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature
  py::register_local_exception_translator([](std::exception_ptr exception) {
    try {
      if (exception) std::rethrow_exception(exception);
    } catch (const tilecast::Error& error) {
      set_python_error(error);
    }
  });
  module.attr("MAX_INSTRUCTIONS") = tilecast::kMaxInstructions;
  bind_chip(module);
  bind_tensor(module);
  bind_instructions(module);
  bind_synchronisation(module);
  bind_program(module);
  bind_recording(module);
  bind_repeat(module);
  bind_simulation(module);
  bind_charges(module);
  bind_trace(module);
  bind_timeline(module);
  bind_values(module);
  bind_advice(module);
  bind_ascendc(module);
}
