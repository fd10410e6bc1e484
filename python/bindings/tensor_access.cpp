// The two tensor operations in every inner loop: slicing and load.
#include <algorithm>

#include "python/bindings/arguments.h"
#include "python/bindings/errors.h"
#include "python/bindings/recording.h"
#include "python/bindings/tensor_object.h"

namespace tilecast::python {
namespace {

class Slicer {
 public:
  explicit Slicer(const Tensor& tensor)
      : whole_(tensor.type),
        view_{.memory = whole_.memory, .dtype = whole_.dtype, .format = whole_.format},
        offset_(tensor.offset) {}

  void apply(std::span<PyObject* const> indices) {
    if (whole_.rank == 0) {
      fail(ErrorKind::Usage, whole_,
           " cannot be sliced before its size is known; load it first, or give it to Tensor()");
    }
    if (indices.size() > whole_.rank) {
      fail(ErrorKind::Index, indices.size(), " indices are too many for ", whole_, ", which has ",
           int{whole_.rank}, " dimensions");
    }
    for (PyObject* index : indices) {
      if (PySlice_Check(index)) {
        take_slice(index);
      } else {
        take_one(index);
      }
    }
    while (axis_ < whole_.rank) keep_axis(whole_.shape[axis_], 1);
    if (view_.rank == 0)
      fail(ErrorKind::Index, "the index removes every dimension of ", whole_,
           "; write i:i + 1 for the last");
    view_.per_row = view_.rank == whole_.rank ? whole_.per_row : 0;
  }

  [[nodiscard]] const TensorType& view() const { return view_; }
  [[nodiscard]] std::uint32_t offset() const { return static_cast<std::uint32_t>(offset_); }

 private:
  void keep_axis(std::int64_t length, std::int64_t step) {
    view_.shape[view_.rank] = static_cast<std::int32_t>(length);
    view_.strides[view_.rank++] =
        static_cast<std::int32_t>(whole_.strides[axis_++] * (length > 1 ? step : 1));
  }

  void take_slice(PyObject* index) {
    const auto& slice = *reinterpret_cast<PySliceObject*>(index);
    const auto bound = [](PyObject* value, Py_ssize_t fallback) -> Py_ssize_t {
      if (value == Py_None) return fallback;
      if (!PyLong_CheckExact(value) && !PyIndex_Check(value))
        reject(value, "slicing", "each bound", "an integer");
      Py_ssize_t result = PyLong_CheckExact(value) ? PyLong_AsSsize_t(value) : -1;
      if (result == -1) {  // perhaps too large, which clips
        PyErr_Clear();
        result = PyNumber_AsSsize_t(value, nullptr);
        if (result == -1 && PyErr_Occurred()) throw pybind11::error_already_set();
      }
      return result;
    };
    const Py_ssize_t step = std::max(bound(slice.step, 1), -PY_SSIZE_T_MAX);
    if (step == 0) fail(ErrorKind::Usage, "slicing: the step is 0");
    Py_ssize_t start = bound(slice.start, step < 0 ? PY_SSIZE_T_MAX : 0);
    Py_ssize_t stop = bound(slice.stop, step < 0 ? PY_SSIZE_T_MIN : PY_SSIZE_T_MAX);
    const Py_ssize_t length = PySlice_AdjustIndices(whole_.shape[axis_], &start, &stop, step);
    if (length > 0) offset_ += start * whole_.strides[axis_];
    keep_axis(length, step);
  }

  void take_one(PyObject* index) {
    if (!PyIndex_Check(index)) reject(index, "slicing", "each index", "a slice or an integer");
    const std::int64_t position = as_integer(index, "slicing", "each index");
    if (position < 0 || position >= whole_.shape[axis_]) {
      fail(ErrorKind::Index, "the index ", position, " is outside dimension ", axis_, " of ",
           whole_, "; it must be from 0 to ", whole_.shape[axis_] - 1);
    }
    offset_ += position * whole_.strides[axis_++];
  }

  const TensorType& whole_;
  TensorType view_;
  std::int64_t offset_;
  int axis_ = 0;
};

}  // namespace

PyObject* slice_tensor(PyObject* self, PyObject* index) {
  return guarded([&] {
    TensorObject& parent = *reinterpret_cast<TensorObject*>(self);
    Slicer slicer(parent.tensor);
    if (PyTuple_Check(index)) {
      slicer.apply(
          {PySequence_Fast_ITEMS(index), static_cast<std::size_t>(PyTuple_GET_SIZE(index))});
    } else {
      slicer.apply({&index, 1});
    }
    return new_view(parent, slicer.view(), slicer.offset())->object();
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
          "load", {"tensor", "repeat", "set_value", "expect_value", "atomic_add", "scale", "relu"},
          1, 4);
      const auto [source, repeat, set_value, expect_value, atomic_add, scale, relu, unused] =
          signature.parse(values, count, keywords);
      Attributes& attributes = call.attributes;
      call.x = &as_tensor(source, "load", "tensor")->tensor;
      if (repeat) attributes.count = as_integer(repeat, "load", "repeat");
      if (attributes.count < 1)
        fail(ErrorKind::Usage, "load: repeat is ", attributes.count, "; the least is 1");
      if (set_value) set_tag = as_integer(set_value, "load", "set_value");
      if (expect_value) expected_tag = as_integer(expect_value, "load", "expect_value");
      attributes.atomic_add = atomic_add && as_bool(atomic_add, "load", "atomic_add");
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
    const bool is_recorded = !recording.record(call).is_empty && recording.is_recording();
    if (is_recorded && (set_tag != kNoTag || expected_tag != kNoTag))
      recording.tag_last(set_tag, expected_tag);
    if (set_tag != kNoTag) call.out->tag = set_tag;
    recording.warn_if_outside();
    return Py_NewRef(Py_None);
  });
}

}  // namespace tilecast::python
