// The calls that led to an instruction. Their lines are looked up after the run.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tilecast::ascendc {

// Addresses in the images, the innermost first.
struct Frames {                              // NOLINT(*-member-init)
  std::array<std::uintptr_t, 24> addresses;  // not cleared, since each instruction makes these
  std::size_t count = 0;

  bool operator==(const Frames& other) const {
    if (count != other.count) return false;
    for (std::size_t i = 0; i < count; ++i) {
      if (addresses[i] != other.addresses[i]) return false;
    }
    return true;
  }
};

// An image is known by the address of anything in it.
void add_image(const void* inside);

// Cheap: it follows the images' frame pointers, from the frame of one of the runtime's entries.
Frames frames_above(const void* frame);
// Slow, but they work from anywhere.
Frames calling_frames();
Frames interrupted_frames(void* signal_context);

// x86 traps on a division by zero, but the chip goes on. This gives the quotient 0 and the dividend
// as the remainder, as an Arm host does. Returns false if the signal came from anything else.
bool step_over_division(void* signal_context);

// Each address as IMAGE:OFFSET in hexadecimal, with spaces between.
using FramesText = std::array<char, 512>;
std::string_view text_of(const Frames& frames, FramesText& buffer);

}  // namespace tilecast::ascendc
