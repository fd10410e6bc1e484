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

void require_input_or_scalar(const Opcode& opcode, const TensorType& type, std::string_view name) {
  if (type.memory == Memory::SCALAR) {
    require_scalar(type, opcode.name, name);
  } else {
    require_input(opcode, type, name);
  }
}

bool is_integer(DType dtype) { return !is_float(dtype) && !is_narrow_float(dtype); }

bool takes_scalar_y(const Opcode& opcode) {
  return !opcode.takes(Param::Y) || opcode.kernel == Kernel::Select || opcode.name == "rv_vadds";
}

bool loads_registers(const Opcode& opcode) {
  return opcode.family == CostFamily::Register && opcode.kernel == Kernel::Gather;
}

bool fills_cube_buffer(const Opcode& opcode, Memory out) {
  return opcode.kernel == Kernel::Fill && opcode.family != CostFamily::Register &&
         (out == Memory::L1 || out == Memory::L0A || out == Memory::L0B);
}

void require_cube_fill_dtype(const Opcode& opcode, const TensorType& filled) {
  using namespace dtype_names;
  constexpr DTypeSet kAllowed{FP16, BF16, FP32, INT16, INT32, UINT16, UINT32};
  if (kAllowed.has(filled.dtype)) return;
  fail(ErrorKind::Usage, opcode.name, ": y is ", filled.dtype, ", but a fill of ", filled.memory,
       " takes ", kAllowed, "; fill a view of it as one of those");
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
  if (opcode.kernel == Kernel::ReduceSum && x == INT16) return INT32;
  if (opcode.kernel == Kernel::ReduceSum && x == UINT16) return UINT32;
  if (attributes.mix && is_integer(x))
    fail(ErrorKind::Usage, opcode.name, ": x is ", x, ", but if_mix is for floats; drop it");
  switch (opcode.dtype_rule) {
    case DTypeRule::Same: return x;
    case DTypeRule::Narrow: return x == FP32 ? FP16 : INT8;
    case DTypeRule::Mix: return attributes.mix ? FP32 : x;
    case DTypeRule::Wide: return FP32;
    case DTypeRule::Convert: return given_dtype(opcode, x, attributes.dtype, conversions_from(x));
    case DTypeRule::Dequant:
      return given_dtype(opcode, x, attributes.dtype, {x == INT16 ? INT8 : FP16});
    case DTypeRule::GivenByte: return given_dtype(opcode, x, attributes.dtype, {INT8, UINT8});
  }
  return x;
}

void reduce_shape(const Opcode& opcode, TensorType& result, const Attributes& attributes) {
  const std::int64_t group = attributes.count;
  if (group == 0) fail(ErrorKind::ZeroDivision, opcode.name, ": reduce_num is 0; the least is 1");
  std::vector<std::int64_t> shape(result.dims().begin(), result.dims().end());
  // A group longer than the row is a short tail: it still gives one value.
  if (shape.back() > 0) shape.back() = std::max<std::int64_t>(shape.back() / group, 1);
  if (attributes.with_index) {
    const std::int64_t indices = std::int64_t{1} << bits_of(result.dtype);
    if (std::min(group, result.last_dim()) > indices) {
      fail(ErrorKind::Usage, opcode.name, ": reduce_num is ", group, ", but an index beside ",
           result.dtype, " counts only ", indices, " elements; reduce in two steps");
    }
    shape.back() *= 2;
  }
  const bool drops_axis = shape.back() == 1 && shape.size() > 1;
  if (drops_axis) shape.pop_back();
  result.set_shape(shape);
  result.per_row = drops_axis ? 1 : 0;
}

void swap_axes(const Opcode& opcode, TensorType& result) {
  const int bits = bits_of(result.dtype);
  if (bits < 8 || bits > 32) {
    fail(ErrorKind::Usage, opcode.name, ": x is ", result.dtype,
         ", but swap_axes moves elements of 8, 16 or 32 bits");
  }
  const std::int64_t block = kBlockBytes * 8 / bits;
  if (result.rank < 2 || result.last_dim() % block != 0 ||
      result.shape[result.rank - 2] % block != 0) {
    fail(ErrorKind::Usage, opcode.name, ": x is ", shape_text(result),
         ", but swap_axes needs a matrix whose rows and columns are whole 32-byte blocks; pad "
         "both to multiples of ",
         block);
  }
  result.copy_shape(result.transposed());
}

