// Copies between GM and UB whose rows are any number of bytes.
#pragma once

#include "copy.h"

namespace AscendC {

// The length counts bytes. A gap counts bytes in GM, and blocks in UB.
struct DataCopyExtParams {
  constexpr DataCopyExtParams() {}
  constexpr DataCopyExtParams(uint16_t count, uint32_t length, uint32_t source_gap,
                              uint32_t target_gap, uint32_t reserved)
      : blockCount(count),
        blockLen(length),
        srcStride(source_gap),
        dstStride(target_gap),
        rsv(reserved) {}

  uint16_t blockCount = 1;
  uint32_t blockLen = 0;
  uint32_t srcStride = 0;
  uint32_t dstStride = 0;
  uint32_t rsv = 0;
};

template <typename T>
struct DataCopyPadExtParams {
  constexpr DataCopyPadExtParams() {}
  constexpr DataCopyPadExtParams(bool sets_value, uint8_t left, uint8_t right, T value)
      : isPad(sets_value), leftPadding(left), rightPadding(right), paddingValue(value) {}

  bool isPad = false;
  uint8_t leftPadding = 0;  // in elements
  uint8_t rightPadding = 0;
  T paddingValue{};
};

// Its value is the element's bits.
struct DataCopyPadParams {
  constexpr DataCopyPadParams() {}
  constexpr DataCopyPadParams(bool sets_value, uint8_t left, uint8_t right, uint64_t bits)
      : isPad(sets_value), leftPadding(left), rightPadding(right), paddingValue(bits) {}

  bool isPad = false;
  uint8_t leftPadding = 0;
  uint8_t rightPadding = 0;
  uint64_t paddingValue = 0;
};

}  // namespace AscendC

namespace tilecast {

inline constexpr std::int64_t kMostRowBytes = (1 << 21) - 1;

struct PadRegister {
  std::uint64_t bits = 0;
};

template <typename T>
std::uint64_t pad_bits(const T& value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value < sizeof bits ? sizeof value : sizeof bits);
  return bits;
}

// Returns whether this core has anything to copy.
inline bool check_padded_copy(const Start& target, const Start& source,
                              const AscendC::DataCopyExtParams& params) {
  const abi::Memory local = target.memory == abi::Memory::GM ? source.memory : target.memory;
  if (local != abi::Memory::UB)
    fault("DataCopyPad copies between GM and UB, not %s", name_of(local));
  if (params.blockCount == 0 || params.blockLen == 0) return false;
  if (kIsCube && core().kind != abi::KernelKind::Cube) return false;
  if (params.blockLen > kMostRowBytes)
    fault("DataCopyPad: blockLen is %u, over the limit of %ld", params.blockLen, kMostRowBytes);
  check_copy("DataCopyPad", target, source, params.blockCount);
  return true;
}

inline void store_rows(const Start& target, const Start& source,
                       const AscendC::DataCopyExtParams& params) {
  if (!check_padded_copy(target, source, params)) return;
  const std::int64_t length = params.blockLen;
  run_copy(row_copy(
      target, source,
      {params.blockCount, length, round_up(length, kBlockBytes) + (params.srcStride * kBlockBytes),
       length + params.dstStride}));
}

// Each row fills whole blocks. Without left or right padding, its first element fills the rest.
inline void load_rows(const Start& target, const Start& source,
                      const AscendC::DataCopyExtParams& params,
                      const AscendC::DataCopyPadParams& pad) {
  std::uint64_t& pad_value = core_local<PadRegister>().bits;
  if (pad.isPad) pad_value = pad.paddingValue;
  if (!check_padded_copy(target, source, params)) return;
  const std::int64_t element_bytes = ceil_div(bits_of(source.dtype), 8);
  const std::int64_t left = pad.leftPadding * element_bytes;
  const std::int64_t right = pad.rightPadding * element_bytes;
  if (left > kBlockBytes || right > kBlockBytes)
    fault(
        "DataCopyPad: the padding is %ld bytes on the left and %ld on the right, over the limit of "
        "%ld",
        left, right, kBlockBytes);
  const std::int64_t length = params.blockLen;
  const std::int64_t width = round_up(left + length + right, kBlockBytes);
  const Rows rows{params.blockCount, length, length + params.srcStride,
                  width + (params.dstStride * kBlockBytes)};
  abi::Call copy = row_copy(target, source, rows);
  if (width == length) return run_copy(copy);

  // The table's load pads on the right only, and by less than two blocks.
  const std::int64_t timed_width =
      AscendC::Std::min(width, round_up(length, kBlockBytes) + kBlockBytes);
  copy.part = abi::Part::TimeOnly;
  copy.options.has_pad = true;
  copy.out.axes[1].count = timed_width * 8 / bits_of(copy.out.dtype);
  if (rows.count == 1) copy.out.axes[0].stride = copy.out.axes[1].count;
  run_copy(copy);
  if (!runtime->computes_values) return;
  for (std::int64_t row = 0; row < rows.count; ++row) {
    const std::uint8_t* from = source.address + (row * rows.source_step_bytes);
    std::uint8_t* to = target.address + (row * rows.target_step_bytes);
    const auto* filler = left + right == 0 ? from : reinterpret_cast<std::uint8_t*>(&pad_value);
    for (std::int64_t i = 0; i < left; ++i) to[i] = filler[i % element_bytes];
    std::memcpy(to + left, from, length);
    for (std::int64_t i = left + length; i < width; ++i) to[i] = filler[i % element_bytes];
  }
}

constexpr AscendC::DataCopyExtParams widened(const AscendC::DataCopyParams& params) {
  return {params.blockCount, params.blockLen, params.srcStride, params.dstStride, 0};
}

}  // namespace tilecast

namespace AscendC {

template <typename T, TPosition Position = TPosition::MAX>
void SetPadValue(T value) {
  tilecast::core_local<tilecast::PadRegister>().bits = tilecast::pad_bits(value);
}

template <typename T>
void DataCopyPad(const LocalTensor<T>& target, const GlobalTensor<T>& source,
                 const DataCopyExtParams& params, const DataCopyPadExtParams<PrimT<T>>& pad) {
  tilecast::load_rows(
      target.start(), source.start(), params,
      {pad.isPad, pad.leftPadding, pad.rightPadding, tilecast::pad_bits(pad.paddingValue)});
}
template <typename T>
void DataCopyPad(const LocalTensor<T>& target, const GlobalTensor<T>& source,
                 const DataCopyParams& params, const DataCopyPadParams& pad) {
  tilecast::load_rows(target.start(), source.start(), tilecast::widened(params), pad);
}
template <typename T>
void DataCopyPad(const GlobalTensor<T>& target, const LocalTensor<T>& source,
                 const DataCopyExtParams& params) {
  tilecast::store_rows(target.start(), source.start(), params);
}
template <typename T>
void DataCopyPad(const GlobalTensor<T>& target, const LocalTensor<T>& source,
                 const DataCopyParams& params) {
  tilecast::store_rows(target.start(), source.start(), tilecast::widened(params));
}

}  // namespace AscendC
