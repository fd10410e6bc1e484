// What the launch brackets and __global__ are rewritten to. Every source gets this first.
#pragma once

#include <cstring>
#include <typeinfo>

#include "base.h"

#define KERNEL_TASK_TYPE(key, type) TILECAST_TASK_TYPE_IF((TILING_KEY_IS(key)), type)

namespace tilecast {

// On the host, a kernel only says what it is, and returns.
struct KernelFacts {
  const char* name = nullptr;
  abi::KernelKind kind = abi::KernelKind::Vector;
};
inline KernelFacts described;

inline bool describes_itself(const char* name, abi::KernelKind kind) {
  if (runtime->core) return false;
  described = {name, kind};
  return true;
}

struct KnownThunk {
  KnownThunk(const char* own_name, abi::Thunk own_thunk)
      : name(own_name), thunk(own_thunk), next(first) {
    first = this;
  }

  const char* name;
  abi::Thunk thunk;
  const KnownThunk* next;
  static inline const KnownThunk* first = nullptr;
};

// `Body` is a lambda that holds the arguments. It has the same layout and name in both images.
template <typename Body>
struct ThunkOf {
  static void run(const void* body) { (*static_cast<const Body*>(body))(); }
  static inline const KnownThunk known{typeid(Body).name(), run};
};

template <typename Body>
void launch_body(std::int64_t blocks, const Body& body) {
  described = {};
  body();
  if (!described.name) fault("the launch brackets need a function that is marked __global__");
  runtime->launch({described.name, ThunkOf<Body>::known.name, &body, described.kind, blocks});
}

// `kernel<<<blocks, ...>>>(arguments)` becomes `launch<FILE>(CALL, blocks, ...)(arguments)`.
// `File` keeps the thunks of static functions apart, where two files use the same name.
template <unsigned File = 0, typename Kernel, typename... Rest>
auto launch(Kernel kernel, std::int64_t blocks, const Rest&...) {
  return [=](auto... arguments) { launch_body(blocks, [=]() { kernel(arguments...); }); };
}

}  // namespace tilecast

#pragma GCC visibility push(default)
extern "C" {
[[gnu::used]] inline void tilecast_attach(const tilecast::abi::Runtime* runtime) {
  tilecast::runtime = runtime;
}

[[gnu::used]] inline tilecast::abi::Thunk tilecast_find_thunk(const char* name) {
  for (const auto* known = tilecast::KnownThunk::first; known; known = known->next) {
    if (std::strcmp(known->name, name) == 0) return known->thunk;
  }
  return nullptr;
}
}
#pragma GCC visibility pop
