// Loads of whole fractals, and fills of the cube's buffers.
#pragma once

#include "fractals.h"

namespace AscendC {

// Indices, strides and gaps count fractals.
struct LoadData2DParams {
  LoadData2DParams() {}
  LoadData2DParams(uint16_t first, uint8_t repeats, uint16_t source_stride, uint8_t stream,
                   uint16_t target_gap, bool transposes, uint8_t goes_backward)
      : startIndex(first),
        repeatTimes(repeats),
        srcStride(source_stride),
        sid(stream),
        dstGap(target_gap),
        ifTranspose(transposes),
        addrMode(goes_backward) {}

  uint16_t startIndex = 0;
  uint8_t repeatTimes = 0;
  uint16_t srcStride = 0;
  uint8_t sid = 0;
  uint16_t dstGap = 0;
  bool ifTranspose = false;
  uint8_t addrMode = 0;
};
using LoadData2dParams = LoadData2DParams;

// Only the 950 loads by these, but sources for both kinds of chip must compile.
struct LoadData2DParamsV2 {
  LoadData2DParamsV2() {}
  LoadData2DParamsV2(uint32_t first_row, uint32_t first_column, uint16_t rows, uint16_t columns,
                     int32_t source_stride, uint16_t target_stride, bool transposes, uint8_t stream)
      : mStartPosition(first_row),
        kStartPosition(first_column),
        mStep(rows),
        kStep(columns),
        srcStride(source_stride),
        dstStride(target_stride),
        ifTranspose(transposes),
        sid(stream) {}

  uint32_t mStartPosition = 0;
  uint32_t kStartPosition = 0;
  uint16_t mStep = 0;
  uint16_t kStep = 0;
  int32_t srcStride = 0;
  uint16_t dstStride = 0;
  bool ifTranspose = false;
  uint8_t sid = 0;
};

// The source's index and stride count squares, and the target's gaps count fractals.
struct LoadData2dTransposeParams {
  LoadData2dTransposeParams() {}
  LoadData2dTransposeParams(uint16_t first, uint8_t repeats, uint16_t source_stride,
                            uint16_t target_gap, uint16_t fractal_gap, uint8_t goes_backward = 0)
      : startIndex(first),
        repeatTimes(repeats),
        srcStride(source_stride),
        dstGap(target_gap),
        dstFracGap(fractal_gap),
        addrMode(goes_backward) {}

  uint16_t startIndex = 0;
  uint8_t repeatTimes = 0;
  uint16_t srcStride = 0;
  uint16_t dstGap = 0;
  uint16_t dstFracGap = 0;
  uint8_t addrMode = 0;
};

// Counts blocks in L1, and fractals in L0.
template <typename T>
struct InitConstValueParams {
  InitConstValueParams() {}
  InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value)
      : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}

  uint16_t repeatTimes = 0;
  uint16_t blockNum = 0;
  uint16_t dstGap = 0;
  T initValue{};
};

}  // namespace AscendC

namespace tilecast::cube {

// A square is the fewest fractals that have as many rows as columns.
inline void load_squares(const Start& target, const Start& source,
                         const AscendC::LoadData2dTransposeParams& p) {
  require_l1_to_l0("a load that transposes", target, source);
  const std::int64_t block = block_of(source);
  const std::int64_t side = block > kRows ? block : kRows;
  const std::int64_t fractal = kRows * block;
  const Start first = source.plus(p.startIndex * side * side);
  const abi::Axis reads{p.repeatTimes, (p.addrMode ? -1 : 1) * p.srcStride * side * side};
  const abi::Axis writes{p.repeatTimes, (p.dstGap + 1) * fractal};
  const abi::Axis fractals{side * side / fractal, (p.dstFracGap + 1) * fractal};
  if (block >= kRows) {  // its fractals lie one below another
    load(target.view({writes, fractals, {kRows, block}, {block, 1}}),
         first.view({reads, {fractals.count, kRows}, {kRows, 1}, {block, block}}));
  } else {  // two lie side by side
    const std::int64_t quarter = block * block;
    load(target.view({writes, fractals, {2, quarter}, {block, block}, {block, 1}}),
         first.view({reads, {2, quarter}, {2, fractal}, {block, 1}, {block, block}}));
  }
}

inline void load_fractals(const Start& target, const Start& source,
                          const AscendC::LoadData2DParams& p) {
  if (p.repeatTimes == 0) return;
  if (!is_in_l0(target) && target.memory != abi::Memory::L1)
    fault("LoadData writes L1, L0A or L0B, not %s", name_of(target.memory));
  if (p.ifTranspose) {
    if (bits_of(source.dtype) != 16) {
      fault("LoadData: ifTranspose needs elements of 16 bits, not %d; use LoadDataWithTranspose",
            static_cast<int>(bits_of(source.dtype)));
    }
    return load_squares(target, source,
                        {p.startIndex, p.repeatTimes, p.srcStride, p.dstGap, 0, p.addrMode});
  }
  const std::int64_t fractal = kRows * block_of(source);
  load(target.view({{p.repeatTimes, (p.dstGap + 1) * fractal}, {fractal, 1}}),
       source.plus(p.startIndex * fractal)
           .view({{p.repeatTimes, (p.addrMode ? -1 : 1) * p.srcStride * fractal}, {fractal, 1}}));
}

inline void fill(const Start& target, std::int64_t repeats, std::int64_t units, std::int64_t gap,
                 double value) {
  if (!is_in_l0(target) && target.memory != abi::Memory::L1)
    fault("Fill and InitConstValue write L1, L0A or L0B, not %s", name_of(target.memory));
  const std::int64_t unit = block_of(target) * (is_in_l0(target) ? kRows : 1);
  abi::Call dup = call("vector_dup");
  dup.out = target.view({{repeats, (units + gap) * unit}, {units * unit, 1}});
  dup.options.has_scalar = true;
  dup.scalar = value;
  run_on_cube(dup);
}

}  // namespace tilecast::cube

namespace AscendC {

template <typename T>
void LoadData(const LocalTensor<T>& target, const LocalTensor<T>& source,
              const LoadData2DParams& params) {
  tilecast::cube::load_fractals(target.start(), source.start(), params);
}
template <typename T>
void LoadData(const LocalTensor<T>& target, const GlobalTensor<T>& source,
              const LoadData2DParams& params) {
  tilecast::cube::load_fractals(target.start(), source.start(), params);
}

template <typename T, template <typename> class Source>
void LoadData(const LocalTensor<T>&, const Source<T>&, const LoadData2DParamsV2&) {
  tilecast::fault("A2 and A3 have no LoadData with LoadData2DParamsV2; use LoadData2DParams");
}

template <typename T>
void LoadDataWithTranspose(const LocalTensor<T>& target, const LocalTensor<T>& source,
                           const LoadData2dTransposeParams& params) {
  tilecast::cube::load_squares(target.start(), source.start(), params);
}

template <typename T, typename U = typename LocalTensor<T>::PrimType>
void Fill(const LocalTensor<T>& target, const InitConstValueParams<U>& params) {
  tilecast::cube::fill(target.start(), params.repeatTimes, params.blockNum, params.dstGap,
                       static_cast<double>(params.initValue));
}
template <typename T, typename U = typename LocalTensor<T>::PrimType>
void InitConstValue(const LocalTensor<T>& target, const InitConstValueParams<U>& params) {
  Fill(target, params);
}

}  // namespace AscendC
