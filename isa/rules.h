// Operand checks and shape inference that hold on every chip. Each throws on a mistake.
#pragma once

#include "isa/form.h"

namespace tilecast {

// y and extra may be null. For vector_dup, `extra` carries fill_shape and x may be null.
struct OperandTypes {
  const TensorType* x = nullptr;
  const TensorType* y = nullptr;
  const TensorType* extra = nullptr;
  const TensorType* out = nullptr;
};

Form transfer_form(const OperandTypes& types, const Attributes& attributes);
Form matmul_form(const Opcode& opcode, const OperandTypes& types, const Attributes& attributes);
Form vector_form(const Opcode& opcode, const OperandTypes& types, const Attributes& attributes);

// vector_form hands these on: they run on the cube core's transfer pipes.
void move_fill_to_cube(Form& form);
Form img2col_form(const Opcode& opcode, const OperandTypes& types, const Attributes& attributes);

// A scalar that the kernel read at run time: one element in SCALAR.
void require_scalar(const TensorType& type, std::string_view instruction, std::string_view name);
// Ends a form of the table with its output: `result`, or the part of a slice that receives it.
void add_output(Form& form, TensorType result, const TensorType& out);

void require_complete(const TensorType& type, std::string_view instruction, std::string_view name);

// The part of `target` that receives `data`: its corner where every dimension fits, otherwise its
// first elements.
TensorType part_written(const TensorType& target, const TensorType& data,
                        std::string_view instruction);

}  // namespace tilecast
