// Keeps one finding for each script line and kind.
#pragma once

#include <map>
#include <tuple>

#include "isa/program.h"

namespace tilecast {

class FindingList {
 public:
  explicit FindingList(const Program& program) : program_(&program) {}

  // `describe` gives the problem and the mend. It is called only for a finding that is kept: the
  // line's first, or its first certain one. `kind` must be a literal.
  template <typename Describe>
  void add(std::string_view kind, SiteId site_id, bool is_certain, Describe describe) {
    const Site& site = program_->sites[site_id];
    const auto [entry, is_new] =
        indices_.try_emplace({site.line, kind, site.file}, findings_.size());
    if (is_new) {
      findings_.emplace_back();
    } else if (!is_certain || findings_[entry->second].error) {
      return;
    }
    auto [problem, mend] = describe();
    findings_[entry->second] = {std::string(kind), site, std::move(problem), std::move(mend),
                                is_certain ? std::optional(ErrorKind::Rule) : std::nullopt};
  }

  Findings take() { return std::move(findings_); }

 private:
  const Program* program_;
  std::map<std::tuple<std::int64_t, std::string_view, std::string_view>, std::size_t> indices_;
  Findings findings_;
};

}  // namespace tilecast
