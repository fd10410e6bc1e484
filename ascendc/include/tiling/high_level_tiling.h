// The host's side of the composite vector functions: tilings, and sizes of temporary buffers.
#pragma once

#include "../graph/tensor.h"
#include "../securec.h"
#include "../tilecast/high_level_tilings.h"
#include "definition.h"
#include "platform/platform_ascendc.h"

namespace tilecast {

// The manual gives no sizes, so these are assumed: three temporaries of FP32, each of one repeat
// at least, and of the whole input at most. A board needs the sizes from Huawei's own library.
inline constexpr uint32_t kLiveTemporaries = 3;
inline constexpr uint32_t kLeastTemporaryBytes = kLiveTemporaries * 256;

inline uint32_t most_temporary_bytes(int64_t elements) {
  const auto bytes =
      static_cast<uint32_t>(kLiveTemporaries * sizeof(float) * ((elements + 7) / 8 * 8));
  return bytes > kLeastTemporaryBytes ? bytes : kLeastTemporaryBytes;
}
inline bool temporary_sizes(int64_t elements, uint32_t& most_bytes, uint32_t& least_bytes) {
  most_bytes = most_temporary_bytes(elements);
  least_bytes = kLeastTemporaryBytes;
  return true;
}

inline uint32_t columns_of(const ge::Shape& shape) { return shape.GetDim(shape.GetDimNum() - 1); }
inline uint32_t rows_of(const ge::Shape& shape) {
  return columns_of(shape) == 0 ? 0 : shape.GetShapeSize() / columns_of(shape);
}

inline SoftMaxTiling softmax_tiling(const ge::Shape& shape, uint32_t statistic_bytes) {
  return softmax_tiling(rows_of(shape), columns_of(shape), statistic_bytes);
}

// For a shape of [B, S, H].
template <typename Tiling>
bool fill_norm_tiling(const ge::Shape& shape, const ge::Shape& unpadded, Tiling& tiling) {
  tiling.bLength = shape.GetDim(0);
  tiling.sLength = shape.GetDim(1);
  tiling.hLength = shape.GetDim(2);
  tiling.originalHLength = unpadded.GetDim(2);
  return shape.GetDimNum() >= 3;
}
// Here a fourth number may follow, which is H before padding.
template <typename Tiling>
void fill_norm_tiling(const ge::Shape& shape, Tiling& tiling) {
  fill_norm_tiling(shape, shape, tiling);
  if (shape.GetDimNum() > 3) tiling.originalHLength = shape.GetDim(3);
}

}  // namespace tilecast

namespace AscendC {

// The arguments between the shape and the two results do not change the assumed sizes.
#define TILECAST_SIZES(name, ...)                                                          \
  inline bool name(const ge::Shape& shape, __VA_ARGS__, uint32_t& most, uint32_t& least) { \
    return tilecast::temporary_sizes(shape.GetShapeSize(), most, least);                   \
  }
#define TILECAST_SIZE_PAIR(name, ...)                                          \
  inline uint32_t Get##name##MaxTmpSize(const ge::Shape& shape, __VA_ARGS__) { \
    return tilecast::most_temporary_bytes(shape.GetShapeSize());               \
  }                                                                            \
  inline uint32_t Get##name##MinTmpSize(const ge::Shape&, __VA_ARGS__) {       \
    return tilecast::kLeastTemporaryBytes;                                     \
  }
#define TILECAST_ELEMENTWISE_SIZES(name)                                                        \
  TILECAST_SIZES(Get##name##MaxMinTmpSize, uint32_t, bool)                                      \
  inline void Get##name##TmpBufferFactorSize(uint32_t, uint32_t& live, uint32_t& extra_bytes) { \
    live = tilecast::kLiveTemporaries;                                                          \
    extra_bytes = 0;                                                                            \
  }

