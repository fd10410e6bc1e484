// The dtypes and the features that a chip's family lacks.
#include <algorithm>

#include "core/check/layout_faults.h"
#include "isa/broadcast.h"

namespace tilecast {
namespace {

constexpr const char* kKeepTheAxis =
    ". A strided slice cannot be reshaped, so keep its axis: x[:, i:i + 1] has one value for each "
    "row";

class FormChecker {
 public:
  FormChecker(const Program& program, const ChipSpec& chip, const Form& form, FaultSink& sink)
      : program_(program), chip_(chip), rules_(*chip.layout_rules), form_(form), sink_(sink) {}

  void check() {
    if (form_.kind == Kind::Transfer) {
      if (form_.source().memory == Memory::L0C) check_out_of_l0c();
      if (form_.touches_gm() && form_.side == kVectorSide) check_copy();
      const Atomic atomic = form_.attributes.atomic;
      if ((atomic == Atomic::Max || atomic == Atomic::Min) && !rules_.has_atomic_extremes)
        lacks("atomic max or min", "Store each core's result, and combine them afterwards");
      const Operand* scale = form_.find(Role::Extra);
      if (scale && scale->type.dtype == DType::FP8_E8M0 && !rules_.has_mx)
        lacks("MX scales", "Apply the scales on the vector unit");
    } else if (form_.is_matmul()) {
      check_mmad();
    } else {
      check_vector_dtypes();
      if (form_.opcode->dtype_rule == DTypeRule::Convert) check_cast();
      if (form_.opcode->kernel == Kernel::Compare && form_.pipe == Pipe::V) check_compare();
      check_broadcast();
    }
  }

 private:
  void add(Fault fault, bool is_certain, const std::string& problem, const std::string& mend) {
    sink_.add(fault, is_certain,
              [&] { return Complaint{concat(call_name(form_), ": ", problem), mend}; });
  }

  void lacks(std::string_view what, const std::string& mend) {
    add(Fault::Unsupported, true, concat(chip_.name, " has no ", what), mend);
  }

  // `what` follows "has no".
  void refuse_dtype(const AllowedDTypes& allowed, DType dtype, const std::string& what,
                    const std::string& mend) {
    const bool is_disputed = allowed.disputed.has(dtype);
    add(Fault::DType, !is_disputed,
        is_disputed ? concat("Huawei's sources disagree on whether ", chip_.name, " has ", what)
                    : concat(chip_.name, " has no ", what),
        mend);
  }

  void check_mmad() {
    const DType x = form_.operands[0].type.dtype;
    const DType y = form_.operands[1].type.dtype;
    const DType sum = form_.target().dtype;
    const auto row = rules_.mmad_sums.find({x, y});
    const AllowedDTypes sums = row == rules_.mmad_sums.end() ? AllowedDTypes{} : row->second;
    if (!sums.sure.has(sum)) {
      DTypeSet inputs;
      for (const auto& [pair, each] : rules_.mmad_sums) {
        if (pair.first == pair.second && !each.sure.empty()) inputs.add(pair.first);
      }
      refuse_dtype(sums, sum, concat(x, " by ", y, " into ", sum),
                   sums.sure.empty()
                       ? concat("Give x and y one of ", inputs)
                       : concat("Sum in ", sums.sure, ", and cast on the way out of L0C"));
    }
    const Operand* bias = form_.find(Role::Extra);
    // Ascend C's Matmul API takes a bias for every dtype, as its samples show.
    if (bias && bias->type.memory == Memory::BT && rules_.mmad_without_bias.has(x) &&
        !form_.is_laid_out) {
      add(Fault::DType, true, concat(chip_.name, " has no bias for ", x, " inputs"),
          "Add the bias on the vector unit");
    }
  }

  void check_out_of_l0c() {
    const Attributes& attributes = form_.attributes;
    const TensorType& target = form_.target();
    const DType from = form_.source().dtype;
    if (attributes.split != Split::None && !rules_.has_dual_destination)
      lacks("FixPipe to two vector cores at once", "Write each half with its own load");
    if (attributes.transposed && !rules_.has_transposing_fixpipe)
      lacks("FixPipe that transposes", "Swap and transpose the inputs of mmad");
    if (target.memory == Memory::L1) {
      if (form_.converts_format && !rules_.has_l0c_to_l1_as_nd)
        lacks("copy from L0C to L1 that converts to ND", "Keep the format NZ");
      if (target.dtype == from && bits_of(from) == 32 && !rules_.has_l0c_to_l1_unconverted) {
        add(Fault::DType, true, concat(chip_.name, " cannot keep ", from, " from L0C to L1"),
            "Give the tensor in L1 a narrower dtype, or pass the result through GM");
      }
    }
    if (!rules_.l0c_plain || !rules_.l0c_scaled) return;
    const bool is_scaled = attributes.has_scalar || form_.find(Role::Extra) != nullptr;
    const AllowedDTypes& scaled = (*rules_.l0c_scaled)[index_of(from)];
    const AllowedDTypes& plain = (*rules_.l0c_plain)[index_of(from)];
    // A cast that needs a scale can take a scale of 1.
    const DTypeSet sure = is_scaled ? scaled.sure : scaled.sure | plain.sure;
    if (sure.has(target.dtype)) return;
    refuse_dtype(is_scaled ? scaled : plain, target.dtype,
                 concat(is_scaled ? "scaled " : "", from, " to ", target.dtype, " out of L0C"),
                 sure.empty() ? "Do it on the vector unit"
                              : concat("Write one of ", sure, ", or do it on the vector unit"));
  }

