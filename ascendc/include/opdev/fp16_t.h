// The host's half.
#pragma once

#include "../tilecast/numbers.h"

namespace tilecast {

// Each step between two of them rounds. These are templates so that nothing converts to match.
#define TILECAST_OPERATOR(sign)                                                      \
  template <int Bits, typename = std::enable_if_t<Bits == 5>>                        \
  constexpr ShortFloat<Bits> operator sign(ShortFloat<Bits> a, ShortFloat<Bits> b) { \
    return static_cast<float>(a) sign static_cast<float>(b);                         \
  }
TILECAST_OPERATOR(+)
TILECAST_OPERATOR(-)
TILECAST_OPERATOR(*)
TILECAST_OPERATOR(/)
#undef TILECAST_OPERATOR

}  // namespace tilecast

namespace op {
using fp16_t = tilecast::ShortFloat<5>;
}