TILECAST_ELEMENTWISE_SIZES(Acos)
TILECAST_ELEMENTWISE_SIZES(Acosh)
TILECAST_ELEMENTWISE_SIZES(Asin)
TILECAST_ELEMENTWISE_SIZES(Asinh)
TILECAST_ELEMENTWISE_SIZES(Atan)
TILECAST_ELEMENTWISE_SIZES(Atanh)
TILECAST_ELEMENTWISE_SIZES(Axpy)
TILECAST_ELEMENTWISE_SIZES(Ceil)
TILECAST_ELEMENTWISE_SIZES(Clamp)
TILECAST_ELEMENTWISE_SIZES(Cos)
TILECAST_ELEMENTWISE_SIZES(Cosh)
TILECAST_ELEMENTWISE_SIZES(Digamma)
TILECAST_ELEMENTWISE_SIZES(Erf)
TILECAST_ELEMENTWISE_SIZES(Erfc)
TILECAST_ELEMENTWISE_SIZES(Exp)
TILECAST_ELEMENTWISE_SIZES(Floor)
TILECAST_ELEMENTWISE_SIZES(Fmod)
TILECAST_ELEMENTWISE_SIZES(Frac)
TILECAST_ELEMENTWISE_SIZES(GeGLU)
TILECAST_ELEMENTWISE_SIZES(Lgamma)
TILECAST_ELEMENTWISE_SIZES(Log)
TILECAST_ELEMENTWISE_SIZES(Log10)
TILECAST_ELEMENTWISE_SIZES(Log2)
TILECAST_ELEMENTWISE_SIZES(ReGlu)
TILECAST_ELEMENTWISE_SIZES(Round)
TILECAST_ELEMENTWISE_SIZES(Sigmoid)
TILECAST_ELEMENTWISE_SIZES(Sign)
TILECAST_ELEMENTWISE_SIZES(Sin)
TILECAST_ELEMENTWISE_SIZES(Sinh)
TILECAST_ELEMENTWISE_SIZES(Tan)
TILECAST_ELEMENTWISE_SIZES(Tanh)
TILECAST_ELEMENTWISE_SIZES(Trunc)
TILECAST_ELEMENTWISE_SIZES(Xor)

TILECAST_SIZES(GetGeluMaxMinTmpSize, uint32_t)
TILECAST_SIZES(GetAscendQuantMaxMinTmpSize, uint32_t)
TILECAST_SIZES(GetAscendDequantMaxMinTmpSize, uint32_t)
TILECAST_SIZES(GetPadMaxMinTmpSize, uint32_t)
TILECAST_SIZES(GetDropOutMaxMinTmpSize, uint32_t, bool)
TILECAST_SIZES(GetLayerNormMaxMinTmpSize, uint32_t, bool)
TILECAST_SIZES(GetLayerNormGradMaxMinTmpSize, uint32_t, bool)
TILECAST_SIZES(GetLayerNormGradBetaMaxMinTmpSize, uint32_t, bool)
TILECAST_SIZES(GetWelfordFinalizeMaxMinTmpSize, uint32_t, bool)
TILECAST_SIZES(GetReduceXorSumMaxMinTmpSize, uint32_t, bool)
TILECAST_SIZES(GetGroupNormMaxMinTmpSize, uint32_t, bool, uint32_t)
TILECAST_SIZES(GetSiluTmpSize, uint32_t, bool)
TILECAST_SIZES(GetSwishTmpSize, uint32_t, bool)
TILECAST_SIZES(GetCumSumMaxMinTmpSize, uint32_t, bool, bool)
TILECAST_SIZES(GetDeepNormMaxMinTmpSize, uint32_t, bool, bool)
TILECAST_SIZES(GetLayerNormMaxMinTmpSize, uint32_t, bool, bool, bool)
TILECAST_SIZES(GetTransposeMaxMinTmpSize, uint32_t, uint32_t)
TILECAST_SIZES(GetConfusionTransposeMaxMinTmpSize, uint32_t, uint32_t)
TILECAST_SIZES(GetWelfordUpdateMaxMinTmpSize, uint32_t, uint32_t, bool, bool)
TILECAST_SIZES(GetNormalizeMaxMinTmpSize, uint32_t, uint32_t, bool, bool, bool)
TILECAST_SIZES(GetReduceSumMaxMinTmpSize, ge::DataType, ReducePattern, bool, bool)
TILECAST_SIZES(GetReduceMeanMaxMinTmpSize, ge::DataType, ReducePattern, bool, bool)
TILECAST_SIZES(GetReduceMaxMaxMinTmpSize, ge::DataType, ReducePattern, bool, bool)
TILECAST_SIZES(GetReduceMinMaxMinTmpSize, ge::DataType, ReducePattern, bool, bool)
TILECAST_SIZES(GetReduceProdMaxMinTmpSize, ge::DataType, ReducePattern, bool, bool)
TILECAST_SIZES(GetReduceAllMaxMinTmpSize, ge::DataType, ReducePattern, bool, bool)
TILECAST_SIZES(GetReduceAnyMaxMinTmpSize, ge::DataType, ReducePattern, bool, bool)
TILECAST_SIZES(GetSortMaxMinTmpSize, ge::DataType, ge::DataType, bool, const SortConfig&)
TILECAST_SIZES(GetPowerMaxMinTmpSize, const ge::Shape&, bool, uint32_t, bool)
TILECAST_SIZES(GetAscendAntiQuantMaxMinTmpSize, const ge::Shape&, bool, ge::DataType, ge::DataType)
TILECAST_SIZES(GetSelectMaxMinTmpSize, const ge::Shape&, uint32_t, const ge::Shape&, uint32_t, bool)
TILECAST_SIZES(GetSelectWithBytesMaskMaxMinTmpSize, const ge::Shape&, uint32_t, const ge::Shape&,
               uint32_t, bool)

