// A finished Program, and the records in it.
#include <pybind11/stl.h>

#include "isa/program_bytes.h"
#include "python/bindings/errors.h"
#include "python/bindings/simulation.h"

namespace tilecast::python {
namespace {

namespace py = pybind11;

void bind_program_records(py::module_& module) {
  py::class_<TensorType>(module, "TensorType")
      .def_property_readonly("memory", name_getter(&TensorType::memory))
      .def_property_readonly("dtype", name_getter(&TensorType::dtype))
      .def_property_readonly("format", name_getter(&TensorType::format))
      .def_property_readonly("shape",
                             [](const TensorType& type) {
                               return std::vector(type.dims().begin(), type.dims().end());
                             })
      .def_property_readonly("size_bytes", &TensorType::size_bytes);
  py::class_<Operand>(module, "Operand")
      .def_readonly("type", &Operand::type)
      .def_property_readonly("is_read",
                             [](const Operand& operand) { return operand.use != Use::Write; })
      .def_property_readonly("is_written",
                             [](const Operand& operand) { return writes(operand.use); });
  py::class_<Form>(module, "Form")
      .def_readonly("name", &Form::name)
      .def_readonly("operands", &Form::operands)
      .def_readonly("size_bytes", &Form::size_bytes)
      .def_readonly("ops", &Form::ops)
      .def_property_readonly("is_transfer",
                             [](const Form& form) { return form.kind == Kind::Transfer; })
      .def_property_readonly(
          "is_computation",
          [](const Form& form) { return form.kind == Kind::Compute || form.kind == Kind::Custom; })
      .def_property_readonly(
          "family",
          [](const Form& form) { return form.opcode ? name_of(form.opcode->family) : ""; })
      .def_property_readonly("hf32", [](const Form& form) { return form.attributes.hf32; })
      .def_property_readonly("matmul", [](const Form& form) {
        return std::tuple(form.matmul.m, form.matmul.k, form.matmul.n);
      });
  py::class_<CoreInfo>(module, "CoreInfo")
      .def_readonly("name", &CoreInfo::name)
      .def_readonly("number", &CoreInfo::number)
      .def_readonly("is_used", &CoreInfo::is_used)
      .def_property_readonly(
          "kind",
          [](const CoreInfo& core) {
            return core.kind == kEitherSide ? "" : (core.kind == kCubeSide ? "aic" : "aiv");
          })
      .def_property_readonly(
          "does_cube_work", [](const CoreInfo& core) { return (core.sides_used & kCubeSide) != 0; })
      .def_property_readonly("does_vector_work", [](const CoreInfo& core) {
        return (core.sides_used & kVectorSide) != 0;
      });
}

py::list sites_of(const Program& program) {
  py::list sites;
  for (const Site& site : program.sites)
    sites.append(py::make_tuple(to_text(site.file), site.line));
  return sites;
}

}  // namespace

void bind_program(py::module_& module) {
  bind_program_records(module);
  py::class_<Program, std::shared_ptr<Program>>(module, "Program")
      .def_property_readonly("size", &Program::size)
      .def_property_readonly("sites", &sites_of)
      .def_property_readonly("cores", [](const Program& self) { return self.cores; })
      .def(py::pickle([](const Program& self) { return py::bytes(to_bytes(self)); },
                      [](const py::bytes& bytes) {
                        return std::make_shared<Program>(
                            program_from_bytes(std::string_view(bytes)));
                      }));
}

}  // namespace tilecast::python
