// Kernels that move elements without changing them.
#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "isa/error.h"
#include "isa/img2col.h"
#include "isa/values/families.h"

namespace tilecast {
namespace {

constexpr std::int64_t kSortGroup = 32;

// Downward, with NaN first so that the order is total.
bool comes_first(double a, double b) { return a > b || (std::isnan(a) && !std::isnan(b)); }

Eigen::ArrayXd scores_of(const Array& x) {
  if (is_float(x.dtype())) return to_floats(x).cast<double>();
  return to_integers(x).cast<double>();
}

// The chip's built-in masks: 1 and 2 keep one of each two elements, 3 to 6 one of each four.
bool pattern_keeps(double pattern, std::int64_t index) {
  if (pattern != std::trunc(pattern) || pattern < 1 || pattern > 7) {
    fail(ErrorKind::Values, "y is ", pattern,
         " but must be a tensor of mask bits, or a built-in pattern from 1 to 7");
  }
  const auto number = static_cast<std::int64_t>(pattern);
  return number == 7 || (number <= 2 ? index % 2 == number - 1 : index % 4 == number - 3);
}

bool mask_keeps(const Array& mask, std::int64_t index) {
  const std::int64_t bits = std::min(bits_of(mask.dtype()), 8);
  return ((mask.as<std::uint8_t>()[index / bits] >> (index % bits)) & 1) != 0;
}

std::int64_t elements_in_pair(const Form& form) {
  return form.attributes.packed ? kSortPairBytes / item_bytes(form.source().dtype) : 2;
}

}  // namespace

Array pack_bits(const Array& flags) {
  Array mask = Array::zeros(DType::UINT8, ceil_div(flags.size(), 8));
  for (std::int64_t i = 0; i < flags.size(); ++i)
    mask.as<std::uint8_t>()[i / 8] |=
        static_cast<std::uint8_t>(flags.as<std::uint8_t>()[i] << (i % 8));
  return mask;
}

Array unpack_bits(const Array& mask, std::int64_t count) {
  Array flags(DType::UINT8, count);
  for (std::int64_t i = 0; i < count; ++i)
    flags.as<std::uint8_t>()[i] = mask_keeps(mask, i) ? 1 : 0;
  return flags;
}

Array gather(const Form& form, const Inputs& inputs) {
  const Array& x = inputs.x;
  const bool takes_blocks = form.opcode->kernel == Kernel::GatherBlocks;
  const std::int64_t width = takes_blocks ? kBlockBytes / item_bytes(x.dtype()) : 1;
  const bool in_bytes = form.attributes.variant == kIndicesInBytes;
  const std::int64_t step = in_bytes ? width * item_bytes(x.dtype()) : 1;
  const Integers indices = to_integers(inputs.extra);
  Array result(x.dtype(), indices.size() * width);
  for (std::int64_t i = 0; i < indices.size(); ++i) {
    const std::int64_t index = indices[i] / step;
    if (in_bytes && (indices[i] < 0 || indices[i] % step != 0 || index >= x.size() / width)) {
      fail(ErrorKind::Values, "indices[", i, "] is ", indices[i], ", but must be a multiple of ",
           step, " within the ", x.size_bytes(), " bytes of x");
    }
    if (index < 0 || index >= x.size() / width) {
      fail(ErrorKind::Values, "indices[", i, "] is ", indices[i], ", but x has ", x.size() / width,
           takes_blocks ? " blocks of 32 bytes" : " elements");
    }
    result.copy_from(x, index * width, i * width, width);
  }
  return result;
}

Array transpose(const Form& form, const Array& x) {
  const TensorType& type = form.source();
  const std::int64_t rows = form.attributes.transposed ? type.shape[type.rank - 2] : kFractalRows;
  const std::int64_t columns = form.attributes.transposed ? type.last_dim() : kFractalRows;
  Array result(x.dtype(), x.size());
  for (std::int64_t first = 0; first < x.size(); first += rows * columns) {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column)
        result.copy_from(x, first + (row * columns) + column, first + (column * rows) + row);
    }
  }
  return result;
}

// Channels that only round a pixel up to whole blocks are 0, as the load into L1 leaves them.
Array img2col(const Form& form, const Inputs& inputs) {
  const Array& x = inputs.x;
  const Img2Col load = img2col_of(form.source(), form.attributes);
  const Window& window = form.attributes.window;
  const auto [height, width] = load.image;
  const std::int64_t block = load.block_channels;
  const Array padding = form.attributes.has_scalar || form.find(Role::Y)
                            ? repeat(scalar_of(form, inputs.y, x.dtype()).values, block)
                            : Array::zeros(x.dtype(), block);
  Array result = Array::zeros(x.dtype(), load.size[0] * load.size[1]);
  for (std::int64_t to = 0; to < result.size(); to += block) {
    const std::int64_t place = load.start[0] + (to / load.size[1]);
    const std::int64_t tap = (load.start[1] + (to % load.size[1])) / block;
    const std::int64_t channel_block = tap / window.size[1] / window.size[0];
    const std::int64_t row = (place / load.places[1] * window.stride[0]) +
                             (tap / window.size[1] % window.size[0] * window.dilation[0]) -
                             window.padding[0];
    const std::int64_t column = (place % load.places[1] * window.stride[1]) +
                                (tap % window.size[1] * window.dilation[1]) - window.padding[2];
    const std::int64_t pixel = (row * width) + column;
    if (row < 0 || row >= height || column < 0 || column >= width) {
      result.copy_from(padding, 0, to, block);
    } else if (load.is_stored_in_blocks) {
      result.copy_from(x, ((channel_block * height * width) + pixel) * block, to, block);
    } else {
      const std::int64_t channel = channel_block * block;
      result.copy_from(x, (pixel * load.channels) + channel, to,
                       std::min(block, load.channels - channel));
    }
  }
  return result;
}

