// Functions that Huawei's compiler declares by itself.
#pragma once

#include <type_traits>

// The empty pack lets any other min or max win, such as the source's own.
template <typename A, typename B, typename... None,
          typename = std::enable_if_t<sizeof...(None) == 0>>
constexpr std::common_type_t<A, B> min(A a, B b, None...) {
  return b < a ? b : a;
}
template <typename A, typename B, typename... None,
          typename = std::enable_if_t<sizeof...(None) == 0>>
constexpr std::common_type_t<A, B> max(A a, B b, None...) {
  return a < b ? b : a;
}
