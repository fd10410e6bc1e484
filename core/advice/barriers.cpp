// Removes the barriers of one line. The race check then says whether they ordered anything.
#include "core/advice/changes.h"
#include "core/advice/rewriter.h"

namespace tilecast {
namespace {

bool is_barrier(Kind kind) {
  return kind == Kind::PipeBarrier || kind == Kind::CoreBarrier || kind == Kind::SyncAll;
}

Program without_barriers(const Subject& subject, SiteId site) {
  Rewriter rewriter(subject.program, subject.chip);
  return rewriter.rewrite([&](InstructionId id, const Step& step) {
    if (step.site != site || !is_barrier(subject.program.form_of(id).kind)) rewriter.emit(step);
  });
}

}  // namespace

void propose_fewer_barriers(const Subject& subject, bool manual_sync, Changes& changes) {
  const Program& program = subject.program;
  std::map<SiteId, double> weights;
  for (InstructionId id = 0; id < program.size(); ++id) {
    const Kind kind = program.form_of(id).kind;
    constexpr double kOnePipe = 1.0 / kPipeCount;
    if (is_barrier(kind) && !subject.is_library(id))
      weights[program.instructions[id].site] += kind == Kind::PipeBarrier ? kOnePipe : 1;
  }
  for (const auto& entry : weights) {
    const SiteId site = entry.first;
    changes.push_back(
        {.kind = "barrier",
         .site = site,
         .text = manual_sync ? "Remove this barrier: no data race appears without it"
                             : "Remove this barrier: the order of the data, which sync=\"auto\" "
                               "keeps, is enough",
         .weight = entry.second,
         .apply = [&subject, site] { return without_barriers(subject, site); }});
  }
}

}  // namespace tilecast
