#pragma once

#include <pybind11/pybind11.h>

namespace tilecast::python {

// One class for each row of the opcode table, and opcode_table() to describe them.
void bind_instructions(pybind11::module_& module);

// set_flag, wait_flag, pipe_barrier, scalar and sync_all.
void bind_synchronisation(pybind11::module_& module);

}  // namespace tilecast::python
