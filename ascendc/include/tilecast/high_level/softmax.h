// Softmax over the rows of a matrix, its flash forms and its gradient.
#pragma once

#include "formulas.h"

namespace AscendC {

struct SoftMaxShapeInfo {
  uint32_t srcM{}, srcK{}, oriSrcM{}, oriSrcK{};
};
struct SoftMaxParams {
  uint32_t srcM{}, srcK{}, oriSrcM{}, oriSrcK{};
  uint32_t loopCnt = 1;
  uint32_t splitMeanCnt = 8;
  float alpha = 0.9375;
};
enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };
struct SoftmaxConfig {
  bool isCheckTiling = true;
  uint32_t oriSrcM = 0;
  uint32_t oriSrcK = 0;
  SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG = {};

}  // namespace AscendC

namespace tilecast::steps {

// A statistic has one value for each row, which mostly fills a block. An absent one has no dtype.
class Softmax {
 public:
  template <typename T>
  Softmax(const AscendC::LocalTensor<T>& src, AscendC::SoftMaxShapeInfo shape, bool is_nz,
          const AscendC::SoftmaxConfig& config = {})
      : rows_(shape.srcM),
        columns_(shape.srcK),
        real_columns_(shape.oriSrcK),
        is_nz_(is_nz),
        fills_blocks_(config.mode == AscendC::SoftmaxMode::SOFTMAX_NORMAL) {
    if (rows_ == 0 || columns_ == 0) take_shape(src.GetShapeInfo());
    if (real_columns_ == 0) real_columns_ = columns_;
    if (real_columns_ > columns_)
      fault("softmax: oriSrcK is %ld, but srcK is only %ld", real_columns_, columns_);
  }

  void plain(const Start& dst, const Start& sum, const Start& max, const Start& src,
             bool takes_logarithm = false) const {
    const Matrix x = read(src);
    const Matrix maxima = row_maxima(real(x));
    const Matrix powers = exp(x - maxima);
    const Matrix sums = row_sums(real(powers));
    write(dst, takes_logarithm ? log10(powers / sums) : powers / sums);
    write_statistic(max, maxima);
    write_statistic(sum, sums);
  }
  void simple(const Start& dst, const Start& sum, const Start& max, const Start& src) const {
    const Matrix powers = exp(read(src) - read_statistic(max));
    write(dst, powers / read_statistic(sum));
  }

  struct Running {
    Start sum, max, mean;
  };
  void flash(const Start& dst, const Running& after, const Start& src, const Start& factor,
             const Running* before, const Start& own_max = {}) const {
    const Matrix x = read(src);
    const Matrix own = row_maxima(real(x));
    if (!before) return finish_flash(dst, after, x - own, own, factor, nullptr, own);
    const Matrix earlier = read_statistic(before->max);
    const Matrix maxima = larger(own, earlier);
    write_statistic(own_max, own);
    finish_flash(dst, after, x - maxima, maxima, factor, before, earlier);
  }

  // The first version, whose results are divided by the running sum.
  void divided_flash(const Start& dst, const Running& after, const Start& src, const Start& factor,
                     const Running& before) const {
    const Matrix x = read(src);
    const Matrix earlier = read_statistic(before.max);
    const Matrix maxima = larger(row_maxima(real(x)), earlier);
    const Matrix powers = exp(x - maxima);
    const Matrix kept = exp(earlier - maxima) * read_statistic(before.sum);
    const Matrix sums = kept + row_sums(real(powers));
    write(dst, powers / sums);
    write_statistic(factor, kept / sums);
    write_statistic(after.max, maxima);
    write_statistic(after.sum, sums);
  }

