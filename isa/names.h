// The machine's vocabulary: memories, element types, layouts and pipes, with their spellings.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <ostream>
#include <string>
#include <string_view>

namespace tilecast {

enum class Memory : std::uint8_t { GM, UB, L1, L0A, L0B, L0C, FB, BT, VEC, SCALAR };
inline constexpr std::size_t kMemoryCount = 10;
// The hardware keeps track of registers: they have no address, and cannot race.
constexpr bool is_register(Memory memory) { return memory >= Memory::VEC; }

enum class DType : std::uint8_t {
  Unset,
  FP16,
  BF16,
  FP32,
  INT4,
  INT8,
  INT16,
  INT32,
  INT64,
  UINT8,
  UINT16,
  UINT32,
  UINT64,
  BOOL,
  UINT1,
  UINT2,
  FP8_E4M3,
  FP8_E5M2,
  HIF8,
  FP8_E8M0,
  FP4_E2M1,
  FP4_E1M2,
};
inline constexpr std::size_t kDTypeCount = 22;

// For `using namespace`, since GCC 10 lacks `using enum`.
// NOLINTBEGIN(readability-identifier-naming)
namespace memory_names {
inline constexpr Memory GM = Memory::GM, UB = Memory::UB, L1 = Memory::L1, L0A = Memory::L0A,
                        L0B = Memory::L0B, L0C = Memory::L0C, FB = Memory::FB, BT = Memory::BT,
                        VEC = Memory::VEC, SCALAR = Memory::SCALAR;
}
namespace dtype_names {
inline constexpr DType Unset = DType::Unset, FP16 = DType::FP16, BF16 = DType::BF16,
                       FP32 = DType::FP32, INT4 = DType::INT4, INT8 = DType::INT8,
                       INT16 = DType::INT16, INT32 = DType::INT32, INT64 = DType::INT64,
                       UINT8 = DType::UINT8, UINT16 = DType::UINT16, UINT32 = DType::UINT32,
                       UINT64 = DType::UINT64, BOOL = DType::BOOL, FP8_E4M3 = DType::FP8_E4M3,
                       FP8_E5M2 = DType::FP8_E5M2, HIF8 = DType::HIF8, FP8_E8M0 = DType::FP8_E8M0,
                       FP4_E2M1 = DType::FP4_E2M1, FP4_E1M2 = DType::FP4_E1M2;
}
// NOLINTEND(readability-identifier-naming)

enum class Format : std::uint8_t { Unset, ND, NZ, NCHW, NHWC, NC1HWC0, FRACTAL, FRACTAL_NZ };

// In data-flow order, which is the order that reports use.
enum class Pipe : std::uint8_t {
  S,
  MTE2,
  MTE1,
  M,
  FIX,
  V,
  RVECLD0,
  RVECLD1,
  RVECEX0,
  RVECEX1,
  RVECST,
  MTE3,
};
inline constexpr std::size_t kPipeCount = 12;

template <typename Enum>
constexpr std::size_t index_of(Enum value) {
  return static_cast<std::size_t>(value);
}

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) add(dtype);
  }
  constexpr void add(DType dtype) { mask_ |= 1U << index_of(dtype); }
  [[nodiscard]] constexpr bool has(DType dtype) const { return (mask_ >> index_of(dtype)) & 1U; }
  [[nodiscard]] constexpr bool empty() const { return mask_ == 0; }
  constexpr DTypeSet operator|(DTypeSet other) const {
    other.mask_ |= mask_;
    return other;
  }

 private:
  std::uint32_t mask_ = 0;
};

constexpr int bits_of(DType dtype) {
  constexpr std::array<int, kDTypeCount> kBits{0,  16, 16, 32, 4, 8, 16, 32, 64, 8, 16,
                                               32, 64, 8,  1,  2, 8, 8,  8,  8,  4, 4};
  return kBits[index_of(dtype)];
}

constexpr bool is_float(DType dtype) {
  return dtype == DType::FP16 || dtype == DType::BF16 || dtype == DType::FP32;
}

// The 950's floats of 8 and 4 bits, which only casts and the cube take.
constexpr bool is_narrow_float(DType dtype) { return dtype >= DType::FP8_E4M3; }

constexpr bool is_fractal(Format format) {
  return format == Format::NZ || format == Format::FRACTAL_NZ || format == Format::FRACTAL;
}

std::string_view name_of(Memory memory);
std::string_view name_of(DType dtype);
std::string_view name_of(Format format);
std::string_view name_of(Pipe pipe);

std::ostream& operator<<(std::ostream& out, Memory memory);
std::ostream& operator<<(std::ostream& out, DType dtype);
std::ostream& operator<<(std::ostream& out, Format format);
std::ostream& operator<<(std::ostream& out, Pipe pipe);
std::ostream& operator<<(std::ostream& out, DTypeSet dtypes);

std::string upper_case(std::string_view text);
std::string lower_case(std::string_view text);

// Parsers ignore letter case, and throw an error that lists the valid names.
Memory parse_memory(std::string_view text);
DType parse_dtype(std::string_view text);  // also NumPy's and the profiler's spellings
Format parse_format(std::string_view text);
Pipe parse_pipe(std::string_view text);  // "PIPE-MTE2", "PIPE_MTE2" or "MTE2"

}  // namespace tilecast
