// Scaling to whole numbers, and back.
#pragma once

#include "steps.h"

namespace AscendC {

struct AscendQuantConfig {
  uint32_t calcCount = 0;
  uint32_t offsetCount = 0;
  uint32_t scaleCount = 0;
  uint32_t workLocalSize = 0;
};
inline constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG = {};
enum class DeQuantMode { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };
struct DequantParams {
  uint32_t m, n, calCount;
};
struct AntiQuantShapeInfo {
  uint32_t offsetHeight{}, offsetWidth{}, scaleHeight{}, scaleWidth{};
};

}  // namespace AscendC

namespace tilecast::steps {

// A number, or a tensor with a value for each channel.
struct Factor {
  template <typename Number, typename = std::enable_if_t<std::is_convertible_v<Number, float>>>
  Factor(Number value) : number(static_cast<float>(value)) {}
  template <typename T>
  Factor(const AscendC::LocalTensor<T>& tensor) : start(tensor.start()), count(tensor.GetSize()) {}

  [[nodiscard]] bool is_number() const { return start.dtype == DType::Unset; }
  // For an x that has the channels as its columns.
  [[nodiscard]] Step applied(const char* by_number, const char* by_tensor, const Matrix& x) const {
    if (is_number()) return step(by_number, x, number);
    if (start.dtype != DType::UINT64)
      return step(by_tensor, x, converted(row(start, x.columns()), x.dtype()));
    // The low half of each word is the factor, as FP32.
    const Matrix words = row(start, x.columns()).as(DType::FP32);
    const Matrix factors = temporary(DType::FP32, 1, x.columns());
    take_every(2, 0, factors, words);
    return step(by_tensor, x, factors);
  }
  [[nodiscard]] Step times(const Matrix& x) const { return applied("vmuls", "vmul", x); }
  [[nodiscard]] Step plus(const Matrix& x) const { return applied("vadds", "vadd", x); }

  double number = 0;
  Start start;
  int64_t count = 0;
};

// It computes in half, as the manual says.
inline void quantize(const Start& dst, const Start& src, const Factor& scale, const Factor& offset,
                     int64_t channels, int64_t count) {
  if (channels <= 0 || count % channels != 0)
    fault("AscendQuant: the count, %ld, must be a multiple of the number of scales, %ld", count,
          channels);
  const Matrix x = converted(matrix(src, count / channels, channels), DType::FP16);
  store(matrix(dst, x.rows(), channels), offset.plus(scale.times(x)));
}

inline void dequantize(const Start& dst, const Start& src, const Factor& scale,
                       AscendC::DequantParams shape, AscendC::DeQuantMode mode) {
  const int64_t block = block_elements(dst.dtype);
  if (shape.calCount == 0 || shape.calCount > shape.n)
    fault("AscendDequant: calCount is %u, but must be from 1 to n, %u", shape.calCount, shape.n);
  if (mode == AscendC::DeQuantMode::DEQUANT_WITH_SINGLE_ROW && shape.m == 1 &&
      shape.calCount % block == 0 && shape.n % shape.calCount == 0)
    shape = {shape.n / shape.calCount, shape.calCount, shape.calCount};
  store(matrix(dst, shape.m, shape.calCount, round_up(shape.n, block)),
        scale.times(widened(matrix(src, shape.m, shape.calCount, shape.n))));
}

// K is cut into groups, each with its own scale and offset for each of the N channels.
inline void expand_weights(const Start& dst, const Start& src, int64_t count, const Factor* offset,
                           const Factor& scale, bool is_transposed, int64_t k, int64_t groups) {
  const DType dtype = dst.dtype == DType::BF16 ? DType::FP32 : dst.dtype;
  if (scale.is_number()) {
    const Matrix x = converted(row(src, count), dtype);
    return store(row(dst, count), scale.times(offset ? offset->plus(x) : x));
  }
  if (k <= 0 || count % k != 0)
    fault("AscendAntiQuant: k is %ld, which does not divide the source's %ld elements", k, count);
  const int64_t channels = count / k;
  if (groups == 0) groups = scale.count / channels;
  if (groups == 0 || k % groups != 0)
    fault("AscendAntiQuant: the scales make %ld groups, which do not divide k, %ld", groups, k);
  const int64_t size = k / groups;
  const auto expand = [&](int64_t first, int64_t rows, int64_t columns, const auto& factors_in) {
    Matrix x = converted(matrix(src.plus(first), rows, columns), dtype);
    if (offset) x = x + converted(factors_in(offset->start), dtype);
    store(matrix(dst.plus(first), rows, columns), x * converted(factors_in(scale.start), dtype));
  };
  if (is_transposed)
    return expand(0, channels * groups, size,
                  [&](const Start& start) { return column(start, channels * groups); });
  for (int64_t group = 0; group < groups; ++group)
    expand(group * size * channels, size, channels,
           [&](const Start& start) { return row(start.plus(group * channels), channels); });
}

// It is 0 if nothing gives the scales' shape.
template <typename T>
int64_t groups_of(const AscendC::LocalTensor<T>& scale, const AscendC::AntiQuantShapeInfo& shape,
                  bool is_transposed) {
  if (const int64_t given = is_transposed ? shape.scaleWidth : shape.scaleHeight) return given;
  const AscendC::ShapeInfo info = scale.GetShapeInfo();
  return info.shapeDim == 2 ? info.shape[is_transposed ? 1 : 0] : 0;
}

}  // namespace tilecast::steps

