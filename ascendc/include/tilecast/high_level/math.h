// The composite functions of mathematics. `rest` is an optional buffer, and an optional count.
#pragma once

#include "formulas.h"

namespace AscendC {

template <typename T, bool isReuseSource = false, typename... Rest>
void Acos(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::acos>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Acosh(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::acosh>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Asin(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::asin>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Asinh(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::asinh>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Atan(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::atan>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Atanh(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::atanh>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Ceil(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::ceil>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Cos(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::cos>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Cosh(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::cosh>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Erf(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::erf>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Floor(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::floor>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Frac(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::frac>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Log2(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::log2>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Round(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::round>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Sin(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::sin>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Sinh(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::sinh>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Tan(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::tan>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Tanh(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::tanh>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Trunc(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::trunc>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Erfc(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::erfc>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Lgamma(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::lgamma>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Digamma(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::in_fp32<tilecast::steps::digamma>, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Log(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::ln, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Log10(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::log10, dst, src, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Sign(const LocalTensor<T>& dst, const LocalTensor<T>& src, Rest... rest) {
  tilecast::steps::map(tilecast::steps::sign, dst, src, rest...);
}

template <typename T, bool isReuseSource = false, typename... Rest>
void Fmod(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
          Rest... rest) {
  tilecast::steps::map_pairs(tilecast::steps::fmod, dst, src0, src1, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Xor(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
         Rest... rest) {
  tilecast::steps::map_pairs(tilecast::steps::exclusive_or, dst, src0, src1, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Power(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
           Rest... rest) {
  tilecast::steps::map_pairs(tilecast::steps::power, dst, src0, src1, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Power(const LocalTensor<T>& dst, const LocalTensor<T>& src0,
           const typename LocalTensor<T>::PrimType& src1Scalar, Rest... rest) {
  using namespace tilecast::steps;
  const auto raised = [&](const Matrix& x) {
    const Matrix exponent = filled_like(x, src1Scalar);
    if constexpr (std::is_integral_v<T>)
      return integer_power(x, exponent, 32 - __builtin_clz(src1Scalar | 1));
    return power(x, exponent);
  };
  tilecast::steps::map(raised, dst, src0, rest...);
}
template <typename T, bool isReuseSource = false, typename... Rest>
void Power(const LocalTensor<T>& dst, const typename LocalTensor<T>::PrimType& src0Scalar,
           const LocalTensor<T>& src1, Rest... rest) {
  using namespace tilecast::steps;
  tilecast::steps::map([&](const Matrix& y) { return power(filled_like(y, src0Scalar), y); }, dst,
                       src1, rest...);
}

template <typename T, bool isReuseSource = false>
void ClampMin(const LocalTensor<T>& dst, const LocalTensor<T>& src,
              typename LocalTensor<T>::PrimType scalar, uint32_t calCount) {
  using namespace tilecast::steps;
  store(row(dst.start(), calCount), at_least(row(src.start(), calCount), scalar));
}
template <typename T, bool isReuseSource = false>
void ClampMin(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
              typename LocalTensor<T>::PrimType scalar, uint32_t calCount) {
  ClampMin(dst, src, scalar, calCount);
}
template <typename T, bool isReuseSource = false>
void ClampMax(const LocalTensor<T>& dst, const LocalTensor<T>& src,
              typename LocalTensor<T>::PrimType scalar, uint32_t calCount) {
  using namespace tilecast::steps;
  store(row(dst.start(), calCount), at_most(row(src.start(), calCount), scalar));
}
template <typename T, bool isReuseSource = false>
void ClampMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
              typename LocalTensor<T>::PrimType scalar, uint32_t calCount) {
  ClampMax(dst, src, scalar, calCount);
}

template <typename T, uint8_t taylorExpandLevel, bool isReuseSource = false>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
         uint32_t calCount) {
  namespace steps = tilecast::steps;
  const steps::Matrix x = steps::row(src.start(), calCount);
  store(steps::row(dst.start(), calCount),
        taylorExpandLevel == 0 ? steps::exp(x) : taylor_exp(widened(x), taylorExpandLevel));
}
template <typename T, uint8_t taylorExpandLevel, bool isReuseSource = false>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t calCount) {
  Exp<T, taylorExpandLevel, isReuseSource>(dst, src, LocalTensor<uint8_t>(), calCount);
}

template <typename T, typename U, bool isReuseSource = false>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src,
          typename LocalTensor<U>::PrimType scalarValue, const LocalTensor<uint8_t>&,
          uint32_t calCount) {
  using namespace tilecast::steps;
  const Matrix sum = row(dst.start(), calCount);
  store(sum, widened(row(src.start(), calCount)) * scalarValue + widened(sum));
}

}  // namespace AscendC
