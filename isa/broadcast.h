// Lines up the two inputs of a vector instruction.
#pragma once

#include <optional>

#include "isa/tensor_type.h"

namespace tilecast {

// Views of x and y with equally many elements, and a type whose shape is the result's.
struct Broadcast {
  TensorType x;
  TensorType y;
  TensorType result;
};

// Stands in `per_row` of a view that was lined up with columns, but fits the rows as well.
inline constexpr std::uint32_t kRowsOrColumns = 2;

// NumPy's rule, or else: one value for each row, one 32-byte block for each row (what vbrcb
// makes), or the same number of elements. A reduction's result tries the row rule first.
std::optional<Broadcast> broadcast(const TensorType& x, const TensorType& y);

}  // namespace tilecast
