#include "core/values/evaluate.h"

#include <algorithm>
#include <chrono>

#include "core/values/value_findings.h"
#include "isa/error.h"
#include "isa/transfers.h"
#include "isa/values/families.h"
#include "isa/values/matmul.h"

namespace tilecast {
namespace {

constexpr std::int64_t kMostValueBytes = std::int64_t{16} << 30;
constexpr std::chrono::milliseconds kProgressInterval{50};

// Without unit flags nothing ends before what it waits for, so this keeps every dependency, and
// accesses that race take effect as they would on this timeline.
std::vector<InstructionId> order_of_ends(const Program& program, const Schedule& schedule) {
  std::vector<InstructionId> order(schedule.order.begin(), schedule.order.end());
  const auto overlaps_its_reader = [](const Form& form) { return form.attributes.unit_flag; };
  if (std::ranges::any_of(program.forms, overlaps_its_reader)) return order;
  for (const Phase& phase : program.phases) {
    std::stable_sort(
        order.begin() + phase.begin, order.begin() + phase.end,
        [&](InstructionId a, InstructionId b) { return schedule.ends[a] < schedule.ends[b]; });
  }
  return order;
}

void require_operands(const Program& program) {
  std::vector<bool> is_checked(program.forms.size());
  for (InstructionId id = 0; id < program.size(); ++id) {
    const FormId form = program.instructions[id].form;
    if (is_checked[form]) continue;
    is_checked[form] = true;
    if (const std::string missing = missing_operand(program.forms[form]); !missing.empty()) {
      fail_at(program.site_of(id), ErrorKind::Values, "to compute values, ",
              program.forms[form].opcode->name, " needs ", missing);
    }
  }
}

// Placement leaves GM alone, so its tensors lie one after another, in order of first use.
void add_addresses(const Program& program, const Placement& placement,
                   std::vector<DumpedValues>& dumps) {
  constexpr std::int64_t kGmAlignBytes = 512;
  if (dumps.empty()) return;
  std::vector<std::int64_t> gm_addresses;
  std::int64_t end = 0;
  for (const Storage& storage : program.storages) {
    gm_addresses.push_back(end);
    if (storage.memory == Memory::GM)
      end += round_up(program.types[storage.type].footprint_bytes, kGmAlignBytes);
  }
  for (std::size_t i = 0; i < dumps.size(); ++i) {
    const StorageId storage = program.dumps[i].tensor.storage;
    dumps[i].address = program.storages[storage].memory == Memory::GM
                           ? gm_addresses[storage]
                           : std::max<std::int64_t>(placement.dump_addresses.at(i), 0);
  }
}

class Evaluator {
 public:
  Evaluator(const Program& program, const Schedule& schedule, const ValueRequest& request)
      : program_(program),
        request_(request),
        order_(order_of_ends(program, schedule)),
        slots_(program.storages.size()),
        capture_(program, order_, request.dumps),
        findings_(program) {
    measure_storages();
    result_.dumps.resize(program.dumps.size());
  }

  Evaluation run() {
    auto reported = std::chrono::steady_clock::now();
    for (std::size_t step = 0; step < order_.size(); ++step) {
      finish_dumps(step);
      execute(order_[step]);
      if (const auto now = std::chrono::steady_clock::now();
          request_.on_progress && now - reported > kProgressInterval) {
        request_.on_progress(static_cast<double>(step) / static_cast<double>(order_.size()));
        reported = now;
      }
    }
    finish_dumps(order_.size());
    collect_outputs();
    result_.findings = findings_.list();
    return std::move(result_);
  }

 private:
  struct Slot {
    std::shared_ptr<const Contents> contents;  // null before the first use and after the last
    Contents* own = nullptr;                   // the same, unless it is the caller's input
    std::unique_ptr<Contents> scales;  // a byte for each element, once a load has brought any
    std::int64_t size_bytes = 0;
    std::uint32_t uses_left = 0;
    bool is_read = false;
  };

