// The keywords of Ascend C, and the way to the runtime. Every source gets this first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <type_traits>

#include "abi.h"

// __global__, __vector__, __cube__, __mix__ and the launch brackets are rewritten before compiling.
#define __aicore__
#define __host__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __forceinline__ inline
#define __inout_pipe__(...)
#define __in_pipe__(...)
#define __out_pipe__(...)
#define GM_ADDR uint8_t*

namespace tilecast {

// So that a table of the supported names can be made from the code, all that is not a name of
// Ascend C stands in this namespace.
inline const abi::Runtime* runtime = nullptr;

#ifdef __DAV_C220_CUBE__
inline constexpr bool kIsCube = true;
#else
inline constexpr bool kIsCube = false;
#endif

// A text from printf's format.
struct Message {
  template <typename... Values>
  explicit Message(const char* format, Values... values) {
    std::snprintf(text, sizeof text, format, values..., 0);
  }

  char text[512];
};

// These two name the user's line, and take printf's format. A fault ends the run.
template <typename... Values>
[[noreturn, gnu::cold, gnu::noinline]] void fault(const char* format, Values... values) {
  runtime->fault(Message(format, values...).text);
  __builtin_unreachable();
}
template <typename... Values>
[[gnu::cold]] void finding(const char* kind, bool is_certain, const char* format,
                           Values... values) {
  runtime->finding(kind, Message(format, values...).text, is_certain);
}

// For a form of a call that we lack. It must never be a silent no-op.
[[noreturn]] inline void unsupported(const char* what) {
  fault("tilecast does not support %s", what);
}

// For a call that goes on, but not as on the chip. `Once` is a lambda's type, one for each note.
template <typename Once>
void note_once(Once text) {
  static bool is_said = false;
  if (!is_said) std::fprintf(stderr, "tilecast: note: %s\n", text());
  is_said = true;
}

inline const abi::Core& core() {
  if (!runtime->core) fault("this must stand in a kernel, not in the host's code");
  return *runtime->core;
}

// State that each block has for itself, such as a register. It starts out as `State{}`.
template <typename State>
State& core_local() {
  static State states[abi::kMostCores];
  static std::uint64_t turns[abi::kMostCores];
  const abi::Core& own = core();
  if (turns[own.slot] != own.turn) {
    turns[own.slot] = own.turn;
    states[own.slot] = State{};
  }
  return states[own.slot];
}

constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t step) {
  return (value + step - 1) / step;
}
constexpr std::int64_t round_up(std::int64_t value, std::int64_t step) {
  return ceil_div(value, step) * step;
}

inline constexpr std::int64_t kBlockBytes = 32;

}  // namespace tilecast
