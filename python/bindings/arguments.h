// Argument parsing for the calls that scripts make millions of times. pybind11's own dispatch
// would cost several times the whole simulation.
#pragma once

#include <pybind11/pybind11.h>

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "isa/tensor_type.h"

namespace tilecast::python {

class Signature {
 public:
  Signature(std::string_view function, const std::vector<std::string_view>& names,
            std::size_t required, std::size_t positional);

  // One entry for each name, at least: borrowed, and null where left out.
  template <std::size_t Count>
  [[nodiscard]] std::array<PyObject*, Count> parse(PyObject* const* values, Py_ssize_t count,
                                                   PyObject* keywords) const {
    const auto given = static_cast<std::size_t>(count);
    std::array<PyObject*, Count> arguments;  // NOLINT(*-member-init): filled next
    for (std::size_t i = 0; i < Count; ++i) arguments[i] = i < given ? values[i] : nullptr;
    if (keywords || given < required_ || given > positional_)
      add_keywords(arguments.data(), values, count, keywords);
    return arguments;
  }

 private:
  void add_keywords(PyObject** arguments, PyObject* const* values, Py_ssize_t count,
                    PyObject* keywords) const;
  [[nodiscard]] std::size_t position_of(PyObject* keyword) const;

  std::string_view function_;
  std::vector<PyObject*> names_;  // interned, and never freed
  std::size_t required_;
  std::size_t positional_;
};

inline bool is_given(PyObject* value) { return value && value != Py_None; }

// `function` and `name` are for the error message.
[[noreturn]] void reject(PyObject* value, std::string_view function, std::string_view name,
                         std::string_view wanted);
std::int64_t as_integer(PyObject* value, std::string_view function, std::string_view name);
bool as_bool(PyObject* value, std::string_view function, std::string_view name);
std::string_view as_text(PyObject* value, std::string_view function, std::string_view name);
bool is_number(PyObject* value);
double as_number(PyObject* value, std::string_view function, std::string_view name);
Memory as_memory(PyObject* value);
DType as_dtype(PyObject* value);
Format as_format(PyObject* value);
void read_shape(PyObject* value, std::string_view function, std::string_view name,
                TensorType& type);

// Calls a vectorcall function with a tuple and a dict, as tp_new and tp_init get them.
PyObject* call_with_tuple(vectorcallfunc function, PyObject* callable, PyObject* arguments,
                          PyObject* keywords);

// Method tables hold every calling convention as one type.
template <typename Function>
PyCFunction as_method(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

}  // namespace tilecast::python
