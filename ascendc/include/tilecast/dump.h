// The text of DumpTensor. It is the same as that of the scripts' dump_tensor.
#pragma once

#include <cstdlib>
#include <cstring>

#include "views.h"

namespace tilecast {

inline bool prints_in_kernels() {
#if defined(ASCENDC_DUMP) && ASCENDC_DUMP + 0 == 0
  return false;
#else
  const char* setting = std::getenv("ASCENDC_DUMP");
  return !setting || std::strcmp(setting, "0") != 0;
#endif
}

template <typename T, typename Shown>
void print_element(const char* format, const Start& start, std::int64_t index) {
  T value;
  std::memcpy(static_cast<void*>(&value), start.plus(index).address, sizeof value);
  std::printf(format, static_cast<Shown>(value));
}

struct DumpedType {
  const char* name;
  const char* format;
  void (*print)(const char*, const Start&, std::int64_t);
};

inline DumpedType dumped_type(abi::DType dtype) {
  using abi::DType;
  switch (dtype) {
    case DType::FP16: return {"float16", "%f", print_element<half, float>};
    case DType::BF16: return {"bfloat16", "%f", print_element<bfloat16_t, float>};
    case DType::FP32: return {"float32", "%f", print_element<float, float>};
    case DType::INT8: return {"int8", "%d", print_element<std::int8_t, int>};
    case DType::INT16: return {"int16", "%d", print_element<std::int16_t, int>};
    case DType::INT32: return {"int32", "%d", print_element<std::int32_t, int>};
    case DType::INT64: return {"int64", "%ld", print_element<long, long>};
    case DType::BOOL: return {"bool", "%d", print_element<std::uint8_t, int>};
    case DType::UINT8: return {"uint8", "%d", print_element<std::uint8_t, int>};
    case DType::UINT16: return {"uint16", "%d", print_element<std::uint16_t, int>};
    case DType::UINT32: return {"uint32", "%ld", print_element<std::uint32_t, long>};
    case DType::UINT64: return {"uint64", "%lu", print_element<long, long>};
    default: fault("DumpTensor: this type cannot be dumped; convert it to one of 8 bits or more");
  }
}

// Refuses a dump that leaves its memory. Returns the address that the chip would print.
inline std::uint32_t check_dump(const Start& start, std::int64_t size_bytes) {
  const auto memory = static_cast<int>(start.memory);
  const bool is_global = start.memory == abi::Memory::GM;
  const std::int64_t place = start.address - (is_global ? nullptr : core().memories[memory]);
  const std::int64_t left =
      is_global ? runtime->bytes_left(start.address) : runtime->capacity_bytes[memory] - place;
  if (place < 0 || left < 0) fault("DumpTensor: the tensor has no memory");
  if (size_bytes > round_up(left, kBlockBytes))
    fault("DumpTensor: this reads %ld bytes, but the memory has %ld from there", size_bytes, left);
  return static_cast<std::uint32_t>(place);
}

inline bool takes_dump_space(std::int64_t size_bytes) {
  constexpr std::int64_t kSpaceBytes = 1 << 20;
  constexpr std::int64_t kHeadBytes = 32;
  constexpr std::int64_t kMostCallBytes = 30 << 10;
  struct Space {
    std::int64_t bytes_left = kSpaceBytes - 128;  // less the core's header and the version line
  };
  std::int64_t& left = core_local<Space>().bytes_left;
  const std::int64_t needed = kHeadBytes + round_up(size_bytes, kBlockBytes);
  if (needed > left) {
    runtime->finding("dump-space",
                     "DumpTensor needs more than is left of the 1 MB that a core has for dumps. "
                     "Dumps that do not fit are skipped, as on the chip; dump fewer elements",
                     false);
    return false;
  }
  if (needed > kMostCallBytes) {
    runtime->finding(
        "dump-size",
        "the chip prints nothing for a DumpTensor of over 30 KB (30720 bytes, with its "
        "header); dump the tensor in slices",
        false);
  }
  left -= needed;
  return true;
}

inline void print_shaped(const Start& start, std::int64_t count, const std::uint32_t* shape,
                         int rank) {
  constexpr std::int64_t kMostCells = 1 << 24;
  const DumpedType type = dumped_type(start.dtype);
  std::int64_t cells = 1;
  for (int axis = 0; axis < rank; ++axis) {
    cells *= shape[axis];
    if (cells < 1 || cells > kMostCells)
      fault("DumpTensor: the shape must have 1 to %ld cells", kMostCells);
  }
  if (cells != count) {
    for (int axis = 0; axis < rank; ++axis)
      std::printf(axis ? ", %u" : "shape is [%u", shape[axis]);
    std::printf("], dumpSize is %ld, %s.\n", count,
                cells > count ? "data is not enough" : "dumpSize is greater than shapeSize");
  }
  const auto brackets = [&](std::int64_t edge, char bracket) {
    for (int axis = rank - 1; axis >= 0 && edge % shape[axis] == 0; edge /= shape[axis--])
      std::putchar(bracket);
  };
  for (std::int64_t i = 0; i < cells; ++i) {
    if (i > 0) std::fputs(i % shape[rank - 1] == 0 ? ",\n" : ",", stdout);
    brackets(i, '[');
    if (i < count) {
      type.print(type.format, start, i);
    } else {
      std::putchar('-');
    }
    brackets(i + 1, ']');
  }
}

inline void dump(const Start& start, std::uint32_t desc, std::int64_t count,
                 const std::uint32_t* shape = nullptr, int rank = 0) {
  using abi::Memory;
  constexpr int kValuesPerLine = 30;  // the first line holds one more
  const char* position = start.memory == Memory::GM    ? "GM"
                         : start.memory == Memory::UB  ? "UB"
                         : start.memory == Memory::L1  ? "L1"
                         : start.memory == Memory::L0C ? "L0C"
                                                       : nullptr;
  if (!prints_in_kernels()) return;
  if (!position) fault("DumpTensor: the tensor must lie in GM, UB, L1 or L0C");
  if (start.memory != Memory::GM && kIsCube == (start.memory == Memory::UB))
    return;  // the other kind of core has this memory, and dumps it
  if (!runtime->computes_values)
    fault("DumpTensor needs values; turn them on, or turn dumps off with ASCENDC_DUMP=0");
  const DumpedType type = dumped_type(start.dtype);
  const std::int64_t size_bytes = count * bits_of(start.dtype) / 8;
  const std::uint32_t address = check_dump(start, size_bytes);
  if (!takes_dump_space(size_bytes)) return;
  std::printf("DumpTensor: desc=%u, addr=%x, data_type=%s, position=%s, dump_size=%ld\n", desc,
              address, type.name, position, count);
  if (rank > 0) {
    print_shaped(start, count, shape, rank);
  } else {
    std::putchar('[');
    for (std::int64_t i = 0; i < count; ++i) {
      if (i > 0) std::fputs(i > 1 && i % kValuesPerLine == 1 ? ", \n" : ", ", stdout);
      type.print(type.format, start, i);
    }
    std::putchar(']');
  }
  std::putchar('\n');
  std::fflush(stdout);
}

// A pointer says nothing of its memory here, so its address must.
template <typename T>
Start dumped_start(const T* pointer) {
  auto* address = reinterpret_cast<std::uint8_t*>(const_cast<T*>(pointer));
  for (std::size_t memory = 1; memory < abi::kMemoryCount; ++memory) {
    const std::uint8_t* first = core().memories[memory];
    if (first && address >= first && address < first + runtime->capacity_bytes[memory])
      return {address, nullptr, static_cast<abi::Memory>(memory), dtype_of<T>()};
  }
  return {address, nullptr, abi::Memory::GM, dtype_of<T>()};
}

}  // namespace tilecast
