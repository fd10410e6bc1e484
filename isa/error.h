// The one exception type, and the helper that builds its messages.
#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>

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
  Limit,
  Values,
  Cancelled,
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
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

// Appends to a comma-separated list.
template <typename... Parts>
void append_item(std::string& list, const Parts&... parts) {
  list += concat(list.empty() ? "" : ", ", parts...);
}

}  // namespace tilecast
