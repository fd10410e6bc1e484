// GET_TILING_DATA, and what else the build of an operator supplies.
#pragma once

#include <cstring>

#include "operator_names.h"
#include "tensor.h"

namespace tilecast {

// Tells a launch from Python that the source reads this struct. See from_python.h.
#ifdef TILECAST_FROM_PYTHON
template <typename Tiling>
void note_tiling() {
  static_cast<void>(&KnownTiling<Tiling>::known);
}
#else
template <typename Tiling>
void note_tiling() {}
#endif

// A part of a tiling, as a copy. It costs one scalar read of GM, whatever its size.
template <typename Tiling, typename Part = Tiling>
Part read_tiling(const void* tiling, std::size_t offset = 0) {
  note_tiling<Tiling>();
  if (!tiling) fault("the tiling's pointer is null");
  const std::int64_t size = runtime->bytes_left(tiling);
  if (size >= 0 && offset + sizeof(Part) > static_cast<std::size_t>(size)) {
    fault("this reads %zu bytes of tiling, but only %lld were given", offset + sizeof(Part),
          static_cast<long long>(size));
  }
  auto* start = static_cast<std::uint8_t*>(const_cast<void*>(tiling)) + offset;
  if (size >= 0) {
    AscendC::GlobalTensor<std::uint8_t> bytes;
    bytes.SetGlobalBuffer(start);
    bytes.GetValue(0);
  }
  Part part;
  std::memcpy(static_cast<void*>(&part), start, sizeof part);
  return part;
}

// A function cannot return a bare array.
template <typename T>
struct Held {
  T value;
};

// Operators give a part of their tiling, or its address.
template <typename T>
const T* address_of(const T& part) {
  return &part;
}
template <typename T>
const T* address_of(T* const& part) {
  return part;
}

template <typename Part, typename Source>
Part copy_of_tiling(const Source& source) {
  if constexpr (std::is_convertible_v<Source, const std::uint8_t*>)
    return read_tiling<Part>(source);
  else
    return *address_of(source);
}

inline bool lacks_tiling_key() {
  fault("the kernel asks for its tiling key, so define TILING_KEY_VAR as that number");
}

template <typename... Keys>
constexpr bool is_among(std::uint64_t key, Keys... keys) {
  return ((key == static_cast<std::uint64_t>(keys)) || ...);
}

}  // namespace tilecast

#ifdef TILING_KEY_VAR
#define TILING_KEY_IS(key) ((TILING_KEY_VAR) == (key))
#define TILING_KEY_LIST(...) ::tilecast::is_among(TILING_KEY_VAR, __VA_ARGS__)
#else
#define TILING_KEY_IS(key) ::tilecast::lacks_tiling_key()
#define TILING_KEY_LIST(...) ::tilecast::lacks_tiling_key()
#endif

#define REGISTER_TILING_DEFAULT(...) using tilecast_default_tiling = __VA_ARGS__
// These tell CANN's host how many bytes to send, which a launch knows already.
#define REGISTER_TILING_FOR_TILINGKEY(condition, ...) static_assert(sizeof(__VA_ARGS__) > 0)
#define REGISTER_NONE_TILING static_assert(true)

#define __tiling_data_ptr__
#define GET_TILING_DATA_WITH_STRUCT(Tiling, name, address) \
  Tiling name = ::tilecast::read_tiling<Tiling>((const void*)(address))
#define GET_TILING_DATA(name, address) \
  GET_TILING_DATA_WITH_STRUCT(tilecast_default_tiling, name, address)
#define GET_TILING_DATA_PTR_WITH_STRUCT(Tiling, name, address) \
  GET_TILING_DATA_WITH_STRUCT(Tiling, name##_copy, address);   \
  Tiling* name = &name##_copy
#define GET_TILING_DATA_MEMBER(Tiling, member, name, address)                                     \
  auto name##_copy = ::tilecast::read_tiling<Tiling, ::tilecast::Held<decltype(Tiling::member)>>( \
      (const void*)(address), offsetof(Tiling, member));                                          \
  auto& name = name##_copy.value
#define COPY_TILING_WITH_STRUCT(Part, source, name)                  \
  const Part name##_copy = ::tilecast::copy_of_tiling<Part>(source); \
  const Part* name = &name##_copy
#define COPY_TILING_WITH_ARRAY(Element, count, source, name) \
  const Element(*name)[count] =                              \
      reinterpret_cast<const Element(*)[count]>(::tilecast::address_of(source))
