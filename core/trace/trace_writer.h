// Writes trace.json, in msKPP's event format with additions that Perfetto draws.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "core/simulate.h"
#include "core/trace/json_stream.h"

namespace tilecast {

// A named stretch of time on a track of its own. Those on one track must nest.
struct TraceSpan {
  std::optional<CoreId> core;  // none: the whole chip
  std::string track;
  std::string name;
  Cycles start = 0;
  Cycles end = 0;
};

struct TraceOptions {
  std::vector<CoreId> cores;  // empty: all
  Cycles window_start = 0;
  Cycles window_end = std::numeric_limits<Cycles>::max();
  std::vector<TraceSpan> spans;
  std::string verdict;
  // Perfetto sorts tracks by thread id, so ours follow the flow of data. msKPP's do not.
  bool mskpp_thread_ids = false;
};

void write_trace(const Program& program, const ChipSpec& chip, const Result& result,
                 const TraceOptions& options, Sink sink);

}  // namespace tilecast
