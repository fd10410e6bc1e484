// The host's bfloat16.
#pragma once

#include "../tilecast/numbers.h"

namespace op {
using bfloat16 = bfloat16_t;
}
