#include <vector>

#include "isa/error.h"
#include "isa/transfers.h"

namespace tilecast {
namespace {

// One way to read an operand as a matrix: `type` walks it row by row.
struct Matrix {
  TensorType type;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
};

// `order` lists the axes as outer row, inner row, outer column, inner column.
Matrix from_fractals(const TensorType& type, std::array<int, 4> order) {
  Matrix matrix{.type = type};
  for (int axis = 0; axis < 4; ++axis) {
    matrix.type.shape[axis] = type.shape[order[axis]];
    matrix.type.strides[axis] = type.strides[order[axis]];
  }
  matrix.rows = std::int64_t{matrix.type.shape[0]} * matrix.type.shape[1];
  matrix.columns = std::int64_t{matrix.type.shape[2]} * matrix.type.shape[3];
  return matrix;
}

// The likeliest reading comes first.
std::vector<Matrix> readings_of(const TensorType& type, std::string_view name) {
  if (type.rank >= 2) {
    const std::int64_t rows = type.shape[type.rank - 2];
    if (rows * type.last_dim() == type.elements()) {
      const bool is_one_fractal = type.rank == 4 && is_fractal(type.format);
      if (!is_one_fractal) return {{.type = type, .rows = rows, .columns = type.last_dim()}};
    }
  }
  if (type.rank != 4) {
    fail(ErrorKind::Usage, "mmad: ", name, " is ", type,
         "; give a matrix, or four dimensions of fractals, and loop over any batch");
  }
  const Matrix nz = from_fractals(type, {1, 2, 0, 3});
  const Matrix native = type.memory == Memory::L0A ? from_fractals(type, {0, 2, 1, 3})   // ZZ
                                                   : from_fractals(type, {0, 3, 1, 2});  // ZN
  if (type.format == Format::NZ || type.format == Format::FRACTAL_NZ) return {nz, native};
  return {native, nz};
}

std::pair<Matrix, Matrix> match_k(const TensorType& x, const TensorType& y) {
  const std::vector<Matrix> lefts = readings_of(x, "x");
  const std::vector<Matrix> rights = readings_of(y, "y");
  for (const Matrix& left : lefts) {
    for (const Matrix& right : rights) {
      if (left.columns == right.rows) return {left, right};
    }
  }
  fail(ErrorKind::Usage, "mmad: K differs: x is ", shape_text(x), " (K = ", lefts[0].columns,
       ") but y is ", shape_text(y), " (K = ", rights[0].rows,
       "); slice them to the same K, or load y from a transposed view (.T)");
}

// Returns the accumulator's dtype.
DType check_dtypes(DType x, DType y, DType b) {
  using namespace dtype_names;
  constexpr auto kAllowed = std::to_array<std::array<DType, 3>>({{FP16, FP16, FP32},
                                                                 {FP16, FP16, FP16},
                                                                 {BF16, BF16, FP32},
                                                                 {FP32, FP32, FP32},
                                                                 {INT8, INT8, INT32},
                                                                 {UINT8, INT8, INT32},
                                                                 {UINT8, UINT8, UINT32},
                                                                 {INT4, INT4, INT32}});
  const bool are_narrow =
      (is_fp8(x) && is_fp8(y)) || (is_fp4(x) && is_fp4(y)) || (x == HIF8 && y == HIF8);
  if (are_narrow && (b == FP32 || b == Unset)) return FP32;
  std::string choices;
  for (const auto& [left, right, sum] : kAllowed) {
    if (left == x && right == y && (b == sum || b == Unset)) return sum;
    append_item(choices, left, '/', right, '/', sum);
  }
  fail(ErrorKind::Usage, "mmad: x/y/b are ", x, '/', y, '/', b, "; the cube takes ", choices,
       ", and into FP32 any two of FP8_E4M3 and FP8_E5M2, any two of FP4_E2M1 and FP4_E1M2, or "
       "HIF8 twice");
}

void require_memory(const TensorType& type, Memory memory, std::string_view name) {
  require_complete(type, "mmad", name);
  if (type.memory != memory) {
    fail(ErrorKind::Usage, "mmad: ", name, " is in ", type.memory, " but must be in ", memory,
         "; load it into a Tensor(\"", memory, "\") first");
  }
}

Operand bias_operand(TensorType bias, const MatmulShape& shape) {
  require_complete(bias, "mmad", "b");
  if (bias.elements() < shape.n) {
    fail(ErrorKind::Usage, "mmad: the bias ", bias, " has ", bias.elements(),
         " elements, but the result has ", shape.n, " columns");
  }
  if (bias.elements() != shape.m * shape.n) {
    const std::int64_t step = bias.is_contiguous() ? 1 : bias.strides[bias.rank - 1];
    bias.set_shape(std::array{shape.m, shape.n});
    bias.strides = {0, step};
  }
  return {.type = bias, .role = Role::Extra};
}

}  // namespace

Form matmul_form(const Opcode& opcode, const OperandTypes& types, const Attributes& attributes) {
  require_memory(*types.x, Memory::L0A, "x");
  require_memory(*types.y, Memory::L0B, "y");
  const TensorType& b = types.extra ? *types.extra : *types.out;
  if (b.memory != Memory::L0C && b.memory != Memory::BT) {
    fail(ErrorKind::Usage, "mmad: b is in ", b.memory, " but must be in L0C, or in BT for a bias");
  }
  if (attributes.hf32 && types.x->dtype != DType::FP32) {
    fail(ErrorKind::Usage, "mmad: hf32=True needs FP32 operands, not ", types.x->dtype);
  }
  const auto [left, right] = match_k(*types.x, *types.y);

  Form form;
  form.opcode = &opcode;
  form.name = opcode.report_name;
  form.pipe = Pipe::M;
  form.side = kCubeSide;
  form.attributes = attributes;
  form.matmul = {.m = left.rows, .k = left.columns, .n = right.columns};
  form.ops = left.rows * left.columns * right.columns;
  form.is_empty = form.ops == 0;

  TensorType product{.memory = Memory::L0C};
  product.set_shape(std::array{left.rows, right.columns});
  form.result = types.out->rank == 0 ? product : part_written(*types.out, product, "mmad");
  if (form.result.dims().size() != 2 || form.result.shape != product.shape) {
    if (form.result.is_contiguous()) form.result = product;
  }
  form.result.dtype = check_dtypes(types.x->dtype, types.y->dtype, b.dtype);
  const bool takes_x_format = b.format == Format::ND || b.format == Format::Unset;
  form.result.format = takes_x_format ? types.x->format : b.format;

  form.operands.push_back({.type = left.type, .role = Role::X});
  form.operands.push_back({.type = right.type, .role = Role::Y});
  if (types.extra) form.operands.push_back(bias_operand(b, form.matmul));
  const bool adds_to_l0c = attributes.accumulate && !types.extra;
  form.operands.push_back(
      {.type = form.result, .role = Role::Out, .use = adds_to_l0c ? Use::Update : Use::Write});
  return form;
}

}  // namespace tilecast
