// The scalar cycles that Matmul spends on each mmad. They are fitted: a test keeps them equal to
// tools/accuracy/kernel_costs.json.
#pragma once

namespace tilecast::mm {
inline constexpr int kNormStepCycles = 403;
inline constexpr int kMdlStepCycles = 200;
}  // namespace tilecast::mm
