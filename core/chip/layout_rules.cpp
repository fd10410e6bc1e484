#include "core/chip/layout_rules.h"

#include <algorithm>

#include "core/chip/chip_document.h"

namespace tilecast {
namespace {

using nlohmann::json;

std::vector<std::string> words_of(const std::string& text) {
  std::vector<std::string> words;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find(' ', begin), text.size());
    words.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return words;
}

AllowedDTypes read_dtypes(const json& list) {
  AllowedDTypes allowed;
  for (std::string& word : words_of(list.get<std::string>())) {
    const bool is_disputed = word.ends_with('?');
    if (is_disputed) word.pop_back();
    (is_disputed ? allowed.disputed : allowed.sure).add(parse_dtype(word));
  }
  return allowed;
}

DTypeTable read_table(const json& rows) {
  DTypeTable table;
  for (const auto& row : rows.items()) {
    table[index_of(parse_dtype(row.key()))] = read_dtypes(row.value());
  }
  return table;
}

InstructionLimits read_limits(const json& limits) {
  return {.repeats = limits.at("repeats"),
          .mmad_side = limits.at("mmad_side"),
          .copy_rows = limits.at("copy_rows"),
          .copy_gap_bytes = limits.at("copy_gap_bytes"),
          .nd_to_nz_matrices = limits.at("nd_to_nz_matrices"),
          .nd_to_nz_rows = limits.at("nd_to_nz_rows"),
          .nd_to_nz_columns = limits.at("nd_to_nz_columns"),
          .nd_to_nz_pitch = limits.at("nd_to_nz_pitch"),
          .fixpipe_columns = limits.at("fixpipe_columns"),
          .fixpipe_rows = limits.at("fixpipe_rows"),
          .fixpipe_rows_to_nd = limits.at("fixpipe_rows_to_nd")};
}

}  // namespace

LayoutRules read_layout_rules(const std::filesystem::path& shipped_dir, const std::string& family) {
  const json file = read_rules(shipped_dir, "layout", family);
  LayoutRules rules;
  const json& alignment = file.at("alignment");
  rules.mmad_output_bytes = alignment.at("mmad_output_bytes");
  rules.merge_sort_input_bytes = alignment.at("merge_sort_input_bytes");
  rules.block_reduction_output_elements = alignment.at("block_reduction_output_elements");
  rules.most = read_limits(file.at("limits"));

  const json& has = file.at("has");
  rules.has_unaligned_copy = has.at("unaligned_copy");
  rules.has_compact_copy = has.at("compact_copy");
  rules.has_dual_destination = has.at("dual_destination");
  rules.has_transposing_fixpipe = has.at("transposing_fixpipe");
  rules.has_l0c_to_l1_as_nd = has.at("l0c_to_l1_as_nd");
  rules.has_l0c_to_l1_unconverted = has.at("l0c_to_l1_unconverted");
  rules.has_mx = has.at("mx");
  rules.has_nz_in_l0a = has.at("nz_in_l0a");
  rules.has_atomic_extremes = has.at("atomic_extremes");
  rules.has_integer_ordering = has.at("integer_ordering");

  for (const auto& row : file.at("mmad").items()) {
    const std::vector<std::string> inputs = words_of(row.key());
    rules.mmad_sums[{parse_dtype(inputs.at(0)), parse_dtype(inputs.at(1))}] =
        read_dtypes(row.value());
  }
  rules.mmad_without_bias = read_dtypes(file.at("mmad_without_bias")).sure;
  if (file.contains("l0c_plain")) rules.l0c_plain = read_table(file.at("l0c_plain"));
  if (file.contains("l0c_scaled")) rules.l0c_scaled = read_table(file.at("l0c_scaled"));
  rules.casts = read_table(file.at("casts"));
  for (const auto& row : file.at("vector").items()) {
    rules.vector_dtypes[row.key()] = read_dtypes(row.value());
  }
  rules.vector_without_bf16 = words_of(file.value("vector_without_bf16", ""));
  return rules;
}

}  // namespace tilecast
