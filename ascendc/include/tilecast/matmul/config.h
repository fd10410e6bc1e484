// The types and settings that a Matmul takes as template arguments.
#pragma once

#include "../tensor.h"
#include "l1_plan.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum class BatchOutMode { SINGLE_BATCH, MULTI_BATCH, DYNAMIC };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };
enum IterateMode : uint8_t {
  ITERATE_MODE_NORMAL = 1,
  ITERATE_MODE_ALL = 2,
  ITERATE_MODE_BATCH = 4,
  ITERATE_MODE_N_BATCH = 8,
  ITERATE_MODE_DEFAULT = 255
};

struct MatmulConfig {
  bool doNorm = false;
  bool doBasicBlock = false;
  bool doMultiDataLoad = false;
  uint32_t basicM = 0, basicN = 0, basicK = 0;
  bool intrinsicsCheck = false;
  bool isNBatch = false;
  bool enVecND2NZ = false;
  bool doSpecialBasicBlock = false;
  uint32_t doMTE2Preload = 0;
  uint32_t singleCoreM = 0, singleCoreN = 0, singleCoreK = 0;
  uint32_t stepM = 0, stepN = 0, baseMN = 0, singleCoreMN = 0;
  bool enUnitFlag = true;
  bool isPerTensor = false;
  bool hasAntiQuantOffset = false;
  bool doIBShareNorm = false;
  bool doSpecialMDL = false;
  bool enableInit = true;
  BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1;
  bool enableEnd = true;
  bool enableGetTensorC = true;
  bool enableSetOrgShape = true;
  bool enableSetBias = true;
  bool enableSetTail = true;
  bool enableQuantVector = true;
  bool enableSetDefineData = true;
  uint8_t iterateMode = ITERATE_MODE_DEFAULT;
  bool enableReuse = true;
  bool enableUBReuse = true;
  bool enableL1CacheUB = false;
  bool intraBlockPartSum = false;
  IterateOrder iterateOrder = IterateOrder::UNDEF;
  ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
  bool enableDoubleCache = false;
  bool isBiasBatch = true;
  bool enableStaticPadZeros = false;
  bool isPartialOutput = false;
  bool enableMixDualMaster = false;
  bool isA2B2Shared = false;
  bool isEnableChannelSplit = false;
  bool enableKdimReorderLoad = false;
  bool isCO1Shared = false;
  uint32_t sharedCO1BufferSize = 0;
  BatchOutMode bmmOutMode = BatchOutMode::SINGLE_BATCH;
  bool enableL1BankConflictOptimise = false;
  bool enableRelu = false;
};

constexpr MatmulConfig GetNormalConfig(bool checks_sizes = false, bool loops_batches = false,
                                       bool converts_on_vector = false,
                                       BatchMode batch_mode = BatchMode::BATCH_LESS_THAN_L1,
                                       bool reuses_message = true,
                                       IterateOrder order = IterateOrder::UNDEF,
                                       ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                                       bool unit_flag = true, bool dual_master = false,
                                       BatchOutMode out_mode = BatchOutMode::SINGLE_BATCH) {
  MatmulConfig config;
  config.doNorm = true;
  config.intrinsicsCheck = checks_sizes;
  config.isNBatch = loops_batches;
  config.enVecND2NZ = converts_on_vector;
  config.batchMode = batch_mode;
  config.enableReuse = reuses_message;
  config.iterateOrder = order;
  config.scheduleType = schedule;
  config.enUnitFlag = unit_flag;
  config.enableMixDualMaster = dual_master;
  config.bmmOutMode = out_mode;
  return config;
}

