// tilecast._core.values. Elements cross as arrays of bytes, which Python gives their NumPy dtypes.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <cstring>

#include "core/values/evaluate.h"
#include "isa/values/simd.h"
#include "python/bindings/errors.h"
#include "python/bindings/simulation.h"
#include "python/bindings/tensor_object.h"

namespace tilecast::python {
namespace {

namespace py = pybind11;

using Bytes = py::array_t<std::uint8_t, py::array::c_style>;
using Offsets = py::array_t<std::int64_t, py::array::c_style>;

Bytes to_bytes(const Array& values) {
  return Bytes(values.size_bytes(), values.as<std::uint8_t>());
}

Array from_bytes(const Bytes& bytes, const TensorType& type) {
  Array values(type.dtype, type.elements());
  if (bytes.size() != values.size_bytes())
    fail(ErrorKind::Values, bytes.size(), " bytes cannot be the values of ", type);
  std::memcpy(values.at(0), bytes.data(), bytes.size());
  return values;
}

View view_of(py::handle object) {
  const Tensor& tensor = as_tensor(object.ptr(), "numpy", "the tensor")->tensor;
  return {.type = tensor.type, .offset = tensor.offset};
}

View view_within(const Contents& contents, py::handle object) {
  const View view = view_of(object);
  const Pattern pattern = pattern_of(view.type);
  if (view.type.elements() > 0 &&
      Region(pattern, view.offset).end_bit() > contents.size_bytes() * 8) {
    fail(ErrorKind::Values, "numpy: ", view.type, " has grown past the ", contents.size_bytes(),
         " bytes that have values");
  }
  return view;
}

std::vector<Array> call_custom(const py::object& function, const Program& program, InstructionId id,
                               std::span<const Array> inputs) {
  const py::gil_scoped_acquire acquire;
  const Form& form = program.form_of(id);
  py::list given;
  for (const Array& input : inputs) given.append(to_bytes(input));
  std::vector<Array> outputs;
  for (const py::handle output : function(id, program.instructions[id].site, form, given)) {
    const Operand& operand = form.operands.at(inputs.size() + outputs.size());
    outputs.push_back(from_bytes(output.cast<Bytes>(), operand.type));
  }
  return outputs;
}

py::tuple evaluate_run(const Simulation& simulation,
                       const std::map<StorageId, std::shared_ptr<Contents>>& inputs,
                       const std::vector<Offsets>& dumps, const py::object& compute_custom,
                       const py::object& on_progress) {
  const Program& program = simulation.program();
  if (dumps.size() != program.dumps.size())
    fail(ErrorKind::Values, "a dump was recorded without its elements");
  ValueRequest request{.inputs = {inputs.begin(), inputs.end()}};
  for (const Offsets& offsets : dumps)
    request.dumps.emplace_back(offsets.data(), offsets.data() + offsets.size());
  request.compute_custom = [&](InstructionId id, std::span<const Array> given) {
    return call_custom(compute_custom, program, id, given);
  };
  request.on_progress = [&](double fraction) {
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    on_progress(fraction);
  };
  const Evaluation evaluation = [&] {
    const py::gil_scoped_release release;
    return evaluate(program, simulation.result, request);
  }();

  py::dict outputs;
  for (const auto& [storage, contents] : evaluation.outputs)
    outputs[py::int_(storage)] = std::const_pointer_cast<Contents>(contents);
  py::list dumped;
  for (std::size_t i = 0; i < dumps.size(); ++i)
    dumped.append(
        py::make_tuple(evaluation.dumps[i].address, to_bytes(evaluation.dumps[i].values)));
  return py::make_tuple(outputs, evaluation.partly_written, dumped, to_tuples(evaluation.findings));
}

}  // namespace

void bind_values(py::module_& module) {
  py::module_ values = module.def_submodule("values");
  py::class_<Contents, std::shared_ptr<Contents>>(values, "Contents")
      .def(py::init([](py::handle tensor, const Bytes& bytes) {
        const View whole{.type = view_of(tensor).type};
        auto contents = std::make_shared<Contents>(whole.type.size_bytes());
        contents->write(whole, from_bytes(bytes, whole.type));
        return contents;
      }))
      .def("read", [](const Contents& self,
                      py::handle tensor) { return to_bytes(self.read(view_within(self, tensor))); })
      .def("is_written", [](const Contents& self, py::handle tensor) {
        return self.is_written(view_within(self, tensor));
      });
  values.def("evaluate", &evaluate_run);
  values.def("instruction_set", [] { return simd().name; });
}

}  // namespace tilecast::python
