// Runs a compiled Ascend C program in this process, which it then ends.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/chip/chip_spec.h"

namespace tilecast::ascendc {

struct Job {
  std::shared_ptr<const ChipSpec> chip;
  std::vector<std::string> images;  // for the host and the vector cores; then, if any, for the cube
  std::string entry;                // a function like main
  std::vector<std::string> arguments;
  std::string folder;  // gets the events, and each launch's Program
  bool computes_values = true;
  std::uint32_t max_instructions = 0;
  int most_idle_seconds = 0;
};

[[noreturn]] void run_job(const Job& job);

}  // namespace tilecast::ascendc
