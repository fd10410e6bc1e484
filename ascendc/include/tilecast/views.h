// Builds the operands of an instruction.
#pragma once

#include <initializer_list>

#include "numbers.h"

namespace tilecast {

// Where a tensor starts. Templates pass this on, so that the work is compiled once for all types.
struct Start {
  std::uint8_t* address = nullptr;
  const std::uint8_t* buffer_end = nullptr;
  abi::Memory memory = abi::Memory::GM;
  abi::DType dtype = abi::DType::Unset;
  bool bypasses_l2 = false;

  [[nodiscard]] Start plus_bytes(std::int64_t bytes) const {
    return {address + bytes, buffer_end, memory, dtype, bypasses_l2};
  }
  [[nodiscard]] Start plus(std::int64_t elements) const {
    return plus_bytes(elements * bits_of(dtype) / 8);
  }
  [[nodiscard]] Start as(abi::DType other) const {
    return {address, buffer_end, memory, other, bypasses_l2};
  }

  // Strides count elements.
  [[nodiscard]] abi::View view(std::initializer_list<abi::Axis> axes,
                               abi::Format format = abi::Format::ND) const {
    abi::View made;
    made.address = address;
    made.buffer_end = buffer_end;
    made.memory = memory;
    made.dtype = dtype;
    made.format = format;
    made.bypasses_l2 = bypasses_l2;
    for (const abi::Axis& axis : axes) made.axes[made.rank++] = axis;
    return made;
  }
  [[nodiscard]] abi::View dense(std::int64_t count) const { return view({{count, 1}}); }
};

// Numbers of the kernel's own, where an instruction's rules expect a tensor in `memory`.
template <typename T>
abi::View immediate(const T* values, std::int64_t count, abi::Memory memory = abi::Memory::UB) {
  auto* bytes = reinterpret_cast<std::uint8_t*>(const_cast<T*>(values));
  abi::View view = Start{bytes, nullptr, memory, dtype_of<T>()}.dense(count);
  view.is_immediate = true;
  return view;
}

inline abi::Call call(const char* name, abi::Part part = abi::Part::Both) {
  abi::Call made;
  made.name = name;
  made.part = part;
  return made;
}

// As on the chip, a mixed kernel's cores pass over the instructions of the other kind.
inline void run_on_vector(const abi::Call& instruction) {
  if (!kIsCube) {
    runtime->run(instruction);
  } else if (core().kind == abi::KernelKind::Cube) {
    fault("this needs a vector core, but the kernel is launched on cube cores only");
  }
}
// Set once a Matmul's cube core serves the vector cores, and so also copies into L1 for them.
inline void (*offer_to_cube)(const abi::Call&) = nullptr;
inline void run_on_cube(const abi::Call& instruction) {
  if (kIsCube) {
    runtime->run(instruction);
  } else if (core().kind == abi::KernelKind::Vector) {
    fault("this needs a cube core, but the kernel is launched on vector cores only");
  } else if (offer_to_cube) {
    offer_to_cube(instruction);
  }
}

}  // namespace tilecast
