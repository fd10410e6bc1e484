// Turns C++ exceptions into tilecast's Python ones.
#pragma once

#include <pybind11/pybind11.h>

#include "isa/finding.h"

namespace tilecast::python {

// Sets the Python error. A message that names no script line gets the one being run.
void set_python_error(const Error& error);

// Call only while handling an exception.
void translate_current_exception();

// For functions that CPython calls directly, which must not throw.
template <typename Result, typename Body>
Result guarded(Result on_error, Body body) noexcept {
  try {
    return body();
  } catch (...) {
    translate_current_exception();
    return on_error;
  }
}

template <typename Body>
PyObject* guarded(Body body) noexcept {
  return guarded(static_cast<PyObject*>(nullptr), body);
}

// Throws the pending Python error if `object` is null.
inline PyObject* checked(PyObject* object) {
  if (!object) throw pybind11::error_already_set();
  return object;
}

// Bytes that are not UTF-8, as in some file names, are replaced.
pybind11::str to_text(std::string_view text);
// Each as (kind, file, line, message).
pybind11::list to_tuples(const Findings& findings);

}  // namespace tilecast::python
