// The cube's product of operands that have scales.
#pragma once

#include "isa/values/kernels.h"

namespace tilecast {

inline constexpr std::byte kMxScaleOfOne{127};

// For a load with scales: the scale of each element that it moves, as UINT8.
Array scale_of_each_element(const Form& load, const Array& scales);

// The scales are as above, one for each element of x and of y.
Outcome scaled_matmul(const Form& form, const Inputs& inputs, const Array& x_scales,
                      const Array& y_scales);

}  // namespace tilecast
