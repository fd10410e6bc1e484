// Making, freeing and copying tensors, and their rarely called methods.
#include "python/bindings/tensor_object.h"

#include <cstring>
#include <new>

#include "core/record/slicing.h"
#include "python/bindings/arguments.h"
#include "python/bindings/docstrings.h"
#include "python/bindings/errors.h"
#include "python/bindings/recording.h"

namespace tilecast::python {

namespace py = pybind11;

PyTypeObject tensor_type = {PyVarObject_HEAD_INIT(nullptr, 0)};

namespace {

TensorObject& self_of(PyObject* self) { return *reinterpret_cast<TensorObject*>(self); }

// Scripts make and drop a tensor or two for each instruction. Reusing them skips the allocator.
struct SpareTensors {
  std::array<TensorObject*, 64> objects{};
  std::size_t count = 0;
} spares;

void initialise(TensorObject& object) {
  new (&object.tensor) Tensor;
  object.lacks_dtype = object.lacks_size = object.lacks_format = object.was_changed_in_isolation =
      false;
  object.known_since = Recording::latest_serial;
  object.parent = object.values = object.attributes = object.weak_references = nullptr;
  object.values_storage = kNone;
}

L2Policy as_l2_policy(PyObject* value, Memory memory) {
  const std::string name = lower_case(as_text(value, "Tensor", "l2"));
  if (memory != Memory::GM) fail(ErrorKind::Usage, "Tensor: l2 is for tensors in GM, not ", memory);
  if (name == "warm") return L2Policy::Warm;
  if (name == "cold") return L2Policy::Cold;
  if (name == "bypass") return L2Policy::Bypass;
  fail(ErrorKind::Usage, "Tensor: l2 is '", name, "' but must be \"warm\", \"cold\" or \"bypass\"");
}

std::int64_t as_address(PyObject* value, Memory memory) {
  const std::int64_t address = as_integer(value, "Tensor", "address");
  if (memory == Memory::GM || memory == Memory::VEC) {
    fail(ErrorKind::Usage, "Tensor: address is for tensors in an on-chip buffer, not ", memory);
  }
  if (address < 0 || address > kMaxOperandElements) {
    fail(ErrorKind::Usage, "Tensor: address is ", address, " but must be from 0 to ",
         kMaxOperandElements);
  }
  return address;
}

void configure(Tensor& tensor, PyObject* const* values, std::size_t count, PyObject* keywords) {
  static const Signature signature(
      "Tensor", {"mem_type", "dtype", "size", "format", "is_inited", "address", "l2"}, 1, 5);
  const auto [memory, dtype, size, format, is_inited, address, l2] =
      signature.parse<7>(values, PyVectorcall_NARGS(count), keywords);
  TensorType& type = tensor.type;
  type.memory = as_memory(memory);
  if (is_given(dtype)) type.dtype = as_dtype(dtype);
  if (is_given(size)) read_shape(size, "Tensor", "size", type);
  if (is_given(format)) type.format = as_format(format);
  TensorObject& object = TensorObject::holding(tensor);
  object.lacks_dtype = !is_given(dtype);
  object.lacks_size = !is_given(size);
  object.lacks_format = !is_given(format);
  tensor.is_inited = is_inited && as_bool(is_inited, "Tensor", "is_inited");
  tensor.ready = tensor.is_inited || type.memory == Memory::GM;
  if (is_given(address)) tensor.address = as_address(address, type.memory);
  if (is_given(l2)) tensor.l2 = as_l2_policy(l2, type.memory);
  if (type.memory != Memory::GM) {
    Recording& recording = Recording::current();
    tensor.site = recording.current_site();
    tensor.site_serial = recording.serial();
  }
}

PyObject* construct(PyObject* /*type*/, PyObject* const* values, std::size_t count,
                    PyObject* keywords) {
  return guarded([&] {
    auto object = py::reinterpret_steal<py::object>(new_tensor()->object());
    configure(self_of(object.ptr()).tensor, values, count, keywords);
    return object.release().ptr();
  });
}

// Subclasses come through these two.
PyObject* allocate(PyTypeObject* type, PyObject* /*arguments*/, PyObject* /*keywords*/) {
  PyObject* self = type->tp_alloc(type, 0);
  if (self) initialise(self_of(self));
  return self;
}

int initialise_subclass(PyObject* self, PyObject* arguments, PyObject* keywords) {
  const vectorcallfunc run = [](PyObject* object, PyObject* const* values, std::size_t count,
                                PyObject* names) {
    return guarded([&] {
      Tensor& tensor = self_of(object).tensor;
      if (tensor.uid != 0 || tensor.storage_owner)
        fail(ErrorKind::Usage, "Tensor: a tensor in use cannot be made again");
      tensor.retype({});
      configure(tensor, values, count, names);
      return Py_NewRef(Py_None);
    });
  };
  const auto result =
      py::reinterpret_steal<py::object>(call_with_tuple(run, self, arguments, keywords));
  return result ? 0 : -1;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  const TensorObject& object = self_of(self);
  for (PyObject* held : {object.parent, object.values, object.attributes}) Py_VISIT(held);
  return 0;
}

// The parent stays: it is older, so it closes no cycle, and the tensor points into it.
int clear(PyObject* self) {
  Py_CLEAR(self_of(self).attributes);
  Py_CLEAR(self_of(self).values);
  return 0;
}

void deallocate(PyObject* self) {
  TensorObject& object = self_of(self);
  PyObject_GC_UnTrack(self);
  if (object.weak_references) PyObject_ClearWeakRefs(self);
  clear(self);
  // A loop, since a view of a view of a view... may be deeper than the stack.
  for (PyObject* parent = object.parent; parent;) {
    PyObject* next =
        Py_REFCNT(parent) == 1 ? std::exchange(self_of(parent).parent, nullptr) : nullptr;
    Py_DECREF(parent);
    parent = next;
  }
  if (Py_IS_TYPE(self, &tensor_type) && spares.count < spares.objects.size()) {
    spares.objects[spares.count++] = &object;
  } else {
    Py_TYPE(self)->tp_free(self);
  }
}

PyObject* describe(PyObject* self) {
  return guarded([&] { return to_text(concat(self_of(self).tensor.type)).release().ptr(); });
}

PyObject* is_valid(PyObject* self, PyObject* /*unused*/) {
  return PyObject_GetAttrString(self, "valid");
}

PyObject* is_complete(PyObject* self, PyObject* /*unused*/) {
  return PyBool_FromLong(self_of(self).tensor.type.is_complete() ? 1 : 0);
}

template <bool Ready>
PyObject* set_ready(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] {
    Recording& recording = Recording::current();
    recording.before_change(self_of(self).tensor);
    recording.set_ready(self_of(self).tensor, Ready);
    return Py_NewRef(Py_None);
  });
}

