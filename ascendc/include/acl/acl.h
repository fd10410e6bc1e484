// The part of the ACL runtime that a program needs to launch kernels. All work is done at once, so
// streams have nothing to wait for.
#pragma once

#include <cstdlib>
#include <cstring>

#include "../tilecast/base.h"

using aclError = int;
using aclrtStream = void*;
using aclrtContext = void*;
using aclFloat16 = uint16_t;
inline constexpr aclError ACL_SUCCESS = 0;
inline constexpr aclError ACL_ERROR_NONE = 0;

enum aclrtMemMallocPolicy {
  ACL_MEM_MALLOC_HUGE_FIRST,
  ACL_MEM_MALLOC_HUGE_ONLY,
  ACL_MEM_MALLOC_NORMAL_ONLY
};
enum aclrtMemcpyKind {
  ACL_MEMCPY_HOST_TO_HOST,
  ACL_MEMCPY_HOST_TO_DEVICE,
  ACL_MEMCPY_DEVICE_TO_HOST,
  ACL_MEMCPY_DEVICE_TO_DEVICE
};

namespace tilecast {

inline void check_host_access(const char* name, const void* address, size_t size_bytes) {
  const int64_t left = runtime->bytes_left(address);
  if (left >= 0 && static_cast<int64_t>(size_bytes) > round_up(left, kBlockBytes) + kBlockBytes)
    fault("%s: this takes %zu bytes, but the allocation of GM has %ld from there", name, size_bytes,
          left);
}

inline aclError give_handle(void** handle) {
  static char target;
  *handle = &target;
  return ACL_SUCCESS;
}

}  // namespace tilecast

inline aclError aclInit(const char*) { return ACL_SUCCESS; }
inline aclError aclFinalize() { return ACL_SUCCESS; }
inline aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtCreateContext(aclrtContext* context, int32_t) {
  return tilecast::give_handle(context);
}
inline aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtCreateStream(aclrtStream* stream) { return tilecast::give_handle(stream); }
inline aclError aclrtDestroyStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }

inline aclError aclrtMalloc(void** address, size_t size_bytes, aclrtMemMallocPolicy) {
  *address = tilecast::runtime->allocate(size_bytes);
  return ACL_SUCCESS;
}
inline aclError aclrtFree(void* address) {
  tilecast::runtime->release(address);
  return ACL_SUCCESS;
}
inline aclError aclrtMallocHost(void** address, size_t size_bytes) {
  *address = std::calloc(size_bytes + 64, 1);
  return ACL_SUCCESS;
}
inline aclError aclrtFreeHost(void* address) {
  std::free(address);
  return ACL_SUCCESS;
}

inline aclError aclrtMemcpy(void* target, size_t room_bytes, const void* source, size_t size_bytes,
                            aclrtMemcpyKind) {
  if (size_bytes > room_bytes)
    tilecast::fault("aclrtMemcpy: this copies %zu bytes, but destMax is %zu", size_bytes,
                    room_bytes);
  tilecast::check_host_access("aclrtMemcpy", target, size_bytes);
  tilecast::check_host_access("aclrtMemcpy", source, size_bytes);
  std::memmove(target, source, size_bytes);
  return ACL_SUCCESS;
}
inline aclError aclrtMemset(void* target, size_t, int32_t value, size_t size_bytes) {
  tilecast::check_host_access("aclrtMemset", target, size_bytes);
  std::memset(target, value, size_bytes);
  return ACL_SUCCESS;
}
