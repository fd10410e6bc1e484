#include <algorithm>
#include <vector>

#include "isa/broadcast.h"
#include "isa/error.h"
#include "isa/rules.h"

namespace tilecast {
namespace {

void require_vector_memory(const Opcode& opcode, const TensorType& type, std::string_view name) {
  const bool needs_register = opcode.family == CostFamily::Register;
  if (type.memory == Memory::VEC || (type.memory == Memory::UB && !needs_register)) return;
  const Memory wanted = needs_register ? Memory::VEC : Memory::UB;
  fail(ErrorKind::Usage, opcode.name, ": ", name, " is in ", type.memory, " but must be in ",
       wanted, "; use a Tensor(\"", wanted, "\")");
}

void require_input(const Opcode& opcode, const TensorType& type, std::string_view name) {
  require_vector_memory(opcode, type, name);
  require_complete(type, opcode.name, name);
}

DType given_dtype(const Opcode& opcode, DType from, DType wanted, DTypeSet allowed) {
  if (allowed.has(wanted)) return wanted;
  fail(ErrorKind::Usage, opcode.name, ": cannot make ", wanted, " from ", from, "; from ", from,
       " it makes ", allowed);
}

DType result_dtype(const Opcode& opcode, DType x, const Attributes& attributes) {
  using namespace dtype_names;
  if (!opcode.x_dtypes.empty() && !opcode.x_dtypes.has(x)) {
    fail(ErrorKind::Usage, opcode.name, ": x is ", x, " but must be one of ", opcode.x_dtypes,
         "; convert it with vconv");
  }
  switch (opcode.dtype_rule) {
    case DTypeRule::Same: return x;
    case DTypeRule::Narrow: return x == FP32 ? FP16 : INT8;
    case DTypeRule::Mix: return attributes.mix ? FP32 : x;
    case DTypeRule::Convert: return given_dtype(opcode, x, attributes.dtype, conversions_from(x));
    case DTypeRule::Dequant:
      return given_dtype(opcode, x, attributes.dtype, {x == INT16 ? INT8 : FP16});
    case DTypeRule::GivenByte: return given_dtype(opcode, x, attributes.dtype, {INT8, UINT8});
  }
  return x;
}

void reduce_shape(const Opcode& opcode, TensorType& result, std::int64_t group) {
  if (group == 0) fail(ErrorKind::ZeroDivision, opcode.name, ": reduce_num is 0; the least is 1");
  std::vector<std::int64_t> shape(result.dims().begin(), result.dims().end());
  // A group longer than the row is a short tail: it still gives one value.
  if (shape.back() > 0) shape.back() = std::max<std::int64_t>(shape.back() / group, 1);
  const bool drops_axis = shape.back() == 1 && shape.size() > 1;
  if (drops_axis) shape.pop_back();
  result.set_shape(shape);
  result.per_row = drops_axis ? 1 : 0;
}

// `result` comes in with x's shape, or the broadcast one.
void apply_shape_rule(const Opcode& opcode, TensorType& result, const Attributes& attributes) {
  std::vector<std::int64_t> shape(result.dims().begin(), result.dims().end());
  switch (opcode.shape_rule) {
    case ShapeRule::Reduce: reduce_shape(opcode, result, attributes.count); return;
    case ShapeRule::Tile16x16:
      if (result.elements() != kFractalRows * kFractalRows) {
        fail(ErrorKind::Usage, opcode.name, ": x is ", shape_text(result), " with ",
             result.elements(), " elements, but must have exactly 256");
      }
      return;
    case ShapeRule::Doubled:
      for (std::int64_t& dim : shape) dim *= 2;
      break;
    case ShapeRule::Reserve: shape = {attributes.count}; break;
    case ShapeRule::Repeat: shape.back() *= attributes.count; break;
    default: return;
  }
  result.set_shape(shape);
}

Broadcast line_up(const Opcode& opcode, const TensorType& x, const TensorType& y,
                  std::string_view name) {
  const std::optional<Broadcast> match = broadcast(x, y);
  if (!match) {
    fail(ErrorKind::Usage, opcode.name, ": x is ", shape_text(x), " and ", name, " is ",
         shape_text(y), ", which do not broadcast; ", name,
         " needs x's shape, a shape that NumPy would broadcast, or one value for each row");
  }
  return *match;
}

// Returns the type whose shape the result starts from.
TensorType add_inputs(Form& form, const OperandTypes& types) {
  const Opcode& opcode = *form.opcode;
  if (opcode.shape_rule == ShapeRule::Fill) {
    TensorType filled = *types.extra;
    const TensorType& model = types.x ? *types.x : *types.out;
    if (types.x) {
      require_complete(model, opcode.name, "x");
      if (model.memory != Memory::GM) require_vector_memory(opcode, model, "x");
      form.operands.push_back({.type = model, .role = Role::X});
    } else if (model.dtype == DType::Unset) {
      fail(ErrorKind::Usage, opcode.name,
           ": x is a number, so y needs a dtype; give it to Tensor()");
    }
    filled.dtype = model.dtype;
    filled.format = model.format == Format::Unset ? Format::ND : model.format;
    return filled;
  }

  const TensorType& x = *types.x;
  require_input(opcode, x, "x");
  if (types.y && opcode.takes(Param::Y)) require_input(opcode, *types.y, "y");
  if (opcode.shape_rule == ShapeRule::Broadcast) {
    if (types.y->dtype != x.dtype) {
      fail(ErrorKind::Usage, opcode.name, ": x is ", x.dtype, " but y is ", types.y->dtype,
           "; convert one with vconv");
    }
    Broadcast match = line_up(opcode, x, *types.y, "y");
    form.operands.push_back({.type = match.x, .role = Role::X});
    form.operands.push_back({.type = match.y, .role = Role::Y});
    match.result.format = x.format;
    return match.result;
  }
  form.operands.push_back({.type = x, .role = Role::X});
  if (opcode.kernel == Kernel::MergeSort && types.y->dtype != DType::UINT64) {
    fail(ErrorKind::Usage, opcode.name, ": y is ", types.y->dtype, " but must be UINT64");
  }
  if (types.y) {
    const Use use = opcode.takes(Param::ScalarY) ? Use::Peek : Use::Read;
    form.operands.push_back({.type = *types.y, .role = Role::Y, .use = use});
  }
  return x;
}

void add_keyword_input(Form& form, const TensorType& extra, const TensorType& shaped) {
  const Opcode& opcode = *form.opcode;
  const Param param = *std::ranges::find_if(opcode.params, [](Param each) {
    return each == Param::Scale || each == Param::Other || each == Param::Mask ||
           each == Param::Indices;
  });
  require_input(opcode, extra, name_of(param));
  if (param == Param::Indices) {
    if (is_float(extra.dtype)) {
      fail(ErrorKind::Usage, opcode.name, ": indices is ", extra.dtype, " but must hold integers");
    }
    form.operands.push_back({.type = extra, .role = Role::Extra});
    return;
  }
  const Broadcast match = line_up(opcode, shaped, extra, name_of(param));
  if (match.result.elements() != shaped.elements()) {
    fail(ErrorKind::Usage, opcode.name, ": ", name_of(param), " is ", shape_text(extra),
         ", which is larger than the result ", shape_text(shaped));
  }
  form.operands.push_back({.type = match.y, .role = Role::Extra});
}

// With indices, the result has one element or one block for each of them.
void gather_shape(const Opcode& opcode, TensorType& result, const TensorType& indices) {
  if (opcode.kernel == Kernel::Gather) {
    result.copy_shape(indices);
    return;
  }
  const std::int64_t count = indices.elements() * kBlockBytes * 8 / bits_of(result.dtype);
  if (count != result.elements()) result.set_shape(std::array{count});
}

}  // namespace

Form vector_form(const Opcode& opcode, const OperandTypes& types, const Attributes& attributes) {
  Form form;
  form.opcode = &opcode;
  form.name = opcode.report_name;
  form.side = kVectorSide;
  form.attributes = attributes;

  const TensorType shaped = add_inputs(form, types);
  require_vector_memory(opcode, *types.out, "the output");
  form.pipe = types.x && types.x->memory == Memory::VEC ? Pipe::RVECEX0 : Pipe::V;
  if (types.extra && opcode.shape_rule != ShapeRule::Fill) {
    add_keyword_input(form, *types.extra, shaped);
  }

  TensorType result{.memory = types.out->memory, .format = shaped.format};
  result.dtype = result_dtype(opcode, shaped.dtype, attributes);
  result.copy_shape(shaped);
  apply_shape_rule(opcode, result, attributes);
  if (types.extra && opcode.takes(Param::Indices)) gather_shape(opcode, result, *types.extra);
  form.ops = opcode.shape_rule == ShapeRule::Repeat ? result.elements() : shaped.elements();
  form.is_empty = form.ops == 0;

  if (attributes.into_view) {
    TensorType view = *types.out;
    if (view.dtype == DType::Unset) view.dtype = result.dtype;
    if (view.format == Format::Unset) view.format = result.format;
    if (view.dtype != result.dtype) {
      fail(ErrorKind::Usage, opcode.name, ": the result is ", result.dtype,
           " but the output is a slice of ", types.out->dtype, "; give the tensor that dtype");
    }
    const std::uint32_t per_row = result.per_row;
    result = part_written(view, result, opcode.name);
    result.per_row = per_row;
  }
  form.result = result;
  form.operands.push_back(
      {.type = result, .role = Role::Out, .use = opcode.reads_output() ? Use::Update : Use::Write});
  return form;
}

}  // namespace tilecast
