// The host's half.
#pragma once

#include "../tilecast/numbers.h"

namespace op {
using fp16_t = tilecast::ShortFloat<5>;
}