// The bits follow the elements in row-major order, with no gaps.
void pack_mask(TensorType& result) {
  std::vector<std::int64_t> shape(result.dims().begin(), result.dims().end());
  if (shape.back() % 8 != 0) shape = {result.elements()};
  shape.back() = ceil_div(shape.back(), 8);
  result.dtype = DType::UINT8;
  result.set_shape(shape);
}

void check_sort_pairs(const Opcode& opcode, const TensorType& x, const TensorType& y) {
  if (x.dtype != DType::FP16 && x.dtype != DType::FP32)
    fail(ErrorKind::Usage, opcode.name, ": x is ", x.dtype, ", but packed pairs hold FP16 or FP32");
  if (opcode.kernel == Kernel::MergeSort) {
    if (x.size_bytes() % kSortPairBytes == 0) return;
    fail(ErrorKind::Usage, opcode.name, ": x has ", x.size_bytes(),
         " bytes, but must be whole pairs of ", kSortPairBytes);
  }
  if (!is_integer(y.dtype) || bits_of(y.dtype) != 32 || y.elements() < x.elements()) {
    fail(ErrorKind::Usage, opcode.name, ": y is ", y, " but must hold ", x.elements(),
         " indices in UINT32 or INT32, one for each score");
  }
}

// `result` comes in with x's shape, or the broadcast one.
void apply_shape_rule(const Opcode& opcode, TensorType& result, const Attributes& attributes) {
  std::vector<std::int64_t> shape(result.dims().begin(), result.dims().end());
  switch (opcode.shape_rule) {
    case ShapeRule::Reduce: reduce_shape(opcode, result, attributes); return;
    case ShapeRule::Tile16x16:
      if (attributes.transposed) {
        swap_axes(opcode, result);
      } else if (result.elements() != kFractalRows * kFractalRows) {
        fail(ErrorKind::Usage, opcode.name, ": x is ", shape_text(result), " with ",
             result.elements(),
             " elements, but must have exactly 256; swap_axes=True takes other matrices");
      }
      return;
    case ShapeRule::Doubled:
      if (attributes.packed) {
        shape.back() *= kSortPairBytes * 8 / bits_of(result.dtype);
      } else {
        for (std::int64_t& dim : shape) dim *= 2;
      }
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
    // A scalar takes the output's dtype where there is one, as a number does.
    const bool follows_output =
        !types.x || (types.x->memory == Memory::SCALAR && types.out->dtype != DType::Unset);
    const TensorType& model = follows_output ? *types.out : *types.x;
    if (types.x) {
      require_complete(*types.x, opcode.name, "x");
      if (fills_cube_buffer(opcode, types.out->memory)) {
        require_scalar(*types.x, opcode.name, "x");
      } else if (types.x->memory != Memory::GM) {
        require_input_or_scalar(opcode, *types.x, "x");
      }
      form.operands.push_back({.type = *types.x, .role = Role::X});
    } else if (model.dtype == DType::Unset) {
      fail(ErrorKind::Usage, opcode.name,
           ": x is a number, so y needs a dtype; give it to Tensor()");
    }
    filled.dtype = model.dtype;
    filled.format = model.format == Format::Unset ? Format::ND : model.format;
    return filled;
  }

  const TensorType& x = *types.x;
  if (!loads_registers(opcode)) {
    require_input(opcode, x, "x");
  } else if (x.memory == Memory::UB) {
    require_complete(x, opcode.name, "x");
  } else {
    fail(ErrorKind::Usage, opcode.name, ": x is in ", x.memory,
         " but must be in UB; vgather gathers within registers");
  }
  if (types.y && types.y->memory == Memory::SCALAR && takes_scalar_y(opcode)) {
    require_scalar(*types.y, opcode.name, opcode.takes(Param::Shift) ? "shift" : "y");
  } else if (types.y && opcode.takes(Param::Y)) {
    require_input(opcode, *types.y, "y");
  }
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
  if (form.attributes.packed && opcode.takes(Param::Y)) check_sort_pairs(opcode, x, *types.y);
  if (types.y) {
    const bool may_be_unwritten = opcode.takes(Param::ScalarY) && types.y->memory != Memory::SCALAR;
    const Use use = may_be_unwritten ? Use::Peek : Use::Read;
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
  if (param == Param::Scale) {
    require_input_or_scalar(opcode, extra, name_of(param));
  } else {
    require_input(opcode, extra, name_of(param));
  }
  if (param == Param::Mask && form.attributes.packed) {
    const std::int64_t bits = extra.elements() * bits_of(extra.dtype);
    if (!is_integer(extra.dtype) || bits < shaped.elements()) {
      fail(ErrorKind::Usage, opcode.name, ": mask is ", extra,
           ", but a packed mask is integers with ", shaped.elements(),
           " bits or more, one for each element");
    }
    form.operands.push_back({.type = extra, .role = Role::Extra});
    return;
  }
  if (param == Param::Indices) {
    if (!is_integer(extra.dtype)) {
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

Pipe pipe_of(const Opcode& opcode, const TensorType* x) {
  if (loads_registers(opcode)) return Pipe::RVECLD0;
  const bool in_registers =
      opcode.family == CostFamily::Register || (x && x->memory == Memory::VEC);
  return in_registers ? Pipe::RVECEX0 : Pipe::V;
}

}  // namespace

void require_scalar(const TensorType& type, std::string_view instruction, std::string_view name) {
  require_complete(type, instruction, name);
  if (type.memory == Memory::SCALAR && type.elements() == 1) return;
  fail(ErrorKind::Usage, instruction, ": ", name, " is ", type,
       " but must be a number, or one element in SCALAR");
}

void add_output(Form& form, TensorType result, const TensorType& out) {
  const Opcode& opcode = *form.opcode;
  if (form.attributes.into_view) {
    TensorType view = out;
    if (view.dtype == DType::Unset) view.dtype = result.dtype;
    if (view.format == Format::Unset) view.format = result.format;
    if (view.dtype != result.dtype) {
      fail(ErrorKind::Usage, opcode.name, ": the result is ", result.dtype,
           " but the output is a slice of ", out.dtype, "; give the tensor that dtype");
    }
    const std::uint32_t per_row = result.per_row;
    result = part_written(view, result, opcode.name);
    result.per_row = per_row;
  }
  form.result = result;
  form.operands.push_back(
      {.type = result, .role = Role::Out, .use = opcode.reads_output() ? Use::Update : Use::Write});
}

Form vector_form(const Opcode& opcode, const OperandTypes& types, const Attributes& attributes) {
  if (opcode.kernel == Kernel::Img2Col) return img2col_form(opcode, types, attributes);
  Form form;
  form.opcode = &opcode;
  form.name = attributes.transposed ? "VNCHWCONV" : opcode.report_name;
  form.side = kVectorSide;
  form.attributes = attributes;

  const TensorType shaped = add_inputs(form, types);
  const bool is_on_cube = fills_cube_buffer(opcode, types.out->memory);
  if (!is_on_cube) require_vector_memory(opcode, *types.out, "the output");
  form.pipe = pipe_of(opcode, types.x);
  if (types.extra && opcode.shape_rule != ShapeRule::Fill) {
    add_keyword_input(form, *types.extra, shaped);
  }

  TensorType result{.memory = types.out->memory, .format = shaped.format};
  result.dtype = result_dtype(opcode, shaped.dtype, attributes);
  if (is_on_cube) require_cube_fill_dtype(opcode, result);
  result.copy_shape(shaped);
  apply_shape_rule(opcode, result, attributes);
  if (types.extra && opcode.takes(Param::Indices)) gather_shape(opcode, result, *types.extra);
  form.ops = opcode.shape_rule == ShapeRule::Repeat ? result.elements() : shaped.elements();
  // Only what is gathered is loaded, however long the table.
  if (loads_registers(opcode)) form.ops = result.elements();
  if (attributes.packed && opcode.kernel == Kernel::Compare) pack_mask(result);
  form.is_empty = form.ops == 0;
  add_output(form, result, *types.out);
  if (is_on_cube) move_fill_to_cube(form);
  return form;
}

}  // namespace tilecast
