#include "isa/region.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace tilecast {
namespace {

std::int64_t floor_div(std::int64_t value, std::int64_t step) {
  if (const auto bits = static_cast<std::uint64_t>(step); (bits & (bits - 1)) == 0)
    return value >> std::countr_zero(bits);
  return (value >= 0 ? value : value - step + 1) / step;
}

// Two regions meet when some sum of whole strides, each within its bounds, lands in an interval.
// Slices of one tensor have nested strides, which leave one or two choices at each level.
class LatticeSearch {
 public:
  LatticeSearch(const Pattern& a, const Pattern& b) {
    for (int i = 0; i < a.rank; ++i) add(a.axes[i].stride_bits, 0, a.axes[i].count - 1);
    for (int i = 0; i < b.rank; ++i) add(b.axes[i].stride_bits, 1 - b.axes[i].count, 0);
    std::ranges::sort(terms_, std::greater{}, &Term::stride);
    for (int i = count_ - 2; i >= 0; --i) {
      const Term& next = terms_[i + 1];
      terms_[i].rest_least = next.rest_least + (next.least * next.stride);
      terms_[i].rest_most = next.rest_most + (next.most * next.stride);
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion): at most 2 * kMaxRank deep
  bool reaches(int level, std::int64_t low, std::int64_t high) {
    if (level == count_) return low <= 0 && 0 <= high;
    const Term& term = terms_[level];
    const std::int64_t first = std::max(term.least, -floor_div(term.rest_most - low, term.stride));
    const std::int64_t last = std::min(term.most, floor_div(high - term.rest_least, term.stride));
    for (std::int64_t step = first; step <= last; ++step) {
      if (--budget_ < 0) return true;  // ordering too much is the safe side
      if (reaches(level + 1, low - (step * term.stride), high - (step * term.stride))) return true;
    }
    return false;
  }

 private:
  struct Term {
    std::int64_t stride = 0, least = 0, most = 0, rest_least = 0, rest_most = 0;
  };

  void add(std::int64_t stride, std::int64_t least, std::int64_t most) {
    int slot = 0;
    while (slot < count_ && terms_[slot].stride != stride) ++slot;
    count_ = std::max(count_, slot + 1);
    terms_[slot].stride = stride;
    terms_[slot].least += least;
    terms_[slot].most += most;
  }

  std::array<Term, std::size_t{2} * kMaxRank> terms_{};
  int count_ = 0;
  int budget_ = 1 << 16;
};

bool share_one_pitch(const Pattern& a, const Pattern& b) {
  return a.rank == 1 && b.rank == 1 && a.pitch_bits() == b.pitch_bits();
}

}  // namespace

std::int64_t Pattern::runs() const {
  std::int64_t count = 1;
  for (int i = 0; i < rank; ++i) count *= axes[i].count;
  return count;
}

Pattern pattern_of(const TensorType& type) {
  Pattern pattern;
  pattern.element_bits = bits_of(type.dtype);
  if (type.elements() == 0 || pattern.element_bits == 0) return pattern;

  std::array<Pattern::Axis, kMaxRank> axes{};
  for (int i = 0; i < type.rank; ++i) {
    const std::int64_t stride = std::int64_t{type.strides[i]} * pattern.element_bits;
    if (type.shape[i] == 1 || stride == 0) continue;
    if (stride < 0) pattern.first_bit += stride * (type.shape[i] - 1);
    axes[i] = {.count = type.shape[i], .stride_bits = std::abs(stride)};
  }
  std::ranges::sort(axes, {}, &Pattern::Axis::stride_bits);

  pattern.run_bits = pattern.extent_bits = pattern.element_bits;
  for (const Pattern::Axis& axis : axes) {
    if (axis.count == 0) continue;
    pattern.extent_bits += (axis.count - 1) * axis.stride_bits;
    Pattern::Axis& inner = pattern.axes[std::max(pattern.rank - 1, 0)];
    if (pattern.rank == 0 && axis.stride_bits == pattern.run_bits) {
      pattern.run_bits *= axis.count;
    } else if (pattern.rank > 0 && axis.stride_bits == inner.stride_bits * inner.count) {
      inner.count *= axis.count;
    } else {
      pattern.axes[pattern.rank++] = axis;
    }
  }
  std::reverse(pattern.axes.begin(), pattern.axes.begin() + pattern.rank);
  return pattern;
}

bool lattices_overlap(const Region& a, const Region& b) {
  const std::int64_t distance = b.begin_bit - a.begin_bit;
  const std::int64_t low = distance - a.pattern->run_bits + 1;
  const std::int64_t high = distance + b.pattern->run_bits - 1;
  // The usual cases: two tiles of one matrix, or a tile and some whole rows.
  if (share_one_pitch(*a.pattern, *b.pattern) || a.pattern->rank + b.pattern->rank == 1) {
    const std::int64_t pitch = std::max(a.pattern->pitch_bits(), b.pattern->pitch_bits());
    return std::max(1 - b.pattern->runs(), -floor_div(-low, pitch)) <=
           std::min(a.pattern->runs() - 1, floor_div(high, pitch));
  }
  return LatticeSearch(*a.pattern, *b.pattern).reaches(0, low, high);
}

bool covers(const Region& outer, const Region& inner) {
  if (inner.begin_bit < outer.begin_bit || inner.end_bit() > outer.end_bit()) return false;
  if (outer.pattern->rank == 0 || outer == inner) return true;
  if (outer.pattern->rank != 1) return false;
  if (inner.pattern->rank != 0 && !share_one_pitch(*outer.pattern, *inner.pattern)) return false;
  const std::int64_t column = (inner.begin_bit - outer.begin_bit) % outer.pattern->pitch_bits();
  return column + inner.pattern->run_bits <= outer.pattern->run_bits;
}

}  // namespace tilecast