  // A view may outlive the type of the tensor that it was cut from, so every use is measured.
  void measure_storages() {
    for (StorageId id = 0; id < slots_.size(); ++id)
      slots_[id].size_bytes = program_.types[program_.storages[id].type].type.size_bytes();
    const auto reach = [&](StorageId storage, std::int64_t end_bit) {
      slots_[storage].size_bytes = std::max(slots_[storage].size_bytes, ceil_div(end_bit, 8));
    };
    for (InstructionId id = 0; id < program_.size(); ++id) {
      const Form& form = program_.form_of(id);
      const std::span<const OperandRef> refs = program_.refs_of(id);
      for (std::size_t i = 0; i < refs.size(); ++i) {
        reach(refs[i].storage, program_.region_of(form.operands[i], refs[i]).end_bit());
        ++slots_[refs[i].storage].uses_left;
        slots_[refs[i].storage].is_read |= !writes(form.operands[i].use);
      }
      if (form.kind == Kind::Transfer) {  // it may pad the whole destination
        const Region whole(program_.types[form.result_id].pattern, refs.back().offset);
        reach(refs.back().storage, whole.end_bit());
      }
    }
    for (std::size_t i = 0; i < program_.dumps.size(); ++i) {
      const Dump& dump = program_.dumps[i];
      const std::int64_t bits = bits_of(program_.types[dump.type].type.dtype);
      for (const std::int64_t offset : request_.dumps[i])
        reach(dump.tensor.storage, (offset + 1) * bits);
      ++slots_[dump.tensor.storage].uses_left;
    }
    for (StorageId id = 0; id < slots_.size(); ++id) {
      const Storage& storage = program_.storages[id];
      const bool is_filled =
          storage.is_written() || (storage.ready && storage.memory != Memory::GM);
      if (!is_filled || slots_[id].size_bytes <= kMostValueBytes) continue;
      fail_at(storage.first_use == kNone ? Site{} : program_.site_of(storage.first_use),
              ErrorKind::Values, "the values of ", program_.types[storage.type].type, " take ",
              slots_[id].size_bytes, " bytes, over the limit of ", kMostValueBytes,
              "; check values on a smaller tensor");
    }
  }

  const Contents& open(StorageId id) {
    Slot& slot = slots_[id];
    if (slot.contents) return *slot.contents;
    const Storage& storage = program_.storages[id];
    const auto input = request_.inputs.find(id);
    const bool has_input = input != request_.inputs.end();
    if (has_input && !storage.is_written() && input->second->size_bytes() >= slot.size_bytes) {
      slot.contents = input->second;
      return *slot.contents;
    }
    auto contents = has_input ? std::make_shared<Contents>(*input->second)
                              : std::make_shared<Contents>(slot.size_bytes);
    contents->grow(slot.size_bytes);
    if (storage.ready && storage.memory != Memory::GM) contents->fill_with_zeros();
    slot.own = contents.get();
    slot.contents = std::move(contents);
    return *slot.contents;
  }

  void release(StorageId id) {
    if (--slots_[id].uses_left == 0 && program_.storages[id].memory != Memory::GM) {
      slots_[id].contents.reset();
      slots_[id].scales.reset();
    }
  }

  void finish_dumps(std::size_t steps) {
    for (std::uint32_t index = 0; (index = capture_.next_due(steps)) != kNone;) {
      const Dump& dump = program_.dumps[index];
      DumpCapture::Captured captured = capture_.finish(index, open(dump.tensor.storage));
      if (captured.unwritten > 0) findings_.note_unwritten_dump(dump, captured.unwritten);
      result_.dumps[index].values = std::move(captured.values);
      release(dump.tensor.storage);
    }
  }

