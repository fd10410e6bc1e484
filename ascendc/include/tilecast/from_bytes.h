// A struct from its bytes while compiling, for a tiling that is known ahead of time.
#pragma once

#include "base.h"

#if __has_builtin(__builtin_bit_cast)  // GCC 11 and later
template <typename T>
constexpr T convert_from_bytes(const uint8_t* bytes) {
  struct {
    uint8_t values[sizeof(T)];
  } copy{};
  for (std::size_t i = 0; i < sizeof(T); ++i) copy.values[i] = bytes[i];
  return __builtin_bit_cast(T, copy);
}
#endif
