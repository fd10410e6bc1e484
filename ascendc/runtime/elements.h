// Moves an operand's elements between real bytes and the dense arrays that the value kernels take.
#pragma once

#include "ascendc/include/tilecast/abi.h"
#include "isa/tensor_type.h"
#include "isa/values/array.h"

namespace tilecast::ascendc {

// How an operand lies in memory.
class Layout {
 public:
  Layout() = default;
  explicit Layout(const abi::View& view);
  explicit Layout(const TensorType& type);

  // Its shape. The strides are real, unless an axis is cut into fractals.
  [[nodiscard]] TensorType logical_type() const;
  // All its bytes, with whole fractals.
  [[nodiscard]] TensorType physical_type() const;
  [[nodiscard]] bool has_fractals() const;
  [[nodiscard]] std::int64_t elements() const;

  [[nodiscard]] Array read(const std::uint8_t* address) const;
  void write(std::uint8_t* address, const Array& values) const;

 private:
  template <typename Visit>
  void for_each_run(int axis, std::int64_t offset, Visit& visit) const;

  TensorType kind_;  // with no shape
  int rank_ = 0;
  std::array<abi::Axis, kMaxRank> axes_{};
};

}  // namespace tilecast::ascendc
