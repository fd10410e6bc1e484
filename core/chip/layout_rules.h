// Where operands may lie, which dtypes instructions take, and how large they may be.
#pragma once

#include <map>

#include "core/chip/chip_spec.h"

namespace tilecast {

struct AllowedDTypes {
  DTypeSet sure;
  DTypeSet disputed;  // the sources disagree
};

// What each dtype can become.
using DTypeTable = std::array<AllowedDTypes, kDTypeCount>;

// The most that one instruction holds. A larger one becomes several.
struct InstructionLimits {
  std::int64_t repeats = 0;
  std::int64_t mmad_side = 0;
  std::int64_t copy_rows = 0;
  std::int64_t copy_gap_bytes = 0;
  std::int64_t nd_to_nz_matrices = 0;
  std::int64_t nd_to_nz_rows = 0;
  std::int64_t nd_to_nz_columns = 0;
  std::int64_t nd_to_nz_pitch = 0;  // in elements
  std::int64_t fixpipe_columns = 0;
  std::int64_t fixpipe_rows = 0;
  std::int64_t fixpipe_rows_to_nd = 0;
};

struct LayoutRules {
  std::int64_t mmad_output_bytes = 0;  // for sums of 32 bits
  std::int64_t merge_sort_input_bytes = 0;
  std::int64_t block_reduction_output_elements = 0;
  InstructionLimits most;

  bool has_unaligned_copy = false;
  bool has_compact_copy = false;
  bool has_dual_destination = false;
  bool has_transposing_fixpipe = false;
  bool has_l0c_to_l1_as_nd = false;
  bool has_l0c_to_l1_unconverted = false;
  bool has_mx = false;
  bool has_nz_in_l0a = false;  // otherwise ZZ
  bool has_atomic_extremes = false;
  bool has_integer_ordering = false;  // integers compare for more than equality

  std::map<std::pair<DType, DType>, AllowedDTypes> mmad_sums;  // by the dtypes of x and y
  DTypeSet mmad_without_bias;
  std::optional<DTypeTable> l0c_plain;  // absent: not known
  std::optional<DTypeTable> l0c_scaled;
  DTypeTable casts;
  // By instruction. One that is absent takes all that the opcode table does.
  std::map<std::string, AllowedDTypes, std::less<>> vector_dtypes;
  std::vector<std::string> vector_without_bf16;
};

LayoutRules read_layout_rules(const std::filesystem::path& shipped_dir, const std::string& family);

}  // namespace tilecast
