// The changes that might make a program faster.
#include "python/bindings/advice.h"

#include <pybind11/stl.h>

#include <memory>

#include "core/advice/changes.h"

namespace tilecast::python {
namespace {

namespace py = pybind11;

// A change, which keeps alive all that it refers to.
struct HeldChange : Change {
  std::shared_ptr<const Program> program;
  std::shared_ptr<const ChipSpec> chip;
  std::shared_ptr<const Subject> subject;
};

}  // namespace

void bind_advice(py::module_& module) {
  py::class_<HeldChange>(module, "Change")
      .def_readonly("kind", &Change::kind)
      .def_readonly("site", &Change::site)
      .def_readonly("op", &Change::op)
      .def_readonly("text", &Change::text)
      .def_readonly("weight", &Change::weight)
      .def_readonly("extent", &Change::extent)
      .def("apply", [](const HeldChange& self) {
        const py::gil_scoped_release release;
        return std::make_shared<Program>(self.apply());
      });
  module.def("propose_changes",
             [](const std::shared_ptr<Program>& program, const std::shared_ptr<ChipSpec>& chip,
                const std::vector<bool>& is_library_site, bool manual_sync) {
               const py::gil_scoped_release release;
               const auto subject = std::make_shared<Subject>(*program, *chip, is_library_site);
               std::vector<HeldChange> held;
               for (Change& change : propose_changes(*subject, manual_sync))
                 held.push_back({std::move(change), program, chip, subject});
               return held;
             });
}

}  // namespace tilecast::python