constexpr MatmulConfig GetMDLConfig(bool checks_sizes = false, bool loops_batches = false,
                                    uint32_t preload = 0, bool converts_on_vector = false,
                                    bool is_per_tensor = false, bool has_offset = false,
                                    bool unit_flag = false, bool reuses_message = true,
                                    bool reuses_ub = true, bool caches_ub = false,
                                    bool dual_master = false, bool reorders_k = false) {
  MatmulConfig config = GetNormalConfig(checks_sizes, loops_batches, converts_on_vector);
  config.doNorm = false;
  config.doMultiDataLoad = true;
  config.doMTE2Preload = preload;
  config.isPerTensor = is_per_tensor;
  config.hasAntiQuantOffset = has_offset;
  config.enUnitFlag = unit_flag;
  config.enableReuse = reuses_message;
  config.enableUBReuse = reuses_ub;
  config.enableL1CacheUB = caches_ub;
  config.enableMixDualMaster = dual_master;
  config.enableKdimReorderLoad = reorders_k;
  return config;
}

constexpr MatmulConfig GetSpecialMDLConfig(bool checks_sizes = false, bool loops_batches = false,
                                           uint32_t preload = 0, bool converts_on_vector = false,
                                           bool is_per_tensor = false, bool has_offset = false) {
  MatmulConfig config = GetMDLConfig(checks_sizes, loops_batches, preload, converts_on_vector,
                                     is_per_tensor, has_offset);
  config.doMultiDataLoad = false;
  config.doSpecialMDL = true;
  return config;
}

constexpr MatmulConfig GetBasicConfig(uint32_t m, uint32_t n, uint32_t k, bool checks_sizes = false,
                                      bool loops_batches = false,
                                      BatchMode batch_mode = BatchMode::BATCH_LESS_THAN_L1) {
  MatmulConfig config = GetNormalConfig(checks_sizes, loops_batches, false, batch_mode);
  config.doNorm = config.enUnitFlag = false;
  config.doBasicBlock = true;
  config.basicM = m;
  config.basicN = n;
  config.basicK = k;
  return config;
}

constexpr MatmulConfig GetIBShareNormConfig(bool checks_sizes = false, bool loops_batches = false,
                                            bool converts_on_vector = false,
                                            BatchMode batch_mode = BatchMode::BATCH_LESS_THAN_L1,
                                            bool double_cache = false, bool unit_flag = true) {
  MatmulConfig config =
      GetNormalConfig(checks_sizes, loops_batches, converts_on_vector, batch_mode);
  config.doNorm = false;
  config.doIBShareNorm = true;
  config.enableDoubleCache = double_cache;
  config.enUnitFlag = unit_flag;
  return config;
}

inline constexpr MatmulConfig CFG_NORM = GetNormalConfig();
inline constexpr MatmulConfig CFG_MDL = GetMDLConfig();
inline constexpr MatmulConfig MM_CFG_BB = GetBasicConfig(128, 128, 128);
inline constexpr MatmulConfig CFG_IBSHARE_NORM = GetIBShareNormConfig();

struct MatmulShapeParams {
  uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;
};
struct MatmulQuantParams {
  bool isPerTensor, hasAntiQuantOffset;
};
struct MatmulBatchParams {
  bool isNBatch;
  BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1;
  bool isBiasBatch = true;
  BatchOutMode bmmOutMode = BatchOutMode::SINGLE_BATCH;
};
struct MatmulFuncParams {
  bool intrinsicsLimit = false;
  bool enVecND2NZ = false;
  bool enableDoubleCache = false;
  bool enableL1CacheUB = false;
  uint32_t doMTE2Preload = 0;
  IterateOrder iterateOrder = IterateOrder::UNDEF;
  ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
  bool enableReuse = true;
  bool enableUBReuse = true;
  bool isPartialOutput = false;
  bool isA2B2Shared = false;
  bool isEnableChannelSplit = false;
  bool enableKdimReorderLoad = false;
  bool enableL1BankConflictOptimise = false;
};

