// Ascend C for tilecast. The names and signatures follow Huawei's manual; see docs/ascend-c.md.
#pragma once

#include "tilecast/cache.h"
#include "tilecast/copy.h"
#include "tilecast/copy_intrinsics.h"
#include "tilecast/core_sync.h"
#include "tilecast/cube.h"
#include "tilecast/debug.h"
#include "tilecast/fill_gm.h"
#include "tilecast/from_bytes.h"
#include "tilecast/high_level.h"
#include "tilecast/inner_names.h"
#include "tilecast/padded_copy.h"
#include "tilecast/pipe.h"
#include "tilecast/system.h"
#include "tilecast/tiling_data.h"
#include "tilecast/vector.h"
