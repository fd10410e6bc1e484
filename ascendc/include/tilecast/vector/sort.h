// Sorting pairs of 8 bytes: a score, and at byte 4 its index.
#pragma once

#include "reduce.h"

namespace AscendC {

inline constexpr int32_t MRG_SORT_ELEMENT_LEN = 4;

template <typename T>
struct MrgSortSrcList {
  MrgSortSrcList() = default;
  MrgSortSrcList(const LocalTensor<T>& first, const LocalTensor<T>& second,
                 const LocalTensor<T>& third, const LocalTensor<T>& fourth)
      : src1(first), src2(second), src3(third), src4(fourth) {}

  LocalTensor<T> src1, src2, src3, src4;
};

struct MrgSort4Info {
  MrgSort4Info() = default;
  MrgSort4Info(const uint16_t lengths[], bool suspends, uint16_t valid, uint16_t repeats)
      : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
        ifExhaustedSuspension(suspends),
        validBit(valid),
        repeatTimes(repeats) {}

  uint16_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
  bool ifExhaustedSuspension = false;
  uint16_t validBit = 0;
  uint16_t repeatTimes = 1;
};

}  // namespace AscendC

namespace tilecast {

inline constexpr std::int64_t kPairBytes = 8;
inline constexpr int kMergedLists = AscendC::MRG_SORT_ELEMENT_LEN;

struct MergeRegister {
  std::uint16_t taken[kMergedLists] = {};
};

inline void sort_groups(const Start& out, const Start& scores, const Start& indices,
                        std::int64_t repeats) {
  abi::Call sort = call("vbitsort");
  sort.options.packed = true;
  sort.x = scores.dense(32 * repeats);
  sort.y = indices.dense(32 * repeats);
  sort.out = out.dense(32 * repeats * kPairBytes * 8 / bits_of(out.dtype));
  run_on_vector(sort);
}

// The lists may lie anywhere and the merge may stop early, which no opcode can say.
// Returns the pairs that it wrote.
inline std::int64_t merge_once(std::uint8_t* out, const Start* lists, const std::uint64_t* lengths,
                               std::int64_t skip_bytes, bool suspends) {
  MergeRegister& state = core_local<MergeRegister>() = {};
  const auto next = [&](int list) {
    return lists[list].address + skip_bytes + state.taken[list] * kPairBytes;
  };
  for (std::int64_t done = 0;; ++done) {
    int best = -1;
    float best_score = 0;
    for (int list = 0; list < kMergedLists; ++list) {
      if (state.taken[list] == lengths[list]) continue;
      const float score = float_at(next(list), lists[list].dtype);
      const bool is_better =
          score > best_score || (__builtin_isnan(score) && !__builtin_isnan(best_score));
      if (best >= 0 && !is_better) continue;
      best = list;
      best_score = score;
    }
    if (best < 0) return done;
    std::memmove(out + done * kPairBytes, next(best), kPairBytes);
    if (++state.taken[best] == lengths[best] && suspends) return done + 1;
  }
}

[[gnu::noinline]] inline void merge_lists(const Start& out, const Start* lists,
                                          const AscendC::MrgSort4Info& by) {
  if (skips_vector_work()) return;
  if (by.validBit != 3 && by.validBit != 7 && by.validBit != 15)
    fault("MrgSort: validBit is %d, but must be 3, 7 or 15", by.validBit);
  if (by.ifExhaustedSuspension && !runtime->computes_values)
    access_element(lists[0], false);  // which says that values are off
  std::uint64_t lengths[kMergedLists] = {};
  std::int64_t pairs = 0;
  bool is_contiguous = true;
  for (int list = 0; list < kMergedLists && (by.validBit >> list) != 0; ++list) {
    lengths[list] = by.elementLengths[list];
    is_contiguous &=
        lengths[list] == 0 || lists[list].address == lists[0].address + pairs * kPairBytes;
    pairs += by.elementLengths[list];
  }
  const std::int64_t step = pairs * kPairBytes;
  if (step * by.repeatTimes == 0) return;
  const std::int64_t last = (by.repeatTimes - 1) * step;
  for (int list = 0; list < kMergedLists; ++list) {
    if (lengths[list] > 0)
      require_in_ub("MrgSort", lists[list].address, last + lengths[list] * kPairBytes);
  }
  require_in_ub("MrgSort", out.address, last + step);
  std::int64_t merged = pairs;
  for (std::int64_t skip = 0; computes_on_vector() && skip <= last; skip += step)
    merged = merge_once(out.address + skip, lists, lengths, skip, by.ifExhaustedSuspension);

  const std::int64_t elements = (last + merged * kPairBytes) * 8 / bits_of(out.dtype);
  abi::Call merge = call("vmrgsort", abi::Part::TimeOnly);
  merge.options.packed = true;
  merge.x = lists[0].view({{elements, is_contiguous ? 1 : 0}});
  merge.y = immediate(lengths, kMergedLists);
  merge.out = out.dense(elements);
  run_on_vector(merge);
}

}  // namespace tilecast

namespace AscendC {

template <typename T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& src0,
            const LocalTensor<uint32_t>& src1, int32_t repeatTime) {
  tilecast::sort_groups(dst.start(), src0.start(), src1.start(), repeatTime);
}

template <typename T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& params) {
  const tilecast::Start lists[] = {src.src1.start(), src.src2.start(), src.src3.start(),
                                   src.src4.start()};
  tilecast::merge_lists(dst.start(), lists, params);
}

inline void GetMrgSortResult(uint16_t& mrgSortList1, uint16_t& mrgSortList2, uint16_t& mrgSortList3,
                             uint16_t& mrgSortList4) {
  const uint16_t* taken = tilecast::core_local<tilecast::MergeRegister>().taken;
  mrgSortList1 = taken[0];
  mrgSortList2 = taken[1];
  mrgSortList3 = taken[2];
  mrgSortList4 = taken[3];
}

}  // namespace AscendC
