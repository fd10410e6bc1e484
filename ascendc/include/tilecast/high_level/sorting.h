// Sorting, and the k largest. A score and its index lie together as a pair of 8 bytes.
#pragma once

#include "../vector.h"
#include "steps.h"

namespace AscendC {

struct TopKInfo {
  int32_t outter = 1;
  int32_t inner = 0;
  int32_t n = 0;
};

}  // namespace AscendC

namespace tilecast::steps {

inline constexpr int64_t kSortedAtOnce = 32;
constexpr int64_t elements_in_pair(DType dtype) { return 64 / bits_of(dtype); }

inline Step sorted_groups(const Matrix& scores, const Matrix& indices) {
  Step made = step("vbitsort", scores, indices);
  made.call.options.packed = true;
  made.columns *= elements_in_pair(scores.dtype());
  return made;
}

// Merges four runs at a time, until the row of pairs is one run.
inline Step merged(Step runs) {
  const int64_t pairs = runs.columns / elements_in_pair(runs.dtype);
  for (int64_t length = kSortedAtOnce; length < pairs; length *= 4) {
    const Matrix lengths = temporary(DType::UINT64, 1, 4);
    for (int64_t i = 0; runtime->computes_values && i < 4 && i * length < pairs; ++i)
      reinterpret_cast<int64_t*>(lengths.view.address)[i] =
          AscendC::Std::min(length, pairs - i * length);
    runs = step("vmrgsort", runs);
    runs.call.y = lengths.view;
    runs.call.options.packed = true;
    runs.inputs[1] = lengths.scratch;
  }
  return runs;
}

inline void split_pairs(const Matrix& scores, const Matrix& indices, const Matrix& pairs) {
  take_every(elements_in_pair(pairs.dtype()), 0, scores, pairs);
  take_every(2, 1, indices, pairs.as(indices.dtype()));
}

struct TopK {
  AscendC::TopKInfo shape;
  int64_t k;
  bool is_largest;
  bool is_small;  // then results are not padded, and each row has its own indices

  // `given_indices` and `finished` have no dtype if they are absent.
  void run(const Start& values, const Start& indices, const Start& src, const Start& given_indices,
           const Start& finished) const {
    const int64_t rows = shape.outter;
    const int64_t columns = shape.inner;
    if (columns <= 0 || columns % kSortedAtOnce != 0)
      fault("TopK: inner is %ld, but must be a multiple of 32", columns);
    if (k < 1 || k > columns) fault("TopK: k is %ld, but must be from 1 to inner, %ld", k, columns);
    const Matrix x = matrix(src, rows, columns);
    const Matrix scores = is_largest ? x : -x;
    const Matrix places = given_indices.dtype == DType::Unset
                              ? counting<std::int32_t>(columns)
                              : matrix(given_indices, is_small ? rows : 1, columns);
    const int64_t pair = elements_in_pair(src.dtype);
    const Matrix pairs = temporary(src.dtype, rows, columns * pair);
    if (columns == kSortedAtOnce) {
      store(pairs, sorted_groups(scores, places));
    } else {
      for (int64_t i = 0; i < rows; ++i)
        store(pairs.some_rows(i, 1), merged(sorted_groups(scores.some_rows(i, 1),
                                                          places.some_rows(i % places.rows(), 1))));
    }

    const Matrix best = result(values);
    const Matrix best_places = result(indices);
    split_pairs(best, best_places,
                pairs.some_columns(0, round_up(k * pair, block_elements(src.dtype))));
    if (!is_largest) store(best, -best);
    if (finished.dtype == DType::Unset) return;
    const Matrix is_finished = cast(converted(column(finished.as(DType::UINT8), rows), DType::FP16),
                                    DType::INT32, abi::Rounding::Rint);
    store(best_places, (-best_places + shape.n) * is_finished + best_places);
  }

  [[nodiscard]] Matrix result(const Start& start) const {
    return matrix(start, shape.outter, k, is_small ? k : round_up(k, block_elements(start.dtype)));
  }
};

}  // namespace tilecast::steps

namespace AscendC {

// Both count elements of T, as tensors do.
template <typename T>
constexpr uint32_t GetSortLen(uint32_t elemCount) {
  return elemCount * (8 / sizeof(T));
}
template <typename T>
constexpr uint32_t GetSortOffset(uint32_t elemOffset) {
  return GetSortLen<T>(elemOffset);
}

// These chips sort plain scores, so there is nothing to prepare.
template <typename T>
void Concat(LocalTensor<T>& concat, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t) {
  concat = src;
}

template <typename T, bool isFullSort>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& concat,
          const LocalTensor<uint32_t>& index, const LocalTensor<T>&, int32_t repeatTime) {
  using namespace tilecast::steps;
  const int64_t count = repeatTime * kSortedAtOnce;
  const Step groups = sorted_groups(row(concat.start(), count), row(index.start(), count));
  store(row(dst.start(), groups.columns), isFullSort ? merged(groups) : groups);
}

template <typename T>
void Extract(const LocalTensor<T>& dstValue, const LocalTensor<uint32_t>& dstIndex,
             const LocalTensor<T>& sorted, int32_t repeatTime) {
  using namespace tilecast::steps;
  const int64_t count = repeatTime * kSortedAtOnce;
  split_pairs(row(dstValue.start(), count), row(dstIndex.start(), count),
              row(sorted.start(), GetSortLen<T>(count)));
}

template <typename T, bool isExhaustedSuspension = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& sortList,
             const uint16_t elementCountList[4], uint32_t sortedNum[4], uint16_t validBit,
             int32_t repeatTime) {
  MrgSort(dst, sortList,
          MrgSort4Info(elementCountList, isExhaustedSuspension, validBit, repeatTime));
  if constexpr (isExhaustedSuspension) {
    uint16_t taken[4] = {};
    GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
    for (int i = 0; i < 4; ++i) sortedNum[i] = taken[i];
  }
}

template <typename T, bool isInitIndex = false, bool isHasfinish = false, bool isReuseSrc = false,
          TopKMode topkMode = TopKMode::TOPK_NORMAL>
void TopK(const LocalTensor<T>& dstValue, const LocalTensor<int32_t>& dstIndex,
          const LocalTensor<T>& src, const LocalTensor<int32_t>& srcIndex,
          const LocalTensor<bool>& finish, int32_t k, const TopkTiling&, const TopKInfo& info,
          bool isLargest = true) {
  using tilecast::steps::unless;
  tilecast::steps::TopK{info, k, isLargest, topkMode == TopKMode::TOPK_NSMALL}.run(
      dstValue.start(), dstIndex.start(), src.start(), unless(!isInitIndex, srcIndex.start()),
      unless(!isHasfinish, finish.start()));
}
template <typename T, bool isInitIndex = false, bool isHasfinish = false, bool isReuseSrc = false,
          TopKMode topkMode = TopKMode::TOPK_NORMAL>
void TopK(const LocalTensor<T>& dstValue, const LocalTensor<int32_t>& dstIndex,
          const LocalTensor<T>& src, const LocalTensor<int32_t>& srcIndex,
          const LocalTensor<bool>& finish, const LocalTensor<uint8_t>&, int32_t k,
          const TopkTiling& tiling, const TopKInfo& info, bool isLargest = true) {
  TopK<T, isInitIndex, isHasfinish, isReuseSrc, topkMode>(dstValue, dstIndex, src, srcIndex, finish,
                                                          k, tiling, info, isLargest);
}

}  // namespace AscendC
