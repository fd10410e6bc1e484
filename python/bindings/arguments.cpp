#include "python/bindings/arguments.h"

#include <algorithm>
#include <bit>

#include "isa/bit_cast.h"
#include "python/bindings/errors.h"

namespace tilecast::python {
namespace {

namespace py = pybind11;

// Scripts pass the same few string objects again and again, so look them up by address.
template <typename Enum>
class NameCache {
 public:
  template <typename Parse>
  Enum find(PyObject* name, Parse parse) {
    Entry& entry = entries_[(tilecast::bit_cast<std::uintptr_t>(name) * 0x9E3779B97F4A7C15) >> 56U];
    if (entry.name != name) {
      const Enum value = parse();
      if (!PyUnicode_CheckExact(name)) return value;
      entry.value = value;
      Py_XSETREF(entry.name, Py_NewRef(name));
    }
    return entry.value;
  }

 private:
  struct Entry {
    PyObject* name = nullptr;
    Enum value{};
  };
  std::array<Entry, 256> entries_{};
};

bool is_numpy_bool(PyObject* value) {
  return std::string_view(Py_TYPE(value)->tp_name).starts_with("numpy.bool");
}

}  // namespace

Signature::Signature(std::string_view function, const std::vector<std::string_view>& names,
                     std::size_t required, std::size_t positional)
    : function_(function), required_(required), positional_(positional) {
  for (const std::string_view name : names)
    names_.push_back(checked(PyUnicode_InternFromString(std::string(name).c_str())));
}

std::size_t Signature::position_of(PyObject* keyword) const {
  auto found = std::ranges::find(names_, keyword);
  if (found == names_.end()) {
    found = std::ranges::find_if(
        names_, [&](PyObject* name) { return PyUnicode_Compare(name, keyword) == 0; });
  }
  if (found != names_.end()) return static_cast<std::size_t>(found - names_.begin());
  std::string list;
  for (PyObject* name : names_) append_item(list, PyUnicode_AsUTF8(name));
  fail(ErrorKind::Type, function_, " has no parameter '", as_text(keyword, function_, "a keyword"),
       "'; it takes ", list);
}

void Signature::add_keywords(PyObject** arguments, PyObject* const* values, Py_ssize_t count,
                             PyObject* keywords) const {
  const auto given = static_cast<std::size_t>(count);
  if (given > positional_) {
    fail(ErrorKind::Type, function_, " takes at most ", positional_,
         " positional arguments, but got ", given);
  }
  for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); ++i) {
    const std::size_t position = position_of(PyTuple_GET_ITEM(keywords, i));
    if (arguments[position])
      fail(ErrorKind::Type, function_, " got '", PyUnicode_AsUTF8(names_[position]), "' twice");
    arguments[position] = values[count + i];
  }
  for (std::size_t i = given; i < required_; ++i) {
    if (!arguments[i])
      fail(ErrorKind::Type, function_, " needs the argument '", PyUnicode_AsUTF8(names_[i]), "'");
  }
}

void reject(PyObject* value, std::string_view function, std::string_view name,
            std::string_view wanted) {
  constexpr std::size_t kShownChars = 60;
  const auto shown =
      py::reinterpret_steal<py::str>(checked(PyObject_ASCII(value))).cast<std::string>();
  fail(ErrorKind::Type, function, ": ", name, " must be ", wanted, ", not the ",
       Py_TYPE(value)->tp_name, ' ', shown.substr(0, kShownChars),
       shown.size() > kShownChars ? "..." : "");
}

std::int64_t as_integer(PyObject* value, std::string_view function, std::string_view name) {
  if (!PyLong_CheckExact(value) && (!PyIndex_Check(value) || PyBool_Check(value)))
    reject(value, function, name, "an integer");
  int overflow = 0;
  const std::int64_t result = PyLong_AsLongLongAndOverflow(value, &overflow);
  if (overflow != 0) fail(ErrorKind::Usage, function, ": ", name, " does not fit in 64 bits");
  if (result == -1 && PyErr_Occurred()) {
    PyErr_Clear();
    reject(value, function, name, "an integer");
  }
  return result;
}

