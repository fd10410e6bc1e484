// Records one launch's instructions, and computes their values as they come.
#pragma once

#include <deque>
#include <vector>

#include "ascendc/runtime/elements.h"
#include "ascendc/runtime/memories.h"
#include "core/record/laid_out.h"
#include "isa/intern_table.h"

namespace tilecast::ascendc {

class Instructions {
 public:
  Instructions(Recorder& recorder, GlobalMemory& gm, const abi::Runtime& runtime)
      : recorder_(recorder), laid_out_(recorder), gm_(gm), runtime_(runtime) {}

  void run(const abi::Call& call, SiteId site);
  void report(const std::string& kind, SiteId site, std::string message, bool is_certain);
  int add_cut(Memory memory, BufferCut cut);
  // Gives each buffer the size that was used of it.
  void finish();

 private:
  struct PlacedOperand {
    Role role = Role::X;
    Use use = Use::Read;
    Layout layout;
    std::int64_t first_byte = 0;  // from its address
    std::int64_t end_byte = 0;
    int element_bits = 0;
    bool is_immediate = false;
    bool has_whole_blocks = false;  // in each row
  };

  // All that follows from a call without its addresses and its scalar.
  struct Plan {
    std::vector<std::uint64_t> key;
    Form form;
    FormId id = kNone;  // none if it takes no time
    std::vector<PlacedOperand> operands;
  };

  struct Buffer {
    StorageId storage = kNone;
    std::int64_t used_bytes = 0;
  };

  Plan& plan_for(const abi::Call& call);
  Plan make_plan(const abi::Call& call);
  OperandRef locate(const Plan& plan, const PlacedOperand& operand, const abi::View& view,
                    SiteId site);
  StorageId locate_in_gm(const Plan& plan, const PlacedOperand& operand, const abi::View& view,
                         SiteId site, std::int64_t& offset_bytes);
  Buffer& buffer(Memory memory);
  static void compute_values(Plan& plan, const abi::Call& call);

  Recorder& recorder_;
  LaidOutRecorder laid_out_;
  GlobalMemory& gm_;
  const abi::Runtime& runtime_;
  InternTable plan_table_;
  std::deque<Plan> plans_;
  std::vector<Buffer> buffers_;  // by core and memory
};

}  // namespace tilecast::ascendc
