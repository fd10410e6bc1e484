// The cube: copies between matrix formats, loads into L0, Mmad and Fixpipe.
#pragma once

#include "cube/convolution_load.h"
#include "cube/fixpipe.h"
#include "cube/format_copy.h"
#include "cube/load.h"
#include "cube/mmad.h"
#include "cube/sparse.h"
