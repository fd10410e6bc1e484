#include "core/simulate.h"

#include "core/check/layout.h"
#include "core/check/races.h"
#include "core/chip/chip_rules.h"
#include "core/link/link.h"
#include "core/timing/engine.h"

namespace tilecast {
namespace {

// One error, for the first certain failure and all others of its class.
void throw_if_certain(const Findings& findings) {
  const Finding* first = nullptr;
  std::string reason;
  for (const Finding& finding : findings) {
    if (!finding.error || (first && finding.error != first->error)) continue;
    reason += first ? "\n" + finding.text() : finding.message();
    if (!first) first = &finding;
  }
  if (!first || !first->error) return;
  throw Error(*first->error, reason, first->site,
              first->subject.empty() ? first->kind : first->subject, first->problem);
}

}  // namespace

Result simulate(const Program& program, const ChipSpec& chip, const Options& options,
                const MemoryState& memory) {
  check_program_on_chip(chip, program);
  Result result{.findings = program.findings};
  const auto report = [&](const Findings& findings) {
    result.findings.insert(result.findings.end(), findings.begin(), findings.end());
    if (options.strict) throw_if_certain(result.findings);
  };
  Linked linked = link(program, chip, options);
  report(linked.placement.overflows);
  report(check_layout(program, chip, linked.placement.padding, options));
  report(linked.findings);
  result.schedule = run_engine(program, linked.graph, chip, options, memory);
  report(find_races(program, linked, result.schedule, options));
  result.placement = std::move(linked.placement);
  return result;
}

}  // namespace tilecast
