#include "ascendc/runtime/frames.h"

#include <execinfo.h>
#include <link.h>
#include <ucontext.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "isa/bit_cast.h"

namespace tilecast::ascendc {
namespace {

struct Image {
  std::uintptr_t base = 0;
  std::uintptr_t end = 0;
};

std::vector<Image> images;

// The number of images if it is in none.
std::size_t image_of(std::uintptr_t address) {
  std::size_t index = 0;
  while (index < images.size() && (address < images[index].base || address >= images[index].end))
    ++index;
  return index;
}

bool is_in_image(std::uintptr_t address) { return image_of(address) < images.size(); }

std::uintptr_t interrupted_address(void* signal_context) {
  const auto& machine = static_cast<ucontext_t*>(signal_context)->uc_mcontext;
#ifdef __x86_64__
  return machine.gregs[REG_RIP];
#else
  return machine.pc;
#endif
}

}  // namespace

void add_image(const void* inside) {
  calling_frames();  // loads the unwinder, which a signal handler must not do
  auto wanted = tilecast::bit_cast<std::uintptr_t>(inside);
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* data) {
        Image image{.base = info->dlpi_addr};
        for (int i = 0; i < info->dlpi_phnum; ++i) {
          const auto& segment = info->dlpi_phdr[i];
          if (segment.p_type == PT_LOAD)
            image.end = std::max(image.end, image.base + segment.p_vaddr + segment.p_memsz);
        }
        const std::uintptr_t address = *static_cast<std::uintptr_t*>(data);
        if (image.base <= address && address < image.end) images.push_back(image);
        return 0;
      },
      &wanted);
}

// A frame starts with the caller's frame pointer and the return address. An address one before
// that lies in the call, and so on its line.
Frames frames_above(const void* frame) {
  Frames frames;
  const auto* words = static_cast<const std::uintptr_t*>(frame);
  const std::size_t index = image_of(words[1]);
  if (index == images.size()) return frames;
  const Image image = images[index];  // the images call each other only through the runtime
  std::size_t count = 0;
  for (; count < frames.addresses.size() && image.base <= words[1] && words[1] < image.end;
       words = *reinterpret_cast<const std::uintptr_t* const*>(words)) {
    frames.addresses[count++] = words[1] - 1;
  }
  frames.count = count;
  return frames;
}

Frames calling_frames() {
  std::array<void*, 64> found{};
  const int count = backtrace(found.data(), found.size());
  Frames frames;
  for (int i = 0; i < count && frames.count < frames.addresses.size(); ++i) {
    const auto address = tilecast::bit_cast<std::uintptr_t>(found[i]);
    if (is_in_image(address)) frames.addresses[frames.count++] = address - 1;
  }
  return frames;
}

Frames interrupted_frames(void* signal_context) {
  Frames frames = calling_frames();
  if (frames.count > 0 && frames.addresses[0] + 1 == interrupted_address(signal_context))
    ++frames.addresses[0];  // it is no return address
  return frames;
}

bool step_over_division([[maybe_unused]] void* signal_context) {
#ifdef __x86_64__
  if (!is_in_image(interrupted_address(signal_context))) return false;
  auto& registers = static_cast<ucontext_t*>(signal_context)->uc_mcontext.gregs;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* code = reinterpret_cast<const std::uint8_t*>(registers[REG_RIP]);
  // DIV and IDIV are: prefixes for the width, an opcode, a ModRM byte, and the divisor's address.
  constexpr int kPrefix16Bits = 0x66, kRex = 0x40, kRex64Bits = 0x48;
  constexpr int kDivideByte = 0xF6, kDivide = 0xF7, kFirstDivision = 6;
  std::int64_t mask = 0xFFFFFFFF;
  if (*code == kPrefix16Bits) {
    mask = 0xFFFF;
    ++code;
  }
  if (*code / 16 == kRex / 16) {
    if (*code >= kRex64Bits) mask = -1;
    ++code;
  }
  const int opcode = code[0];
  const int mode = code[1] / 64;
  const int base = code[1] % 8;
  if ((opcode != kDivideByte && opcode != kDivide) || code[1] / 8 % 8 < kFirstDivision)
    return false;
  const bool has_index = mode != 3 && base == 4;
  const bool is_absolute = mode == 0 && (has_index ? code[2] % 8 : base) == 5;
  code += 2 + (has_index ? 1 : 0) + (mode == 1 ? 1 : 0) + (mode == 2 || is_absolute ? 4 : 0);
  if (opcode == kDivide) registers[REG_RDX] = registers[REG_RAX] & mask;
  registers[REG_RAX] = opcode == kDivide ? 0 : registers[REG_RAX] % 256 * 256;
  registers[REG_RIP] = tilecast::bit_cast<greg_t>(code);
  return true;
#else
  return false;
#endif
}

std::string_view text_of(const Frames& frames, FramesText& buffer) {
  char* end = buffer.data();
  for (std::size_t i = 0; i < frames.count; ++i) {
    const std::size_t image = image_of(frames.addresses[i]);
    *end++ = static_cast<char>('0' + image);
    *end++ = ':';
    end = std::to_chars(end, end + 16, frames.addresses[i] - images[image].base, 16).ptr;
    *end++ = ' ';
  }
  return {buffer.data(), static_cast<std::size_t>(end - buffer.data())};
}

}  // namespace tilecast::ascendc
