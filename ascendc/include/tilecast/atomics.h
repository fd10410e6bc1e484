// The register that makes stores to GM atomic.
#pragma once

#include "views.h"

namespace tilecast {

struct AtomicMode {
  abi::Atomic atomic = abi::Atomic::None;
  abi::DType dtype = abi::DType::Unset;  // the store works in this, whatever the tensors hold
};

template <typename T>
void set_atomic(abi::Atomic atomic) {
  using D = abi::DType;
  constexpr D kType = dtype_of<T>();
  if (kType != D::FP16 && kType != D::BF16 && kType != D::FP32 && kType != D::INT8 &&
      kType != D::INT16 && kType != D::INT32)
    fault("an atomic store takes int8_t, int16_t, int32_t, half, bfloat16_t or float");
  core_local<AtomicMode>() = {atomic, kType};
}

}  // namespace tilecast

namespace AscendC {

template <typename T = float>
void SetAtomicAdd() {
  tilecast::set_atomic<T>(tilecast::abi::Atomic::Add);
}
template <typename T = float>
void SetAtomicMax() {
  tilecast::set_atomic<T>(tilecast::abi::Atomic::Max);
}
template <typename T = float>
void SetAtomicMin() {
  tilecast::set_atomic<T>(tilecast::abi::Atomic::Min);
}
template <typename T>
void SetAtomicType() {
  tilecast::set_atomic<T>(tilecast::core_local<tilecast::AtomicMode>().atomic);
}
inline void DisableDmaAtomic() { tilecast::core_local<tilecast::AtomicMode>() = {}; }
inline void SetAtomicNone() { DisableDmaAtomic(); }

}  // namespace AscendC

inline void set_atomic_none() { AscendC::DisableDmaAtomic(); }
