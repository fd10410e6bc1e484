// A form is everything that repeats between instructions: the operation, its operands' types and
// its attributes. Checks, costs and report text are worked out once a form, not once a call.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "isa/opcodes.h"
#include "isa/tensor_type.h"

namespace tilecast {

enum class Kind : std::uint8_t {
  Transfer,
  Compute,
  Custom,
  Scalar,
  // The kinds below are left out of the CSVs.
  SetFlag,
  WaitFlag,
  PipeBarrier,
  CoreBarrier,  // all pipes of one core
  NextBlock,    // the core drains, then starts another block
  SyncAll,
};
constexpr bool does_work(Kind kind) { return kind <= Kind::Scalar; }
constexpr bool is_flag(Kind kind) { return kind == Kind::SetFlag || kind == Kind::WaitFlag; }

enum class Comparison : std::uint8_t { Unset, LT, GT, EQ, LE, GE, NE };
enum class Rounding : std::uint8_t { Unset, Rint, Floor, Ceil, Round, Trunc, Odd };

enum class Atomic : std::uint8_t { None, Add, Max, Min };
// How a FixPipe shares its result between two vector cores.
enum class Split : std::uint8_t { None, Rows, Columns };

// Of the convolution load, each as height and width.
struct Window {
  std::array<std::uint8_t, 2> size{};
  std::array<std::uint8_t, 2> stride{};
  std::array<std::uint8_t, 2> dilation{};
  std::array<std::uint8_t, 4> padding{};  // top, bottom, left, right
};

// Compared and hashed as bytes, so it has no padding.
struct Attributes {
  double scalar = 0;  // the scalar operand or scale, when has_scalar
  // repeat, shift, reserve_num, broadcast_num, reduce_num, event id or cycles
  std::int64_t count = 0;
  float hit_ratio = -1;  // negative: the L2 model decides
  DType dtype = DType::Unset;
  Comparison comparison = Comparison::Unset;
  Rounding rounding = Rounding::Unset;
  bool has_scalar = false;
  bool has_shift = false;
  bool mix = false;
  bool accumulate = true;
  bool hf32 = false;
  bool unit_flag = false;
  Atomic atomic = Atomic::None;
  bool relu = false;
  bool into_view = false;  // the output is a slice, so its type cannot change
  bool packed = false;  // masks of one bit an element, sort pairs of 8 bytes, rows without padding
  bool with_index = false;  // a reduction also says where its value was
  bool has_pad = false;     // `scalar` fills what a copy leaves of each row
  Split split = Split::None;
  std::uint8_t variant = 0;  // means what the opcode says
  bool transposed = false;
  Window window;

  [[nodiscard]] bool is_atomic() const { return atomic != Atomic::None; }
};
static_assert(sizeof(Attributes) == 48);

// Extra is mmad's bias in BT, or the tensor given as scale, other, mask or indices.
enum class Role : std::uint8_t { X, Y, Extra, Out };

enum class Use : std::uint8_t {
  Read,
  Peek,  // a read that does not insist on a writer
  Write,
  Update,  // Peek, then Write
  Atomic,  // an Update that commutes with its like
};
constexpr bool writes(Use use) { return use >= Use::Write; }

using TypeId = std::uint32_t;

// Inputs are already broadcast and the output is cut to the part written, so an elementwise
// instruction walks all its operands in row-major order and meets equally many elements.
// mmad's x and y are [m, k] and [k, n] in that order, even when they were given as fractals.
struct Operand {
  TensorType type;
  Role role = Role::X;
  Use use = Use::Read;
  TypeId type_id = 0;
};

struct MatmulShape {
  std::int64_t m = 0, k = 0, n = 0;
};

// One end of a flag, or both. Cores are indices into Program::cores.
struct FlagRoute {
  Pipe source = Pipe::S;
  Pipe target = Pipe::S;
  bool crosses_cores = false;
  std::int8_t mode = -1;  // Ascend C's, for a flag that names a group of cores and no peer
  std::uint16_t peer_core = 0;
};

// Which kind of core can run an instruction, as bits.
enum Side : std::uint8_t { kEitherSide = 0, kCubeSide = 1, kVectorSide = 2 };

struct Form {
  Kind kind = Kind::Compute;
  Pipe pipe = Pipe::S;
  Side side = kEitherSide;
  bool is_empty = false;         // no elements: nothing is recorded
  bool converts_format = false;  // transfers only
  // Its operands lie at real addresses, and their type ids give their real bytes.
  bool is_laid_out = false;
  const Opcode* opcode = nullptr;
  std::vector<Operand> operands;  // inputs first
  Attributes attributes;
  TensorType result;  // the output tensor after the call
  TypeId result_id = 0;
  MatmulShape matmul;
  FlagRoute route;
  std::int64_t size_bytes = 0;  // transfers only
  std::int64_t ops = 0;         // computation only
  std::string name;

  [[nodiscard]] const Operand* find(Role role) const {
    for (const Operand& operand : operands) {
      if (operand.role == role) return &operand;
    }
    return nullptr;
  }
  [[nodiscard]] const TensorType& source() const { return operands.front().type; }
  [[nodiscard]] const TensorType& target() const { return operands.back().type; }
  [[nodiscard]] bool is_matmul() const { return opcode && opcode->kernel == Kernel::Matmul; }
  [[nodiscard]] bool touches_gm() const {
    return kind == Kind::Transfer &&
           (source().memory == Memory::GM || target().memory == Memory::GM);
  }
};

}  // namespace tilecast
