// Operators on whole tensors, as in `dst = src0 + src1`.
#pragma once

#include "select.h"

namespace tilecast {

// It runs when it is assigned to a tensor.
struct [[nodiscard]] TensorExpression {
  abi::Call instruction;
  Start x, y;
  std::int64_t x_elements;

  void assign_to(const Start& out, std::int64_t elements) const {
    if (instruction.options.packed)
      return compare(instruction, {{out}, {x}, {y}}, first_elements(x_elements));
    run_elementwise(instruction, {{out}, {x}, {y}}, first_elements(elements));
  }
};

}  // namespace tilecast

#define TILECAST_OPERATOR(symbol, instruction)                             \
  template <typename T>                                                    \
  tilecast::TensorExpression operator symbol(const LocalTensor<T>& src0,   \
                                             const LocalTensor<T>& src1) { \
    return {instruction, src0.start(), src1.start(), src0.GetSize()};      \
  }
#define TILECAST_COMPARISON(symbol, mode) \
  TILECAST_OPERATOR(symbol, tilecast::comparing(tilecast::call("vcmpv"), CMPMODE::mode))

namespace AscendC {

TILECAST_OPERATOR(+, tilecast::call("vadd"))
TILECAST_OPERATOR(-, tilecast::call("vsub"))
TILECAST_OPERATOR(*, tilecast::call("vmul"))
TILECAST_OPERATOR(/, tilecast::call("vdiv"))
TILECAST_OPERATOR(&, tilecast::call("vand"))
TILECAST_OPERATOR(|, tilecast::call("vor"))
TILECAST_COMPARISON(<, LT)
TILECAST_COMPARISON(>, GT)
TILECAST_COMPARISON(==, EQ)
TILECAST_COMPARISON(<=, LE)
TILECAST_COMPARISON(>=, GE)
TILECAST_COMPARISON(!=, NE)

}  // namespace AscendC

#undef TILECAST_OPERATOR
#undef TILECAST_COMPARISON
