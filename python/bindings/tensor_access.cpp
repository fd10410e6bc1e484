// The two tensor operations in every inner loop: slicing and load.
#include "core/record/slicing.h"
#include "python/bindings/arguments.h"
#include "python/bindings/errors.h"
#include "python/bindings/recording.h"
#include "python/bindings/tensor_object.h"

namespace tilecast::python {
namespace {

std::optional<std::int64_t> as_bound(PyObject* value) {
  if (value == Py_None) return std::nullopt;
  if (!PyLong_CheckExact(value) && !PyIndex_Check(value))
    reject(value, "slicing", "each bound", "an integer");
  Py_ssize_t result = PyLong_CheckExact(value) ? PyLong_AsSsize_t(value) : -1;
  if (result == -1) {  // perhaps too large, which clips
    PyErr_Clear();
    result = PyNumber_AsSsize_t(value, nullptr);
    if (result == -1 && PyErr_Occurred()) throw pybind11::error_already_set();
  }
  return result;
}

void take(Slicer& slicer, PyObject* index) {
  if (PySlice_Check(index)) {
    const auto& slice = *reinterpret_cast<PySliceObject*>(index);
    slicer.take(
        Slice{as_bound(slice.start), as_bound(slice.stop), as_bound(slice.step).value_or(1)});
    return;
  }
  if (!PyIndex_Check(index)) reject(index, "slicing", "each index", "a slice or an integer");
  slicer.take(as_integer(index, "slicing", "each index"));
}

// The choices are the enum's values from 1 on.
template <typename Enum>
Enum as_choice(PyObject* value, std::string_view name,
               std::initializer_list<std::string_view> choices) {
  const std::string text = lower_case(as_text(value, "load", name));
  const auto* found = std::ranges::find(choices, text);
  if (found != choices.end()) return static_cast<Enum>(found - choices.begin() + 1);
  std::string list;
  for (const std::string_view choice : choices) append_item(list, choice);
  fail(ErrorKind::Usage, "load: ", name, " is '", text, "' but must be one of ", list);
}

}  // namespace

PyObject* slice_tensor(PyObject* self, PyObject* index) {
  return guarded([&] {
    TensorObject& parent = *reinterpret_cast<TensorObject*>(self);
    std::span<PyObject* const> indices(&index, 1);
    if (PyTuple_Check(index))
      indices = {PySequence_Fast_ITEMS(index), static_cast<std::size_t>(PyTuple_GET_SIZE(index))};
    TensorObject* view = new_view(parent);
    auto owned = pybind11::reinterpret_steal<pybind11::object>(view->object());
    Slicer slicer(parent.tensor, view->tensor, indices.size());
    for (PyObject* each : indices) take(slicer, each);
    slicer.finish();
    return owned.release().ptr();
  });
}

PyObject* load_tensor(PyObject* self, PyObject* const* values, Py_ssize_t count,
                      PyObject* keywords) {
  return guarded([&] {
    Call call{.out = &reinterpret_cast<TensorObject*>(self)->tensor};
    call.attributes.count = 1;
    std::int64_t set_tag = kNoTag;
    std::int64_t expected_tag = kNoTag;
    if (count == 1 && !keywords) {
      call.x = &as_tensor(values[0], "load", "tensor")->tensor;
    } else {
      static const Signature signature(
          "load",
          {"tensor", "repeat", "set_value", "expect_value", "atomic_add", "scale", "relu", "atomic",
           "pad", "compact", "split"},
          1, 4);
      const auto [source, repeat, set_value, expect_value, atomic_add, scale, relu, atomic, pad,
                  compact, split] = signature.parse<11>(values, count, keywords);
      Attributes& attributes = call.attributes;
      call.x = &as_tensor(source, "load", "tensor")->tensor;
      if (repeat) attributes.count = as_integer(repeat, "load", "repeat");
      if (attributes.count < 1)
        fail(ErrorKind::Usage, "load: repeat is ", attributes.count, "; the least is 1");
      if (set_value) set_tag = as_integer(set_value, "load", "set_value");
      if (expect_value) expected_tag = as_integer(expect_value, "load", "expect_value");
      if (atomic_add && as_bool(atomic_add, "load", "atomic_add")) attributes.atomic = Atomic::Add;
      if (is_given(atomic)) {
        if (attributes.is_atomic())
          fail(ErrorKind::Usage, "load: give atomic or atomic_add=True, not both");
        attributes.atomic = as_choice<Atomic>(atomic, "atomic", {"add", "max", "min"});
      }
      if (is_given(split)) attributes.split = as_choice<Split>(split, "split", {"rows", "columns"});
      attributes.packed = compact && as_bool(compact, "load", "compact");
      attributes.has_pad = is_given(pad);
      if (attributes.has_pad) attributes.scalar = as_number(pad, "load", "pad");
      attributes.relu = relu && as_bool(relu, "load", "relu");
      if (TensorObject* scales = is_given(scale) ? tensor_or_null(scale) : nullptr) {
        call.extra = &scales->tensor;
      } else if (is_given(scale)) {
        attributes.scalar = as_number(scale, "load", "scale");
        attributes.has_scalar = true;
      }
    }
    Recording& recording = Recording::current();
    call.site = recording.current_site();
    recording.before_change(*call.out);
    const bool is_recorded = !recording.record(call).is_empty && recording.is_recording();
    if (is_recorded && (set_tag != kNoTag || expected_tag != kNoTag))
      recording.tag_last(set_tag, expected_tag);
    if (set_tag != kNoTag) call.out->tag = set_tag;
    recording.warn_if_outside();
    return Py_NewRef(Py_None);
  });
}

}  // namespace tilecast::python
