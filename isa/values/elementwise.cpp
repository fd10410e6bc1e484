// Arithmetic on the vector unit.

#include <algorithm>
#include <limits>
#include <type_traits>

#include "isa/error.h"
#include "isa/values/families.h"

namespace tilecast {
namespace {

// Unlike std::max and std::min, these pass on a NaN from either side.
float larger(float a, float b) { return a > b || std::isnan(a) ? a : b; }
float smaller(float a, float b) { return a < b || std::isnan(a) ? a : b; }

Floats relu(const Floats& x) { return (x < 0).select(0, x); }

template <typename Values>
Values compare(Comparison comparison, const Values& x, const Values& y) {
  using Element = typename Values::Scalar;
  switch (comparison) {
    case Comparison::LT: return (x < y).template cast<Element>();
    case Comparison::GT: return (x > y).template cast<Element>();
    case Comparison::EQ: return (x == y).template cast<Element>();
    case Comparison::LE: return (x <= y).template cast<Element>();
    case Comparison::GE: return (x >= y).template cast<Element>();
    default: return (x != y).template cast<Element>();
  }
}

// z is the output's earlier value, or the mask.
Floats apply(const Form& form, const Floats& x, const Floats& y, const Floats& z) {
  switch (form.opcode->kernel) {
    case Kernel::Abs: return x.abs();
    case Kernel::Reciprocal: return 1 / x;
    case Kernel::Rsqrt: return 1 / x.sqrt();
    // Eigen's own exp and log treat an array's tail differently, so a result would depend on the
    // tiling.
    case Kernel::Exp: return x.unaryExpr([](float value) { return std::exp(value); });
    case Kernel::ExpDiff: return (x - y).unaryExpr([](float value) { return std::exp(value); });
    case Kernel::Ln: return x.unaryExpr([](float value) { return std::log(value); });
    case Kernel::Sqrt: return x.sqrt();
    case Kernel::Relu: return relu(x);
    case Kernel::Add: return x + y;
    case Kernel::Sub: return x - y;
    case Kernel::Mul: return x * y;
    case Kernel::Div: return x / y;
    case Kernel::Max: return x.binaryExpr(y, [](float a, float b) { return larger(a, b); });
    case Kernel::Min: return x.binaryExpr(y, [](float a, float b) { return smaller(a, b); });
    case Kernel::AbsDiff: return (x - y).abs();
    case Kernel::AddRelu: return relu(x + y);
    case Kernel::SubRelu: return relu(x - y);
    case Kernel::Select: return (z != 0).select(x, y);
    case Kernel::Madd: return (x * z) + y;
    case Kernel::MaddRelu: return relu((x * z) + y);
    case Kernel::Mla: return (x * y) + z;
    case Kernel::LeakyRelu: return (x > 0).select(x, x * y);
    default: fail(ErrorKind::Values, "it has no values for ", form.source().dtype);
  }
}

// Flips the top bit of UINT64, so that its values order as signed ones do.
std::int64_t in_order(std::int64_t value, DType dtype) {
  return dtype == DType::UINT64 ? value ^ std::numeric_limits<std::int64_t>::min() : value;
}

Integers in_order(const Array& values) {
  return to_integers(values).unaryExpr(
      [&](std::int64_t each) { return in_order(each, values.dtype()); });
}

std::int64_t as_signed(std::uint64_t bits) { return static_cast<std::int64_t>(bits); }

std::int64_t quotient(std::int64_t x, std::int64_t y, DType dtype) {
  if (y == 0) fail(ErrorKind::Values, "it divides ", dtype, " by 0, which has no result");
  const auto a = static_cast<std::uint64_t>(x);
  if (dtype == DType::UINT64) return as_signed(a / static_cast<std::uint64_t>(y));
  return y == -1 ? as_signed(0 - a) : x / y;  // the least INT64 over -1 would trap
}

// Sums and products are unsigned, so that 64-bit ones wrap.
std::int64_t apply(Kernel kernel, DType dtype, std::int64_t x, std::int64_t y, std::int64_t z) {
  const auto a = static_cast<std::uint64_t>(x);
  const auto b = static_cast<std::uint64_t>(y);
  const auto c = static_cast<std::uint64_t>(z);
  const bool is_less = in_order(x, dtype) < in_order(y, dtype);
  const auto not_negative = [&](std::uint64_t bits) {
    return dtype == DType::UINT64 ? as_signed(bits) : std::max<std::int64_t>(as_signed(bits), 0);
  };
  switch (kernel) {
    case Kernel::Abs: return x < 0 ? as_signed(0 - a) : x;
    case Kernel::Reciprocal: return quotient(1, x, dtype);
    case Kernel::Relu: return not_negative(a);
    case Kernel::ShiftLeft: return as_signed(a << b);
    case Kernel::ShiftRight: return dtype == DType::UINT64 ? as_signed(a >> b) : x >> b;
    case Kernel::Add: return as_signed(a + b);
    case Kernel::Sub: return as_signed(a - b);
    case Kernel::Mul: return as_signed(a * b);
    case Kernel::Div: return quotient(x, y, dtype);
    case Kernel::Max: return is_less ? y : x;
    case Kernel::Min: return is_less ? x : y;
    case Kernel::AbsDiff: return as_signed(is_less ? b - a : a - b);
    case Kernel::AddRelu: return not_negative(a + b);
    case Kernel::SubRelu: return not_negative(a - b);
    case Kernel::And: return x & y;
    case Kernel::Or: return x | y;
    case Kernel::Select: return z != 0 ? x : y;
    case Kernel::Madd: return as_signed((a * c) + b);
    case Kernel::MaddRelu: return not_negative((a * c) + b);
    case Kernel::Mla: return as_signed((a * b) + c);
    default: fail(ErrorKind::Values, "it has no values for ", dtype);
  }
}

// Floats too have their bits inverted.
Array inverted(const Array& x) {
  Array result(x.dtype(), x.size());
  std::transform(x.as<std::uint8_t>(), x.as<std::uint8_t>() + x.size_bytes(),
                 result.as<std::uint8_t>(),
                 [](std::uint8_t byte) { return static_cast<std::uint8_t>(~byte); });
  return result;
}

Array comparison_mask(const Form& form, const Array& x, const Array& y) {
  const Comparison comparison = form.attributes.comparison;
  const DType dtype = form.target().dtype;
  Array flags = is_float(x.dtype())
                    ? rounded(compare(comparison, to_floats(x), to_floats(y)), dtype)
                    : wrapped(compare(comparison, in_order(x), in_order(y)), dtype);
  if (form.attributes.packed) return pack_bits(flags);
  return flags;
}

Array shift_of(const Form& form, const Array& scalar) {
  constexpr std::int64_t kLongestShift = 32;
  if (form.attributes.has_shift)
    return wrapped(Integers::Constant(1, form.attributes.count), DType::INT64);
  Array shift = scalar_of(form, scalar, DType::INT64).values;
  const std::int64_t bits = *shift.as<std::int64_t>();
  if (bits < 0 || bits > kLongestShift)
    fail(ErrorKind::Values, "shift is ", bits, " but must be from 0 to ", kLongestShift);
  return shift;
}

// The first element that equals `value`, or the first NaN.
template <typename Group>
std::int64_t position_of(typename Group::Scalar value, const Group& group) {
  const auto found =
      std::ranges::find_if(group.data(), group.data() + group.size(),
                           [&](auto each) { return each == value || std::isnan(each); });
  return found - group.data();
}

float reduced(Kernel kernel, const Eigen::Ref<const Floats>& group) {
  if (kernel == Kernel::ReduceMax) return group.redux(&larger);
  if (kernel == Kernel::ReduceMin) return group.redux(&smaller);
  // The chip adds in a tree, which loses far less than a running FP32 sum would.
  return static_cast<float>(group.cast<double>().sum());
}

std::int64_t reduced(Kernel kernel, const Eigen::Ref<const Integers>& group) {
  if (kernel == Kernel::ReduceMax) return group.maxCoeff();
  return kernel == Kernel::ReduceMin ? group.minCoeff() : group.sum();
}

// Elements past a row's last whole group are left out, as they are from the result's shape.
template <typename Values>
Outcome reduce_groups(const Form& form, const Values& values) {
  const DType dtype = form.target().dtype;
  const std::int64_t row = form.source().last_dim();
  const std::int64_t group = std::min(form.attributes.count, row);
  const std::int64_t groups_per_row = row / group;
  const auto group_at = [&](std::int64_t i) {
    return Eigen::Ref<const Values>(
        values.segment(((i / groups_per_row) * row) + ((i % groups_per_row) * group), group));
  };
  Values result(values.size() / row * groups_per_row);
  for (std::int64_t i = 0; i < result.size(); ++i)
    result[i] = reduced(form.opcode->kernel, group_at(i));
  if (form.attributes.with_index) {
    const Array extremes = rounded(result, dtype);
    const Array indices = wrapped(
        Integers::NullaryExpr(result.size(),
                              [&](Eigen::Index i) { return position_of(result[i], group_at(i)); }),
        bits_of(dtype) == 16 ? DType::UINT16 : DType::UINT32);
    Array pairs(dtype, 2 * result.size());
    for (std::int64_t i = 0; i < result.size(); ++i) {
      pairs.copy_from(extremes, i, 2 * i);
      pairs.copy_from(indices, i, (2 * i) + 1);
    }
    return {.values = std::move(pairs)};
  }
  if constexpr (std::is_same_v<Values, Integers>) {
    return {.values = wrapped(result, dtype)};
  } else {
    return checked(rounded(result, dtype), [&](std::int64_t i) {
      return NonFinite{.infinity = group_at(i).isInf().any(), .nan = group_at(i).isNaN().any()};
    });
  }
}

Array on_integers(const Form& form, const Array& first, const Array& second, const Array& third) {
  const Kernel kernel = form.opcode->kernel;
  Integers x = to_integers(first);
  const Integers y = second.size() > 0 ? to_integers(second) : x;
  Integers z = Integers::Zero(x.size());
  if (kernel == Kernel::Select) {
    z = (to_floats(third) != 0).cast<std::int64_t>();  // a mask may have any dtype
  } else if (form.opcode->reads_output()) {
    z = to_integers(third);
  }
  for (std::int64_t i = 0; i < x.size(); ++i) x[i] = apply(kernel, first.dtype(), x[i], y[i], z[i]);
  const DType dtype = form.target().dtype;
  const bool saturates =
      (kernel == Kernel::AddRelu || kernel == Kernel::SubRelu) && bits_of(dtype) < 64;
  return saturates ? rounded(x, dtype) : wrapped(x, dtype);
}

Outcome on_floats(const Form& form, const Array& first, const Array& second, const Array& third) {
  const Floats x = to_floats(first);
  const Floats y = to_floats(second);
  const Floats z = to_floats(third);
  return checked(rounded(apply(form, x, y, z), form.target().dtype), [&](std::int64_t i) {
    return kind_of(x[i]) | kind_of(y.size() > 0 ? y[i] : 0) | kind_of(z.size() > 0 ? z[i] : 0);
  });
}

}  // namespace

Outcome elementwise(const Form& form, const Inputs& inputs) {
  const Opcode& opcode = *form.opcode;
  const Array* y = opcode.takes(Param::Other) ? &inputs.extra : &inputs.y;
  Outcome scalar;
  if (opcode.takes(Param::ScalarY)) {
    scalar = scalar_of(form, inputs.y, inputs.x.dtype());
  } else if (opcode.takes(Param::Shift)) {
    scalar.values = shift_of(form, inputs.y);
  }
  if (scalar.values.size() > 0) {
    scalar.values = repeat(scalar.values, inputs.x.size());
    y = &scalar.values;
  }
  if (opcode.kernel == Kernel::Compare)
    return {.values = comparison_mask(form, inputs.x, *y), .made = scalar.made};
  if (opcode.kernel == Kernel::Not) return {.values = inverted(inputs.x)};
  const Array* z = opcode.takes(Param::Mask) ? &inputs.extra : &inputs.out;
  Array flags;
  if (opcode.kernel == Kernel::Select && form.attributes.packed) {
    flags = unpack_bits(inputs.extra, inputs.x.size());
    z = &flags;
  }
  if (!is_float(inputs.x.dtype())) return {.values = on_integers(form, inputs.x, *y, *z)};
  Outcome outcome = on_floats(form, inputs.x, *y, *z);
  outcome.made = outcome.made | scalar.made;
  return outcome;
}

Outcome reduce(const Form& form, const Array& x) {
  return is_float(x.dtype()) ? reduce_groups(form, to_floats(x))
                             : reduce_groups(form, to_integers(x));
}

}  // namespace tilecast
