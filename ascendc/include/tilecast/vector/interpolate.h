// BilinearInterpolation, which the manual gives as four steps of other calls.
#pragma once

#include "fill.h"
#include "gather.h"

namespace AscendC {

template <typename T>
void BilinearInterpolation(const LocalTensor<T>& dst, const LocalTensor<T>& src0,
                           const LocalTensor<uint32_t>& src0Offset, const LocalTensor<T>& src1,
                           tilecast::Mask mask, uint8_t hRepeat, bool repeatMode,
                           uint16_t dstBlkStride, uint16_t vROffset, uint8_t vRepeat,
                           const LocalTensor<uint8_t>& sharedTmpBuffer) {
  using namespace tilecast;
  if (skips_vector_work() || hRepeat == 0 || vRepeat == 0) return;
  const int64_t repeats = hRepeat * vRepeat;
  const int64_t width = repeat_width(dst.start().dtype);
  const Strided terms{sharedTmpBuffer.start().as(dst.start().dtype)};
  const Start weights = terms.start.plus(repeats * width);
  gather_by_offsets(terms, src0.start(), src0Offset.start(),
                    {kRepeatBlocks, repeats, kRepeatBlocks}, terms.block());
  broadcast_blocks({weights, 1, kRepeatBlocks}, src1.start(),
                   repeatMode ? repeats : ceil_div(repeats, kRepeatBlocks));
  runtime->barrier(abi::Pipe::V);
  run_elementwise(call("vmul"),
                  {terms, terms, repeatMode ? Strided{weights} : Strided{weights, 0, 1}},
                  {mask, repeats});
  for (int64_t row = 0; row < vRepeat; ++row) {
    const Strided sum{dst.start().plus(row * vROffset), dstBlkStride, 0};
    const Start first = terms.start.plus(row * hRepeat * width);
    runtime->barrier(abi::Pipe::V);
    run_elementwise(call("vcopy"), {sum, {first}}, {mask, 1});
    runtime->barrier(abi::Pipe::V);
    run_elementwise(call("vadd"), {sum, {first.plus(width)}, sum}, {mask, hRepeat - 1});
  }
}

}  // namespace AscendC
