// Matmul's work on a cube core: GM to L1 to L0, mmad, and out through the FixPipe. All Matmul
// objects of a core share its buffers.
#pragma once

#include "../pipe.h"
#include "fitted_costs.h"
#include "rules.h"
#include "sparse.h"

namespace tilecast::mm {

// The second pipe goes on when the first has done its work so far.
inline void order(pipe_t first, pipe_t second) {
  const std::uint8_t event = event_between(first, second);
  int id = pipe_state().signal(event);
  pipe_state().await(event, id);
}

// Keeps a buffer's filler from overtaking its reader.
class Guard {
 public:
  void claim() { pipe_state().await_free(&flag_, 1); }
  void release(pipe_t reader, pipe_t filler) {
    claim();
    pipe_state().signal_free(flag_, event_between(reader, filler));
  }

 private:
  QueueBuffer flag_;
};

inline Start start_in(abi::Memory memory, std::int64_t offset_bytes, abi::DType dtype) {
  return {memory_start(memory) + offset_bytes, nullptr, memory, dtype};
}
inline void load(const abi::View& source, const abi::View& target) {
  abi::Call move = call("load");
  move.x = source;
  move.out = target;
  runtime->run(move);
}

// An L0 buffer that is used by halves in turn, or whole.
class Halves {
 public:
  // Returns 0 or 1.
  int claim(bool is_double) {
    half_ = is_double ? 1 - half_ : 0;
    guards_[half_].claim();
    if (!is_double || was_whole_) drain();
    was_whole_ = !is_double;
    return half_;
  }
  void release(pipe_t reader, pipe_t filler) { guards_[half_].release(reader, filler); }
  void drain() {
    for (Guard& guard : guards_) guard.claim();
  }

 private:
  Guard guards_[2];
  int half_ = 1;
  bool was_whole_ = false;
};

// How an operand's part of L1 is cut: one or two panels, each of `outers` by `depths` base blocks.
struct Panels {
  std::int64_t base_outer = 0, base_depth = 0, outers = 0, depths = 0, count = 0;
  std::int64_t block_bytes = 0, offset_bytes = 0;

  [[nodiscard]] std::int64_t panel_bytes() const { return outers * depths * block_bytes; }
  [[nodiscard]] std::int64_t end_bytes() const { return offset_bytes + (count * panel_bytes()); }
};

// An operand's part of L1. MDL loads a panel with one copy, and NORM each base block when it is
// due.
class PanelCache {
 public:
  static constexpr std::int64_t kMostBlocks = 1024;

  struct Source {
    const Operand& operand;
    std::int64_t outer_length, depth_length;
    bool loads_panels;
    CopyIn copy;
    bool is_b;
    const Product& product;
  };

  // The base block that starts there, as it lies in L1.
  Matrix fetch(const Panels& panels, const Source& source, std::int64_t outer, std::int64_t depth) {
    const Operand& operand = source.operand;
    const auto at = [&](const Matrix& matrix, std::int64_t along_outer, std::int64_t along_k) {
      return operand.rows_are_k ? matrix.from(along_k, along_outer)
                                : matrix.from(along_outer, along_k);
    };
    if (operand.stored.start.memory == abi::Memory::L1) return at(operand.stored, outer, depth);

    std::int64_t outers = panels.outers * panels.base_outer;
    std::int64_t depths = panels.depths * panels.base_depth;
    std::int64_t first_outer = outer / outers * outers;
    std::int64_t first_depth = depth / depths * depths;
    Panel& panel = turn_to({operand.stored.start.address, operand.version, first_outer, first_depth,
                            source.outer_length, source.depth_length},
                           panels.count);
    std::int64_t index = 0;
    if (!source.loads_panels) {
      index = ((outer - first_outer) / panels.base_outer * panels.depths) +
              ((depth - first_depth) / panels.base_depth);
      first_outer = outer, first_depth = depth;
      outers = panels.base_outer, depths = panels.base_depth;
    }
    outers = least(outers, source.outer_length - first_outer);
    depths = least(depths, source.depth_length - first_depth);
    const std::int64_t rows = operand.rows_are_k ? depths : outers;
    const std::int64_t columns = operand.rows_are_k ? outers : depths;
    const std::int64_t offset_bytes =
        panels.offset_bytes + (current_ * panels.panel_bytes()) + (index * panels.block_bytes);
    const abi::DType dtype = operand.stored.start.dtype;
    const Matrix tile{start_in(abi::Memory::L1, offset_bytes, dtype), round_up(rows, kFractalRows),
                      block_elements(dtype)};
    if (!panel.is_loaded[index]) {
      panel.is_loaded[index] = true;
      guards_[current_].claim();
      if (source.copy) {
        call_back(panels, source, offset_bytes, outer, depth, outers, depths);
      } else {
        load(at(operand.stored, first_outer, first_depth).view(rows, columns),
             tile.view(rows, columns));
      }
      order(PIPE_MTE2, PIPE_MTE1);
    }
    is_being_read_ = true;
    return at(tile, outer - first_outer, depth - first_depth);
  }

