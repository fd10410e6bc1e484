// The host's tiling classes for Matmul. They keep the manual's limits, but the search is our own,
// so a board's library may choose another tiling.
#pragma once

#include <cstring>

#include "../tilecast/matmul/l1_plan.h"
#include "platform/platform_ascendc.h"

namespace optiling {

class TCubeTiling {
 public:
#define TILECAST_FIELD(name)                         \
  int32_t get_##name() const { return fields.name; } \
  void set_##name(int32_t value) { fields.name = value; }
  TILECAST_CUBE_TILING_FIELDS(TILECAST_FIELD)
#undef TILECAST_FIELD

  size_t GetDataSize() const { return sizeof fields; }
  void SaveToBuffer(void* buffer, size_t capacity_bytes) const {
    if (capacity_bytes < sizeof fields)
      tilecast::fault("SaveToBuffer: the buffer has %zu bytes, but the tiling needs %zu",
                      capacity_bytes, sizeof fields);
    std::memcpy(buffer, &fields, sizeof fields);
  }

  AscendC::tiling::TCubeTiling fields;
};

}  // namespace optiling

namespace matmul_tiling {

// clang-format off
enum class TPosition : int32_t {
  GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, SPM, SHM = SPM, TSCM, MAX
};
enum class DataType : int32_t {
  DT_FLOAT = 0, DT_FLOAT16 = 1, DT_INT8 = 2, DT_INT32 = 3, DT_UINT8 = 4, DT_INT16 = 6, DT_UINT16 = 7,
  DT_UINT32 = 8, DT_INT64 = 9, DT_UINT64 = 10, DT_BF16 = 27, DT_UNDEFINED = 28, DT_INT4 = 29,
  DT_BFLOAT16 = 33
};
// clang-format on
enum class CubeFormat : int32_t { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum class MatrixTraverse : int32_t { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType : int32_t { NORMAL, HF32 };
enum class DequantType : int32_t { SCALAR, TENSOR };
enum class ScheduleType : int32_t { INNER_PRODUCT, OUTER_PRODUCT, N_BUFFER_33 };

struct PlatformInfo {
  platform_ascendc::SocVersion socVersion = platform_ascendc::SocVersion::ASCEND910B;
  uint64_t l1Size = 0;
  uint64_t l0CSize = 0;
  uint64_t ubSize = 0;
  uint64_t l0ASize = 0;
  uint64_t l0BSize = 0;
};

struct MatmulConfigParams {
  MatmulConfigParams(int32_t type = 1, bool caches_ub = false,
                     ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                     MatrixTraverse order = MatrixTraverse::NOSET, bool converts_on_vector = false)
      : mmConfigType(type),
        enableL1CacheUB(caches_ub),
        scheduleType(schedule),
        traverse(order),
        enVecND2NZ(converts_on_vector) {}

  int32_t mmConfigType;
  bool enableL1CacheUB;
  ScheduleType scheduleType;
  MatrixTraverse traverse;
  bool enVecND2NZ;
};

}  // namespace matmul_tiling

namespace tilecast::mm {

struct Extents {
  std::int64_t m = -1;
  std::int64_t n = -1;
  std::int64_t k = -1;
};

inline std::int64_t width_bits(matmul_tiling::DataType dtype) {
  using D = matmul_tiling::DataType;
  if (dtype == D::DT_INT4) return 4;
  if (dtype == D::DT_INT8 || dtype == D::DT_UINT8) return 8;
  return dtype == D::DT_FLOAT || dtype == D::DT_INT32 || dtype == D::DT_UINT32 ? 32 : 16;
}

// What a host asks for; a size that is not above 0 is left to the search.
struct TilingSearch {
  // The bytes of a row of A that one core takes at least, when K is split.
  static constexpr std::int64_t kLeastKBytes = 128;
  static constexpr std::int64_t kSumBytes = 4;
  static constexpr std::int64_t kScaleBytes = 8;
  // The manual recommends base blocks of 128 by 256.
  static constexpr std::int64_t kBaseM = 128;
  static constexpr std::int64_t kBaseN = 256;

  static std::int64_t capacity(abi::Memory memory) {
    return runtime->capacity_bytes[static_cast<int>(memory)];
  }

