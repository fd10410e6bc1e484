// Records small kernels on tests/toy_chip.json, as the Python layer would.
#pragma once

#include <doctest/doctest.h>

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "core/record/recorder.h"
#include "core/simulate.h"

namespace tilecast::testing {

inline ChipSpec toy_chip(const std::string& patch_json = "") {
  return load_chip({.file = TILECAST_SOURCE_DIR "/tests/toy_chip.json",
                    .shipped_dir = TILECAST_SOURCE_DIR "/chips",
                    .patch_json = patch_json});
}

inline TensorType type_of(Memory memory, const std::vector<std::int64_t>& shape,
                          DType dtype = DType::FP16, Format format = Format::ND) {
  TensorType type{.memory = memory, .dtype = dtype, .format = format};
  type.set_shape(shape);
  return type;
}

// Takes `count` elements of one axis, `step` apart.
inline Tensor slice_of(Tensor& whole, int axis, int first, int count, int step = 1) {
  Tensor view{.type = whole.type, .storage_owner = &whole.owner(), .is_view = true};
  view.offset = whole.offset + (first * whole.type.strides[axis]);
  view.type.shape[axis] = count;
  view.type.strides[axis] *= step;
  return view;
}

template <typename Action>
void check_fails(ErrorKind kind, const std::string& part, Action action) {
  try {
    action();
    FAIL_CHECK("no error; expected one with: " << part);
  } catch (const Error& error) {
    const std::string message = error.what();
    CHECK_MESSAGE(error.kind() == kind, message);
    CHECK_MESSAGE(message.find(part) != std::string::npos, message);
  }
}

// Methods that record an instruction return its id.
class Script {
 public:
  explicit Script(const std::string& patch_json = "")
      : Script(std::make_shared<const ChipSpec>(toy_chip(patch_json))) {}
  explicit Script(std::shared_ptr<const ChipSpec> chip) : recorder(std::move(chip)) {}

  Tensor& tensor(const TensorType& type) {
    return tensors_.emplace_back(Tensor{.type = type, .ready = type.memory == Memory::GM});
  }
  Tensor& tensor(Memory memory, const std::vector<std::int64_t>& shape, DType dtype = DType::FP16) {
    return tensor(type_of(memory, shape, dtype));
  }
  Tensor& filled(Memory memory, const std::vector<std::int64_t>& shape) {
    Tensor& made = tensor(memory, shape);
    made.ready = true;
    return made;
  }
  Tensor& slice(Tensor& whole, int axis, int first, int count, int step = 1) {
    return tensors_.emplace_back(slice_of(whole, axis, first, count, step));
  }

  InstructionId load(Tensor& target, Tensor& source) {
    return record({.x = &source, .out = &target});
  }
  InstructionId unary(std::string_view name, Tensor& x, Tensor& out) {
    return record({.opcode = &find_opcode(name), .x = &x, .out = &out});
  }
  InstructionId binary(std::string_view name, Tensor& x, Tensor& y, Tensor& out,
                       const Attributes& attributes = {}) {
    return record(
        {.opcode = &find_opcode(name), .x = &x, .y = &y, .out = &out, .attributes = attributes});
  }
  InstructionId set_flag(std::string_view source, std::string_view target, int event_id = 0) {
    recorder.record_flag({Kind::SetFlag, source, target, event_id});
    return last();
  }
  InstructionId wait_flag(std::string_view source, std::string_view target, int event_id = 0) {
    recorder.record_flag({Kind::WaitFlag, source, target, event_id});
    return last();
  }
  void on_core(std::string_view name) { recorder.switch_core(recorder.find_core(name)); }
  [[nodiscard]] InstructionId last() const { return recorder.program().size() - 1; }

  // Returns the elapsed cycles.
  Cycles run(const Options& options = {}) {
    recorder.finish();
    result = simulate(recorder.program(), recorder.chip(), options);
    return result.schedule.elapsed_cycles;
  }
  [[nodiscard]] Cycles start(InstructionId id) const { return result.schedule.starts[id]; }
  [[nodiscard]] Cycles end(InstructionId id) const { return result.schedule.ends[id]; }
  [[nodiscard]] Cycles cycles(InstructionId id) const { return end(id) - start(id); }
  [[nodiscard]] Cause cause(InstructionId id) const { return result.schedule.blockers[id].cause(); }
  [[nodiscard]] GmTotals gm_totals() const {
    GmTotals sum;
    for (const LaneTotals& lane : result.schedule.lanes) sum += lane.gm;
    return sum;
  }

  Recorder recorder;
  Result result;

 private:
  InstructionId record(const Call& call) {
    recorder.record(call);
    return last();
  }

  std::deque<Tensor> tensors_;
};

}  // namespace tilecast::testing
