#pragma once

#include "../inc/length.h"

using Unary = void(const LocalTensor<float>&, const LocalTensor<float>&, const int32_t&);
using Composite = void(const LocalTensor<float>&, const LocalTensor<float>&, uint32_t);
using Binary = void(const LocalTensor<float>&, const LocalTensor<float>&, const LocalTensor<float>&,
                    uint64_t, uint8_t, const BinaryRepeatParams&);
