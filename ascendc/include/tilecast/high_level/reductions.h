// Sums and other reductions of a matrix.
#pragma once

#include "formulas.h"

namespace AscendC {

struct SumParams {
  uint32_t outter = 1;
  uint32_t inner = 0;
  uint32_t n = 0;
};
struct MeanParams {
  uint32_t outter = 1;
  uint32_t inner = 0;
  uint32_t n = 0;
};

// A is the axis that stays, and R the one that is reduced.
namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };
struct CumSumConfig {
  bool isLastAxis = true;
  bool isReuseSource = false;
  bool outputLastRow = false;
  CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};
inline constexpr CumSumConfig defaultCumSumConfig = {true, false, true};
struct CumSumInfo {
  uint32_t outter = 0;
  uint32_t inner = 0;
};

}  // namespace AscendC

namespace tilecast::steps {

// It is timed as one pass, like TransDataTo5HD.
inline Matrix transposed(const Matrix& x) {
  const Matrix turned = temporary(x.dtype(), x.columns(), x.rows());
  copy_of(x).run_into(turned, abi::Part::TimeOnly);
  move_values(turned.view, x.with_axes(x.view.axes[1], x.view.axes[0]).view);
  return turned;
}

struct Reduction {
  const char* of_row;  // null if the chip has no such instruction
  const char* of_pair;
  bool is_mean = false;
};

inline void reduce(const Reduction& how, bool keeps_rows, const Start& dst, const Start& src,
                   const std::uint32_t* shape, bool has_padded_rows) {
  const int64_t pitch = has_padded_rows ? round_up(shape[1], block_elements(src.dtype)) : shape[1];
  Matrix x = matrix(src, shape[0], shape[1], pitch);
  if (bits_of(src.dtype) == 8) x = converted(x, DType::FP16);
  // The instructions that reduce a row take only floats.
  const bool goes_by_rows = keeps_rows && how.of_row && x.dtype() != DType::INT32;
  Step result = goes_by_rows ? reduce_rows(how.of_row, how.of_pair, x)
                             : reduce_columns(how.of_pair, keeps_rows ? transposed(x) : x);
  if (how.is_mean) result = result * (1.0 / shape[keeps_rows ? 1 : 0]);
  store(matrix(dst, result.rows, result.columns), result);
}
template <typename Pattern>
inline constexpr bool kKeepsRows = std::is_same_v<Pattern, AscendC::Pattern::Reduce::AR>;

inline void running_sums(const Matrix& out, const Matrix& x, bool is_across) {
  const Matrix terms = is_across ? transposed(widened(x)) : widened(x);
  const bool is_direct = !is_across && out.dtype() == DType::FP32;
  const Matrix sums = is_direct ? out : temporary(DType::FP32, terms.rows(), terms.columns());
  store(sums.some_rows(0, 1), terms.some_rows(0, 1));
  for (int64_t i = 1; i < terms.rows(); ++i)
    store(sums.some_rows(i, 1), sums.some_rows(i - 1, 1) + terms.some_rows(i, 1));
  if (!is_direct) store(out, is_across ? transposed(sums) : sums);
}

}  // namespace tilecast::steps

namespace AscendC {

template <typename T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SumParams& params) {
  using namespace tilecast::steps;
  store(column(dst.start(), params.outter),
        row_sums(matrix(src.start(), params.outter, params.n, params.inner)));
}
template <typename T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
         const SumParams& params) {
  Sum(dst, src, params);
}

template <typename T, typename accType = T, bool isReuseSource = false, bool isBasicBlock = false,
          int32_t reduceDim = -1>
void Mean(const LocalTensor<T>& dst, const LocalTensor<T>& src, const MeanParams& params) {
  using namespace tilecast::steps;
  const Matrix x = matrix(src.start(), params.outter, params.n, params.inner);
  store(column(dst.start(), params.outter), row_means(converted(x, tilecast::dtype_of<accType>())));
}
template <typename T, typename accType = T, bool isReuseSource = false, bool isBasicBlock = false,
          int32_t reduceDim = -1>
void Mean(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
          const MeanParams& params) {
  Mean<T, accType>(dst, src, params);
}

#define TILECAST_REDUCTION(name, ...)                                                          \
  template <typename T, typename pattern, bool isReuseSource = false>                          \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t srcShape[],   \
            bool srcInnerPad) {                                                                \
    tilecast::steps::reduce({__VA_ARGS__}, tilecast::steps::kKeepsRows<pattern>, dst.start(),  \
                            src.start(), srcShape, srcInnerPad);                               \
  }                                                                                            \
  template <typename T, typename pattern, bool isReuseSource = false>                          \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&, \
            const uint32_t srcShape[], bool srcInnerPad) {                                     \
    name<T, pattern>(dst, src, srcShape, srcInnerPad);                                         \
  }
TILECAST_REDUCTION(ReduceSum, "vcadd", "vadd")
TILECAST_REDUCTION(ReduceMean, "vcadd", "vadd", true)
TILECAST_REDUCTION(ReduceMax, "vcmax", "vmax")
TILECAST_REDUCTION(ReduceMin, "vcmin", "vmin")
TILECAST_REDUCTION(ReduceProd, nullptr, "vmul")
// These take only 0 and 1.
TILECAST_REDUCTION(ReduceAny, "vcmax", "vmax")
TILECAST_REDUCTION(ReduceAll, "vcmin", "vmin")
#undef TILECAST_REDUCTION

template <typename T, const CumSumConfig& config = defaultCumSumConfig>
void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src,
            const CumSumInfo& info) {
  using namespace tilecast::steps;
  const Matrix out = matrix(dst.start(), info.outter, info.inner);
  running_sums(out, matrix(src.start(), info.outter, info.inner), config.isLastAxis);
  if (config.outputLastRow)
    store(row(lastRow.start(), info.inner), out.some_rows(info.outter - 1, 1));
}
template <typename T, const CumSumConfig& config = defaultCumSumConfig>
void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src,
            const LocalTensor<uint8_t>&, const CumSumInfo& info) {
  CumSum<T, config>(dst, lastRow, src, info);
}

template <typename T, bool isReuseSource = false, typename... Rest>
void ReduceXorSum(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                  const Rest&... rest) {
  namespace steps = tilecast::steps;
  const int64_t count = steps::count_in(src0.GetSize(), rest...);
  const steps::Matrix bits =
      exclusive_or(steps::row(src0.start(), count), steps::row(src1.start(), count));
  store(steps::row(dst.start(), 1),
        cast(row_sums(widened(bits)), dst.start().dtype, tilecast::abi::Rounding::Rint));
}

}  // namespace AscendC
