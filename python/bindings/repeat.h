// Records a call of a Python function once, and copies it for later calls that are alike.
#pragma once

#include <pybind11/pybind11.h>

#include <deque>
#include <optional>
#include <vector>

#include "core/record/stretch.h"

namespace tilecast::python {

struct Repeats {
  // From a function, its plain arguments and its tensors' description, to an index of `stretches`.
  pybind11::dict known;
  std::deque<std::optional<Stretch>> stretches;
  // The tensors that got their storage while a call was being watched.
  std::vector<std::pair<StorageId, pybind11::object>> bound;
  int open_captures = 0;
};

void bind_repeat(pybind11::module_& module);

}  // namespace tilecast::python
