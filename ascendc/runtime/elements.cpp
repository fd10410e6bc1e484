#include "ascendc/runtime/elements.h"

#include <cstring>

#include "isa/error.h"

namespace tilecast::ascendc {
namespace {

std::int64_t offset_of(const abi::Axis& axis, std::int64_t index) {
  if (axis.inner == 0) return index * axis.stride;
  return (index / axis.inner * axis.stride) + (index % axis.inner * axis.inner_stride);
}

template <typename Word>
void copy_words(void* to, std::int64_t to_step, const void* from, std::int64_t from_step,
                std::int64_t count) {
  constexpr std::int64_t kBytes = sizeof(Word);
  for (std::int64_t i = 0; i < count; ++i) {
    std::memcpy(static_cast<char*>(to) + (i * to_step * kBytes),
                static_cast<const char*>(from) + (i * from_step * kBytes), kBytes);
  }
}

void copy_run(std::int64_t bytes, void* to, std::int64_t to_step, const void* from,
              std::int64_t from_step, std::int64_t count) {
  if (to_step == 1 && from_step == 1) {
    std::memcpy(to, from, count * bytes);
    return;
  }
  auto* copy = &copy_words<std::uint8_t>;
  if (bytes == 2) copy = &copy_words<std::uint16_t>;
  if (bytes == 4) copy = &copy_words<std::uint32_t>;
  if (bytes == 8) copy = &copy_words<std::uint64_t>;
  copy(to, to_step, from, from_step, count);
}

}  // namespace

Layout::Layout(const abi::View& view)
    : kind_{.memory = static_cast<Memory>(view.memory),
            .dtype = static_cast<DType>(view.dtype),
            .format = static_cast<Format>(view.format)},
      rank_(view.rank) {
  std::copy_n(std::begin(view.axes), rank_, axes_.begin());
  for (abi::Axis& axis : axes_) {
    if (axis.count < 0) fail(ErrorKind::Usage, "this instruction has a count of ", axis.count);
    const bool is_even = axis.stride == std::int64_t{axis.inner} * axis.inner_stride;
    if (axis.inner != 0 && is_even && !is_fractal(kind_.format))
      axis = {.count = axis.count, .stride = axis.inner_stride};
  }
}

Layout::Layout(const TensorType& type)
    : kind_{.memory = type.memory, .dtype = type.dtype, .format = type.format}, rank_(type.rank) {
  for (int axis = 0; axis < rank_; ++axis) axes_[axis] = {type.shape[axis], type.strides[axis]};
}

bool Layout::has_fractals() const {
  return std::ranges::any_of(axes_, [](const abi::Axis& axis) { return axis.inner != 0; });
}

std::int64_t Layout::elements() const {
  std::int64_t count = 1;
  for (int axis = 0; axis < rank_; ++axis) count *= axes_[axis].count;
  return count;
}

TensorType Layout::logical_type() const {
  Extents shape{};
  for (int axis = 0; axis < rank_; ++axis) shape[axis] = axes_[axis].count;
  TensorType type = kind_;
  type.set_shape(std::span(shape).first(rank_));
  if (has_fractals()) return type;
  for (int axis = 0; axis < rank_; ++axis) type.strides[axis] = axes_[axis].stride;
  return type;
}

TensorType Layout::physical_type() const {
  Layout whole(kind_);
  whole.kind_.format = Format::ND;
  const auto add = [&](std::int64_t count, std::int64_t stride) {
    if (count == 1 && whole.rank_ > 0) return;
    if (whole.rank_ == kMaxRank) fail(ErrorKind::Limit, "an operand has over ", kMaxRank, " axes");
    whole.axes_[whole.rank_++] = {count, stride};
  };
  for (int index = 0; index < rank_; ++index) {
    const abi::Axis& axis = axes_[index];
    add(axis.inner == 0 ? axis.count : ceil_div(axis.count, axis.inner), axis.stride);
    if (axis.inner != 0) add(axis.inner, axis.inner_stride);
  }
  return whole.logical_type();
}

// Calls visit(offset, step, count) for each stretch of the last axis with one step.
template <typename Visit>
// NOLINTNEXTLINE(misc-no-recursion): as deep as there are axes
void Layout::for_each_run(int axis, std::int64_t offset, Visit& visit) const {
  const abi::Axis& own = axes_[axis];
  if (axis + 1 < rank_) {
    for (std::int64_t i = 0; i < own.count; ++i)
      for_each_run(axis + 1, offset + offset_of(own, i), visit);
  } else if (own.inner == 0) {
    visit(offset, own.stride, own.count);
  } else {
    for (std::int64_t i = 0; i < own.count; i += own.inner, offset += own.stride)
      visit(offset, own.inner_stride, std::min<std::int64_t>(own.inner, own.count - i));
  }
}

Array Layout::read(const std::uint8_t* address) const {
  Array values(kind_.dtype, elements());
  const std::int64_t bytes = item_bytes(kind_.dtype);
  std::int64_t done = 0;
  auto visit = [&](std::int64_t offset, std::int64_t step, std::int64_t count) {
    if (kind_.dtype != DType::INT4) {
      copy_run(bytes, values.at(done), 1, address + (offset * bytes), step, count);
    } else {
      for (std::int64_t i = 0, at = offset; i < count; ++i, at += step)
        values.as<std::uint8_t>()[done + i] = (address[at / 2] >> (at % 2 * 4)) & 0xFU;
    }
    done += count;
  };
  for_each_run(0, 0, visit);
  return values;
}

void Layout::write(std::uint8_t* address, const Array& values) const {
  const std::int64_t bytes = item_bytes(kind_.dtype);
  std::int64_t done = 0;
  auto visit = [&](std::int64_t offset, std::int64_t step, std::int64_t count) {
    if (kind_.dtype != DType::INT4) {
      copy_run(bytes, address + (offset * bytes), step, values.at(done), 1, count);
    } else {
      for (std::int64_t i = 0, at = offset; i < count; ++i, at += step) {
        const unsigned shift = at % 2 * 4;
        const unsigned half = values.as<std::uint8_t>()[done + i] & 0xFU;
        address[at / 2] =
            static_cast<std::uint8_t>((address[at / 2] & ~(0xFU << shift)) | (half << shift));
      }
    }
    done += count;
  };
  for_each_run(0, 0, visit);
}

}  // namespace tilecast::ascendc
