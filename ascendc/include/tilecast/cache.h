// The scalar unit's caches, and its accesses to GM that pass them by. Every core sees a scalar
// write at once here, so cleaning and preloading change no value.
#pragma once

#include "tensor.h"

namespace tilecast {

// A core that finds the same value at the same place again may be waiting for another core.
struct Polls {
  static constexpr int kPlaces = 64;

  struct Place {
    const void* address = nullptr;
    std::uint64_t bits = 0;
    std::int64_t repeats = 0;
  };
  Place places[kPlaces];
  int oldest = 0;

  // After `patience` repeats, others get a turn
  // only once in that many, so that a long loop is not taken for a deadlock.
  void look(const void* address, std::size_t size_bytes, std::int64_t patience = 1) {
    const auto read = [&] {
      std::uint64_t bits = 0;
      std::memcpy(&bits, address, size_bytes);
      return bits;
    };
    for (Place& place : places) {
      if (place.address != address) continue;
      if (place.bits == read()) {
        ++place.repeats;
        if (place.repeats < patience || place.repeats % patience == 0) runtime->yield();
      }
      if (place.bits != read()) place = {address, read()};
      return;
    }
    places[std::exchange(oldest, (oldest + 1) % kPlaces)] = {address, read()};
  }
};

inline void refresh_cache(const void* address, bool is_entire) {
  CacheLines& lines = core_local<CacheLines>();
  const void* line = CacheLines::line_of(address);
  if (lines.written && (is_entire || lines.written == line)) {
    runtime->post(std::exchange(lines.written, nullptr));
  } else if (runtime->bytes_left(address) > 0) {
    core_local<Polls>().look(address, 1, 64);
    lines.invalidated = line;
  }
}

}  // namespace tilecast

namespace AscendC {

enum class CacheLine : uint64_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint64_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

template <typename T, CacheLine Lines, DcciDst Target = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor) {
  tilecast::refresh_cache(tensor.GetPhyAddr(), Lines == CacheLine::ENTIRE_DATA_CACHE);
}
template <typename T, CacheLine Lines, DcciDst Target>
void DataCacheCleanAndInvalid(const LocalTensor<T>&) {}

template <typename T>
void DataCachePreload(const GlobalTensor<uint64_t>&, T /*offset_bytes*/) {}
inline void ICachePreLoad(int64_t /*length*/) {}
inline int64_t GetICachePreloadStatus() { return 0; }

template <typename T>
T ReadGmByPassDCache(T* address) {
  if (tilecast::runtime->bytes_left(address) > 0)
    tilecast::core_local<tilecast::Polls>().look(address, sizeof(T));
  tilecast::read_signal(tilecast::start_in_gm(address), address);
  return *address;
}
template <typename T>
void WriteGmByPassDCache(T* address, std::common_type_t<T> value) {
  tilecast::write_element<T>(tilecast::start_in_gm(address), 0, value);
  tilecast::runtime->post(address);
}

}  // namespace AscendC

enum cache_line_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum dcci_dst_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
inline void dcci(const void* address, uint64_t lines, uint64_t /*target*/ = 0) {
  tilecast::refresh_cache(address, lines == ENTIRE_DATA_CACHE);
}
enum mem_dsb_t { DSB_ALL, DSB_DDR, DSB_UB, DSB_SEQ };
inline void dsb(mem_dsb_t) {}

inline void icache_preload(int64_t length) { AscendC::ICachePreLoad(length); }
