// Picking elements by bits or by offsets. Their places depend on data, so no view can name them
// exactly: the views give the time, and loops move the bytes.
#pragma once

#include "repeats.h"

namespace AscendC {

enum class GatherMaskMode : uint8_t { VERSION_V1, VERSION_V2 };
inline constexpr GatherMaskMode defaultGatherMaskMode = GatherMaskMode::VERSION_V2;

struct GatherMaskParams {
  constexpr GatherMaskParams() = default;
  constexpr GatherMaskParams(uint8_t src0_block, uint16_t repeats, uint16_t src0_repeat,
                             uint8_t src1_repeat)
      : src0BlockStride(src0_block),
        repeatTimes(repeats),
        src0RepeatStride(src0_repeat),
        src1RepeatStride(src1_repeat) {}

  uint8_t src0BlockStride = 1;
  uint16_t repeatTimes = 0;
  uint16_t src0RepeatStride = 8;
  uint8_t src1RepeatStride = 8;
};

struct GatherRepeatParams {
  constexpr GatherRepeatParams() = default;
  constexpr GatherRepeatParams(uint8_t dst_block, uint8_t dst_repeat)
      : dstBlkStride(dst_block), dstRepStride(dst_repeat) {}

  uint8_t dstBlkStride = 1;
  uint8_t dstRepStride = 8;
};

}  // namespace AscendC

namespace tilecast {

// `bits` is absent for a built-in pattern. Returns how many elements it keeps.
inline std::uint64_t gather_by_bits(const Start& out, const Start& source, const Start& bits,
                                    int pattern, bool counts, std::int64_t count,
                                    const AscendC::GatherMaskParams& by) {
  if (skips_vector_work()) return 0;
  static constexpr std::uint8_t kPatterns[] = {0, 0x55, 0xAA, 0x11, 0x22, 0x44, 0x88, 0xFF};
  const bool has_bits = bits.dtype != abi::DType::Unset;
  if (!has_bits && (pattern < 1 || pattern > 7))
    fault("GatherMask: the pattern is %d, but must be from 1 to 7", pattern);
  mask_register().counts = false;
  if (counts) mask_register() = {};
  const Strided x{source, by.src0BlockStride, by.src0RepeatStride};
  const std::int64_t width = repeat_width(source.dtype);
  const Repeats repeats{width, by.repeatTimes, counts ? count : width};
  if (repeats.elements() == 0) return 0;

  const std::int64_t pitch = by.src1RepeatStride * kBlockBytes;
  const std::int64_t row_bytes = ceil_div(repeats.lanes, 8);
  abi::Call compact = with_scalar("vreducev2", pattern, abi::Part::TimeOnly);
  if (has_bits) {
    if (!runtime->computes_values) access_element(bits, false);  // which says that values are off
    require_in_ub("GatherMask", bits.address, (repeats.count - 1) * pitch + row_bytes);
    compact.options.has_scalar = false;
    compact.y = bits.as(abi::DType::UINT8).view({{repeats.count, pitch}, {row_bytes, 1}});
  }
  const auto keeps = [&](std::int64_t repeat, std::int64_t lane) {
    return ((has_bits ? bits.address[repeat * pitch + lane / 8] : kPatterns[pattern]) >>
            (lane % 8)) &
           1;
  };
  require_in_ub("GatherMask", source.address, x.end(repeats) - source.address);
  std::int64_t kept = 0;
  repeats.for_each([&](std::int64_t repeat, std::int64_t lane) { kept += keeps(repeat, lane); });
  compact.options.count = kept > 0 ? kept : 1;
  compact.x = x.rows(repeats, repeats.lanes);
  compact.out = out.dense(compact.options.count);
  compact.out.is_immediate = kept == 0;
  run_on_vector(compact);
  if (!computes_on_vector()) return kept;

  const std::int64_t bytes = bits_of(out.dtype) / 8;
  std::int64_t done = 0;
  repeats.for_each([&](std::int64_t repeat, std::int64_t lane) {
    // The result may overwrite the bits, and must still end where it was checked.
    if (done < kept && keeps(repeat, lane))
      std::memmove(out.address + bytes * done++, x.at(repeats, repeat, lane).address, bytes);
  });
  return kept;
}

// Each lane has one offset in bytes, and moves `piece` elements: one, or a block.
inline void gather_by_offsets(const Strided& out, const Start& table, const Start& offsets,
                              const Repeats& repeats, std::int64_t piece) {
  if (skips_vector_work()) return;
  const char* name = piece == 1 ? "Gather" : "Gatherb";
  const std::int64_t bytes = piece * bits_of(table.dtype) / 8;
  const Repeats written{repeats.width * piece,
                        repeats.count,
                        repeats.lanes * piece,
                        repeats.tail * piece,
                        {repeats.bits[0], repeats.bits[1]},
                        false,
                        repeats.is_counted};
  const auto offset_of = [&](std::int64_t repeat, std::int64_t lane) {
    return value_at<std::uint32_t>(offsets.plus(repeat * repeats.width + lane));
  };
  std::int64_t least = 0;
  std::int64_t end = 0;
  if (computes_on_vector() && repeats.elements() > 0) {
    require_in_ub(name, offsets.address,
                  4 * ((repeats.with_tail() - 1) * repeats.width +
                       repeats.lanes_of(repeats.with_tail() - 1)));
    repeats.for_each([&](std::int64_t repeat, std::int64_t lane) {
      const std::int64_t offset = offset_of(repeat, lane);
      if (offset % bytes != 0) {
        fault("%s: offset %lld is %lld, but must be a multiple of %lld bytes", name,
              ((long long)repeat * repeats.width) + lane, (long long)offset, (long long)bytes);
      }
      if (end == 0 || offset < least) least = offset;
      if (offset + bytes > end) end = offset + bytes;
    });
    require_in_ub(name, table.address + least, end - least);
  }
  for_each_part({out}, written, [&](std::int64_t first, const Repeats& part) {
    abi::Call timed = shaped(call(piece == 1 ? "vgather" : "vgatherb", abi::Part::TimeOnly),
                             {out.from(written, first)}, part);
    timed.options.variant = 0;
    const std::int64_t pieces = part.elements() / piece;
    // The time goes by x's size, so x has as many elements as the result.
    const bool fits = pieces * bytes <= end - least;
    timed.x = table.plus_bytes(least).view({{pieces, fits ? piece : 0}, {piece, 1}});
    timed.extra = offsets.plus(first * repeats.width).dense(pieces);
    run_on_vector(timed);
  });
  if (!computes_on_vector()) return;
  repeats.for_each([&](std::int64_t repeat, std::int64_t lane) {
    const std::uint8_t* from = table.address + offset_of(repeat, lane);
    require_in_ub(name, from, bytes);  // the result may have overwritten the offsets
    std::memmove(out.at(written, repeat, lane * piece).address, from, bytes);
  });
}

}  // namespace tilecast