  // Shifts each eighth of a row by its mean first, and keeps a running mean.
  void shifted_flash(const Start& dst, const Running& after, const Start& src, const Start& factor,
                     const Running* before, const AscendC::SoftMaxParams& params) const {
    if (params.splitMeanCnt != 8 || columns_ < 512 || columns_ % 64 != 0)
      fault(
          "SoftmaxFlashV3 needs a splitMeanCnt of 8, and a srcK of 512 or more that is a multiple "
          "of 64");
    const double weight = params.alpha / (1 - params.alpha);
    const Matrix given = read(src);
    const Matrix head = temporary(DType::FP32, rows_, 64);
    block_sums(given.some_columns(0, 512)).run_into(head);
    Matrix lanes = head;
    for (int64_t first = 512; first < columns_; first += 64)
      lanes = lanes + given.some_columns(first, 64);
    const Matrix local = block_sums(lanes) * (8.0 / columns_);
    const Matrix global = row_means(local);
    const Matrix shifts = (local - global) * weight;
    const Matrix parts = given.reshaped(rows_ * 8, columns_ / 8) + shifts.reshaped(rows_ * 8, 1);
    const Matrix x = parts.reshaped(rows_, columns_);
    const Matrix own = row_maxima(real(x));
    if (!before) {
      write_statistic(after.mean, global);
      return finish_flash(dst, after, x - own, own, factor, nullptr, own);
    }
    const Matrix old_mean = read_statistic(before->mean);
    const Matrix mean = (global + old_mean * (params.loopCnt - 1.0)) * (1.0 / params.loopCnt);
    const Matrix shift = (global - mean) * weight;
    const Matrix earlier = (old_mean - mean) * weight + read_statistic(before->max);
    const Matrix maxima = larger(own + shift, earlier);
    write_statistic(after.mean, mean);
    finish_flash(dst, after, x - (maxima - shift), maxima, factor, before, earlier);
  }

  void gradient(const Start& dst, const Start& grad, const Start& src, bool is_front) const {
    const Matrix slope = read(grad);
    const Matrix x = read(src);
    const Matrix sums = row_sums(real(slope * x));
    is_front ? write_statistic(dst, sums) : write(dst, (slope - sums) * x);
  }

  // The scalar unit looks at each row's maximum.
  bool adjust(const Start& result, const Start& max, std::uint32_t from_bits, double to) const {
    if (kIsCube) return false;
    bool has_found = false;
    for (int64_t i = 0; i < rows_; ++i) {
      const int64_t at = i * width_of(max);
      const std::uint32_t bits = max.dtype == DType::FP32 ? read_element<std::uint32_t>(max, at)
                                                          : read_element<std::uint16_t>(max, at);
      if (bits != from_bits) continue;
      const Matrix line = laid_out(result).some_rows(i, 1);
      store(line, filled_like(line, to));
      has_found = true;
    }
    return has_found;
  }

 private:
  void take_shape(const AscendC::ShapeInfo& info) {
    if (info.shapeDim == 0)
      fault("softmax needs a shape: pass a SoftMaxShapeInfo, or call SetShapeInfo on the source");
    rows_ = 1;
    for (int axis = 0; axis + 1 < info.shapeDim; ++axis) rows_ *= info.shape[axis];
    columns_ = info.shape[info.shapeDim - 1];
    real_columns_ = info.originalShapeDim == 0 ? 0 : info.originalShape[info.originalShapeDim - 1];
  }

  static Step block_sums(const Matrix& x) {
    Step made = step("vcgadd", x);
    made.call.options.count = 8;
    made.columns /= 8;
    return made;
  }

  void finish_flash(const Start& dst, const Running& after, const Matrix& exponents,
                    const Matrix& maxima, const Start& factor, const Running* before,
                    const Matrix& earlier) const {
    const bool is_direct = dst.dtype == DType::FP32 && !is_nz_;
    const Matrix powers = is_direct ? laid_out(dst) : temporary(DType::FP32, rows_, columns_);
    store(powers, exp(exponents));
    Matrix sums = row_sums(real(powers));
    if (!is_direct) store(laid_out(dst), powers);
    if (before) {
      const Matrix factors = exp(earlier - maxima);
      sums = factors * read_statistic(before->sum) + sums;
      write_statistic(factor, factors);
    }
    write_statistic(after.max, maxima);
    write_statistic(after.sum, sums);
  }

  [[nodiscard]] Matrix real(const Matrix& x) const { return x.some_columns(0, real_columns_); }
  [[nodiscard]] Matrix laid_out(const Start& start) const {
    const Matrix plain = matrix(start, rows_, columns_);
    return is_nz_ ? plain.with_axes({rows_, 16}, {columns_, rows_ * 16, 16, 1}) : plain;
  }
  [[nodiscard]] Matrix read(const Start& src) const {
    return is_nz_ && src.dtype == DType::FP32 ? copy_of(laid_out(src)) : widened(laid_out(src));
  }
  void write(const Start& dst, const Step& result) const { store(laid_out(dst), result); }

