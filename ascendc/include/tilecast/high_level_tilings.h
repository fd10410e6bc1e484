// The tiling structs of the composite vector functions, which host and kernel share. Their fields
// are the manual's. Only those for the shape are filled and read, since we split no call.
#pragma once

#include <cstdint>

namespace AscendC::tiling {

struct SoftMaxTiling {
  uint32_t srcM{}, srcK{}, srcSize{}, outMaxM{}, outMaxK{}, outMaxSize{}, splitM{}, splitK{},
      splitSize{}, reduceM{}, reduceK{}, reduceSize{}, rangeM{}, tailM{}, tailSplitSize{},
      tailReduceSize{};
};
struct RmsNormTiling {
  uint32_t bLength{}, sLength{}, hLength{}, originalHLength{};
  float reciprocalOfHLength{};
  uint32_t mainBshLength{}, mainBsLength{}, mainBsLengthAlign{}, loopRound{}, inputTailPos{},
      tailBshLength{}, tailBsLength{};
};
struct LayerNormTiling {
  uint32_t bLength{}, sLength{}, hLength{}, originalHLength{}, inputXSize{}, meanVarSize{},
      numberOfTmpBuf{}, meanTmpTensorPos{}, meanTmpTensorSize{}, varianceTmpTensorPos{},
      varianceTmpTensorSize{}, tmpBufSize{}, oneTmpSize{}, firstTmpStartPos{}, secondTmpStartPos{},
      thirdTmpStartPos{}, loopRound{}, inputRoundSize{}, inputTailSize{}, inputTailPos{},
      meanVarRoundSize{}, meanVarTailSize{}, meanVarTailPos{}, bshCurLength{}, bsCurLength{};
  float lastDimValueBack{};
};
struct LayerNormSeparateTiling {
  uint32_t aLength{}, rLength{}, halfAddRepeatTimes{}, rHeadLength{};
  float k2Rec{}, k2RRec{};
  uint32_t inputXSize{}, meanVarSize{}, numberOfTmpBuf{}, varianceTmpTensorPos{},
      varianceTmpTensorSize{}, tmpBufSize{}, oneTmpSize{}, firstTmpStartPos{}, secondTmpStartPos{},
      thirdTmpStartPos{}, loopRound{}, inputRoundSize{}, inputTailSize{}, inputTailPos{},
      meanVarRoundSize{}, meanVarTailSize{}, meanVarTailPos{}, arCurLength{}, aCurLength{};
  float rValueBack{};
};
struct LayerNormGradTiling {
  uint32_t stackBufferSize{}, bLength{}, sLength{}, hLength{}, originalHLength{}, oneCalSize{},
      nohCalSize{}, loopNum{}, tailSize{}, nohTailSize{}, tmpTensorBSHPos{}, tmpTensorBSHSize{},
      pdVarTensorPos{}, pdVarTensorSize{}, pdMeanTensorPos{}, pdMeanTensorSize{}, x1TensorPos{},
      x1TensorSize{}, x2TensorPos{}, x2TensorSize{}, x3TensorPos{}, x3TensorSize{}, tmpTensorPos{},
      tmpTensorSize{}, tmpTensor1Pos{}, tmpTensor1Size{}, tmpTensor2Pos{}, tmpTensor2Size{},
      lastDimValueBack{}, lastDimValueBackMulTwo{};
};
struct LayerNormGradBetaTiling {
  uint32_t stackBufferSize{}, bLength{}, sLength{}, hLength{}, originalHLength{}, bshLength{},
      bsLength{}, oneCalSize{}, numberOfTmpBuf{}, loopRound{}, inputTailSize{}, inputTailPos{},
      bsTailSize{}, bshCurLength{}, bsCurLength{}, gammaTempTensorPos{}, betaTempTensorPos{},
      inputDyTmpTensorPos{}, resForGammaTmpTensorPos{}, reserved{};
};
struct DeepNormTiling {
  uint32_t bLength{}, sLength{}, hLength{}, originalHLength{}, inputXSize{}, meanVarSize{},
      numberOfTmpBuf{}, meanTmpTensorPos{}, meanTmpTensorSize{}, varianceTmpTensorPos{},
      varianceTmpTensorSize{}, tmpBufSize{}, oneTmpSize{}, firstTmpStartPos{}, secondTmpStartPos{},
      thirdTmpStartPos{}, loopRound{}, inputRoundSize{}, inputTailSize{}, inputTailPos{},
      meanVarRoundSize{}, meanVarTailSize{}, meanVarTailPos{}, bshCurLength{}, bsCurLength{};
  float lastDimValueBack{};
};
struct BatchNormTiling {
  uint32_t originalBLength{}, meanVarSize{}, meanTmpTensorPos{}, varianceTmpTensorPos{},
      tmpBufSize{}, oneTmpSize{}, firstTmpStartPos{}, secondTmpStartPos{}, thirdTmpStartPos{},
      loopRound{}, inputTailSize{}, inputTailPos{}, meanVarTailSize{}, meanVarTailPos{},
      bshCurLength{}, shCurLength{};
  float firstDimValueBack{};
  uint32_t castHalfRepStride{}, shCurLengthBlockNum{}, castHalfOutRepStride{};
};
struct GroupNormTiling {
  uint32_t n{}, c{}, hw{}, g{}, d{}, hwAlignSize{}, dhwAlignSize{}, inputXSize{}, meanVarSize{},
      numberOfTmpBuf{}, meanTmpTensorPos{}, meanTmpTensorSize{}, varianceTmpTensorPos{},
      varianceTmpTensorSize{}, tmpBufSize{}, oneTmpSize{}, firstTmpStartPos{}, secondTmpStartPos{},
      thirdTmpStartPos{}, loopRound{}, inputRoundSize{}, inputTailSize{}, inputTailPos{},
      meanVarRoundSize{}, meanVarTailSize{}, meanVarTailPos{}, bshCurLength{}, bsCurLength{};
  float factor{};
  bool smallShape{};
};
struct TopkTiling {
  int32_t tmpLocalSize{}, allDataSize{}, innerDataSize{};
  uint32_t sortRepeat{};
  int32_t mrgSortRepeat{}, kAlignFourBytes{}, kAlignTwoBytes{}, maskOffset{},
      maskVreducev2FourBytes{}, maskVreducev2TwoBytes{}, mrgSortSrc1offset{}, mrgSortSrc2offset{},
      mrgSortSrc3offset{}, mrgSortTwoQueueSrc1Offset{}, mrgFourQueueTailPara1{},
      mrgFourQueueTailPara2{}, srcIndexOffset{};
  uint32_t copyUbToUbBlockCount{};
  int32_t topkMrgSrc1MaskSizeOffset{}, topkNSmallSrcIndexOffset{};
  uint32_t vreduceValMask0{}, vreduceValMask1{}, vreduceIdxMask0{}, vreduceIdxMask1{};
  uint16_t vreducehalfValMask0{}, vreducehalfValMask1{}, vreducehalfValMask2{},
      vreducehalfValMask3{}, vreducehalfValMask4{}, vreducehalfValMask5{}, vreducehalfValMask6{},
      vreducehalfValMask7{};
};
// The manual gives no fields for these.
struct LogSoftMaxTiling : SoftMaxTiling {};
struct PadTiling {
  uint32_t srcHeight{}, srcWidth{}, srcOriWidth{};
};
struct UnPadTiling {
  uint32_t srcHeight{}, srcWidth{};
};
struct ConfusionTransposeTiling {
  uint32_t shape[4]{};
  // Hosts count on its size, and some kernels set these. They are not read.
  uint32_t param0{}, param1{}, param2{}, param3{}, param4{}, param5{}, param6{}, param7{}, param8{},
      param9{}, param10{}, param11{}, param12{}, param13{};
};

}  // namespace AscendC::tiling

