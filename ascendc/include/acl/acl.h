// The part of the ACL runtime that a program needs to launch kernels. All work is done at once, so
// streams have nothing to wait for.
#pragma once

#include <cstdlib>
#include <cstring>

#include "../tilecast/numbers.h"

using aclError = int;
using aclrtStream = void*;
using aclrtContext = void*;
using aclrtEvent = void*;
using aclFloat16 = uint16_t;
inline constexpr aclError ACL_SUCCESS = 0;
inline constexpr aclError ACL_ERROR_NONE = 0;
inline constexpr aclError ACL_ERROR_INVALID_PARAM = 100000;
inline constexpr aclError ACL_ERROR_REPEAT_INITIALIZE = 100002;
inline constexpr int32_t RT_ERROR_NONE = 0;
inline constexpr uint32_t ACL_EVENT_SYNC = 1;
inline constexpr uint32_t ACL_EVENT_CAPTURE_STREAM_PROGRESS = 2;
inline constexpr uint32_t ACL_EVENT_TIME_LINE = 8;

enum aclrtMemMallocPolicy {
  ACL_MEM_MALLOC_HUGE_FIRST,
  ACL_MEM_MALLOC_HUGE_ONLY,
  ACL_MEM_MALLOC_NORMAL_ONLY,
  ACL_MEM_MALLOC_HUGE_FIRST_P2P,
  ACL_MEM_MALLOC_HUGE_ONLY_P2P,
  ACL_MEM_MALLOC_NORMAL_ONLY_P2P,
  ACL_MEM_TYPE_LOW_BAND_WIDTH = 0x100,
  ACL_MEM_TYPE_HIGH_BAND_WIDTH = 0x1000
};
enum aclrtRunMode { ACL_DEVICE, ACL_HOST };
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
enum aclrtDevAttr {
  ACL_DEV_ATTR_AICORE_CORE_NUM = 101,
  ACL_DEV_ATTR_CUBE_CORE_NUM = 102,
  ACL_DEV_ATTR_VECTOR_CORE_NUM = 201
};
enum aclDataType {
  ACL_DT_UNDEFINED = -1,
  ACL_FLOAT,
  ACL_FLOAT16,
  ACL_INT8,
  ACL_INT32,
  ACL_UINT8,
  ACL_INT16 = 6,
  ACL_UINT16,
  ACL_UINT32,
  ACL_INT64,
  ACL_UINT64,
  ACL_DOUBLE,
  ACL_BOOL,
  ACL_BF16 = 27
};
enum aclrtMemcpyKind {
  ACL_MEMCPY_HOST_TO_HOST,
  ACL_MEMCPY_HOST_TO_DEVICE,
  ACL_MEMCPY_DEVICE_TO_HOST,
  ACL_MEMCPY_DEVICE_TO_DEVICE,
  ACL_MEMCPY_DEFAULT
};

namespace tilecast {

// What aclrtMallocHost has given out, the latest first.
struct HostBlock {
  void* address;
  HostBlock* next;
};
inline HostBlock* host_blocks = nullptr;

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

inline aclError aclrtSynchronizeStreamWithTimeout(aclrtStream, int32_t) { return ACL_SUCCESS; }
inline aclError aclrtDestroyStreamForce(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtResetDeviceForce(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtSetCurrentContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtGetCurrentContext(aclrtContext* context) {
  return tilecast::give_handle(context);
}

inline aclError aclrtCreateEvent(aclrtEvent* event) { return tilecast::give_handle(event); }
inline aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) {
  return aclrtCreateEvent(event);
}
inline aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) {
  return aclrtCreateEvent(event);
}
inline aclError aclrtDestroyEvent(aclrtEvent) { return ACL_SUCCESS; }
inline aclError aclrtRecordEvent(aclrtEvent, aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtResetEvent(aclrtEvent, aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeEvent(aclrtEvent) { return ACL_SUCCESS; }
inline aclError aclrtStreamWaitEvent(aclrtStream, aclrtEvent) { return ACL_SUCCESS; }
// Times are known only after the run. NaN lets the program go on, and cannot be taken for a time.
inline aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent, aclrtEvent) {
  *milliseconds = __builtin_nanf("");
  return ACL_SUCCESS;
}

// A fault ends the run, so none is ever left to ask for.
inline const char* aclGetRecentErrMsg() { return nullptr; }
inline aclError aclrtGetLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }
inline aclError aclrtPeekAtLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }

