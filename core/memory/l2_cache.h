// L2 as an LRU over cells of GM tensors. Each tensor's cells have the shape of its usual tile, so
// a transfer costs a few steps however many lines it moves.
#pragma once

#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "core/cost/costs.h"
#include "core/options.h"
#include "isa/program.h"

namespace tilecast {

// The GM end of a transfer.
struct GmAccess {
  GmAccess(const Program& program, InstructionId id);

  bool is_write;
  const Operand* operand;
  OperandRef ref;
};

class L2Cache {
 public:
  struct Outcome {
    double bytes = 0;
    double missed_bytes = 0;
    double evicted_dirty_bytes = 0;
    InstructionId awaited = kNone;  // a transfer that is still fetching some of the bytes
  };

  // `ends` is negative for instructions that have not ended.
  L2Cache(const Program& program, const ChipSpec& chip, const Options& options,
          const BigVector<Cycles>& ends);

  Outcome access(InstructionId id, const GmAccess& access);

 private:
  // A cell counts the bytes it holds, not which ones: partial tiles fill it bit by bit.
  struct Cell {
    std::uint32_t* slot = nullptr;
    std::int64_t filled_bytes = 0;
    std::int64_t dirty_bytes = 0;
    std::uint32_t newer = 0;
    std::uint32_t older = 0;
    InstructionId filler = kNone;
  };

  struct Grid {
    struct Shape {
      TypeId type;
      double bytes;
    };
    std::vector<Shape> shapes;  // of the tensor's accesses
    std::int64_t accesses = 0;
    std::int64_t total_bytes = 0;
    std::int64_t pitch_bytes = 0;
    std::int64_t cell_rows = 1;
    std::int64_t cell_bytes = 1;
    std::int64_t columns = 1;
    std::vector<std::uint32_t> dense;
    std::unordered_map<std::int64_t, std::uint32_t> sparse;
  };

  void survey();
  void choose_cells(Grid& grid) const;
  void warm_up(const Options& options);
  void touch_region(const GmAccess& access);
  void touch_run(Grid& grid, std::int64_t begin, std::int64_t bytes);
  void touch_box(Grid& grid, std::int64_t row, std::int64_t rows, std::int64_t column,
                 std::int64_t width);
  void touch(std::uint32_t& slot, std::int64_t bytes, std::int64_t capacity_bytes);
  void unlink(std::uint32_t index);
  void evict();

  static constexpr std::uint32_t kGridBit = 1U << 31U;

  const Program* program_;
  const Options* options_;
  const BigVector<Cycles>* ends_;
  std::int64_t capacity_bytes_;
  std::int64_t used_bytes_ = 0;
  std::int64_t foreign_bytes_ = 0;  // other operators' data, which goes first
  double foreign_dirty_fraction_ = 0;
  BigVector<std::uint32_t> slots_;  // by storage: 0, its one cell, or kGridBit and its grid
  std::deque<Grid> grids_;
  BigVector<Cell> cells_{Cell{}};  // cell 0 closes the LRU ring
  std::vector<std::uint32_t> spare_cells_;

  Outcome outcome_;
  InstructionId id_ = kNone;
  bool is_write_ = false;
};

}  // namespace tilecast
