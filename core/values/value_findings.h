// The warnings of an evaluation: unwritten memory, infinities and NaNs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "isa/program.h"
#include "isa/values/contents.h"
#include "isa/values/kernels.h"

namespace tilecast {

class ValueFindings {
 public:
  explicit ValueFindings(const Program& program) : program_(&program) {}

  void note_unwritten_read(InstructionId id, std::size_t operand, const View& view,
                           const Contents& contents);
  void note_unwritten_dump(const Dump& dump, std::int64_t count);
  void note_partly_written(StorageId storage, const Contents& contents);
  void note_non_finite(InstructionId id, NonFinite made);

  // In the order of the script.
  [[nodiscard]] Findings list() const;

 private:
  struct Note {
    InstructionId instruction = kNone;  // the first in the script
    const char* kind = "unwritten";
    SiteId site = 0;
    std::string text;
    std::string advice;
    std::int64_t count = 0;
  };

  const Program* program_;
  std::map<std::pair<SiteId, std::size_t>, Note> unwritten_;  // by line and operand
  std::vector<Note> outputs_;
  InstructionId first_infinity_ = kNone;
  InstructionId first_nan_ = kNone;
};

}  // namespace tilecast
