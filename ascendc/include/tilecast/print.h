// printf's formats, for values of any element type.
#pragma once

#include <cstring>

#include "base.h"

namespace tilecast {

// As on the chip, a value's own type says how wide it is, whatever the format says.
struct Printed {
  template <typename T>
  explicit Printed(const T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      integer = static_cast<long long>(value);
      real = static_cast<double>(integer);
      is_wide = sizeof(T) > 4;
    } else if constexpr (std::is_pointer_v<std::decay_t<T>> || std::is_null_pointer_v<T>) {
      pointer = (const void*)value;
      integer = reinterpret_cast<long long>(pointer);
    } else {
      real = static_cast<double>(value);
      integer = real > -9e18 && real < 9e18 ? static_cast<long long>(real) : 0;
    }
  }

  long long integer = 0;
  double real = 0;
  const void* pointer = nullptr;
  bool is_wide = true;
};

// `spec` is the conversion with no length but `h`, and has room for three more letters.
inline int print_one(std::FILE* file, char* spec, char conversion, const Printed& value) {
  const bool is_integer = std::strchr("diuoxX", conversion) != nullptr;
  const bool is_short = is_integer && std::strchr(spec, 'h');
  std::sprintf(spec + std::strlen(spec), is_integer && !is_short ? "ll%c" : "%c", conversion);
  if (is_short || conversion == 'c') return std::fprintf(file, spec, std::int32_t(value.integer));
  if (conversion == 'd' || conversion == 'i')
    return std::fprintf(file, spec, value.is_wide ? value.integer : std::int32_t(value.integer));
  if (is_integer)
    return std::fprintf(file, spec, value.is_wide ? value.integer : std::uint32_t(value.integer));
  if (conversion == 's' || conversion == 'p') return std::fprintf(file, spec, value.pointer);
  if (!std::strchr("fFeEgGaA", conversion)) fault("printf: %%%c is no conversion", conversion);
  return std::fprintf(file, spec, value.real);
}

[[gnu::noinline]] inline int print_all(std::FILE* file, const char* format, const Printed* values,
                                       int count) {
  int used = 0;
  int length = 0;
  const auto next = [&]() -> const Printed& {
    if (used == count) fault("printf: the format needs more than the %d values given", count);
    return values[used++];
  };
  for (const char* at = format; *at; ++at) {
    const bool is_escape = *at == '%' && at[1] != 0;
    if (is_escape) ++at;
    if (!is_escape || *at == '%') {
      length += std::fputc(*at, file) != EOF;
      continue;
    }
    char spec[64] = "%";
    for (int end = 1; *at && end < 40 && std::strchr("-+ #'0123456789.*hlLzjt", *at); ++at) {
      if (*at == '*') {
        end += std::sprintf(spec + end, "%d", static_cast<int>(next().integer));
      } else if (*at < 'A' || *at == 'h') {
        spec[end++] = *at;
      }
    }
    if (!*at) break;
    length += print_one(file, spec, *at, next());
  }
  if (runtime && runtime->core) std::fflush(file);  // so that it is seen if the kernel then crashes
  return length;
}

template <typename... Values>
int print(std::FILE* file, const char* format, const Values&... values) {
  const Printed all[] = {Printed(values)..., Printed(0)};
  return print_all(file, format, all, sizeof...(values));
}

template <typename... Values>
[[noreturn, gnu::cold]] void fail_assertion(const char* condition, const char* format = "",
                                            const Values&... values) {
  char text[300] = "";
  if (std::FILE* file = fmemopen(text, sizeof text - 1, "w")) {
    print(file, format, values...);
    std::fclose(file);
  }
  text[std::strcspn(text, "\n")] = 0;
  fault("Assertion `%.180s' failed%s%s", condition, *text ? ": " : "", text);
}

}  // namespace tilecast
