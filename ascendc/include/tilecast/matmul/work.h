// What a Matmul asks of a cube core. These are plain data, since a vector core may send them.
#pragma once

#include "config.h"

namespace tilecast::mm {

// A matrix as it is stored, in ND or in NZ.
struct Matrix {
  Start start;
  std::int64_t pitch = 0;            // ND: the elements of a row; NZ: the rows
  std::int64_t fractal_columns = 0;  // 0 for ND

  [[nodiscard]] Matrix from(std::int64_t row, std::int64_t column) const {
    if (fractal_columns == 0) return {start.plus((row * pitch) + column), pitch};
    if (column % fractal_columns != 0)
      fault("Matmul: a base block starts at column %ld, but in NZ it must be a multiple of %ld",
            column, fractal_columns);
    return {start.plus((column * pitch) + (row * fractal_columns)), pitch, fractal_columns};
  }
  [[nodiscard]] abi::View view(std::int64_t rows, std::int64_t columns) const {
    if (fractal_columns == 0) return start.view({{rows, pitch}, {columns, 1}});
    const auto inner = static_cast<std::int32_t>(fractal_columns);
    return start.view({{rows, inner}, {columns, pitch * inner, inner, 1}}, abi::Format::NZ);
  }
};

// A or B. Its outer axis is the one that is not K.
struct Operand {
  Matrix stored;
  bool rows_are_k = false;
  std::uint64_t version = 0;  // what L1 holds of the same version is still right
};

// One core's whole product.
struct Product {
  TCubeTiling tiling;  // its single-core shape is the one in force
  Operand a, b;
  Start bias, scales;  // absent if they have no address
  Matrix indices;      // of a sparse B, as bytes
  abi::DType sum_dtype = abi::DType::FP32;
  std::uint64_t scale = 0;
  bool has_scale = false;
  bool hf32 = false;
  std::uint64_t user_info = 0;  // for the callbacks
  std::uint64_t user_data = 0;
};

// Where a base block lies in the product, in elements.
struct Block {
  std::int64_t row = 0, column = 0, depth = 0;
  std::int64_t rows = 0, columns = 0, depths = 0;
};

// What the template arguments say.
struct Setup {
  struct Side {
    AscendC::TPosition position;
    CubeFormat format;
    LayoutMode layout;
    abi::DType dtype;
    bool is_shared;
    bool is_sparse;
    bool may_be_transposed;
  };
  Side a, b, c;
  MatmulConfig config;
  TCubeTiling constants;  // -1 where the kernel's tiling counts
  Policy policy;
  CopyIn copy_a, copy_b;
  CopyOut copy_out;

  [[nodiscard]] constexpr bool loads_panels() const {
    return config.doMultiDataLoad || config.doSpecialMDL;
  }
};

// Walks over the base blocks in the tiling's order. With iterateOrder 0, a band of stepN columns of
// blocks is done row by row before the next band; with 1, the axes change places.
class Walk {
 public:
  bool next(const TCubeTiling& t, const Setup& setup, Block& block) {
    const bool goes_down = t.iterateOrder == 0;
    const std::int64_t down = ceil_div(t.singleCoreM, t.baseM);
    const std::int64_t across = ceil_div(t.singleCoreN, t.baseN);
    const std::int64_t length = goes_down ? down : across;
    const std::int64_t breadth = goes_down ? across : down;
    const std::int64_t step = most(goes_down ? t.stepN : t.stepM, 1);
    const std::int64_t parts = setup.config.isPartialOutput ? ceil_div(t.singleCoreK, t.baseK) : 1;
    while (index_ < down * across * parts) {
      const std::int64_t part = index_ % parts;
      const std::int64_t place = index_++ / parts;
      const std::int64_t first = place / (length * step) * step;
      const std::int64_t width = least(step, breadth - first);
      const std::int64_t along = (place - (first * length)) / width;
      const std::int64_t beside = first + ((place - (first * length)) % width);
      const std::int64_t row = goes_down ? along : beside;
      const std::int64_t column = goes_down ? beside : along;
      if (setup.policy == Policy::Upper && row > column) continue;
      if (setup.policy == Policy::Lower && row < column) continue;
      block = {row * t.baseM, column * t.baseN, part * t.baseK};
      block.rows = least(t.baseM, t.singleCoreM - block.row);
      block.columns = least(t.baseN, t.singleCoreN - block.column);
      block.depths = parts > 1 ? least(t.baseK, t.singleCoreK - block.depth) : t.singleCoreK;
      return true;
    }
    return false;
  }

 private:
  std::int64_t index_ = 0;
};

enum class Task : std::uint8_t {
  Multiply,  // `block`, into L0C
  Store,     // `block`, from L0C to `target`
  Whole,     // both, for every block, each to its place in `target`
  Stream,    // the same, but the blocks follow each other in `target`, with a reply for each
  Copy,      // `source` in GM to `copy` in L1
  Finish,    // all earlier work
  Quit
};

struct Request {
  Task task = Task::Finish;
  int object = 0;
  bool wants_reply = false;
  bool adds_to_sums = false;
  bool is_for_both = false;  // both vector cores send it, and it is done once
  abi::Atomic atomic = abi::Atomic::None;
  Product product;
  Block block;
  Matrix target;
  Start own_sums;  // the kernel's own tensor in L0C, if any
  abi::View source, copy;
  // A vector core has no L1. Its buffers there lie in a stand-in, which starts at this address.
  const std::uint8_t* l1_start = nullptr;
  std::int64_t l1_bytes = 0;
};

// A block that is stored by itself, with no gaps.
inline Matrix packed(const Matrix& like, const Start& start, const Block& block, bool aligns_rows) {
  if (like.fractal_columns != 0) return {start, block.rows, like.fractal_columns};
  return {start, round_up(block.columns, aligns_rows ? block_elements(start.dtype) : 1)};
}

}  // namespace tilecast::mm
