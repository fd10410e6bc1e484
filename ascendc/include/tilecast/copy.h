// Copies in whole blocks.
#pragma once

#include "atomics.h"
#include "cube/tables.h"
#include "tensor.h"

namespace AscendC {

// Lengths and gaps count blocks of 32 bytes.
struct DataCopyParams {
  constexpr DataCopyParams() {}
  constexpr DataCopyParams(uint16_t count, uint16_t length, uint16_t source_gap,
                           uint16_t target_gap)
      : blockCount(count), blockLen(length), srcStride(source_gap), dstStride(target_gap) {}

  uint16_t blockCount = 1;
  uint16_t blockLen = 0;
  union {
    uint16_t srcStride = 0;
    uint16_t srcGap;
  };
  union {
    uint16_t dstStride = 0;
    uint16_t dstGap;
  };
};

enum class BlockMode : uint8_t {
  BLOCK_MODE_NORMAL,
  BLOCK_MODE_MATRIX,
  BLOCK_MODE_VECTOR,
  BLOCK_MODE_SMALL_CHANNEL,
  BLOCK_MODE_DEPTHWISE
};
enum class DeqScale : uint8_t { DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16 };

// These only act between L0C and UB, and A2 and A3 have no such path.
struct DataCopyEnhancedParams {
  BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
  DeqScale deqScale = DeqScale::DEQ_NONE;
  uint64_t deqValue = 0;
  uint8_t sidStoreMode = 0;
  bool isRelu = false;
  uint8_t padMode = 0;
  uint64_t deqTensorAddr = 0;
};

// Pieces along one axis, with `stride` elements between them. The first axis is the innermost.
// Its pieces have `burstLen` blocks, and those of other axes one element.
struct SliceInfo {
  constexpr SliceInfo() {}
  constexpr SliceInfo(uint32_t first, uint32_t last, uint32_t gap, uint32_t blocks,
                      uint32_t size = 0)
      : startIndex(first), endIndex(last), stride(gap), burstLen(blocks), shapeValue(size) {}

  uint32_t startIndex = 0;
  uint32_t endIndex = ONE_BLK_SIZE - 1;
  uint32_t stride = 0;
  uint32_t burstLen = ONE_BLK_SIZE;
  uint32_t shapeValue = 0;
};

}  // namespace AscendC