  void leave() {
    if (is_being_read_) guards_[current_].release(PIPE_MTE1, PIPE_MTE2);
    is_being_read_ = false;
  }
  void drain() {
    leave();
    for (Guard& guard : guards_) guard.claim();
    panels_[0].key = panels_[1].key = {};
  }

 private:
  struct Key {
    const std::uint8_t* address;
    std::uint64_t version;
    std::int64_t outer, depth, outer_length, depth_length;
  };
  struct Panel {
    Key key = {};
    bool is_loaded[kMostBlocks] = {};
  };

  Panel& turn_to(const Key& key, std::int64_t count) {
    const auto holds = [&](int i) { return std::memcmp(&panels_[i].key, &key, sizeof key) == 0; };
    if (holds(current_)) return panels_[current_];
    leave();
    current_ = count > 1 ? 1 - current_ : 0;
    if (!holds(current_)) panels_[current_] = {key};
    return panels_[current_];
  }

  static void call_back(const Panels& panels, const Source& source, std::int64_t offset_bytes,
                        std::int64_t outer, std::int64_t depth, int outers, int depths) {
    const AscendC::LocalTensor<int8_t> tile(
        source.is_b ? AscendC::TPosition::B1 : AscendC::TPosition::A1,
        static_cast<uint32_t>(offset_bytes), static_cast<uint32_t>(panels.block_bytes));
    const int outer_index = outer / panels.base_outer;
    const int depth_index = depth / panels.base_depth;
    const void* gm = source.operand.stored.start.address;
    const Product& p = source.product;
    if (source.is_b) {
      source.copy(tile, gm, depth_index, outer_index, depths, outers, p.user_info, p.user_data);
    } else {
      source.copy(tile, gm, outer_index, depth_index, outers, depths, p.user_info, p.user_data);
    }
  }

  Panel panels_[2];
  Guard guards_[2];
  int current_ = 0;
  bool is_being_read_ = false;
};

class CubeCore {
 public:
  // `reply` tells the sender that the FixPipe has got this far.
  template <typename Reply>
  void run(const Setup& setup, const Request& request, Reply reply) {
    const Product& p = request.product;
    if (request.task == Task::Multiply) {
      multiply(setup, request, request.block);
    } else if (request.task == Task::Store) {
      store(request, request.block, request.target);
    } else if (request.task == Task::Copy) {
      order(PIPE_MTE1, PIPE_MTE2);
      load(request.source, request.copy);
      order(PIPE_MTE2, PIPE_MTE1);
    } else if (request.task == Task::Finish) {
      pipe_barrier(PIPE_ALL);
    } else {
      const bool streams = request.task == Task::Stream;
      const bool aligns = setup.c.format == CubeFormat::ND_ALIGN;
      Start next = request.target.start;
      Block block;
      for (Walk walk; walk.next(p.tiling, setup, block);) {
        multiply(setup, request, block);
        store(request, block,
              streams ? packed(request.target, next, block, aligns)
                      : request.target.from(block.row, block.column));
        next = next.plus(std::int64_t{p.tiling.baseM} * p.tiling.baseN);
        if (streams) reply();
      }
    }
    // The next request may write the same bytes.
    if (request.task == Task::Whole || request.task == Task::Store) pipe_barrier(PIPE_FIX);
    if (request.wants_reply) reply();
  }

