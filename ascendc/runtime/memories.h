// The bytes of GM and of each core's buffers.
#pragma once

#include <cstdint>
#include <map>

#include "isa/program.h"

namespace tilecast::ascendc {

// Zeroed pages between two that fault when touched. They cost nothing until they are written.
class Pages {
 public:
  explicit Pages(std::size_t size_bytes);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  [[nodiscard]] std::uint8_t* begin() const;
  [[nodiscard]] std::size_t size_bytes() const { return size_bytes_; }

 private:
  std::size_t size_bytes_;
  void* mapping_;
};

struct Allocation {
  // A board's allocations lie in large pages, so a small overrun goes on without a fault.
  static constexpr std::size_t kSlackBytes = std::size_t{1} << 20U;

  Allocation(std::int64_t size, std::int64_t count, SiteId made_at)
      : pages(size + kSlackBytes), size_bytes(size), number(count), site(made_at) {}

  Pages pages;
  std::int64_t size_bytes;
  std::int64_t number;  // of those made before it
  SiteId site;
  StorageId storage = kNone;  // in the launch that is being recorded
  bool is_read = false;       // by that launch
  bool is_written = false;
  bool lacks_values = false;  // a launch with values off has written it
};

class GlobalMemory {
 public:
  std::uint8_t* allocate(std::size_t size_bytes, SiteId site);
  void release(const void* address);
  // The allocation whose pages hold the address, or null.
  Allocation* find(const void* address);
  auto& allocations() { return by_address_; }

 private:
  std::map<const std::uint8_t*, Allocation> by_address_;
  std::int64_t count_ = 0;
};

}  // namespace tilecast::ascendc
