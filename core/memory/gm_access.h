// The GM end of a transfer.
#pragma once

#include "isa/program.h"

namespace tilecast {

struct GmAccess {
  GmAccess(const Program& program, InstructionId id) {
    const Form& form = program.form_of(id);
    is_write = form.source().memory != Memory::GM;
    const std::size_t index = is_write ? form.operands.size() - 1 : 0;
    operand = &form.operands[index];
    ref = program.operand_refs[program.instructions[id].first_operand + index];
  }

  bool is_write;
  const Operand* operand;
  OperandRef ref;
};

}  // namespace tilecast