  // Awaits every flag that is still set.
  void drain() {
    drain_l1();
    inputs_.drain();
    sums_.drain();
    bias_table_.claim();
  }

 private:
  struct Layout {
    Panels a, b;
    std::int64_t bias_bytes = 0, scales_bytes = 0, indices_bytes = 0;
  };
  // What L0A or L0B got last.
  struct L0Tile {
    int half = 1;
    std::uint64_t version = 0;
    std::int64_t outer = 0;
    const std::uint8_t* source = nullptr;
    abi::View view;
  };
  // The manual asks for a barrier between sums with fewer fractals.
  static constexpr std::int64_t kLeastUnorderedFractals = 10;

  void drain_l1() {
    a_.drain();
    b_.drain();
    bias_in_l1_.claim();
    scales_in_l1_.claim();
    indices_in_l1_.claim();
  }

  static Panels panels_for(const Operand& operand, std::int64_t base, std::int64_t length,
                           std::int64_t step, std::int64_t k_step, std::int64_t depth,
                           const TCubeTiling& t, std::int64_t offset_bytes) {
    const abi::DType dtype = operand.stored.start.dtype;
    const std::int64_t rows = round_up(operand.rows_are_k ? t.baseK : base, kFractalRows);
    const std::int64_t columns =
        round_up(operand.rows_are_k ? base : t.baseK, block_elements(dtype));
    depth = least(most(depth, 1), PanelCache::kMostBlocks);
    k_step = least(most(k_step, 1), depth);
    step = least(most(step, 1), depth / k_step);
    const bool is_in_l1 = operand.stored.start.memory == abi::Memory::L1;
    return {base,
            t.baseK,
            least(step, ceil_div(length, base)),
            least(k_step, ceil_div(t.singleCoreK, t.baseK)),
            is_in_l1 ? 0 : least(depth / (step * k_step), 2),
            rows * columns * bits_of(dtype) / 8,
            offset_bytes};
  }

  void lay_out(const Product& p) {
    const TCubeTiling& t = p.tiling;
    const std::int64_t taken_bytes = pipe_state().arena(AscendC::TPosition::A1).next_byte;
    Layout wanted;
    wanted.a =
        panels_for(p.a, t.baseM, t.singleCoreM, t.stepM, t.stepKa, t.depthA1, t, taken_bytes);
    TCubeTiling for_b = t;
    for_b.baseK = kept_of(p, t.baseK);
    for_b.singleCoreK = kept_of(p, t.singleCoreK);
    if (p.indices.start.address) wanted.indices_bytes = t.baseN * t.baseK / kDepthsInIndexByte;
    wanted.b = panels_for(p.b, t.baseN, t.singleCoreN, t.stepN, t.stepKb, t.depthB1, for_b,
                          wanted.a.end_bytes());
    if (p.bias.address) wanted.bias_bytes = t.baseN * bits_of(p.bias.dtype) / 8;
    if (p.scales.address) wanted.scales_bytes = t.baseN * sizeof p.scale;
    if (std::memcmp(&wanted, &layout_, sizeof wanted) == 0) return;
    const std::int64_t end_bytes =
        wanted.b.end_bytes() + wanted.bias_bytes + wanted.scales_bytes + wanted.indices_bytes;
    if (end_bytes > capacity_of(abi::Memory::L1)) {
      fault("Matmul: with depthA1 %d and depthB1 %d, L1 must hold %ld bytes, but it has %ld",
            t.depthA1, t.depthB1, end_bytes, capacity_of(abi::Memory::L1));
    }
    drain_l1();
    layout_ = wanted;
  }

