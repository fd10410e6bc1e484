// The composite vector functions. Each is a sequence of vector instructions that gives the manual's
// formula. The sequences are assumed: Huawei's own may be shorter or longer.
#pragma once

#include "builtins.h"
#include "high_level/activations.h"
#include "high_level/math.h"
#include "high_level/norms.h"
#include "high_level/quantization.h"
#include "high_level/rearranging.h"
#include "high_level/reductions.h"
#include "high_level/selection.h"
#include "high_level/softmax.h"
#include "high_level/sorting.h"
