#include <cstdlib>

#include "isa/error.h"
#include "isa/rules.h"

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
      source.memory == Memory::L0C && target.memory != Memory::L1 &&
      ((from == Format::NZ && to == Format::ND) || (from == Format::NC1HWC0 && to == Format::NHWC));
  if (packs || unpacks) return true;
  fail(ErrorKind::Usage, "load: ", source.memory, " to ", target.memory, " cannot turn format ",
       source.format, " into ", target.format,
       "; only GM to L1 (ND to NZ, NHWC to NC1HWC0) and L0C to GM or UB (NZ to ND, NC1HWC0 to "
       "NHWC) convert");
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
  if (source.dtype == FP32) casts = {FP16, BF16, INT8, UINT8};
  if (source.dtype == INT32) casts = {FP16, BF16, INT8, UINT8, INT16};
  if (!casts.has(target.dtype)) {
    fail(ErrorKind::Usage, "load: L0C cannot cast ", source.dtype, " to ", target.dtype,
         "; it casts ", source.dtype, " to ", casts);
  }
}

bool is_transposed(const TensorType& type) {
  const int last = type.rank - 1;
  return type.rank >= 2 && type.shape[last] > 1 && type.shape[last - 1] > 1 &&
         std::abs(type.strides[last]) > std::abs(type.strides[last - 1]);
}

void check_transposition(const TensorType& source, const TensorType& target) {
  // On the way through L1, it is the later load into L0 that does the work.
  const bool feeds_cube =
      target.memory == Memory::L1 || target.memory == Memory::L0A || target.memory == Memory::L0B;
  if (!is_transposed(target) && (feeds_cube || !is_transposed(source))) return;
  fail(ErrorKind::Usage, "load: ", source.memory, " to ", target.memory,
       " cannot transpose; .T may only be the source of a load into L1, L0A or L0B. In UB, use "
       "vtranspose");
}

void check_options(const OperandTypes& types, const Attributes& attributes) {
  const TensorType& source = *types.x;
  if (attributes.is_atomic() && types.out->memory != Memory::GM) {
    fail(ErrorKind::Usage, "load: atomic_add needs a destination in GM, not ", types.out->memory);
  }
  if ((types.extra || attributes.has_scalar || attributes.relu) && source.memory != Memory::L0C) {
    fail(ErrorKind::Usage, "load: scale and relu need a source in L0C, not ", source.memory);
  }
  if (!types.extra) return;
  const TensorType& scale = *types.extra;
  require_complete(scale, "load", "scale");
  if (scale.memory != Memory::FB || scale.elements() != source.last_dim()) {
    fail(ErrorKind::Usage, "load: scale is ", scale, "; give a number, or a tensor in FB with ",
         source.last_dim(), " elements, one for each column");
  }
}

}  // namespace

Form transfer_form(const OperandTypes& types, const Attributes& attributes) {
  const TensorType& source = *types.x;
  require_complete(source, "load", "the source");
  TensorType target = *types.out;
  if (target.dtype == DType::Unset) target.dtype = source.dtype;
  if (target.format == Format::Unset) target.format = source.format;
  if (target.rank == 0) target.copy_shape(source);
  check_dtypes(source, target);
  check_transposition(source, target);
  check_options(types, attributes);

  Form form;
  form.kind = Kind::Transfer;
  form.attributes = attributes;
  form.converts_format = check_formats(source, target);
  form.result = target;
  form.is_empty = source.elements() == 0;
  form.operands.push_back({.type = source, .role = Role::X, .use = Use::Read});
  if (types.extra) form.operands.push_back({.type = *types.extra, .role = Role::Extra});
  form.operands.push_back({.type = part_written(target, source, "load"),
                           .role = Role::Out,
                           .use = attributes.is_atomic() ? Use::Atomic : Use::Write});
  form.size_bytes = form.target().size_bytes();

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
