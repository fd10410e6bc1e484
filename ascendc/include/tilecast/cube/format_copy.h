// DataCopy between the formats ND and NZ.
#pragma once

#include "../copy.h"
#include "fractals.h"

namespace AscendC {

struct Nd2NzParams {
  Nd2NzParams() {}
  Nd2NzParams(uint16_t matrices, uint16_t rows, uint16_t columns, uint16_t source_matrix_stride,
              uint16_t source_row_stride, uint16_t strip_stride, uint16_t row_stride,
              uint16_t matrix_stride)
      : ndNum(matrices),
        nValue(rows),
        dValue(columns),
        srcNdMatrixStride(source_matrix_stride),
        srcDValue(source_row_stride),
        dstNzC0Stride(strip_stride),
        dstNzNStride(row_stride),
        dstNzMatrixStride(matrix_stride) {}

  uint16_t ndNum = 0;
  uint16_t nValue = 0;
  uint16_t dValue = 0;
  uint16_t srcNdMatrixStride = 0;
  uint16_t srcDValue = 0;
  uint16_t dstNzC0Stride = 0;  // blocks
  uint16_t dstNzNStride = 0;   // blocks
  uint16_t dstNzMatrixStride = 0;
};

struct Nz2NdParamsFull {
  Nz2NdParamsFull() {}
  Nz2NdParamsFull(uint16_t matrices, uint16_t rows, uint16_t columns, uint16_t source_matrix_stride,
                  uint16_t strip_stride, uint16_t row_stride, uint16_t matrix_stride)
      : ndNum(matrices),
        nValue(rows),
        dValue(columns),
        srcNdMatrixStride(source_matrix_stride),
        srcNStride(strip_stride),
        dstDStride(row_stride),
        dstNdMatrixStride(matrix_stride) {}

  uint16_t ndNum = 1;
  uint16_t nValue = 0;
  uint16_t dValue = 0;
  uint16_t srcNdMatrixStride = 1;  // 256 elements
  uint16_t srcNStride = 0;         // 16 elements
  uint16_t dstDStride = 0;
  uint16_t dstNdMatrixStride = 1;
};

}  // namespace AscendC

namespace tilecast::cube {

// No path of the vector core converts, so each strip is a copy of its own.
inline void pack_in_ub(const Start& target, const Start& source, const AscendC::Nd2NzParams& p) {
  const std::int64_t block = block_of(source);
  for (std::int64_t matrix = 0; matrix < p.ndNum; ++matrix) {
    for (std::int64_t column = 0; column < p.dValue; column += block) {
      abi::Call copy = call("load");
      copy.options.has_pad = p.dValue - column < block;
      copy.x = source.plus(matrix * p.srcNdMatrixStride + column)
                   .view({{p.nValue, p.srcDValue},
                          {copy.options.has_pad ? p.dValue - column : block, 1}});
      copy.out = target.plus(matrix * p.dstNzMatrixStride + column * p.dstNzC0Stride)
                     .view({{p.nValue, p.dstNzNStride * block}, {block, 1}});
      run_on_vector(copy);
    }
  }
}

inline void nd_to_nz(Start target, Start source, const AscendC::Nd2NzParams& p) {
  if (p.ndNum == 0 || p.nValue == 0 || p.dValue == 0) return;
  if (source.memory != abi::Memory::GM) unsupported("DataCopy with Nd2NzParams from UB");
  require_range("DataCopy: ndNum", p.ndNum, 0, 4095);
  require_range("DataCopy: nValue", p.nValue, 0, 16384);
  // A stride that is never taken does no harm.
  if (p.nValue > 1) require_range("DataCopy: dstNzNStride", p.dstNzNStride, 1, 16384);
  if (source.dtype == abi::DType::INT4) {  // the parameters count bytes
    source = source.as(abi::DType::INT8);
    target = target.as(abi::DType::INT8);
  }
  const std::int32_t block = block_of(source);
  if (p.dValue > block) require_range("DataCopy: dstNzC0Stride", p.dstNzC0Stride, 1, 16384);
  if (target.memory == abi::Memory::UB) return pack_in_ub(target, source, p);
  abi::View packed = nz(target, p.nValue, p.dValue, block, p.dstNzC0Stride * block);
  packed.axes[0].stride = p.dstNzNStride * block;
  packed.clears_padding = true;
  load(
      batched(packed, p.ndNum, p.dstNzMatrixStride),
      batched(source.view({{p.nValue, p.srcDValue}, {p.dValue, 1}}), p.ndNum, p.srcNdMatrixStride));
}

inline void nz_to_nd(const Start& target, const Start& source, const AscendC::Nz2NdParamsFull& p) {
  require_memory("DataCopy with Nz2NdParamsFull: the source", source, abi::Memory::UB);
  if (p.dValue % kRows != 0)
    fault("DataCopy: dValue is %d, but must be a multiple of 16", p.dValue);
  for (std::int64_t matrix = 0; matrix < p.ndNum; ++matrix) {
    for (std::int64_t column = 0; column < p.dValue; column += kRows) {
      abi::Call copy = call("load");
      copy.x = source.plus(matrix * p.srcNdMatrixStride * kRows * kRows + column * p.srcNStride)
                   .view({{p.nValue, kRows}, {kRows, 1}});
      copy.out = target.plus(matrix * p.dstNdMatrixStride + column)
                     .view({{p.nValue, p.dstDStride}, {kRows, 1}});
      copy.options.atomic = core_local<AtomicMode>().atomic;
      run_on_vector(copy);
    }
  }
}

}  // namespace tilecast::cube

namespace AscendC {

template <typename T>
void DataCopy(const LocalTensor<T>& target, const GlobalTensor<T>& source,
              const Nd2NzParams& params) {
  tilecast::cube::nd_to_nz(target.start(), source.start(), params);
}
template <typename T>
void DataCopy(const LocalTensor<T>& target, const LocalTensor<T>& source,
              const Nd2NzParams& params) {
  tilecast::cube::nd_to_nz(target.start(), source.start(), params);
}
template <typename T>
void DataCopy(const GlobalTensor<T>& target, const LocalTensor<T>& source,
              const Nz2NdParamsFull& params) {
  tilecast::cube::nz_to_nd(target.start(), source.start(), params);
}

}  // namespace AscendC
