// Turns a chip document into a ChipSpec, refusing unknown keys and figures out of range.
#include "core/chip/chip_spec.h"

#include <cmath>
#include <set>

#include "core/chip/chip_document.h"
#include "core/chip/layout_rules.h"
#include "core/chip/sync_rules.h"
#include "isa/error.h"
#include "isa/program.h"
#include "isa/tensor_type.h"

namespace tilecast {
namespace {

using nlohmann::json;

struct Range {
  double least;
  double most;
};
constexpr Range kCycles{0, 1e9};
constexpr Range kRate{1e-3, 1e9};
constexpr Range kBytes{1, 1e12};
constexpr Range kFactor{1, 1e3};
constexpr Range kMicroseconds{0, 1e6};

class Section {
 public:
  Section(const ChipDocument& document, const json& object, std::string prefix)
      : document_(&document), object_(&object), prefix_(std::move(prefix)) {}

  bool has(const std::string& key) {
    known_.insert(key);
    return object_->contains(key);
  }

  double number(const std::string& key, Range range) {
    const json& value = get(key);
    if (!value.is_number() || value < range.least || value > range.most) {
      reject(key, concat("a number from ", range.least, " to ", range.most));
    }
    return value.get<double>();
  }

  void optional(const std::string& key, Range range, double& figure) {
    if (has(key)) figure = number(key, range);
  }

  std::int64_t integer(const std::string& key, Range range) {
    const double value = number(key, range);
    if (value != std::floor(value)) reject(key, "a whole number");
    return static_cast<std::int64_t>(value);
  }

  void optional(const std::string& key, Range range, std::int64_t& figure) {
    if (has(key)) figure = integer(key, range);
  }

  // A figure that the instruction set fixes. A file may leave it out, but cannot change it.
  void fixed(const std::string& key, std::int64_t figure) {
    if (has(key) && get(key) != figure) reject(key, concat(figure, ", as on every Ascend chip"));
  }

  bool flag(const std::string& key) {
    if (!get(key).is_boolean()) reject(key, "true or false");
    return get(key).get<bool>();
  }

  std::string text(const std::string& key) {
    if (!get(key).is_string()) reject(key, "a text");
    return get(key).get<std::string>();
  }

  // Returns the choice as it is spelled here.
  std::string choice(const std::string& key, std::initializer_list<std::string_view> choices) {
    std::string list;
    for (const std::string_view each : choices) {
      if (lower_case(text(key)) == lower_case(each)) return std::string(each);
      append_item(list, each);
    }
    reject(key, "one of " + list);
  }

  void optional(const std::string& key, Curve& curve) {
    if (!has(key)) return;
    curve.clear();
    const auto refuse = [&] {
      reject(key, "a list of [x, y] pairs from 0.001 to 1e+09, with rising x");
    };
    if (!get(key).is_array() || get(key).empty()) refuse();
    for (const json& knot : get(key)) {
      if (!knot.is_array() || knot.size() != 2) refuse();
      for (const json& value : knot) {
        if (!value.is_number() || value < kRate.least || value > kRate.most) refuse();
      }
      if (!curve.empty() && knot[0] <= curve.back()[0]) refuse();
      curve.push_back({knot[0].get<double>(), knot[1].get<double>()});
    }
  }

  DTypeSet dtypes(const std::string& key) {
    DTypeSet set;
    if (!get(key).is_array()) reject(key, "a list of dtypes");
    for (const json& name : get(key)) {
      try {
        set.add(parse_dtype(name.get<std::string>()));
      } catch (const std::exception&) {
        reject(key, "a list of dtypes such as \"FP16\"");
      }
    }
    return set;
  }

  template <typename Reader>
  void section(const std::string& key, Reader read) {
    if (!get(key).is_object()) reject(key, "an object, {...}");
    Section inner(*document_, get(key), prefix_ + key + ".");
    read(inner);
    inner.refuse_unknown_keys();
  }

  void refuse_unknown_keys() const {
    for (const auto& item : object_->items()) {
      if (known_.contains(item.key())) continue;
      std::string list;
      for (const std::string& key : known_) append_item(list, key);
      fail(ErrorKind::Chip, document_->origin_of(prefix_ + item.key()), ": unknown key ", prefix_,
           item.key(), "; the keys here are ", list);
    }
  }

