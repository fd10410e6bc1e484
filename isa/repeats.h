#pragma once

#include <cstdint>

namespace tilecast {

// Attributes::variant of a vector instruction whose repeats and strides the kernel has chosen.
// Its operands are [repeats, lanes], or [repeats, blocks, elements of a block].
inline constexpr std::uint8_t kGoesByRepeats = 4;

}  // namespace tilecast
