// The parts of the layout check. docs/rules.md states the rules.
#pragma once

#include <functional>
#include <string>

#include "core/chip/layout_rules.h"
#include "core/link/padding.h"
#include "isa/error.h"
#include "isa/program.h"

namespace tilecast {

enum class Fault : std::uint8_t {
  Misaligned,
  ElementStride,
  FractalCut,
  ShiftedOverlap,
  InPlace,
  UnalignedCopy,
  CompareCount,
  DType,
  Unsupported,
  AmbiguousBroadcast,
};

struct Complaint {
  std::string problem;
  std::string mend;
};

// Takes faults. The words come as a function, since a loop meets the same fault very often.
class FaultSink {
 public:
  virtual void add(Fault fault, bool is_certain, const std::function<Complaint()>& words) = 0;

 protected:
  FaultSink() = default;
  FaultSink(const FaultSink&) = default;
  FaultSink(FaultSink&&) = default;
  FaultSink& operator=(const FaultSink&) = default;
  FaultSink& operator=(FaultSink&&) = default;
  ~FaultSink() = default;
};

// The instruction as the script calls it.
inline std::string_view call_name(const Form& form) {
  return form.opcode ? form.opcode->name : "load";
}

// What is wrong with a form wherever its operands lie.
void check_form(const Program& program, const ChipSpec& chip, const Form& form, FaultSink& sink);

// What an operand's place must satisfy. It follows from the form alone.
struct PlaceRule {
  enum class Layout : std::uint8_t { Free, Linear, Fractals };
  Layout layout = Layout::Free;
  std::int64_t align_bits = 0;
  // Fractals: where a slice may start, along the axes of the tensor that it is cut from.
  std::int64_t row_step = 1;
  std::int64_t column_step = 1;
  bool has_odd_strides = false;  // a fault, unless the tensor's rows are padded
};
PlaceRule place_rule(const ChipSpec& chip, const Form& form, const Operand& operand);

// One operand of one instruction.
struct Place {
  const Operand& operand;
  std::int64_t offset;      // in elements
  std::int64_t address;     // of its tensor, if the script gave one; otherwise 0
  std::int64_t row_bits;    // see Padding
  const TensorType& whole;  // the largest that its storage held
};
void check_place(const Form& form, const PlaceRule& rule, const Place& place, FaultSink& sink);

// For an operand whose rows of `row_bits` must each start on a block, but could not be padded.
void report_dense_rows(const ChipSpec& chip, const Form& form, const Operand& operand,
                       std::int64_t row_bits, bool is_certain, FaultSink& sink);
// For a chip that copies only whole blocks.
void report_ragged_copy(const ChipSpec& chip, std::int64_t row_bits, int element_bits,
                        FaultSink& sink);

// Whether the form may be wrong when this input meets its output.
bool minds_overlap(const Form& form, const Operand& input);
// The regions count from the same origin.
void check_overlap(const ChipSpec& chip, const Form& form, const Operand& input, const Region& read,
                   const Region& written, FaultSink& sink);

}  // namespace tilecast
