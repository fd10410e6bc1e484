#include "python/bindings/instructions.h"

#include <algorithm>
#include <limits>
#include <new>

#include "isa/bit_cast.h"
#include "isa/img2col.h"
#include "python/bindings/arguments.h"
#include "python/bindings/docstrings.h"
#include "python/bindings/errors.h"
#include "python/bindings/recording.h"
#include "python/bindings/tensor_object.h"

namespace tilecast::python {
namespace {

namespace py = pybind11;

struct InstructionType {
  PyTypeObject type;
  const Opcode* opcode;
  const Signature* signature;
};

struct InstructionObject {
  PyObject_HEAD vectorcallfunc vectorcall;
  Call call;        // holds a reference to each of its tensors
  Serial built_in;  // the recording that call.site belongs to
  bool awaits_call;
};

void hold(Tensor*& slot, TensorObject* object) {
  Py_INCREF(object->object());
  slot = &object->tensor;
}

template <typename Enum, std::size_t Count>
Enum as_choice(PyObject* value, std::string_view function, std::string_view name,
               const std::array<std::string_view, Count>& choices) {
  const std::string text = lower_case(as_text(value, function, name));
  const auto found = std::ranges::find(choices, text);
  if (found != choices.end()) return static_cast<Enum>(found - choices.begin() + 1);
  std::string list;
  for (const std::string_view choice : choices) append_item(list, choice);
  fail(ErrorKind::Usage, function, ": ", name, " is '", text, "' but must be one of ", list);
}

std::int64_t as_count(PyObject* value, std::string_view function, std::string_view name,
                      std::int64_t most) {
  const std::int64_t count = as_integer(value, function, name);
  if (count < 0 || count > most)
    fail(ErrorKind::Usage, function, ": ", name, " is ", count, " but must be from 0 to ", most);
  return count;
}

// One integer for all, or a list of one for each.
template <typename Number, std::size_t Count>
void read_numbers(PyObject* value, std::string_view function, std::string_view name, Number least,
                  std::array<Number, Count>& numbers) {
  const bool is_list = PyList_Check(value) || PyTuple_Check(value);
  // A copy, since an item's __index__ could change a list.
  const py::tuple items =
      is_list ? py::tuple(py::reinterpret_borrow<py::object>(value)) : py::tuple();
  if (is_list && items.size() != Count) {
    fail(ErrorKind::Usage, function, ": ", name, " has ", items.size(),
         " numbers; give one integer, or ", Count);
  }
  constexpr std::int64_t kMost = std::numeric_limits<Number>::max();
  for (std::size_t i = 0; i < Count; ++i) {
    const std::int64_t number = as_integer(is_list ? items[i].ptr() : value, function, name);
    if (number < least || number > kMost) {
      fail(ErrorKind::Usage, function, ": ", name, " has ", number, " but must be from ",
           int{least}, " to ", kMost);
    }
    numbers[i] = static_cast<Number>(number);
  }
}

void read_window_argument(Attributes& attributes, Param param, PyObject* value,
                          std::string_view function) {
  const std::string_view name = name_of(param);
  Window& window = attributes.window;
  auto part = tilecast::bit_cast<MatrixPart>(attributes.count);
  switch (param) {
    case Param::WindowSize:
      window.stride = window.dilation = {1, 1};
      read_numbers<std::uint8_t>(value, function, name, 1, window.size);
      break;
    case Param::Stride: read_numbers<std::uint8_t>(value, function, name, 1, window.stride); break;
    case Param::Dilation:
      read_numbers<std::uint8_t>(value, function, name, 1, window.dilation);
      break;
    case Param::Padding:
      read_numbers<std::uint8_t>(value, function, name, 0, window.padding);
      break;
    case Param::Start: read_numbers<std::uint16_t>(value, function, name, 0, part.start); break;
    default: read_numbers<std::uint16_t>(value, function, name, 1, part.size);
  }
  attributes.count = tilecast::bit_cast<std::int64_t>(part);
}

bool is_read_scalar(PyObject* value) {
  const TensorObject* tensor = tensor_or_null(value);
  return tensor && tensor->tensor.type.memory == Memory::SCALAR;
}

void read_scalar(Call& call, Tensor*& slot, PyObject* value, std::string_view name) {
  if (TensorObject* tensor = tensor_or_null(value)) {
    hold(slot, tensor);
  } else {
    call.attributes.scalar = as_number(value, call.opcode->name, name);
    call.attributes.has_scalar = true;
  }
}

void read_argument(Call& call, Param param, PyObject* value) {
  const std::string_view function = call.opcode->name;
  const std::string_view name = name_of(param);
  Attributes& attributes = call.attributes;
  switch (param) {
    case Param::X: hold(call.x, as_tensor(value, function, name)); break;
    case Param::Y: hold(call.y, as_tensor(value, function, name)); break;
    case Param::OutY:
    case Param::OutZ: hold(call.out, as_tensor(value, function, name)); break;
    case Param::Other:
    case Param::Mask:
    case Param::Indices: hold(call.extra, as_tensor(value, function, name)); break;
    case Param::Bias: {
      TensorObject* b = as_tensor(value, function, name);
      hold(b->tensor.type.memory == Memory::BT ? call.extra : call.out, b);
      break;
    }
    case Param::ScalarX: read_scalar(call, call.x, value, name); break;
    case Param::Scale: read_scalar(call, call.extra, value, name); break;
    case Param::ScalarY: {
      // msKPP ignores y, so only what the vector unit could read counts as an operand.
      const TensorObject* tensor = tensor_or_null(value);
      const bool is_usable =
          tensor ? tensor->tensor.type.is_complete() && tensor->tensor.type.memory == Memory::UB
                 : is_number(value);
      if (is_usable || is_read_scalar(value)) read_scalar(call, call.y, value, name);
      break;
    }
    case Param::IsInited:
      if (as_bool(value, function, name)) {
        Tensor& b = call.out ? *call.out : *call.extra;
        Recording& recording = Recording::current();
        recording.before_change(b);
        recording.set_ready(b, true);
      }
      break;
    case Param::FillShape:
      call.extra = &new_tensor()->tensor;
      read_shape(value, function, name, call.extra->type);
      break;
    case Param::OutDType: attributes.dtype = as_dtype(value); break;
    case Param::ReserveNum:
    case Param::BroadcastNum:
    case Param::ReduceNum:
      attributes.count = as_count(value, function, name, kMaxOperandElements);
      break;
    case Param::Shift:
      if (is_read_scalar(value)) {
        read_scalar(call, call.y, value, name);
      } else {
        attributes.count = as_count(value, function, name, 32);
        attributes.has_shift = true;
      }
      break;
    case Param::WindowSize:
    case Param::Stride:
    case Param::Dilation:
    case Param::Padding:
    case Param::Start:
    case Param::Size: read_window_argument(attributes, param, value, function); break;
    case Param::PadValue: read_scalar(call, call.y, value, name); break;
    case Param::Packed: attributes.packed = as_bool(value, function, name); break;
    case Param::WithIndex: attributes.with_index = as_bool(value, function, name); break;
    case Param::SwapAxes: attributes.transposed = as_bool(value, function, name); break;
    case Param::InBytes:
      attributes.variant = as_bool(value, function, name) ? kIndicesInBytes : 0;
      break;
    case Param::IfMix: attributes.mix = as_bool(value, function, name); break;
    case Param::Accumulate: attributes.accumulate = as_bool(value, function, name); break;
    case Param::Hf32: attributes.hf32 = as_bool(value, function, name); break;
    case Param::UnitFlag: attributes.unit_flag = as_bool(value, function, name); break;
    case Param::Mode:
      attributes.comparison = as_choice<Comparison>(
          value, function, name,
          std::to_array<std::string_view>({"lt", "gt", "eq", "le", "ge", "ne"}));
      break;
    case Param::RoundMode:
      attributes.rounding = as_choice<Rounding>(
          value, function, name,
          std::to_array<std::string_view>({"rint", "floor", "ceil", "round", "trunc", "odd"}));
      break;
    case Param::None: break;
  }
}

PyObject* run(PyObject* self, PyObject* const* /*values*/, std::size_t count, PyObject* keywords) {
  return guarded([&] {
    auto& instruction = *reinterpret_cast<InstructionObject*>(self);
    Call call = instruction.call;
    if (PyVectorcall_NARGS(count) != 0 || (keywords && PyTuple_GET_SIZE(keywords) != 0)) {
      fail(ErrorKind::Type, call.opcode->name,
           "(...)() takes no arguments in its second pair of brackets");
    }
    Recording& recording = Recording::current();
    if (instruction.built_in != recording.serial()) {
      call.site = recording.current_site();
    } else if (std::exchange(instruction.awaits_call, false)) {
      recording.count_uncalled(call.site, -1);
    }
    // With a bias in BT, mmad makes its own output.
    TensorObject* out =
        call.out ? &TensorObject::holding(*call.out) : new_tensor({.memory = Memory::L0C});
    auto result = call.out ? py::reinterpret_borrow<py::object>(out->object())
                           : py::reinterpret_steal<py::object>(out->object());
    call.out = &out->tensor;
    recording.before_change(*call.out);
    const Form& form = recording.record(call);
    if (out->tensor.type_id != form.result_id) {
      if (out->tensor.is_view && !form.is_matmul() && form.result.shape == out->tensor.type.shape) {
        out->tensor.retype(form.result);
      } else {
        result = py::reinterpret_steal<py::object>(
            new_view(*out, form.result, out->tensor.offset)->object());
      }
    }
    recording.warn_if_outside();
    PyObject* results = checked(PyTuple_New(1));
    PyTuple_SET_ITEM(results, 0, result.release().ptr());
    return results;
  });
}

PyObject* construct(PyObject* type_object, PyObject* const* values, std::size_t count,
                    PyObject* keywords) {
  return guarded([&] {
    auto& type = *reinterpret_cast<InstructionType*>(type_object);
    const auto arguments =
        type.signature->parse<kMostParams>(values, PyVectorcall_NARGS(count), keywords);
    InstructionObject* instruction = PyObject_GC_New(InstructionObject, &type.type);
    auto object =
        py::reinterpret_steal<py::object>(checked(reinterpret_cast<PyObject*>(instruction)));
    instruction->vectorcall = run;
    Call& call = *new (&instruction->call) Call{.opcode = type.opcode};
    PyObject_GC_Track(instruction);
    for (std::size_t i = 0; i < type.opcode->params.size(); ++i) {
      const Param param = type.opcode->params[i];
      if (arguments[i] && (arguments[i] != Py_None || !is_keyword_only(param)))
        read_argument(call, param, arguments[i]);
    }
    Recording& recording = Recording::current();
    call.site = recording.current_site();
    instruction->built_in = recording.serial();
    instruction->awaits_call = true;
    recording.count_uncalled(call.site, 1);
    return object.release().ptr();
  });
}

PyObject* construct_from_tuple(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  return call_with_tuple(construct, reinterpret_cast<PyObject*>(type), arguments, keywords);
}

// A tensor's attribute may hold an instruction that holds the tensor.
int traverse(PyObject* self, visitproc visit, void* arg) {
  const Call& call = reinterpret_cast<InstructionObject*>(self)->call;
  for (Tensor* tensor : {call.x, call.y, call.extra, call.out}) {
    if (tensor) Py_VISIT(TensorObject::holding(*tensor).object());
  }
  return 0;
}

void deallocate(PyObject* self) {
  PyObject_GC_UnTrack(self);
  const Call& call = reinterpret_cast<InstructionObject*>(self)->call;
  for (Tensor* tensor : {call.x, call.y, call.extra, call.out}) {
    if (tensor) Py_DECREF(TensorObject::holding(*tensor).object());
  }
  PyObject_GC_Del(self);
}

std::string_view default_of(Param param) {
  if (!is_optional(param)) return "";
  switch (param) {
    case Param::Accumulate: return "True";
    case Param::IsInited:
    case Param::IfMix:
    case Param::Hf32:
    case Param::UnitFlag:
    case Param::Packed:
    case Param::WithIndex:
    case Param::InBytes:
    case Param::SwapAxes: return "False";
    case Param::Stride:
    case Param::Dilation: return "1";
    case Param::Padding:
    case Param::PadValue:
    case Param::Start: return "0";
    default: return "None";
  }
}

std::string_view annotation_of(Param param) {
  switch (param) {
    case Param::ScalarX:
    case Param::PadValue: return "Tensor | float";
    case Param::WindowSize:
    case Param::Stride:
    case Param::Dilation:
    case Param::Padding:
    case Param::Start: return "SupportsIndex | Sequence[SupportsIndex]";
    case Param::Size: return "SupportsIndex | Sequence[SupportsIndex] | None";
    case Param::ScalarY: return "object";
    case Param::OutDType: return "object";
    case Param::FillShape: return "Sequence[SupportsIndex]";
    case Param::ReserveNum:
    case Param::BroadcastNum:
    case Param::ReduceNum: return "SupportsIndex";
    case Param::Shift: return "SupportsIndex | Tensor | None";
    case Param::Mode:
    case Param::RoundMode: return "str | None";
    case Param::Scale: return "Tensor | float | None";
    default: break;
  }
  if (!is_optional(param)) return "Tensor";
  return default_of(param) == "None" ? "Tensor | None" : "bool";
}

std::span<const Param> params_of(const Opcode& opcode) {
  return {opcode.params.begin(), std::ranges::find(opcode.params, Param::None)};
}

// The types live as long as the process, as static ones do.
PyObject* make_type(const Opcode& opcode) {
  std::vector<std::string_view> names;
  std::size_t required = 0;
  std::size_t positional = 0;
  for (const Param param : params_of(opcode)) {
    names.push_back(name_of(param));
    required += is_optional(param) ? 0 : 1;
    positional += is_keyword_only(param) ? 0 : 1;
  }
  // NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks)
  auto* made = new InstructionType{{PyVarObject_HEAD_INIT(nullptr, 0)},
                                   &opcode,
                                   new Signature(opcode.name, names, required, positional)};
  PyTypeObject& type = made->type;
  type.tp_name = (new std::string(concat("tilecast.", opcode.name)))->c_str();
  // NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
  type.tp_doc = docstring_of(std::string(opcode.name));
  type.tp_basicsize = sizeof(InstructionObject);
  type.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_HAVE_GC;
  type.tp_traverse = traverse;
  type.tp_vectorcall_offset = offsetof(InstructionObject, vectorcall);
  type.tp_call = PyVectorcall_Call;
  type.tp_vectorcall = construct;
  type.tp_new = construct_from_tuple;
  type.tp_dealloc = deallocate;
  if (PyType_Ready(&type) < 0) throw py::error_already_set();
  return reinterpret_cast<PyObject*>(made);
}

py::list describe_opcodes() {
  py::list rows;
  for (const Opcode& opcode : opcode_table()) {
    py::list parameters;
    for (const Param param : params_of(opcode)) {
      parameters.append(py::make_tuple(name_of(param), annotation_of(param), default_of(param),
                                       is_keyword_only(param)));
    }
    py::dict row;
    row["name"] = opcode.name;
    row["report_name"] = opcode.report_name;
    row["parameters"] = parameters;
    row["x_dtypes"] = opcode.x_dtypes.empty() ? "any" : concat(opcode.x_dtypes);
    row["family"] = opcode.kernel == Kernel::Img2Col ? "l1_to_l0a" : name_of(opcode.family);
    row["summary"] = opcode.summary;
    rows.append(row);
  }
  return rows;
}

}  // namespace

void bind_instructions(py::module_& module) {
  py::dict classes;
  for (const Opcode& opcode : opcode_table())
    classes[py::str(opcode.name)] = py::handle(make_type(opcode));
  module.attr("instructions") = classes;
  module.def("opcode_table", &describe_opcodes);
}

}  // namespace tilecast::python
