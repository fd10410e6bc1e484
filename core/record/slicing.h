// Views of a tensor, for every front end.
#pragma once

#include <algorithm>
#include <optional>

#include "core/record/tensor.h"

namespace tilecast {

// Bounds follow Python's rules: negative ones count from the end, and all are clipped.
struct Slice {
  std::optional<std::int64_t> start;
  std::optional<std::int64_t> stop;
  std::int64_t step = 1;
};

// Cuts one axis after another. It writes the view in place, because slicing is in every inner loop.
class Slicer {
 public:
  // `view` must be as new.
  Slicer(const Tensor& whole, Tensor& view, std::size_t indices)
      : whole_(&whole.type), view_(&view) {
    if (whole_->rank == 0 || indices > whole_->rank) refuse_indices(indices);
    view.type.memory = whole_->memory;
    view.type.dtype = whole_->dtype;
    view.type.format = whole_->format;
    view.offset = whole.offset;
  }

  void take(const Slice& slice) {
    const std::int64_t size = whole_->shape[axis_];
    const std::int64_t step = std::clamp(slice.step, -kMaxElements, kMaxElements);
    if (step == 0) fail(ErrorKind::Usage, "slicing: the step is 0");
    const std::int64_t first = step > 0 ? 0 : -1;
    const auto place = [&](std::optional<std::int64_t> bound, bool is_low_end) {
      if (!bound) return is_low_end ? first : first + size;
      return std::clamp(*bound < 0 ? *bound + size : *bound, first, first + size);
    };
    const std::int64_t start = place(slice.start, step > 0);
    const std::int64_t stop = place(slice.stop, step < 0);
    const std::int64_t span = std::max<std::int64_t>(step > 0 ? stop - start : start - stop, 0);
    const std::int64_t length = step == 1 ? span : ceil_div(span, std::abs(step));
    if (length > 0) view_->offset += start * whole_->strides[axis_];
    keep_axis(length, step);
  }

  void take(std::int64_t position) {
    if (position < 0 || position >= whole_->shape[axis_]) refuse_position(position);
    view_->offset += position * whole_->strides[axis_++];
  }

  // Keeps the axes that are left.
  void finish() {
    while (axis_ < whole_->rank) keep_axis(whole_->shape[axis_], 1);
    if (view_->type.rank == 0) refuse_scalar();
    view_->type.per_row = view_->type.rank == whole_->rank ? whole_->per_row : 0;
  }

 private:
  void keep_axis(std::int64_t length, std::int64_t step) {
    TensorType& type = view_->type;
    type.shape[type.rank] = length;
    type.strides[type.rank++] = whole_->strides[axis_++] * (length > 1 ? step : 1);
  }
  [[noreturn]] void refuse_indices(std::size_t indices) const;
  [[noreturn]] void refuse_position(std::int64_t position) const;
  [[noreturn]] void refuse_scalar() const;

  const TensorType* whole_;
  Tensor* view_;
  int axis_ = 0;
};

// Makes `view` share the storage of `parent`, which must outlive it.
inline void attach_view(Tensor& view, Tensor& parent) {
  view.is_view = true;
  view.queue_turn = parent.queue_turn;
  view.is_inited = parent.is_inited;
  view.storage_owner = &parent.owner();
  view.whole = parent.is_view ? parent.whole : &parent;
  parent.has_views = true;
}

// The type of a view of the same elements, with the shape of `sized`.
TensorType reshaped(const TensorType& type, const TensorType& sized);

// A view's type, and where it starts in elements of that type.
struct Cut {
  TensorType type;
  std::int64_t offset = 0;
};

// The same bytes as another dtype. The last axis grows or shrinks.
Cut reinterpreted(const Tensor& tensor, DType dtype);

// One element: by an index for each axis, or by one that counts in row-major order.
Cut element_of(const Tensor& tensor, std::span<const std::int64_t> index,
               std::string_view function);

}  // namespace tilecast
