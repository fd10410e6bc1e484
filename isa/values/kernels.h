// What each instruction computes. Errors carry no script line; the caller adds it.
#pragma once

#include <span>
#include <string>

#include "isa/form.h"
#include "isa/values/array.h"

namespace tilecast {

// An instruction's operands by role; absent ones are empty. `out` is the output's earlier values,
// for an instruction that reads them.
struct Inputs {
  Array x, y, extra, out;
};

// An infinity made from finite numbers, or a NaN made from numbers.
struct NonFinite {
  bool infinity = false;
  bool nan = false;
};

struct Outcome {
  Array values;
  NonFinite made;
};

// What the script must add before a transfer or a table instruction has values; empty if nothing.
std::string missing_operand(const Form& form);

// The elements that an instruction writes, in the order of its outcome.
TensorType written_type(const Form& form);

Outcome compute(const Form& form, Inputs inputs);

// For results whose every element may depend on every input.
NonFinite made_from(std::span<const Array> inputs, const Array& result);

}  // namespace tilecast
