// Choosing elements by a mask of bytes or bits.
#pragma once

#include "steps.h"

namespace AscendC {

struct DropOutShapeInfo {
  uint32_t firstAxis{}, srcLastAxis{}, maskLastAxis{};
};
struct SelectWithBytesMaskShapeInfo {
  uint32_t firstAxis{}, srcLastAxis{}, maskLastAxis{};
};

}  // namespace AscendC

namespace tilecast::steps {

// Rows of a mask may have spare elements at their ends. This drops them.
inline Matrix mask_rows(const Start& mask, int64_t rows, int64_t columns, int64_t pitch) {
  if (pitch < columns) fault("maskLastAxis is %ld, but a row needs %ld", pitch, columns);
  if (pitch == columns) return matrix(mask, rows, columns);
  const Matrix kept = temporary(mask.dtype, rows, columns);
  const Matrix words =
      row(mask.as(DType::UINT16), ceil_div(rows * pitch * bits_of(mask.dtype), 16));
  copy_of(words).run_into(temporary(DType::UINT16, 1, words.columns()), abi::Part::TimeOnly);
  move_values(kept.view, matrix(mask, rows, columns, pitch).view);
  return kept;
}

// Gives `if_zero` where the mask is 0. One of the two is `src`, and the other the scalar.
inline void select_by_bytes(const Start& dst, const Start& src, double scalar,
                            bool is_scalar_if_zero, const Start& mask,
                            const AscendC::SelectWithBytesMaskShapeInfo& info) {
  const Matrix x = matrix(src, info.firstAxis, info.srcLastAxis);
  Matrix flags = mask_rows(mask, x.rows(), x.columns(), info.maskLastAxis);
  // Only floats can be compared.
  if (bits_of(mask.dtype) == 16) flags = converted(flags.as(DType::INT16), DType::FP16);
  if (bits_of(mask.dtype) == 32) flags = widened(flags.as(DType::INT32));
  if (bits_of(mask.dtype) == 8) flags = converted(flags, DType::FP16);
  const Matrix constant = filled_like(x, scalar);
  store(matrix(dst, x.rows(), x.columns()), is_scalar_if_zero ? where(is_zero(flags), constant, x)
                                                              : where(is_zero(flags), x, constant));
}

inline void drop_out(const Start& dst, const Start& src, const Start& mask, float keep_probability,
                     const AscendC::DropOutShapeInfo& info, std::uint32_t mode) {
  const int64_t rows = info.firstAxis;
  const int64_t columns = info.srcLastAxis;
  const Matrix out = matrix(dst, rows, columns);
  const Matrix x = matrix(src, rows, columns);
  const float weight = 1 / keep_probability;
  if (mode == 0 ? info.maskLastAxis >= columns : mode <= 2)
    return store(
        out, x * converted(mask_rows(mask, rows, columns, info.maskLastAxis), x.dtype()) * weight);
  const Matrix bits = mode == 3 || rows == 1
                          ? row(mask, ceil_div(rows * columns, 8))
                          : mask_rows(mask, rows, ceil_div(columns, 8), info.maskLastAxis);
  Step kept = where(bits, x, filled_like(x, 0));
  kept.call.options.packed = true;
  store(out, kept * weight);
}

}  // namespace tilecast::steps

namespace AscendC {

template <typename T, typename U, bool isReuseMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0,
            typename LocalTensor<T>::PrimType src1, const LocalTensor<U>& mask,
            const LocalTensor<uint8_t>&, const SelectWithBytesMaskShapeInfo& info) {
  tilecast::steps::select_by_bytes(dst.start(), src0.start(), src1, false, mask.start(), info);
}
template <typename T, typename U, bool isReuseMask = true>
void Select(const LocalTensor<T>& dst, typename LocalTensor<T>::PrimType src0,
            const LocalTensor<T>& src1, const LocalTensor<U>& mask, const LocalTensor<uint8_t>&,
            const SelectWithBytesMaskShapeInfo& info) {
  tilecast::steps::select_by_bytes(dst.start(), src1.start(), src0, true, mask.start(), info);
}

// The older name.
template <typename T, typename U, bool isReuseMask = true, typename First, typename Second>
void SelectWithBytesMask(const LocalTensor<T>& dst, const First& src0, const Second& src1,
                         const LocalTensor<U>& mask, const LocalTensor<uint8_t>& sharedTmpBuffer,
                         const SelectWithBytesMaskShapeInfo& info) {
  Select<T, U>(dst, src0, src1, mask, sharedTmpBuffer, info);
}

template <typename T, bool isInitBitMode = false, uint32_t dropOutMode = 0>
void DropOut(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& mask,
             float keepProb, const DropOutShapeInfo& info) {
  tilecast::steps::drop_out(dst.start(), src.start(), mask.start(), keepProb, info, dropOutMode);
}
template <typename T, bool isInitBitMode = false, uint32_t dropOutMode = 0>
void DropOut(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& mask,
             const LocalTensor<uint8_t>&, float keepProb, const DropOutShapeInfo& info) {
  DropOut<T, isInitBitMode, dropOutMode>(dst, src, mask, keepProb, info);
}

}  // namespace AscendC