using AscendC::tiling::SoftMaxTiling, AscendC::tiling::RmsNormTiling,
    AscendC::tiling::LayerNormTiling, AscendC::tiling::LayerNormSeparateTiling,
    AscendC::tiling::LayerNormGradTiling, AscendC::tiling::LayerNormGradBetaTiling,
    AscendC::tiling::DeepNormTiling, AscendC::tiling::BatchNormTiling,
    AscendC::tiling::GroupNormTiling, AscendC::tiling::TopkTiling,
    AscendC::tiling::LogSoftMaxTiling, AscendC::tiling::PadTiling, AscendC::tiling::UnPadTiling,
    AscendC::tiling::ConfusionTransposeTiling;

namespace optiling {
using ::SoftMaxTiling, ::RmsNormTiling, ::LayerNormTiling, ::LayerNormSeparateTiling,
    ::LayerNormGradTiling, ::LayerNormGradBetaTiling, ::DeepNormTiling, ::BatchNormTiling,
    ::GroupNormTiling, ::TopkTiling, ::LogSoftMaxTiling, ::PadTiling, ::UnPadTiling,
    ::ConfusionTransposeTiling;
}  // namespace optiling

namespace AscendC {

enum class ReducePattern : uint32_t { AR, RA };
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
enum class SortType { RADIX_SORT, MERGE_SORT };
struct SortConfig {
  SortType type = SortType::RADIX_SORT;
  bool isDescend = false;
};

}  // namespace AscendC

namespace tilecast {

constexpr SoftMaxTiling softmax_tiling(uint32_t rows, uint32_t columns, uint32_t statistic_bytes) {
  SoftMaxTiling tiling;
  tiling.srcM = tiling.outMaxM = tiling.splitM = tiling.reduceM = rows;
  tiling.srcK = tiling.splitK = columns;
  tiling.srcSize = tiling.splitSize = rows * columns;
  tiling.outMaxK = tiling.reduceK = 32 / statistic_bytes;
  tiling.outMaxSize = tiling.reduceSize = rows * tiling.outMaxK;
  tiling.rangeM = 1;
  return tiling;
}

}  // namespace tilecast
