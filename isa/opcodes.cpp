#include "isa/opcodes.h"

#include <algorithm>

#include "isa/error.h"

namespace tilecast {
namespace {

using namespace dtype_names;
using P = Param;
using S = ShapeRule;
using D = DTypeRule;
using C = CostFamily;
using K = Kernel;

// Each set is the union over all chips. A family's rules say what its chips lack.
constexpr DTypeSet kAny{};
constexpr DTypeSet kHalf{FP16};
constexpr DTypeSet kFloat{FP16, BF16, FP32};
constexpr DTypeSet kInt16{INT16};
constexpr DTypeSet kInt32{INT32};
constexpr DTypeSet kSigned{INT16, INT32};
constexpr DTypeSet kUnsigned{UINT16, UINT32};
constexpr DTypeSet kBytes{INT8, UINT8};
constexpr DTypeSet kInt64{INT64};
constexpr DTypeSet kLong{INT64, UINT64};
constexpr DTypeSet kInteger = kBytes | kSigned | kUnsigned | kLong;
constexpr DTypeSet kCube{FP16, BF16, FP32, INT4, INT8, UINT8};
constexpr DTypeSet kNarrowFloat{FP8_E4M3, FP8_E5M2, HIF8, FP4_E2M1, FP4_E1M2};
constexpr DTypeSet kMovable = kFloat | kSigned | kUnsigned;
constexpr DTypeSet kNumber = kFloat | kInteger;
constexpr DTypeSet kCopyable = kNumber | kNarrowFloat | DTypeSet{FP8_E8M0};
constexpr DTypeSet kFillable = kCopyable | DTypeSet{BOOL};
constexpr DTypeSet kConvertible = kCube | kMovable | kNarrowFloat | kInt64;

// clang-format off
constexpr auto kTable = std::to_array<Opcode>({
    {"mmad", "MMAD", {P::X, P::Y, P::Bias, P::IsInited, P::Accumulate, P::Hf32, P::UnitFlag}, kCube | kNarrowFloat, S::Matmul, D::Same, C::Cube, K::Matmul,
     "b + x @ y on the cube"},
    {"vabs", "VABS", {P::X, P::OutY}, kFloat | kSigned | DTypeSet{INT8, INT64}, S::Same, D::Same, C::Unary, K::Abs,
     "abs(x)"},
    {"vrec", "VREC", {P::X, P::OutY}, kFloat | kLong, S::Same, D::Same, C::Unary, K::Reciprocal,
     "1 / x"},
    {"vrsqrt", "VRSQRT", {P::X, P::OutY}, kFloat, S::Same, D::Same, C::Unary, K::Rsqrt,
     "1 / sqrt(x)"},
    {"vexp", "VEXP", {P::X, P::OutY}, kFloat, S::Same, D::Same, C::Exponential, K::Exp,
     "exp(x)"},
    {"vln", "VLN", {P::X, P::OutY}, kFloat, S::Same, D::Same, C::Exponential, K::Ln,
     "ln(x)"},
    {"vsqrt", "VSQRT", {P::X, P::OutY}, kFloat, S::Same, D::Same, C::Exponential, K::Sqrt,
     "sqrt(x)"},
    {"vcmp", "VCMP", {P::X, P::OutY, P::Other, P::Mode, P::Packed}, kFloat | kInt32, S::Same, D::Same, C::Binary, K::Compare,
     "1 where x compares true with other, else 0"},
    {"vrelu", "VRELU", {P::X, P::OutY}, kFloat | kInt32 | kInt64, S::Same, D::Same, C::Unary, K::Relu,
     "max(x, 0)"},
    {"vnot", "VNOT", {P::X, P::OutY}, kInteger | DTypeSet{FP16, FP32}, S::Same, D::Same, C::Unary, K::Not,
     "bitwise not"},
    {"vcopy", "VCOPY", {P::X, P::OutY}, kCopyable, S::Same, D::Same, C::Unary, K::Copy,
     "x"},
    {"vshl", "VSHL", {P::X, P::OutY, P::Shift}, kInteger, S::Same, D::Same, C::Unary, K::ShiftLeft,
     "x << shift"},
    {"vshr", "VSHR", {P::X, P::OutY, P::Shift}, kInteger, S::Same, D::Same, C::Unary, K::ShiftRight,
     "x >> shift"},
    {"vgather", "VGATHER", {P::X, P::OutY, P::Indices, P::InBytes}, kNumber, S::Same, D::Same, C::Gather, K::Gather,
     "the elements of x at indices"},
    {"vgatherb", "VGATHERB", {P::X, P::OutY, P::Indices, P::InBytes}, kNumber, S::Same, D::Same, C::GatherBlocks, K::GatherBlocks,
     "the 32-byte blocks of x at indices"},
    {"vtranspose", "VTRANSPOSE", {P::X, P::OutY, P::SwapAxes}, kAny, S::Tile16x16, D::Same, C::Transpose, K::Transpose,
     "256 elements transposed as 16 by 16, or with swap_axes any matrix"},
    {"vadd", "VADD", {P::X, P::Y, P::OutZ}, kNumber, S::Broadcast, D::Same, C::Binary, K::Add,
     "x + y"},
    {"vsub", "VSUB", {P::X, P::Y, P::OutZ}, kNumber, S::Broadcast, D::Same, C::Binary, K::Sub,
     "x - y"},
    {"vmul", "VMUL", {P::X, P::Y, P::OutZ}, kMovable | kLong, S::Broadcast, D::Same, C::Binary, K::Mul,
     "x * y"},
    {"vmax", "VMAX", {P::X, P::Y, P::OutZ}, kNumber, S::Broadcast, D::Same, C::Binary, K::Max,
     "max(x, y)"},
    {"vmin", "VMIN", {P::X, P::Y, P::OutZ}, kNumber, S::Broadcast, D::Same, C::Binary, K::Min,
     "min(x, y)"},
    {"vaddrelu", "VADDRELU", {P::X, P::Y, P::OutZ}, kFloat | kInt16 | kLong, S::Broadcast, D::Same, C::Binary, K::AddRelu,
     "max(x + y, 0)"},
    {"vsubrelu", "VSUBRELU", {P::X, P::Y, P::OutZ}, kFloat | kInt16 | kLong, S::Broadcast, D::Same, C::Binary, K::SubRelu,
     "max(x - y, 0)"},
    {"vcmpv", "VCMPV", {P::X, P::Y, P::OutZ, P::Mode, P::Packed}, kNumber, S::Broadcast, D::Same, C::Binary, K::Compare,
     "1 where x compares true with y, else 0"},
    {"vsel", "VSEL", {P::X, P::Y, P::OutZ, P::Mask, P::Packed}, kNumber, S::Broadcast, D::Same, C::Binary, K::Select,
     "x where mask is not 0, else y"},
    {"vdiv", "VDIV", {P::X, P::Y, P::OutZ}, kMovable | kLong, S::Broadcast, D::Same, C::Divide, K::Div,
     "x / y; integers round toward zero"},
    {"vmadd", "VMADD", {P::X, P::Y, P::OutZ}, kFloat | kLong, S::Broadcast, D::Same, C::MultiplyAdd, K::Madd,
     "x * z + y"},
    {"vmaddrelu", "VMADDRELU", {P::X, P::Y, P::OutZ}, kFloat | kLong, S::Broadcast, D::Same, C::MultiplyAdd, K::MaddRelu,
     "max(x * z + y, 0)"},
    {"vand", "VAND", {P::X, P::Y, P::OutZ}, kInteger, S::Broadcast, D::Same, C::Binary, K::And,
     "bitwise and"},
    {"vor", "VOR", {P::X, P::Y, P::OutZ}, kInteger, S::Broadcast, D::Same, C::Binary, K::Or,
     "bitwise or"},
    {"vaddreluconv", "VADDRELUCONV", {P::X, P::Y, P::OutZ}, kFloat | kInt16, S::Broadcast, D::Narrow, C::Binary, K::AddRelu,
     "max(x + y, 0), as FP16 from FP32, otherwise as INT8"},
    {"vsubreluconv", "VSUBRELUCONV", {P::X, P::Y, P::OutZ}, kFloat | kInt16, S::Broadcast, D::Narrow, C::Binary, K::SubRelu,
     "max(x - y, 0), as FP16 from FP32, otherwise as INT8"},
    {"vmla", "VMLA", {P::X, P::Y, P::OutZ, P::IfMix}, kFloat | kLong, S::Broadcast, D::Mix, C::MultiplyAdd, K::Mla,
     "x * y + z"},
    {"vmulconv", "VMULCONV", {P::X, P::Y, P::OutZ, P::OutDType}, kHalf, S::Broadcast, D::GivenByte, C::Binary, K::Mul,
     "x * y, as INT8 or UINT8"},
    {"vmrgsort", "VMRGSORT", {P::X, P::Y, P::OutZ, P::Packed}, kFloat, S::Same, D::Same, C::MergeSort, K::MergeSort,
     "merges sorted runs of (score, index) pairs; y holds their lengths"},
    {"vbitsort", "VBITSORT", {P::X, P::Y, P::OutZ, P::Packed}, kAny, S::Doubled, D::Same, C::Sort, K::Sort,
     "(score, index) pairs from x and y, sorted downward in groups of 32"},
    {"vadds", "VADDS", {P::X, P::ScalarY, P::OutZ}, kFloat | kBytes | kSigned | kLong, S::Same, D::Same, C::Unary, K::Add,
     "x + y for a scalar y"},
    {"vmuls", "VMULS", {P::X, P::ScalarY, P::OutZ}, kFloat | kSigned | kLong, S::Same, D::Same, C::Unary, K::Mul,
     "x * y for a scalar y"},
    {"vmaxs", "VMAXS", {P::X, P::ScalarY, P::OutZ}, kFloat | kBytes | kSigned | kLong, S::Same, D::Same, C::Unary, K::Max,
     "max(x, y) for a scalar y"},
    {"vmins", "VMINS", {P::X, P::ScalarY, P::OutZ}, kFloat | kBytes | kSigned | kLong, S::Same, D::Same, C::Unary, K::Min,
     "min(x, y) for a scalar y"},
    {"vlrelu", "VLRELU", {P::X, P::ScalarY, P::OutZ}, kFloat, S::Same, D::Same, C::Unary, K::LeakyRelu,
     "x where positive, else x * y for a scalar y"},
    {"vcmpvs", "VCMPVS", {P::X, P::ScalarY, P::OutZ, P::Mode, P::Packed}, kNumber, S::Same, D::Same, C::Unary, K::Compare,
     "1 where x compares true with the scalar y, else 0"},
    {"vaxpy", "VAXPY", {P::X, P::ScalarY, P::OutZ, P::IfMix}, kFloat | kLong, S::Same, D::Mix, C::Axpy, K::Mla,
     "x * y + z for a scalar y"},
    {"vreduce", "VREDUCE", {P::X, P::ScalarY, P::OutZ, P::ReserveNum}, kMovable | kBytes, S::Reserve, D::Same, C::Compact, K::Compact,
     "the first reserve_num elements of x that the bit mask y keeps"},
    {"vreducev2", "VREDUCEV2", {P::X, P::ScalarY, P::OutZ, P::ReserveNum}, kMovable | kBytes, S::Reserve, D::Same, C::CompactV2, K::Compact,
     "the first reserve_num elements of x that the bit mask y keeps"},
    {"vconv", "VCONV", {P::X, P::OutY, P::OutDType, P::RoundMode}, kConvertible, S::Same, D::Convert, C::Convert, K::Copy,
     "x as dtype"},
    {"vconv_deq", "VCONVDEQ", {P::X, P::OutY, P::OutDType, P::Scale}, kSigned, S::Same, D::Dequant, C::Convert, K::Dequant,
     "x * scale as dtype, for one scale"},
    {"vconv_vdeq", "VCONVVDEQ", {P::X, P::OutY, P::OutDType, P::Scale}, kInt16, S::Same, D::Dequant, C::VectorDequant, K::Dequant,
     "x * scale as dtype, for a tensor of scales"},
    {"vector_dup", "VECTORDUP", {P::ScalarX, P::OutY, P::FillShape}, kFillable, S::Fill, D::Same, C::Unary, K::Fill,
     "fill_shape filled with the scalar x"},
    {"vbrcb", "VBRCB", {P::X, P::OutY, P::BroadcastNum}, kNumber, S::Repeat, D::Same, C::Unary, K::Repeat,
     "each element repeated broadcast_num times"},
    {"vcadd", "VCADD", {P::X, P::OutY, P::ReduceNum}, kMovable, S::Reduce, D::Same, C::RowSum, K::ReduceSum,
     "the sum of each reduce_num elements of a row; 16-bit integers give 32 bits"},
    {"vcmax", "VCMAX", {P::X, P::OutY, P::ReduceNum, P::WithIndex}, kMovable, S::Reduce, D::Same, C::RowExtreme, K::ReduceMax,
     "the largest of each reduce_num elements of a row"},
    {"vcmin", "VCMIN", {P::X, P::OutY, P::ReduceNum, P::WithIndex}, kMovable, S::Reduce, D::Same, C::RowExtreme, K::ReduceMin,
     "the least of each reduce_num elements of a row"},
    {"vcgadd", "VCGADD", {P::X, P::OutY, P::ReduceNum}, kFloat, S::Reduce, D::Same, C::BlockReduce, K::ReduceSum,
     "as vcadd, on the unit for 32-byte blocks"},
    {"vcgmax", "VCGMAX", {P::X, P::OutY, P::ReduceNum}, kFloat, S::Reduce, D::Same, C::BlockReduce, K::ReduceMax,
     "as vcmax, on the unit for 32-byte blocks"},
    {"vcgmin", "VCGMIN", {P::X, P::OutY, P::ReduceNum}, kFloat, S::Reduce, D::Same, C::BlockReduce, K::ReduceMin,
     "as vcmin, on the unit for 32-byte blocks"},
    {"vcpadd", "VCPADD", {P::X, P::OutY, P::ReduceNum}, kFloat, S::Reduce, D::Same, C::Unary, K::ReduceSum,
     "as vcadd, on the unit for pairs"},
    {"rv_vadd", "RV_VADD", {P::X, P::Y, P::OutZ}, kAny, S::Broadcast, D::Same, C::Register, K::Add,
     "x + y in registers"},
    {"rv_vsub", "RV_VSUB", {P::X, P::Y, P::OutZ}, kAny, S::Broadcast, D::Same, C::Register, K::Sub,
     "x - y in registers"},
    {"rv_vmax", "RV_VMAX", {P::X, P::Y, P::OutZ}, kAny, S::Broadcast, D::Same, C::Register, K::Max,
     "max(x, y) in registers"},
    {"rv_vmin", "RV_VMIN", {P::X, P::Y, P::OutZ}, kAny, S::Broadcast, D::Same, C::Register, K::Min,
     "min(x, y) in registers"},
    {"rv_vabsdif", "RV_VABSDIF", {P::X, P::Y, P::OutZ}, kAny, S::Broadcast, D::Same, C::Register, K::AbsDiff,
     "abs(x - y) in registers"},
    {"rv_vadds", "RV_VADDS", {P::X, P::Y, P::OutZ}, kAny, S::Broadcast, D::Same, C::Register, K::Add,
     "x + y in registers, for a y of one element"},
    {"rv_vexpdif", "RV_VEXPDIF", {P::X, P::Y, P::OutZ}, {FP16, FP32}, S::Broadcast, D::Wide, C::Register, K::ExpDiff,
     "exp(x - y) in registers, as FP32"},
    {"rv_vdup", "RV_VDUP", {P::ScalarX, P::OutY, P::FillShape}, kFillable, S::Fill, D::Same, C::Register, K::Fill,
     "registers of fill_shape filled with the scalar x"},
    {"rv_vgather", "RV_VGATHER", {P::X, P::OutY, P::Indices}, kMovable, S::Same, D::Same, C::Register, K::Gather,
     "the elements of x in UB at indices, into registers"},
    {"img2col", "IMG2COL", {P::X, P::OutY, P::WindowSize, P::Stride, P::Dilation, P::Padding, P::PadValue, P::Start, P::Size}, kAny, S::Windows, D::Same, C::Cube, K::Img2Col,
     "the windows of an image in L1, as the rows of a matrix in L0A"},
});
// clang-format on

}  // namespace

bool Opcode::takes(Param param) const { return std::ranges::find(params, param) != params.end(); }

bool Opcode::only_moves() const {
  constexpr std::array kMoves{K::Copy,         K::Fill,    K::Repeat,    K::Gather,
                              K::GatherBlocks, K::Compact, K::Transpose, K::Img2Col};
  return std::ranges::find(kMoves, kernel) != kMoves.end();
}

std::span<const Opcode> opcode_table() { return kTable; }

const Opcode& find_opcode(std::string_view name) {
  const auto* found = std::ranges::find(kTable, name, &Opcode::name);
  if (found == kTable.end()) fail(ErrorKind::Usage, "unknown instruction '", name, "'");
  return *found;
}

std::string_view name_of(Param param) {
  // clang-format off
  static constexpr auto kNames = std::to_array<std::string_view>({
      "", "x", "x", "y", "y", "y", "z", "b", "is_inited", "if_mix", "dtype", "fill_shape",
      "reserve_num", "broadcast_num", "reduce_num", "window",
      "accumulate", "hf32", "unit_flag", "shift", "mode", "round_mode", "scale", "other", "mask",
      "indices", "packed", "with_index", "in_bytes", "swap_axes", "stride", "dilation", "padding",
      "pad_value", "start", "size"});
  // clang-format on
  static_assert(kNames.size() == index_of(Param::Size) + 1);
  return kNames[index_of(param)];
}

std::string_view name_of(CostFamily family) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"unary",        "binary",     "exponential",    "divide",   "axpy",
       "multiply_add", "convert",    "vector_dequant", "row_sum",  "row_extreme",
       "block_reduce", "gather",     "gather_blocks",  "compact",  "compact_v2",
       "sort",         "merge_sort", "transpose",      "register", "cube"});
  return kNames[index_of(family)];
}

DTypeSet conversions_from(DType dtype) {
  switch (dtype) {
    case FP16: return {BF16, FP32, INT4, INT8, UINT8, INT16, INT32, HIF8};
    case BF16: return {FP16, FP32, INT32, FP4_E2M1, FP4_E1M2};
    case FP32: return {FP16, BF16, FP32, INT16, INT32, INT64, FP8_E4M3, FP8_E5M2, HIF8};
    case INT4: return {FP16, BF16, INT16};
    case INT8: return {FP16, INT16, INT32};
    case UINT8: return {FP16, UINT16, UINT32};
    case INT16: return {FP16, FP32, INT4, UINT8, INT32, UINT32};
    case UINT16: return {UINT8, UINT32};
    case INT32: return {FP32, UINT8, INT16, UINT16, INT64};
    case UINT32: return {UINT8, INT16, UINT16};
    case INT64: return {FP32, INT32};
    case FP8_E4M3:
    case FP8_E5M2: return {FP32};
    case HIF8: return {FP16, FP32};
    case FP4_E2M1:
    case FP4_E1M2: return {BF16};
    default: return {};
  }
}

}  // namespace tilecast
