// Instructions of the table that write the cube's buffers: fills and the convolution load.
#include <algorithm>

#include "isa/bit_cast.h"
#include "isa/error.h"
#include "isa/img2col.h"
#include "isa/rules.h"

namespace tilecast {
namespace {

Img2Col read_image(const TensorType& x) {
  const int bits = bits_of(x.dtype);
  if (bits < 4 || bits > 32)
    fail(ErrorKind::Usage, "img2col: x is ", x.dtype, " but must have elements of 4 to 32 bits");
  Img2Col load{.block_channels = kBlockBytes * 8 / bits, .is_stored_in_blocks = x.rank == 5};
  const bool is_one_image = x.rank == 3 || ((x.rank == 4 || x.rank == 5) && x.shape[0] == 1);
  if (!is_one_image || x.format == Format::NCHW ||
      (load.is_stored_in_blocks && x.last_dim() != load.block_channels)) {
    fail(ErrorKind::Usage, "img2col: x is ", x,
         " but must be one image with its channels last: [H, W, C], [1, H, W, C] or [1, C1, H, W, ",
         load.block_channels, "]");
  }
  load.image = {x.shape[x.rank - 3], x.shape[x.rank - 2]};
  load.channels = x.last_dim();
  load.channel_blocks =
      load.is_stored_in_blocks ? x.shape[1] : ceil_div(load.channels, load.block_channels);
  return load;
}

}  // namespace

Img2Col img2col_of(const TensorType& image, const Attributes& attributes) {
  Img2Col load = read_image(image);
  const Window& window = attributes.window;
  for (const std::size_t axis : {0U, 1U}) {
    const std::int64_t padded =
        load.image[axis] + window.padding[2 * axis] + window.padding[(2 * axis) + 1];
    const std::int64_t reach = ((window.size[axis] - 1) * window.dilation[axis]) + 1;
    if (reach > padded) {
      fail(ErrorKind::Usage, "img2col: the window spans ", reach, axis == 0 ? " rows" : " columns",
           ", but the image has ", padded, " with its padding");
    }
    load.places[axis] = ((padded - reach) / window.stride[axis]) + 1;
  }
  const auto part = tilecast::bit_cast<MatrixPart>(attributes.count);
  const std::array whole{load.places[0] * load.places[1], load.channel_blocks * window.size[0] *
                                                              window.size[1] * load.block_channels};
  for (const std::size_t axis : {0U, 1U}) {
    load.start[axis] = part.start[axis];
    load.size[axis] = part.size[axis] != 0 ? part.size[axis] : whole[axis] - load.start[axis];
    if (load.size[axis] <= 0 || load.start[axis] + load.size[axis] > whole[axis]) {
      fail(ErrorKind::Usage, "img2col: start and size reach ", axis == 0 ? "row " : "column ",
           load.start[axis] + std::max<std::int64_t>(load.size[axis], 1) - 1,
           ", but the whole matrix is [", whole[0], ", ", whole[1], "]");
    }
  }
  if (load.start[1] % load.block_channels != 0 || load.size[1] % load.block_channels != 0) {
    fail(ErrorKind::Usage, "img2col: it loads ", load.size[1], " columns from column ",
         load.start[1], ", but both must be multiples of ", load.block_channels,
         ", which is 32 bytes");
  }
  return load;
}

Form img2col_form(const Opcode& opcode, const OperandTypes& types, const Attributes& attributes) {
  const TensorType& x = *types.x;
  if (x.memory != Memory::L1 || types.out->memory != Memory::L0A) {
    fail(ErrorKind::Usage, "img2col: x is in ", x.memory, " and y in ", types.out->memory,
         ", but it loads from L1 to L0A");
  }
  require_complete(x, opcode.name, "x");
  Form form;
  form.opcode = &opcode;
  form.name = opcode.report_name;
  form.pipe = Pipe::MTE1;
  form.side = kCubeSide;
  form.attributes = attributes;
  form.operands.push_back({.type = x, .role = Role::X});
  if (types.y) {
    require_scalar(*types.y, opcode.name, "pad_value");
    form.operands.push_back({.type = *types.y, .role = Role::Y});
  }
  TensorType result{.memory = Memory::L0A, .dtype = x.dtype, .format = types.out->format};
  if (result.format == Format::Unset) result.format = Format::ND;
  result.set_shape(img2col_of(x, attributes).size);
  form.ops = result.elements();
  form.size_bytes = result.size_bytes();
  add_output(form, result, *types.out);
  return form;
}

void move_fill_to_cube(Form& form) {
  const Memory memory = form.target().memory;
  form.name = concat("FILL-", memory);
  form.pipe = memory == Memory::L1 ? Pipe::MTE2 : Pipe::MTE1;
  form.side = kCubeSide;
}

}  // namespace tilecast
