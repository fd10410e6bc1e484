// Splits a script line's working time into the things that the cost model charged it for.
#pragma once

#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "core/timing/schedule.h"

namespace tilecast {

enum class Charge : std::uint8_t {
  Work,     // bytes or arithmetic at the pipe's full rate
  Startup,  // latency that nothing hid, and the fixed cost of each instruction
  RaggedRows,
  Conversion,
  ShortRows,
  PartialLines,
  Atomics,
  L2Misses,
  SharedBandwidth,
  BankConflicts,
  AssumedBankConflicts,  // between two sources whose addresses the script does not give
  Strides,
  PartialRepeats,
  PartialFractals,
};
inline constexpr auto kChargeNames = std::to_array<std::string_view>(
    {"work", "startup", "ragged rows", "conversion", "short rows", "partial lines", "atomics",
     "L2 misses", "shared bandwidth", "bank conflicts", "assumed bank conflicts", "strides",
     "partial repeats", "partial fractals"});

using Line = std::pair<SiteId, Pipe>;

// The work of one script line on one kind of pipe, over all cores.
struct LineCharges {
  FormId form = 0;  // the one that took longest
  std::int64_t count = 0;
  std::int64_t size_bytes = 0;
  std::array<double, kChargeNames.size()> cycles{};  // by Charge; they sum to its working time
  GmTotals gm;
};

// One for each of `lines`, which must all differ. Simulates nothing.
std::vector<LineCharges> charges_of(const Program& program, const ChipSpec& chip,
                                    const Schedule& schedule, const std::vector<Line>& lines);

// The lines that read or write GM.
std::vector<Line> gm_lines(const Schedule& schedule);

}  // namespace tilecast
