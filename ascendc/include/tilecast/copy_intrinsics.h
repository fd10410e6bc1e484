// The compiler's own padded copies, which take pointers.
#pragma once

#include "padded_copy.h"

namespace tilecast {

inline Start start_in(abi::Memory memory, const void* address,
                      abi::DType dtype = abi::DType::UINT8) {
  if (memory == abi::Memory::GM)
    return start_in_gm(static_cast<const std::uint8_t*>(address)).as(dtype);
  return {local_address(memory, reinterpret_cast<std::uintptr_t>(address)), nullptr, memory, dtype};
}

}  // namespace tilecast

#define TILECAST_PADDED_COPIES(bits)                                                             \
  inline void copy_gm_to_ubuf_align_b##bits(                                                     \
      void* target, const void* source, uint8_t /*sid*/, uint16_t rows, uint32_t size_bytes,     \
      uint8_t left, uint8_t right, uint32_t source_gap, uint32_t target_gap) {                   \
    tilecast::load_rows(tilecast::start_in(tilecast::abi::Memory::UB, target),                   \
                        tilecast::start_in(tilecast::abi::Memory::GM, source,                    \
                                           tilecast::dtype_of<uint##bits##_t>()),                \
                        {rows, size_bytes, source_gap, target_gap, 0}, {false, left, right, 0}); \
  }                                                                                              \
  inline void copy_ubuf_to_gm_align_b##bits(                                                     \
      void* target, const void* source, uint8_t /*sid*/, uint16_t rows, uint32_t size_bytes,     \
      uint8_t /*left*/, uint8_t /*right*/, uint32_t source_gap, uint32_t target_gap) {           \
    tilecast::store_rows(tilecast::start_in(tilecast::abi::Memory::GM, target),                  \
                         tilecast::start_in(tilecast::abi::Memory::UB, source),                  \
                         {rows, size_bytes, source_gap, target_gap, 0});                         \
  }
TILECAST_PADDED_COPIES(8)
TILECAST_PADDED_COPIES(16)
TILECAST_PADDED_COPIES(32)
#undef TILECAST_PADDED_COPIES

inline void set_mov_pad_val(uint64_t bits) { AscendC::SetPadValue(bits); }
