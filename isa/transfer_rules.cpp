#include <algorithm>
#include <cstdlib>
#include <vector>

#include "isa/error.h"
#include "isa/transfers.h"

namespace tilecast {
namespace {

Format canonical(Format format) { return format == Format::FRACTAL_NZ ? Format::NZ : format; }

bool check_formats(const TensorType& source, const TensorType& target) {
  const Format from = canonical(source.format);
  const Format to = canonical(target.format);
  if (from == to) return false;
  const bool packs =
      source.memory == Memory::GM && target.memory == Memory::L1 &&
      ((from == Format::ND && to == Format::NZ) || (from == Format::NHWC && to == Format::NC1HWC0));
  const bool unpacks =
      source.memory == Memory::L0C &&
      ((from == Format::NZ && to == Format::ND) ||
       (from == Format::NC1HWC0 && to == Format::NHWC && target.memory != Memory::L1));
  if (packs || unpacks) return true;
  fail(ErrorKind::Usage, "load: ", source.memory, " to ", target.memory, " cannot turn format ",
       source.format, " into ", target.format,
       "; only GM to L1 (ND to NZ, NHWC to NC1HWC0) and loads out of L0C (NZ to ND; to GM or UB "
       "also "
       "NC1HWC0 to NHWC) convert");
}

void check_dtypes(const TensorType& source, const TensorType& target) {
  using namespace dtype_names;
  if (bits_of(source.dtype) < 4) {
    fail(ErrorKind::Usage, "load: ", source.dtype, " cannot be moved; pack it into UINT8");
  }
  if (source.dtype == target.dtype) return;
  // A bias widens on its way into the bias table.
  if (target.memory == Memory::BT && is_float(source.dtype) && target.dtype == FP32) return;
  if (source.memory != Memory::L0C) {
    fail(ErrorKind::Usage, "load: the source is ", source.dtype, " but the destination is ",
         target.dtype, "; only transfers out of L0C cast, so use vconv in UB");
  }
  DTypeSet casts;
  if (source.dtype == FP32) casts = {FP16, BF16, INT8, UINT8, FP8_E4M3, HIF8};
  if (source.dtype == INT32) casts = {FP16, BF16, INT8, UINT8, INT16};
  if (!casts.has(target.dtype)) {
    fail(ErrorKind::Usage, "load: L0C cannot cast ", source.dtype, " to ", target.dtype,
         "; it casts ", source.dtype, " to ", casts);
  }
}

// Returns whether FixPipe writes its result transposed.
bool check_transposition(const TensorType& source, const TensorType& target) {
  if (source.memory == Memory::L0C && target.format == Format::ND)
    return is_transposed(source) != is_transposed(target);
  // On the way through L1, it is the later load into L0 that does the work.
  const bool feeds_cube =
      target.memory == Memory::L1 || target.memory == Memory::L0A || target.memory == Memory::L0B;
  if (!is_transposed(target) && (feeds_cube || !is_transposed(source))) return false;
  fail(ErrorKind::Usage, "load: ", source.memory, " to ", target.memory,
       " cannot transpose; .T may only be the source of a load into L1, L0A or L0B, or either side "
       "of a load from L0C into ND. In UB, use vtranspose");
}

void check_atomic(const TensorType& target, Atomic atomic) {
  using namespace dtype_names;
  if (atomic == Atomic::None) return;
  if (target.memory != Memory::GM) {
    fail(ErrorKind::Usage, "load: ", atomic == Atomic::Add ? "atomic_add" : "atomic",
         " needs a destination in GM, not ", target.memory);
  }
  constexpr DTypeSet kCompared{FP16, BF16, FP32, INT8, INT16, INT32};
  if (atomic != Atomic::Add && !kCompared.has(target.dtype)) {
    fail(ErrorKind::Usage, "load: there is no atomic max or min for ", target.dtype, "; they take ",
         kCompared);
  }
}

void check_mx_scales(const TensorType& source, const TensorType& target, const TensorType& scale) {
  require_complete(scale, "load", "scale");
  if ((!is_fp8(source.dtype) && !is_fp4(source.dtype)) || source.rank != 2) {
    fail(ErrorKind::Usage, "load: a scale on the way into ", target.memory,
         " needs a matrix of FP8_E4M3, FP8_E5M2, FP4_E2M1 or FP4_E1M2, not ", source);
  }
  const int depth_axis = target.memory == Memory::L0A ? 1 : 0;
  const std::int64_t depth = source.shape[depth_axis];
  if (depth % kMxDepthStep != 0) {
    fail(ErrorKind::Usage, "load: K is ", depth, ", but with scales it must be a multiple of ",
         kMxDepthStep, "; pad it with zeros to ", round_up(depth, kMxDepthStep));
  }
  TensorType wanted = source;
  wanted.shape[depth_axis] /= kMxGroup;
  if (scale.memory != Memory::L1 || scale.dtype != DType::FP8_E8M0 ||
      !std::ranges::equal(scale.dims(), wanted.dims())) {
    fail(ErrorKind::Usage, "load: scale is ", scale, "; give a tensor of FP8_E8M0 in L1 of size ",
         shape_text(wanted), ", one for each ", kMxGroup, " along K");
  }
}

void check_scale(const OperandTypes& types, const Attributes& attributes) {
  const TensorType& source = *types.x;
  const Memory to = types.out->memory;
  if (types.extra && !attributes.relu && source.memory == Memory::L1 &&
      (to == Memory::L0A || to == Memory::L0B)) {
    check_mx_scales(source, *types.out, *types.extra);
    return;
  }
  if ((types.extra || attributes.has_scalar || attributes.relu) && source.memory != Memory::L0C) {
    fail(ErrorKind::Usage, "load: scale and relu need a source in L0C, not ", source.memory,
         "; a load from L1 to L0A or L0B may take a tensor of FP8_E8M0 as its scale");
  }
  if (!types.extra) return;
  const TensorType& scale = *types.extra;
  require_complete(scale, "load", "scale");
  if (is_transposed(source)) {
    fail(ErrorKind::Usage,
         "load: scale has one element for each column in L0C, so put .T on the "
         "destination, not on the source");
  }
  if (scale.memory != Memory::FB || scale.elements() != source.last_dim()) {
    fail(ErrorKind::Usage, "load: scale is ", scale, "; give a number, or a tensor in FB with ",
         source.last_dim(), " elements, one for each column");
  }
}

void check_row_options(Memory from, Memory to, const Attributes& attributes) {
  const bool enters_ub = from == Memory::GM && to == Memory::UB;
  if (attributes.has_pad && !enters_ub)
    fail(ErrorKind::Usage, "load: pad is for a load from GM to UB, not from ", from, " to ", to);
  if (attributes.packed && !enters_ub && (from != Memory::UB || to != Memory::GM)) {
    fail(ErrorKind::Usage, "load: compact is for a load between GM and UB, not from ", from, " to ",
         to);
  }
}

// What each vector core receives.
TensorType half_of(const OperandTypes& types, const Attributes& attributes) {
  const TensorType& source = *types.x;
  const TensorType& target = *types.out;
  if (source.memory != Memory::L0C || target.memory != Memory::UB || source.rank != 2) {
    fail(ErrorKind::Usage, "load: split is for a matrix going from L0C to UB, not for ", source,
         " going to ", target.memory);
  }
  if (types.extra || attributes.has_scalar || attributes.relu || is_transposed(source) ||
      is_transposed(target) || (target.dtype != DType::Unset && target.dtype != source.dtype)) {
    fail(ErrorKind::Usage, "load: with split it cannot scale, cast, transpose or apply relu; load ",
         source.dtype, " as it is, and do that in UB");
  }
  const bool by_rows = attributes.split == Split::Rows;
  const std::int64_t step = by_rows ? 2 : 2 * kFractalRows;
  std::array shape{source.shape[0], source.shape[1]};
  std::int64_t& length = shape[by_rows ? 0 : 1];
  if (length % step != 0) {
    fail(ErrorKind::Usage, "load: ", source, " has ", length, by_rows ? " rows" : " columns",
         ", but split needs a multiple of ", step);
  }
  length /= 2;
  TensorType half = source;
  half.set_shape(shape);
  return half;
}

// The source with its padding: up to the destination's width, or else to whole blocks. In compact
// mode all of it is one row.
TensorType padded(const TensorType& source, const TensorType& target,
                  const Attributes& attributes) {
  const std::int64_t bits = bits_of(source.dtype);
  if (bits < 8 || (bits == 64 && attributes.scalar != 0)) {
    fail(ErrorKind::Usage, "load: ", source.dtype,
         bits < 8 ? " cannot be padded; view it as UINT8" : " can only be padded with 0");
  }
  std::vector<std::int64_t> shape(source.dims().begin(), source.dims().end());
  if (attributes.packed) shape = {source.elements()};
  const std::int64_t block = kBlockBytes * 8 / bits;
  const std::int64_t length = shape.back();
  const std::int64_t most = round_up(length, block) + block;
  if (target.rank == 0) {
    shape.back() = round_up(length, block);
  } else if (length > 0) {
    shape.back() = attributes.packed ? target.elements() : target.last_dim();
  }
  if (shape.back() < length || shape.back() > most) {
    fail(ErrorKind::Usage, "load: pad cannot turn ", attributes.packed ? "" : "rows of ", length,
         " elements into the ", shape.back(), " of ", target, "; it can make ", length, " to ",
         most, ". Slice the destination, or fill it with vector_dup first");
  }
  TensorType result = source;
  result.set_shape(shape);
  return result;
}

}  // namespace

bool is_transposed(const TensorType& type) {
  const int last = type.rank - 1;
  return type.rank >= 2 && type.shape[last] > 1 && type.shape[last - 1] > 1 &&
         std::abs(type.strides[last]) > std::abs(type.strides[last - 1]);
}

Form scalar_access_form(const OperandTypes& types, const Attributes& attributes) {
  const bool is_read = types.out->memory == Memory::SCALAR;
  const std::string_view name = is_read ? "get_value" : "set_value";
  if (attributes.count != 0) {  // load's repeat
    fail(ErrorKind::Usage, "load: it cannot move a result of get_value; use set_value");
  }
  TensorType element = is_read ? *types.x : *types.out;
  if (element.format == Format::Unset) element.format = Format::ND;
  require_complete(element, name, "the tensor");
  if (element.memory != Memory::UB && element.memory != Memory::GM)
    fail(ErrorKind::Usage, name, ": the scalar unit reaches UB and GM, not ", element.memory);
  if (bits_of(element.dtype) < 8) {
    fail(ErrorKind::Usage, name, ": an element of ", element.dtype,
         " has no address of its own; view the tensor as UINT8");
  }
  Form form;
  form.kind = Kind::Scalar;
  form.name = upper_case(name);
  form.side = element.memory == Memory::UB ? kVectorSide : kEitherSide;
  form.attributes = attributes;
  form.result = element;
  if (is_read) {
    form.result = {.memory = Memory::SCALAR, .dtype = element.dtype, .format = Format::ND};
    form.result.copy_shape(element);
  }
  if (types.x) form.operands.push_back({.type = is_read ? element : *types.x, .role = Role::X});
  form.operands.push_back({.type = form.result, .role = Role::Out, .use = Use::Write});
  return form;
}

Form transfer_form(const OperandTypes& types, const Attributes& attributes) {
  const TensorType& source = *types.x;
  require_complete(source, "load", "the source");
  TensorType target = *types.out;
  if (target.dtype == DType::Unset) target.dtype = source.dtype;
  if (target.format == Format::Unset) target.format = source.format;
  check_row_options(source.memory, target.memory, attributes);
  const bool is_split = attributes.split != Split::None;
  TensorType arriving = is_split ? half_of(types, attributes) : source;
  if (attributes.has_pad) arriving = padded(source, target, attributes);
  if (target.rank == 0) target.copy_shape(arriving);
  check_dtypes(source, target);
  const bool transposes = check_transposition(source, target);
  check_atomic(target, attributes.atomic);
  check_scale(types, attributes);

  Form form;
  form.kind = Kind::Transfer;
  form.attributes = attributes;
  form.attributes.transposed = transposes;
  form.converts_format = check_formats(source, target);
  form.result = target;
  form.is_empty = source.elements() == 0;
  form.operands.push_back({.type = source, .role = Role::X, .use = Use::Read});
  if (types.extra) form.operands.push_back({.type = *types.extra, .role = Role::Extra});
  form.operands.push_back({.type = part_written(target, arriving, "load"),
                           .role = Role::Out,
                           .use = attributes.is_atomic() ? Use::Atomic : Use::Write});
  form.size_bytes = attributes.has_pad ? source.size_bytes() : form.target().size_bytes();
  if (is_split) {
    const Operand source = form.operands.back();
    form.operands.push_back(source);
    form.size_bytes *= 2;
  }

  const Memory local = source.memory == Memory::GM ? target.memory : source.memory;
  form.side = local == Memory::UB || local == Memory::VEC ? kVectorSide : kCubeSide;
  if (target.memory == Memory::VEC) {
    form.name = "RV_VLD";
  } else if (source.memory == Memory::VEC) {
    form.name = "RV_VST";
  } else {
    form.name = concat("MOV-", source.memory, "_TO_", target.memory);
  }
  return form;
}

}  // namespace tilecast
