#include "isa/tensor_type.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "isa/error.h"

namespace tilecast {

std::int64_t TensorType::elements() const {
  std::int64_t count = rank == 0 ? 0 : 1;
  for (const std::int64_t dim : dims()) count *= dim;
  return count;
}

bool TensorType::is_contiguous() const {
  std::int64_t expected = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (shape[axis] > 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

void TensorType::set_shape(std::span<const std::int64_t> new_shape) {
  if (new_shape.empty() || new_shape.size() > kMaxRank) {
    fail(ErrorKind::Usage, "size has ", new_shape.size(), " dimensions; give 1 to ", kMaxRank);
  }
  std::int64_t count = 1;
  for (const std::int64_t dim : new_shape) {
    if (dim < 0) fail(ErrorKind::Usage, "size has the dimension ", dim, "; the least is 0");
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(dim, 1), &count) ||
        count > kMaxElements) {
      std::string list;
      for (const std::int64_t each : new_shape) append_item(list, each);
      fail(ErrorKind::Usage, "size [", list, "] is over the limit of ", kMaxElements,
           " elements in one tensor; split it");
    }
  }
  for (std::size_t axis = new_shape.size(); axis < rank; ++axis) shape[axis] = strides[axis] = 0;
  rank = static_cast<std::uint8_t>(new_shape.size());
  count = 1;
  for (std::size_t axis = rank; axis-- > 0;) {
    shape[axis] = new_shape[axis];
    strides[axis] = count;
    count *= std::max<std::int64_t>(shape[axis], 1);
  }
  per_row = 0;
}

void TensorType::copy_shape(const TensorType& other) {
  const std::uint32_t other_per_row = other.per_row;
  set_shape(other.dims());
  per_row = other_per_row;
}

TensorType TensorType::transposed() const {
  if (rank < 2) fail(ErrorKind::Usage, ".T needs two dimensions, but the tensor is ", *this);
  TensorType result = *this;
  std::swap(result.shape[rank - 1], result.shape[rank - 2]);
  std::swap(result.strides[rank - 1], result.strides[rank - 2]);
  result.per_row = 0;
  return result;
}

std::uint64_t hash_of(const TensorType& type) {
  constexpr std::uint64_t kMultiplier = 0x9E3779B97F4A7C15;
  std::uint64_t hash = index_of(type.memory) | (index_of(type.dtype) << 8U) |
                       (index_of(type.format) << 16U) | (std::uint64_t{type.per_row} << 24U);
  hash *= kMultiplier;
  for (int axis = 0; axis < type.rank; ++axis) {
    const auto dim = static_cast<std::uint64_t>(type.shape[axis]);
    const auto stride = static_cast<std::uint64_t>(type.strides[axis]);
    hash = (hash ^ (hash >> 29U) ^ std::rotl(dim, 32) ^ stride) * kMultiplier;
  }
  return hash ^ (hash >> 32U);
}

std::int64_t footprint_bytes(const TensorType& type) {
  const Memory memory = type.memory;
  const bool holds_fractals = memory == Memory::L0A || memory == Memory::L0B ||
                              memory == Memory::L0C ||
                              (memory == Memory::L1 && is_fractal(type.format));
  if (!holds_fractals || type.rank < 2 || type.dtype == DType::Unset || type.elements() == 0) {
    return type.size_bytes();
  }
  const std::int64_t bits = bits_of(type.dtype);
  const std::int64_t block_elements = memory == Memory::L0C ? kFractalRows : kBlockBytes * 8 / bits;
  std::int64_t row_step = kFractalRows;
  std::int64_t column_step = block_elements;
  if (memory == Memory::L0B && type.rank == 2) std::swap(row_step, column_step);
  const std::int64_t rows = type.shape[type.rank - 2];
  const std::int64_t matrices = type.elements() / (rows * type.last_dim());
  return matrices * round_up(rows, row_step) * round_up(type.last_dim(), column_step) * bits / 8;
}

std::string shape_text(const TensorType& type) {
  if (type.rank == 0) return "None";
  std::string list;
  for (const std::int64_t dim : type.dims()) append_item(list, dim);
  return "[" + list + "]";
}

std::ostream& operator<<(std::ostream& out, const TensorType& type) {
  return out << type.memory << '(' << shape_text(type) << ',' << type.dtype << ',' << type.format
             << ')';
}

}  // namespace tilecast
