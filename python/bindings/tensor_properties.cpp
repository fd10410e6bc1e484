// A tensor's attributes.
#include "python/bindings/arguments.h"
#include "python/bindings/docstrings.h"
#include "python/bindings/errors.h"
#include "python/bindings/recording.h"
#include "python/bindings/tensor_object.h"

namespace tilecast::python {
namespace {

namespace py = pybind11;

template <py::object (*Get)(TensorObject&)>
PyObject* getter(PyObject* self, void* /*unused*/) {
  return guarded([&] { return Get(*reinterpret_cast<TensorObject*>(self)).release().ptr(); });
}

template <void (*Set)(TensorObject&, PyObject*)>
int setter(PyObject* self, PyObject* value, void* /*unused*/) {
  return guarded(-1, [&] {
    auto& object = *reinterpret_cast<TensorObject*>(self);
    Recording::current().before_change(object.tensor);
    Set(object, value ? value : Py_None);
    return 0;
  });
}

py::object name_or_none(std::string_view name) {
  return name.empty() ? py::object(py::none()) : to_text(name);
}

// A view's bytes are fixed by the tensor it was cut from, so its type may not outgrow them.
void change_type(TensorObject& self, const TensorType& type) {
  Tensor& tensor = self.tensor;
  if (tensor.is_view && (type.dtype != tensor.type.dtype || type.shape != tensor.type.shape ||
                         type.rank != tensor.type.rank)) {
    fail(ErrorKind::Usage, "the slice ", tensor.type, " cannot become ", type,
         "; slice or reshape its tensor instead");
  }
  self.lacks_dtype &= type.dtype == tensor.type.dtype;
  self.lacks_size &= type.shape == tensor.type.shape;
  self.lacks_format &= type.format == tensor.type.format;
  TensorType changed = type;
  if (tensor.is_view) changed.strides = tensor.type.strides;
  tensor.retype(changed);
}

py::object get_memory(TensorObject& self) { return name_or_none(name_of(self.tensor.type.memory)); }
py::object get_dtype(TensorObject& self) { return name_or_none(name_of(self.tensor.type.dtype)); }
py::object get_format(TensorObject& self) { return name_or_none(name_of(self.tensor.type.format)); }

void set_memory(TensorObject& self, PyObject* value) {
  TensorType type = self.tensor.type;
  type.memory = as_memory(value);
  if (type == self.tensor.type) return;
  if (self.tensor.uid != 0 || self.tensor.storage_owner || self.tensor.has_views) {
    fail(ErrorKind::Usage, self.tensor.type, " is in use, so it cannot move to ", type.memory,
         "; load it into a new Tensor");
  }
  self.tensor.retype(type);
  self.tensor.ready = self.tensor.is_inited || type.memory == Memory::GM;
}

void set_dtype(TensorObject& self, PyObject* value) {
  TensorType type = self.tensor.type;
  type.dtype = is_given(value) ? as_dtype(value) : DType::Unset;
  change_type(self, type);
}

void set_format(TensorObject& self, PyObject* value) {
  TensorType type = self.tensor.type;
  type.format = is_given(value) ? as_format(value) : Format::Unset;
  change_type(self, type);
}

py::tuple tuple_of(const Extents& values, std::size_t rank) {
  py::tuple tuple(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) tuple[axis] = py::int_(values[axis]);
  return tuple;
}

py::object get_shape(TensorObject& self) {
  const TensorType& type = self.tensor.type;
  return type.rank == 0 ? py::object(py::none()) : tuple_of(type.shape, type.rank);
}

py::object get_strides(TensorObject& self) {
  return tuple_of(self.tensor.type.strides, self.tensor.type.rank);
}

// msKPP's scripts may edit the list in place, so it writes back to its tensor.
py::object get_size(TensorObject& self) {
  if (self.tensor.type.rank == 0) return py::none();
  static const py::handle size_list =
      py::object(py::module_::import("tilecast._record.size_list").attr("SizeList")).release();
  py::object size = size_list(get_shape(self));
  size.attr("tensor") = py::handle(self.object());
  return size;
}

void set_size(TensorObject& self, PyObject* value) {
  const TensorType& old = self.tensor.type;
  TensorType type{.memory = old.memory, .dtype = old.dtype, .format = old.format};
  if (is_given(value)) read_shape(value, "Tensor", "size", type);
  change_type(self, type);
}

py::object get_is_inited(TensorObject& self) { return py::bool_(self.tensor.is_inited); }

py::object get_valid(TensorObject& self) {
  const Tensor& owner = self.tensor.owner();
  return py::bool_(owner.ready ||
                   (owner.written_in != 0 && owner.written_in != Recording::current().serial()));
}

void set_valid(TensorObject& self, PyObject* value) {
  Recording::current().set_ready(self.tensor, as_bool(value, "Tensor", "valid"));
}

void set_is_inited(TensorObject& self, PyObject* value) {
  self.tensor.is_inited = as_bool(value, "Tensor", "is_inited");
  if (self.tensor.is_inited) set_valid(self, value);
}

py::object get_tag(TensorObject& self) { return py::int_(self.tensor.tag); }
void set_tag(TensorObject& self, PyObject* value) {
  self.tensor.tag = as_integer(value, "Tensor", "tensor_value");
}

py::object get_parent(TensorObject& self) {
  return py::reinterpret_borrow<py::object>(self.tensor.is_view ? self.parent : Py_None);
}

py::object get_transposed(TensorObject& self) {
  return py::reinterpret_steal<py::object>(
      new_view(self, self.tensor.type.transposed(), self.tensor.offset)->object());
}

py::object get_l2(TensorObject& self) { return py::int_(index_of(self.tensor.owner().l2)); }

py::object get_layout(TensorObject& self) {
  Tensor& tensor = self.tensor;
  return py::make_tuple(py::handle(TensorObject::holding(tensor.owner()).object()), tensor.offset,
                        tuple_of(tensor.type.strides, tensor.type.rank));
}

void set_values(TensorObject& self, PyObject* value) {
  self.values_storage = kNone;
  Py_XSETREF(self.values, is_given(value) ? Py_NewRef(value) : nullptr);
}

}  // namespace

PyGetSetDef* tensor_properties() {
  static auto properties = std::to_array<PyGetSetDef>({
      {"mem_type", getter<get_memory>, setter<set_memory>},
      {"dtype", getter<get_dtype>, setter<set_dtype>},
      {"size", getter<get_size>, setter<set_size>},
      {"shape", getter<get_shape>},
      {"strides", getter<get_strides>},
      {"format", getter<get_format>, setter<set_format>},
      {"is_inited", getter<get_is_inited>, setter<set_is_inited>},
      {"valid", getter<get_valid>, setter<set_valid>},
      {"tensor_value", getter<get_tag>, setter<set_tag>},
      {"father_tensor", getter<get_parent>},
      {"T", getter<get_transposed>},
      {"_layout", getter<get_layout>, nullptr, "The storage's owner, the offset and the strides."},
      {"_l2", getter<get_l2>, nullptr, "The L2Policy of its storage."},
      {"_values", getter<values_of>, setter<set_values>},
      {},
  });
  for (PyGetSetDef& property : properties) {
    if (property.name && !property.doc)
      property.doc = docstring_of(concat("Tensor.", property.name));
  }
  return properties.data();
}

}  // namespace tilecast::python
