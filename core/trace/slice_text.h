// The text of a slice after its times: its name and arguments.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/simulate.h"
#include "core/trace/json_stream.h"

namespace tilecast::trace {

// Everything that the text depends on.
struct SliceKey {
  Cycles cycles = -1;
  FormId form = 0;  // kNone: a run of issue
  SiteId site = 0;
  CoreId core = 0;  // for flags, which name it; otherwise 0
  Cause cause = Cause::Pipe;

  bool operator==(const SliceKey&) const = default;
};

// A loop's slices repeat, so recent texts are kept and copied.
class SliceText {
 public:
  SliceText(const Program& program, const ChipSpec& chip);

  // The room that `put` needs.
  [[nodiscard]] std::size_t most_bytes() const { return most_bytes_; }

  char* put(char* out, const SliceKey& key) {
    const std::uint64_t mixed = (static_cast<std::uint64_t>(key.cycles) << 32U) ^
                                (std::uint64_t{key.site} << 20U) ^ (std::uint64_t{key.form} << 3U) ^
                                (std::uint64_t{key.core} << 48U) ^ index_of(key.cause);
    Entry& entry = recent_[(mixed * kGoldenRatio) >> (64U - kIndexBits)];
    if (entry.key != key) return put_and_keep(out, key, entry);
    std::memcpy(out, entry.text.data(), entry.text.size());  // a fixed size needs no call
    return out + entry.size;
  }

 private:
  static constexpr unsigned kIndexBits = 10;
  static constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

  struct Entry {
    SliceKey key;
    std::size_t size = 0;
    std::array<char, 160> text{};
  };

  struct FormText {
    std::string head;    // up to the cycles
    std::string middle;  // from there to the rate
    double rate_times_cycles = 0;
  };

  char* put_and_keep(char* out, const SliceKey& key, Entry& entry) const;
  char* put_flag_detail(char* out, const Form& form, CoreId core) const;

  const Program* program_;
  std::vector<FormText> forms_;
  std::vector<std::string> sites_;
  std::size_t most_bytes_ = 0;
  std::vector<Entry> recent_ = std::vector<Entry>(std::size_t{1} << kIndexBits);
};

}  // namespace tilecast::trace
