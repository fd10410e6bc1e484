// The one exception type, and the helper that builds its messages.
#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

namespace tilecast {

// Selects the Python exception class.
enum class ErrorKind : std::uint8_t {
  Usage,
  Type,
  Index,
  ZeroDivision,
  Chip,
  Capacity,
  Deadlock,
  Flag,
  Race,
  Rule,
  Limit,
  Values,
  Cancelled,
};

// A place in the user's source. Without a file, it is unknown.
struct Site {
  std::string file;
  int line = 0;

  [[nodiscard]] std::string text() const {
    return file.empty() ? "<unknown line>" : file + ':' + std::to_string(line);
  }
};

// Without a site, the front end adds the line that is running.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, std::string reason, Site site = {}, std::string subject = {},
        std::string headline = {})
      : std::runtime_error(site.file.empty() ? reason : site.text() + ": " + reason),
        kind_(kind),
        reason_(std::move(reason)),
        site_(std::move(site)),
        subject_(std::move(subject)),
        headline_(std::move(headline)) {}
  [[nodiscard]] ErrorKind kind() const { return kind_; }
  [[nodiscard]] const std::string& reason() const { return reason_; }
  [[nodiscard]] const Site& site() const { return site_; }
  // What it is about, where code needs to know: the buffer that overflowed, or the rule broken.
  [[nodiscard]] const std::string& subject() const { return subject_; }
  // The reason without its advice and details; empty if it has none.
  [[nodiscard]] const std::string& headline() const { return headline_; }

 private:
  ErrorKind kind_;
  std::string reason_;
  Site site_;
  std::string subject_;
  std::string headline_;
};

template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, const Parts&... parts) {
  throw Error(kind, concat(parts...));
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_at(const Site& site, ErrorKind kind,
                                                    const Parts&... parts) {
  throw Error(kind, concat(parts...), site);
}

// Appends to a comma-separated list.
template <typename... Parts>
void append_item(std::string& list, const Parts&... parts) {
  list += concat(list.empty() ? "" : ", ", parts...);
}

}  // namespace tilecast
