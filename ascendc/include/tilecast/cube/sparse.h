// The product with a right matrix that keeps two of every four elements along K.
#pragma once

#include "load.h"
#include "mmad.h"

namespace tilecast::cube {

inline constexpr std::int64_t kMostL0BBytes = 65536;
inline constexpr std::int64_t kIndicesInByte = 4;

// Two bits for each byte of L0B.
struct SparseIndices {
  std::uint8_t bytes[kMostL0BBytes / kIndicesInByte] = {};
};

inline std::int64_t sparse_offset(const Start& start, std::int64_t size_bytes) {
  const std::int64_t offset = start.address - memory_start(abi::Memory::L0B);
  require_range("the end of a sparse matrix in L0B", offset + size_bytes, size_bytes,
                kMostL0BBytes);
  return offset;
}

inline void load_sparse(const Start& target, const Start& source, const Start& indices,
                        const AscendC::LoadData2DParams& p) {
  require_memory("LoadDataWithSparse: the target", target, abi::Memory::L0B);
  require_memory("LoadDataWithSparse: the index", indices, abi::Memory::L1);
  load_fractals(target, source, {p.startIndex, p.repeatTimes, 1, 0, 0, false, 0});
  if (!kIsCube) return;
  const std::int64_t size_bytes = p.repeatTimes * kFractalBytes;
  abi::View kept = immediate(
      core_local<SparseIndices>().bytes + sparse_offset(target, size_bytes) / kIndicesInByte,
      size_bytes / kIndicesInByte, abi::Memory::L0B);
  load(kept, indices.plus(p.startIndex * kFractalBytes / kIndicesInByte).dense(kept.axes[0].count),
       abi::Part::ValuesOnly);
}

// It takes the time of a product of half the depth. Its values are those of the expanded matrix.
inline void mmad_sparse(const Start& sum, const Start& left, const Start& right,
                        const AscendC::MmadParams& p) {
  abi::Call whole = mmad_call(sum, left, right, nullptr, p);
  const std::int64_t kept_depth = ceil_div(p.k, 2);
  abi::Call timed = whole;
  timed.part = abi::Part::TimeOnly;
  timed.x.axes[1].count = timed.y.axes[0].count = kept_depth;
  run_on_cube(timed);
  if (!kIsCube || !runtime->computes_values) return;

  static std::int8_t expanded[2 * kMostL0BBytes];
  const std::int64_t pitch = round_up(p.n, kRows);
  const std::int64_t first = sparse_offset(right, round_up(kept_depth, kBlockBytes) * pitch);
  const SparseIndices& indices = core_local<SparseIndices>();
  std::memset(expanded, 0, round_up(p.k, 4) * p.n);
  for (std::int64_t row = 0; row < kept_depth; ++row) {
    for (std::int64_t column = 0; column < p.n; ++column) {
      const std::int64_t at =
          (row / kBlockBytes * pitch + column) * kBlockBytes + row % kBlockBytes;
      const int index =
          indices.bytes[(first + at) / kIndicesInByte] >> (at % kIndicesInByte * 2) & 3;
      require_range("MmadWithSparse: an index", index, 0, 2);
      // The first of a pair counts from its group's start, and the second from one further.
      expanded[(row / 2 * 4 + row % 2 + index) * p.n + column] +=
          static_cast<std::int8_t>(right.address[at]);
    }
  }
  whole.part = abi::Part::ValuesOnly;
  whole.y = batched(immediate(expanded, p.n, abi::Memory::L0B), p.k, p.n);
  run_on_cube(whole);
}

}  // namespace tilecast::cube

namespace AscendC {

template <typename T = int8_t, typename U = uint8_t>
void LoadDataWithSparse(const LocalTensor<T>& target, const LocalTensor<T>& source,
                        const LocalTensor<U>& indices, const LoadData2DParams& params) {
  tilecast::cube::load_sparse(target.start(), source.start(),
                              indices.start().as(tilecast::abi::DType::UINT8), params);
}

template <typename T = int32_t, typename U = int8_t>
void MmadWithSparse(const LocalTensor<T>& sum, const LocalTensor<U>& left,
                    const LocalTensor<U>& right, const MmadParams& params) {
  static_assert(std::is_same_v<typename LocalTensor<U>::PrimType, int8_t>,
                "MmadWithSparse multiplies int8_t");
  tilecast::cube::mmad_sparse(sum.start(), left.start(), right.start(), params);
}

}  // namespace AscendC
