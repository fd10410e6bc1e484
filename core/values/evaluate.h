// Computes a program's values, in the order in which its instructions finished.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/simulate.h"
#include "core/values/dump_capture.h"
#include "isa/values/contents.h"

namespace tilecast {

using GmValues = std::map<StorageId, std::shared_ptr<const Contents>>;

struct ValueRequest {
  GmValues inputs;
  std::vector<DumpElements> dumps;  // one for each of Program::dumps
  // The outputs of a custom instruction, each of its operand's dtype and size.
  std::function<std::vector<Array>(InstructionId, std::span<const Array>)> compute_custom;
  std::function<void(double)> on_progress;  // called now and then; may throw to stop
};

struct DumpedValues {
  Array values;
  std::int64_t address = 0;  // of the storage's first byte
};

struct Evaluation {
  GmValues outputs;                       // every GM storage that was written
  std::vector<StorageId> partly_written;  // those of them that a warning names
  std::vector<DumpedValues> dumps;
  Findings findings;
};

Evaluation evaluate(const Program& program, const Result& result, const ValueRequest& request);

}  // namespace tilecast
