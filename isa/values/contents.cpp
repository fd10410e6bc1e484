#include "isa/values/contents.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace tilecast {
namespace {

constexpr std::byte kUnwritten{0xFF};
constexpr std::int64_t kWordBits = 64;

// Elements that are evenly spaced in the storage and neighbours in the dense array.
struct Row {
  std::int64_t offset;
  std::int64_t stride;
  std::int64_t count;
  std::int64_t index;
};

template <typename Visitor>
void for_each_row(const View& view, Visitor visit) {
  const TensorType& type = view.type;
  const std::int64_t elements = type.elements();
  Row row{.offset = view.offset, .stride = 1, .count = 1, .index = 0};
  int outer_rank = type.rank;
  for (; outer_rank > 0; --outer_rank) {
    const int axis = outer_rank - 1;
    if (type.shape[axis] == 1) continue;
    if (row.count == 1) row.stride = type.strides[axis];
    if (type.strides[axis] != row.stride * row.count) break;
    row.count *= type.shape[axis];
  }
  std::array<std::int64_t, kMaxRank> position{};
  for (; row.index < elements; row.index += row.count) {
    visit(row);
    for (int axis = outer_rank - 1; axis >= 0; --axis) {
      row.offset += type.strides[axis];
      if (++position[axis] < type.shape[axis]) break;
      row.offset -= position[axis] * type.strides[axis];
      position[axis] = 0;
    }
  }
}

// Calls visit(first bit, bits) for each unbroken stretch of a view.
template <typename Visitor>
void for_each_stretch(const View& view, Visitor visit) {
  // The order does not matter, so a transposed view is walked along its memory.
  View sorted = view;
  const int rank = view.type.rank;
  if (rank >= 2 && view.type.strides[rank - 2] == 1) sorted.type = view.type.transposed();
  const std::int64_t bits = bits_of(view.type.dtype);
  for_each_row(sorted, [&](const Row& row) {
    if (row.stride == 0 || row.stride == 1) {
      visit(row.offset * bits, row.stride == 0 ? bits : row.count * bits);
      return;
    }
    for (std::int64_t i = 0; i < row.count; ++i)
      visit((row.offset + (i * row.stride)) * bits, bits);
  });
}

// Calls visit(word, mask) for the marks of the half bytes that hold these bits.
template <typename Visitor>
void for_each_mark(std::int64_t first_bit, std::int64_t bits, Visitor visit) {
  const std::int64_t end = ceil_div(first_bit + bits, 4);
  for (std::int64_t half = first_bit / 4; half < end;) {
    const std::int64_t count = std::min(end - half, kWordBits - (half % kWordBits));
    visit(half / kWordBits, (~std::uint64_t{0} >> (kWordBits - count)) << (half % kWordBits));
    half += count;
  }
}

template <std::int64_t Bytes>
void copy_spaced(const std::byte* from, std::int64_t from_stride, std::byte* to,
                 std::int64_t to_stride, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i)
    std::memcpy(to + (i * to_stride * Bytes), from + (i * from_stride * Bytes), Bytes);
}

void copy_row(std::int64_t bytes, const std::byte* from, std::int64_t from_stride, std::byte* to,
              std::int64_t to_stride, std::int64_t count) {
  if (from_stride == 1 && to_stride == 1) {
    std::memcpy(to, from, count * bytes);
    return;
  }
  switch (bytes) {
    case 1: copy_spaced<1>(from, from_stride, to, to_stride, count); break;
    case 2: copy_spaced<2>(from, from_stride, to, to_stride, count); break;
    case 4: copy_spaced<4>(from, from_stride, to, to_stride, count); break;
    default: copy_spaced<8>(from, from_stride, to, to_stride, count);
  }
}

std::byte low_bits(std::int64_t bits) { return static_cast<std::byte>((1U << bits) - 1); }

}  // namespace

void Contents::allocate() {
  bytes_.resize(size_bytes_, kUnwritten);
  written_.resize(ceil_div(size_bytes_ * 2, kWordBits));
}

void Contents::grow(std::int64_t size_bytes) {
  size_bytes_ = std::max(size_bytes_, size_bytes);
  if (!is_blank()) allocate();
}

void Contents::fill_with_zeros() {
  allocate();
  std::ranges::fill(bytes_, std::byte{0});
  mark_written(0, size_bytes_ * 8);
}

Array Contents::read(const View& view) const {
  Array values(view.type.dtype, view.type.elements());
  const std::int64_t bits = bits_of(view.type.dtype);
  if (is_blank()) {
    std::fill_n(values.at(0), values.size_bytes(), bits < 8 ? low_bits(bits) : kUnwritten);
    return values;
  }
  for_each_row(view, [&](const Row& row) {
    if (bits >= 8) {
      copy_row(bits / 8, &bytes_[row.offset * bits / 8], row.stride, values.at(row.index), 1,
               row.count);
      return;
    }
    for (std::int64_t i = 0; i < row.count; ++i) {
      const std::int64_t bit = (row.offset + (i * row.stride)) * bits;
      *values.at(row.index + i) = (bytes_[bit / 8] >> (bit % 8)) & low_bits(bits);
    }
  });
  return values;
}

void Contents::write(const View& view, const Array& values) {
  if (is_blank()) allocate();
  const std::int64_t bits = bits_of(view.type.dtype);
  for_each_row(view, [&](const Row& row) {
    if (bits >= 8) {
      copy_row(bits / 8, values.at(row.index), 1, &bytes_[row.offset * bits / 8], row.stride,
               row.count);
      return;
    }
    for (std::int64_t i = 0; i < row.count; ++i) {
      const std::int64_t bit = (row.offset + (i * row.stride)) * bits;
      bytes_[bit / 8] &= ~(low_bits(bits) << (bit % 8));
      bytes_[bit / 8] |= (*values.at(row.index + i) & low_bits(bits)) << (bit % 8);
    }
  });
  if (halves_written_ == size_bytes_ * 2) return;
  for_each_stretch(view,
                   [&](std::int64_t first, std::int64_t count) { mark_written(first, count); });
}

void Contents::mark_written(std::int64_t first_bit, std::int64_t bits) {
  for_each_mark(first_bit, bits, [&](std::int64_t word, std::uint64_t mask) {
    const std::uint64_t added = mask & ~written_[word];
    halves_written_ += added == ~std::uint64_t{0} ? kWordBits : std::popcount(added);
    written_[word] |= mask;
  });
}

bool Contents::are_written(std::int64_t first_bit, std::int64_t bits) const {
  if (is_blank()) return false;
  std::uint64_t missing = 0;
  for_each_mark(first_bit, bits,
                [&](std::int64_t word, std::uint64_t mask) { missing |= mask & ~written_[word]; });
  return missing == 0;
}

bool Contents::is_written(const View& view) const {
  if (halves_written_ == size_bytes_ * 2) return true;
  bool all = true;
  for_each_stretch(view, [&](std::int64_t first, std::int64_t count) {
    all = all && are_written(first, count);
  });
  return all;
}

Array Contents::unwritten(const View& view) const {
  Array flags(DType::BOOL, view.type.elements());
  const std::int64_t bits = bits_of(view.type.dtype);
  for_each_row(view, [&](const Row& row) {
    for (std::int64_t i = 0; i < row.count; ++i)
      flags.as<bool>()[row.index + i] = !are_written((row.offset + (i * row.stride)) * bits, bits);
  });
  return flags;
}

}  // namespace tilecast
