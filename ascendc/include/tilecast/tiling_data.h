// GET_TILING_DATA, and what else the build of an operator supplies.
#pragma once
