// Normalisation over the rows of a matrix, its gradients, and Welford's running variance.
#pragma once

#include "steps.h"

namespace AscendC {

struct LayerNormConfig {
  bool isNoBeta = false;
  bool isNoGamma = false;
  bool isOnlyOutput = false;
  bool isOutputRstd = true;
};
inline constexpr LayerNormConfig LNCFG_NORM = {};
struct LayerNormPara {
  uint32_t aLength, rLength, rLengthWithPadding;
};
struct NormalizeConfig {
  ReducePattern reducePattern = ReducePattern::AR;
  int32_t aLength = -1;
  bool isNoBeta = false;
  bool isNoGamma = false;
  bool isOnlyOutput = false;
};
inline constexpr NormalizeConfig NLCFG_NORM = {};
struct NormalizePara {
  uint32_t aLength, rLength, rLengthWithPadding;
};
struct LayerNormGradShapeInfo {
  DataFormat dataFormat = DataFormat::ND;
};
struct WelfordUpdateConfig {
  bool isInplace = false;
};
inline constexpr WelfordUpdateConfig WFUPDATE_DEFAULT_CFG = {};
struct WelfordUpdateParam {
  uint32_t rnLength, abLength, abComputeLength;
  float nRec;
};
struct WelfordFinalizePara {
  uint32_t rnLength, abLength, headCount, headCountLength, tailCount, tailCountLength;
  float abRec, rRec;
};

}  // namespace AscendC

namespace tilecast::steps {

inline Step inverse_root(const Matrix& variance, double epsilon) {
  return inverse(sqrt(variance + epsilon));
}

// An absent operand has no dtype.
struct Norm {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t pitch = 0;

  template <typename Tiling>
  static Norm of(const Tiling& tiling) {
    if (tiling.hLength == 0) fault("the tiling is empty; fill it on the host first");
    return {int64_t{tiling.bLength} * tiling.sLength, tiling.originalHLength, tiling.hLength};
  }

  [[nodiscard]] Matrix all(const Start& start) const { return matrix(start, rows, columns, pitch); }
  [[nodiscard]] Matrix read(const Start& start) const { return widened(all(start)); }
  [[nodiscard]] Matrix by_row(const Start& start) const { return widened(column(start, rows)); }
  [[nodiscard]] Matrix by_column(const Start& start) const { return widened(row(start, columns)); }
  void keep(const Start& statistic, const Matrix& values) const {
    if (statistic.dtype != DType::Unset) store(column(statistic, rows), values);
  }

  void finish(const Start& out, Step result, const Start& gamma, const Start& beta) const {
    if (gamma.dtype != DType::Unset) result = result * by_column(gamma);
    if (beta.dtype != DType::Unset) result = result + by_column(beta);
    store(all(out), result);
  }

  struct Outputs {
    Start values, mean, variance, inverse_deviation;
  };
  void layer(const Outputs& out, const Matrix& x, const Start& gamma, const Start& beta,
             double epsilon) const {
    const Matrix mean = row_means(x);
    const Matrix centred = x - mean;
    const Matrix variance = row_means(square(centred));
    const Matrix factor = inverse_root(variance, epsilon);
    finish(out.values, centred * factor, gamma, beta);
    keep(out.mean, mean);
    keep(out.variance, variance);
    keep(out.inverse_deviation, factor);
  }

