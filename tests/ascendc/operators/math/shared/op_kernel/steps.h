#pragma once

#include "../far/far.h"

template <Unary* First, Composite* Second, Binary* Third>
struct Steps {
  static const int32_t kCount = kLength;  // it has no definition, so it has no address

  void Run(TPipe& given, GM_ADDR x, float start) {
    pipe = given;
    pipe.InitBuffer(buffer, 3 * kLength * sizeof(float));
    const LocalTensor<float> a = buffer.Get<float>(), b = a[kLength], spare = b[kLength];
    const auto own = [](const LocalTensor<float>& tensor) { return (float*)tensor.GetPhyAddr(); };
    DataCopyPadGm2UBImpl(own(a), (float*)x, DataCopyExtParams{1, kLength * 4, 0, 0, 0},
                         DataCopyPadExtParams<float>{});
    DuplicateImpl(own(b), start, kLength);
    PipeBarrier<PIPE_ALL>();
    Abs(a, a, kCount);
    PipeBarrier<PIPE_V>();
    First(a, a, kLength);
    PipeBarrier<PIPE_V>();
    Second(a, a, kLength);
    Third(a, a, b, kLength, 1, {});
    PipeBarrier<PIPE_V>();
    ReduceSum(spare, a, b, kLength);
    PipeBarrier<PIPE_ALL>();
    const uint64_t bits = GetAccVal();
    a.SetValue(0, *reinterpret_cast<const float*>(&bits));
    PipeBarrier<PIPE_ALL>();
    DataCopyUB2GMImpl((float*)x, own(a), {1, CeilDiv(uint16_t{kLength}, 8), 0, 0});
    if (start < 0) Abs(b, b, -1);
  }

  TPipe pipe;
  TBuf<> buffer;
};
