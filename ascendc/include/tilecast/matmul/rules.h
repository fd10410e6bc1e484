// The manual's rules for a Matmul. One that breaks them may still give right values here.
#pragma once

#include "work.h"

namespace tilecast::mm {

template <typename... Values>
[[gnu::cold]] void report(bool is_certain, const char* format, Values... values) {
  finding("matmul-rule", is_certain, format, values...);
}

inline std::int64_t capacity_of(abi::Memory memory) {
  return runtime->capacity_bytes[static_cast<int>(memory)];
}

inline void require_room_in_l0(const TCubeTiling& t, std::int64_t input_bits) {
  const auto require = [](abi::Memory memory, const char* what, std::int64_t size_bytes) {
    if (size_bytes > capacity_of(memory))
      fault("Matmul: %s takes %ld bytes, but its buffer has %ld", what, size_bytes,
            capacity_of(memory));
  };
  const std::int64_t depth_bits = input_bits * t.baseK;
  require(abi::Memory::L0A, "baseM * baseK * dbL0A", most(t.dbL0A, 1) * t.baseM * depth_bits / 8);
  require(abi::Memory::L0B, "baseK * baseN * dbL0B", most(t.dbL0B, 1) * t.baseN * depth_bits / 8);
  require(abi::Memory::L0C, "baseM * baseN * dbL0C",
          most(t.dbL0C, 1) * t.baseM * t.baseN * sizeof(float));
}

// The part of a tiling that says how A or B lies in L1.
struct Steps {
  const char *depth_name, *outer_name, *k_name;
  std::int64_t depth, outer, k;

  // Returns the loads along K.
  [[nodiscard]] std::int64_t check(const TCubeTiling& t, bool loads_panels) const {
    // The manual asks for once or twice the product, but its own samples leave more.
    if (outer <= 0 || k <= 0 || depth < outer * k) {
      report(true,
             "Matmul: %s is %ld, %s is %ld and %s is %ld. The steps must be above 0, and the depth "
             "at least their product",
             depth_name, depth, outer_name, outer, k_name, k);
      return 1;
    }
    const std::int64_t loads = ceil_div(t.singleCoreK, k * t.baseK);
    if (loads_panels && outer > 1 && t.singleCoreK / t.baseK > k)
      report(true, "Matmul: %s is %ld, but with MDL it must be 1 unless %s covers all of K",
             outer_name, outer, k_name);
    return loads;
  }
};

inline void check_tiling(const Setup& setup, const Product& p) {
  const TCubeTiling& t = p.tiling;
  const auto multiple = [](const char* name, int value, std::int64_t step) {
    if (value % step != 0)
      report(true, "Matmul: %s is %d, but must be a multiple of %ld", name, value, step);
  };
  const auto either = [](const char* name, int value, int first) {
    if (value != first && value != first + 1)
      report(true, "Matmul: %s is %d, but must be %d or %d", name, value, first, first + 1);
  };
  const bool k_is_inner = !p.a.rows_are_k && !p.b.rows_are_k;
  multiple("baseM", t.baseM, kFractalRows);
  multiple("baseN", t.baseN, kFractalRows);
  multiple("baseK", t.baseK, k_is_inner ? block_elements(setup.a.dtype) : kFractalRows);
  // Huawei's sample matmul_s4 leaves these at 0, which acts as 1.
  either("dbL0A", t.dbL0A == 0 ? 1 : t.dbL0A, 1);
  either("dbL0B", t.dbL0B == 0 ? 1 : t.dbL0B, 1);
  either("dbL0C", t.dbL0C == 0 ? 1 : t.dbL0C, 1);
  either("iterateOrder", t.iterateOrder, 0);
  const bool is_mdl = setup.config.doMultiDataLoad;
  const std::int64_t a = Steps{"depthA1", "stepM", "stepKa", t.depthA1, t.stepM, t.stepKa}.check(
      t, is_mdl && setup.policy != Policy::NBuffer33);
  const std::int64_t b =
      Steps{"depthB1", "stepN", "stepKb", t.depthB1, t.stepN, t.stepKb}.check(t, is_mdl);
  if (is_mdl && a % b != 0 && b % a != 0) {
    report(false,
           "Matmul: stepKa and stepKb cut K into %ld and %ld parts, but with MDL one number must "
           "be a multiple of the other",
           a, b);
  }
}

// The rows of a matrix in ND overlap if the original shape is too small.
inline void check_pitch(const char* name, const Matrix& matrix, std::int64_t rows,
                        std::int64_t columns) {
  if (matrix.fractal_columns != 0 || rows == 1 || matrix.pitch >= columns) return;
  constexpr const char* kText =
      "Matmul: by the tiling's M, N, Ka and Kb, or by SetOrgShape, a row of %s has %ld elements, "
      "but this core takes %ld";
  if (matrix.pitch <= 0) fault(kText, name, matrix.pitch, columns);
  report(false, kText, name, matrix.pitch, columns);
}

}  // namespace tilecast::mm
