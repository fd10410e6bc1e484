// Transfers. A tensor holds its elements in row-major order of its shape, whatever its format, so
// a layout conversion moves elements only where a shape spells the blocks out.
#include <optional>
#include <utility>
#include <vector>

#include "isa/bit_cast.h"
#include "isa/transfers.h"
#include "isa/values/contents.h"
#include "isa/values/families.h"

namespace tilecast {
namespace {

// [column blocks, row blocks, rows, columns]. L0C always holds the plain product.
bool spells_out_fractals(const TensorType& type) {
  return type.rank == 4 && (type.format == Format::NZ || type.format == Format::FRACTAL_NZ) &&
         type.memory != Memory::L0C;
}

TensorType dense(DType dtype, std::initializer_list<std::int64_t> shape) {
  TensorType type{.dtype = dtype};
  type.set_shape(shape);
  return type;
}

TensorType permuted(const TensorType& type, std::initializer_list<int> axes) {
  TensorType result = type;
  for (int place = 0; const int axis : axes) {
    result.shape[place] = type.shape[axis];
    result.strides[place++] = type.strides[axis];
  }
  return result;
}

// The source is padded with zeros to `padded`, and then fills `blocks` in row-major order.
struct Packing {
  TensorType data;
  TensorType padded;
  TensorType blocks;
};

std::optional<Packing> packing_of(const Form& form) {
  const TensorType& source = form.source();
  const TensorType& target = form.result;
  const auto& from = source.shape;
  const auto& to = target.shape;
  const DType dtype = target.dtype;
  Packing packing;
  if (spells_out_fractals(target) && source.rank == 2) {
    packing = {.data = dense(dtype, {from[0], from[1]}),
               .padded = dense(dtype, {std::int64_t{to[1]} * to[2], std::int64_t{to[0]} * to[3]}),
               .blocks = permuted(target, {1, 2, 0, 3})};
  } else if (spells_out_fractals(target) && source.memory == Memory::L0C && from == to) {
    const TensorType matrix =
        dense(dtype, {std::int64_t{to[1]} * to[2], std::int64_t{to[0]} * to[3]});
    packing = {.data = matrix, .padded = matrix, .blocks = permuted(target, {1, 2, 0, 3})};
  } else if (source.format == Format::NHWC && source.rank == 4 &&
             target.format == Format::NC1HWC0 && target.rank == 5) {
    packing = {.data = dense(dtype, {from[0], from[1], from[2], from[3]}),
               .padded = dense(dtype, {to[0], to[2], to[3], std::int64_t{to[1]} * to[4]}),
               .blocks = permuted(target, {0, 2, 3, 1, 4})};
  } else {
    return std::nullopt;
  }
  if (!std::ranges::equal(packing.data.dims(), packing.padded.dims(), std::less_equal{}))
    return std::nullopt;
  packing.data.strides = packing.padded.strides;
  return packing;
}

Array moved(const Array& values, const TensorType& written, const TensorType& read) {
  Contents scratch(read.size_bytes());
  scratch.fill_with_zeros();
  scratch.write({.type = written}, values);
  return scratch.read({.type = read});
}

Array change_layout(const Form& form, Array values) {
  if (const auto packing = packing_of(form)) return moved(values, packing->data, packing->padded);
  const auto& from = form.source().shape;
  const TensorType& target = form.target();
  if (spells_out_fractals(form.source()) && target.rank == 2 &&
      target.shape[0] == from[1] * from[2] && target.shape[1] == from[0] * from[3]) {
    const TensorType blocks = dense(values.dtype(), {from[0], from[1], from[2], from[3]});
    return moved(values, blocks, permuted(blocks, {1, 2, 0, 3}));
  }
  return values;
}

template <typename Values>
Values combined(Atomic atomic, const Values& x, const Values& y) {
  if (atomic == Atomic::Add) return x + y;
  // A NaN on either side stays.
  const auto is_nan = x != x;  // NOLINT(misc-redundant-expression)
  if (atomic == Atomic::Max) return (x > y || is_nan).select(x, y);
  return (x < y || is_nan).select(x, y);
}

Outcome applied(Atomic atomic, const Array& values, const Array& earlier) {
  const DType dtype = values.dtype();
  if (!is_float(dtype))
    return {.values = wrapped(combined(atomic, to_integers(values), to_integers(earlier)), dtype)};
  const Floats x = to_floats(values);
  const Floats y = to_floats(earlier);
  return checked(rounded(combined(atomic, x, y), dtype),
                 [&](std::int64_t i) { return kind_of(x[i]) | kind_of(y[i]); });
}

// FixPipe's scale, as the 64-bit word that the chip takes.
struct Scale {
  float factor = 1;
  int shift_bits = 0;
  std::int64_t offset = 0;
  bool is_signed = false;
};

// The sign, the exponent and 10 bits of the fraction count.
float factor_in(std::uint64_t word) {
  return tilecast::bit_cast<float>(static_cast<std::uint32_t>(word) & 0xFFFFE000U);
}

// One for each column, or one for all.
std::vector<Scale> scales_of(const Form& form, const Array& given) {
  std::vector<Scale> scales;
  if (given.dtype() != DType::UINT64) {
    const Floats factors = given.size() > 0
                               ? to_floats(given)
                               : Floats::Constant(1, static_cast<float>(form.attributes.scalar));
    for (const float factor : factors) {
      scales.push_back({.factor = factor_in(tilecast::bit_cast<std::uint32_t>(factor)),
                        .is_signed = form.target().dtype == DType::INT8});
    }
    return scales;
  }
  const bool can_shift =
      form.source().dtype == DType::INT32 && form.attributes.variant != k950Arithmetic;
  for (std::int64_t i = 0; i < given.size(); ++i) {
    const std::uint64_t word = given.as<std::uint64_t>()[i];
    const auto field = [&](unsigned first, unsigned bits) {
      return static_cast<int>((word >> first) & ((1U << bits) - 1));
    };
    scales.push_back({.factor = factor_in(word),
                      .shift_bits = can_shift && field(36, 1) != 0 ? field(32, 4) + 1 : 0,
                      .offset = field(37, 8) - (256 * field(45, 1)),
                      .is_signed = field(46, 1) != 0});
  }
  return scales;
}

Outcome scaled(const Form& form, const Array& x, const Array& given) {
  const std::vector<Scale> scales = scales_of(form, given);
  const auto scale_at = [&](std::int64_t i) -> const Scale& { return scales[i % scales.size()]; };
  const Floats values = to_floats(x);
  Floats products(x.size());
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const Scale& scale = scale_at(i);
    float value = values[i];
    if (scale.shift_bits > 0) {
      value = static_cast<float>(
          std::clamp(x.as<std::int32_t>()[i] >> scale.shift_bits, INT16_MIN, INT16_MAX));
    }
    products[i] = form.attributes.relu && value < 0 ? 0 : value * scale.factor;
  }
  const DType dtype = form.target().dtype;
  if (dtype != DType::INT8 && dtype != DType::UINT8) {
    Array result = rounded(products, dtype);
    const auto sources = [&](std::int64_t i) {
      return kind_of(values[i]) | kind_of(scale_at(i).factor);
    };
    const NonFinite made = checked(rounded(to_floats(result), DType::FP32), sources).made;
    return {.values = std::move(result), .made = made};
  }
  // The offset is added to 9 bits, and the word, not the tensor, says which range the sum has.
  Integers sums = to_integers(rounded(products, DType::INT16));
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const Scale& scale = scale_at(i);
    const std::int64_t least = scale.is_signed ? -128 : 0;
    sums[i] =
        std::clamp(std::clamp<std::int64_t>(sums[i], -256, 255) + scale.offset, least, least + 255);
  }
  return {.values = wrapped(sums, dtype)};
}