namespace tilecast::mm {

constexpr void amend(MatmulConfig& config, const MatmulShapeParams& given) {
  config.singleCoreM = given.singleCoreM;
  config.singleCoreN = given.singleCoreN;
  config.singleCoreK = given.singleCoreK;
  config.basicM = given.basicM;
  config.basicN = given.basicN;
  config.basicK = given.basicK;
}
constexpr void amend(MatmulConfig& config, const MatmulQuantParams& given) {
  config.isPerTensor = given.isPerTensor;
  config.hasAntiQuantOffset = given.hasAntiQuantOffset;
}
constexpr void amend(MatmulConfig& config, const MatmulBatchParams& given) {
  config.isNBatch = given.isNBatch;
  config.batchMode = given.batchMode;
  config.isBiasBatch = given.isBiasBatch;
  config.bmmOutMode = given.bmmOutMode;
}
constexpr void amend(MatmulConfig& config, const MatmulFuncParams& given) {
  config.intrinsicsCheck = given.intrinsicsLimit;
  config.enVecND2NZ = given.enVecND2NZ;
  config.enableDoubleCache = given.enableDoubleCache;
  config.enableL1CacheUB = given.enableL1CacheUB;
  config.doMTE2Preload = given.doMTE2Preload;
  config.iterateOrder = given.iterateOrder;
  config.scheduleType = given.scheduleType;
  config.enableReuse = given.enableReuse;
  config.enableUBReuse = given.enableUBReuse;
  config.isPartialOutput = given.isPartialOutput;
  config.isA2B2Shared = given.isA2B2Shared;
  config.isEnableChannelSplit = given.isEnableChannelSplit;
  config.enableKdimReorderLoad = given.enableKdimReorderLoad;
  config.enableL1BankConflictOptimise = given.enableL1BankConflictOptimise;
}

// Every field is -1, which leaves it to the tiling that the kernel gets.
constexpr TCubeTiling open_tiling() {
  TCubeTiling tiling;
#define TILECAST_FIELD(name) tiling.name = -1;
  TILECAST_CUBE_TILING_FIELDS(TILECAST_FIELD)
#undef TILECAST_FIELD
  return tiling;
}

enum class Policy : std::uint8_t { Whole, Upper, Lower, NBuffer33 };

}  // namespace tilecast::mm

template <MatmulConfigMode Mode, typename... Params>
constexpr MatmulConfig GetMMConfig(Params&&... params) {
  constexpr MatmulConfig kByMode[] = {CFG_NORM, CFG_MDL, GetSpecialMDLConfig(), CFG_IBSHARE_NORM};
  MatmulConfig config = kByMode[static_cast<int>(Mode)];
  (tilecast::mm::amend(config, params), ...);
  return config;
}

struct MatmulApiStaticTiling : TCubeTiling {
  constexpr MatmulApiStaticTiling() : TCubeTiling(tilecast::mm::open_tiling()) {}
  MatmulConfig cfg = CFG_NORM;
};