namespace tilecast {

inline constexpr std::int64_t kMostCopyRows = 4095;

struct Rows {
  std::int64_t count = 0;
  std::int64_t size_bytes = 0;
  std::int64_t source_step_bytes = 0;
  std::int64_t target_step_bytes = 0;
};

inline void require_block_start(const char* name, const Start& start) {
  if (start.memory == abi::Memory::GM || !start.address) return;
  if (const std::int64_t offset = start.address - memory_start(start.memory);
      offset % kBlockBytes != 0)
    fault("%s: a tensor starts at byte %ld of %s, but must start at a multiple of %ld", name,
          offset, name_of(start.memory), kBlockBytes);
}

// The copy engines move bytes, so rows that split elements are copied as UINT8.
inline abi::Call row_copy(const Start& target, const Start& source, const Rows& rows) {
  const bool stays_in_ub = source.memory == abi::Memory::UB && target.memory == abi::Memory::UB;
  abi::Call copy = call(stays_in_ub ? "vcopy" : "load");
  abi::DType dtype = source.dtype;
  if (target.memory == abi::Memory::GM) {
    const AtomicMode& mode = core_local<AtomicMode>();
    copy.options.atomic = mode.atomic;
    if (mode.atomic != abi::Atomic::None) dtype = mode.dtype;
  }
  const auto byte_counts = reinterpret_cast<std::intptr_t>(source.address) |
                           reinterpret_cast<std::intptr_t>(target.address) | rows.size_bytes |
                           (rows.count > 1 ? rows.source_step_bytes | rows.target_step_bytes : 0);
  if (bits_of(dtype) < 8 || byte_counts % (bits_of(dtype) / 8) != 0) {
    if (copy.options.atomic != abi::Atomic::None)
      fault("an atomic store needs addresses and lengths that are multiples of %ld bytes",
            bits_of(dtype) / 8);
    dtype = abi::DType::UINT8;
  }
  // The vector unit has no 64-bit lanes.
  if (stays_in_ub && bits_of(dtype) != 16 && bits_of(dtype) != 32) dtype = abi::DType::UINT16;
  const std::int64_t element_bytes = bits_of(dtype) / 8;
  const auto view = [&](const Start& start, std::int64_t step_bytes) {
    const std::int64_t length = rows.size_bytes / element_bytes;
    const std::int64_t step = rows.count > 1 ? step_bytes / element_bytes : length;
    return start.as(dtype).view({{rows.count, step}, {length, 1}});
  };
  copy.x = view(source, rows.source_step_bytes);
  copy.out = view(target, rows.target_step_bytes);
  return copy;
}

inline void run_copy(const abi::Call& copy) {
  if (copy.x.memory == abi::Memory::UB && copy.out.memory == abi::Memory::L1)
    unsupported("a copy from UB to L1; copy to GM, and from there to L1");
  const bool uses_ub = copy.x.memory == abi::Memory::UB || copy.out.memory == abi::Memory::UB;
  (uses_ub ? run_on_vector : run_on_cube)(copy);
}

inline void check_copy(const char* name, const Start& target, const Start& source,
                       std::int64_t rows) {
  if (rows > kMostCopyRows)
    fault("%s: blockCount is %ld, over the limit of %ld", name, rows, kMostCopyRows);
  require_block_start(name, target);
  require_block_start(name, source);
}

inline void copy_blocks(const Start& target, const Start& source, std::int64_t rows,
                        std::int64_t blocks, std::int64_t source_gap, std::int64_t target_gap) {
  if (rows == 0 || blocks == 0) return;
  check_copy("DataCopy", target, source, rows);
  run_copy(row_copy(target, source,
                    {rows, blocks * kBlockBytes, (blocks + source_gap) * kBlockBytes,
                     (blocks + target_gap) * kBlockBytes}));
}

// What is left after the last whole block is not copied, as on a board.
inline void copy_elements(const Start& target, const Start& source, std::int64_t count,
                          std::int64_t element_bits) {
  const std::int64_t block_bits = kBlockBytes * 8;
  if (const std::int64_t left = count * element_bits % block_bits / element_bits; left != 0) {
    finding("dropped-tail", false,
            "DataCopy moves only whole blocks of %ld B, so it leaves out the last %ld of "
            "these %ld elements. Use DataCopyPad, or round the count up",
            kBlockBytes, left, count);
  }
  copy_blocks(target, source, 1, count * element_bits / block_bits, 0, 0);
}

// One side of a sliced copy.
struct Slices {
  Start start;
  const AscendC::SliceInfo* axes;
  AscendC::ShapeInfo shape;

