#include "python/bindings/recording.h"

#include <frameobject.h>
#include <pybind11/stl.h>

#include <algorithm>

#include "isa/bit_cast.h"
#include "python/bindings/errors.h"
#include "python/bindings/tensor_object.h"

namespace tilecast::python {
namespace {

namespace py = pybind11;

// A context variable that holds None, or (recording, core, block, the place outside that block,
// ...).
PyObject* open_place = nullptr;
std::vector<const Recording*> open_recordings;  // of all threads
Recording* last_used = nullptr;                 // spares a cast at every call

int bytecode_offset(PyFrameObject* frame) {
#if PY_VERSION_HEX >= 0x030B0000
  return PyFrame_GetLasti(frame);
#else
  return frame->f_lasti;
#endif
}

std::vector<Tensor*> tensors_of(const py::iterable& objects, const std::string& instruction) {
  std::vector<Tensor*> tensors;
  for (const py::handle object : objects)
    tensors.push_back(&as_tensor(object.ptr(), instruction, "each input and output")->tensor);
  return tensors;
}

}  // namespace

Recording::Recording(std::shared_ptr<const ChipSpec> chip, std::uint32_t max_instructions,
                     bool is_isolated)
    : Recorder(std::move(chip), max_instructions), is_isolated_(is_isolated) {
  latest_serial = serial();
  if (is_recording()) open_recordings.push_back(this);
}

Recording::~Recording() {
  if (last_used == this) last_used = nullptr;
  std::erase(open_recordings, this);
}

Recording& Recording::current() {
  PyObject* place = nullptr;
  PyContextVar_Get(open_place, nullptr, &place);
  Py_DECREF(place);  // the context keeps it
  for (; place != Py_None; place = PyTuple_GET_ITEM(place, 3)) {
    PyObject* object = PyTuple_GET_ITEM(place, 0);
    if (!last_used || last_used->self_ != object) {
      last_used = py::handle(object).cast<Recording*>();
      last_used->self_ = object;
    }
    if (last_used->is_finished()) continue;  // a task may outlive the block that started it
    last_used->switch_core(static_cast<CoreId>(PyLong_AsLong(PyTuple_GET_ITEM(place, 1))));
    return *last_used;
  }
  if (!open_recordings.empty()) {  // one of them may have been opened in an earlier context
    const py::object block = py::module_::import("tilecast._record.block").attr("current_block")();
    if (!block.is_none()) return block.attr("recording").cast<Recording&>();
  }
  // Never freed, since it holds Python references and would outlive the interpreter.
  static auto* const checker = new Recording(nullptr, kMaxInstructions, false);
  return *checker;
}

// Another block wrote the tensor, and so may have given it its size.
void Recording::take_over(Tensor& tensor) {
  TensorObject& object = TensorObject::holding(tensor);
  const auto writer = std::ranges::find(open_recordings, tensor.written_in, &Recording::serial);
  if (writer != open_recordings.end()) {
    if (!object.lacks_size || !is_recording()) return;
    PyObject* place = nullptr;
    PyContextVar_Get(open_place, nullptr, &place);
    const auto owned = py::reinterpret_steal<py::object>(place);
    for (; place != Py_None; place = PyTuple_GET_ITEM(place, 3)) {
      if (PyTuple_GET_ITEM(place, 0) == (*writer)->self_) return;  // this block stands in that one
    }
    fail(ErrorKind::Usage, tensor.type,
         " took its size in a block that another task or thread still has open; make the Tensor "
         "inside each block, or give it a size");
  }
  if (!std::exchange(object.was_changed_in_isolation, false)) return;
  // A candidate made it, and something kept it for the next one.
  TensorType type = tensor.type;
  if (object.lacks_size) type = {.memory = type.memory, .dtype = type.dtype, .format = type.format};
  if (object.lacks_dtype) type.dtype = DType::Unset;
  if (object.lacks_format) type.format = Format::Unset;
  tensor.retype(type);
  tensor.written_in = 0;
}

void Recording::remember(Tensor& tensor) {
  for (Tensor* each : {&tensor, tensor.storage_owner, tensor.whole}) {
    if (!each) continue;
    TensorObject& object = TensorObject::holding(*each);
    object.was_changed_in_isolation = object.known_since >= serial();
    if (object.was_changed_in_isolation) continue;
    remembered_.push_back({py::reinterpret_borrow<py::object>(object.object()), *each,
                           py::reinterpret_borrow<py::object>(object.values), object.values_storage,
                           std::exchange(object.known_since, serial())});
  }
}

std::shared_ptr<Program> Recording::close() {
  finish();
  std::erase(open_recordings, this);
  repeats.known.clear();  // its functions may hold tensors, which hold this recording
  repeats.stretches.clear();
  for (Remembered& before : std::exchange(remembered_, {})) {
    auto& object = *reinterpret_cast<TensorObject*>(before.object.ptr());
    object.tensor.retype(before.tensor.type);
    object.tensor.is_inited = before.tensor.is_inited;
    object.tensor.ready = before.tensor.ready;
    object.tensor.written_in = before.tensor.written_in;
    object.tensor.tag = before.tensor.tag;
    object.known_since = before.known_since;
    object.was_changed_in_isolation = false;
    object.values_storage = before.values_storage;
    Py_XSETREF(object.values, before.values.release().ptr());
  }
  return std::make_shared<Program>(take_program());
}

SiteId Recording::current_site() {
  PyFrameObject* frame = is_recording() ? PyEval_GetFrame() : nullptr;
  if (!frame) return 0;
  auto code =
      py::reinterpret_steal<py::object>(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
  const int offset = bytecode_offset(frame);
  const std::uint64_t hash =
      mix_hash(tilecast::bit_cast<std::uintptr_t>(code.ptr()),
               static_cast<std::uint64_t>(offset) << 48U | static_cast<std::uint64_t>(offset));
  const std::uint32_t known = call_site_table_.find(hash, [&](std::uint32_t index) {
    return call_sites_[index].code.is(code) && call_sites_[index].offset == offset;
  });
  if (known != kNone) return call_sites_[known].site;

  const py::bytes file = code.attr("co_filename").attr("encode")("utf-8", "replace");
  // One line has several offsets: its other calls, and this one once Python has specialised it.
  const SiteId site = site_at(file, PyFrame_GetLineNumber(frame));
  call_site_table_.add(hash, static_cast<std::uint32_t>(call_sites_.size()));
  call_sites_.push_back({std::move(code), offset, site});
  return site;
}

SiteId Recording::site_at(const std::string& file, int line) {
  const auto [entry, is_new] = named_sites_.try_emplace({file, line}, 0);
  if (is_new) entry->second = add_site({.file = file, .line = line});
  return entry->second;
}

void Recording::warn_outside() {
  static bool has_warned = false;
  if (!std::exchange(has_warned, true))
    py::module_::import("tilecast._errors").attr("warn_outside_chip")();
}

std::vector<SiteId> Recording::uncalled_sites() const {
  std::vector<SiteId> sites;
  for (SiteId site = 0; site < uncalled_.size(); ++site) {
    if (uncalled_[site] > 0) sites.push_back(site);
  }
  return sites;
}

void Recording::on_bound(Tensor& owner, StorageId storage) {
  TensorObject& object = TensorObject::holding(owner);
  if (repeats.open_captures > 0)
    repeats.bound.emplace_back(storage, py::reinterpret_borrow<py::object>(object.object()));
  if (owner.type.memory != Memory::GM || !object.values) return;
  if (object.values_storage != kNone && !py::handle(object.values).cast<Recording&>().has_values)
    return;
  value_sources.emplace_back(storage, values_of(object));
  has_values = true;
}

void Recording::on_gm_written(Tensor& owner, StorageId storage) {
  TensorObject& object = TensorObject::holding(owner);
  object.values_storage = storage;
  Py_XSETREF(object.values, Py_NewRef(self_));
}

void bind_recording(py::module_& module) {
  open_place = checked(PyContextVar_New("open_place", Py_None));
  module.attr("open_place") = py::handle(open_place);
  py::class_<Recording>(module, "Recording", py::dynamic_attr())
      .def(py::init<std::shared_ptr<ChipSpec>, std::uint32_t, bool>())
      .def_property_readonly("is_finished", &Recording::is_finished)
      .def_property_readonly("size", [](const Recording& self) { return self.program().size(); })
      .def_property("core", &Recording::core, &Recording::switch_core)
      .def_readwrite("has_values", &Recording::has_values)
      .def_readwrite("value_sources", &Recording::value_sources)
      .def_property_readonly("cores", [](const Recording& self) { return self.program().cores; })
      .def("uncalled_sites", &Recording::uncalled_sites)
      .def("site_at", &Recording::site_at)
      .def("find_core", &Recording::find_core)
      .def("set_hit_ratio", &Recording::set_hit_ratio)
      .def("begin_vector_scope", &Recording::begin_vector_scope)
      .def("end_vector_scope", &Recording::end_vector_scope)
      .def("record_next_block", &Recording::record_next_block)
      .def("record_dump",
           [](Recording& self, py::handle tensor, SiteId site) {
             self.record_dump(as_tensor(tensor.ptr(), "dump_tensor", "t")->tensor, site);
           })
      .def("storage_of",
           [](const Recording& self, py::handle tensor) -> std::optional<StorageId> {
             const StorageId id =
                 self.find_storage(as_tensor(tensor.ptr(), "storage_of", "t")->tensor);
             return id == kNone ? std::nullopt : std::optional(id);
           })
      .def("end_op", &Recording::end_op)
      .def("close", &Recording::close);

  module.def("record_custom",
             [](const std::string& name, const std::string& pipe, const py::iterable& inputs,
                const py::iterable& outputs, std::int64_t ops, std::int64_t cycles, SiteId site) {
               Recording& recording = Recording::current();
               for (Tensor* output : tensors_of(outputs, name)) recording.before_change(*output);
               recording.record_custom({name, pipe, tensors_of(inputs, name),
                                        tensors_of(outputs, name), ops, cycles, site});
               recording.warn_if_outside();
             });
}

}  // namespace tilecast::python