Outcome padded(const Form& form, const Array& values) {
  Form number;
  number.attributes = {.scalar = form.attributes.scalar, .has_scalar = true};
  Outcome outcome = scalar_of(number, {}, values.dtype());
  outcome.values = repeat(outcome.values, form.target().elements());
  const std::int64_t length = form.attributes.packed ? values.size() : form.source().last_dim();
  const std::int64_t rows = values.size() / length;
  const std::int64_t pitch = outcome.values.size() / rows;
  for (std::int64_t row = 0; row < rows; ++row)
    outcome.values.copy_from(values, row * length, row * pitch, length);
  return outcome;
}

}  // namespace

TensorType written_type(const Form& form) {
  if (form.kind != Kind::Transfer || form.attributes.split != Split::None) return form.target();
  const auto packing = packing_of(form);
  return packing ? packing->blocks : form.target();
}

Outcome transfer(const Form& form, Inputs inputs) {
  const Attributes& attributes = form.attributes;
  Outcome outcome;
  if (attributes.has_pad) {
    outcome = padded(form, inputs.x);
  } else if (attributes.has_scalar || (inputs.extra.size() > 0 && !mx_scales_of(form))) {
    outcome = scaled(form, inputs.x, inputs.extra);
  } else if (inputs.x.dtype() != form.target().dtype || attributes.relu) {
    outcome = cast(form, inputs.x, {});
  } else {
    outcome.values = std::move(inputs.x);
  }
  outcome.values = change_layout(form, std::move(outcome.values));
  if (!attributes.is_atomic()) return outcome;
  Outcome sum = applied(attributes.atomic, outcome.values, inputs.out);
  sum.made = sum.made | outcome.made;
  return sum;
}

}  // namespace tilecast
