// The geometry of the convolution load. It reads an image as a matrix with one row for each place
// of the window, and columns in the order: block of channels, window row, window column, channel.
#pragma once

#include <array>
#include <cstdint>

#include "isa/form.h"

namespace tilecast {

// The part of that matrix to load, each as row and column. It travels as Attributes::count.
struct MatrixPart {
  std::array<std::uint16_t, 2> start;
  std::array<std::uint16_t, 2> size;  // 0: up to the end
};

struct Img2Col {
  std::array<std::int64_t, 2> image{};   // height and width
  std::array<std::int64_t, 2> places{};  // of the window, down and across
  std::int64_t channels = 0;             // of one pixel, as stored
  std::int64_t block_channels = 0;       // C0
  std::int64_t channel_blocks = 0;       // C1
  bool is_stored_in_blocks = false;      // [1, C1, H, W, C0], not [H, W, C]
  std::array<std::int64_t, 2> start{};
  std::array<std::int64_t, 2> size{};
};

// Throws on a mistake.
Img2Col img2col_of(const TensorType& image, const Attributes& attributes);

}  // namespace tilecast
