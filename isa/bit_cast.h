// std::bit_cast, which GCC 10 lacks.
#pragma once

#include <cstring>

namespace tilecast {

template <typename To, typename From>
To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));  // NOLINT(bugprone-sizeof-expression)
  To to;
  std::memcpy(&to, static_cast<const void*>(&from), sizeof to);
  return to;
}

}  // namespace tilecast
