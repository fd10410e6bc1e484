#include "core/chip/sync_rules.h"
#include "python/bindings/arguments.h"
#include "python/bindings/docstrings.h"
#include "python/bindings/errors.h"
#include "python/bindings/instructions.h"
#include "python/bindings/recording.h"

namespace tilecast::python {
namespace {

template <typename Body>
PyObject* record_with(Body body) {
  return guarded([&] {
    Recording& recording = Recording::current();
    body(recording, recording.current_site());
    recording.warn_if_outside();
    return Py_NewRef(Py_None);
  });
}

template <Kind FlagKind>
PyObject* flag(PyObject* /*module*/, PyObject* const* values, Py_ssize_t count,
               PyObject* keywords) {
  return record_with([&](Recording& recording, SiteId site) {
    constexpr std::string_view kName = FlagKind == Kind::SetFlag ? "set_flag" : "wait_flag";
    static const Signature signature(kName, {"pipe_src", "pipe_dst", "event_id"}, 3, 3);
    const auto arguments = signature.parse<3>(values, count, keywords);
    recording.record_flag({.kind = FlagKind,
                           .source = as_text(arguments[0], kName, "pipe_src"),
                           .target = as_text(arguments[1], kName, "pipe_dst"),
                           .event_id = as_integer(arguments[2], kName, "event_id"),
                           .site = site});
  });
}

PyObject* cross_core_set_flag(PyObject* /*module*/, PyObject* const* values, Py_ssize_t count,
                              PyObject* keywords) {
  return record_with([&](Recording& recording, SiteId site) {
    constexpr std::string_view kName = "cross_core_set_flag";
    static const Signature signature(kName, {"mode", "pipe", "flag_id"}, 3, 3);
    const auto [mode, pipe, flag_id] = signature.parse<3>(values, count, keywords);
    recording.record_group_flag(Kind::SetFlag, as_integer(mode, kName, "mode"),
                                as_text(pipe, kName, "pipe"), as_integer(flag_id, kName, "flag_id"),
                                site);
  });
}

PyObject* cross_core_wait_flag(PyObject* /*module*/, PyObject* const* values, Py_ssize_t count,
                               PyObject* keywords) {
  return record_with([&](Recording& recording, SiteId site) {
    constexpr std::string_view kName = "cross_core_wait_flag";
    static const Signature signature(kName, {"flag_id", "mode", "pipe"}, 1, 3);
    const auto [flag_id, mode, pipe] = signature.parse<3>(values, count, keywords);
    recording.record_group_flag(Kind::WaitFlag, mode ? as_integer(mode, kName, "mode") : 0,
                                pipe ? as_text(pipe, kName, "pipe") : "PIPE-S",
                                as_integer(flag_id, kName, "flag_id"), site);
  });
}

PyObject* pipe_barrier(PyObject* /*module*/, PyObject* const* values, Py_ssize_t count,
                       PyObject* keywords) {
  return record_with([&](Recording& recording, SiteId site) {
    static const Signature signature("pipe_barrier", {"pipe"}, 0, 1);
    PyObject* pipe = signature.parse<1>(values, count, keywords)[0];
    recording.record_barrier(pipe ? as_text(pipe, "pipe_barrier", "pipe") : "PIPE-ALL", site);
  });
}

PyObject* scalar(PyObject* /*module*/, PyObject* const* values, Py_ssize_t count,
                 PyObject* keywords) {
  return record_with([&](Recording& recording, SiteId site) {
    static const Signature signature("scalar", {"cycles"}, 1, 1);
    recording.record_scalar(
        as_integer(signature.parse<1>(values, count, keywords)[0], "scalar", "cycles"), site);
  });
}

PyObject* sync_all(PyObject* /*module*/, PyObject* /*unused*/) {
  return record_with([](Recording& recording, SiteId site) { recording.record_sync_all(site); });
}

}  // namespace

void bind_synchronisation(pybind11::module_& module) {
  constexpr int kFast = METH_FASTCALL | METH_KEYWORDS;
  static auto functions = std::to_array<PyMethodDef>({
      {"set_flag", as_method(flag<Kind::SetFlag>), kFast},
      {"wait_flag", as_method(flag<Kind::WaitFlag>), kFast},
      {"cross_core_set_flag", as_method(cross_core_set_flag), kFast},
      {"cross_core_wait_flag", as_method(cross_core_wait_flag), kFast},
      {"pipe_barrier", as_method(pipe_barrier), kFast},
      {"scalar", as_method(scalar), kFast},
      {"sync_all", sync_all, METH_NOARGS},
      {},
  });
  add_docstrings(functions);
  if (PyModule_AddFunctions(module.ptr(), functions.data()) < 0)
    throw pybind11::error_already_set();
  module.def("event_id_count", [] {  // of the chip being recorded; 0 where no rule applies
    const Recording& recording = Recording::current();
    const bool has_rules = recording.is_recording() && recording.chip().sync_rules;
    return has_rules ? recording.chip().sync_rules->event_ids : 0;
  });
}

}  // namespace tilecast::python
