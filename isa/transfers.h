// What the rules, costs and values of transfers and of the cube share.
#pragma once

#include "isa/rules.h"

namespace tilecast {

inline constexpr std::int64_t kMxGroup = 32;  // elements along K that share one scale
inline constexpr std::int64_t kMxDepthStep = 2 * kMxGroup;

// Attributes::variant of an mmad or a transfer out of L0C: whose arithmetic it has.
enum CubeArithmetic : std::uint8_t { kA2Arithmetic = 0, k950Arithmetic = 1 };

constexpr bool is_fp8(DType dtype) { return dtype == DType::FP8_E4M3 || dtype == DType::FP8_E5M2; }
constexpr bool is_fp4(DType dtype) { return dtype == DType::FP4_E2M1 || dtype == DType::FP4_E1M2; }

// The scales that a load into L0A or L0B brings along, or null.
inline const Operand* mx_scales_of(const Form& form) {
  const bool leaves_l1 = form.kind == Kind::Transfer && form.source().memory == Memory::L1;
  return leaves_l1 ? form.find(Role::Extra) : nullptr;
}

// Whether neighbours in memory lie along the last axis but one, as after .T.
bool is_transposed(const TensorType& type);

// get_value, whose output is in Memory::SCALAR, or set_value, whose x is there or is null.
Form scalar_access_form(const OperandTypes& types, const Attributes& attributes);

}  // namespace tilecast
