// Kernels that change a value's type: conversions, scales and scalars.
#include <bit>
#include <iomanip>

#include "isa/bit_cast.h"
#include "isa/error.h"
#include "isa/values/families.h"

namespace tilecast {
namespace {

// The chip keeps a scale in the low half of a 64-bit word, as FP32.
Floats read_scales(const Array& scales) {
  if (scales.dtype() != DType::UINT64) return to_floats(scales);
  return to_integers(scales).unaryExpr([](std::int64_t word) {
    return tilecast::bit_cast<float>(static_cast<std::uint32_t>(word));
  });
}

bool holds_floats(DType dtype) { return is_float(dtype) || is_narrow_float(dtype); }

// As checked(), for the narrow floats too.
Outcome checked_cast(Array result, const std::function<NonFinite(std::int64_t)>& sources) {
  if (!is_narrow_float(result.dtype())) return checked(std::move(result), sources);
  const NonFinite made = checked(rounded(to_floats(result), DType::FP32), sources).made;
  return {.values = std::move(result), .made = made};
}

Outcome converted(const Array& x, DType dtype, Rounding mode) {
  if (!holds_floats(x.dtype()))
    return checked_cast(rounded(to_integers(x), dtype, mode),
                        [](std::int64_t) { return NonFinite{}; });
  const Floats values = to_floats(x);
  return checked_cast(rounded(values, dtype, mode),
                      [&](std::int64_t i) { return kind_of(values[i]); });
}

}  // namespace

// `scales` has one element for each column, or for each element.
Outcome cast(const Form& form, const Array& x, const Array& scales) {
  const Attributes& attributes = form.attributes;
  const DType dtype = form.target().dtype;
  const bool is_scaled = attributes.has_scalar || scales.size() > 0;
  const bool is_vconv = form.opcode != nullptr && form.opcode->takes(Param::RoundMode);
  if (is_vconv && x.dtype() == DType::FP32 && dtype == DType::FP32)
    return {.values = rounded(whole_numbers(to_floats(x), attributes.rounding), dtype)};
  if (!is_scaled && !attributes.relu) return converted(x, dtype, attributes.rounding);
  if (!is_scaled && !holds_floats(x.dtype())) {
    return checked(rounded(Integers(to_integers(x).max(std::int64_t{0})), dtype),
                   [](std::int64_t) { return NonFinite{}; });
  }
  const Floats values = to_floats(x);
  Floats factors =
      Floats::Constant(x.size(), is_scaled ? static_cast<float>(attributes.scalar) : 1);
  if (scales.size() > 0) factors = read_scales(scales).replicate(x.size() / scales.size(), 1);
  Floats result = values * factors;
  if (attributes.relu) result = (result < 0).select(0, result);
  return checked_cast(rounded(result, dtype),
                      [&](std::int64_t i) { return kind_of(values[i]) | kind_of(factors[i]); });
}

Outcome scalar_of(const Form& form, const Array& tensor, DType dtype) {
  if (!form.attributes.has_scalar) {
    if (tensor.size() == 0) fail(ErrorKind::Values, "the tensor given as the scalar is empty");
    Array first(tensor.dtype(), 1);
    first.copy_from(tensor, 0, 0);
    if (first.dtype() == dtype) return {.values = std::move(first)};
    return converted(first, dtype, Rounding::Unset);
  }
  const double number = form.attributes.scalar;
  if (holds_floats(dtype)) {
    return checked_cast(
        rounded(Floats(Floats::Constant(1, static_cast<float>(number))), dtype), [&](std::int64_t) {
          return NonFinite{.infinity = std::isinf(number), .nan = std::isnan(number)};
        });
  }
  const IntegerRange range = range_of(dtype);
  if (number != std::trunc(number) || number < static_cast<double>(range.least) ||
      number > static_cast<double>(range.most)) {
    fail(ErrorKind::Values, "the scalar is ", std::setprecision(15), number, ", but ", dtype,
         " holds whole numbers from ", range.least, " to ", range.most);
  }
  // A number arrives as a double, which from here on may be a rounded neighbour.
  constexpr double kFirstInexact = 0x1p53;
  if (std::abs(number) >= kFirstInexact) {
    fail(ErrorKind::Values, "the scalar is ", std::setprecision(15), number,
         ", but a number is exact only below 2**53; put it in a tensor of ", dtype);
  }
  return {.values = wrapped(Integers::Constant(1, static_cast<std::int64_t>(number)), dtype)};
}

Outcome fill(const Form& form, const Array& x) {
  Outcome scalar = scalar_of(form, x, form.target().dtype);
  scalar.values = repeat(scalar.values, form.target().elements());
  return scalar;
}

}  // namespace tilecast