TILECAST_SIZE_PAIR(Gelu, uint32_t)
TILECAST_SIZE_PAIR(SoftMax, uint32_t, bool)
TILECAST_SIZE_PAIR(LogSoftMax, uint32_t, bool)
TILECAST_SIZE_PAIR(DropOut, uint32_t, bool)
TILECAST_SIZE_PAIR(SoftMaxGrad, uint32_t, bool, bool)
TILECAST_SIZE_PAIR(SoftMaxFlash, uint32_t, bool, bool)
TILECAST_SIZE_PAIR(SoftMaxFlashV2, uint32_t, uint32_t, bool, bool = false, bool = false)
TILECAST_SIZE_PAIR(AscendAntiQuant, const ge::Shape&, bool, ge::DataType, ge::DataType)
TILECAST_SIZE_PAIR(Select, const ge::Shape&, uint32_t, const ge::Shape&, uint32_t, bool)
TILECAST_SIZE_PAIR(SelectWithBytesMask, const ge::Shape&, uint32_t, const ge::Shape&, uint32_t,
                   bool)

#undef TILECAST_ELEMENTWISE_SIZES
#undef TILECAST_SIZE_PAIR
#undef TILECAST_SIZES

inline void GetSwiGLUMaxMinTmpSize(const ge::Shape& shape, uint32_t, uint32_t& most,
                                   uint32_t& least, bool) {
  tilecast::temporary_sizes(shape.GetShapeSize(), most, least);
}
inline void GetSoftMaxFlashV3MaxMinTmpSize(const ge::Shape& shape, uint32_t, uint32_t,
                                           uint32_t& most, uint32_t& least, bool, bool = false) {
  tilecast::temporary_sizes(shape.GetShapeSize(), most, least);
}
inline bool GetRmsNormMaxMinTmpSize(const ge::Shape& shape, uint32_t, uint32_t& most,
                                    uint32_t& least, bool = false) {
  return tilecast::temporary_sizes(shape.GetShapeSize(), most, least);
}
inline bool GetBatchNormMaxMinTmpSize(const ge::Shape& shape, const ge::Shape&, uint32_t, bool,
                                      uint32_t& most, uint32_t& least, bool = false) {
  return tilecast::temporary_sizes(shape.GetShapeSize(), most, least);
}
inline void GetSumMaxMinTmpSize(uint32_t columns, uint32_t, bool, uint32_t& most, uint32_t& least) {
  tilecast::temporary_sizes(columns, most, least);
}
inline void GetMeanMaxMinTmpSize(uint32_t columns, uint32_t, uint32_t, bool, uint32_t& most,
                                 uint32_t& least) {
  tilecast::temporary_sizes(columns, most, least);
}
inline void GetArangeMaxMinTmpSize(uint32_t& most, uint32_t& least) { most = least = 0; }
inline void GetArithProgressionMaxMinTmpSize(uint32_t& most, uint32_t& least) { most = least = 0; }
inline void GetBroadCastMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const ge::Shape&,
                                      const ge::Shape& result, uint32_t, bool, uint32_t& most,
                                      uint32_t& least) {
  tilecast::temporary_sizes(result.GetShapeSize(), most, least);
}
inline void GetUnPadMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const ge::Shape& shape,
                                  uint32_t, uint32_t& most, uint32_t& least) {
  tilecast::temporary_sizes(shape.GetShapeSize(), most, least);
}
inline bool GetTopKMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, int32_t inner, int32_t,
                                 bool, bool, TopKMode, bool, uint32_t, uint32_t& most,
                                 uint32_t& least) {
  return tilecast::temporary_sizes(inner, most, least);
}
inline uint32_t GetConcatTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t, uint32_t) {
  return 0;
}
// A score and its index take 8 bytes.
inline uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t elements,
                               uint32_t) {
  return elements * 8;
}

