// The macros by which a host defines a tiling. They make a plain struct, with the bytes that the
// kernel's struct of the same fields has.
#pragma once

#include <cstddef>
#include <cstring>

#include "../tilecast/base.h"

namespace tilecast {

template <typename Tiling>
struct HostTiling {
  size_t GetDataSize() const { return sizeof(Tiling); }
  void SaveToBuffer(void* buffer, size_t capacity_bytes) const {
    if (capacity_bytes < sizeof(Tiling))
      fault("SaveToBuffer: the tiling has %zu bytes, but the buffer only %zu", sizeof(Tiling),
            capacity_bytes);
    std::memcpy(buffer, static_cast<const Tiling*>(this), sizeof(Tiling));
  }
};

}  // namespace tilecast

#define BEGIN_TILING_DATA_DEF(name) struct name : tilecast::HostTiling<name> {
#define END_TILING_DATA_DEF }
#define TILING_DATA_FIELD_DEF(type, name)             \
  void set_##name(type given) { this->name = given; } \
  type get_##name() const { return this->name; }      \
  type name {}
#define TILING_DATA_FIELD_DEF_ARR(type, count, name)                                         \
  void set_##name(const type* given) { std::memcpy(this->name, given, sizeof(this->name)); } \
  type* get_##name() { return this->name; }                                                  \
  type name[count] {}
#define TILING_DATA_FIELD_DEF_STRUCT(type, name) \
  type name {}
// Only a framework looks a tiling up by its operator.
#define REGISTER_TILING_DATA_CLASS(op, name)