  [[noreturn]] void reject(const std::string& key, const std::string& wanted) const {
    constexpr std::size_t kShownChars = 60;
    fail(ErrorKind::Chip, document_->origin_of(prefix_ + key), ": ", prefix_, key, " is ",
         object_->at(key).dump(-1, ' ', true).substr(0, kShownChars), " but must be ", wanted);
  }

 private:
  const json& get(const std::string& key) {
    if (!has(key)) {
      fail(ErrorKind::Chip, document_->file, ": ", prefix_, key,
           " is missing; give it, or name a chip in \"inherits\"");
    }
    return object_->at(key);
  }

  const ChipDocument* document_;
  const json* object_;
  std::string prefix_;
  std::set<std::string> known_;
};

void read_rates(Section& in, PathRates& rates) {
  in.optional("latency_cycles", kCycles, rates.latency_cycles);
  in.optional("gap_cycles", kCycles, rates.gap_cycles);
  in.optional("bytes_per_cycle", kRate, rates.bytes_per_cycle);
  in.optional("row_cycles", kCycles, rates.row_cycles);
  in.optional("miss_bytes_per_cycle", kRate, rates.miss_bytes_per_cycle);
  in.optional("miss_row_cycles", kCycles, rates.miss_row_cycles);
  in.optional("unaligned_bytes_per_cycle", kRate, rates.unaligned_bytes_per_cycle);
  in.optional("unaligned_row_cycles", kCycles, rates.unaligned_row_cycles);
  in.optional("grid_bytes", {1, 4096}, rates.grid_bytes);
  in.optional("l2_cost", kFactor, rates.l2_cost);
  in.optional("same_line_cost", {0, 1e3}, rates.same_line_cost);
  in.optional("cycles_by_bytes", rates.cycles_by_bytes);
  in.optional("rate_by_repeat", rates.rate_by_repeat);
  in.optional("miss_slowdown", kFactor, rates.miss_slowdown);
}

PathSpec read_path(Section& in) {
  PathSpec path;
  path.pipe =
      parse_pipe(in.choice("pipe", {"MTE1", "MTE2", "MTE3", "FIX", "V", "RVECLD0", "RVECST"}));
  path.plain.bytes_per_cycle = in.number("bytes_per_cycle", kRate);
  read_rates(in, path.plain);
  path.converting = path.plain;
  if (in.has("converting"))
    in.section("converting", [&](Section& s) { read_rates(s, path.converting); });
  return path;
}

void read_paths(Section& in, ChipSpec& chip) {
  const auto exists = [&](Memory memory) {
    return memory == Memory::GM || is_register(memory) || chip.buffer(memory).size_bytes > 0;
  };
  for (std::size_t from = 0; from < kMemoryCount; ++from) {
    for (std::size_t to = 0; to < kMemoryCount; ++to) {
      const auto source = static_cast<Memory>(from);
      const auto target = static_cast<Memory>(to);
      if (!exists(source) || !exists(target) || (source == Memory::GM && target == Memory::GM))
        continue;
      const std::string key = lower_case(concat(source, "_to_", target));
      if (in.has(key)) in.section(key, [&](Section& s) { chip.paths[from][to] = read_path(s); });
    }
  }
}

void read_buffers(Section& in, ChipSpec& chip) {
  using namespace memory_names;
  for (const Memory memory : {UB, L1, L0A, L0B, L0C, FB, BT}) {
    const std::string key = lower_case(name_of(memory));
    if (!in.has(key) && (memory == FB || memory == BT)) continue;
    in.section(key, [&](Section& s) {
      chip.buffers[index_of(memory)] = {.size_bytes = s.integer("size_bytes", kBytes),
                                        .align_bytes = s.integer("align_bytes", {1, 65536})};
    });
  }
}

void read_cube(Section& in, CubeSpec& cube) {
  in.fixed("fractal_rows", kFractalRows);
  cube.startup_cycles = in.integer("startup_cycles", kCycles);
  in.optional("hf32_fraction_bits", {10, 11}, cube.hf32_fraction_bits);
  in.optional("scale_bytes_per_cycle", kBytes, cube.scale_bytes_per_cycle);
  cube.gap_cycles = in.integer("gap_cycles", kCycles);
  cube.barrier_below_fractals = in.integer("barrier_below_fractals", kCycles);
  cube.unit_flag_cycles = in.integer("unit_flag_cycles", kCycles);
  in.section("dtypes", [&](Section& dtypes) {
    const auto read = [&](const std::string& key, CubeRate& rate) {
      if (!dtypes.has(key)) return;
      dtypes.section(key, [&](Section& s) {
        rate = {.k = s.integer("k", kFactor), .cycles = s.integer("cycles", kFactor)};
      });
    };
    using namespace dtype_names;
    for (const DType dtype :
         {FP16, BF16, FP32, INT4, INT8, UINT8, FP8_E4M3, FP8_E5M2, HIF8, FP4_E2M1, FP4_E1M2}) {
      read(lower_case(name_of(dtype)), cube.rates[index_of(dtype)]);
    }
    read("hf32", cube.hf32);
  });
}

RegisterSpec read_registers(Section& in) {
  constexpr std::array<const char*, kRegisterWorkCount> kKeys{"arithmetic",  "integer_arithmetic",
                                                              "exponential", "float_cast",
                                                              "other_cast",  "reduce",
                                                              "gather",      "compact"};
  RegisterSpec registers{.startup_cycles = in.integer("startup_cycles", kCycles)};
  for (std::size_t i = 0; i < kKeys.size(); ++i) {
    in.section(kKeys[i], [&](Section& s) {
      registers.rates[i] = {.cycles_16bit = s.number("cycles_16bit", {0, 1e6}),
                            .cycles_32bit = s.number("cycles_32bit", {0, 1e6}),
                            .dual_issue = !s.has("dual_issue") || s.flag("dual_issue")};
    });
  }
  return registers;
}

void read_vector(Section& in, VectorSpec& vector) {
  in.fixed("block_bytes", kBlockBytes);
  vector.repeat_bytes = in.integer("repeat_bytes", {32, 2048});
  vector.startup_cycles = in.integer("startup_cycles", kCycles);
  vector.least_cycles = in.integer("least_cycles", kCycles);
  vector.bank_groups = in.integer("bank_groups", {0, 64});
  vector.bank_span_bytes = in.integer("bank_span_bytes", kBytes);
  vector.two_source_cycles = in.integer("two_source_cycles", kFactor);
  vector.bf16_arithmetic = in.flag("bf16_arithmetic");
  vector.has_registers = in.flag("has_registers");
  if (in.has("registers"))
    in.section("registers", [&](Section& s) { vector.registers = read_registers(s); });
  in.section("families", [&](Section& families) {
    for (std::size_t i = 0; i < kVectorFamilyCount; ++i) {
      families.section(std::string(name_of(static_cast<CostFamily>(i))), [&](Section& s) {
        vector.rates[i].cycles_16bit = s.number("cycles_16bit", {0, 1e6});
        vector.rates[i].cycles_32bit = s.number("cycles_32bit", {0, 1e6});
        s.optional("fixed_cycles", kCycles, vector.rates[i].fixed_cycles);
      });
    }
  });
}

void read_scalar(Section& in, ScalarSpec& scalar) {
  scalar.issue_cycles = in.integer("issue_cycles", kCycles);
  scalar.flag_issue_cycles = in.integer("flag_issue_cycles", kCycles);
  scalar.queue_depth = in.integer("queue_depth", {1, 65536});
  scalar.access_cycles = std::max<std::int64_t>(scalar.issue_cycles, 1);
  in.optional("access_cycles", kCycles, scalar.access_cycles);
  scalar.cross_core_cycles = in.integer("cross_core_cycles", kCycles);
  scalar.cross_core_wait_holds_issue = in.flag("cross_core_wait_holds_issue");
}

void read_memory(Section& in, MemorySpec& memory) {
  memory.l2_bytes = in.integer("l2_bytes", {0, kBytes.most});
  memory.l2_bytes_per_cycle = in.number("l2_bytes_per_cycle", kRate);
  memory.hbm_gb_per_s = in.number("hbm_gb_per_s", kRate);
  memory.miss_latency_ns = in.number("miss_latency_ns", kCycles);
  double latency_overlap = 0;  // older files' way to give the drift
  in.optional("latency_overlap", {0, 1}, latency_overlap);
  memory.drift_us = latency_overlap * memory.miss_latency_ns / 1e3;
  in.optional("drift_us", kMicroseconds, memory.drift_us);
  in.optional("same_line_l2_share", {0, 1e3}, memory.same_line_l2_share);
  in.optional("restart_bytes", {0, 1e6}, memory.restart_bytes);
  in.optional("l2_ways", {1, 1e6}, memory.l2_ways);
  in.optional("l2_least_row_bytes", {0, 4096}, memory.l2_least_row_bytes);
  in.optional("bypass_row_bytes", {0, 4096}, memory.bypass_row_bytes);
  memory.hbm_write_cost = in.number("hbm_write_cost", kFactor);
  memory.line_bytes = in.integer("line_bytes", {1, 4096});
  memory.sector_bytes = in.integer("sector_bytes", {1, static_cast<double>(memory.line_bytes)});
  if ((memory.line_bytes & (memory.line_bytes - 1)) != 0) in.reject("line_bytes", "a power of two");
  memory.row_overhead_bytes = in.number("row_overhead_bytes", {0, 4096});
  memory.same_line_cycles = in.number("same_line_cycles", {0, 1e3});
  memory.atomic_add_cost = in.number("atomic_add_cost", kFactor);
  memory.atomic_add_dtypes = in.dtypes("atomic_add_dtypes");
}

void read_cores(Section& in, ChipSpec& chip) {
  constexpr double kMostOfOneKind = kMaxCores / 4.0;
  chip.split_cores = in.flag("split");
  chip.cube_cores = in.integer("cube", {1, kMostOfOneKind});
  chip.vector_cores =
      in.integer("vector", {static_cast<double>(chip.cube_cores), 2 * kMostOfOneKind});
  chip.freq_mhz = in.number("freq_mhz", {1, 1e5});
}

}  // namespace

ChipSpec load_chip(const ChipRequest& request) {
  const ChipDocument document = read_chip_document(request);
  ChipSpec chip;
  Section in(document, document.root, "");
  for (const char* checked_elsewhere : {"format_version", "inherits", "sources"})
    in.has(checked_elsewhere);
  if (in.has("calibration") && !document.root["calibration"].is_object()) {
    in.reject("calibration", "an object, {...}");
  }
  chip.name = in.text("name");
  chip.family = in.choice("family", {"A2", "A3", "910", "310P", "310B", "950"});
  chip.timing_is_measured = in.choice("timing", {"measured", "assumed"}) == "measured";
  in.section("cores", [&](Section& s) { read_cores(s, chip); });
  in.section("buffers", [&](Section& s) { read_buffers(s, chip); });
  in.section("paths", [&](Section& s) { read_paths(s, chip); });
  in.section("cube", [&](Section& s) { read_cube(s, chip.cube); });
  in.section("vector", [&](Section& s) { read_vector(s, chip.vector); });
  in.section("scalar", [&](Section& s) { read_scalar(s, chip.scalar); });
  in.section("memory", [&](Section& s) { read_memory(s, chip.memory); });
  in.section("launch", [&](Section& s) {
    chip.launch = {.base_us = s.number("base_us", kMicroseconds),
                   .per_cube_core_us = s.number("per_cube_core_us", kMicroseconds),
                   .per_vector_core_us = s.number("per_vector_core_us", kMicroseconds),
                   .core_start_us = s.number("core_start_us", kMicroseconds)};
    s.optional("multi_core_us", kMicroseconds, chip.launch.multi_core_us);
    s.optional("cold_start_us", kMicroseconds, chip.launch.cold_start_us);
    s.optional("cold_cube_start_us", kMicroseconds, chip.launch.cold_cube_start_us);
    s.optional("per_mixed_core_us", kMicroseconds, chip.launch.per_mixed_core_us);
    chip.launch.next_block_us = chip.launch.core_start_us;
    s.optional("next_block_us", kMicroseconds, chip.launch.next_block_us);
  });
  if (in.has("model")) {
    in.section("model", [&](Section& s) {
      chip.model = {.finite_buffers = s.flag("finite_buffers"),
                    .finite_issue = s.flag("finite_issue"),
                    .finite_cores = s.flag("finite_cores"),
                    .shared_memory = s.flag("shared_memory"),
                    .strided_costs = s.flag("strided_costs")};
    });
  }
  in.refuse_unknown_keys();
  if (chip.model.finite_cores) {
    chip.layout_rules =
        std::make_shared<LayoutRules>(read_layout_rules(request.shipped_dir, chip.family));
    chip.sync_rules =
        std::make_shared<SyncRules>(read_sync_rules(request.shipped_dir, chip.family));
  }
  json figures = document.root;
  figures["cube"]["fractal_rows"] = kFractalRows;
  figures["vector"]["block_bytes"] = kBlockBytes;
  chip.json = figures.dump(-1, ' ', false, json::error_handler_t::replace);
  return chip;
}

}  // namespace tilecast
