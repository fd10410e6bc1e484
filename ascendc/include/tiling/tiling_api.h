// The host's side of the high-level APIs.
#pragma once

// Host code counts on getting these from here.
#include <iostream>
#include <string>
#include <vector>

#include "../kernel_tiling/kernel_tiling.h"
#include "matmul_tiling.h"
#include "platform/platform_ascendc.h"

#if __has_include("high_level_tiling.h")
#include "high_level_tiling.h"
#endif
