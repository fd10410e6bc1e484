// Rows that are not a multiple of 32 bytes. A strided copy into UB starts each on a new block, and
// so does a vector instruction that works on such rows. The script's shapes do not show the gaps.
#pragma once

#include <vector>

#include "core/chip/chip_spec.h"
#include "isa/program.h"

namespace tilecast {

inline constexpr std::int64_t kBlockBits = kBlockBytes * 8;

// Whether each element of the output comes from the same place in the inputs.
bool is_elementwise(const Form& form);

class Padding {
 public:
  Padding() = default;
  // Reads the instructions only if some form can pad.
  Padding(const Program& program, const ChipSpec& chip);

  // The bytes that a storage needs with its gaps; 0 if it has none.
  [[nodiscard]] std::int64_t bytes_of(StorageId storage) const {
    return bytes_.empty() ? 0 : bytes_[storage];
  }
  // The length of the padded rows in an operand's tensor, without their gaps; 0 if it is dense.
  // `operand` is an index into Program::operand_refs.
  [[nodiscard]] std::int64_t row_bits_of(std::size_t operand) const {
    return row_bits_.empty() ? 0 : row_bits_[operand];
  }
  [[nodiscard]] bool empty() const { return bytes_.empty(); }

 private:
  void grow(const Program& program, const Form& form, const OperandRef& out, std::int64_t row_bits);

  std::vector<std::int64_t> bytes_;
  std::vector<std::int64_t> row_bits_;
};

}  // namespace tilecast
