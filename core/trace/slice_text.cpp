#include "core/trace/slice_text.h"

#include <algorithm>
#include <filesystem>

#include "core/chip/sync_rules.h"

namespace tilecast::trace {
namespace {

constexpr double kBytesPerGib = 1U << 30U;

std::string_view short_name(Pipe pipe) {
  const std::string_view name = name_of(pipe);
  return name.starts_with("PIPE-") ? name.substr(5) : name;
}

template <typename... Parts>
char* put_all(char* out, const Parts&... parts) {
  ((out = tilecast::put(out, parts)), ...);
  return out;
}

}  // namespace

SliceText::SliceText(const Program& program, const ChipSpec& chip) : program_(&program) {
  std::size_t longest_site = 0;
  for (const Site& site : program.sites) {
    const std::string file = std::filesystem::path(site.file).filename().string();
    sites_.push_back(R"(,"Line":)" + json_string(file + ':' + std::to_string(site.line)));
    longest_site = std::max(longest_site, sites_.back().size());
  }
  std::size_t longest_form = 0;
  for (const Form& form : program.forms) {
    const std::string name = json_string(form.name);
    FormText& text = forms_.emplace_back();
    text.head = R"(,"id":)" + std::to_string(is_flag(form.kind) ? form.attributes.count : -1) +
                R"(,"name":)" + name + R"(,"args":{"Cycle":)";
    if (form.kind == Kind::Transfer) {
      text.middle =
          R"x(,"Size(B)":)x" + std::to_string(form.size_bytes) + R"x(,"Bandwidth(GB/s)":)x";
      text.rate_times_cycles =
          static_cast<double>(form.size_bytes) * chip.freq_mhz * 1e6 / kBytesPerGib;
    } else if (does_work(form.kind)) {
      text.middle =
          R"(,"Task Type":"AI_CORE","Ops":)" + std::to_string(form.ops) + R"(,"Ops/Cycle":)";
      text.rate_times_cycles = static_cast<double>(form.ops);
    } else {
      text.middle = R"(,"Task Type":)" + name;
    }
    longest_form = std::max(longest_form, text.head.size() + text.middle.size());
  }
  std::size_t longest_core = 0;
  for (const CoreInfo& core : program.cores)
    longest_core = std::max(longest_core, core.name.size());
  constexpr std::size_t kNumbersAndKeys = 256;  // also more than an Entry's text
  most_bytes_ = longest_site + longest_form + (2 * longest_core) + kNumbersAndKeys;
}

char* SliceText::put_and_keep(char* out, const SliceKey& key, Entry& entry) const {
  const char* begin = out;
  if (key.form == kNone) {
    out = put_all(out, R"(,"id":-1,"name":"ISSUE","args":{"Cycle":)", key.cycles);
  } else {
    const Form& form = program_->forms[key.form];
    const FormText& text = forms_[key.form];
    out = put_all(out, text.head, key.cycles, text.middle);
    if (does_work(form.kind)) {
      const auto cycles = static_cast<double>(std::max<Cycles>(key.cycles, 1));
      out = put_all(out, Hundredths{text.rate_times_cycles / cycles});
    } else if (is_flag(form.kind)) {
      out = put_flag_detail(out, form, key.core);
    }
  }
  out = put_all(out, sites_[key.site], R"(,"Stall":")", name_of(key.cause), R"("}})");
  if (const auto size = static_cast<std::size_t>(out - begin); size <= entry.text.size()) {
    entry.key = key;
    entry.size = size;
    std::memcpy(entry.text.data(), begin, entry.text.size());
  }
  return out;
}

// Core names are ASCII letters and digits, so they need no escapes.
char* SliceText::put_flag_detail(char* out, const Form& form, CoreId core) const {
  const FlagRoute& route = form.route;
  const std::string& own = program_->cores[core].name;
  out = put_all(out, R"(,"Detail":")");
  if (route.mode >= 0) {
    out = put_all(out, own, ":PIPE:", short_name(form.pipe));
    // A wait takes the sets of any mode but 4.
    if (form.kind == Kind::SetFlag || route.mode == kCubeAndOneVector)
      out = put_all(out, ",MODE:", std::int64_t{route.mode});
    return put_all(out, ",FLAGID:", form.attributes.count, "\"");
  }
  if (route.crosses_cores) {
    const std::string& peer = program_->cores[route.peer_core].name;
    const bool is_set = form.kind == Kind::SetFlag;
    out = put_all(out, "PIPE:", is_set ? own : peer, "_", short_name(route.source),
                  ",TRIGGERPIPE:", is_set ? peer : own, "_");
  } else {
    const std::string_view key = own.empty() ? "PIPE:" : ":PIPE:";
    out = put_all(out, own, key, short_name(route.source), ",TRIGGERPIPE:");
  }
  return put_all(out, short_name(route.target), ",FLAGID:", form.attributes.count, "\"");
}

}  // namespace tilecast::trace
