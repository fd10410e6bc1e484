#include "isa/names.h"

#include <algorithm>
#include <utility>

#include "isa/error.h"

namespace tilecast {
namespace {

using Names = std::string_view;
constexpr std::array<Names, kMemoryCount> kMemories{"GM",  "UB", "L1", "L0A", "L0B",
                                                    "L0C", "FB", "BT", "VEC", "SCALAR"};
constexpr std::array<Names, kDTypeCount> kDTypes{
    "",         "FP16",     "BF16",   "FP32",     "INT4",     "INT8",    "INT16", "INT32",
    "INT64",    "UINT8",    "UINT16", "UINT32",   "UINT64",   "BOOL",    "UINT1", "UINT2",
    "FP8_E4M3", "FP8_E5M2", "HIF8",   "FP8_E8M0", "FP4_E2M1", "FP4_E1M2"};
constexpr std::array<Names, 8> kFormats{"",     "ND",      "NZ",      "NCHW",
                                        "NHWC", "NC1HWC0", "FRACTAL", "FRACTAL_NZ"};
constexpr std::array<Names, kPipeCount> kPipes{"PIPE-S",   "PIPE-MTE2", "PIPE-MTE1", "PIPE-M",
                                               "PIPE-FIX", "PIPE-V",    "RVECLD0",   "RVECLD1",
                                               "RVECEX0",  "RVECEX1",   "RVECST",    "PIPE-MTE3"};

template <typename Enum, std::size_t Count>
Enum find_name(const std::array<Names, Count>& names, std::string_view wanted,
               std::string_view given, const char* what) {
  const auto found = std::ranges::find(names, wanted);
  if (found != names.end() && !wanted.empty()) return static_cast<Enum>(found - names.begin());
  std::string choices;
  for (const Names name : names) {
    if (!name.empty()) append_item(choices, name);
  }
  fail(ErrorKind::Usage, "unknown ", what, " '", given, "'; use one of ", choices);
}

std::string shift_letters(std::string_view text, char first, char last, char new_first) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= first && letter <= last) letter = static_cast<char>(letter - first + new_first);
  }
  return result;
}

}  // namespace

std::string_view name_of(Memory memory) { return kMemories[index_of(memory)]; }
std::string_view name_of(DType dtype) { return kDTypes[index_of(dtype)]; }
std::string_view name_of(Format format) { return kFormats[index_of(format)]; }
std::string_view name_of(Pipe pipe) { return kPipes[index_of(pipe)]; }

std::ostream& operator<<(std::ostream& out, Memory memory) { return out << name_of(memory); }
std::ostream& operator<<(std::ostream& out, Pipe pipe) { return out << name_of(pipe); }

std::ostream& operator<<(std::ostream& out, DType dtype) {
  return out << (dtype == DType::Unset ? "None" : name_of(dtype));
}

std::ostream& operator<<(std::ostream& out, Format format) {
  return out << (format == Format::Unset ? "None" : name_of(format));
}

std::ostream& operator<<(std::ostream& out, DTypeSet dtypes) {
  std::string list;
  for (std::size_t i = 1; i < kDTypeCount; ++i) {
    if (dtypes.has(static_cast<DType>(i))) append_item(list, kDTypes[i]);
  }
  return out << (list.empty() ? "none" : list);
}

std::string upper_case(std::string_view text) { return shift_letters(text, 'a', 'z', 'A'); }
std::string lower_case(std::string_view text) { return shift_letters(text, 'A', 'Z', 'a'); }

Memory parse_memory(std::string_view text) {
  return find_name<Memory>(kMemories, upper_case(text), text, "memory");
}

DType parse_dtype(std::string_view text) {
  constexpr std::array<std::pair<Names, DType>, 6> kAliases{{{"FLOAT16", DType::FP16},
                                                             {"HALF", DType::FP16},
                                                             {"BFLOAT16", DType::BF16},
                                                             {"FLOAT32", DType::FP32},
                                                             {"FLOAT", DType::FP32},
                                                             {"BOOL_", DType::BOOL}}};
  std::string name = upper_case(text);
  if (name.starts_with("DT_")) name.erase(0, 3);
  for (const auto& [alias, dtype] : kAliases) {
    if (name == alias) return dtype;
  }
  return find_name<DType>(kDTypes, name, text, "dtype");
}

Format parse_format(std::string_view text) {
  return find_name<Format>(kFormats, upper_case(text), text, "format");
}

Pipe parse_pipe(std::string_view text) {
  std::string name = upper_case(text);
  if (name.starts_with("PIPE-") || name.starts_with("PIPE_")) name.erase(0, 5);
  if (name == "RVECLD" || name == "RVECEX") name += '0';
  if (!name.starts_with("RVEC")) name.insert(0, "PIPE-");
  return find_name<Pipe>(kPipes, name, text, "pipe");
}

}  // namespace tilecast