inline aclError aclrtGetDevice(int32_t* device) {
  *device = 0;
  return ACL_SUCCESS;
}
inline aclError aclrtGetDeviceCount(uint32_t* count) {
  *count = 1;
  return ACL_SUCCESS;
}
inline aclError aclrtGetRunMode(aclrtRunMode* mode) {
  *mode = ACL_HOST;
  return ACL_SUCCESS;
}
inline aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr attribute, int64_t* value) {
  const bool is_vector = attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM;
  *value = is_vector ? tilecast::runtime->vector_cores : tilecast::runtime->cube_cores;
  return ACL_SUCCESS;
}
inline const char* aclrtGetSocName() {
  static char name[128];
  const char* own = tilecast::runtime->chip_name;
  std::snprintf(name, sizeof name, "%s%s", std::strncmp(own, "Ascend", 6) ? "Ascend" : "", own);
  return name;
}

// Kernels only hand this address on to SetSyncBaseAddr.
inline aclError aclrtGetHardwareSyncAddr(void** address) { return tilecast::give_handle(address); }
inline int32_t rtGetC2cCtrlAddr(uint64_t* address, uint32_t* size_bytes) {
  *size_bytes = 1;
  return aclrtGetHardwareSyncAddr(reinterpret_cast<void**>(address));
}

inline float aclFloat16ToFloat(aclFloat16 bits) {
  half value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof bits);
  return static_cast<float>(value);
}
inline aclFloat16 aclFloatToFloat16(float value) {
  const auto rounded = static_cast<half>(value);
  aclFloat16 bits;
  std::memcpy(&bits, &rounded, sizeof bits);
  return bits;
}

inline aclError aclrtMalloc(void** address, size_t size_bytes, aclrtMemMallocPolicy) {
  *address = tilecast::runtime->allocate(size_bytes);
  return ACL_SUCCESS;
}
inline aclError aclrtMallocAlign32(void** address, size_t size_bytes, aclrtMemMallocPolicy policy) {
  return aclrtMalloc(address, tilecast::round_up(size_bytes, tilecast::kBlockBytes), policy);
}
inline aclError aclrtFree(void* address) {
  tilecast::runtime->release(address);
  return ACL_SUCCESS;
}
inline aclError aclrtMallocHost(void** address, size_t size_bytes) {
  *address = std::calloc(size_bytes + 64, 1);
  tilecast::host_blocks = new tilecast::HostBlock{*address, tilecast::host_blocks};
  return ACL_SUCCESS;
}
// An address from elsewhere is only an error code, which many hosts ignore.
inline aclError aclrtFreeHost(void* address) {
  tilecast::HostBlock** link = &tilecast::host_blocks;
  while (*link && (*link)->address != address) link = &(*link)->next;
  tilecast::HostBlock* block = *link;
  if (!block) return address ? ACL_ERROR_INVALID_PARAM : ACL_SUCCESS;
  *link = block->next;
  delete block;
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
inline aclError aclrtMemcpyAsync(void* target, size_t room_bytes, const void* source,
                                 size_t size_bytes, aclrtMemcpyKind kind, aclrtStream) {
  return aclrtMemcpy(target, room_bytes, source, size_bytes, kind);
}
inline aclError aclrtMemsetAsync(void* target, size_t room_bytes, int32_t value, size_t size_bytes,
                                 aclrtStream) {
  return aclrtMemset(target, room_bytes, value, size_bytes);
}
inline aclError aclrtMemcpy2d(void* target, size_t target_pitch, const void* source,
                              size_t source_pitch, size_t width, size_t height,
                              aclrtMemcpyKind kind) {
  for (size_t row = 0; row < height; ++row) {
    aclrtMemcpy(static_cast<char*>(target) + (row * target_pitch), target_pitch,
                static_cast<const char*>(source) + (row * source_pitch), width, kind);
  }
  return ACL_SUCCESS;
}

// The pointer may be of any type.
template <typename T>
aclError aclrtMalloc(T** address, size_t size_bytes, aclrtMemMallocPolicy policy) {
  return aclrtMalloc(reinterpret_cast<void**>(address), size_bytes, policy);
}
template <typename T>
aclError aclrtMallocHost(T** address, size_t size_bytes) {
  return aclrtMallocHost(reinterpret_cast<void**>(address), size_bytes);
}