namespace AscendC {

using ::CubeFormat;
using ::LayoutMode;

namespace Impl {
// A constant tiling is made while compiling, when no chip is at hand. These hold for A2 and A3.
inline constexpr int32_t L1_SIZE = 512 * 1024;
inline constexpr int32_t L0A_SIZE = 64 * 1024;
inline constexpr int32_t QUEUE_DEPTH = 1;

namespace Detail {
#define TILECAST_POLICY(name, kind)                                             \
  template <const auto& Config, typename... Types>                              \
  struct name {                                                                 \
    static constexpr tilecast::mm::Policy kPolicy = tilecast::mm::Policy::kind; \
  };
TILECAST_POLICY(MatmulPolicy, Whole)
TILECAST_POLICY(TrianUpperMatmulPolicy, Upper)
TILECAST_POLICY(TrianLowerMatmulPolicy, Lower)
TILECAST_POLICY(NBuffer33MatmulPolicy, NBuffer33)
#undef TILECAST_POLICY
}  // namespace Detail
}  // namespace Impl

template <TPosition Position, CubeFormat Format, typename Element, bool IsTransposed = false,
          LayoutMode Layout = LayoutMode::NONE, bool IsShared = false,
          TPosition Source = TPosition::GM>
struct MatmulType {
  using T = Element;
  static constexpr TPosition pos = Position;
  static constexpr CubeFormat format = Format;
  static constexpr bool isTrans = IsTransposed;
  static constexpr LayoutMode layout = Layout;
  static constexpr bool ibShare = IsShared;
  static constexpr TPosition srcPos = Source;
  static constexpr bool isSparse = false;
};

template <TPosition Position, TPosition IndexPosition, CubeFormat Format, typename Element,
          bool IsTransposed = false, LayoutMode Layout = LayoutMode::NONE, bool IsShared = false>
struct SparseMatmulType : MatmulType<Position, Format, Element, IsTransposed, Layout, IsShared> {
  static_assert(std::is_same_v<Element, int8_t>, "a sparse matrix has elements of int8_t");
  static constexpr TPosition indexPosition = IndexPosition;
  static constexpr bool isSparse = true;
};

template <typename Input>
struct GetMmDstType {
  using Type = std::conditional_t<tilecast::kBitsOf<Input> <= 8, int32_t, float>;
};
template <typename Input>
using GetDstType = GetMmDstType<Input>;

struct DataCopyOutParams {
  uint16_t cBurstNum = 0;
  uint16_t burstLen = 0;
  uint16_t srcStride = 0;
  uint32_t dstStride = 0;
  uint16_t oriNSize = 0;
  bool enUnitFlag = false;
  uint64_t quantScalar = 0;
  uint64_t cbufWorkspaceAddr = 0;
};

}  // namespace AscendC

namespace tilecast::mm {
using CopyIn = void (*)(const AscendC::LocalTensor<int8_t>&, const void*, int, int, int, int,
                        uint64_t, uint64_t);
using CopyOut = void (*)(const void*, const AscendC::LocalTensor<int8_t>&, const void*, uint64_t,
                         uint64_t);
}  // namespace tilecast::mm

namespace AscendC {

template <tilecast::mm::CopyOut Out = nullptr, tilecast::mm::CopyIn InA = nullptr,
          tilecast::mm::CopyIn InB = nullptr>
struct MatmulCallBackFunc {
  static constexpr tilecast::mm::CopyOut DataCopyOutPtr = Out;
  static constexpr tilecast::mm::CopyIn CopyA1Ptr = InA;
  static constexpr tilecast::mm::CopyIn CopyB1Ptr = InB;
};

template <class A, class B, class C, class Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config,
                                                   int32_t l1_bytes = Impl::L1_SIZE) {
  constexpr int64_t kBits = tilecast::kBitsOf<typename A::T>;
  MatmulApiStaticTiling tiling;
  tiling.cfg = config;
  if (config.basicM == 0 || config.basicN == 0 || config.basicK == 0) return tiling;
  tiling.baseM = config.basicM;
  tiling.baseN = config.basicN;
  tiling.baseK = config.basicK;
  const int64_t side = tilecast::mm::most(tiling.baseM, tiling.baseN);
  tiling.dbL0A = tiling.dbL0B = 2 * side * tiling.baseK * kBits / 8 <= Impl::L0A_SIZE ? 2 : 1;
  if (config.singleCoreM == 0 || config.singleCoreN == 0 || config.singleCoreK == 0) return tiling;
  tiling.singleCoreM = config.singleCoreM;
  tiling.singleCoreN = config.singleCoreN;
  tiling.singleCoreK = config.singleCoreK;
  tiling.dbL0C = 1;
  tiling.iterateOrder = config.iterateOrder == IterateOrder::ORDER_N;
  tiling.isBias = config.enableSetBias;
  const int64_t column_bytes = (config.enableSetBias ? 4 : 0) + (config.enableQuantVector ? 8 : 0);
  tilecast::mm::plan_l1(tiling, kBits, l1_bytes - (tiling.baseN * column_bytes));
  return tiling;
}

}  // namespace AscendC
