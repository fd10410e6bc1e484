// Copies from L1 into the bias table (BT) and FixPipe's buffer (FB).
#pragma once

#include "fractals.h"

namespace tilecast::cube {

inline bool is_table(abi::Memory memory) {
  return memory == abi::Memory::BT || memory == abi::Memory::FB;
}

inline std::int64_t table_unit_bytes(abi::Memory memory) {
  return memory == abi::Memory::BT ? 64 : 128;
}

// The length and the target's gap count the table's units, and the source's gap counts blocks.
// A bias of FP16 widens, so it fills twice the bytes that are read.
inline void copy_to_table(const Start& target, const Start& source, std::int64_t rows,
                          std::int64_t length, std::int64_t source_gap, std::int64_t target_gap) {
  const std::int64_t unit_bits = 8 * table_unit_bytes(target.memory);
  const std::int64_t count = length * unit_bits / bits_of(source.dtype);
  load(target.view({{rows, count + target_gap * unit_bits / bits_of(target.dtype)}, {count, 1}}),
       source.view({{rows, count + source_gap * block_of(source)}, {count, 1}}));
}

}  // namespace tilecast::cube
