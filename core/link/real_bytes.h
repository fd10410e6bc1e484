// A script's views count elements row by row. In a buffer, padding and fractals move them.
#pragma once

#include <map>
#include <vector>

#include "isa/region.h"

namespace tilecast {

// Owns the patterns of the regions that it returns.
class RealBytes {
 public:
  RealBytes() = default;
  RealBytes(RealBytes&&) = default;
  RealBytes& operator=(RealBytes&&) = default;
  RealBytes(const RealBytes&) = delete;
  RealBytes& operator=(const RealBytes&) = delete;
  ~RealBytes() = default;

  // `row_bits` is as in Padding. A row's gap goes with its last element.
  Region of_padded(const Region& region, std::int64_t row_bits);
  // Whole blocks of a slice of `whole`; the region itself if that holds no fractals.
  Region of_fractals(const Region& region, const TensorType& whole, bool l0a_is_nz);

 private:
  // The axes are given from the widest stride to the narrowest.
  Region make(std::int64_t begin_bit, std::int64_t run_bits, std::vector<Pattern::Axis> axes);

  std::map<std::vector<std::int64_t>, Pattern> patterns_;
};

}  // namespace tilecast