  void gradient(const Start& out, const Start& normalised, const Matrix& slope,
                const Matrix& centred, const Matrix& factor) const {
    const Matrix direct = slope * factor;
    const Matrix of_variance =
        row_sums(slope * centred) * (square(factor) * factor) * (-1.0 / columns);
    const Matrix of_mean = row_means(direct) + of_variance * row_means(centred);
    store(all(out), direct + (centred * of_variance - of_mean));
    store(all(normalised), centred * factor);
  }
};

// Normalises each column. Gamma and beta have one value for each row.
inline void batch_norm(const Norm::Outputs& out, const Start& src, const Start& gamma,
                       const Start& beta, double epsilon, const BatchNormTiling& tiling) {
  if (tiling.originalBLength == 0) fault("the tiling is empty; fill it on the host first");
  const Norm norm = {tiling.originalBLength, tiling.meanVarSize, tiling.meanVarSize};
  const Matrix x = norm.read(src);
  const Matrix mean = reduce_columns("vadd", x) * (1.0 / norm.rows);
  const Matrix centred = x - mean;
  const Matrix variance = reduce_columns("vadd", square(centred)) * (1.0 / norm.rows);
  store(norm.all(out.values),
        centred * inverse_root(variance, epsilon) * norm.by_row(gamma) + norm.by_row(beta));
  store(row(out.mean, norm.columns), mean);
  store(row(out.variance, norm.columns), variance);
}

// Each channel is a row that is padded to whole blocks.
inline void group_norm(const Norm::Outputs& out, const Start& src, const Start& gamma,
                       const Start& beta, double epsilon, const GroupNormTiling& tiling) {
  if (tiling.g == 0 || tiling.d == 0) fault("the tiling is empty; fill it on the host first");
  const Norm norm = {int64_t{tiling.n} * tiling.c, tiling.hw, tiling.hwAlignSize};
  const int64_t groups = int64_t{tiling.n} * tiling.g;
  const auto group_means = [&](const Matrix& x) -> Matrix {
    return row_sums(Matrix(row_sums(x)).reshaped(groups, tiling.d)) * (1.0 / tiling.d / tiling.hw);
  };
  const auto by_channel = [&](const Matrix& values, int64_t rows) {
    return Matrix(copy_of(spread(values, rows, norm.rows / rows))).reshaped(norm.rows, 1);
  };
  const Matrix x = norm.read(src);
  const Matrix mean = group_means(x);
  const Matrix centred = x - by_channel(mean, groups);
  const Matrix variance = group_means(square(centred));
  const Matrix scale = by_channel(inverse_root(variance, epsilon), groups) *
                       by_channel(widened(row(gamma, tiling.c)), tiling.n);
  store(norm.all(out.values), centred * scale + by_channel(widened(row(beta, tiling.c)), tiling.n));
  store(column(out.mean, groups), mean);
  store(column(out.variance, groups), variance);
}

// Joins the columns' means and sums of squares, where each column stands for `counts` values.
inline void join_variances(const Start& out_mean, const Start& out_variance, const Start& means,
                           const Start& squares, const Matrix& counts, double inverse_total) {
  const Matrix each = row(means, counts.columns());
  const Matrix mean = row_sums(each * counts) * inverse_total;
  store(row(out_variance, 1),
        row_sums(square(each - mean) * counts + row(squares, counts.columns())) * inverse_total);
  store(row(out_mean, 1), mean);
}

inline Matrix welford_counts(const AscendC::WelfordFinalizePara& para) {
  const Matrix counts = temporary(DType::FP32, 1, para.abLength);
  const bool has_tail = para.tailCount != 0 && para.tailCountLength != 0;
  store(counts, filled_like(counts, has_tail ? para.tailCount : para.rnLength));
  if (!has_tail) return counts;
  if (para.headCountLength + para.tailCountLength != para.abLength)
    fault("WelfordFinalize: headCountLength and tailCountLength must add up to abLength, %u",
          para.abLength);
  const Matrix head = counts.some_columns(0, para.headCountLength);
  store(head, filled_like(head, para.headCount));
  return counts;
}

}  // namespace tilecast::steps

