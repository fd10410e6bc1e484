// tilecast.Tensor, as a plain CPython type.
#pragma once

#include <pybind11/pybind11.h>

#include <cstddef>
#include <string_view>

#include "core/record/tensor.h"

namespace tilecast::python {

struct TensorObject {
  PyObject_HEAD Tensor tensor;
  PyObject* parent;  // the tensor that this is a view of, or that owns a Queue's buffer
  PyObject* values;  // from from_numpy; or, with values_storage, the recording that last wrote it
  StorageId values_storage;
  // What Tensor() left unset, for the first write to fill in.
  bool lacks_dtype, lacks_size, lacks_format;
  bool was_changed_in_isolation;
  Serial known_since;  // recordings up to this one have nothing of it to undo
  PyObject* attributes;
  PyObject* weak_references;

  static TensorObject& holding(Tensor& tensor) {
    return *reinterpret_cast<TensorObject*>(reinterpret_cast<char*>(&tensor) -
                                            offsetof(TensorObject, tensor));
  }
  PyObject* object() { return &ob_base; }
};

extern PyTypeObject tensor_type;
extern PyTypeObject scalar_type;  // of tensors in Memory::SCALAR; it refuses to act as a number

inline TensorObject* tensor_or_null(PyObject* object) {
  return PyObject_TypeCheck(object, &tensor_type) ? reinterpret_cast<TensorObject*>(object)
                                                  : nullptr;
}
// Throws if it is no tensor.
TensorObject* as_tensor(PyObject* object, std::string_view function, std::string_view name);

// Each returns a new reference.
TensorObject* new_tensor();
TensorObject* new_tensor(const TensorType& type);
// Its type and offset are for the caller to fill in.
TensorObject* new_view(TensorObject& parent);
TensorObject* new_view(TensorObject& parent, const TensorType& type, std::int64_t offset);

// None, what from_numpy stored, or (recording, storage id).
pybind11::object values_of(TensorObject& tensor);

PyObject* slice_tensor(PyObject* self, PyObject* index);
PyObject* load_tensor(PyObject* self, PyObject* const* values, Py_ssize_t count,
                      PyObject* keywords);
PyObject* get_value(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* keywords);
PyObject* set_value(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* keywords);
PyGetSetDef* tensor_properties();
void ready_scalar_type();

void bind_tensor(pybind11::module_& module);

}  // namespace tilecast::python
