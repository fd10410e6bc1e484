// Activation functions. `rest` is an optional buffer, and an optional count.
#pragma once

#include "formulas.h"

namespace AscendC {

template <typename T, bool isReuseSource = false, typename... Rest>
void Sigmoid(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::sigmoid, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Silu(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::silu, dst, src, rest...);
}
template <typename T, bool highPrecision = false, bool highPerformance = false, typename... Rest>
void Gelu(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(
      highPrecision ? tilecast::steps::in_fp32<tilecast::steps::gelu> : tilecast::steps::gelu, dst,
      src, rest...);
}
template <typename T, bool highPrecision = false, bool highPerformance = false, typename... Rest>
void FasterGelu(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(highPrecision ? tilecast::steps::in_fp32<tilecast::steps::faster_gelu>
                                     : tilecast::steps::faster_gelu,
                       dst, src, rest...);
}
template <typename T, bool highPrecision = false, bool highPerformance = false, typename... Rest>
void FasterGeluV2(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(highPrecision ? tilecast::steps::in_fp32<tilecast::steps::faster_gelu_v2>
                                     : tilecast::steps::faster_gelu_v2,
                       dst, src, rest...);
}
template <typename T, bool isReuseSource = false>
void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t dataSize,
           typename LocalTensor<T>::PrimType scalarValue) {
  using namespace tilecast::steps;
  store(row(dst.start(), dataSize), swish(row(src.start(), dataSize), scalarValue));
}

template <typename T, bool isReuseSource = false, typename... Rest>
void GeGLU(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
           Rest... rest) {
  tilecast::steps::map_pairs(tilecast::steps::geglu, dst, src0, src1, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void ReGlu(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
           Rest... rest) {
  tilecast::steps::map_pairs(tilecast::steps::reglu, dst, src0, src1, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void SwiGLU(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
            float scalarValue, Rest... rest) {
  using namespace tilecast::steps;
  const auto gated = [&](const Matrix& x, const Matrix& gate) {
    return widened(x) * swish(widened(gate), scalarValue);
  };
  map_pairs(gated, dst, src0, src1, rest...);
}

}  // namespace AscendC