inline void SoftMaxTilingFunc(const ge::Shape& shape, uint32_t type_bytes, uint32_t,
                              SoftMaxTiling& tiling) {
  tiling = tilecast::softmax_tiling(shape, type_bytes);
}
inline void LogSoftMaxTilingFunc(const ge::Shape& shape, uint32_t type_bytes, uint32_t,
                                 LogSoftMaxTiling& tiling) {
  tiling = {tilecast::softmax_tiling(shape, type_bytes)};
}
inline void SoftMaxGradTilingFunc(const ge::Shape& shape, uint32_t type_bytes, uint32_t,
                                  SoftMaxTiling& tiling, bool = false) {
  tiling = tilecast::softmax_tiling(shape, type_bytes);
}
inline void SoftMaxFlashTilingFunc(const ge::Shape& shape, uint32_t type_bytes, uint32_t,
                                   SoftMaxTiling& tiling, bool = false) {
  tiling = tilecast::softmax_tiling(shape, type_bytes);
}
inline void SoftMaxFlashV2TilingFunc(const ge::Shape& shape, uint32_t, uint32_t statistic_bytes,
                                     uint32_t, SoftMaxTiling& tiling, bool, bool = false,
                                     bool = false) {
  tiling = tilecast::softmax_tiling(shape, statistic_bytes);
}
inline void SoftMaxFlashV3TilingFunc(const ge::Shape& shape, uint32_t, uint32_t statistic_bytes,
                                     uint32_t, SoftMaxTiling& tiling, bool, bool = false) {
  tiling = tilecast::softmax_tiling(shape, statistic_bytes);
}
inline bool IsBasicBlockInSoftMax(const SoftMaxTiling& tiling, uint32_t type_bytes = 2) {
  return tiling.splitM % 8 == 0 && tiling.splitK % 64 == 0 && tiling.splitK < 2048 &&
         tiling.splitK * type_bytes >= 256;
}

inline bool GetRmsNormTilingInfo(const ge::Shape& shape, const ge::Shape& unpadded, uint32_t,
                                 uint32_t, RmsNormTiling& tiling, bool = false) {
  return tilecast::fill_norm_tiling(shape, unpadded, tiling);
}
inline bool GetDeepNormTilingInfo(const ge::Shape& shape, const ge::Shape& unpadded, uint32_t,
                                  uint32_t, bool, bool, DeepNormTiling& tiling) {
  return tilecast::fill_norm_tiling(shape, unpadded, tiling);
}
inline bool GetBatchNormNDTilingInfo(const ge::Shape& shape, const ge::Shape& unpadded, uint32_t,
                                     uint32_t, bool, BatchNormTiling& tiling, bool = false) {
  tiling.originalBLength = unpadded.GetDim(0);
  tiling.meanVarSize = shape.GetDim(1) * shape.GetDim(2);
  return shape.GetDimNum() == 3;
}
inline void GetGroupNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t type_bytes, bool,
                                     uint32_t groups, GroupNormTiling& tiling) {
  const uint32_t block = 32 / type_bytes;
  tiling.n = shape.GetDim(0);
  tiling.c = shape.GetDim(1);
  tiling.hw = shape.GetDim(2) * shape.GetDim(3);
  tiling.g = groups;
  tiling.d = groups == 0 ? 0 : tiling.c / groups;
  tiling.hwAlignSize = (tiling.hw + block - 1) / block * block;
  tiling.dhwAlignSize = tiling.d * tiling.hwAlignSize;
  tiling.inputXSize = tiling.n * tiling.c * tiling.hwAlignSize;
  tiling.meanVarSize = tiling.n * groups;
}
inline void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool,
                                     LayerNormTiling& tiling) {
  tilecast::fill_norm_tiling(shape, tiling);
}
inline void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool, bool,
                                     LayerNormSeparateTiling& tiling) {
  tiling.aLength = shape.GetDim(0);
  tiling.rLength = shape.GetDim(1);
}
inline void GetLayerNormGradNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool,
                                         LayerNormGradTiling& tiling) {
  tilecast::fill_norm_tiling(shape, tiling);
}
inline void GetLayerNormGradBetaNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool,
                                             LayerNormGradBetaTiling& tiling) {
  tilecast::fill_norm_tiling(shape, tiling);
}

inline bool TopKTilingFunc(const platform_ascendc::PlatformAscendC&, int32_t inner, int32_t outer,
                           int32_t k, uint32_t, bool, TopKMode, bool, TopkTiling& tiling) {
  tiling.allDataSize = inner * outer;
  tiling.kAlignFourBytes = (k + 7) / 8 * 8;
  tiling.kAlignTwoBytes = (k + 15) / 16 * 16;
  return inner % 32 == 0 && k >= 1 && k <= inner;
}
inline void PadTilingFunc(const ge::Shape& shape, const ge::Shape& unpadded, uint32_t, uint32_t,
                          PadTiling& tiling) {
  tiling = {tilecast::rows_of(shape), tilecast::columns_of(shape), tilecast::columns_of(unpadded)};
}
inline void UnPadTilingFunc(const ge::Shape& shape, uint32_t, uint32_t, UnPadTiling& tiling) {
  tiling = {tilecast::rows_of(shape), tilecast::columns_of(shape)};
}
inline void GetTransposeTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, uint32_t,
                                   ConfusionTransposeTiling& tiling) {
  for (size_t axis = 0; axis < 4; ++axis) tiling.shape[axis] = shape.GetDim(axis);
}
inline void GetConfusionTransposeTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, uint32_t,
                                            ConfusionTransposeTiling& tiling) {
  GetTransposeTilingInfo(shape, 0, 0, 0, tiling);
}

}  // namespace AscendC
