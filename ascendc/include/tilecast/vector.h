// Vector instructions.
#pragma once

#include "vector/arithmetic.h"
#include "vector/cast.h"
#include "vector/fill.h"
