// Instructions that work row by row, so that each row of an operand must start on a block.
#pragma once

#include <array>

#include "core/chip/layout_rules.h"
#include "core/link/padding.h"

namespace tilecast {

inline constexpr std::size_t kMostOperands = 4;
using ByOperand = std::array<std::int64_t, kMostOperands>;

// Of one form. Only operands in UB that are not fractals take part.
class RowRule {
 public:
  RowRule(const Program& program, const LayoutRules& rules, const Form& form);

  // Whether the operand's rows go in step with the instruction's.
  [[nodiscard]] bool binds(std::size_t operand) const {
    return operand < kMostOperands && runs_[operand] != 0;
  }
  // Whether the form needs padded rows even if none of its operands has them yet.
  [[nodiscard]] bool needs_padding() const { return needed_row_bits({}) != ByOperand{}; }
  // The rows that must be padded in each operand, given those that are; 0 for none.
  [[nodiscard]] ByOperand needed_row_bits(const ByOperand& padded_row_bits) const;

 private:
  void bind(std::size_t operand, const TensorType& type);
  void walk_in_step(const Program& program, const Form& form);

  std::int64_t elements_ = 0;
  std::int64_t row_ = 0;  // in elements
  ByOperand runs_{};      // neighbouring elements, as the script sees them
  ByOperand element_bits_{};
};

// Whether rows that are needed start on blocks. Shorter padded rows may make them up.
constexpr bool are_rows_padded(std::int64_t needed_bits, std::int64_t padded_bits) {
  return needed_bits == 0 || (padded_bits != 0 && needed_bits % padded_bits == 0);
}

}  // namespace tilecast