namespace AscendC {

template <typename T, bool isBasicBlock = false>
void RmsNorm(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& gamma,
             typename LocalTensor<T>::PrimType epsilon, const RmsNormTiling& tiling) {
  using namespace tilecast::steps;
  const Norm norm = Norm::of(tiling);
  const Matrix x = norm.read(src.start());
  norm.finish(dst.start(), x * inverse_root(row_means(square(x)), epsilon), gamma.start(), {});
}
template <typename T, bool isBasicBlock = false>
void RmsNorm(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& gamma,
             const LocalTensor<uint8_t>&, typename LocalTensor<T>::PrimType epsilon,
             const RmsNormTiling& tiling) {
  RmsNorm<T, isBasicBlock>(dst, src, gamma, epsilon, tiling);
}

template <typename T, bool isReuseSource = false>
void LayerNorm(const LocalTensor<T>& output, const LocalTensor<T>& mean,
               const LocalTensor<T>& variance, const LocalTensor<T>& x, const LocalTensor<T>& gamma,
               const LocalTensor<T>& beta, typename LocalTensor<T>::PrimType epsilon,
               const LayerNormTiling& tiling) {
  using namespace tilecast::steps;
  const Norm norm = Norm::of(tiling);
  norm.layer({output.start(), mean.start(), variance.start(), {}}, norm.read(x.start()),
             gamma.start(), beta.start(), epsilon);
}
template <typename T, bool isReuseSource = false>
void LayerNorm(const LocalTensor<T>& output, const LocalTensor<T>& mean,
               const LocalTensor<T>& variance, const LocalTensor<T>& x, const LocalTensor<T>& gamma,
               const LocalTensor<T>& beta, const LocalTensor<uint8_t>&,
               typename LocalTensor<T>::PrimType epsilon, const LayerNormTiling& tiling) {
  LayerNorm<T, isReuseSource>(output, mean, variance, x, gamma, beta, epsilon, tiling);
}

template <typename U, typename T, bool isReuseSource = false,
          const LayerNormConfig& config = LNCFG_NORM>
void LayerNorm(const LocalTensor<T>& output, const LocalTensor<float>& mean,
               const LocalTensor<float>& rstd, const LocalTensor<T>& x, const LocalTensor<U>& gamma,
               const LocalTensor<U>& beta, float epsilon, const LayerNormPara& para,
               const LayerNormSeparateTiling&) {
  using namespace tilecast::steps;
  const Norm norm = {para.aLength, para.rLength, para.rLengthWithPadding};
  const tilecast::Start deviation = unless(config.isOnlyOutput, rstd.start());
  norm.layer({output.start(), unless(config.isOnlyOutput, mean.start()),
              unless(config.isOutputRstd, deviation), unless(!config.isOutputRstd, deviation)},
             norm.read(x.start()), unless(config.isNoGamma, gamma.start()),
             unless(config.isNoBeta, beta.start()), epsilon);
}
template <typename U, typename T, bool isReuseSource = false,
          const LayerNormConfig& config = LNCFG_NORM>
void LayerNorm(const LocalTensor<T>& output, const LocalTensor<float>& mean,
               const LocalTensor<float>& rstd, const LocalTensor<T>& x, const LocalTensor<U>& gamma,
               const LocalTensor<U>& beta, float epsilon, const LocalTensor<uint8_t>&,
               const LayerNormPara& para, const LayerNormSeparateTiling& tiling) {
  LayerNorm<U, T, isReuseSource, config>(output, mean, rstd, x, gamma, beta, epsilon, para, tiling);
}

template <typename U, typename T, bool isReuseSource = false,
          const NormalizeConfig& config = NLCFG_NORM>
void Normalize(const LocalTensor<T>& output, const LocalTensor<float>& rstd,
               const LocalTensor<float>& mean, const LocalTensor<float>& variance,
               const LocalTensor<T>& x, const LocalTensor<U>& gamma, const LocalTensor<U>& beta,
               float epsilon, const NormalizePara& para) {
  using namespace tilecast::steps;
  if (config.reducePattern != ReducePattern::AR) tilecast::unsupported("Normalize down columns");
  const Norm norm = {para.aLength, para.rLength, para.rLengthWithPadding};
  const Matrix factor = inverse_root(norm.by_row(variance.start()), epsilon);
  norm.finish(output.start(), (norm.read(x.start()) - norm.by_row(mean.start())) * factor,
              unless(config.isNoGamma, gamma.start()), unless(config.isNoBeta, beta.start()));
  norm.keep(unless(config.isOnlyOutput, rstd.start()), factor);
}
template <typename U, typename T, bool isReuseSource = false,
          const NormalizeConfig& config = NLCFG_NORM>
void Normalize(const LocalTensor<T>& output, const LocalTensor<float>& rstd,
               const LocalTensor<float>& mean, const LocalTensor<float>& variance,
               const LocalTensor<T>& x, const LocalTensor<U>& gamma, const LocalTensor<U>& beta,
               const LocalTensor<uint8_t>&, float epsilon, const NormalizePara& para) {
  Normalize<U, T, isReuseSource, config>(output, rstd, mean, variance, x, gamma, beta, epsilon,
                                         para);
}

// The manual calls the third result an inverse deviation, but Huawei's sample expects the variance.
template <typename T, bool isReuseSrc = false, bool isBasicBlock = false>
void DeepNorm(const LocalTensor<T>& dst, const LocalTensor<T>& mean, const LocalTensor<T>& variance,
              const LocalTensor<T>& src, const LocalTensor<T>& gx, const LocalTensor<T>& beta,
              const LocalTensor<T>& gamma, typename LocalTensor<T>::PrimType alpha,
              typename LocalTensor<T>::PrimType epsilon, const DeepNormTiling& tiling) {
  using namespace tilecast::steps;
  const Norm norm = Norm::of(tiling);
  norm.layer({dst.start(), mean.start(), variance.start(), {}},
             norm.read(src.start()) * alpha + norm.read(gx.start()), gamma.start(), beta.start(),
             epsilon);
}
template <typename T, bool isReuseSrc = false, bool isBasicBlock = false>
void DeepNorm(const LocalTensor<T>& dst, const LocalTensor<T>& mean, const LocalTensor<T>& variance,
              const LocalTensor<T>& src, const LocalTensor<T>& gx, const LocalTensor<T>& beta,
              const LocalTensor<T>& gamma, const LocalTensor<uint8_t>&,
              typename LocalTensor<T>::PrimType alpha, typename LocalTensor<T>::PrimType epsilon,
              const DeepNormTiling& tiling) {
  DeepNorm<T, isReuseSrc, isBasicBlock>(dst, mean, variance, src, gx, beta, gamma, alpha, epsilon,
                                        tiling);
}

template <typename T, bool isReuseSource = false>
void LayerNormGrad(const LocalTensor<T>& pdX, const LocalTensor<T>& resForGamma,
                   const LocalTensor<T>& dy, const LocalTensor<T>& x,
                   const LocalTensor<T>& variance, const LocalTensor<T>& mean,
                   const LocalTensor<T>& gamma, typename LocalTensor<T>::PrimType epsilon,
                   const LayerNormGradTiling& tiling, const LayerNormGradShapeInfo& shape = {}) {
  using namespace tilecast::steps;
  if (shape.dataFormat != DataFormat::ND) tilecast::unsupported("LayerNormGrad in formats but ND");
  const Norm norm = Norm::of(tiling);
  norm.gradient(pdX.start(), resForGamma.start(),
                norm.read(dy.start()) * norm.by_column(gamma.start()),
                norm.read(x.start()) - norm.by_row(mean.start()),
                inverse_root(norm.by_row(variance.start()), epsilon));
}
template <typename T, bool isReuseSource = false>
void LayerNormGrad(const LocalTensor<T>& pdX, const LocalTensor<T>& resForGamma,
                   const LocalTensor<T>& dy, const LocalTensor<T>& x,
                   const LocalTensor<T>& variance, const LocalTensor<T>& mean,
                   const LocalTensor<T>& gamma, const LocalTensor<uint8_t>&,
                   typename LocalTensor<T>::PrimType epsilon, const LayerNormGradTiling& tiling,
                   const LayerNormGradShapeInfo& shape = {}) {
  LayerNormGrad<T, isReuseSource>(pdX, resForGamma, dy, x, variance, mean, gamma, epsilon, tiling,
                                  shape);
}

template <typename T, bool isReuseSource = false>
void LayerNormGradBeta(const LocalTensor<T>& pdGamma, const LocalTensor<T>& pdBeta,
                       const LocalTensor<T>& resForGamma, const LocalTensor<T>& dy,
                       const LayerNormGradBetaTiling& tiling) {
  using namespace tilecast::steps;
  const Norm norm = Norm::of(tiling);
  const Matrix slope = norm.read(dy.start());
  store(row(pdGamma.start(), norm.columns),
        reduce_columns("vadd", slope * norm.read(resForGamma.start())));
  store(row(pdBeta.start(), norm.columns), reduce_columns("vadd", slope));
}
template <typename T, bool isReuseSource = false>
void LayerNormGradBeta(const LocalTensor<T>& pdGamma, const LocalTensor<T>& pdBeta,
                       const LocalTensor<T>& resForGamma, const LocalTensor<T>& dy,
                       const LocalTensor<uint8_t>&, const LayerNormGradBetaTiling& tiling) {
  LayerNormGradBeta<T, isReuseSource>(pdGamma, pdBeta, resForGamma, dy, tiling);
}

template <typename T, typename U, bool isReuseSource = false,
          const WelfordUpdateConfig& config = WFUPDATE_DEFAULT_CFG>
void WelfordUpdate(const LocalTensor<U>& outputMean, const LocalTensor<U>& outputVariance,
                   const LocalTensor<U>& inputMean, const LocalTensor<U>& inputVariance,
                   const LocalTensor<T>& inputX, const WelfordUpdateParam& para) {
  using namespace tilecast::steps;
  const auto part = [&](const auto& tensor, uint32_t count) {
    return matrix(tensor.start(), para.rnLength, count, para.abLength);
  };
  const uint32_t count = para.abComputeLength;
  const Matrix x = widened(part(inputX, count));
  const Matrix change = x - part(inputMean, count);
  const Matrix mean = change * para.nRec + part(inputMean, count);
  const Matrix squares = change * (x - mean) + part(inputVariance, count);
  if (config.isInplace) {
    store(part(outputMean, para.abLength), part(inputMean, para.abLength));
    store(part(outputVariance, para.abLength), part(inputVariance, para.abLength));
  }
  store(part(outputMean, count), mean);
  store(part(outputVariance, count), squares);
}
template <typename T, typename U, bool isReuseSource = false,
          const WelfordUpdateConfig& config = WFUPDATE_DEFAULT_CFG>
void WelfordUpdate(const LocalTensor<U>& outputMean, const LocalTensor<U>& outputVariance,
                   const LocalTensor<U>& inputMean, const LocalTensor<U>& inputVariance,
                   const LocalTensor<T>& inputX, const LocalTensor<uint8_t>&,
                   const WelfordUpdateParam& para) {
  WelfordUpdate<T, U, isReuseSource, config>(outputMean, outputVariance, inputMean, inputVariance,
                                             inputX, para);
}

template <bool isReuseSource = false>
void WelfordFinalize(const LocalTensor<float>& outputMean, const LocalTensor<float>& outputVariance,
                     const LocalTensor<float>& inputMean, const LocalTensor<float>& inputVariance,
                     const WelfordFinalizePara& para) {
  using namespace tilecast::steps;
  join_variances(outputMean.start(), outputVariance.start(), inputMean.start(),
                 inputVariance.start(), welford_counts(para), para.rRec);
}
template <bool isReuseSource = false>
void WelfordFinalize(const LocalTensor<float>& outputMean, const LocalTensor<float>& outputVariance,
                     const LocalTensor<float>& inputMean, const LocalTensor<float>& inputVariance,
                     const LocalTensor<uint8_t>&, const WelfordFinalizePara& para) {
  WelfordFinalize<isReuseSource>(outputMean, outputVariance, inputMean, inputVariance, para);
}

template <bool isReuseSource = false>
void WelfordFinalize(const LocalTensor<float>& outputMean, const LocalTensor<float>& outputVariance,
                     const LocalTensor<float>& inputMean, const LocalTensor<float>& inputVariance,
                     const LocalTensor<int32_t>& counts, const WelfordFinalizePara& para) {
  using namespace tilecast::steps;
  join_variances(outputMean.start(), outputVariance.start(), inputMean.start(),
                 inputVariance.start(), widened(row(counts.start(), para.abLength)), para.rRec);
}
template <bool isReuseSource = false>
void WelfordFinalize(const LocalTensor<float>& outputMean, const LocalTensor<float>& outputVariance,
                     const LocalTensor<float>& inputMean, const LocalTensor<float>& inputVariance,
                     const LocalTensor<int32_t>& counts, const LocalTensor<uint8_t>&,
                     const WelfordFinalizePara& para) {
  WelfordFinalize<isReuseSource>(outputMean, outputVariance, inputMean, inputVariance, counts,
                                 para);
}

template <typename T, bool isReuseSource = false, bool isBasicBlock = false>
void BatchNorm(const LocalTensor<T>& output, const LocalTensor<T>& outputMean,
               const LocalTensor<T>& outputVariance, const LocalTensor<T>& inputX,
               const LocalTensor<T>& gamma, const LocalTensor<T>& beta,
               typename LocalTensor<T>::PrimType epsilon, const BatchNormTiling& tiling) {
  tilecast::steps::batch_norm({output.start(), outputMean.start(), outputVariance.start(), {}},
                              inputX.start(), gamma.start(), beta.start(), epsilon, tiling);
}
template <typename T, bool isReuseSource = false, bool isBasicBlock = false>
void BatchNorm(const LocalTensor<T>& output, const LocalTensor<T>& outputMean,
               const LocalTensor<T>& outputVariance, const LocalTensor<T>& inputX,
               const LocalTensor<T>& gamma, const LocalTensor<T>& beta, const LocalTensor<uint8_t>&,
               typename LocalTensor<T>::PrimType epsilon, const BatchNormTiling& tiling) {
  BatchNorm(output, outputMean, outputVariance, inputX, gamma, beta, epsilon, tiling);
}

template <typename T, bool isReuseSource = false>
void GroupNorm(const LocalTensor<T>& output, const LocalTensor<T>& outputMean,
               const LocalTensor<T>& outputVariance, const LocalTensor<T>& inputX,
               const LocalTensor<T>& gamma, const LocalTensor<T>& beta,
               typename LocalTensor<T>::PrimType epsilon, const GroupNormTiling& tiling) {
  tilecast::steps::group_norm({output.start(), outputMean.start(), outputVariance.start(), {}},
                              inputX.start(), gamma.start(), beta.start(), epsilon, tiling);
}
template <typename T, bool isReuseSource = false>
void GroupNorm(const LocalTensor<T>& output, const LocalTensor<T>& outputMean,
               const LocalTensor<T>& outputVariance, const LocalTensor<T>& inputX,
               const LocalTensor<T>& gamma, const LocalTensor<T>& beta, const LocalTensor<uint8_t>&,
               typename LocalTensor<T>::PrimType epsilon, const GroupNormTiling& tiling) {
  GroupNorm(output, outputMean, outputVariance, inputX, gamma, beta, epsilon, tiling);
}

}  // namespace AscendC
