// Something that is probably wrong with a program. Code reads its fields, never its message.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "isa/error.h"

namespace tilecast {

struct Finding {
  std::string kind;
  Site site;
  std::string problem;  // without the site
  std::string mend;     // what to do, and any details; may be empty
  // Set where the board is certain to fail: what a strict run throws.
  std::optional<ErrorKind> error;
  std::string subject;  // the buffer that overflowed

  [[nodiscard]] std::string message() const {
    return mend.empty() ? problem : problem + ". " + mend;
  }
  [[nodiscard]] std::string text() const {
    return site.file.empty() ? message() : site.text() + ": " + message();
  }
};

using Findings = std::vector<Finding>;

}  // namespace tilecast
