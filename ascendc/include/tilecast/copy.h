// Copies in whole blocks.
#pragma once

#include "tensor.h"

namespace AscendC {

// Lengths and gaps count blocks of 32 bytes.
struct DataCopyParams {
  DataCopyParams() {}
  DataCopyParams(uint16_t count, uint16_t length, uint16_t source_gap, uint16_t target_gap)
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

}  // namespace AscendC

namespace tilecast {

// The register that SetAtomicAdd and its kin write. Every store to GM obeys it.
struct AtomicMode {
  abi::Atomic atomic = abi::Atomic::None;
  abi::DType dtype = abi::DType::Unset;
};

inline void copy_blocks(const Start& target, const Start& source, std::int64_t rows,
                        std::int64_t blocks, std::int64_t source_gap, std::int64_t target_gap) {
  const std::int64_t block = block_elements(source.dtype);
  const bool stays_in_ub = source.memory == abi::Memory::UB && target.memory == abi::Memory::UB;
  abi::Call copy = call(stays_in_ub ? "vcopy" : "load");
  copy.x = source.view({{rows, (blocks + source_gap) * block}, {blocks * block, 1}});
  copy.out = target.view({{rows, (blocks + target_gap) * block}, {blocks * block, 1}});
  if (target.memory == abi::Memory::GM) copy.options.atomic = core_local<AtomicMode>().atomic;
  const bool uses_ub = source.memory == abi::Memory::UB || target.memory == abi::Memory::UB;
  (uses_ub ? run_on_vector : run_on_cube)(copy);
}

}  // namespace tilecast

namespace AscendC {

template <typename T, template <typename> class Target, template <typename> class Source>
void DataCopy(const Target<T>& target, const Source<T>& source, const DataCopyParams& params) {
  tilecast::copy_blocks(target.start(), source.start(), params.blockCount, params.blockLen,
                        params.srcStride, params.dstStride);
}

// What is left after the last whole block is not copied.
template <typename T, template <typename> class Target, template <typename> class Source>
void DataCopy(const Target<T>& target, const Source<T>& source, uint32_t count) {
  tilecast::copy_blocks(target.start(), source.start(), 1, count * tilecast::kBitsOf<T> / 256, 0,
                        0);
}

}  // namespace AscendC