  [[nodiscard]] View view_of(InstructionId id, std::size_t index) const {
    const Form& form = program_.form_of(id);
    const Operand& operand = form.operands[index];
    View view{.type = operand.type, .offset = program_.refs_of(id)[index].offset};
    if (!form.opcode) {
      if (form.kind == Kind::Transfer && operand.role == Role::Out) view.type = written_type(form);
      return view;
    }
    // Of a tensor that stands for a scalar, only the first element is read.
    const bool is_scalar = (operand.role == Role::X && form.opcode->takes(Param::ScalarX)) ||
                           (operand.role == Role::Y && form.opcode->takes(Param::ScalarY) &&
                            form.opcode->kernel != Kernel::Compact);
    if (is_scalar && view.type.elements() > 0) view.type.set_shape(std::array<std::int64_t, 1>{1});
    return view;
  }

  Array read(InstructionId id, std::size_t index) {
    const Form& form = program_.form_of(id);
    const Use use = form.operands[index].use;
    const View view = view_of(id, index);
    const Contents& contents = open(program_.refs_of(id)[index].storage);
    const bool is_accumulator = use == Use::Update && form.is_matmul();
    if (is_accumulator && contents.is_blank()) return {};
    Array values = contents.read(view);
    if (contents.is_written(view)) return values;
    if (!is_accumulator) findings_.note_unwritten_read(id, index, view, contents);
    if (is_accumulator || use == Use::Atomic) {
      const Array unwritten = contents.unwritten(view);
      const Array zero = Array::zeros(values.dtype(), 1);
      for (std::int64_t i = 0; i < values.size(); ++i) {
        if (unwritten.as<bool>()[i]) values.copy_from(zero, 0, i);
      }
    }
    return values;
  }

  void write(InstructionId id, std::size_t index, const Array& values) {
    const StorageId storage = program_.refs_of(id)[index].storage;
    const View view = view_of(id, index);
    if (values.size() != view.type.elements() || values.dtype() != view.type.dtype) {
      fail_at(program_.site_of(id), ErrorKind::Values, program_.form_of(id).name, " made ",
              values.size(), " elements of ", values.dtype(), " for ", view.type);
    }
    const Contents& contents = open(storage);
    if (!program_.dumps.empty()) {
      const Pattern pattern = pattern_of(view.type);
      capture_.before_write(id, storage, Region(pattern, view.offset), contents);
    }
    slots_[storage].own->write(view, values);
  }

  void execute(InstructionId id) {
    const Form& form = program_.form_of(id);
    if (form.operands.empty()) return;
    if (form.kind == Kind::Custom) {
      execute_custom(id, form);
    } else {
      execute_built_in(id, form);
    }
    for (const OperandRef& ref : program_.refs_of(id)) release(ref.storage);
  }

  void execute_built_in(InstructionId id, const Form& form) {
    Inputs inputs;
    const std::array by_role{&inputs.x, &inputs.y, &inputs.extra, &inputs.out};
    for (std::size_t i = 0; i < form.operands.size(); ++i) {
      const Operand& operand = form.operands[i];
      if (operand.use != Use::Write) *by_role[index_of(operand.role)] = read(id, i);
    }
    if (form.kind == Kind::Transfer) keep_scales(id, form, inputs.extra);
    Outcome outcome;
    try {
      outcome = outcome_of(id, form, std::move(inputs));
    } catch (const Error& error) {
      const std::string name = form.kind == Kind::Scalar ? lower_case(form.name) : "load";
      fail_at(program_.site_of(id), error.kind(), form.opcode ? form.opcode->name : name, ": ",
              error.what());
    }
    findings_.note_non_finite(id, outcome.made);
    if (form.attributes.split == Split::None) {
      write(id, form.operands.size() - 1, outcome.values);
    } else {
      write_halves(id, form, outcome.values);
    }
  }

  Outcome outcome_of(InstructionId id, const Form& form, Inputs inputs) {
    if (form.kind == Kind::Scalar) return scalar_of(form, inputs.x, form.target().dtype);
    if (form.is_matmul() && is_narrow_float(form.source().dtype))
      return scaled_matmul(form, inputs, read_scales(id, 0), read_scales(id, 1));
    return compute(form, std::move(inputs));
  }

