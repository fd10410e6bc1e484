#include "isa/big_vector.h"

#ifdef __linux__
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <utility>
#endif

namespace tilecast {

#ifdef __linux__
namespace {

constexpr std::size_t kLargestKeptBytes = std::size_t{64} << 20U;
constexpr std::size_t kMostKeptBytes = std::size_t{256} << 20U;

struct Kept {
  void* block = nullptr;
  std::size_t size_bytes = 0;
};
std::array<Kept, 32> kept;
std::size_t kept_bytes = 0;
// Nobody waits for it, so a fork while it is held does no harm.
std::atomic<bool> is_busy{false};

// Exchanges a kept block of the wanted size for the given one; an empty place has size 0.
Kept swap_kept(std::size_t wanted_bytes, Kept given) {
  if (is_busy.exchange(true, std::memory_order_acquire)) return given;
  for (Kept& each : kept) {
    if (each.size_bytes != wanted_bytes || kept_bytes + given.size_bytes > kMostKeptBytes) continue;
    kept_bytes += given.size_bytes - wanted_bytes;
    std::swap(each, given);
    break;
  }
  is_busy.store(false, std::memory_order_release);
  return given;
}

}  // namespace

void* map_block(std::size_t size_bytes) {
  if (void* block = swap_kept(size_bytes, {}).block) return block;
  void* block =
      mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) throw std::bad_alloc();
  madvise(block, size_bytes, MADV_HUGEPAGE);
  return block;
}

void unmap_block(void* block, std::size_t size_bytes) {
  const bool can_keep =
      size_bytes <= kLargestKeptBytes && madvise(block, size_bytes, MADV_FREE) == 0;
  if (!can_keep || swap_kept(0, {block, size_bytes}).block) munmap(block, size_bytes);
}
#else
void* map_block(std::size_t size_bytes) { return ::operator new(size_bytes); }
void unmap_block(void* block, std::size_t /*size_bytes*/) { ::operator delete(block); }
#endif

}  // namespace tilecast
