// How matrices lie in the cube's buffers. A fractal is 16 rows of one block.
#pragma once

#include "../tensor.h"

namespace tilecast::cube {

inline constexpr std::int32_t kRows = 16;
inline constexpr std::int64_t kFractalBytes = kRows * kBlockBytes;

inline std::int32_t block_of(const Start& start) {
  return static_cast<std::int32_t>(block_elements(start.dtype));
}

// L0A: fractals row by row. `pitch` is the number of columns that a row of them has room for.
inline abi::View zz(const Start& start, std::int64_t rows, std::int64_t columns,
                    std::int64_t pitch) {
  const std::int32_t block = block_of(start);
  return start.view(
      {{rows, round_up(pitch, block) * kRows, kRows, block}, {columns, kRows * block, block, 1}},
      abi::Format::NZ);
}

// L0B: the same, but each fractal is transposed.
inline abi::View zn(const Start& start, std::int64_t rows, std::int64_t columns,
                    std::int64_t pitch) {
  const std::int32_t block = block_of(start);
  return start.view(
      {{rows, round_up(pitch, kRows) * block, block, 1}, {columns, kRows * block, kRows, block}},
      abi::Format::NZ);
}

// L1 and L0C: strips of `width` columns, which start `strip_stride` elements apart.
inline abi::View nz(const Start& start, std::int64_t rows, std::int64_t columns, std::int32_t width,
                    std::int64_t strip_stride) {
  return start.view({{rows, width}, {columns, strip_stride, width, 1}}, abi::Format::NZ);
}

// `count` such views, `stride` elements apart.
inline abi::View batched(abi::View view, std::int64_t count, std::int64_t stride) {
  if (count == 1) return view;
  for (int axis = view.rank++; axis > 0; --axis) view.axes[axis] = view.axes[axis - 1];
  view.axes[0] = {count, stride};
  return view;
}

inline void load(const abi::View& target, const abi::View& source,
                 abi::Part part = abi::Part::Both) {
  abi::Call copy = call("load", part);
  copy.x = source;
  copy.out = target;
  run_on_cube(copy);
}

inline bool is_in_l0(const Start& start) {
  return start.memory == abi::Memory::L0A || start.memory == abi::Memory::L0B;
}

inline void require_memory(const char* what, const Start& start, abi::Memory memory) {
  if (start.memory != memory)
    fault("%s is in %s, but must be in %s", what, name_of(start.memory), name_of(memory));
}

inline void require_l1_to_l0(const char* name, const Start& target, const Start& source) {
  if (source.memory == abi::Memory::L1 && is_in_l0(target)) return;
  fault("%s loads from L1 to L0A or L0B, not from %s to %s", name, name_of(source.memory),
        name_of(target.memory));
}

inline void require_range(const char* what, long long value, long long least, long long most) {
  if (value < least || value > most)
    fault("%s is %lld, but must be from %lld to %lld", what, value, least, most);
}

}  // namespace tilecast::cube