  // Nothing but mmad reads L0A and L0B, so a tile lies there row by row.
  static abi::View to_l0(const Matrix& tile, bool turns, abi::Memory memory, int half,
                         std::int64_t rows, std::int64_t columns) {
    abi::View source = turns ? tile.view(columns, rows) : tile.view(rows, columns);
    if (turns) {
      const abi::Axis first = source.axes[0];
      source.axes[0] = source.axes[1];
      source.axes[1] = first;
    }
    const abi::View target = start_in(memory, half * capacity_of(memory) / 2, tile.start.dtype)
                                 .view({{rows, columns}, {columns, 1}}, abi::Format::NZ);
    load(source, target);
    return target;
  }

  // Brings a number for each of the block's columns into the bias table or the FixPipe's buffer.
  abi::View through_l1(const Start& all, const Block& block, std::int64_t offset_bytes,
                       Guard& guard, pipe_t reader, const Start& table) {
    Start source = all.plus(block.column);
    const bool is_in_gm = source.memory == abi::Memory::GM;
    if (is_in_gm) {
      const Start in_l1 = start_in(abi::Memory::L1, offset_bytes, all.dtype);
      guard.claim();
      load(source.dense(block.columns), in_l1.dense(block.columns));
      order(PIPE_MTE2, reader);
      source = in_l1;
    }
    load(source.dense(block.columns), table.dense(block.columns));
    if (is_in_gm) guard.release(reader, PIPE_MTE2);
    return table.dense(block.columns);
  }

  void load_indices(const Product& p, const Block& block, std::int64_t depth, std::int64_t depths) {
    const Matrix part = p.indices.from(block.column, depth / kDepthsInIndexByte);
    const std::int64_t runs = ceil_div(depths, kDepthsInIndexByte * kIndexFractalBytes);
    const std::int64_t run_bytes = block.columns * kIndexFractalBytes;
    const Start in_l1 =
        start_in(abi::Memory::L1, layout_.b.end_bytes() + layout_.bias_bytes + layout_.scales_bytes,
                 abi::DType::UINT8);
    indices_in_l1_.claim();
    load(part.start.view({{runs, part.pitch * kIndexFractalBytes}, {run_bytes, 1}}),
         in_l1.view({{runs, run_bytes}, {run_bytes, 1}}));
    order(PIPE_MTE2, PIPE_MTE1);
    indices_in_l1_.release(PIPE_MTE1, PIPE_MTE2);
  }

