// What is known of each fractal of L0C: whether it holds sums, and its unit flag.
#pragma once

#include "fractals.h"

namespace tilecast::cube {

inline constexpr std::uint8_t kUnitFlagHandsOver = 3;

// Fractals of L0C that lie side by side.
struct Fractals {
  Fractals(const Start& start, std::int64_t rows, std::int64_t strips) {
    constexpr std::int64_t kRowBytes = kRows * sizeof(float);
    const std::int64_t first_row = (start.address - memory_start(abi::Memory::L0C)) / kRowBytes;
    first = first_row / kRows;
    end = first + (ceil_div((first_row % kRows) + rows, kRows) * strips);
  }

  std::int64_t first, end;
};

class FractalSet {
 public:
  [[nodiscard]] bool has_any(const Fractals& range) const { return differs(range, 0); }
  [[nodiscard]] bool has_all(const Fractals& range) const { return !differs(range, ~Word{}); }
  void put(const Fractals& range, bool is_in) {
    for_words(range, [&](std::int64_t i, Word mask) {
      words_[i] = is_in ? words_[i] | mask : words_[i] & ~mask;
    });
  }

 private:
  using Word = std::uint64_t;
  static constexpr std::int64_t kBits = 64;
  static constexpr std::int64_t kWords = 16;  // for 1 MiB

  template <typename Visit>
  static void for_words(const Fractals& range, Visit visit) {
    for (std::int64_t at = range.first; 0 <= at && at < range.end && at < kWords * kBits;) {
      const std::int64_t next = round_up(at + 1, kBits);
      const std::int64_t spare = next > range.end ? next - range.end : 0;
      visit(at / kBits, (~Word{} << (at % kBits)) & (~Word{} >> spare));
      at = next;
    }
  }
  [[nodiscard]] bool differs(const Fractals& range, Word from) const {
    Word found = 0;
    for_words(range, [&](std::int64_t i, Word mask) { found |= (words_[i] ^ from) & mask; });
    return found != 0;
  }

  Word words_[kWords] = {};
};

// It follows the kernel's order, in which the values are computed too.
class Sums {
 public:
  void write(const Fractals& range, bool adds, int unit_flag) {
    if (adds && !written_.has_all(range)) {
      runtime->finding("unwritten",
                       "Mmad adds to a part of L0C that nothing has written. That holds zeros "
                       "here, but old sums on a board. Set cmatrixInitVal in the first Mmad",
                       false);
    }
    if (unit_flag != 0 && handed_over_.has_any(range)) {
      runtime->finding("unit-flag",
                       "Mmad would wait for ever: an earlier Mmad with unitFlag 3 has handed over "
                       "this part of L0C, and no Fixpipe with unitFlag 3 has given it back. Use "
                       "unitFlag 2 in all but the last Mmad of a sum",
                       true);
    }
    has_run_ = true;
    written_.put(range, true);
    if (unit_flag == kUnitFlagHandsOver) handed_over_.put(range, true);
  }

  void read(const Fractals& range, int unit_flag) {
    if (unit_flag != 0 && has_run_ && !handed_over_.has_all(range)) {
      fault(
          "Fixpipe with a unitFlag would wait for ever: it reads a part of L0C that no Mmad with "
          "unitFlag 3 has handed over, or that an earlier Fixpipe has given back");
    }
    if (unit_flag == 0 && handed_over_.has_any(range)) {
      runtime->finding("unit-flag",
                       "Fixpipe has no unitFlag, but its Mmad has 3. So it does not wait for that "
                       "Mmad, and never gives L0C back. Set unitFlag in both, or in neither",
                       false);
    }
    if (unit_flag == kUnitFlagHandsOver) handed_over_.put(range, false);
  }

  void clear_unit_flags() { handed_over_ = {}; }

 private:
  FractalSet written_, handed_over_;
  bool has_run_ = false;  // else the sums may be the Matmul API's, whose flags are not kept
};

}  // namespace tilecast::cube