  [[nodiscard]] int64_t width_of(const Start& statistic) const {
    return fills_blocks_ ? block_elements(statistic.dtype) : 1;
  }
  [[nodiscard]] Matrix read_statistic(const Start& statistic) const {
    return widened(matrix(statistic, rows_, 1, width_of(statistic)));
  }
  void write_statistic(const Start& statistic, const Matrix& values) const {
    if (statistic.dtype == DType::Unset) return;
    const Matrix out = matrix(statistic, rows_, width_of(statistic));
    fills_blocks_ ? store(out, blocks_of(converted(values, out.dtype()))) : store(out, values);
  }

  int64_t rows_;
  int64_t columns_;
  int64_t real_columns_;  // the others are padding
  bool is_nz_;
  bool fills_blocks_;
};

}  // namespace tilecast::steps

namespace AscendC {

constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, uint32_t,
                                                 uint32_t dataTypeSize2, uint32_t, bool = false,
                                                 bool = false, bool = false, bool = false) {
  return tilecast::softmax_tiling(shape.srcM, shape.srcK, dataTypeSize2);
}

template <typename T, bool isReuseSource = false, bool isBasicBlock = false,
          bool isDataFormatNZ = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG,
          typename U>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<U>& sum, const LocalTensor<U>& max,
             const LocalTensor<T>& src, const SoftMaxTiling&, const SoftMaxShapeInfo& shape = {}) {
  tilecast::steps::Softmax(src, shape, isDataFormatNZ, config)
      .plain(dst.start(), sum.start(), max.start(), src.start());
}
template <typename T, bool isReuseSource = false, bool isBasicBlock = false,
          bool isDataFormatNZ = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG,
          typename U>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<U>& sum, const LocalTensor<U>& max,
             const LocalTensor<T>& src, const LocalTensor<uint8_t>&, const SoftMaxTiling& tiling,
             const SoftMaxShapeInfo& shape = {}) {
  SoftMax<T, isReuseSource, isBasicBlock, isDataFormatNZ, config, U>(dst, sum, max, src, tiling,
                                                                     shape);
}

template <typename T, bool isReuseSource = false, bool isBasicBlock = false,
          bool isDataFormatNZ = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG,
          typename U>
void SimpleSoftMax(const LocalTensor<T>& dst, const LocalTensor<U>& sum, const LocalTensor<U>& max,
                   const LocalTensor<T>& src, const SoftMaxTiling&,
                   const SoftMaxShapeInfo& shape = {}) {
  tilecast::steps::Softmax(src, shape, isDataFormatNZ, config)
      .simple(dst.start(), sum.start(), max.start(), src.start());
}
template <typename T, bool isReuseSource = false, bool isBasicBlock = false,
          bool isDataFormatNZ = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG,
          typename U>
void SimpleSoftMax(const LocalTensor<T>& dst, const LocalTensor<U>& sum, const LocalTensor<U>& max,
                   const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
                   const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {}) {
  SimpleSoftMax<T, isReuseSource, isBasicBlock, isDataFormatNZ, config, U>(dst, sum, max, src,
                                                                           tiling, shape);
}

template <typename T, bool isReuseSource = false, bool isBasicBlock = false,
          const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SoftMaxTiling&,
             const SoftMaxShapeInfo& shape = {}) {
  tilecast::steps::Softmax(src, shape, false).plain(dst.start(), {}, {}, src.start());
}
template <typename T, bool isReuseSource = false, bool isBasicBlock = false,
          const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG>
void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
             const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {}) {
  SoftMax<T, isReuseSource, isBasicBlock, config>(dst, src, tiling, shape);
}

template <typename T, bool isReuseSource = false, bool isDataFormatNZ = false>
void LogSoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& sum, const LocalTensor<T>& max,
                const LocalTensor<T>& src, const LocalTensor<uint8_t>&, const LogSoftMaxTiling&,
                const SoftMaxShapeInfo& shape = {}) {
  tilecast::steps::Softmax(src, shape, isDataFormatNZ)
      .plain(dst.start(), sum.start(), max.start(), src.start(), true);
}

template <typename T, bool isUpdate = false, bool isReuseSource = false, bool isBasicBlock = false,
          bool isDataFormatNZ = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG,
          typename U>