PyObject* reshape(PyObject* self, PyObject* shape) {
  return guarded([&] {
    const Tensor& tensor = self_of(self).tensor;
    TensorType sized;
    read_shape(shape, "reshape", "size", sized);
    return new_view(self_of(self), reshaped(tensor.type, sized), tensor.offset)->object();
  });
}

PyObject* view_as(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* keywords) {
  return guarded([&] {
    static const Signature signature("view", {"dtype"}, 1, 1);
    const auto [dtype] = signature.parse<1>(values, count, keywords);
    const Cut cut = reinterpreted(self_of(self).tensor, as_dtype(dtype));
    return new_view(self_of(self), cut.type, cut.offset)->object();
  });
}

void give_type(TensorObject& object, const TensorType& type) {
  object.tensor.type = type;
  if (type.memory == Memory::SCALAR) Py_SET_TYPE(object.object(), &scalar_type);
}

PyObject* call_values(const char* function, PyObject* argument) {
  return guarded([&] {
    return py::module_::import("tilecast._values.tensors")
        .attr(function)(py::handle(argument))
        .release()
        .ptr();
  });
}
PyObject* to_numpy(PyObject* self, PyObject* /*unused*/) { return call_values("to_numpy", self); }
PyObject* from_numpy(PyObject* /*unused*/, PyObject* array) {
  return call_values("from_numpy", array);
}

// What a copy keeps: all but values, and its place in any recording.
struct Saved {
  TensorType type;
  std::int64_t offset;
  bool is_view, is_inited, ready;
  L2Policy l2;
  std::int64_t address, tag;
};

PyObject* reduce(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] {
    Tensor& tensor = self_of(self).tensor;
    const Saved saved{tensor.type,  tensor.offset, tensor.is_view, tensor.is_inited,
                      tensor.ready, tensor.l2,     tensor.address, tensor.tag};
    const py::handle owner =
        tensor.storage_owner ? TensorObject::holding(*tensor.storage_owner).object() : Py_None;
    const py::bytes state(reinterpret_cast<const char*>(&saved), sizeof saved);
    return py::make_tuple(py::module_::import("tilecast._core").attr("restore_tensor"),
                          py::make_tuple(state, owner))
        .release()
        .ptr();
  });
}

PyObject* restore(PyObject* /*module*/, PyObject* arguments) {
  return guarded([&] {
    const auto [state, owner] = py::handle(arguments).cast<std::pair<std::string, py::object>>();
    if (state.size() != sizeof(Saved))
      fail(ErrorKind::Usage, "this tensor was pickled by another release of tilecast");
    Saved saved{};
    std::memcpy(&saved, state.data(), sizeof saved);
    TensorObject* object = owner.is_none() ? new_tensor(saved.type)
                                           : new_view(*as_tensor(owner.ptr(), "pickle", "owner"),
                                                      saved.type, saved.offset);
    Tensor& tensor = object->tensor;
    tensor.is_view = saved.is_view;
    tensor.is_inited = saved.is_inited;
    tensor.ready = saved.ready;
    tensor.l2 = saved.l2;
    tensor.address = saved.address;
    tensor.tag = saved.tag;
    return object->object();
  });
}

