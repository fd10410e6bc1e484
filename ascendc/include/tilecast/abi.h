// What a compiled kernel and tilecast's runtime share. They may come from different compilers, so
// this holds only plain structs and function pointers.
#pragma once

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(*-avoid-c-arrays)
namespace tilecast::abi {

// Each enum has the order of its namesake in isa/.
enum class Memory : std::uint8_t { GM, UB, L1, L0A, L0B, L0C, FB, BT };
inline constexpr std::size_t kMemoryCount = 8;
enum class DType : std::uint8_t {
  Unset,
  FP16,
  BF16,
  FP32,
  INT4,
  INT8,
  INT16,
  INT32,
  INT64,
  UINT8,
  UINT16,
  UINT32,
  UINT64,
  BOOL
};
enum class Format : std::uint8_t { Unset, ND, NZ, NCHW, NHWC, NC1HWC0 };
enum class Comparison : std::uint8_t { Unset, LT, GT, EQ, LE, GE, NE };
enum class Rounding : std::uint8_t { Unset, Rint, Floor, Ceil, Round, Trunc, Odd };
enum class Atomic : std::uint8_t { None, Add, Max, Min };

enum class Pipe : std::uint8_t { S, MTE2, MTE1, M, FIX, V, MTE3, All };

// Index i lies i * stride elements on. An axis that is cut into fractals or blocks of `inner`
// elements has it at (i / inner) * stride + (i % inner) * inner_stride.
struct Axis {
  std::int64_t count = 0;
  std::int64_t stride = 0;
  std::int32_t inner = 0;
  std::int32_t inner_stride = 0;
};

inline constexpr int kMostAxes = 5;

// One operand, as elements in row-major order of its axes. With no axes, it is absent.
struct View {
  std::uint8_t* address = nullptr;
  const std::uint8_t* buffer_end = nullptr;  // of the queue's or TBuf's buffer, where known
  Memory memory = Memory::GM;
  DType dtype = DType::Unset;
  Format format = Format::ND;
  std::uint8_t rank = 0;
  // It lies in a register or on the stack. `memory` is only what the instruction's rules expect.
  bool is_immediate = false;
  bool clears_padding = false;  // writing it first zeroes its ragged fractals
  bool bypasses_l2 = false;     // then so does its whole allocation
  std::uint8_t unused = 0;
  Axis axes[kMostAxes];
};

// As isa/form.h's Attributes.
struct Options {
  std::int64_t count = 0;
  DType dtype = DType::Unset;
  Comparison comparison = Comparison::Unset;
  Rounding rounding = Rounding::Unset;
  Atomic atomic = Atomic::None;
  bool has_scalar = false;
  bool has_shift = false;
  bool mix = false;
  bool accumulate = true;
  bool hf32 = false;
  bool unit_flag = false;
  bool relu = false;
  bool packed = false;
  bool with_index = false;
  bool has_pad = false;
  bool transposed = false;
  std::uint8_t variant = 0;
  std::uint8_t window[10] = {};  // size, stride, dilation; top, bottom, left and right padding
  std::uint8_t unused[6] = {};
};

// Options::variant of a vector instruction on [repeats, lanes] or [repeats, blocks, elements].
inline constexpr std::uint8_t kGoesByRepeats = 4;

// An instruction that the opcode table cannot say exactly is timed as the nearest one that it can,
// and computed in several steps that take no time.
enum class Part : std::uint8_t { Both, TimeOnly, ValuesOnly };

struct Call {
  const char* name = nullptr;  // a literal: of the opcode table, "load", "get_value" or "set_value"
  View x, y, extra, out;       // as in the DSL. For vector_dup, the shape is that of `out`
  Options options;
  double scalar = 0;
  // If not 0, an element of `out` is written only if bit (its index % lanes) of the mask is set.
  std::int32_t lanes = 0;
  Part part = Part::Both;
  std::uint64_t lane_mask[2] = {};
};

enum class KernelKind : std::uint8_t { Vector, Cube, MixedOneToOne, MixedOneToTwo };

// The core that is running.
struct Core {
  std::int64_t block = 0;  // of the launch; a mixed kernel's three cores have the same
  std::int64_t blocks = 0;
  std::int32_t sub_block = 0;
  std::int32_t sub_blocks = 1;
  std::int32_t slot = 0;   // below kMostCores, and different for cores that run side by side
  std::uint64_t turn = 0;  // different for each block of each launch
  KernelKind kind = KernelKind::Vector;
  std::uint8_t* memories[kMemoryCount] = {};
};
inline constexpr int kMostCores = 256;
inline constexpr std::size_t kSharedBytes = std::size_t{16} << 20U;

// The source is compiled once for each kind of core. A thunk has the same name in both images.
struct Launch {
  const char* kernel = nullptr;
  const char* thunk = nullptr;
  const void* arguments = nullptr;
  KernelKind kind = KernelKind::Vector;
  std::int64_t blocks = 0;
};

enum class Mark : std::uint8_t { Point, Start, End };

struct Runtime {
  const Core* core = nullptr;  // null on the host
  bool computes_values = true;
  std::int64_t capacity_bytes[kMemoryCount] = {};  // of GM: L2's size
  std::int64_t cube_cores = 0;
  std::int64_t vector_cores = 0;
  double freq_mhz = 0;
  const char* chip_name = nullptr;
  // kSharedBytes that all cores of a launch see, in both images. They start out as zeros.
  std::uint8_t* shared = nullptr;

  void (*run)(const Call&) = nullptr;
  // `peer` is -1, the number of another core of this kind, or -2 less that of one of the other
  // kind.
  void (*flag)(bool is_set, Pipe source, Pipe target, int id, int peer) = nullptr;
  void (*barrier)(Pipe) = nullptr;
  void (*cross_core_flag)(bool is_set, int mode, Pipe, int id) = nullptr;
  void (*sync_all)(bool joins_both_kinds) = nullptr;
  void (*scalar)(std::int64_t cycles) = nullptr;
  // Lets other cores run, in a loop that waits for them. Ends the run if they all wait too.
  void (*yield)() = nullptr;

  void (*launch)(const Launch&) = nullptr;
  void* (*allocate)(std::size_t size_bytes) = nullptr;  // GM
  void (*release)(void*) = nullptr;
  // The bytes from there to the end of its allocation; -1 outside GM.
  std::int64_t (*bytes_left)(const void*) = nullptr;

  // These name the user's line. A fault ends the run.
  void (*fault)(const char* message) = nullptr;
  void (*finding)(const char* kind, const char* message, bool is_certain) = nullptr;
  void (*mark)(Mark, std::uint64_t id, const char* message, const char* domain) = nullptr;

  // For cores that signal through words of GM, whose values the caller polls with `yield`. `await`
  // holds this core's scalar pipe until each other core's latest `post` of the key so far.
  void (*post)(const void* key) = nullptr;
  void (*await)(const void* key) = nullptr;

  // These tell advice what InitBuffer cuts from a memory, and when each part is taken and freed.
  int (*add_cut)(Memory, std::int64_t first_byte, std::int64_t part_bytes, int parts) = nullptr;
  void (*add_turn)(int cut, int part, bool is_freed) = nullptr;
  // A fault that a sweep counts against that memory's capacity.
  void (*overflow)(Memory, const char* message) = nullptr;
};

using Thunk = void (*)(const void* arguments);
// Each image has these two.
using Attach = void (*)(const Runtime*);
using FindThunk = Thunk (*)(const char* name);

}  // namespace tilecast::abi
// NOLINTEND(*-avoid-c-arrays)
