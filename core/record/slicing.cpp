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

Cut reinterpreted(const Tensor& tensor, DType dtype) {
  const TensorType& type = tensor.type;
  if (type.rank == 0 || type.dtype == DType::Unset) {
    fail(ErrorKind::Usage, "view: ", type,
         " needs a dtype and a size; load it first, or give them to Tensor()");
  }
  Cut cut{type, tensor.offset};
  cut.type.dtype = dtype;
  const std::int64_t from_bits = bits_of(type.dtype);
  const std::int64_t to_bits = bits_of(dtype);
  if (from_bits == to_bits) return cut;

  const int last = type.rank - 1;
  if (type.memory == Memory::L0B || type.memory == Memory::L0C || type.memory == Memory::SCALAR) {
    fail(ErrorKind::Usage, "view: in ", type.memory, " both dtypes must be equally wide, but ",
         type.dtype, " has ", from_bits, " bits and ", dtype, " has ", to_bits);
  }
  if (type.shape[last] > 1 && type.strides[last] != 1) {
    fail(ErrorKind::Usage, "view: the elements in a row of ", type,
         " are not neighbours, so their width cannot change; take the view first, then slice it");
  }
  const auto convert = [&](std::int64_t elements, std::string_view what) {
    if (elements * from_bits % to_bits != 0) {
      fail(ErrorKind::Usage, "view: ", what, ' ', type, " is ", elements * from_bits,
           " bits, which is no multiple of the ", to_bits, " bits of ", dtype);
    }
    return elements * from_bits / to_bits;
  };
  Extents shape = type.shape;
  shape[last] = convert(shape[last], "a row of");
  cut.type.set_shape({shape.data(), type.rank});
  for (int axis = 0; axis < last; ++axis) {
    if (shape[axis] > 1 && shape[last] > 0)
      cut.type.strides[axis] = convert(type.strides[axis], "the step between rows of");
  }
  cut.offset = convert(tensor.offset, "the offset of");
  return cut;
}

Cut element_of(const Tensor& tensor, std::span<const std::int64_t> index,
               std::string_view function) {
  const TensorType& type = tensor.type;
  if (type.rank == 0 || type.dtype == DType::Unset) {
    fail(ErrorKind::Usage, function, ": ", type,
         " needs a dtype and a size; load it first, or give them to Tensor()");
  }
  if (index.size() != 1 && index.size() != type.rank) {
    fail(ErrorKind::Index, function, ": there are ", index.size(), " indices for ", type,
         "; give one, or one for each dimension");
  }
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    const std::int64_t count = index.size() == 1 ? type.elements() : type.shape[axis];
    if (index[axis] < 0 || index[axis] >= count) {
      fail(ErrorKind::Index, function, ": the index ", index[axis], " is outside ", type,
           "; it must be from 0 to ", count - 1);
    }
  }
  Cut cut{type, tensor.offset};
  cut.type.set_shape(std::array<std::int64_t, 1>{1});
  std::int64_t rest = index[0];
  for (int axis = type.rank - 1; axis >= 0; --axis) {
    cut.offset += (index.size() == 1 ? rest % type.shape[axis] : index[axis]) * type.strides[axis];
    rest /= type.shape[axis];
  }
  return cut;
}

}  // namespace tilecast