// A Queue's buffer, under the type of a tensor that was just made.
void place_in_buffer(py::handle tensor, py::handle buffer) {
  TensorObject& object = *as_tensor(tensor.ptr(), "Queue", "the tensor");
  object.tensor.storage_owner = &as_tensor(buffer.ptr(), "Queue", "the buffer")->tensor;
  object.tensor.queue_turn = ++object.tensor.storage_owner->queue_turn;
  Py_XSETREF(object.parent, Py_NewRef(buffer.ptr()));
}

void join_queue(py::handle buffer, std::uint64_t queue, SiteId site) {
  Tensor& tensor = as_tensor(buffer.ptr(), "Queue", "the buffer")->tensor;
  tensor.queue = queue;
  tensor.site = site;
}

}  // namespace

TensorObject* as_tensor(PyObject* object, std::string_view function, std::string_view name) {
  if (TensorObject* tensor = tensor_or_null(object)) return tensor;
  const bool is_result = PyTuple_Check(object) && PyTuple_GET_SIZE(object) == 1 &&
                         tensor_or_null(PyTuple_GET_ITEM(object, 0));
  if (is_result) reject(object, function, name, "a Tensor (take [0] of an instruction's result)");
  reject(object, function, name,
         PyCallable_Check(object) != 0 ? "a Tensor (an instruction gives one as op(...)()[0])"
                                       : "a Tensor");
}

TensorObject* new_tensor() {
  TensorObject* object = nullptr;
  if (spares.count > 0) {
    object = spares.objects[--spares.count];
    PyObject_Init(object->object(), &tensor_type);
  } else {
    object = PyObject_GC_New(TensorObject, &tensor_type);
    if (!object) throw py::error_already_set();
  }
  initialise(*object);
  PyObject_GC_Track(object);
  return object;
}

TensorObject* new_tensor(const TensorType& type) {
  TensorObject* object = new_tensor();
  give_type(*object, type);
  return object;
}

TensorObject* new_view(TensorObject& parent) {
  TensorObject* view = new_tensor();
  attach_view(view->tensor, parent.tensor);
  view->parent = Py_NewRef(parent.object());
  return view;
}

TensorObject* new_view(TensorObject& parent, const TensorType& type, std::int64_t offset) {
  TensorObject* view = new_view(parent);
  give_type(*view, type);
  view->tensor.offset = offset;
  return view;
}

py::object values_of(TensorObject& tensor) {
  if (!tensor.values) return py::none();
  auto values = py::reinterpret_borrow<py::object>(tensor.values);
  if (tensor.values_storage == kNone) return values;
  return py::make_tuple(values, tensor.values_storage);
}

void bind_tensor(py::module_& module) {
  static auto methods = std::to_array<PyMethodDef>({
      {"load", as_method(load_tensor), METH_FASTCALL | METH_KEYWORDS},
      {"is_valid", is_valid, METH_NOARGS},
      {"set_valid", set_ready<true>, METH_NOARGS},
      {"set_invalid", set_ready<false>, METH_NOARGS},
      {"is_complete", is_complete, METH_NOARGS},
      {"reshape", reshape, METH_O},
      {"view", as_method(view_as), METH_FASTCALL | METH_KEYWORDS},
      {"get_value", as_method(get_value), METH_FASTCALL | METH_KEYWORDS},
      {"set_value", as_method(set_value), METH_FASTCALL | METH_KEYWORDS},
      {"numpy", to_numpy, METH_NOARGS},
      {"from_numpy", from_numpy, METH_O | METH_STATIC},
      {"__reduce__", reduce, METH_NOARGS, nullptr},
      {},
  });
  add_docstrings(methods, "Tensor.");
  static auto functions =
      std::to_array<PyMethodDef>({{"restore_tensor", restore, METH_VARARGS, nullptr}, {}});
  static PyMappingMethods mapping{.mp_subscript = slice_tensor};

  PyTypeObject& type = tensor_type;
  type.tp_name = "tilecast.Tensor";
  type.tp_doc = docstring_of("Tensor");
  type.tp_basicsize = sizeof(TensorObject);
  type.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC;
  type.tp_traverse = traverse;
  type.tp_clear = clear;
  type.tp_dictoffset = offsetof(TensorObject, attributes);
  type.tp_weaklistoffset = offsetof(TensorObject, weak_references);
  type.tp_vectorcall = construct;
  type.tp_new = allocate;
  type.tp_init = initialise_subclass;
  type.tp_dealloc = deallocate;
  type.tp_repr = describe;
  type.tp_as_mapping = &mapping;
  type.tp_methods = methods.data();
  type.tp_getset = tensor_properties();
  if (PyType_Ready(&type) < 0 || PyModule_AddFunctions(module.ptr(), functions.data()) < 0)
    throw py::error_already_set();
  ready_scalar_type();
  module.add_object("Tensor", reinterpret_cast<PyObject*>(&type));
  module.def("place_in_buffer", &place_in_buffer);
  module.def("join_queue", &join_queue);
}

}  // namespace tilecast::python
