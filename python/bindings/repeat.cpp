#include "python/bindings/repeat.h"

#include <algorithm>

#include "python/bindings/errors.h"
#include "python/bindings/recording.h"
#include "python/bindings/tensor_object.h"

namespace tilecast::python {
namespace {

namespace py = pybind11;

// A call's arguments, with lists and tuples opened.
class Arguments {
 public:
  Arguments(py::handle function, py::handle arguments, py::handle queue_type)
      : queue_type_(queue_type) {
    plain_.append(function);
    add(arguments);
    tensors.insert(tensors.end(), others_.begin(), others_.end());
  }

  py::tuple key(Recording& recording) {
    Stretch::describe(recording, tensors, words_);
    plain_.append(py::bytes(reinterpret_cast<const char*>(words_.data()),
                            words_.size() * sizeof(std::int64_t)));
    return {plain_};
  }

  // Moves each Queue on, as the call would have.
  void take_turns(const Stretch& stretch) const {
    static PyObject* const kTurns = PyUnicode_InternFromString("_turns");
    std::size_t buffer = 0;
    for (const auto& [queue, depth] : queues_) {
      std::size_t turns = 0;
      for (const std::size_t end = buffer + depth; buffer < end; ++buffer)
        turns += stretch.turns_of(buffer);
      if (turns == 0) continue;
      if (turns > 2 * depth) turns = (2 * depth) + (turns % depth);
      const py::object iterator = queue.attr(kTurns);
      for (; turns > 0; --turns) Py_DECREF(checked(PyIter_Next(iterator.ptr())));
    }
  }

  std::vector<Tensor*> tensors;

 private:
  enum Word : std::int8_t {
    kTensor = -1,
    kPlain = -2,
    kQueue = -3,
    kSameQueue = -4,
    kList = -5,
    kFloat = -6
  };

  // NOLINTNEXTLINE(misc-no-recursion): lists may nest
  void add(py::handle object, int depth = 0) {
    constexpr int kDeepestList = 16;
    if (TensorObject* tensor = tensor_or_null(object.ptr())) {
      words_.push_back(kTensor);
      others_.push_back(&tensor->tensor);
      held_.append(object);
    } else if (py::type::handle_of(object).is(queue_type_)) {
      add_queue(object);
    } else if ((PyTuple_Check(object.ptr()) || PyList_Check(object.ptr())) &&
               depth < kDeepestList) {
      const Py_ssize_t size = PySequence_Fast_GET_SIZE(object.ptr());
      words_.insert(words_.end(), {kList, size});
      for (Py_ssize_t at = 0; at < size; ++at)
        add(PySequence_Fast_GET_ITEM(object.ptr(), at), depth + 1);
    } else {
      add_plain(object);
    }
  }

  // `==` alone would take 1, 1.0 and True for the same, and 0.0 for -0.0.
  void add_plain(py::handle object) {
    plain_.append(py::type::handle_of(object));
    PyObject* const value = object.ptr();
    if (PyFloat_Check(value)) {
      words_.insert(words_.end(),
                    {kFloat, tilecast::bit_cast<std::int64_t>(PyFloat_AS_DOUBLE(value))});
      return;
    }
    words_.push_back(kPlain);
    plain_.append(object);
    // Other kinds of number, such as NumPy's, show the sign of a zero in their text.
    if (!PyLong_Check(value) && PyNumber_Check(value) != 0 &&
        Py_TYPE(value)->tp_hash != PyObject_HashNotImplemented)
      plain_.append(py::repr(object));
  }

