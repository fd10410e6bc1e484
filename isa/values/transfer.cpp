// Transfers. A tensor holds its elements in row-major order of its shape, whatever its format, so
// a layout conversion moves elements only where a shape spells the blocks out.
#include <optional>
#include <utility>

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

Outcome added(const Array& values, const Array& earlier) {
  const DType dtype = values.dtype();
  if (!is_float(dtype))
    return {.values = wrapped(to_integers(values) + to_integers(earlier), dtype)};
  const Floats x = to_floats(values);
  const Floats y = to_floats(earlier);
  return checked(rounded(Floats(x + y), dtype),
                 [&](std::int64_t i) { return kind_of(x[i]) | kind_of(y[i]); });
}

}  // namespace

TensorType written_type(const Form& form) {
  if (form.kind != Kind::Transfer) return form.target();
  const auto packing = packing_of(form);
  return packing ? packing->blocks : form.target();
}

Outcome transfer(const Form& form, Inputs inputs) {
  const Attributes& attributes = form.attributes;
  const bool is_plain = inputs.x.dtype() == form.target().dtype && !attributes.has_scalar &&
                        !attributes.relu && inputs.extra.size() == 0;
  Outcome outcome =
      is_plain ? Outcome{.values = std::move(inputs.x)} : cast(form, inputs.x, inputs.extra);
  outcome.values = change_layout(form, std::move(outcome.values));
  if (!attributes.is_atomic()) return outcome;
  Outcome sum = added(outcome.values, inputs.out);
  sum.made = sum.made | outcome.made;
  return sum;
}

}  // namespace tilecast
