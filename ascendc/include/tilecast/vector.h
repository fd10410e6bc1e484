// Vector instructions.
#pragma once

#include "tensor.h"

namespace AscendC {

template <typename T>
void Add(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
         int32_t count) {
  tilecast::abi::Call add = tilecast::call("vadd");
  add.x = src0.start().dense(count);
  add.y = src1.start().dense(count);
  add.out = dst.start().dense(count);
  tilecast::run_on_vector(add);
}

}  // namespace AscendC
