// The scalar unit's reads and writes, and the type of what it reads.
#include <vector>

#include "core/record/slicing.h"
#include "python/bindings/arguments.h"
#include "python/bindings/errors.h"
#include "python/bindings/recording.h"
#include "python/bindings/tensor_object.h"

namespace tilecast::python {

namespace py = pybind11;

PyTypeObject scalar_type = {PyVarObject_HEAD_INIT(nullptr, 0)};

namespace {

py::object element_at(PyObject* self, PyObject* index, std::string_view function) {
  std::vector<std::int64_t> indices;
  if (PyTuple_Check(index)) {
    for (const py::handle each : py::handle(index))
      indices.push_back(as_integer(each.ptr(), function, "each index"));
  } else {
    indices.push_back(as_integer(index, function, "index"));
  }
  auto& parent = *reinterpret_cast<TensorObject*>(self);
  const Cut cut = element_of(parent.tensor, indices, function);
  return py::reinterpret_steal<py::object>(new_view(parent, cut.type, cut.offset)->object());
}

Tensor* tensor_of(const py::object& object) { return &tensor_or_null(object.ptr())->tensor; }

void record(Call call) {
  Recording& recording = Recording::current();
  call.site = recording.current_site();
  recording.before_change(*call.out);
  recording.record(call);
  recording.warn_if_outside();
}

// Fits any slot: it sets the error, and returns that slot's sign of one.
template <typename Result, Result Failed, typename... Arguments>
Result refuse(Arguments... /*unused*/) {
  return guarded(Failed, []() -> Result {
    fail(ErrorKind::Type,
         "the result of get_value is no number, since values are computed only when the block "
         "ends. Give it to an instruction as its scalar, or to set_value; do arithmetic on it with "
         "vector instructions before get_value, and branch on your NumPy inputs");
  });
}

}  // namespace

PyObject* get_value(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* keywords) {
  return guarded([&] {
    static const Signature signature("get_value", {"index"}, 1, 1);
    const auto [index] = signature.parse<1>(values, count, keywords);
    const py::object element = element_at(self, index, "get_value");
    auto result =
        py::reinterpret_steal<py::object>(new_tensor({.memory = Memory::SCALAR})->object());
    Recording& recording = Recording::current();
    tensor_of(result)->site = recording.current_site();
    tensor_of(result)->site_serial = recording.serial();
    record({.x = tensor_of(element), .out = tensor_of(result)});
    return result.release().ptr();
  });
}

PyObject* set_value(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* keywords) {
  return guarded([&] {
    static const Signature signature("set_value", {"index", "value"}, 2, 2);
    const auto [index, value] = signature.parse<2>(values, count, keywords);
    const py::object element = element_at(self, index, "set_value");
    Call call{.out = tensor_of(element)};
    if (call.out->type.memory == Memory::SCALAR)
      fail(ErrorKind::Usage, "set_value: the result of get_value cannot be changed");
    if (TensorObject* given = tensor_or_null(value)) {
      call.x = &given->tensor;
    } else {
      call.attributes.scalar = as_number(value, "set_value", "value");
      call.attributes.has_scalar = true;
      const bool is_wide = bits_of(call.out->type.dtype) == 64 && PyIndex_Check(value);
      if (is_wide &&
          !py::float_(call.attributes.scalar)
               .equal(py::reinterpret_steal<py::object>(checked(PyNumber_Index(value))))) {
        fail(ErrorKind::Usage,
             "set_value: the value needs more than 53 bits; set its halves in view(\"UINT32\")");
      }
    }
    if (call.x && call.x->type.memory != Memory::SCALAR)
      reject(value, "set_value", "value", "a number or a result of get_value");
    record(call);
    return Py_NewRef(Py_None);
  });
}

void ready_scalar_type() {
  constexpr unaryfunc kUnary = refuse<PyObject*, nullptr>;
  constexpr binaryfunc kBinary = refuse<PyObject*, nullptr>;
  static PyNumberMethods number{};
  number.nb_bool = refuse<int, -1>;
  number.nb_float = number.nb_int = number.nb_index = kUnary;
  number.nb_negative = number.nb_absolute = kUnary;
  number.nb_add = number.nb_subtract = number.nb_multiply = number.nb_remainder = kBinary;
  number.nb_true_divide = number.nb_floor_divide = kBinary;
  number.nb_power = refuse<PyObject*, nullptr>;
  static PyMappingMethods mapping{.mp_subscript = kBinary};

  PyTypeObject& type = scalar_type;
  type.tp_name = "tilecast.ScalarTensor";
  type.tp_doc = "What get_value read: one element in a register of the scalar unit.";
  type.tp_base = &tensor_type;
  type.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  type.tp_as_number = &number;
  type.tp_as_mapping = &mapping;
  type.tp_richcompare = refuse<PyObject*, nullptr>;
  type.tp_hash = tensor_type.tp_hash;
  if (PyType_Ready(&type) < 0) throw py::error_already_set();
}

}  // namespace tilecast::python
