// Arithmetic on the vector unit.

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

// Sums and products are unsigned, so that 64-bit ones wrap.
std::int64_t apply(const Form& form, std::int64_t x, std::int64_t y) {
  const auto a = static_cast<std::uint64_t>(x);
  const auto b = static_cast<std::uint64_t>(y);
  const auto as_signed = [](std::uint64_t bits) { return static_cast<std::int64_t>(bits); };
  const auto is_less = [&] { return form.source().dtype == DType::UINT64 ? a < b : x < y; };
  switch (form.opcode->kernel) {
    case Kernel::Relu: return std::max<std::int64_t>(x, 0);
    case Kernel::Not: return ~x;
    case Kernel::ShiftLeft: return as_signed(a << b);
    case Kernel::ShiftRight: return x >> b;
    case Kernel::Add: return as_signed(a + b);
    case Kernel::Sub: return as_signed(a - b);
    case Kernel::Mul: return as_signed(a * b);
    case Kernel::Max: return is_less() ? y : x;
    case Kernel::Min: return is_less() ? x : y;
    case Kernel::AbsDiff: return as_signed(is_less() ? b - a : a - b);
    case Kernel::AddRelu: return std::max<std::int64_t>(x + y, 0);
    case Kernel::SubRelu: return std::max<std::int64_t>(x - y, 0);
    case Kernel::And: return x & y;
    case Kernel::Or: return x | y;
    default: fail(ErrorKind::Values, "it has no values for ", form.source().dtype);
  }
}

Array comparison_mask(const Form& form, const Array& x, const Array& y) {
  const Comparison comparison = form.attributes.comparison;
  const DType dtype = form.target().dtype;
  Array flags = is_float(x.dtype())
                    ? rounded(compare(comparison, to_floats(x), to_floats(y)), dtype)
                    : wrapped(compare(comparison, to_integers(x), to_integers(y)), dtype);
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
std::int64_t position_of(float value, const Eigen::Ref<const Floats>& group) {
  const auto found =
      std::ranges::find_if(group.data(), group.data() + group.size(),
                           [&](float each) { return each == value || std::isnan(each); });
  return found - group.data();
}

Array on_integers(const Form& form, const Array& x, const Array& y) {
  const Integers left = to_integers(x);
  const Integers result =
      left.binaryExpr(y.size() > 0 ? to_integers(y) : left,
                      [&](std::int64_t a, std::int64_t b) { return apply(form, a, b); });
  const DType dtype = form.target().dtype;
  const bool saturates =
      form.opcode->kernel == Kernel::AddRelu || form.opcode->kernel == Kernel::SubRelu;
  return saturates ? rounded(result, dtype) : wrapped(result, dtype);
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
  if (opcode.kernel == Kernel::Select && form.attributes.packed)
    return on_floats(form, inputs.x, *y, unpack_bits(inputs.extra, inputs.x.size()));
  if (!is_float(inputs.x.dtype())) return {.values = on_integers(form, inputs.x, *y)};
  Outcome outcome =
      on_floats(form, inputs.x, *y, opcode.takes(Param::Mask) ? inputs.extra : inputs.out);
  outcome.made = outcome.made | scalar.made;
  return outcome;
}

// Elements past a row's last whole group are left out, as they are from the result's shape.
Outcome reduce(const Form& form, const Array& x) {
  const Floats values = to_floats(x);
  const std::int64_t row = form.source().last_dim();
  const std::int64_t group = std::min(form.attributes.count, row);
  const std::int64_t groups_per_row = row / group;
  const auto group_at = [&](std::int64_t i) {
    return values.segment(((i / groups_per_row) * row) + ((i % groups_per_row) * group), group);
  };
  Floats result(x.size() / row * groups_per_row);
  for (std::int64_t i = 0; i < result.size(); ++i) {
    switch (form.opcode->kernel) {
      case Kernel::ReduceMax: result[i] = group_at(i).redux(&larger); break;
      case Kernel::ReduceMin: result[i] = group_at(i).redux(&smaller); break;
      // The chip adds in a tree, which loses far less than a running FP32 sum would.
      default: result[i] = static_cast<float>(group_at(i).cast<double>().sum());
    }
  }
  if (form.attributes.with_index) {
    const Array extremes = rounded(result, x.dtype());
    const Array indices = wrapped(
        Integers::NullaryExpr(result.size(),
                              [&](Eigen::Index i) { return position_of(result[i], group_at(i)); }),
        bits_of(x.dtype()) == 16 ? DType::UINT16 : DType::UINT32);
    Array pairs(x.dtype(), 2 * result.size());
    for (std::int64_t i = 0; i < result.size(); ++i) {
      pairs.copy_from(extremes, i, 2 * i);
      pairs.copy_from(indices, i, (2 * i) + 1);
    }
    return {.values = std::move(pairs)};
  }
  return checked(rounded(result, x.dtype()), [&](std::int64_t i) {
    return NonFinite{.infinity = group_at(i).isInf().any(), .nan = group_at(i).isNaN().any()};
  });
}

}  // namespace tilecast
