// The cube.
#include "isa/values/matmul.h"

#include <limits>
#include <vector>

#include "isa/bit_cast.h"
#include "isa/transfers.h"
#include "isa/values/families.h"
#include "isa/values/simd.h"

namespace tilecast {
namespace {

// FP32 holds a sum of this many products of bytes exactly, so integers can use its fast product.
constexpr std::int64_t kExactDepth = 256;

// Huawei's manual gives 10 for the 950, as an exception. 11 elsewhere is assumed.
unsigned hf32_fraction_bits(const Form& form) {
  return form.attributes.variant == k950Arithmetic ? 10 : 11;
}

float to_hf32(float value, unsigned fraction_bits) {
  const unsigned dropped = 23 - fraction_bits;
  if (!std::isfinite(value)) return value;
  auto bits = tilecast::bit_cast<std::uint32_t>(value);
  bits += (1U << (dropped - 1)) - 1 + ((bits >> dropped) & 1U);
  return tilecast::bit_cast<float>(bits >> dropped << dropped);
}

Array integer_product(const Form& form, const Floats& a, const Floats& b, const Array& start) {
  const auto [m, k, n] = form.matmul;
  Integers sums = start.size() > 0 ? to_integers(start) : Integers::Zero(m * n);
  Floats part(m * n);
  for (std::int64_t depth = 0; depth < k; depth += kExactDepth) {
    part.setZero();
    simd().multiply_add(a.data() + depth, k, b.data() + (depth * n), part.data(), m,
                        std::min(kExactDepth, k - depth), n);
    sums += part.cast<std::int64_t>();
  }
  return rounded(sums, form.target().dtype);
}

double factor_of(std::byte scale) {
  if (scale == std::byte{0xFF}) return std::numeric_limits<double>::quiet_NaN();
  return std::ldexp(1.0, static_cast<int>(scale) - static_cast<int>(kMxScaleOfOne));
}

// Each group is summed before it is scaled, so a large scale against a small one cannot overflow.
void add_scaled_groups(const MatmulShape& shape, const Floats& a, const Floats& b,
                       const Array& x_scales, const Array& y_scales, Floats& sums) {
  const auto [m, k, n] = shape;
  Floats part(m * n);
  std::vector<double> columns(n);
  for (std::int64_t depth = 0; depth < k; depth += kMxGroup) {
    part.setZero();
    simd().multiply_add(a.data() + depth, k, b.data() + (depth * n), part.data(), m,
                        std::min(kMxGroup, k - depth), n);
    for (std::int64_t j = 0; j < n; ++j) columns[j] = factor_of(*y_scales.at((depth * n) + j));
    for (std::int64_t i = 0; i < m; ++i) {
      const double row = factor_of(*x_scales.at((i * k) + depth));
      for (std::int64_t j = 0; j < n; ++j)
        sums[(i * n) + j] += static_cast<float>(row * columns[j] * part[(i * n) + j]);
    }
  }
}

}  // namespace

Array scale_of_each_element(const Form& load, const Array& scales) {
  const std::int64_t columns = load.source().last_dim();
  const bool is_left = load.target().memory == Memory::L0A;
  Array each(DType::UINT8, load.source().elements());
  for (std::int64_t i = 0; i < each.size(); ++i) {
    const std::int64_t group =
        is_left ? i / kMxGroup : (i / (columns * kMxGroup) * columns) + (i % columns);
    *each.at(i) = *scales.at(group);
  }
  return each;
}

Outcome matmul(const Form& form, const Inputs& inputs) {
  return scaled_matmul(form, inputs, {}, {});
}

Outcome scaled_matmul(const Form& form, const Inputs& inputs, const Array& x_scales,
                      const Array& y_scales) {
  const MatmulShape& shape = form.matmul;
  Floats a = to_floats(inputs.x);
  Floats b = to_floats(inputs.y);
  const Array& start = inputs.extra.size() > 0 ? inputs.extra : inputs.out;
  if (!is_float(form.target().dtype)) return {.values = integer_product(form, a, b, start)};
  if (form.attributes.hf32) {
    const auto narrow = [bits = hf32_fraction_bits(form)](float x) { return to_hf32(x, bits); };
    a = a.unaryExpr(narrow);
    b = b.unaryExpr(narrow);
  }
  Floats sums = start.size() > 0 ? to_floats(start) : Floats::Zero(shape.m * shape.n);
  if (x_scales.size() > 0) {
    add_scaled_groups(shape, a, b, x_scales, y_scales, sums);
  } else {
    simd().multiply_add(a.data(), shape.k, b.data(), sums.data(), shape.m, shape.k, shape.n);
  }

  // Filled in only if the result has something to explain.
  std::vector<NonFinite> rows;
  std::vector<NonFinite> columns;
  Floats before;
  return checked(rounded(sums, form.target().dtype), [&](std::int64_t index) {
    if (rows.empty()) {
      rows.resize(shape.m);
      columns.resize(shape.n);
      for (std::int64_t depth = 0; depth < shape.k; ++depth) {
        for (std::int64_t i = 0; i < shape.m; ++i)
          rows[i] = rows[i] | kind_of(a[(i * shape.k) + depth]);
        for (std::int64_t j = 0; j < shape.n; ++j)
          columns[j] = columns[j] | kind_of(b[(depth * shape.n) + j]);
      }
      before = to_floats(start);
    }
    return rows[index / shape.n] | columns[index % shape.n] |
           kind_of(before.size() > 0 ? before[index] : 0);
  });
}

}  // namespace tilecast
