// The matrix product.
#pragma once

#include "sums.h"

namespace AscendC {

enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_ZERO, NEAREST_EVEN };

struct MmadParams {
  MmadParams() {}
  MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, uint8_t unit_flag,
             bool starts_from_bias, bool starts_from_zero)
      : m(rows),
        n(columns),
        k(depth),
        unitFlag(unit_flag),
        cmatrixSource(starts_from_bias),
        cmatrixInitVal(starts_from_zero) {}
  MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, bool accumulates, int32_t offset,
             bool is_sparse, bool is_winograd_a, bool is_winograd_b)
      : m(rows),
        n(columns),
        k(depth),
        isBias(accumulates),
        fmOffset(offset),
        enSsparse(is_sparse),
        enWinogradA(is_winograd_a),
        enWinogradB(is_winograd_b) {}

  uint16_t m = 0;
  uint16_t n = 0;
  uint16_t k = 0;
  uint8_t unitFlag = 0;
  bool cmatrixSource = false;
  bool cmatrixInitVal = true;
  bool kDirectionAlign = false;
  bool isBias = false;
  // A2 and A3 ignore the rest.
  bool disableGemv = false;
  int32_t fmOffset = 0;
  bool enSsparse = false;
  bool enWinogradA = false;
  bool enWinogradB = false;
};

}  // namespace AscendC

namespace tilecast::cube {

struct MmadRegisters {
  bool uses_hf32 = false;
};

inline void require_unit_flag(const char* name, int flag) {
  if (flag == 1 || flag > kUnitFlagHandsOver)
    fault("%s: unitFlag is %d, but must be 0, 2 or 3", name, flag);
}

// Without a `bias`, the bias table's start serves.
inline abi::Call mmad_call(const Start& sum, const Start& left, const Start& right,
                           const Start* bias, const AscendC::MmadParams& p) {
  require_memory("Mmad: the result", sum, abi::Memory::L0C);
  require_memory("Mmad: the left matrix", left, abi::Memory::L0A);
  require_memory("Mmad: the right matrix", right, abi::Memory::L0B);
  require_range("Mmad: m", p.m, 0, 4095);
  require_range("Mmad: n", p.n, 0, 4095);
  require_range("Mmad: k", p.k, 0, 4095);
  require_unit_flag("Mmad", p.unitFlag);

  abi::Call product = call("mmad");
  // One row is read as a plain vector (GEMV).
  product.x = p.m == 1 ? left.view({{1, p.k}, {p.k, 1}}, abi::Format::NZ)
                       : zz(left, p.m, p.k, p.kDirectionAlign ? round_up(p.k, kRows) : p.k);
  product.y = zn(right, p.k, p.n, p.n);
  product.out = nz(sum, p.m, p.n, kRows, round_up(p.m, kRows) * kRows);
  product.options.accumulate = p.isBias || !p.cmatrixInitVal;
  product.options.hf32 = core_local<MmadRegisters>().uses_hf32 && left.dtype == abi::DType::FP32;
  product.options.unit_flag = p.unitFlag != 0;
  if (bias && bias->address != sum.address)
    require_memory("Mmad: the bias", *bias, abi::Memory::BT);
  if (product.options.accumulate && (bias ? bias->memory == abi::Memory::BT : p.cmatrixSource)) {
    const Start table{memory_start(abi::Memory::BT), nullptr, abi::Memory::BT};
    product.extra = (bias ? *bias : table).as(sum.dtype).dense(p.n);
  }
  if (kIsCube && p.m != 0 && p.n != 0 && p.k != 0) {
    core_local<Sums>().write({sum, p.m, ceil_div(p.n, kRows)},
                             product.options.accumulate && product.extra.rank == 0, p.unitFlag);
  }
  return product;
}

}  // namespace tilecast::cube

namespace AscendC {

template <typename T, typename U, typename S>
void Mmad(const LocalTensor<T>& sum, const LocalTensor<U>& left, const LocalTensor<S>& right,
          const MmadParams& params) {
  tilecast::run_on_cube(
      tilecast::cube::mmad_call(sum.start(), left.start(), right.start(), nullptr, params));
}
template <typename T, typename U, typename S, typename V>
void Mmad(const LocalTensor<T>& sum, const LocalTensor<U>& left, const LocalTensor<S>& right,
          const LocalTensor<V>& bias, const MmadParams& params) {
  const tilecast::Start table = bias.start();
  tilecast::run_on_cube(
      tilecast::cube::mmad_call(sum.start(), left.start(), right.start(), &table, params));
}

inline void SetHF32Mode(bool is_on) {
  tilecast::core_local<tilecast::cube::MmadRegisters>().uses_hf32 = is_on;
}
inline void SetHF32Mode(HF32Mode mode) { SetHF32Mode(mode == HF32Mode::ENABLE); }
// The modes differ only in ties, which here always go to even.
inline void SetHF32TransMode(bool) {}
inline void SetHF32TransMode(HF32TransMode) {}

// The order in which the cube makes its fractals changes no value, and is not timed.
inline void SetMMLayoutTransform(bool) {}
inline void SetMMRowMajor() {}
inline void SetMMColumnMajor() {}

}  // namespace AscendC
