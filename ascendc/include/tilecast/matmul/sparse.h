// A Matmul whose B keeps two of every four elements along K, with two bits each to say which.
#pragma once

#include "work.h"

namespace tilecast::mm {

inline constexpr std::int64_t kDepthsInIndexByte = 8;
inline constexpr std::int64_t kIndexFractalBytes = 8;

// How much of a stretch of K is stored in B.
inline std::int64_t kept_of(const Product& p, std::int64_t depth) {
  return p.indices.start.address ? ceil_div(depth, 2) : depth;
}

// It takes the time of a product of half the depth. Its values are those of the expanded matrix.
inline void run_sparse(abi::Call mmad, const Product& p, std::int64_t column, std::int64_t depth) {
  const std::int64_t depths = mmad.x.axes[1].count;
  const std::int64_t kept = mmad.y.axes[0].count;
  const std::int64_t columns = mmad.y.axes[1].count;
  abi::Call timed = mmad;
  timed.part = abi::Part::TimeOnly;
  timed.x.axes[1].count = kept;
  runtime->run(timed);
  if (!runtime->computes_values) return;

  auto* expanded = new std::int8_t[(depths + 4) * columns]();
  for (std::int64_t j = 0; j < columns; ++j) {
    for (std::int64_t i = 0; i < kept; ++i) {
      const std::int64_t byte = ((depth / 2) + i) / 4;
      const std::int64_t within = byte % kIndexFractalBytes;
      const int index =
          (p.indices.from(column + j, byte - within).start.address[within] >> (i % 4 * 2)) & 3;
      // The first of a pair counts from its group's start, and the second from one further.
      expanded[(((i / 2 * 4) + (i % 2) + index) * columns) + j] +=
          mmad.y.address[(i * columns) + j];
    }
  }
  mmad.part = abi::Part::ValuesOnly;
  mmad.y = immediate(expanded, 0, abi::Memory::L0B);
  mmad.y.rank = 2;
  mmad.y.axes[0] = {depths, columns};
  mmad.y.axes[1] = {columns, 1};
  runtime->run(mmad);
  delete[] expanded;
}

}  // namespace tilecast::mm
