// The elements of one operand, dense and in row-major order.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "isa/names.h"

namespace tilecast {

// An element narrower than a byte takes the low bits of a whole one.
constexpr std::int64_t item_bytes(DType dtype) { return std::max(bits_of(dtype) / 8, 1); }

class Array {
 public:
  Array() = default;
  // The elements start out undefined.
  Array(DType dtype, std::int64_t size)
      : dtype_(dtype), size_(size), bytes_(new std::byte[size * item_bytes(dtype)]) {}

  static Array zeros(DType dtype, std::int64_t size) {
    Array array(dtype, size);
    std::fill_n(array.at(0), array.size_bytes(), std::byte{0});
    return array;
  }

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::int64_t size_bytes() const { return size_ * item_bytes(dtype_); }

  std::byte* at(std::int64_t index) { return bytes_.get() + (index * item_bytes(dtype_)); }
  [[nodiscard]] const std::byte* at(std::int64_t index) const {
    return bytes_.get() + (index * item_bytes(dtype_));
  }
  template <typename T>
  T* as() {
    return reinterpret_cast<T*>(bytes_.get());
  }
  template <typename T>
  [[nodiscard]] const T* as() const {
    return reinterpret_cast<const T*>(bytes_.get());
  }

  // `source` must have elements of the same width.
  void copy_from(const Array& source, std::int64_t from, std::int64_t to, std::int64_t count = 1) {
    std::copy_n(source.at(from), count * item_bytes(dtype_), at(to));
  }

 private:
  DType dtype_ = DType::Unset;
  std::int64_t size_ = 0;
  std::unique_ptr<std::byte[]> bytes_;  // NOLINT(*-avoid-c-arrays): a vector would zero them
};

}  // namespace tilecast