  void add_queue(py::handle queue) {
    const auto same =
        std::ranges::find_if(queues_, [&](const auto& known) { return known.first.is(queue); });
    if (same != queues_.end()) {
      words_.insert(words_.end(), {kSameQueue, same - queues_.begin()});
      return;
    }
    static PyObject* const kBuffers = PyUnicode_InternFromString("_buffers");
    const py::tuple buffers = queue.attr(kBuffers);
    const auto first = std::ssize(tensors);
    std::size_t turns = 0;
    for (const py::handle buffer : buffers) {
      tensors.push_back(&as_tensor(buffer.ptr(), "Queue", "the buffer")->tensor);
      turns += tensors.back()->queue_turn;
    }
    const auto begin = tensors.begin() + first;
    std::rotate(begin, begin + static_cast<std::ptrdiff_t>(turns % buffers.size()), tensors.end());
    words_.insert(words_.end(), {kQueue, static_cast<std::int64_t>(buffers.size())});
    queues_.emplace_back(py::reinterpret_borrow<py::object>(queue), buffers.size());
  }

  py::handle queue_type_;
  py::list plain_;
  py::list held_;  // the call may take a tensor out of its list
  std::vector<std::int64_t> words_;
  std::vector<Tensor*> others_;
  std::vector<std::pair<py::object, std::size_t>> queues_;
};

void call(const py::object& function, const py::tuple& arguments) {
  if (!function(*arguments).is_none())
    fail(ErrorKind::Usage,
         "a repeatable function must return None, since a repeat does not run it");
}

class OpenCapture {
 public:
  explicit OpenCapture(Repeats& repeats) : repeats_(repeats), first_bound_(repeats.bound.size()) {
    ++repeats.open_captures;
  }
  OpenCapture(const OpenCapture&) = delete;
  OpenCapture& operator=(const OpenCapture&) = delete;
  ~OpenCapture() {
    if (--repeats_.open_captures == 0) repeats_.bound.clear();
  }

  // A tensor that is no argument and outlives the call is not the call's own.
  [[nodiscard]] bool used_only_its_own(const Stretch::Capture& capture) const {
    return std::all_of(repeats_.bound.begin() + static_cast<std::ptrdiff_t>(first_bound_),
                       repeats_.bound.end(), [&](const auto& each) {
                         return each.second.ref_count() == 1 || capture.is_argument(each.first);
                       });
  }

 private:
  Repeats& repeats_;
  std::size_t first_bound_;
};

void repeat(const py::object& function, const py::tuple& given, const py::type& queue_type) {
  Recording& recording = Recording::current();
  if (!recording.is_recording()) {
    call(function, given);
    return;
  }
  Repeats& repeats = recording.repeats;
  Arguments arguments(function, given, queue_type);
  const py::tuple key = arguments.key(recording);
  if (PyObject* index = PyDict_GetItemWithError(repeats.known.ptr(), key.ptr())) {
    std::optional<Stretch>& stretch = repeats.stretches[PyLong_AsSize_t(index)];
    if (!stretch || !stretch->fits(recording)) {
      call(function, given);
      return;
    }
    for (std::size_t at = 0; at < arguments.tensors.size(); ++at) {
      if (stretch->writes_to(at)) recording.before_change(*arguments.tensors[at]);
    }
    stretch->repeat(recording, arguments.tensors);
    arguments.take_turns(*stretch);
    return;
  }
  if (PyErr_Occurred() != nullptr) {
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw py::error_already_set();
    PyErr_Clear();  // an argument has no hash, so like calls cannot be told
    call(function, given);
    return;
  }

  const py::object alive = py::cast(&recording);  // the call may restart the block
  const OpenCapture open(repeats);
  const Stretch::Capture capture(recording, arguments.tensors);
  const CoreId core = recording.core();
  call(function, given);
  const bool is_whole = &Recording::current() == &recording && recording.core() == core &&
                        open.used_only_its_own(capture);
  if (recording.is_finished()) return;
  repeats.known[key] = repeats.stretches.size();
  repeats.stretches.push_back(is_whole ? capture.finish() : std::nullopt);
}

}  // namespace

void bind_repeat(py::module_& module) { module.def("repeat", &repeat); }

}  // namespace tilecast::python
