// What is known about a tensor or a view of one, apart from where it starts.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "isa/names.h"

namespace tilecast {

inline constexpr int kMaxRank = 8;
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 40;
// What one instruction can touch, so that products of sizes stay in range.
inline constexpr std::int64_t kMaxOperandElements = (std::int64_t{1} << 31) - 1;
inline constexpr std::int64_t kBlockBytes = 32;  // the unit of on-chip addressing
inline constexpr std::int64_t kFractalRows = 16;

constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t step) {
  return (value + step - 1) / step;
}
constexpr std::int64_t round_up(std::int64_t value, std::int64_t step) {
  return ceil_div(value, step) * step;
}

using Extents = std::array<std::int64_t, kMaxRank>;

// Invariant: entries of shape and strides past `rank` are zero.
// Strides count elements in row-major order of the logical shape, whatever the format.
struct TensorType {
  Memory memory = Memory::GM;
  DType dtype = DType::Unset;
  Format format = Format::Unset;
  std::uint8_t rank = 0;  // 0: the size is not known yet
  // Set on a reduction's result, which lines up with rows even beside a square operand.
  std::uint32_t per_row = 0;
  Extents shape{};
  Extents strides{};

  bool operator==(const TensorType& other) const {
    if (memory != other.memory || dtype != other.dtype || format != other.format ||
        rank != other.rank || per_row != other.per_row)
      return false;
    for (int axis = 0; axis < rank; ++axis) {
      if (shape[axis] != other.shape[axis] || strides[axis] != other.strides[axis]) return false;
    }
    return true;
  }

  [[nodiscard]] bool is_complete() const {
    return dtype != DType::Unset && format != Format::Unset && rank != 0;
  }
  [[nodiscard]] std::span<const std::int64_t> dims() const { return {shape.data(), rank}; }
  [[nodiscard]] std::int64_t last_dim() const { return shape[rank - 1]; }
  [[nodiscard]] std::int64_t elements() const;
  [[nodiscard]] std::int64_t size_bytes() const { return ceil_div(elements() * bits_of(dtype), 8); }
  [[nodiscard]] bool is_contiguous() const;

  // Gives the tensor a dense row-major shape. Throws past kMaxRank or kMaxElements.
  void set_shape(std::span<const std::int64_t> new_shape);
  void copy_shape(const TensorType& other);
  [[nodiscard]] TensorType transposed() const;  // the last two axes swapped
};

std::uint64_t hash_of(const TensorType& type);

// The bytes that a whole tensor takes in its buffer, padded to fractals where it holds them.
std::int64_t footprint_bytes(const TensorType& type);

std::string shape_text(const TensorType& type);                       // [6, 8]
std::ostream& operator<<(std::ostream& out, const TensorType& type);  // GM([6, 8],FP16,ND)

}  // namespace tilecast
