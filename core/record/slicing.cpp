#include "core/record/slicing.h"

namespace tilecast {

void Slicer::refuse_indices(std::size_t indices) const {
  if (whole_->rank == 0) {
    fail(ErrorKind::Usage, *whole_,
         " cannot be sliced before its size is known; load it first, or give it to Tensor()");
  }
  fail(ErrorKind::Index, indices, " indices are too many for ", *whole_, ", which has ",
       int{whole_->rank}, " dimensions");
}

void Slicer::refuse_position(std::int64_t position) const {
  fail(ErrorKind::Index, "the index ", position, " is outside dimension ", axis_, " of ", *whole_,
       "; it must be from 0 to ", whole_->shape[axis_] - 1);
}

void Slicer::refuse_scalar() const {
  fail(ErrorKind::Index, "the index removes every dimension of ", *whole_,
       "; write i:i + 1 for the last");
}

TensorType reshaped(const TensorType& type, const TensorType& sized) {
  if (type.rank == 0 || sized.elements() != type.elements()) {
    fail(ErrorKind::Usage, "reshape: ", type, " has ", type.elements(), " elements, but ",
         shape_text(sized), " has ", sized.elements());
  }
  if (!type.is_contiguous()) {
    fail(ErrorKind::Usage, "reshape: ", type,
         " is a strided view; reshape the whole tensor, then slice it");
  }
  TensorType result = type;
  result.set_shape(sized.dims());
  return result;
}

}  // namespace tilecast