bool as_bool(PyObject* value, std::string_view function, std::string_view name) {
  if (value == Py_True) return true;
  if (value == Py_False) return false;
  if (!is_numpy_bool(value)) reject(value, function, name, "True or False");
  return PyObject_IsTrue(value) == 1;
}

std::string_view as_text(PyObject* value, std::string_view function, std::string_view name) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_Check(value) ? PyUnicode_AsUTF8AndSize(value, &size) : nullptr;
  if (!text) {
    PyErr_Clear();
    reject(value, function, name, "a string");
  }
  return {text, static_cast<std::size_t>(size)};
}

bool is_number(PyObject* value) {
  return PyFloat_Check(value) || PyLong_Check(value) ||
         (PyNumber_Check(value) != 0 && !PyComplex_Check(value) && PySequence_Check(value) == 0);
}

double as_number(PyObject* value, std::string_view function, std::string_view name) {
  const double result = PyFloat_AsDouble(value);
  if (result == -1 && PyErr_Occurred()) {
    PyErr_Clear();
    reject(value, function, name, "a number");
  }
  return result;
}

Memory as_memory(PyObject* value) {
  static NameCache<Memory> cache;
  return cache.find(value, [&] {
    const Memory memory = parse_memory(as_text(value, "Tensor", "mem_type"));
    if (memory == Memory::SCALAR)
      fail(ErrorKind::Usage, "Tensor: only get_value makes a tensor in SCALAR");
    return memory;
  });
}

DType as_dtype(PyObject* value) {
  static NameCache<DType> cache;
  return cache.find(value, [&] {
    if (PyUnicode_Check(value)) return parse_dtype(as_text(value, "Tensor", "dtype"));
    // np.float16 is a class, and np.dtype("float16") has a name.
    const py::object name =
        py::getattr(value, PyType_Check(value) ? "__name__" : "name", py::none());
    if (!PyUnicode_Check(name.ptr()))
      reject(value, "Tensor", "dtype", "a name such as \"FP16\", or a NumPy dtype");
    return parse_dtype(as_text(name.ptr(), "Tensor", "dtype"));
  });
}

Format as_format(PyObject* value) {
  static NameCache<Format> cache;
  return cache.find(value, [&] { return parse_format(as_text(value, "Tensor", "format")); });
}

void read_shape(PyObject* value, std::string_view function, std::string_view name,
                TensorType& type) {
  py::object copy;
  if (!PyList_Check(value) && !PyTuple_Check(value)) {
    const bool is_array = std::string_view(Py_TYPE(value)->tp_name) == "numpy.ndarray";
    if (is_array) copy = py::handle(value).attr("tolist")();
    if (!is_array || !PyList_Check(copy.ptr())) reject(value, function, name, "a list of integers");
    value = copy.ptr();
  }
  const Py_ssize_t rank = PySequence_Fast_GET_SIZE(value);
  if (rank == 0 || rank > kMaxRank)
    fail(ErrorKind::Usage, function, ": ", name, " has ", rank, " dimensions; give 1 to ",
         kMaxRank);
  std::array<std::int64_t, kMaxRank> dims{};
  for (Py_ssize_t axis = 0; axis < std::min(rank, PySequence_Fast_GET_SIZE(value)); ++axis) {
    dims[axis] = as_integer(PySequence_Fast_GET_ITEM(value, axis), function, "each dimension");
  }
  type.set_shape({dims.data(), static_cast<std::size_t>(rank)});
}

PyObject* call_with_tuple(vectorcallfunc function, PyObject* callable, PyObject* arguments,
                          PyObject* keywords) {
  return guarded([&] {
    std::vector<PyObject*> values;
    for (const py::handle value : py::handle(arguments)) values.push_back(value.ptr());
    const std::size_t count = values.size();
    py::list names;
    if (keywords) {
      for (const auto [name, value] : py::reinterpret_borrow<py::dict>(keywords)) {
        names.append(name);
        values.push_back(value.ptr());
      }
    }
    return function(callable, values.data(), count, py::tuple(names).ptr());
  });
}

}  // namespace tilecast::python
