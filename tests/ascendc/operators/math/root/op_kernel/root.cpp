// An operator in the style of ops-nn. Its includes name the folders of CANN's build.
#include "kernel_operator.h"
#include "lib/math/kernel_operator_erf_intf.h"

using namespace AscendC;

#include "../shared/steps.h"

#define ROOT_PLAIN 1

template <int Form, bool DT_FLAG>
__global__ __aicore__ void root(GM_ADDR x, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_VECTOR_CORE);
  GET_TILING_DATA(data, tiling);
#if FORMAT_X == FORMAT_ND && ORIG_DTYPE_X == DT_FLOAT
  TPipe pipe;
  Steps<Sqrt, Floor, Add>().Run(pipe, x, data.start);
#endif
}
