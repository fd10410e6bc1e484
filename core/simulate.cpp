#include "core/simulate.h"

#include "core/check/races.h"
#include "core/link/link.h"
#include "core/timing/engine.h"

namespace tilecast {
namespace {

void throw_if_any(ErrorKind kind, const std::vector<std::string>& messages) {
  if (messages.empty()) return;
  std::string text;
  for (const std::string& message : messages) text += (text.empty() ? "" : "\n") + message;
  throw Error(kind, text);
}

}  // namespace

Result simulate(const Program& program, const ChipSpec& chip, const Options& options) {
  Linked linked = link(program, chip, options);
  if (options.strict) throw_if_any(ErrorKind::Capacity, linked.placement.overflows);
  Result result;
  result.schedule = run_engine(program, linked.graph, chip, options);
  result.races = find_races(program, linked, result.schedule, options);
  if (options.strict) throw_if_any(ErrorKind::Race, result.races);
  result.placement = std::move(linked.placement);
  return result;
}

}  // namespace tilecast
