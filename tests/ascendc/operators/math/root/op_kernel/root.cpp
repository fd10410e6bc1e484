// An operator in the style of ops-nn. Its includes name the folders of CANN's build.
#include "kernel_operator.h"
#include "lib/math/kernel_operator_erf_intf.h"

using namespace AscendC;

#include "../shared/steps.h"

#define ROOT_PLAIN 1

struct Place {
  int64_t index;
};
namespace kept {
__BLOCK_LOCAL__ __inline__ Place place;
__BLOCK_LOCAL__ __inline__ int32_t count = 5;
}  // namespace kept

__global__ __mix__(1, 2) void apart(GM_ADDR x) {
  using kept::count;
  if ASCEND_IS_AIC {
    WaitEvent(3);
  } else {
    kept::place.index = GetBlockIdx();
    count += GetBlockIdx();
    SyncAll();
    const int32_t twice = 2 * count;
    const Place place = {16 * kept::place.index};
    GlobalTensor<int32_t> out;
    out.SetGlobalBuffer(reinterpret_cast<int32_t*>(x));
    out.SetValue(place.index, twice);
    NotifyEvent<PIPE_MTE3>(3);
  }
}

template <int Form, bool DT_FLAG>
__global__ __aicore__ void root(GM_ADDR x, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_VECTOR_CORE);
  GET_TILING_DATA(data, tiling);
#if FORMAT_X == FORMAT_ND && ORIG_DTYPE_X == DT_FLOAT
  TPipe pipe;
  Steps<Sqrt, Floor, Add>().Run(pipe, x, data.start);
#endif
}
