#include "isa/values/kernels.h"

#include <utility>

#include "isa/error.h"
#include "isa/values/families.h"
#include "isa/values/simd.h"

namespace tilecast {
namespace {

NonFinite find_made(const Array& result, const std::function<NonFinite(std::int64_t)>& sources) {
  if (!is_float(result.dtype())) return {};
  const Floats widened = result.dtype() == DType::FP32 ? Floats() : to_floats(result);
  const float* values = result.dtype() == DType::FP32 ? result.as<float>() : widened.data();
  NonFinite made;
  if (simd().are_finite(values, result.size())) return made;
  for (std::int64_t i = 0; i < result.size(); ++i) {
    if (std::isfinite(values[i])) continue;
    const NonFinite given = sources(i);
    made.nan |= std::isnan(values[i]) && !given.nan;
    made.infinity |= std::isinf(values[i]) && !given.infinity && !given.nan;
  }
  return made;
}

}  // namespace

Outcome checked(Array result, const std::function<NonFinite(std::int64_t)>& sources) {
  const NonFinite made = find_made(result, sources);
  return {.values = std::move(result), .made = made};
}

NonFinite made_from(std::span<const Array> inputs, const Array& result) {
  NonFinite given;
  for (const Array& input : inputs)
    given = given | find_made(input, [](std::int64_t) { return NonFinite{}; });
  return find_made(result, [&](std::int64_t) { return given; });
}

std::string missing_operand(const Form& form) {
  if (!form.opcode) return "";
  const Attributes& attributes = form.attributes;
  const bool has_extra = form.find(Role::Extra) != nullptr;
  std::string missing;
  const auto need = [&](Param param, bool is_given, std::string_view what) {
    if (form.opcode->takes(param) && !is_given) append_item(missing, name_of(param), "= ", what);
  };
  need(Param::ScalarY, attributes.has_scalar || form.find(Role::Y),
       "(a number, or a tensor in UB)");
  need(Param::Shift, attributes.has_shift || form.find(Role::Y), "(the number of bits)");
  need(Param::Other, has_extra, "(the tensor to compare with)");
  need(Param::Mode, attributes.comparison != Comparison::Unset,
       R"(("lt", "gt", "eq", "le", "ge" or "ne"))");
  need(Param::Scale, has_extra || attributes.has_scalar, "(a number or a tensor)");
  need(Param::Mask, has_extra, "(a tensor that is not 0 where x is chosen)");
  need(Param::Indices, has_extra, "(a tensor of integers)");
  return missing;
}

Outcome compute(const Form& form, Inputs inputs) {
  if (form.kind == Kind::Transfer) return transfer(form, std::move(inputs));
  switch (form.opcode->kernel) {
    case Kernel::Matmul: return matmul(form, inputs);
    case Kernel::Copy:
      if (form.opcode->dtype_rule == DTypeRule::Same) return {.values = std::move(inputs.x)};
      [[fallthrough]];
    case Kernel::Dequant: return cast(form, inputs.x, inputs.extra);
    case Kernel::Fill: return fill(form, inputs.x);
    case Kernel::ReduceSum:
    case Kernel::ReduceMax:
    case Kernel::ReduceMin: return reduce(form, inputs.x);
    case Kernel::Gather:
    case Kernel::GatherBlocks: return {.values = gather(form, inputs)};
    case Kernel::Transpose: return {.values = transpose(form, inputs.x)};
    case Kernel::Repeat: return {.values = repeat(inputs.x, form.attributes.count)};
    case Kernel::Compact: return {.values = compact(form, inputs)};
    case Kernel::Sort: return {.values = sort_groups(form, inputs)};
    case Kernel::MergeSort: return {.values = merge_runs(form, inputs)};
    case Kernel::Img2Col: return {.values = img2col(form, inputs)};
    default: return elementwise(form, inputs);
  }
}

}  // namespace tilecast
