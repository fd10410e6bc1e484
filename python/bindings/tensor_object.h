// tilecast.Tensor, as a plain CPython type.
#pragma once

#include <pybind11/pybind11.h>

#include <cstddef>
#include <string_view>

#include "core/record/tensor.h"

namespace tilecast::python {

// Left out of garbage collection, which would cost more than recording does. Its references lead
// only to older tensors and to recordings, which hold no tensors.
struct TensorObject {
  PyObject_HEAD Tensor tensor;
  PyObject* parent;  // the tensor that this is a view of, or that owns a Queue's buffer
  PyObject* values;  // from from_numpy; or, with values_storage, the recording that last wrote it
  StorageId values_storage;
  PyObject* attributes;
  PyObject* weak_references;

  static TensorObject& holding(Tensor& tensor) {
    return *reinterpret_cast<TensorObject*>(reinterpret_cast<char*>(&tensor) -
                                            offsetof(TensorObject, tensor));
  }
  PyObject* object() { return &ob_base; }
};

extern PyTypeObject tensor_type;

inline TensorObject* tensor_or_null(PyObject* object) {
  return PyObject_TypeCheck(object, &tensor_type) ? reinterpret_cast<TensorObject*>(object)
                                                  : nullptr;
}
// Throws if it is no tensor.
TensorObject* as_tensor(PyObject* object, std::string_view function, std::string_view name);

// Each returns a new reference.
TensorObject* new_tensor(const TensorType& type);
TensorObject* new_view(TensorObject& parent, const TensorType& type, std::uint32_t offset);

// None, what from_numpy stored, or (recording, storage id).
pybind11::object values_of(TensorObject& tensor);

PyObject* slice_tensor(PyObject* self, PyObject* index);
PyObject* load_tensor(PyObject* self, PyObject* const* values, Py_ssize_t count,
                      PyObject* keywords);
PyGetSetDef* tensor_properties();

void bind_tensor(pybind11::module_& module);

}  // namespace tilecast::python
