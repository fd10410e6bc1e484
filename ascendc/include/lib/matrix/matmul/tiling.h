// Another name for kernel_tiling.h.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
