// For tilecast.ascendc.build: describes the types of a source, and launches one of its kernels.
// It comes before the source, whose macros could change it. python/tilecast/ascendc/_wrapper.py
// writes what comes after.
#pragma once
#define TILECAST_FROM_PYTHON

#include <cstdlib>
#include <cstring>
#include <utility>

#include "numbers.h"

namespace tilecast {

template <typename T>
const char* signature_with() {
  return __PRETTY_FUNCTION__;
}

// It tries every name that may be a field's.
template <typename T>
void describe_fields(std::FILE* json, T* none);

template <typename T, typename = void>
inline constexpr bool kIsComplete = false;
template <typename T>
inline constexpr bool kIsComplete<T, std::void_t<decltype(sizeof(T))>> = true;

// Only a parameter's pointer is followed, since a struct may point to itself.
template <typename Given, bool FollowsPointer = false>
void describe(std::FILE* json) {
  using T = std::remove_cv_t<Given>;
  if constexpr (!kIsComplete<T>) {
    std::fputs("null", json);
  } else if constexpr (std::is_enum_v<T>) {
    describe<std::underlying_type_t<T>>(json);
  } else {
    const char* kind = std::is_same_v<T, half>         ? "half"
                       : std::is_same_v<T, bfloat16_t> ? "bfloat16"
                       : std::is_same_v<T, int4b_t>    ? "unsigned"
                       : std::is_same_v<T, bool>       ? "bool"
                       : std::is_floating_point_v<T>   ? "float"
                       : std::is_signed_v<T>           ? "signed"
                       : std::is_unsigned_v<T>         ? "unsigned"
                       : std::is_pointer_v<T>          ? "pointer"
                       : std::is_array_v<T>            ? "array"
                                                       : "struct";
    std::fprintf(json, R"({"kind":"%s","size":%zu,"name":"%s")", kind, sizeof(T),
                 signature_with<T>());
    if constexpr (std::is_array_v<T> || (std::is_pointer_v<T> && FollowsPointer)) {
      std::fputs(R"(,"element":)", json);
      describe<std::remove_reference_t<
          decltype(**static_cast<std::conditional_t<std::is_void_v<std::remove_pointer_t<T>>, char*,
                                                    T>*>(nullptr))>>(json);
    } else if constexpr (std::is_class_v<T> || std::is_union_v<T>) {
      std::fprintf(json, R"(,"is_aggregate":%d,"fields":[null)", int{std::is_aggregate_v<T>});
      describe_fields(json, static_cast<T*>(nullptr));
      std::fputs("]", json);
    }
    std::fputs("}", json);
  }
}

template <typename T>
void describe_field(std::FILE* json, const char* name, std::size_t offset) {
  std::fprintf(json, R"(,["%s",%zu,)", name, offset);
  describe<T>(json);
  std::fputs("]", json);
}

template <int N>
struct Preference : Preference<N - 1> {};
template <>
struct Preference<0> {};

// In order: a field; something else that has an address; a bit field; no member.
#define TILECAST_FIELD_NAMED(name)                                                                \
  template <typename tilecast_T>                                                                  \
  auto try_##name(std::FILE* tilecast_json, tilecast_T*, Preference<3>)                           \
      -> std::enable_if_t<std::is_member_object_pointer_v<decltype(&tilecast_T::name)>> {         \
    describe_field<decltype(tilecast_T::name)>(tilecast_json, #name, offsetof(tilecast_T, name)); \
  }                                                                                               \
  template <typename tilecast_T>                                                                  \
  auto try_##name(std::FILE*, tilecast_T*, Preference<2>) -> decltype(void(&tilecast_T::name)) {} \
  template <typename tilecast_T>                                                                  \
  auto try_##name(std::FILE* tilecast_json, tilecast_T* tilecast_none, Preference<1>)             \
      -> std::enable_if_t<std::is_reference_v<decltype((tilecast_none->name))>> {                 \
    describe_field<void>(tilecast_json, #name, 0);                                                \
  }                                                                                               \
  inline void try_##name(std::FILE*, void*, Preference<0>) {}

struct TilingEntry {
  explicit TilingEntry(void (*own)(std::FILE*)) : describe(own), next(first) { first = this; }

  void (*describe)(std::FILE*);
  const TilingEntry* next;
  static inline const TilingEntry* first = nullptr;
};

template <typename Tiling>
struct KnownTiling {
  static inline const TilingEntry known{describe<Tiling>};
};

template <typename... Types>
void describe_each(std::FILE* json) {
  std::fputs("[null", json);
  ((std::fputs(",", json), describe<std::decay_t<Types>, true>(json)), ...);
  std::fputs("]", json);
}

inline std::FILE* open_or_fault(const char* path, const char* mode) {
  std::FILE* file = std::fopen(path, mode);
  if (!file) fault("cannot open %s", path);
  return file;
}

// Each parameter's value lies at its own offset of `bytes`.
struct Request {
  std::int64_t blocks;
  const std::uint8_t* bytes;
  const std::int64_t* offsets;
};

struct KernelEntry {
  void (*describe)(std::FILE*);
  void (*launch)(const Request&);
};

template <typename Launcher, typename Function>
struct EntryOf;
template <typename Launcher, typename... Parameters, bool IsNoexcept>
struct EntryOf<Launcher, void (*)(Parameters...) noexcept(IsNoexcept)> {
  template <std::size_t... Index>
  static void unpack(const Request& request, std::index_sequence<Index...>) {
    Launcher::launch(request.blocks, *reinterpret_cast<const std::decay_t<Parameters>*>(
                                         request.bytes + request.offsets[Index])...);
  }
  static void launch(const Request& request) {
    unpack(request, std::index_sequence_for<Parameters...>{});
  }
  static constexpr KernelEntry kEntry{describe_each<Parameters...>, launch};
};

// Every list starts with a null, which spares the care for commas. `kernels` ends with a null.
template <typename... OtherTilings>
int describe_source(const char* path, const KernelEntry* const* kernels) {
  std::FILE* json = open_or_fault(path, "w");
  std::fputs(R"({"kernels":[null)", json);
  for (; *kernels; ++kernels) {
    std::fputs(",", json);
    (*kernels)->describe(json);
  }
  std::fputs(R"(],"read_tilings":[null)", json);
  for (const TilingEntry* each = TilingEntry::first; each; each = each->next) {
    std::fputs(",", json);
    each->describe(json);
  }
  std::fputs(R"(],"other_tilings":)", json);
  describe_each<OtherTilings...>(json);
  std::fputs("}", json);
  return std::fclose(json);
}

// python/tilecast/ascendc/_request.py writes the folder, and states its format.
inline int launch_request(const char* folder, const KernelEntry* const* kernels) {
  char path[4200];
  const auto path_of = [&](const char* kind, std::int64_t number) {
    std::snprintf(path, sizeof path, "%s/%lld.%s", folder, static_cast<long long>(number), kind);
    return path;
  };
  std::FILE* request = open_or_fault(path_of("request", 0), "rb");
  const auto next = [&] {
    std::int64_t number = 0;
    if (std::fread(&number, sizeof number, 1, request) != 1) fault("the request is cut short");
    return number;
  };
  const KernelEntry& kernel = *kernels[next()];
  const std::int64_t blocks = next();

  const std::int64_t count = next();
  auto* const memories = new std::uint8_t*[count];
  auto* const sizes = new std::size_t[count];
  for (std::int64_t i = 0; i < count; ++i) {
    sizes[i] = next();
    memories[i] = static_cast<std::uint8_t*>(runtime->allocate(sizes[i]));
    if (next() == 0) continue;
    std::FILE* file = open_or_fault(path_of("before", i), "rb");
    if (std::fread(memories[i], 1, sizes[i], file) != sizes[i]) fault("cannot read %s", path);
    std::fclose(file);
  }
  for (std::int64_t pointers = next(); pointers > 0; --pointers) {
    std::uint8_t* place = memories[next()];
    place += next();
    const std::uint8_t* target = memories[next()];
    target += next();
    std::memcpy(place, static_cast<const void*>(&target), sizeof target);
  }
  const std::int64_t parameters = next();
  auto* const offsets = new std::int64_t[parameters];
  for (std::int64_t i = 0; i < parameters; ++i) offsets[i] = next();

  kernel.launch({blocks, memories[0], offsets});

  for (std::int64_t wanted = next(); wanted > 0; --wanted) {
    const std::int64_t i = next();
    std::FILE* file = open_or_fault(path_of("after", i), "wb");
    if (std::fwrite(memories[i], 1, sizes[i], file) != sizes[i] || std::fclose(file) != 0)
      fault("cannot write %zu bytes to %s", sizes[i], path);
  }
  return 0;
}

}  // namespace tilecast