void SoftmaxFlashV2(const LocalTensor<T>& dst, const LocalTensor<U>& expSum,
                    const LocalTensor<U>& max, const LocalTensor<T>& src,
                    const LocalTensor<T>& expMax, const LocalTensor<U>& inExpSum,
                    const LocalTensor<U>& inMax, const SoftMaxTiling&,
                    const SoftMaxShapeInfo& shape = {}) {
  const tilecast::steps::Softmax::Running before = {inExpSum.start(), inMax.start(), {}};
  tilecast::steps::Softmax(src, shape, isDataFormatNZ, config)
      .flash(dst.start(), {expSum.start(), max.start(), {}}, src.start(), expMax.start(),
             isUpdate ? &before : nullptr);
}
template <typename T, bool isUpdate = false, bool isReuseSource = false, bool isBasicBlock = false,
          bool isDataFormatNZ = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG,
          typename U>
void SoftmaxFlashV2(const LocalTensor<T>& dst, const LocalTensor<U>& expSum,
                    const LocalTensor<U>& max, const LocalTensor<T>& src,
                    const LocalTensor<T>& expMax, const LocalTensor<U>& inExpSum,
                    const LocalTensor<U>& inMax, const LocalTensor<uint8_t>&,
                    const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {}) {
  SoftmaxFlashV2<T, isUpdate, isReuseSource, isBasicBlock, isDataFormatNZ, config, U>(
      dst, expSum, max, src, expMax, inExpSum, inMax, tiling, shape);
}

template <typename T, bool isUpdate = false, bool isReuseSource = false, bool isBasicBlock = false,
          bool isDataFormatNZ = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG,
          typename U>
void SoftmaxFlashV2(const LocalTensor<T>& dst, const LocalTensor<U>& outReduceMax,
                    const LocalTensor<U>& expSum, const LocalTensor<U>& max,
                    const LocalTensor<T>& src, const LocalTensor<T>& expMax,
                    const LocalTensor<U>& inExpSum, const LocalTensor<U>& inMax,
                    const SoftMaxTiling&, const SoftMaxShapeInfo& shape = {}) {
  const tilecast::steps::Softmax::Running before = {inExpSum.start(), inMax.start(), {}};
  tilecast::steps::Softmax(src, shape, isDataFormatNZ, config)
      .flash(dst.start(), {expSum.start(), max.start(), {}}, src.start(), expMax.start(),
             isUpdate ? &before : nullptr, outReduceMax.start());
}
template <typename T, bool isUpdate = false, bool isReuseSource = false, bool isBasicBlock = false,
          bool isDataFormatNZ = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG,
          typename U>
void SoftmaxFlashV2(const LocalTensor<T>& dst, const LocalTensor<U>& outReduceMax,
                    const LocalTensor<U>& expSum, const LocalTensor<U>& max,
                    const LocalTensor<T>& src, const LocalTensor<T>& expMax,
                    const LocalTensor<U>& inExpSum, const LocalTensor<U>& inMax,
                    const LocalTensor<uint8_t>&, const SoftMaxTiling& tiling,
                    const SoftMaxShapeInfo& shape = {}) {
  SoftmaxFlashV2<T, isUpdate, isReuseSource, isBasicBlock, isDataFormatNZ, config, U>(
      dst, outReduceMax, expSum, max, src, expMax, inExpSum, inMax, tiling, shape);
}

template <typename T, typename U, bool isUpdate = false, bool isReuseSource = false,
          bool isBasicBlock = false, bool isDataFormatNZ = false,
          const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG>
void SoftmaxFlashV3(const LocalTensor<T>& dst, const LocalTensor<U>& mean,
                    const LocalTensor<U>& expSum, const LocalTensor<U>& max,
                    const LocalTensor<T>& src, const LocalTensor<T>& expMax,
                    const LocalTensor<U>& inMean, const LocalTensor<U>& inExpSum,
                    const LocalTensor<U>& inMax, const SoftMaxTiling&,
                    const SoftMaxParams& params) {
  const tilecast::steps::Softmax::Running before = {inExpSum.start(), inMax.start(),
                                                    inMean.start()};
  tilecast::steps::Softmax(src, {params.srcM, params.srcK, params.oriSrcM, params.oriSrcK}, false)
      .shifted_flash(dst.start(), {expSum.start(), max.start(), mean.start()}, src.start(),
                     expMax.start(), isUpdate ? &before : nullptr, params);
}
template <typename T, typename U, bool isUpdate = false, bool isReuseSource = false,
          bool isBasicBlock = false, bool isDataFormatNZ = false,
          const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG>