namespace AscendC {

template <typename T, bool isReuseSource = false,
          const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>
void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src, float scale,
                 float offset, uint32_t calCount) {
  const uint32_t count = config.calcCount != 0 ? config.calcCount : calCount;
  if (count != 0) tilecast::steps::quantize(dst.start(), src.start(), scale, offset, count, count);
}
template <typename T, bool isReuseSource = false,
          const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>
void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src,
                 const LocalTensor<uint8_t>&, float scale, float offset, uint32_t calCount) {
  AscendQuant<T, isReuseSource, config>(dst, src, scale, offset, calCount);
}

template <typename T, bool isReuseSource = false,
          const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>
void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src, float scale,
                 float offset) {
  AscendQuant<T, isReuseSource, config>(dst, src, scale, offset, src.GetSize());
}
template <typename T, bool isReuseSource = false,
          const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>
void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src,
                 const LocalTensor<uint8_t>&, float scale, float offset) {
  AscendQuant<T, isReuseSource, config>(dst, src, scale, offset);
}

template <typename T, bool isReuseSource = false,
          const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>
void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src,
                 const LocalTensor<T>& scale, const tilecast::steps::Factor& offset,
                 uint32_t scaleCount, uint32_t calCount) {
  tilecast::steps::quantize(dst.start(), src.start(), scale, offset,
                            config.scaleCount != 0 ? config.scaleCount : scaleCount,
                            config.calcCount != 0 ? config.calcCount : calCount);
}
template <typename T, bool isReuseSource = false,
          const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>
void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src,
                 const LocalTensor<uint8_t>&, const LocalTensor<T>& scale,
                 const tilecast::steps::Factor& offset, uint32_t scaleCount, uint32_t calCount) {
  AscendQuant<T, isReuseSource, config>(dst, src, scale, offset, scaleCount, calCount);
}

template <typename T, bool isReuseSource = false,
          const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>
void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src,
                 const LocalTensor<T>& scale, const LocalTensor<T>& offset, uint32_t scaleCount,
                 uint32_t offsetCount, uint32_t calCount) {
  if (offsetCount != scaleCount)
    tilecast::fault("AscendQuant: offsetCount is %u, but must be scaleCount, %u", offsetCount,
                    scaleCount);
  AscendQuant<T, isReuseSource, config>(dst, src, scale, offset, scaleCount, calCount);
}
template <typename T, bool isReuseSource = false,
          const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>
void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src,
                 const LocalTensor<uint8_t>&, const LocalTensor<T>& scale,
                 const LocalTensor<T>& offset, uint32_t scaleCount, uint32_t offsetCount,
                 uint32_t calCount) {
  AscendQuant<T, isReuseSource, config>(dst, src, scale, offset, scaleCount, offsetCount, calCount);
}

template <typename T, bool isReuseSource = false,
          const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>
void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src,
                 const LocalTensor<T>& scale, const tilecast::steps::Factor& offset) {
  AscendQuant<T, isReuseSource, config>(dst, src, scale, offset, scale.GetSize(), src.GetSize());
}
template <typename T, bool isReuseSource = false,
          const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>
void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src,
                 const LocalTensor<uint8_t>&, const LocalTensor<T>& scale,
                 const tilecast::steps::Factor& offset) {
  AscendQuant<T, isReuseSource, config>(dst, src, scale, offset);
}

template <typename dstT, typename scaleT, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>
void AscendDequant(const LocalTensor<dstT>& dst, const LocalTensor<int32_t>& src,
                   const LocalTensor<scaleT>& deqScale, DequantParams params) {
  tilecast::steps::dequantize(dst.start(), src.start(), deqScale, params, mode);
}
template <typename dstT, typename scaleT, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>
void AscendDequant(const LocalTensor<dstT>& dst, const LocalTensor<int32_t>& src,
                   const LocalTensor<scaleT>& deqScale, const LocalTensor<uint8_t>&,
                   DequantParams params) {
  AscendDequant<dstT, scaleT, mode>(dst, src, deqScale, params);
}

template <typename dstT, typename scaleT, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>
void AscendDequant(const LocalTensor<dstT>& dst, const LocalTensor<int32_t>& src, scaleT deqScale,
                   DequantParams params) {
  tilecast::steps::dequantize(dst.start(), src.start(), deqScale, params, mode);
}
template <typename dstT, typename scaleT, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>
void AscendDequant(const LocalTensor<dstT>& dst, const LocalTensor<int32_t>& src, scaleT deqScale,
                   const LocalTensor<uint8_t>&, DequantParams params) {
  AscendDequant<dstT, scaleT, mode>(dst, src, deqScale, params);
}

