// What the launch brackets and __global__ are rewritten to. Every source gets this first.
#pragma once

#include <cstring>
#include <typeinfo>
#include <utility>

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

// What a __BLOCK_LOCAL__ variable is rewritten to.
template <typename T>
class BlockLocal {
 public:
  BlockLocal(const T& first = {}) : first_(first) {}

  operator T&() {
    const abi::Core& own = core();
    if (std::exchange(turns_[own.slot], own.turn) != own.turn) values_[own.slot] = first_;
    return values_[own.slot];
  }
  void operator=(const BlockLocal&) = delete;

 private:
  T first_;
  T values_[abi::kMostCores];
  std::uint64_t turns_[abi::kMostCores] = {};
};
template <typename T>
T& of_this_block(BlockLocal<T>& variable) {
  return variable;
}
// Another variable may have the same name.
template <typename T>
T&& of_this_block(T&& other) {
  return static_cast<T&&>(other);
}

// The kernel's side of ACLRT_LAUNCH_KERNEL; see launch_by_name.h.
struct UntypedArgument {
  bool is_number = false;
  const void* address = nullptr;
  long double number = 0;  // it holds any integer of 64 bits
};

struct LaunchByName {
  const char* name;
  std::int64_t blocks;
  const UntypedArgument* arguments;
  std::size_t count;

  template <auto Kernel, typename... Parameters>
  void run(void (*)(Parameters...)) const {
    if (count != sizeof...(Parameters))
      fault("%s takes %zu arguments, but %zu were given", name, sizeof...(Parameters), count);
    run_with<Kernel, std::decay_t<Parameters>...>(std::index_sequence_for<Parameters...>());
  }

 private:
  template <auto Kernel, typename... Parameters, std::size_t... Places>
  void run_with(std::index_sequence<Places...>) const {
    launch([](auto... given) { Kernel(given...); }, blocks)(typed<Parameters>(Places)...);
  }

  template <typename T>
  T typed(std::size_t place) const {
    const UntypedArgument& given = arguments[place];
    if constexpr (std::is_pointer_v<T>) {
      if (given.number != 0) fault("%s: argument %zu must be a pointer", name, place + 1);
      return (T)given.address;
    } else if constexpr (std::is_class_v<T> && !std::is_convertible_v<T, float>) {
      if (!given.address) fault("%s: argument %zu must point to a struct", name, place + 1);
      return *static_cast<const T*>(given.address);
    } else {
      if (!given.is_number) fault("%s: argument %zu must be a number", name, place + 1);
      if constexpr (std::is_enum_v<T>)
        return T(static_cast<std::int64_t>(given.number));
      else
        return static_cast<T>(given.number);
    }
  }
};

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