  [[nodiscard]] std::int64_t piece(int axis) const {
    return axis == 0 ? axes[0].burstLen * block_elements(start.dtype) : 1;
  }
  [[nodiscard]] std::int64_t step(int axis) const { return piece(axis) + axes[axis].stride; }
  [[nodiscard]] std::int64_t pieces(int axis) const {
    const AscendC::SliceInfo& slice = axes[axis];
    return (std::int64_t{slice.endIndex} - slice.startIndex + 1 + slice.stride) / step(axis);
  }
  [[nodiscard]] std::int64_t lines(int rank) const {
    return rank <= 1 ? 1 : lines(rank - 1) * pieces(rank - 1);
  }
  [[nodiscard]] Start line(std::int64_t number, int rank) const {
    std::int64_t offset = axes[0].startIndex;
    std::int64_t pitch = 1;
    for (int axis = 1; axis < rank; ++axis) {
      pitch *= axes[0].shapeValue != 0 ? axes[axis - 1].shapeValue : shape.shape[axis - 1];
      offset += (axes[axis].startIndex + (number % pieces(axis) * step(axis))) * pitch;
      number /= pieces(axis);
    }
    return start.plus(offset);
  }
};

// The chip has no such instruction, so each line is one copy.
inline void copy_slices(const Slices& target, const Slices& source, int rank) {
  if (rank < 1 || rank > AscendC::K_MAX_DIM)
    fault("DataCopy: dimValue is %d, but must be from 1 to %d", rank, AscendC::K_MAX_DIM);
  if (source.piece(0) == 0) return;
  if (source.piece(0) != target.piece(0) || source.pieces(0) != target.pieces(0) ||
      source.lines(rank) != target.lines(rank))
    fault(
        "DataCopy: the slices give %ld lines of %ld pieces of %ld elements, but take %ld of %ld of "
        "%ld",
        source.lines(rank), source.pieces(0), source.piece(0), target.lines(rank), target.pieces(0),
        target.piece(0));
  const std::int64_t bits = bits_of(source.start.dtype);
  const Rows rows{source.pieces(0), source.piece(0) * bits / 8, source.step(0) * bits / 8,
                  target.step(0) * bits / 8};
  for (std::int64_t i = 0; i < source.lines(rank); ++i) {
    check_copy("DataCopy", target.line(i, rank), source.line(i, rank), rows.count);
    run_copy(row_copy(target.line(i, rank), source.line(i, rank), rows));
  }
}

}  // namespace tilecast

namespace AscendC {

template <typename T, template <typename> class Target, template <typename> class Source>
void DataCopy(const Target<T>& target, const Source<T>& source, const DataCopyParams& params) {
  const bool is_table = tilecast::cube::is_table(target.start().memory);
  (is_table ? tilecast::cube::copy_to_table : tilecast::copy_blocks)(
      target.start(), source.start(), params.blockCount, params.blockLen, params.srcStride,
      params.dstStride);
}

// A bias widens on its way into the bias table.
template <typename T, typename U, std::enable_if_t<!std::is_same_v<T, U>, int> = 0>
void DataCopy(const LocalTensor<T>& target, const LocalTensor<U>& source,
              const DataCopyParams& params) {
  tilecast::cube::require_memory("DataCopy between two types: the target", target.start(),
                                 tilecast::abi::Memory::BT);
  tilecast::cube::copy_to_table(target.start(), source.start(), params.blockCount, params.blockLen,
                                params.srcStride, params.dstStride);
}

template <typename T, template <typename> class Target, template <typename> class Source>
void DataCopy(const Target<T>& target, const Source<T>& source, uint32_t count) {
  tilecast::copy_elements(target.start(), source.start(), count, tilecast::kBitsOf<PrimT<T>>);
}

template <typename T, typename U, template <typename> class Target,
          template <typename> class Source>
void DataCopy(const Target<T>& target, const Source<U>& source, const DataCopyParams& params,
              const DataCopyEnhancedParams&) {
  if (source.start().memory == tilecast::abi::Memory::L0C || !std::is_same_v<PrimT<T>, PrimT<U>>)
    tilecast::fault("DataCopy: on A2 and A3 an enhanced copy cannot cast or read L0C; use Fixpipe");
  tilecast::copy_blocks(target.start(), source.start(), params.blockCount, params.blockLen,
                        params.srcStride, params.dstStride);
}

template <typename T, template <typename> class Target, template <typename> class Source>
void DataCopy(const Target<T>& target, const Source<T>& source, const SliceInfo target_slices[],
              const SliceInfo source_slices[], uint32_t rank = 1) {
  tilecast::copy_slices({target.start(), target_slices, target.GetShapeInfo()},
                        {source.start(), source_slices, source.GetShapeInfo()}, rank);
}

}  // namespace AscendC
