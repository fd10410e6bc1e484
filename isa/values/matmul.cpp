// The cube.
#include <bit>
#include <vector>

#include "isa/bit_cast.h"
#include "isa/values/families.h"
#include "isa/values/simd.h"

namespace tilecast {
namespace {

// FP32 holds a sum of this many products of bytes exactly, so integers can use its fast product.
constexpr std::int64_t kExactDepth = 256;
constexpr unsigned kHf32FractionBits = 11;

float to_hf32(float value) {
  constexpr unsigned kDropped = 23 - kHf32FractionBits;
  if (!std::isfinite(value)) return value;
  auto bits = tilecast::bit_cast<std::uint32_t>(value);
  bits += (1U << (kDropped - 1)) - 1 + ((bits >> kDropped) & 1U);
  return tilecast::bit_cast<float>(bits >> kDropped << kDropped);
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
  return wrapped(sums, form.target().dtype);
}

}  // namespace

Outcome matmul(const Form& form, const Inputs& inputs) {
  const MatmulShape& shape = form.matmul;
  Floats a = to_floats(inputs.x);
  Floats b = to_floats(inputs.y);
  const Array& start = inputs.extra.size() > 0 ? inputs.extra : inputs.out;
  if (!is_float(inputs.x.dtype())) return {.values = integer_product(form, a, b, start)};
  if (form.attributes.hf32) {
    a = a.unaryExpr(&to_hf32);
    b = b.unaryExpr(&to_hf32);
  }
  Floats sums = start.size() > 0 ? to_floats(start) : Floats::Zero(shape.m * shape.n);
  simd().multiply_add(a.data(), shape.k, b.data(), sums.data(), shape.m, shape.k, shape.n);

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
