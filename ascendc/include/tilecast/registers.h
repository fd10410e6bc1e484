// The control register, and the first state of all registers.
#pragma once

#include "atomics.h"
#include "vector/repeats.h"

namespace tilecast {

// Floats overflow to infinity, and casts to integers saturate.
struct Saturation {
  bool of_floats = false;
  bool of_casts = true;
};

inline void set_saturation(bool Saturation::* which, bool is_on) {
  core_local<Saturation>().*which = is_on;
  if (is_on != Saturation{}.*which)
    note_once([] {
      return "the saturation mode is not modelled, so results that overflow may differ from a "
             "board's";
    });
}

inline constexpr int kNoSaturationBit = 48;

}  // namespace tilecast

namespace AscendC {

inline void InitSocState() {
  DisableDmaAtomic();
  tilecast::mask_register() = {};
}

struct AscendCUtils {
  static constexpr int32_t GetBitSize(int32_t size_bytes) { return size_bytes * 8; }
  static constexpr int32_t GetC0Size() { return DEFAULT_C0_SIZE; }
  static constexpr int32_t GetC0Count(int32_t element_bytes) { return GetC0Size() / element_bytes; }

  template <typename T>
  static void SetMask(int32_t lanes) {
    SetVectorMask<T>(lanes);
  }
  template <typename T>
  static void SetMask(uint64_t high, uint64_t low) {
    SetVectorMask<T>(high, low);
  }
  static void ResetMask() { AscendC::ResetMask(); }
  // The manual does not describe it, but samples turn it on around a kernel.
  static void SetOverflow(uint64_t mode) {
    if (mode != 0)
      tilecast::note_once([] {
        return "the overflow mode is not modelled, so results that overflow may differ from a "
               "board's";
      });
  }
};

enum class SaturationMode : uint8_t { FLOAT, CAST };

template <SaturationMode Mode>
void SetSaturationFlag(bool is_on) {
  using tilecast::Saturation;
  tilecast::set_saturation(
      Mode == SaturationMode::FLOAT ? &Saturation::of_floats : &Saturation::of_casts, is_on);
}
template <SaturationMode Mode>
bool GetSaturationFlag() {
  const auto& saturation = tilecast::core_local<tilecast::Saturation>();
  return Mode == SaturationMode::FLOAT ? saturation.of_floats : saturation.of_casts;
}

template <int8_t FirstBit, int8_t LastBit>
int64_t GetCtrlSpr() {
  if (FirstBit != tilecast::kNoSaturationBit || LastBit != FirstBit)
    tilecast::unsupported("bits of the CTRL register other than bit 48");
  return GetSaturationFlag<SaturationMode::FLOAT>() ? 0 : 1;
}
template <int8_t FirstBit, int8_t LastBit>
void SetCtrlSpr(int64_t value) {
  if (value != GetCtrlSpr<FirstBit, LastBit>())
    SetSaturationFlag<SaturationMode::FLOAT>(value == 0);
}

}  // namespace AscendC
