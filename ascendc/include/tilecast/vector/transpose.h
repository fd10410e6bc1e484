// Transposes within UB.
#pragma once

#include "repeats.h"

namespace AscendC {

inline constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

enum class TransposeType : uint8_t {
  TRANSPOSE_TYPE_NONE,
  TRANSPOSE_NZ2ND_0213,
  TRANSPOSE_NZ2NZ_0213,
  TRANSPOSE_NZ2NZ_012_WITH_N,
  TRANSPOSE_NZ2ND_012_WITH_N,
  TRANSPOSE_NZ2ND_012_WITHOUT_N,
  TRANSPOSE_NZ2NZ_012_WITHOUT_N,
  TRANSPOSE_ND2ND_ONLY,
  TRANSPOSE_ND_UB_GM,
  TRANSPOSE_GRAD_ND_UB_GM,
  TRANSPOSE_ND2ND_B16,
  TRANSPOSE_NCHW2NHWC,
  TRANSPOSE_NHWC2NCHW
};

struct TransposeParamsExt {
  constexpr TransposeParamsExt() = default;
  constexpr TransposeParamsExt(uint16_t n, uint16_t c, uint16_t h, uint16_t w, TransposeType type)
      : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type) {}

  uint16_t nSize = 0;
  uint16_t cSize = 0;
  uint16_t hSize = 0;
  uint16_t wSize = 0;
  TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};

struct TransDataTo5HDParams {
  constexpr TransDataTo5HDParams() = default;
  constexpr TransDataTo5HDParams(bool dst_high, bool src_high, uint8_t repeats, uint16_t dst_repeat,
                                 uint16_t src_repeat)
      : dstHighHalf(dst_high),
        srcHighHalf(src_high),
        repeatTimes(repeats),
        dstRepStride(dst_repeat),
        srcRepStride(src_repeat) {}

  bool dstHighHalf = false;
  bool srcHighHalf = false;
  uint8_t repeatTimes = 1;
  uint16_t dstRepStride = 0;
  uint16_t srcRepStride = 0;
};

}  // namespace AscendC

namespace tilecast {

inline constexpr std::int64_t kTileRows = AscendC::NCHW_CONV_ADDR_LIST_SIZE;

inline void transpose_tile(const Start& out, const Start& x) {
  abi::Call transpose = call("vtranspose");
  transpose.x = x.view({{kTileRows, kTileRows}, {kTileRows, 1}});
  transpose.out = out.view({{kTileRows, kTileRows}, {kTileRows, 1}});
  run_on_vector(transpose);
}

inline void transpose_images(const Start& out, const Start& x,
                             const AscendC::TransposeParamsExt& by) {
  using Type = AscendC::TransposeType;
  if (skips_vector_work() || by.transposeType == Type::TRANSPOSE_TYPE_NONE) return;
  if (by.transposeType == Type::TRANSPOSE_ND2ND_B16) return transpose_tile(out, x);
  if (by.transposeType < Type::TRANSPOSE_NCHW2NHWC)
    fault("Transpose does not take this transposeType");
  const std::int64_t pixels = std::int64_t{by.hSize} * by.wSize;
  const std::int64_t rows = by.transposeType == Type::TRANSPOSE_NCHW2NHWC ? by.cSize : pixels;
  const std::int64_t columns = by.transposeType == Type::TRANSPOSE_NCHW2NHWC ? pixels : by.cSize;
  const std::int64_t elements = by.nSize * rows * columns;
  // Assumed: three passes over the data, to transpose, reorder and transpose again.
  abi::Call pass = call("vcopy", abi::Part::TimeOnly);
  pass.x = x.as(abi::DType::UINT16).dense(elements * bits_of(x.dtype) / 16);
  pass.out = out.as(abi::DType::UINT16).dense(elements * bits_of(x.dtype) / 16);
  for (int i = 0; i < 3; ++i) {
    if (i > 0) runtime->barrier(abi::Pipe::V);
    run_on_vector(pass);
  }
  abi::Call move = call("vcopy", abi::Part::ValuesOnly);
  move.x = x.view({{by.nSize, rows * columns}, {columns, 1}, {rows, columns}});
  move.out = out.dense(elements);
  run_on_vector(move);
}

// The 16 blocks of one side of TransDataTo5HD.
struct BlockList {
  std::uint8_t* blocks[kTileRows];

  explicit BlockList(const std::uint64_t* addresses) {
    for (int i = 0; i < kTileRows; ++i) blocks[i] = reinterpret_cast<std::uint8_t*>(addresses[i]);
  }

