#include "python/bindings/errors.h"

#include <array>

#include "isa/names.h"

namespace tilecast::python {

namespace py = pybind11;

py::str to_text(std::string_view text) {
  return py::reinterpret_steal<py::str>(
      checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace")));
}

py::list to_tuples(const Findings& findings) {
  py::list list;
  for (const Finding& each : findings)
    list.append(py::make_tuple(each.kind, to_text(each.site.file), each.site.line,
                               to_text(each.message())));
  return list;
}

void set_python_error(const Error& error) {
  constexpr auto kClasses =
      std::to_array({"UsageError", "ArgumentTypeError", "IndexRangeError", "ZeroGroupError",
                     "ChipError", "CapacityError", "DeadlockError", "FlagError", "RaceError",
                     "RuleError", "LimitError", "ValuesError", "Error"});
  try {
    const py::object exception =
        py::module_::import("tilecast._errors")
            .attr("from_core")(kClasses.at(index_of(error.kind())), to_text(error.reason()),
                               to_text(error.site().file), error.site().line, error.subject(),
                               to_text(error.headline()));
    PyErr_SetObject(py::type::handle_of(exception).ptr(), exception.ptr());
  } catch (py::error_already_set& failure) {
    failure.restore();
  }
}

void translate_current_exception() {
  try {
    throw;
  } catch (const Error& error) {
    set_python_error(error);
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace tilecast::python