template <typename dstT, typename scaleT, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>
void AscendDequant(const LocalTensor<dstT>& dst, const LocalTensor<int32_t>& src,
                   const LocalTensor<scaleT>& deqScale, uint32_t calCount) {
  tilecast::steps::dequantize(dst.start(), src.start(), deqScale, {1, src.GetSize(), calCount},
                              mode);
}
template <typename dstT, typename scaleT, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>
void AscendDequant(const LocalTensor<dstT>& dst, const LocalTensor<int32_t>& src,
                   const LocalTensor<scaleT>& deqScale, const LocalTensor<uint8_t>&,
                   uint32_t calCount) {
  AscendDequant<dstT, scaleT, mode>(dst, src, deqScale, calCount);
}

template <typename dstT, typename scaleT, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>
void AscendDequant(const LocalTensor<dstT>& dst, const LocalTensor<int32_t>& src,
                   const LocalTensor<scaleT>& deqScale) {
  tilecast::steps::dequantize(dst.start(), src.start(), deqScale,
                              {1, src.GetSize(), deqScale.GetSize()}, mode);
}
template <typename dstT, typename scaleT, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>
void AscendDequant(const LocalTensor<dstT>& dst, const LocalTensor<int32_t>& src,
                   const LocalTensor<scaleT>& deqScale, const LocalTensor<uint8_t>&) {
  AscendDequant<dstT, scaleT, mode>(dst, src, deqScale);
}

template <typename In, typename Out, bool isTranspose>
void AscendAntiQuant(const LocalTensor<Out>& dst, const LocalTensor<In>& src,
                     const LocalTensor<Out>& offset, const LocalTensor<Out>& scale, uint32_t k,
                     const AntiQuantShapeInfo& shape = {}) {
  using namespace tilecast::steps;
  const Factor shift = offset;
  expand_weights(dst.start(), src.start(), src.GetSize(), &shift, scale, isTranspose, k,
                 groups_of(scale, shape, isTranspose));
}
template <typename In, typename Out, bool isTranspose>
void AscendAntiQuant(const LocalTensor<Out>& dst, const LocalTensor<In>& src,
                     const LocalTensor<Out>& offset, const LocalTensor<Out>& scale,
                     const LocalTensor<uint8_t>&, uint32_t k,
                     const AntiQuantShapeInfo& shape = {}) {
  AscendAntiQuant<In, Out, isTranspose>(dst, src, offset, scale, k, shape);
}

template <typename In, typename Out, bool isTranspose>
void AscendAntiQuant(const LocalTensor<Out>& dst, const LocalTensor<In>& src,
                     const LocalTensor<Out>& scale, uint32_t k,
                     const AntiQuantShapeInfo& shape = {}) {
  using namespace tilecast::steps;
  expand_weights(dst.start(), src.start(), src.GetSize(), nullptr, scale, isTranspose, k,
                 groups_of(scale, shape, isTranspose));
}
template <typename In, typename Out, bool isTranspose>
void AscendAntiQuant(const LocalTensor<Out>& dst, const LocalTensor<In>& src,
                     const LocalTensor<Out>& scale, const LocalTensor<uint8_t>&, uint32_t k,
                     const AntiQuantShapeInfo& shape = {}) {
  AscendAntiQuant<In, Out, isTranspose>(dst, src, scale, k, shape);
}

template <typename In, typename Out, bool isTranspose>
void AscendAntiQuant(const LocalTensor<Out>& dst, const LocalTensor<In>& src,
                     typename LocalTensor<Out>::PrimType offset,
                     typename LocalTensor<Out>::PrimType scale, uint32_t k,
                     const AntiQuantShapeInfo& = {}) {
  using namespace tilecast::steps;
  const Factor shift = offset;
  expand_weights(dst.start(), src.start(), src.GetSize(), &shift, scale, isTranspose, k, 1);
}
template <typename In, typename Out, bool isTranspose>
void AscendAntiQuant(const LocalTensor<Out>& dst, const LocalTensor<In>& src,
                     typename LocalTensor<Out>::PrimType offset,
                     typename LocalTensor<Out>::PrimType scale, const LocalTensor<uint8_t>&,
                     uint32_t k, const AntiQuantShapeInfo& shape = {}) {
  AscendAntiQuant<In, Out, isTranspose>(dst, src, offset, scale, k, shape);
}

template <typename In, typename Out, bool isTranspose>
void AscendAntiQuant(const LocalTensor<Out>& dst, const LocalTensor<In>& src,
                     typename LocalTensor<Out>::PrimType scale, uint32_t k,
                     const AntiQuantShapeInfo& = {}) {
  using namespace tilecast::steps;
  expand_weights(dst.start(), src.start(), src.GetSize(), nullptr, scale, isTranspose, k, 1);
}
template <typename In, typename Out, bool isTranspose>
void AscendAntiQuant(const LocalTensor<Out>& dst, const LocalTensor<In>& src,
                     typename LocalTensor<Out>::PrimType scale, const LocalTensor<uint8_t>&,
                     uint32_t k, const AntiQuantShapeInfo& shape = {}) {
  AscendAntiQuant<In, Out, isTranspose>(dst, src, scale, k, shape);
}

}  // namespace AscendC
