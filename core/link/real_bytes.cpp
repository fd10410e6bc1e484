#include "core/link/real_bytes.h"

#include <algorithm>

#include "core/link/padding.h"

namespace tilecast {
namespace {

// Whether a region takes the same columns from each of some rows.
bool is_slice_of_rows(const Region& region, std::int64_t row_bits) {
  const Pattern& pattern = *region.pattern;
  const std::int64_t column = region.begin_bit % row_bits;
  std::int64_t width = pattern.run_bits;
  if (column == 0 && width % row_bits == 0) width = row_bits;
  for (const Pattern::Axis& axis : pattern.axes) {
    if (axis.stride_bits % row_bits != 0) width += (axis.count - 1) * axis.stride_bits;
  }
  return column + width <= row_bits;
}

// [first, first + count) of `total`, in units of some step.
struct Range {
  std::int64_t first;
  std::int64_t count;
  std::int64_t total;
};

// A range that ends with its axis takes the rest of the last fractal too.
Range range_of(std::int64_t first, std::int64_t last, std::int64_t size, std::int64_t step,
               std::int64_t fractal) {
  const std::int64_t total = round_up(size, fractal) / step;
  const std::int64_t end = last + 1 == size ? total : (last / step) + 1;
  return {first / step, end - (first / step), total};
}

bool holds_fractals(const TensorType& type) {
  // With more axes, the shape spells the blocks out.
  if (type.rank < 2 || type.rank > 3 || type.elements() == 0) return false;
  if (type.memory == Memory::L0A || type.memory == Memory::L0B || type.memory == Memory::L0C)
    return true;
  if (!is_fractal(type.format)) return false;
  return type.memory == Memory::L1 || (type.shape[type.rank - 2] % kFractalRows == 0 &&
                                       type.last_dim() * bits_of(type.dtype) % kBlockBits == 0);
}

}  // namespace

Region RealBytes::of_padded(const Region& region, std::int64_t row_bits) {
  if (row_bits == 0) return region;
  const std::int64_t pitch = round_up(row_bits, kBlockBits);
  const auto real = [&](std::int64_t bit) { return (bit / row_bits * pitch) + (bit % row_bits); };
  const std::int64_t begin = real(region.begin_bit);
  if (!is_slice_of_rows(region, row_bits)) return make(begin, real(region.end_bit()) - begin, {});
  const Pattern& pattern = *region.pattern;
  std::vector<Pattern::Axis> axes(pattern.axes.begin(), pattern.axes.begin() + pattern.rank);
  for (Pattern::Axis& axis : axes) axis.stride_bits = real(axis.stride_bits);
  return make(begin, real(region.begin_bit + pattern.run_bits) - begin, std::move(axes));
}

Region RealBytes::of_fractals(const Region& region, const TensorType& whole, bool l0a_is_nz) {
  if (!holds_fractals(whole)) return region;
  const std::int64_t bits = bits_of(whole.dtype);
  const std::int64_t height = whole.shape[whole.rank - 2];
  const std::int64_t width = whole.last_dim();
  if (!is_slice_of_rows(region, width * bits)) return region;
  const std::int64_t first = region.begin_bit / bits;
  const std::int64_t last = (region.end_bit() - 1) / bits;
  const std::int64_t first_matrix = first / width / height;
  const std::int64_t matrices = (last / width / height) - first_matrix + 1;
  std::int64_t top = first / width % height;
  std::int64_t bottom = last / width % height;
  if (top > bottom) std::tie(top, bottom) = std::pair(0, height - 1);
  const auto rows = [&](std::int64_t step, std::int64_t fractal) {
    return range_of(top, bottom, height, step, fractal);
  };
  const auto columns = [&](std::int64_t step, std::int64_t fractal) {
    return range_of(first % width, last % width, width, step, fractal);
  };
  const std::int64_t block = whole.memory == Memory::L0C ? kFractalRows : kBlockBits / bits;
  // Each layout is a matrix of units, which lie row by row.
  const auto place = [&](const Range& outer, const Range& inner, std::int64_t unit_elements) {
    const std::int64_t unit = unit_elements * bits;
    const std::int64_t line = inner.total * unit;
    const std::int64_t matrix = outer.total * line;
    return make((first_matrix * matrix) + (outer.first * line) + (inner.first * unit),
                inner.count * unit, {{matrices, matrix}, {outer.count, line}});
  };
  if (whole.memory == Memory::L0B && whole.rank == 2)  // ZN
    return place(rows(block, block), columns(1, kFractalRows), block);
  if (whole.memory == Memory::L0B || (whole.memory == Memory::L0A && !l0a_is_nz))  // ZZ
    return place(rows(kFractalRows, kFractalRows), columns(block, block), kFractalRows * block);
  return place(columns(block, block), rows(1, kFractalRows), block);
}

Region RealBytes::make(std::int64_t begin_bit, std::int64_t run_bits,
                       std::vector<Pattern::Axis> axes) {
  std::erase_if(axes, [](const Pattern::Axis& axis) { return axis.count == 1; });
  for (; !axes.empty() && axes.back().stride_bits == run_bits; axes.pop_back())
    run_bits *= axes.back().count;
  Pattern pattern{.element_bits = 1, .extent_bits = run_bits, .run_bits = run_bits};
  std::vector<std::int64_t> key{run_bits};
  for (const Pattern::Axis& axis : axes) {
    pattern.axes[pattern.rank++] = axis;
    pattern.extent_bits += (axis.count - 1) * axis.stride_bits;
    key.insert(key.end(), {axis.count, axis.stride_bits});
  }
  return {patterns_.try_emplace(std::move(key), pattern).first->second, begin_bit};
}

}  // namespace tilecast