namespace AscendC {

template <typename T, typename U, GatherMaskMode mode = defaultGatherMaskMode>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0,
                const LocalTensor<U>& src1Pattern, bool reduceMode, uint32_t mask,
                const GatherMaskParams& gatherMaskParams, uint64_t& rsvdCnt) {
  rsvdCnt = tilecast::gather_by_bits(dst.start(), src0.start(), src1Pattern.start(), 0, reduceMode,
                                     mask, gatherMaskParams);
}
template <typename T, GatherMaskMode mode = defaultGatherMaskMode>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0, uint8_t src1Pattern,
                bool reduceMode, uint32_t mask, const GatherMaskParams& gatherMaskParams,
                uint64_t& rsvdCnt) {
  rsvdCnt = tilecast::gather_by_bits(dst.start(), src0.start(), {}, src1Pattern, reduceMode, mask,
                                     gatherMaskParams);
}

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& srcOffset, uint32_t srcBaseAddr, uint32_t count) {
  tilecast::gather_by_offsets(
      {dst.start()}, src.start().plus_bytes(srcBaseAddr), srcOffset.start(),
      tilecast::resolve(tilecast::first_elements(count), tilecast::repeat_width(dst.start().dtype)),
      1);
}
template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& srcOffset, uint32_t srcBaseAddr, tilecast::Mask mask,
            uint8_t repeatTime, uint16_t dstRepStride) {
  tilecast::gather_by_offsets(
      {dst.start(), 1, dstRepStride}, src.start().plus_bytes(srcBaseAddr), srcOffset.start(),
      tilecast::resolve({mask, repeatTime}, tilecast::repeat_width(dst.start().dtype)), 1);
}

template <typename T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offset, uint8_t repeatTime,
             const GatherRepeatParams& repeatParams) {
  const tilecast::Strided out{dst.start(),
                              repeatParams.dstBlkStride ? repeatParams.dstBlkStride : 1,
                              repeatParams.dstRepStride};
  tilecast::gather_by_offsets(out, src.start(), offset.start(),
                              {tilecast::kRepeatBlocks, repeatTime, tilecast::kRepeatBlocks},
                              out.block());
}

}  // namespace AscendC
