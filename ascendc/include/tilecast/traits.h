// The small standard library of Ascend C: traits, min and max, and tuples.
#pragma once

#include <utility>

#include "numbers.h"

namespace tilecast {

template <std::size_t Index, typename T>
struct TupleItem {
  T value{};
};

template <typename Indices, typename... Items>
struct TupleItems;
template <std::size_t... Indices, typename... Items>
struct TupleItems<std::index_sequence<Indices...>, Items...> : TupleItem<Indices, Items>... {
  constexpr TupleItems() = default;
  template <bool HasItems = (sizeof...(Items) > 0), typename = std::enable_if_t<HasItems>>
  constexpr TupleItems(const Items&... items) : TupleItem<Indices, Items>{items}... {}
};

template <std::size_t Index, typename T>
T item_type(const TupleItem<Index, T>&);

}  // namespace tilecast

namespace AscendC {
namespace Std {

using std::add_const;
using std::add_const_t;
using std::add_cv;
using std::add_cv_t;
using std::add_lvalue_reference;
using std::add_lvalue_reference_t;
using std::add_pointer;
using std::add_pointer_t;
using std::add_rvalue_reference;
using std::add_rvalue_reference_t;
using std::add_volatile;
using std::add_volatile_t;
using std::bool_constant;
using std::conditional;
using std::conditional_t;
using std::declval;
using std::enable_if;
using std::enable_if_t;
using std::false_type;
using std::forward;
using std::index_sequence;
using std::integer_sequence;
using std::integral_constant;
using std::is_array;
using std::is_array_v;
using std::is_base_of;
using std::is_base_of_v;
using std::is_const;
using std::is_const_v;
using std::is_convertible;
using std::is_convertible_v;
using std::is_integral;
using std::is_integral_v;
using std::is_pointer;
using std::is_pointer_v;
using std::is_reference;
using std::is_reference_v;
using std::is_same;
using std::is_same_v;
using std::is_void;
using std::is_void_v;
using std::make_index_sequence;
using std::make_integer_sequence;
using std::move;
using std::remove_const;
using std::remove_const_t;
using std::remove_cv;
using std::remove_cv_t;
using std::remove_pointer;
using std::remove_pointer_t;
using std::remove_reference;
using std::remove_reference_t;
using std::remove_volatile;
using std::remove_volatile_t;
using std::true_type;

template <typename T, typename... Others>
inline constexpr bool is_one_of_v = (is_same_v<T, Others> || ...);
template <typename T, typename... Others>
struct is_one_of : bool_constant<is_one_of_v<T, Others...>> {};
template <typename T>
inline constexpr bool is_floating_point_v =
    std::is_floating_point_v<T> || is_one_of_v<remove_cv_t<T>, half, bfloat16_t>;
template <typename T>
struct is_floating_point : bool_constant<is_floating_point_v<T>> {};
template <typename T>
using remove_cvref_t = remove_cv_t<remove_reference_t<T>>;
template <size_t Value>
using Int = integral_constant<size_t, Value>;

template <typename T, typename U>
constexpr T min(T a, U b) {
  return a < b ? a : static_cast<T>(b);
}
template <typename T, typename U>
constexpr T max(T a, U b) {
  return a > b ? a : static_cast<T>(b);
}
template <typename T>
constexpr T abs(T value) {
  return value < 0 ? static_cast<T>(-value) : value;
}
template <typename T>
T sqrt(T value) {
  return static_cast<T>(__builtin_sqrt(static_cast<double>(value)));
}

template <typename... Items>
struct tuple : tilecast::TupleItems<std::index_sequence_for<Items...>, Items...> {
  using tilecast::TupleItems<std::index_sequence_for<Items...>, Items...>::TupleItems;
};
template <typename... Items>
tuple(Items...) -> tuple<Items...>;

template <typename... Items>
constexpr tuple<Items...> make_tuple(Items... items) {
  return {items...};
}
template <size_t Index, typename T>
constexpr T& get(tilecast::TupleItem<Index, T>& item) {
  return item.value;
}
template <size_t Index, typename T>
constexpr const T& get(const tilecast::TupleItem<Index, T>& item) {
  return item.value;
}

template <typename T>
struct is_tuple : false_type {};
template <typename... Items>
struct is_tuple<tuple<Items...>> : true_type {};
template <typename T>
inline constexpr bool is_tuple_v = is_tuple<remove_cvref_t<T>>::value;
template <typename Tuple>
struct tuple_size;
template <typename... Items>
struct tuple_size<tuple<Items...>> : Int<sizeof...(Items)> {};
template <typename Tuple>
inline constexpr size_t tuple_size_v = tuple_size<remove_cvref_t<Tuple>>::value;
template <size_t Index, typename Tuple>
struct tuple_element {
  using type = decltype(tilecast::item_type<Index>(declval<Tuple>()));
};

}  // namespace Std

template <typename T, typename U>
struct IsSameType : std::is_same<T, U> {};
template <bool Condition, typename T, typename U>
struct Conditional : std::conditional<Condition, T, U> {};
template <typename T, typename... Others>
constexpr bool SupportType() {
  return Std::is_one_of_v<T, Others...>;
}

}  // namespace AscendC