Array repeat(const Array& x, std::int64_t times) {
  Array result(x.dtype(), x.size() * times);
  for (std::int64_t i = 0; i < x.size() && times > 0; ++i) {
    const std::int64_t first = i * times;
    result.copy_from(x, i, first);
    for (std::int64_t done = 1; done < times; done *= 2)
      result.copy_from(result, first, first + done, std::min(done, times - done));
  }
  return result;
}

Array compact(const Form& form, const Inputs& inputs) {
  const Array& x = inputs.x;
  const Attributes& attributes = form.attributes;
  const std::int64_t mask_bits = inputs.y.size() * bits_of(inputs.y.dtype());
  const bool has_pattern =
      attributes.has_scalar || form.find(Role::Y)->type.memory == Memory::SCALAR;
  const double pattern =
      has_pattern && !attributes.has_scalar ? scores_of(inputs.y)[0] : attributes.scalar;
  if (!has_pattern && mask_bits < x.size())
    fail(ErrorKind::Values, "the mask y has ", mask_bits, " bits, but x has ", x.size(),
         " elements");
  Array result = Array::zeros(x.dtype(), attributes.count);
  for (std::int64_t i = 0, kept = 0; i < x.size() && kept < result.size(); ++i) {
    if (has_pattern ? pattern_keeps(pattern, i) : mask_keeps(inputs.y, i))
      result.copy_from(x, i, kept++);
  }
  return result;
}

// An index fills the second half of its pair, as an unsigned integer.
Array sort_groups(const Form& form, const Inputs& inputs) {
  const Array& x = inputs.x;
  if (is_float(inputs.y.dtype()) || inputs.y.size() < x.size()) {
    fail(ErrorKind::Values, "y is ", form.find(Role::Y)->type, " but must hold ", x.size(),
         " integers, one index for each score");
  }
  const Integers labels = to_integers(inputs.y).head(x.size());
  const int bits = form.attributes.packed ? 32 : bits_of(x.dtype());
  if (bits < 32 && (labels.minCoeff() < 0 || (labels.maxCoeff() >> bits) != 0)) {
    fail(ErrorKind::Values, "y holds indices from ", labels.minCoeff(), " to ", labels.maxCoeff(),
         ", but beside ", x.dtype(), " scores they have ", bits, " bits; sort in FP32");
  }
  const Array indices = wrapped(labels, form.attributes.packed ? DType::UINT32 : x.dtype());
  const std::int64_t pair = elements_in_pair(form);
  const Eigen::ArrayXd scores = scores_of(x);
  std::vector<std::int64_t> order(x.size());
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t first = 0; first < x.size(); first += kSortGroup) {
    std::stable_sort(
        order.begin() + first, order.begin() + std::min(first + kSortGroup, x.size()),
        [&](std::int64_t a, std::int64_t b) { return comes_first(scores[a], scores[b]); });
  }
  Array result = Array::zeros(x.dtype(), form.target().elements());
  for (std::int64_t i = 0; i < x.size(); ++i) {
    result.copy_from(x, order[i], pair * i);
    std::copy_n(indices.at(order[i]), item_bytes(indices.dtype()),
                result.at((pair * i) + (pair / 2)));
  }
  return result;
}

// A true merge, so that runs which were not sorted give a wrong result here too. The lengths
// apply again and again until x is used up.
Array merge_runs(const Form& form, const Inputs& inputs) {
  const Array& x = inputs.x;
  const std::int64_t pair = elements_in_pair(form);
  const std::int64_t pairs = x.size() / pair;
  const Integers lengths = to_integers(inputs.y);
  if (x.size() % pair != 0 || (lengths < 0 || lengths > pairs).any() || lengths.sum() == 0 ||
      lengths.sum() > pairs) {
    fail(ErrorKind::Values, "x has ", x.size(), " elements, so it must be whole pairs and the run ",
         "lengths in y must add up to between 1 and ", pairs);
  }
  const Eigen::ArrayXd scores = scores_of(x);
  Array result(x.dtype(), x.size());
  for (std::int64_t done = 0; done < pairs;) {
    std::vector<std::pair<std::int64_t, std::int64_t>> runs;  // the next pair, and the end
    std::int64_t end = done;
    for (const std::int64_t length : lengths) {
      const std::int64_t begin = std::exchange(end, std::min(end + length, pairs));
      if (begin < end) runs.emplace_back(begin, end);
    }
    while (!runs.empty()) {
      const auto best = std::ranges::min_element(
          runs, comes_first, [&](const auto& run) { return scores[pair * run.first]; });
      result.copy_from(x, pair * best->first++, pair * done++, pair);
      if (best->first == best->second) runs.erase(best);
    }
  }
  return result;
}

}  // namespace tilecast
