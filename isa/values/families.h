// The kernels behind compute(), by family.
#pragma once

#include <cmath>
#include <functional>

#include "isa/values/convert.h"
#include "isa/values/kernels.h"

namespace tilecast {

Outcome transfer(const Form& form, Inputs inputs);
Outcome matmul(const Form& form, const Inputs& inputs);
Outcome elementwise(const Form& form, const Inputs& inputs);
Outcome reduce(const Form& form, const Array& x);
Outcome cast(const Form& form, const Array& x, const Array& scales);
Outcome fill(const Form& form, const Array& x);

Array gather(const Form& form, const Inputs& inputs);
Array transpose(const Form& form, const Array& x);
Array repeat(const Array& x, std::int64_t times);
Array compact(const Form& form, const Inputs& inputs);
Array sort_groups(const Form& form, const Inputs& inputs);
Array merge_runs(const Form& form, const Inputs& inputs);
Array img2col(const Form& form, const Inputs& inputs);

// Masks of one bit an element, lowest bit first, to and from a UINT8 of 0 or 1 for each.
Array pack_bits(const Array& flags);
Array unpack_bits(const Array& mask, std::int64_t count);

// The instruction's scalar, as one element of `dtype`: the first of `tensor`, or else the number.
Outcome scalar_of(const Form& form, const Array& tensor, DType dtype);

inline NonFinite kind_of(float value) {
  return {.infinity = std::isinf(value), .nan = std::isnan(value)};
}
inline NonFinite operator|(NonFinite a, NonFinite b) {
  return {.infinity = a.infinity || b.infinity, .nan = a.nan || b.nan};
}

// `sources(i)` says what the inputs of element i held. It is asked only about non-finite elements.
Outcome checked(Array result, const std::function<NonFinite(std::int64_t)>& sources);

}  // namespace tilecast
