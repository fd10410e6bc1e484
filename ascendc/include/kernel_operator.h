// Ascend C for tilecast. The names and signatures follow Huawei's manual; see docs/ascend-c.md.
#pragma once

#include "tilecast/copy.h"
#include "tilecast/pipe.h"
#include "tilecast/system.h"
#include "tilecast/vector.h"
