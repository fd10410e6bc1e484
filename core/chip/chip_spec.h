// A chip's figures, as read from its file. docs/chip-files.md explains each one.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "isa/opcodes.h"

namespace tilecast {

// Knots (x, y) with rising x, joined by straight lines.
using Curve = std::vector<std::array<double, 2>>;

struct PathRates {
  double latency_cycles = 0;  // hidden when the pipe is still busy with the transfer before
  double gap_cycles = 0;      // paid by every transfer
  double bytes_per_cycle = 0;
  double row_cycles = 0;  // the least that one row takes
  double miss_bytes_per_cycle = 0;
  double miss_row_cycles = 0;            // added to each row that misses L2
  double grid_bytes = 32;                // rows that start off it are unaligned
  double unaligned_bytes_per_cycle = 0;  // 0: no slower
  double unaligned_row_cycles = 0;
  double l2_cost = 1;         // of a byte, on L2's link
  double same_line_cost = 1;  // scales MemorySpec::same_line_cycles
  Curve cycles_by_bytes;      // replaces the figures above
  Curve rate_by_repeat;       // likewise
  double miss_slowdown = 1;   // for curves only
};

struct PathSpec {
  Pipe pipe = Pipe::MTE2;
  PathRates plain;
  PathRates converting;
};

struct BufferSpec {
  std::int64_t size_bytes = 0;  // 0: the chip has none
  std::int64_t align_bytes = 1;
};

struct CubeRate {
  std::int64_t k = 0;  // depth of one fractal; 0: the cube lacks this type
  std::int64_t cycles = 1;
};

struct CubeSpec {
  std::array<CubeRate, kDTypeCount> rates;
  CubeRate hf32;
  std::int64_t startup_cycles = 0;
  std::int64_t gap_cycles = 0;
  std::int64_t barrier_below_fractals = 0;
  std::int64_t unit_flag_cycles = 0;  // 0: the chip has no unit flag
  std::int64_t hf32_fraction_bits = 11;
  std::int64_t scale_bytes_per_cycle = 32;  // of MX scales, into L0A and L0B
};

struct VectorRate {
  double cycles_16bit = 1;  // for each repeat
  double cycles_32bit = 1;
  double fixed_cycles = 0;
};

// Work on vector registers, by what it costs.
enum class RegisterWork : std::uint8_t {
  Arithmetic,
  IntegerArithmetic,
  Exponential,
  FloatCast,  // between FP32 and FP16 or BF16
  OtherCast,
  Reduce,
  Gather,
  Compact,
};
inline constexpr std::size_t kRegisterWorkCount = 8;

struct RegisterRate {
  double cycles_16bit = 1;  // for each register, on one port
  double cycles_32bit = 1;
  bool dual_issue = true;
};

struct RegisterSpec {
  std::array<RegisterRate, kRegisterWorkCount> rates;
  std::int64_t startup_cycles = 0;
};

struct VectorSpec {
  std::optional<RegisterSpec> registers;  // without them, work in registers goes by `rates`
  std::array<VectorRate, kVectorFamilyCount> rates;
  std::int64_t repeat_bytes = 256;
  std::int64_t startup_cycles = 0;
  std::int64_t least_cycles = 0;
  std::int64_t bank_groups = 0;  // 0: conflicts are not modelled
  std::int64_t bank_span_bytes = 0;
  std::int64_t two_source_cycles = 1;
  bool bf16_arithmetic = false;
  bool has_registers = false;
};

struct ScalarSpec {
  std::int64_t issue_cycles = 0;
  std::int64_t flag_issue_cycles = 0;
  std::int64_t queue_depth = 0;
  std::int64_t cross_core_cycles = 0;
  std::int64_t access_cycles = 1;  // to one element of UB
  bool cross_core_wait_holds_issue = false;
};

struct MemorySpec {
  std::int64_t l2_bytes = 0;
  double l2_bytes_per_cycle = 0;
  double hbm_gb_per_s = 0;
  double miss_latency_ns = 0;
  double l2_ways = 0;             // 0: fully associative
  double l2_least_row_bytes = 0;  // what even a short row takes of L2's link
  double drift_us = 0;            // how far cores drift apart
  double restart_bytes = 0;       // of HBM, for a read that no earlier one keeps it busy for
  double bypass_row_bytes = 0;    // added to row_overhead_bytes
  double hbm_write_cost = 1;      // of a byte written, in bytes read
  std::int64_t line_bytes = 0;
  std::int64_t sector_bytes = 0;
  double row_overhead_bytes = 0;
  double same_line_cycles = 0;
  double same_line_l2_share = 1;  // of those cycles, where L2 serves the line
  double atomic_add_cost = 1;
  DTypeSet atomic_add_dtypes;
};

struct LaunchSpec {
  double base_us = 0;
  double multi_core_us = 0;  // once, for more than one core
  double per_cube_core_us = 0;
  double per_vector_core_us = 0;
  double core_start_us = 0;       // on the core, before its first instruction
  double cold_start_us = 0;       // added to that, unless the kernel has just run
  double cold_cube_start_us = 0;  // more, for a kernel on cube cores
  double per_mixed_core_us = 0;   // for each cube core after the first, beside vector cores
  double next_block_us = 0;
};

// The mechanisms that model="mskpp" turns off.
struct ModelSpec {
  bool finite_buffers = true;
  bool finite_issue = true;
  bool finite_cores = true;
  bool shared_memory = true;
  bool strided_costs = true;
};

struct LayoutRules;
struct SyncRules;

struct ChipSpec {
  std::string name;
  std::string family;
  bool timing_is_measured = false;
  bool split_cores = true;
  std::int64_t cube_cores = 0;
  std::int64_t vector_cores = 0;  // on a coupled chip, the first cube_cores of them are those cores
  double freq_mhz = 0;
  std::array<BufferSpec, kMemoryCount> buffers;
  std::array<std::array<std::optional<PathSpec>, kMemoryCount>, kMemoryCount> paths;
  CubeSpec cube;
  VectorSpec vector;
  ScalarSpec scalar;
  MemorySpec memory;
  LaunchSpec launch;
  ModelSpec model;
  // What the chip's family allows. Null under model="mskpp", which applies none of it.
  std::shared_ptr<const LayoutRules> layout_rules;
  std::shared_ptr<const SyncRules> sync_rules;
  std::string json;  // all of the above with its sources, after inheritance

  [[nodiscard]] const std::optional<PathSpec>& path(Memory from, Memory to) const {
    return paths[index_of(from)][index_of(to)];
  }
  [[nodiscard]] const BufferSpec& buffer(Memory which) const { return buffers[index_of(which)]; }
  [[nodiscard]] double hbm_bytes_per_cycle() const { return memory.hbm_gb_per_s * 1e3 / freq_mhz; }
};

struct ChipRequest {
  std::filesystem::path file;
  std::filesystem::path shipped_dir;  // where "inherits" looks for chip names
  std::filesystem::path cost_file;    // laid over the chip; may be empty
  std::string patch_json;             // laid over that; may be empty
};

ChipSpec load_chip(const ChipRequest& request);

}  // namespace tilecast
