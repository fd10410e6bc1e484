// Eigen, with the same settings in every file.
#pragma once

#define EIGEN_FAST_MATH 0  // its fast square root is wrong for subnormals
#define EIGEN_DONT_PARALLELIZE
#define EIGEN_NO_IO

#include <Eigen/Core>  // IWYU pragma: export
