// Host code includes this for the tiling classes of the namespace optiling.
#pragma once

#include "../tiling/tiling_api.h"