  void multiply(const Setup& setup, const Request& request, const Block& block) {
    const Product& p = request.product;
    const TCubeTiling& t = p.tiling;
    lay_out(p);
    const std::int64_t bits = bits_of(p.a.stored.start.dtype);

    const bool is_own = request.own_sums.address != nullptr;
    if (is_own) {
      open_sums_ = request.own_sums;
    } else if (!request.adds_to_sums || !open_sums_.address) {
      const int half = sums_.claim(t.dbL0C == 2);
      open_sums_ =
          start_in(abi::Memory::L0C, half * capacity_of(abi::Memory::L0C) / 2, p.sum_dtype);
    }
    has_unit_flag_ = setup.config.enUnitFlag && !is_own;

    const bool loads_panels = setup.loads_panels();
    const PanelCache::Source a{p.a, t.singleCoreM, t.singleCoreK, loads_panels, setup.copy_a, false,
                               p};
    const PanelCache::Source b{
        p.b, t.singleCoreN, kept_of(p, t.singleCoreK), loads_panels, setup.copy_b, true, p};
    const bool is_small =
        ceil_div(block.rows, kFractalRows) * ceil_div(block.columns, kFractalRows) <
        kLeastUnorderedFractals;
    const bool is_double = t.dbL0A == 2 && t.dbL0B == 2;
    // With a constant tiling and one step along K, a tile stays in L0 for the next block.
    const bool keeps_l0 = setup.constants.baseK > 0 && t.singleCoreK <= t.baseK;
    const auto needs_load = [&](L0Tile& tile, const Operand& operand, std::int64_t outer) {
      const std::uint8_t* source = operand.stored.start.address;
      if (keeps_l0 && tile.version == operand.version && tile.outer == outer &&
          tile.source == source)
        return false;
      tile = {is_double ? 1 - tile.half : 0, operand.version, outer, source};
      return true;
    };
    for (std::int64_t depth = block.depth; depth < block.depth + block.depths; depth += t.baseK) {
      const std::int64_t depths = least(t.baseK, t.singleCoreK - depth);
      runtime->scalar(loads_panels ? kMdlStepCycles : kNormStepCycles);
      const Matrix a_tile = a_.fetch(layout_.a, a, block.row, depth);
      const Matrix b_tile = b_.fetch(layout_.b, b, block.column, kept_of(p, depth));
      if (p.indices.start.address) load_indices(p, block, depth, depths);
      abi::Call mmad = call("mmad");
      inputs_.claim(is_double);
      if (needs_load(in_l0a_, p.a, block.row))
        in_l0a_.view =
            to_l0(a_tile, p.a.rows_are_k, abi::Memory::L0A, in_l0a_.half, block.rows, depths);
      if (needs_load(in_l0b_, p.b, block.column))
        in_l0b_.view = to_l0(b_tile, !p.b.rows_are_k, abi::Memory::L0B, in_l0b_.half,
                             kept_of(p, depths), block.columns);
      mmad.x = in_l0a_.view;
      mmad.y = in_l0b_.view;
      const bool takes_bias = p.bias.address && depth == 0 && !request.adds_to_sums;
      if (takes_bias) {
        bias_table_.claim();
        mmad.extra = through_l1(p.bias, block, layout_.b.end_bytes(), bias_in_l1_, PIPE_MTE1,
                                start_in(abi::Memory::BT, 0, p.sum_dtype));
      }
      order(PIPE_MTE1, PIPE_M);
      mmad.out = sums_of(block);
      mmad.options.accumulate = depth > block.depth || request.adds_to_sums;
      mmad.options.hf32 = p.hf32 && bits == 32;
      mmad.options.unit_flag = has_unit_flag_;
      if (p.indices.start.address) {
        run_sparse(mmad, p, block.column, depth);
      } else {
        runtime->run(mmad);
      }
      if (is_small) pipe_barrier(PIPE_M);
      inputs_.release(PIPE_M, PIPE_MTE1);
      if (takes_bias) bias_table_.release(PIPE_M, PIPE_MTE1);
    }
  }

  [[nodiscard]] abi::View sums_of(const Block& block) const {
    return Matrix{open_sums_, round_up(block.rows, kFractalRows), kFractalRows}.view(block.rows,
                                                                                     block.columns);
  }

  void store(const Request& request, const Block& block, const Matrix& target) {
    const Product& p = request.product;
    if (!open_sums_.address) fault("GetTensorC: no block has been computed; call Iterate first");
    if (!has_unit_flag_) order(PIPE_M, PIPE_FIX);
    abi::Call move = call("load");
    move.x = sums_of(block);
    move.out = target.view(block.rows, block.columns);
    move.options.atomic = request.atomic;
    if (p.scales.address) {
      pipe_barrier(PIPE_FIX);
      move.extra =
          through_l1(p.scales, block, layout_.b.end_bytes() + layout_.bias_bytes, scales_in_l1_,
                     PIPE_FIX, start_in(abi::Memory::FB, 0, abi::DType::UINT64));
      pipe_barrier(PIPE_FIX);
    } else if (p.has_scale) {
      move.extra = immediate(&p.scale, block.columns, abi::Memory::FB);
      move.extra.axes[0].stride = 0;
    }
    runtime->run(move);
    if (!has_unit_flag_) sums_.release(PIPE_FIX, PIPE_M);
  }

  Layout layout_;
  PanelCache a_, b_;
  Halves inputs_, sums_;
  Guard bias_in_l1_, bias_table_, scales_in_l1_, indices_in_l1_;
  L0Tile in_l0a_, in_l0b_;
  Start open_sums_;
  bool has_unit_flag_ = false;
};

inline CubeCore& cube_core() { return core_local<CubeCore>(); }

}  // namespace tilecast::mm
