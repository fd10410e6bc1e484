#include "ascendc/runtime/memories.h"

#include <sys/mman.h>

#include "isa/error.h"

namespace tilecast::ascendc {
namespace {

constexpr std::size_t kGuardBytes = std::size_t{1} << 20U;
constexpr std::size_t kMostAllocationBytes = std::size_t{64} << 30U;  // a chip's HBM

}  // namespace

Pages::Pages(std::size_t size_bytes)
    : size_bytes_(size_bytes),
      mapping_(mmap(nullptr, size_bytes + (2 * kGuardBytes), PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
  if (mapping_ == MAP_FAILED || mprotect(begin(), size_bytes, PROT_READ | PROT_WRITE) != 0)
    fail(ErrorKind::Limit, "this machine has no room for ", size_bytes, " more bytes");
}

Pages::~Pages() { munmap(mapping_, size_bytes_ + (2 * kGuardBytes)); }

std::uint8_t* Pages::begin() const { return static_cast<std::uint8_t*>(mapping_) + kGuardBytes; }

std::uint8_t* GlobalMemory::allocate(std::size_t size_bytes, SiteId site) {
  if (size_bytes > kMostAllocationBytes) {
    fail(ErrorKind::Limit, "this allocates ", size_bytes, " bytes of GM, over the limit of ",
         kMostAllocationBytes);
  }
  // The key is known only once the pages are.
  auto node =
      by_address_.extract(by_address_.try_emplace(nullptr, size_bytes, count_++, site).first);
  std::uint8_t* begin = node.mapped().pages.begin();
  node.key() = begin;
  by_address_.insert(std::move(node));
  return begin;
}

void GlobalMemory::release(const void* address) {
  if (address && by_address_.erase(static_cast<const std::uint8_t*>(address)) == 0)
    fail(ErrorKind::Usage, "this frees GM that is not allocated, or that was freed already");
}

Allocation* GlobalMemory::find(const void* address) {
  const auto* byte = static_cast<const std::uint8_t*>(address);
  const auto after = by_address_.upper_bound(byte);
  if (after == by_address_.begin()) return nullptr;
  auto& [begin, allocation] = *std::prev(after);
  return byte < begin + allocation.pages.size_bytes() ? &allocation : nullptr;
}

}  // namespace tilecast::ascendc
