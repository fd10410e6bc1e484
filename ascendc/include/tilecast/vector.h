// Vector instructions.
#pragma once

#include "vector/arithmetic.h"
#include "vector/cast.h"
#include "vector/fill.h"
#include "vector/gather.h"
#include "vector/interpolate.h"
#include "vector/intrinsics.h"
#include "vector/operators.h"
#include "vector/reduce.h"
#include "vector/select.h"
#include "vector/sort.h"
#include "vector/transpose.h"