  void write_halves(InstructionId id, const Form& form, const Array& values) {
    const std::int64_t size = values.size() / 2;
    const std::int64_t run =
        form.attributes.split == Split::Rows ? size : form.source().last_dim() / 2;
    for (const std::int64_t side : {0, 1}) {
      Array half(values.dtype(), size);
      for (std::int64_t at = 0; at < size; at += run)
        half.copy_from(values, (2 * at) + (side * run), at, run);
      write(id, form.operands.size() - 2 + side, half);
    }
  }

  static Array scales_of_one(std::int64_t count) {
    Array scales(DType::UINT8, count);
    std::fill_n(scales.at(0), count, kMxScaleOfOne);
    return scales;
  }

  // Scales stay beside the elements that they were loaded with, until those are loaded again.
  void keep_scales(InstructionId id, const Form& form, const Array& scales) {
    Slot& slot = slots_[program_.refs_of(id).back().storage];
    const bool has_scales = mx_scales_of(form) != nullptr;
    if (!has_scales && !slot.scales) return;
    if (!slot.scales) {
      TensorType all{.dtype = DType::UINT8};
      all.set_shape(std::array{2 * slot.size_bytes});  // enough for FP4
      slot.scales = std::make_unique<Contents>(all.elements());
      slot.scales->write({.type = all}, scales_of_one(all.elements()));
    }
    const View view{.type = as_bytes(form.target()), .offset = program_.refs_of(id).back().offset};
    slot.scales->write(view, has_scales ? scale_of_each_element(form, scales)
                                        : scales_of_one(view.type.elements()));
  }

  [[nodiscard]] Array read_scales(InstructionId id, std::size_t index) const {
    const View view = view_of(id, index);
    const Slot& slot = slots_[program_.refs_of(id)[index].storage];
    return slot.scales ? slot.scales->read({.type = as_bytes(view.type), .offset = view.offset})
                       : scales_of_one(view.type.elements());
  }

  static TensorType as_bytes(TensorType type) {
    type.dtype = DType::UINT8;
    return type;
  }

  void execute_custom(InstructionId id, const Form& form) {
    if (!form.find(Role::Out)) return;
    std::vector<Array> inputs;
    while (form.operands[inputs.size()].role != Role::Out)
      inputs.push_back(read(id, inputs.size()));
    const std::vector<Array> outputs = request_.compute_custom(id, inputs);
    for (std::size_t i = inputs.size(); i < form.operands.size(); ++i) {
      const Array& output = outputs.at(i - inputs.size());
      findings_.note_non_finite(id, made_from(inputs, output));
      write(id, i, output);
    }
  }

  // A tensor that the block also reads is a workspace, which need not be filled.
  void collect_outputs() {
    for (StorageId id = 0; id < slots_.size(); ++id) {
      const Storage& storage = program_.storages[id];
      if (storage.memory != Memory::GM || !storage.is_written()) continue;
      const Contents& contents = *slots_[id].contents;
      result_.outputs[id] = slots_[id].contents;
      if (slots_[id].is_read || contents.is_written({.type = program_.types[storage.type].type}))
        continue;
      findings_.note_partly_written(id, contents);
      result_.partly_written.push_back(id);
    }
  }

  const Program& program_;
  const ValueRequest& request_;
  std::vector<InstructionId> order_;
  std::vector<Slot> slots_;  // by storage
  DumpCapture capture_;
  ValueFindings findings_;
  Evaluation result_;
};

}  // namespace

Evaluation evaluate(const Program& program, const Result& result, const ValueRequest& request) {
  require_operands(program);
  Evaluation evaluation = Evaluator(program, result.schedule, request).run();
  add_addresses(program, result.placement, evaluation.dumps);
  return evaluation;
}

}  // namespace tilecast
