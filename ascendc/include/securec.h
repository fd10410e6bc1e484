// The checked memory functions that hosts get with the toolkit.
#pragma once

#include <cerrno>
#include <cstring>

#ifndef EOK
#define EOK 0
#endif
using errno_t = int;

inline errno_t memcpy_s(void* target, size_t capacity_bytes, const void* source,
                        size_t size_bytes) {
  if (!target || !source) return EINVAL;
  if (size_bytes > capacity_bytes) return ERANGE;
  std::memmove(target, source, size_bytes);
  return EOK;
}

inline errno_t memset_s(void* target, size_t capacity_bytes, int byte, size_t size_bytes) {
  if (!target) return EINVAL;
  if (size_bytes > capacity_bytes) return ERANGE;
  std::memset(target, byte, size_bytes);
  return EOK;
}
