#include "isa/rules.h"

#include <algorithm>

#include "isa/error.h"

namespace tilecast {

void require_complete(const TensorType& type, std::string_view instruction, std::string_view name) {
  if (type.is_complete()) return;
  std::string missing;
  if (type.dtype == DType::Unset) append_item(missing, "dtype");
  if (type.rank == 0) append_item(missing, "size");
  if (type.format == Format::Unset) append_item(missing, "format");
  fail(ErrorKind::Usage, instruction, ": ", name, " is ", type, ", which has no ", missing,
       " yet; load it first, or give them to Tensor()");
}

TensorType part_written(const TensorType& target, const TensorType& data,
                        std::string_view instruction) {
  if (target.elements() == data.elements()) return target;
  if (target.elements() < data.elements()) {
    fail(ErrorKind::Usage, instruction, ": the destination ", target, " holds ", target.elements(),
         " elements, but ", shape_text(data), " has ", data.elements(),
         "; enlarge it, or slice the source");
  }
  TensorType part = target;
  if (std::ranges::equal(data.dims(), target.dims(), std::less_equal{})) {
    part.shape = data.shape;
  } else if (target.is_contiguous() || data.elements() == 0) {
    part.copy_shape(data);
  } else {
    fail(ErrorKind::Usage, instruction, ": ", shape_text(data), " does not fit the strided view ",
         target, "; slice the destination to the same shape");
  }
  return part;
}

}  // namespace tilecast
