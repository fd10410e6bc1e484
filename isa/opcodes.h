// The opcode table. Bindings, checks, costs, values, type stubs and the docs all read it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "isa/names.h"

namespace tilecast {

// The arguments that instructions take, each under its Python name (see name_of).
enum class Param : std::uint8_t {
  None,
  X,
  ScalarX,  // x: a number or a tensor
  Y,
  ScalarY,  // y: a number or a tensor; anything else is ignored
  OutY,
  OutZ,
  Bias,  // mmad's b
  IsInited,
  IfMix,
  OutDType,
  FillShape,
  ReserveNum,
  BroadcastNum,
  ReduceNum,
  WindowSize,
  // Keyword-only from here on.
  Accumulate,
  Hf32,
  UnitFlag,
  Shift,
  Mode,
  RoundMode,
  Scale,
  Other,
  Mask,
  Indices,
  Packed,
  WithIndex,
  InBytes,
  SwapAxes,
  Stride,
  Dilation,
  Padding,
  PadValue,
  Start,
  Size,
};

enum class ShapeRule : std::uint8_t {
  Matmul,
  Same,       // x's shape; y, if any, is not matched against it
  Broadcast,  // x against y
  Tile16x16,
  Doubled,
  Reserve,
  Fill,
  Repeat,
  Reduce,
  Windows,
};

enum class DTypeRule : std::uint8_t {
  Same,
  Narrow,    // FP16 from FP32, otherwise INT8
  Mix,       // FP32 with if_mix
  Wide,      // FP32
  Convert,   // the given dtype, from vconv's pairs
  Dequant,   // the given dtype: INT8 from INT16, FP16 from INT32
  GivenByte  // the given dtype: INT8 or UINT8
};

// Instructions of a family share one rate in the chip file.
enum class CostFamily : std::uint8_t {
  Unary,
  Binary,
  Exponential,
  Divide,
  Axpy,
  MultiplyAdd,
  Convert,
  VectorDequant,
  RowSum,
  RowExtreme,
  BlockReduce,
  Gather,
  GatherBlocks,
  Compact,
  CompactV2,
  Sort,
  MergeSort,
  Transpose,
  Register,
  Cube,  // rated in the chip's cube section; keep it last
};
inline constexpr std::size_t kVectorFamilyCount = index_of(CostFamily::Cube);

enum class Kernel : std::uint8_t {
  Matmul,
  Abs,
  Reciprocal,
  Rsqrt,
  Exp,
  Ln,
  Sqrt,
  Relu,
  Not,
  Copy,
  ShiftLeft,
  ShiftRight,
  Gather,
  GatherBlocks,
  Transpose,
  Add,
  Sub,
  Mul,
  Div,
  Max,
  Min,
  AbsDiff,
  AddRelu,
  SubRelu,
  And,
  Or,
  Compare,
  Select,
  Madd,
  MaddRelu,
  Mla,
  LeakyRelu,
  Sort,
  MergeSort,
  Compact,
  Dequant,
  Fill,
  Repeat,
  ReduceSum,
  ReduceMax,
  ReduceMin,
  ExpDiff,
  Img2Col,
};

inline constexpr std::size_t kMostParams = 9;

// Of a packed pair: the score, and at byte 4 its UINT32 index.
inline constexpr std::int64_t kSortPairBytes = 8;
// Attributes::variant of a gather whose indices count bytes.
inline constexpr std::uint8_t kIndicesInBytes = 1;

struct Opcode {
  std::string_view name;         // in Python
  std::string_view report_name;  // in the CSVs and the trace
  std::array<Param, kMostParams> params;
  DTypeSet x_dtypes;  // empty: any
  ShapeRule shape_rule;
  DTypeRule dtype_rule;
  CostFamily family;
  Kernel kernel;
  std::string_view summary;

  [[nodiscard]] bool takes(Param param) const;
  // It does no arithmetic, so it takes dtypes that the chip cannot compute in.
  [[nodiscard]] bool only_moves() const;
  [[nodiscard]] bool reads_output() const {
    return kernel == Kernel::Madd || kernel == Kernel::MaddRelu || kernel == Kernel::Mla;
  }
};

std::span<const Opcode> opcode_table();
const Opcode& find_opcode(std::string_view name);

std::string_view name_of(Param param);
std::string_view name_of(CostFamily family);  // its key in chip files
constexpr bool is_keyword_only(Param param) { return param >= Param::Accumulate; }
constexpr bool is_optional(Param param) {
  return is_keyword_only(param) || param == Param::IsInited || param == Param::IfMix;
}

// What vconv can make from a dtype.
DTypeSet conversions_from(DType dtype);

}  // namespace tilecast
