// The host's side of an operator's tiling. It is read, never compiled.
#include "register/tilingdata_base.h"

namespace optiling {
constexpr uint32_t kMostAxes = 2 + 1;

BEGIN_TILING_DATA_DEF(Shape)
TILING_DATA_FIELD_DEF_ARR(uint16_t, kMostAxes, sizes);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(ShapeOp, Shape)

BEGIN_TILING_DATA_DEF(ScaleData)
TILING_DATA_FIELD_DEF_STRUCT(Shape, shape);
// TILING_DATA_FIELD_DEF(int64_t, unused);
TILING_DATA_FIELD_DEF(float, factor);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Scale, ScaleData)
}  // namespace optiling
