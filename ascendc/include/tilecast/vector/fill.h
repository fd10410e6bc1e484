// Instructions that fill a tensor, or copy within UB.
#pragma once

#include "repeats.h"

namespace tilecast {

template <typename T>
void duplicate(Strided out, T value, const Extent& extent) {
  auto number = static_cast<double>(value);
  if constexpr (sizeof(T) == 2 || sizeof(T) == 4) {
    // Kernels fill with bit patterns, and a NaN would lose its bits on the way.
    if (number != number) {
      std::conditional_t<sizeof(T) == 2, std::uint16_t, std::uint32_t> bits;
      std::memcpy(&bits, &value, sizeof bits);
      number = bits;
      out.start.dtype = dtype_of<decltype(bits)>();
    }
  }
  run_elementwise(with_scalar("vector_dup", number), {out}, extent);
}

template <typename T>
void count_up(const Strided& out, T first, const Extent& extent) {
  const Repeats repeats =
      run_elementwise(with_scalar("vector_dup", 0, abi::Part::TimeOnly), {out}, extent);
  if (!computes_on_vector()) return;
  repeats.for_each([&](std::int64_t repeat, std::int64_t lane) {
    using Wide = std::conditional_t<std::is_integral_v<T>, std::int64_t, float>;
    const auto index = static_cast<Wide>(repeat * repeats.width + lane);
    put(out.at(repeats, repeat, lane), static_cast<T>(static_cast<Wide>(first) + index));
  });
}

inline void copy_repeats(const Operands& operands, const Extent& extent) {
  Repeats repeats = resolve(extent, operands.width());
  // Unlike other instructions, this one counts the elements of each repeat.
  if (repeats.is_counted && !extent.is_count)
    repeats = {repeats.width, extent.repeats, repeats.elements()};
  const bool has_gaps = operands.out.block_stride != 1 || operands.x.block_stride != 1;
  if (has_gaps && repeats.lanes > 128 && repeats.lanes % operands.x.block() != 0)
    unsupported("Copy with block strides and a count of over 128 that ends inside a block");
  run_repeats(call("vcopy"), operands, repeats);
}

inline void broadcast_blocks(const Strided& out, const Start& source, std::int64_t repeats) {
  const std::int64_t block = out.block();
  abi::Call spread = call("vbrcb");
  spread.options.count = block;
  spread.x = source.view({{repeats, kRepeatBlocks}, {kRepeatBlocks, 1}});
  spread.out = out.start.view({{repeats, out.repeat_stride * block},
                               {kRepeatBlocks, (out.block_stride ? out.block_stride : 1) * block},
                               {block, 1}});
  run_on_vector(spread);
}

}  // namespace tilecast

namespace AscendC {

struct BrcbRepeatParams {
  constexpr BrcbRepeatParams() = default;
  constexpr BrcbRepeatParams(uint16_t dst_block, uint16_t dst_repeat)
      : dstBlkStride(dst_block), dstRepStride(dst_repeat) {}

  uint16_t dstBlkStride = 1;
  uint16_t dstRepStride = 8;
};

struct CopyRepeatParams {
  constexpr CopyRepeatParams() = default;
  constexpr CopyRepeatParams(uint16_t dst_block, uint16_t src_block, uint16_t dst_repeat,
                             uint16_t src_repeat)
      : dstStride(dst_block),
        srcStride(src_block),
        dstRepeatSize(dst_repeat),
        srcRepeatSize(src_repeat) {}

  uint16_t dstStride = 1;
  uint16_t srcStride = 1;
  uint16_t dstRepeatSize = 8;
  uint16_t srcRepeatSize = 8;
};

template <typename T>
void Duplicate(const LocalTensor<T>& dst, tilecast::ScalarOf<T> scalarValue, int32_t count) {
  tilecast::duplicate({dst.start()}, scalarValue, tilecast::first_elements(count));
}
template <typename T, bool isSetMask = true>
void Duplicate(const LocalTensor<T>& dst, tilecast::ScalarOf<T> scalarValue, tilecast::Mask mask,
               uint8_t repeatTime, uint16_t dstBlockStride, uint8_t dstRepeatStride) {
  tilecast::duplicate({dst.start(), dstBlockStride, dstRepeatStride}, scalarValue,
                      {mask, repeatTime, isSetMask});
}

template <typename T>
void CreateVecIndex(const LocalTensor<T>& dst, tilecast::ScalarOf<T> firstValue, uint32_t count) {
  tilecast::count_up({dst.start()}, firstValue, tilecast::first_elements(count));
}
template <typename T>
void CreateVecIndex(const LocalTensor<T>& dst, tilecast::ScalarOf<T> firstValue,
                    tilecast::Mask mask, uint8_t repeatTime, uint16_t dstBlkStride,
                    uint8_t dstRepStride) {
  tilecast::count_up({dst.start(), dstBlkStride, dstRepStride}, firstValue, {mask, repeatTime});
}

template <typename T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t repeatTime,
          const BrcbRepeatParams& repeatParams) {
  tilecast::broadcast_blocks({dst.start(), repeatParams.dstBlkStride, repeatParams.dstRepStride},
                             src.start(), repeatTime);
}

template <typename T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, tilecast::Mask mask,
          uint8_t repeatTime, const CopyRepeatParams& repeatParams) {
  tilecast::copy_repeats({{dst.start(), repeatParams.dstStride, repeatParams.dstRepeatSize},
                          {src.start(), repeatParams.srcStride, repeatParams.srcRepeatSize}},
                         {mask, repeatTime, isSetMask});
}

}  // namespace AscendC
