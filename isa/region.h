// The bits of its storage that a view touches, and exact tests for overlap between two views.
#pragma once

#include <array>
#include <cstdint>

#include "isa/tensor_type.h"

namespace tilecast {

// A view as equal runs of bits on a lattice. Axes are sorted by stride, widest first, and every
// stride is positive; broadcast axes are dropped and contiguous ones merged into the run.
struct Pattern {
  struct Axis {
    std::int64_t count = 0;
    std::int64_t stride_bits = 0;
  };
  int element_bits = 0;
  int rank = 0;
  std::int64_t first_bit = 0;  // relative to the view's offset; negative for reversed views
  std::int64_t extent_bits = 0;
  std::int64_t run_bits = 0;
  std::array<Axis, kMaxRank> axes{};

  [[nodiscard]] std::int64_t runs() const;
  // The distance between neighbouring runs; 0 for a single run.
  [[nodiscard]] std::int64_t pitch_bits() const {
    return rank == 0 ? 0 : axes[rank - 1].stride_bits;
  }
};

Pattern pattern_of(const TensorType& type);

struct Region {
  Region(const Pattern& shape, std::int64_t offset_elements)
      : pattern(&shape), begin_bit((offset_elements * shape.element_bits) + shape.first_bit) {}
  [[nodiscard]] std::int64_t end_bit() const { return begin_bit + pattern->extent_bits; }
  bool operator==(const Region&) const = default;

  const Pattern* pattern;
  std::int64_t begin_bit;
};

bool lattices_overlap(const Region& a, const Region& b);

inline bool overlap(const Region& a, const Region& b) {
  if (a.begin_bit >= b.end_bit() || b.begin_bit >= a.end_bit()) return false;
  if (a.begin_bit == b.begin_bit || (a.pattern->rank == 0 && b.pattern->rank == 0)) return true;
  return lattices_overlap(a, b);
}

// True only when `outer` holds all of `inner`. It may miss a cover between unlike lattices.
bool covers(const Region& outer, const Region& inner);

}  // namespace tilecast
