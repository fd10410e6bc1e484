#include "kernel_operator.h"
#include "tiling.h"

extern "C" __global__ __aicore__ void ramp(GM_ADDR out, float step, int64_t start, Tiling tiling) {
  AscendC::GlobalTensor<float> values;
  values.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(out));
  values.SetValue(tiling.place, start + step * AscendC::GetBlockNum());
}

void ramp_do(uint32_t blocks, void* stream, uint8_t* out) {
  ramp<<<blocks, nullptr, stream>>>(out, 1, 1, Tiling{1});
}