  TCubeTiling given;  // the fields that pass through
  Extents shape, single, base, alignment, largest, smallest;
  std::int64_t cores = 1;
  std::int64_t input_bits = 16;
  std::int64_t output_bits = 32;
  bool output_is_in_ub = false;
  // Each core has such an input whole in its L1, so it is not shared out.
  bool a_is_in_l1 = false;
  bool b_is_in_l1 = false;
  bool splits_k = false;
  bool has_scales = false;
  std::int64_t l1_bytes = capacity(abi::Memory::L1);
  std::int64_t l0a_bytes = capacity(abi::Memory::L0A);
  std::int64_t l0b_bytes = capacity(abi::Memory::L0B);
  std::int64_t l0c_bytes = capacity(abi::Memory::L0C);
  std::int64_t ub_bytes = capacity(abi::Memory::UB);
  std::int64_t bias_bytes = capacity(abi::Memory::BT);

  std::int64_t grain() const { return most(kFractalRows, 8 * kBlockBytes / input_bits); }
  Extents whole() const {
    return {shape.m > 0 ? shape.m : given.M, shape.n > 0 ? shape.n : given.N,
            shape.k > 0 ? shape.k : least(given.Ka, given.Kb)};
  }

  // One core's share of an axis that is cut into `parts`.
  std::int64_t share(std::int64_t Extents::* axis, std::int64_t parts, std::int64_t step) const {
    if (single.*axis > 0) return single.*axis;
    if (base.*axis > 0) step = base.*axis;
    if (alignment.*axis > 0) step = alignment.*axis;
    const std::int64_t length = whole().*axis;
    return least(length, round_up(most(ceil_div(length, parts), smallest.*axis), step));
  }

  bool split_among_cores(TCubeTiling& t) const {
    const Extents all = whole();
    double best = -1;
    for (std::int64_t ks = 1; ks <= (splits_k ? cores : 1); ++ks) {
      for (std::int64_t ms = 1; ms * ks <= cores; ++ms) {
        for (std::int64_t ns = 1; ns * ms * ks <= cores; ++ns) {
          const Extents own{share(&Extents::m, a_is_in_l1 ? 1 : ms, kFractalRows),
                            share(&Extents::n, b_is_in_l1 ? 1 : ns, grain()),
                            share(&Extents::k, ks, kLeastKBytes * 8 / input_bits)};
          const std::int64_t used = ceil_div(all.m, own.m) * ceil_div(all.n, own.n) *
                                    (splits_k ? ceil_div(all.k, own.k) : 1);
          const auto exceeds = [&](std::int64_t Extents::* axis) {
            return largest.*axis > 0 && own.*axis > largest.*axis;
          };
          // With both sides given, a kernel may walk over more shares than there are cores.
          const bool is_given = single.m > 0 && single.n > 0;
          if ((used > cores && !is_given) || exceeds(&Extents::m) || exceeds(&Extents::n) ||
              exceeds(&Extents::k))
            continue;
          // Multiplying, and loading. A fixed base block loads the same under any split, and then
          // the first of equals wins, which cuts N. A tail counts a third more, since many
          // kernels never call SetTail.
          const std::int64_t loading = base.n > 0 ? 0 : kBaseM * (own.m + own.n);
          const bool has_tail = all.m % own.m != 0 || all.n % own.n != 0 || all.k % own.k != 0;
          const double cost = static_cast<double>((own.m * own.n) + loading) *
                              static_cast<double>(own.k) * (has_tail ? 4.0 / 3 : 1);
          const bool cuts_m_instead = base.n <= 0 && cost == best && own.m < t.singleCoreM;
          if (best >= 0 && cost >= best && !cuts_m_instead) continue;
          best = cost;
          t.usedCoreNum = least(used, cores);
          t.singleCoreM = own.m;
          t.singleCoreN = own.n;
          t.singleCoreK = own.k;
        }
      }
    }
    return best >= 0;
  }

  bool choose_base(TCubeTiling& t) const {
    std::int64_t area = l0c_bytes / kSumBytes;
    const bool is_fixed = base.m > 0 && base.n > 0;
    // The kernel needs room in UB for what it makes of a block, too.
    if (output_is_in_ub) area = least(area, ub_bytes * 8 / output_bits / (is_fixed ? 1 : 2));
    const auto side = [&](std::int64_t length, std::int64_t limit, std::int64_t step) {
      return least(round_up(length, step), limit / step * step);
    };
    const std::int64_t m_step = t.singleCoreM > kFractalRows ? grain() : kFractalRows;
    std::int64_t m = base.m;
    if (m <= 0) m = side(t.singleCoreM, base.n > 0 ? least(kBaseN, area / base.n) : kBaseM, m_step);
    if (m <= 0) return false;
    std::int64_t n = base.n;
    if (n <= 0) {
      n = side(t.singleCoreN, least(kBaseN, area / m), grain());
      // Halves of a usual width leave no tail.
      if (n < t.singleCoreN && n > kBaseM && n < kBaseN) n = kBaseM;
    }
    if (n <= 0 || m % kFractalRows != 0 || n % kFractalRows != 0 || m * n > area) return false;
    if (m > round_up(t.singleCoreM, grain()) || n > round_up(t.singleCoreN, grain())) return false;
    if (t.isBias != 0 && n * kSumBytes > bias_bytes) return false;
    const std::int64_t deepest = least(l0a_bytes / m, l0b_bytes / n) * 8 / input_bits;
    std::int64_t k = base.k;
    if (k <= 0) k = most(side(t.singleCoreK, deepest / 2, grain()), grain());
    if (k > deepest) return false;
    t.baseM = m;
    t.baseN = n;
    t.baseK = k;
    t.dbL0A = t.dbL0B = 2 * k <= deepest ? 2 : 1;
    t.dbL0C = 2 * m * n * kSumBytes <= l0c_bytes ? 2 : 1;
    t.shareL0CSize = m * n * kSumBytes * t.dbL0C;
    return true;
  }