void SoftmaxFlashV3(const LocalTensor<T>& dst, const LocalTensor<U>& mean,
                    const LocalTensor<U>& expSum, const LocalTensor<U>& max,
                    const LocalTensor<T>& src, const LocalTensor<T>& expMax,
                    const LocalTensor<U>& inMean, const LocalTensor<U>& inExpSum,
                    const LocalTensor<U>& inMax, const LocalTensor<uint8_t>&,
                    const SoftMaxTiling& tiling, const SoftMaxParams& params) {
  SoftmaxFlashV3<T, U, isUpdate, isReuseSource, isBasicBlock, isDataFormatNZ, config>(
      dst, mean, expSum, max, src, expMax, inMean, inExpSum, inMax, tiling, params);
}

template <typename T, bool isReuseSource = false, bool isDataFormatNZ = false>
void SoftmaxGrad(const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src,
                 const SoftMaxTiling&, bool isFront = false, const SoftMaxShapeInfo& shape = {}) {
  tilecast::steps::Softmax(src, shape, isDataFormatNZ)
      .gradient(dst.start(), grad.start(), src.start(), isFront);
}
template <typename T, bool isReuseSource = false, bool isDataFormatNZ = false>
void SoftmaxGrad(const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src,
                 const LocalTensor<uint8_t>&, const SoftMaxTiling& tiling, bool isFront = false,
                 const SoftMaxShapeInfo& shape = {}) {
  SoftmaxGrad<T, isReuseSource, isDataFormatNZ>(dst, grad, src, tiling, isFront, shape);
}

template <typename T, bool isBasicBlock = false, bool isDataFormatNZ = false>
void SoftmaxGradFront(const LocalTensor<T>& dst, const LocalTensor<T>& grad,
                      const LocalTensor<T>& src, const SoftMaxTiling&,
                      const SoftMaxShapeInfo& shape = {}) {
  tilecast::steps::Softmax(src, shape, isDataFormatNZ)
      .gradient(dst.start(), grad.start(), src.start(), true);
}
template <typename T, bool isBasicBlock = false, bool isDataFormatNZ = false>
void SoftmaxGradFront(const LocalTensor<T>& dst, const LocalTensor<T>& grad,
                      const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
                      const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {}) {
  SoftmaxGradFront<T, isBasicBlock, isDataFormatNZ>(dst, grad, src, tiling, shape);
}

template <typename T1, typename T2, bool isDataFormatNZ = false, uint8_t stepSizeMode = 0>
bool AdjustSoftMaxRes(const LocalTensor<T1>& softMaxRes, const LocalTensor<T2>& max, uint32_t from,
                      T1 to, const SoftMaxShapeInfo& shape) {
  SoftmaxConfig config;
  if (stepSizeMode != 0) config.mode = SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC;
  return tilecast::steps::Softmax(softMaxRes, shape, isDataFormatNZ, config)
      .adjust(softMaxRes.start(), max.start(), from, to);
}

template <typename T, bool isReuseSource = false, bool isBasicBlock = false, typename U>
void SoftmaxFlash(const LocalTensor<T>& dst, const LocalTensor<U>& sum, const LocalTensor<U>& max,
                  const LocalTensor<T>& src, const LocalTensor<T>& expMax,
                  const LocalTensor<U>& inSum, const LocalTensor<U>& inMax, const SoftMaxTiling&,
                  bool isUpdate = false, const SoftMaxShapeInfo& shape = {}) {
  const tilecast::steps::Softmax softmax(src, shape, false);
  if (!isUpdate) return softmax.plain(dst.start(), sum.start(), max.start(), src.start());
  softmax.divided_flash(dst.start(), {sum.start(), max.start(), {}}, src.start(), expMax.start(),
                        {inSum.start(), inMax.start(), {}});
}
template <typename T, bool isReuseSource = false, bool isBasicBlock = false, typename U>
void SoftmaxFlash(const LocalTensor<T>& dst, const LocalTensor<U>& sum, const LocalTensor<U>& max,
                  const LocalTensor<T>& src, const LocalTensor<T>& expMax,
                  const LocalTensor<U>& inSum, const LocalTensor<U>& inMax,
                  const LocalTensor<uint8_t>&, const SoftMaxTiling& tiling, bool isUpdate = false,
                  const SoftMaxShapeInfo& shape = {}) {
  SoftmaxFlash(dst, sum, max, src, expMax, inSum, inMax, tiling, isUpdate, shape);
}

}  // namespace AscendC
