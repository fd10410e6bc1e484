// A vector for arrays with one entry an instruction.
#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <vector>

namespace tilecast {

// For whole huge pages. A few freed blocks are kept for the next run, which saves clearing them
// again; the system may take them back at any time.
void* map_block(std::size_t size_bytes);
void unmap_block(void* block, std::size_t size_bytes);

// Faulting in small pages costs as much as filling them, so large blocks ask for huge pages.
// They bypass malloc, so that a block that a vector has outgrown goes back to the system.
template <typename T>
struct HugePageAllocator {
  using value_type = T;

  HugePageAllocator() = default;
  template <typename Other>
  explicit HugePageAllocator(const HugePageAllocator<Other>& /*unused*/) {}
  bool operator==(const HugePageAllocator&) const = default;

  T* allocate(std::size_t count) {
    if (const std::size_t bytes = mapped_bytes(count)) return static_cast<T*>(map_block(bytes));
    return std::allocator<T>().allocate(count);
  }

  void deallocate(T* block, std::size_t count) {
    if (const std::size_t bytes = mapped_bytes(count)) {
      unmap_block(block, bytes);
      return;
    }
    std::allocator<T>().deallocate(block, count);
  }

 private:
  static constexpr std::size_t mapped_bytes(std::size_t count) {
    constexpr std::size_t kHugePageBytes = std::size_t{2} << 20U;
    const std::size_t bytes = count * sizeof(T);
    if (bytes < kHugePageBytes / 2) return 0;
    return (bytes + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
  }
};

template <typename T>
using BigVector = std::vector<T, HugePageAllocator<T>>;

}  // namespace tilecast