  // The bytes between runs of `run` neighbouring blocks; 0 where they are not evenly spaced.
  [[nodiscard]] std::int64_t pitch_bytes(int run) const {
    const std::int64_t pitch = blocks[run] - blocks[0];
    for (int i = 0; i < kTileRows; ++i) {
      if (blocks[i] != blocks[0] + i / run * pitch + i % run * kBlockBytes) return 0;
    }
    return pitch;
  }
};

[[gnu::noinline]] inline void transpose_blocks(BlockList out, BlockList x, abi::DType dtype,
                                               const AscendC::TransDataTo5HDParams& by) {
  if (skips_vector_work() || by.repeatTimes == 0) return;
  const std::int64_t out_step = by.dstRepStride * kBlockBytes;
  const std::int64_t x_step = by.srcRepStride * kBlockBytes;
  for (int i = 0; i < kTileRows; ++i) {
    if (by.repeatTimes == 1) {  // the chip then steps before it starts
      out.blocks[i] += out_step;
      x.blocks[i] += x_step;
    }
    require_in_ub("TransDataTo5HD", out.blocks[i], (by.repeatTimes - 1) * out_step + kBlockBytes);
    require_in_ub("TransDataTo5HD", x.blocks[i], (by.repeatTimes - 1) * x_step + kBlockBytes);
  }

  const std::int64_t bytes = bits_of(dtype) / 8;
  const abi::DType timed = bytes == 1 ? abi::DType::UINT16 : dtype;
  const std::int64_t block = block_elements(timed);
  const auto elements = [&](std::int64_t size_bytes) { return size_bytes * block / kBlockBytes; };
  const int run = static_cast<int>(kTileRows / block);  // the blocks in a row of the result
  const std::int64_t out_pitch = out.pitch_bytes(run);
  abi::Call transpose = call("vtranspose", abi::Part::TimeOnly);
  transpose.options.transposed = true;
  transpose.x = in_ub(x.blocks[0], timed)
                    .view({{by.repeatTimes, elements(x_step)},
                           {kTileRows, elements(x.pitch_bytes(1))},
                           {block, 1}});
  const Start first = in_ub(out.blocks[0], timed);
  const abi::Axis repeats{by.repeatTimes, elements(out_step)};
  transpose.out =
      out_pitch != 0 ? first.view({repeats, {block, elements(out_pitch)}, {kTileRows, 1}})
                     : first.view({repeats, {kTileRows, elements(out.pitch_bytes(1))}, {block, 1}});
  transpose.x.is_immediate = x.blocks[0] == out.blocks[0];  // each repeat reads before it writes
  run_on_vector(transpose);
  if (!computes_on_vector()) return;

  const std::int64_t from = bytes == 1 && by.srcHighHalf ? kTileRows : 0;
  const std::int64_t to = bytes == 1 && by.dstHighHalf ? kTileRows : 0;
  for (std::int64_t repeat = 0; repeat < by.repeatTimes; ++repeat) {
    std::uint8_t tile[kTileRows][kBlockBytes];
    for (int row = 0; row < kTileRows; ++row)
      std::memcpy(tile[row], x.blocks[row] + repeat * x_step, kBlockBytes);
    for (std::int64_t column = 0; column < block; ++column) {
      for (std::int64_t row = 0; row < kTileRows; ++row) {
        std::memcpy(
            out.blocks[column * run + row / block] + repeat * out_step + to + row % block * bytes,
            tile[row] + from + column * bytes, bytes);
      }
    }
  }
}

}  // namespace tilecast

namespace AscendC {

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src) {
  tilecast::transpose_tile(dst.start(), src.start());
}
template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
               const LocalTensor<uint8_t>& /*sharedTmpBuffer*/,
               const TransposeParamsExt& transposeParams) {
  tilecast::transpose_images(dst.start(), src.start(), transposeParams);
}

template <typename T>
void TransDataTo5HD(const uint64_t dstList[], const uint64_t srcList[],
                    const TransDataTo5HDParams& nchwconvParams) {
  static_assert(sizeof(T) <= 4, "TransDataTo5HD moves elements of 8, 16 or 32 bits");
  tilecast::transpose_blocks(tilecast::BlockList(dstList), tilecast::BlockList(srcList),
                             tilecast::dtype_of<T>(), nchwconvParams);
}
template <typename T>
void TransDataTo5HD(const LocalTensor<T> (&dstList)[NCHW_CONV_ADDR_LIST_SIZE],
                    const LocalTensor<T> (&srcList)[NCHW_CONV_ADDR_LIST_SIZE],
                    const TransDataTo5HDParams& nchwconvParams) {
  uint64_t lists[2][NCHW_CONV_ADDR_LIST_SIZE];
  for (int i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; ++i) {
    lists[0][i] = reinterpret_cast<uint64_t>(dstList[i].start().address);
    lists[1][i] = reinterpret_cast<uint64_t>(srcList[i].start().address);
  }
  TransDataTo5HD<tilecast::ScalarOf<T>>(lists[0], lists[1], nchwconvParams);
}
template <typename T>
void TransDataTo5HD(const LocalTensor<uint64_t>& dst, const LocalTensor<uint64_t>& src,
                    const TransDataTo5HDParams& nchwconvParams) {
  if (tilecast::skips_vector_work()) return;
  for (const tilecast::Start& list : {dst.start(), src.start()})
    tilecast::require_in_ub("TransDataTo5HD", list.address, 8 * NCHW_CONV_ADDR_LIST_SIZE);
  TransDataTo5HD<T>(reinterpret_cast<const uint64_t*>(dst.start().address),
                    reinterpret_cast<const uint64_t*>(src.start().address), nchwconvParams);
}

}  // namespace AscendC
