// Kernels that move elements without changing them.
#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "isa/error.h"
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

}  // namespace

Array gather(const Form& form, const Inputs& inputs) {
  const Array& x = inputs.x;
  const bool takes_blocks = form.opcode->kernel == Kernel::GatherBlocks;
  const std::int64_t width = takes_blocks ? kBlockBytes / item_bytes(x.dtype()) : 1;
  const Integers indices = to_integers(inputs.extra);
  Array result(x.dtype(), indices.size() * width);
  for (std::int64_t i = 0; i < indices.size(); ++i) {
    if (indices[i] < 0 || indices[i] >= x.size() / width) {
      fail(ErrorKind::Values, "indices[", i, "] is ", indices[i], ", but x has ", x.size() / width,
           takes_blocks ? " blocks of 32 bytes" : " elements");
    }
    result.copy_from(x, indices[i] * width, i * width, width);
  }
  return result;
}

Array transpose(const Array& x) {
  Array result(x.dtype(), x.size());
  for (std::int64_t i = 0; i < x.size(); ++i)
    result.copy_from(x, i, ((i % kFractalRows) * kFractalRows) + (i / kFractalRows));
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
  if (!attributes.has_scalar && mask_bits < x.size())
    fail(ErrorKind::Values, "the mask y has ", mask_bits, " bits, but x has ", x.size(),
         " elements");
  Array result = Array::zeros(x.dtype(), attributes.count);
  for (std::int64_t i = 0, kept = 0; i < x.size() && kept < result.size(); ++i) {
    if (attributes.has_scalar ? pattern_keeps(attributes.scalar, i) : mask_keeps(inputs.y, i))
      result.copy_from(x, i, kept++);
  }
  return result;
}

// An index takes the place of one score, as an unsigned integer of that width.
Array sort_groups(const Form& form, const Inputs& inputs) {
  const Array& x = inputs.x;
  if (is_float(inputs.y.dtype()) || inputs.y.size() < x.size()) {
    fail(ErrorKind::Values, "y is ", form.find(Role::Y)->type, " but must hold ", x.size(),
         " integers, one index for each score");
  }
  const Integers labels = to_integers(inputs.y).head(x.size());
  const int bits = bits_of(x.dtype());
  if (bits < 32 && (labels.minCoeff() < 0 || (labels.maxCoeff() >> bits) != 0)) {
    fail(ErrorKind::Values, "y holds indices from ", labels.minCoeff(), " to ", labels.maxCoeff(),
         ", but beside ", x.dtype(), " scores they have ", bits, " bits; sort in FP32");
  }
  const Array indices = wrapped(labels, x.dtype());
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
    result.copy_from(x, order[i], 2 * i);
    result.copy_from(indices, order[i], (2 * i) + 1);
  }
  return result;
}

// A true merge, so that runs which were not sorted give a wrong result here too. The lengths
// apply again and again until x is used up.
Array merge_runs(const Inputs& inputs) {
  const Array& x = inputs.x;
  const std::int64_t pairs = x.size() / 2;
  const Integers lengths = to_integers(inputs.y);
  if (x.size() % 2 != 0 || (lengths < 0 || lengths > pairs).any() || lengths.sum() == 0 ||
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
          runs, comes_first, [&](const auto& run) { return scores[2 * run.first]; });
      result.copy_from(x, 2 * best->first++, 2 * done++, 2);
      if (best->first == best->second) runs.erase(best);
    }
  }
  return result;
}

}  // namespace tilecast