  bool run(TCubeTiling& t) const {
    t = given;
    const Extents all = whole();
    if (all.m <= 0 || all.n <= 0 || all.k <= 0 || cores <= 0) return false;
    if (t.M <= 0) t.M = all.m;
    if (t.N <= 0) t.N = all.n;
    if (t.Ka <= 0) t.Ka = t.Kb = all.k;
    t.batchM = t.batchN = t.singleBatchM = t.singleBatchN = 1;
    if (!split_among_cores(t) || !choose_base(t)) return false;
    const std::int64_t column_bytes = (t.isBias * kSumBytes) + (has_scales ? kScaleBytes : 0);
    return plan_l1(t, input_bits, l1_bytes - (t.baseN * column_bytes));
  }
};

}  // namespace tilecast::mm

namespace matmul_tiling {

class MatmulApiTilingBase {
 public:
  MatmulApiTilingBase() = default;
  explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC& /*platform*/) {}
  explicit MatmulApiTilingBase(const PlatformInfo& platform) {
    search_.l1_bytes = platform.l1Size;
    search_.l0a_bytes = platform.l0ASize;
    search_.l0b_bytes = platform.l0BSize;
    search_.l0c_bytes = platform.l0CSize;
    search_.ub_bytes = platform.ubSize;
  }

  // The search needs only positions and sizes of elements; the kernel's types say the rest.
  int32_t SetAType(TPosition position, CubeFormat, DataType dtype, bool /*is_transposed*/ = false) {
    search_.a_is_in_l1 = position == TPosition::TSCM;
    search_.input_bits = tilecast::mm::width_bits(dtype);
    return 0;
  }
  int32_t SetBType(TPosition position, CubeFormat, DataType, bool /*is_transposed*/ = false) {
    search_.b_is_in_l1 = position == TPosition::TSCM;
    return 0;
  }
  int32_t SetBiasType(TPosition, CubeFormat, DataType) { return 0; }
  int32_t SetCType(TPosition position, CubeFormat, DataType dtype) {
    search_.output_bits = tilecast::mm::width_bits(dtype);
    search_.output_is_in_ub = position >= TPosition::VECIN && position <= TPosition::VECCALC;
    return 0;
  }
  int32_t SetDequantType(DequantType type) {
    search_.has_scales = type == DequantType::TENSOR;
    return 0;
  }
  int32_t EnableBias(bool has_bias = false) {
    search_.given.isBias = has_bias;
    return 0;
  }
  int32_t SetBias(bool has_bias = false) { return EnableBias(has_bias); }

  int32_t SetShape(int32_t m, int32_t n, int32_t k) { return set(search_.shape, m, n, k); }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb) {
    search_.given.M = m;
    search_.given.N = n;
    search_.given.Ka = ka;
    search_.given.Kb = kb;
    return 0;
  }
  int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    return m == 0 || n == 0 || k == 0 ? -1 : set(search_.base, m, n, k);
  }
  int32_t SetBufferSpace(int32_t l1 = -1, int32_t l0c = -1, int32_t ub = -1, int32_t bias = -1) {
    if (l1 >= 0) search_.l1_bytes = l1;
    if (l0c >= 0) search_.l0c_bytes = l0c;
    if (ub >= 0) search_.ub_bytes = ub;
    if (bias >= 0) search_.bias_bytes = bias;
    return 0;
  }
  int32_t SetTraverse(MatrixTraverse traverse) {
    search_.given.iterateOrder = traverse == MatrixTraverse::FIRSTN;
    return 0;
  }
  void SetMatmulConfigParams(const MatmulConfigParams& params) {
    if (params.traverse != MatrixTraverse::NOSET) SetTraverse(params.traverse);
  }
  void SetMatmulConfigParams(int32_t type = 1, bool caches_ub = false,
                             ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                             MatrixTraverse order = MatrixTraverse::NOSET,
                             bool converts_on_vector = false) {
    SetMatmulConfigParams({type, caches_ub, schedule, order, converts_on_vector});
  }

