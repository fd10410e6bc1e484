// A host in the style of the older samples. With an argument, it launches wrongly.
#include <cstdio>

#include "acl/acl.h"
#include "aclrtlaunch_ramp.h"
#include "tiling.h"

extern void ramp_do(uint32_t blocks, void* stream, uint8_t* out);

int main(int count, char**) {
  aclInit(nullptr);
  aclrtSetDevice(0);
  aclrtStream stream = nullptr;
  aclrtCreateStream(&stream);
  float values[2];
  void* device = nullptr;
  aclrtMalloc(&device, sizeof values, ACL_MEM_MALLOC_HUGE_FIRST);
  Tiling tiling{0};
  if (count > 1) ACLRT_LAUNCH_KERNEL(ramp)(1, stream, device, 0.5);
  const uint32_t status = ACLRT_LAUNCH_KERNEL(ramp)(1, stream, device, 0.5, -3, &tiling);
  ramp_do(1, stream, static_cast<uint8_t*>(device));
  aclrtSynchronizeStream(stream);
  aclrtMemcpy(values, sizeof values, device, sizeof values, ACL_MEMCPY_DEVICE_TO_HOST);
  std::printf("ramp gave %g and %g\n", values[0], values[1]);
  return status;
}
