// How many base blocks a tiling keeps in L1. The host's tilings and the constant ones share this.
#pragma once

#include "../../kernel_tiling/kernel_tiling.h"
#include "../base.h"

namespace tilecast::mm {

inline constexpr std::int64_t kFractalRows = 16;

constexpr std::int64_t least(std::int64_t a, std::int64_t b) { return a < b ? a : b; }
constexpr std::int64_t most(std::int64_t a, std::int64_t b) { return a < b ? b : a; }

// Fills the steps and depths from the shapes. Returns whether anything fits.
constexpr bool plan_l1(TCubeTiling& t, std::int64_t input_bits, std::int64_t room_bytes) {
  const std::int64_t a_bytes = std::int64_t{t.baseM} * t.baseK * input_bits / 8;
  const std::int64_t b_bytes = std::int64_t{t.baseN} * t.baseK * input_bits / 8;
  const std::int64_t k_blocks = ceil_div(t.singleCoreK, t.baseK);
  // One operand changes with each block of the result, and the other stays.
  const bool a_changes = t.iterateOrder == 0;
  const std::int64_t changes =
      a_changes ? ceil_div(t.singleCoreM, t.baseM) : ceil_div(t.singleCoreN, t.baseN);
  const std::int64_t stays =
      a_changes ? ceil_div(t.singleCoreN, t.baseN) : ceil_div(t.singleCoreM, t.baseM);
  const auto keep = [&](std::int64_t k_step, std::int64_t changing, std::int64_t staying) {
    const std::int64_t a_depth = k_step * (a_changes ? changing : staying);
    const std::int64_t b_depth = k_step * (a_changes ? staying : changing);
    if ((a_depth * a_bytes) + (b_depth * b_bytes) > room_bytes) return false;
    t.stepKa = t.stepKb = static_cast<std::int32_t>(k_step);
    t.depthA1 = static_cast<std::int32_t>(a_depth);
    t.depthB1 = static_cast<std::int32_t>(b_depth);
    t.shareL1Size = static_cast<std::int32_t>((a_depth * a_bytes) + (b_depth * b_bytes));
    return true;
  };
  t.stepM = t.stepN = 1;
  if (stays > 1 && keep(k_blocks, changes, 2)) {
    (a_changes ? t.stepM : t.stepN) = static_cast<std::int32_t>(changes);
    return true;
  }
  if (keep(k_blocks, least(changes, 2), least(stays, 2)) || keep(k_blocks, least(changes, 2), 1))
    return true;
  for (std::int64_t k_step = 64; k_step > 0; k_step /= 2) {
    if (k_step < k_blocks && keep(k_step, 2, 2)) return true;
  }
  return keep(1, 1, 1);
}

}  // namespace tilecast::mm