  // The manual says that the next three have no effect yet. A sparse B only needs less room.
  int32_t SetMadType(MatrixMadType) { return 0; }
  int32_t SetDoubleBuffer(bool, bool, bool, bool, bool = true, bool = true) { return 0; }
  int32_t SetSplitRange(int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1,
                        int32_t = -1) {
    return 0;
  }
  int32_t SetSparse(bool = false) { return 0; }

  int32_t SetALayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
    auto& t = search_.given;
    t.ALayoutInfoB = b, t.ALayoutInfoS = s, t.ALayoutInfoN = n, t.ALayoutInfoG = g;
    t.ALayoutInfoD = d;
    return 0;
  }
  int32_t SetBLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
    auto& t = search_.given;
    t.BLayoutInfoB = b, t.BLayoutInfoS = s, t.BLayoutInfoN = n, t.BLayoutInfoG = g;
    t.BLayoutInfoD = d;
    return 0;
  }
  int32_t SetCLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
    auto& t = search_.given;
    t.CLayoutInfoB = b, t.CLayoutInfoS1 = s, t.CLayoutInfoN = n, t.CLayoutInfoG = g;
    t.CLayoutInfoS2 = d;
    return 0;
  }
  int32_t SetBatchInfoForNormal(int32_t batch_a, int32_t batch_b, int32_t m, int32_t n, int32_t k) {
    SetALayout(batch_a, m, 1, 1, k);
    SetBLayout(batch_b, n, 1, 1, k);
    return SetCLayout(tilecast::mm::most(batch_a, batch_b), m, 1, 1, n);
  }
  int32_t SetBatchNum(int32_t batch) {
    search_.given.BatchNum = batch;
    return 0;
  }

  int64_t GetTiling(AscendC::tiling::TCubeTiling& tiling) {
    if (!search_.run(found_)) return -1;
    tiling = found_;
    return 0;
  }
  int64_t GetTiling(optiling::TCubeTiling& tiling) { return GetTiling(tiling.fields); }
  int32_t GetBaseM() const { return found_.baseM; }
  int32_t GetBaseN() const { return found_.baseN; }
  int32_t GetBaseK() const { return found_.baseK; }

 protected:
  static int32_t set(tilecast::mm::Extents& extents, int32_t m, int32_t n, int32_t k) {
    extents = {m, n, k};
    return 0;
  }
  int32_t count_cores(int32_t& all, int32_t& along_m, int32_t& along_n) const {
    if (found_.baseK == 0) return -1;
    all = found_.usedCoreNum;
    along_m = tilecast::ceil_div(search_.whole().m, found_.singleCoreM);
    along_n = tilecast::ceil_div(search_.whole().n, found_.singleCoreN);
    return 0;
  }

  tilecast::mm::TilingSearch search_;
  AscendC::tiling::TCubeTiling found_;
};

class MatmulApiTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;
};

class BatchMatmulTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;

  int32_t GetCoreNum(int32_t& all, int32_t& along_m, int32_t& along_n, int32_t& batch_m,
                     int32_t& batch_n) const {
    batch_m = batch_n = 1;
    return count_cores(all, along_m, along_n);
  }
};

class MultiCoreMatmulTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;

  int32_t SetDim(int32_t cores) {
    search_.cores = tilecast::mm::least(cores, tilecast::abi::kMostCores);
    return cores > 0 ? 0 : -1;
  }
  int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    return set(search_.single, m, n, k);
  }
  int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k) { return set(search_.alignment, m, n, k); }
  int32_t SetSingleRange(int32_t most_m = -1, int32_t most_n = -1, int32_t most_k = -1,
                         int32_t least_m = -1, int32_t least_n = -1, int32_t least_k = -1) {
    set(search_.largest, most_m, most_n, most_k);
    return set(search_.smallest, least_m, least_n, least_k);
  }
  void EnableMultiCoreSplitK(bool splits) { search_.splits_k = splits; }
  void SetSplitK(bool splits) { search_.splits_k = splits; }

  int32_t GetCoreNum(int32_t& all, int32_t& along_m, int32_t& along_n) const {
    return count_cores(all, along_m, along_n);
  }
  int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const {
    m = found_.singleCoreM;
    n = found_.singleCoreN;
    k = found_.singleCoreK;
    return found_.baseK == 0 ? -1 : 0;
  }
};

}  // namespace matmul_tiling