  void check_copy() {
    if (form_.attributes.packed && !rules_.has_compact_copy)
      lacks("compact copy", "Let the copy pad each row to 32 B");
    if (rules_.has_unaligned_copy) return;
    if (form_.attributes.has_pad) lacks("copy that pads", "Fill the tile with vector_dup first");
    for (const Operand& operand : form_.operands) {
      const Pattern& pattern = program_.types[operand.type_id].pattern;
      if (pattern.rank != 0 && pattern.run_bits % kBlockBits != 0)
        report_ragged_copy(chip_, pattern.run_bits, pattern.element_bits, sink_);
    }
  }

  void check_vector_dtypes() {
    std::string name(form_.opcode->name);
    if (form_.attributes.transposed) name += "(swap_axes=True)";  // another instruction
    const DType dtype = form_.source().dtype;
    if (dtype == DType::BF16 &&
        std::ranges::find(rules_.vector_without_bf16, name) != rules_.vector_without_bf16.end()) {
      refuse_dtype({}, dtype, concat(name, " for BF16"), "Convert to FP32 with vconv first");
    }
    const auto row = rules_.vector_dtypes.find(name);
    if (row == rules_.vector_dtypes.end() || row->second.sure.has(dtype)) return;
    const AllowedDTypes& allowed = row->second;
    if (!allowed.sure.empty()) {
      refuse_dtype(allowed, dtype, concat(name, " for ", dtype),
                   concat("Give it one of ", allowed.sure));
    } else if (allowed.disputed.has(dtype)) {
      refuse_dtype(allowed, dtype, name, "Build it from other instructions");
    } else {
      lacks(name, "Build it from other instructions");
    }
  }

  void check_cast() {
    const DType from = form_.source().dtype;
    const DType to = form_.target().dtype;
    const AllowedDTypes& allowed = rules_.casts[index_of(from)];
    if (!allowed.sure.has(to)) {
      refuse_dtype(allowed, to, concat("cast from ", from, " to ", to),
                   allowed.sure.empty()
                       ? concat("Use another dtype than ", from)
                       : concat("Cast in steps: from ", from, " it makes ", allowed.sure));
    }
    if (form_.attributes.rounding == Rounding::Odd && (from != DType::FP32 || to != DType::FP16)) {
      add(Fault::DType, true, "only FP32 to FP16 rounds to odd", "Use another round_mode");
    }
  }

  void check_compare() {
    const TensorType& x = form_.source();
    const Comparison mode = form_.attributes.comparison;
    if (!is_float(x.dtype) && !rules_.has_integer_ordering && mode != Comparison::EQ &&
        mode != Comparison::Unset) {
      add(Fault::DType, true, concat(chip_.name, " compares ", x.dtype, " only for equality"),
          "Convert to FP32 with vconv first");
    }
    // vcmp, and a compare of rows, go by repeats and not by count.
    const bool goes_by_count =
        !form_.opcode->takes(Param::Other) &&
        std::ranges::all_of(form_.operands, [&](const Operand& operand) {
          return operand.type.is_contiguous() || operand.type.strides == Extents{};
        });
    const std::int64_t step = chip_.vector.repeat_bytes * 8 / bits_of(x.dtype);
    if (!goes_by_count || form_.ops % step == 0) return;
    add(Fault::CompareCount, false,
        concat("a compare by count does only whole repeats of ", chip_.vector.repeat_bytes,
               " B, so it leaves out the last ", form_.ops % step, " of these ", form_.ops,
               " elements"),
        concat("Compare ", round_up(form_.ops, step), " elements, in tensors of that size"));
  }

  void check_broadcast() {
    for (const Operand& operand : form_.operands) {
      if (operand.type.per_row != kRowsOrColumns) continue;
      const std::int64_t size = operand.type.last_dim();
      TensorType given = operand.type;  // without the axis that it was stretched along
      given.shape[0] = 1;
      const bool is_strided = !given.is_contiguous();
      std::string shape;
      for (int axis = 1; axis < operand.type.rank; ++axis) append_item(shape, size);
      add(Fault::AmbiguousBroadcast, false,
          concat("[", shape, "] beside ", shape_text(operand.type),
                 " could hold one value for each row or for each column. It is taken by column "
                 "here, as in NumPy, but by row where only that fits"),
          concat("Say which: .reshape([", shape, ", 1]) for each row, or .reshape([1, ", shape,
                 "]) for each column", is_strided ? kKeepTheAxis : ""));
    }
  }

  const Program& program_;
  const ChipSpec& chip_;
  const LayoutRules& rules_;
  const Form& form_;
  FaultSink& sink_;
};

}  // namespace

void report_ragged_copy(const ChipSpec& chip, std::int64_t row_bits, int element_bits,
                        FaultSink& sink) {
  sink.add(Fault::UnalignedCopy, true, [&] {
    return Complaint{concat("load: this copies rows of ", ceil_div(row_bits, 8), " B, but ",
                            chip.name, " copies only whole blocks of ", kBlockBytes, " B"),
                     concat("Copy rows of a multiple of ", kBlockBits / element_bits, " elements")};
  });
}

void check_form(const Program& program, const ChipSpec& chip, const Form& form, FaultSink& sink) {
  FormChecker(program, chip, form, sink).check();
}

}  // namespace tilecast
