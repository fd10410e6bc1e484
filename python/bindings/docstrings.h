// The extension's docstrings stand in its stubs. tools/generate.py copies them into a module.
#pragma once

#include <pybind11/pybind11.h>

#include <span>
#include <string>

namespace tilecast::python {

// The signature and text of a name such as "Tensor.load", or null. They last as the process does.
inline const char* docstring_of(const std::string& name) {
  static const pybind11::handle texts =
      pybind11::object(pybind11::module_::import("tilecast._base.docstrings").attr("TEXTS"))
          .release();
  PyObject* text = PyDict_GetItemString(texts.ptr(), name.c_str());
  return text ? PyUnicode_AsUTF8(text) : nullptr;
}

inline void add_docstrings(std::span<PyMethodDef> methods, const std::string& prefix = "") {
  for (PyMethodDef& method : methods) {
    if (method.ml_name) method.ml_doc = docstring_of(prefix + method.ml_name);
  }
}

}  // namespace tilecast::python
