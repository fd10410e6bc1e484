// A recorded kernel: flat arrays of small records that refer to each other by index.
#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "isa/big_vector.h"
#include "isa/bit_cast.h"
#include "isa/finding.h"
#include "isa/form.h"
#include "isa/region.h"

namespace tilecast {

using InstructionId = std::uint32_t;
using StorageId = std::uint32_t;
using FormId = std::uint32_t;
using SiteId = std::uint32_t;
using CoreId = std::uint16_t;
using LaneId = std::uint16_t;  // one pipe of one core

inline constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();
inline constexpr std::uint32_t kMaxInstructions = (1U << 29U) - 2;  // an Edge keeps 3 bits
inline constexpr std::size_t kMaxCores = 4096;

constexpr LaneId lane_of(CoreId core, Pipe pipe) {
  return static_cast<LaneId>((core * kPipeCount) + index_of(pipe));
}
constexpr CoreId core_of(LaneId lane) { return static_cast<CoreId>(lane / kPipeCount); }
constexpr Pipe pipe_of(LaneId lane) { return static_cast<Pipe>(lane % kPipeCount); }

struct TypeInfo {
  TensorType type;
  Pattern pattern;
  std::int64_t footprint_bytes = 0;
};

enum class L2Policy : std::uint8_t { Default, Warm, Cold, Bypass };

// One tensor's memory. A tensor that several cores fill has one Storage on each.
struct Storage {
  TypeId type = 0;  // the largest that the tensor had
  SiteId site = 0;  // where it was made
  InstructionId first_use = kNone;
  InstructionId last_use = 0;
  InstructionId last_write = kNone;
  std::uint32_t queue_turn = 0;  // of the tensor that wrote it last
  CoreId core = 0;               // whose buffer holds it; for GM, the first core to use it
  std::uint16_t pipes = 0;       // bit mask of those that use it
  Memory memory = Memory::GM;
  L2Policy l2 = L2Policy::Default;
  bool ready = false;  // may be read without a write
  bool on_many_cores = false;

  [[nodiscard]] bool is_written() const { return last_write != kNone; }
};

// 64 bits in two halves, which keeps an OperandRef at 12 bytes.
class Offset {
 public:
  // NOLINTBEGIN(google-explicit-constructor,misc-explicit-constructor): it stands for its value
  Offset(std::int64_t value = 0) { std::memcpy(halves_.data(), &value, sizeof value); }
  operator std::int64_t() const { return tilecast::bit_cast<std::int64_t>(halves_); }
  // NOLINTEND(google-explicit-constructor,misc-explicit-constructor)

 private:
  std::array<std::uint32_t, 2> halves_{};
};

struct OperandRef {
  StorageId storage = 0;
  Offset offset;  // in elements of the operand's dtype
};

struct Instruction {
  FormId form = 0;
  SiteId site = 0;
  std::uint32_t first_operand = 0;
  LaneId lane = 0;
};

struct CoreInfo {
  std::string name;         // empty outside any Core
  Side kind = kEitherSide;  // fixed by a name such as aic3
  int number = -1;
  std::uint8_t sides_used = kEitherSide;
  bool is_used = false;
};

inline constexpr std::int64_t kNoTag = -1;

struct Tag {
  InstructionId instruction = 0;
  std::int64_t set_value = kNoTag;
  std::int64_t expect_value = kNoTag;
};

// Instructions [begin, end). Everything in a phase ends before anything in the next starts.
struct Phase {
  InstructionId begin = 0;
  InstructionId end = 0;
  std::uint32_t op = 0;
};

// Instructions [begin, end), with a name: a VecScope or an mstx range.
struct Span {
  std::string name;
  InstructionId begin = 0;
  InstructionId end = 0;
};

// A dump_tensor call. It is no instruction, so that timing is the same with and without it.
struct Dump {
  InstructionId position = 0;  // the number of instructions recorded before it
  CoreId core = 0;
  std::uint32_t op = 0;
  SiteId site = 0;
  TypeId type = 0;
  OperandRef tensor;
};

// What one InitBuffer of Ascend C cut from a buffer: equal parts, one after another.
struct BufferCut {
  std::int64_t first_byte = 0;
  std::int64_t part_bytes = 0;
  std::uint32_t parts = 0;
  StorageId storage = 0;
  SiteId site = 0;
  InstructionId position = 0;  // the number of instructions recorded before it
};

// An AllocTensor, or a FreeTensor whose flag is the instruction before `position`.
struct BufferTurn {
  InstructionId position = 0;
  std::uint32_t cut = 0;
  std::uint16_t part = 0;
  std::uint16_t is_freed = 0;  // not a bool, so that the record has no padding
};

struct Program {
  BigVector<Instruction> instructions;
  BigVector<OperandRef> operand_refs;
  BigVector<Storage> storages;
  std::deque<TypeInfo> types;  // a deque, because Regions point into it
  std::vector<Form> forms;
  std::vector<Site> sites{Site{}};  // the first is unknown
  std::vector<CoreInfo> cores{CoreInfo{}};
  std::vector<Phase> phases;
  std::uint32_t op_count = 0;
  std::vector<Tag> tags;
  std::vector<Span> vector_scopes;
  std::vector<Dump> dumps;
  std::unordered_map<StorageId, std::int64_t> given_addresses;
  std::unordered_map<StorageId, std::int64_t> initial_tags;
  std::vector<std::vector<StorageId>> queues;  // the buffers of each stay reserved together
  Findings findings;                           // made while recording
  std::vector<BufferCut> cuts;                 // these two serve only advice
  std::vector<BufferTurn> turns;

  [[nodiscard]] InstructionId size() const {
    return static_cast<InstructionId>(instructions.size());
  }
  [[nodiscard]] std::size_t lane_count() const { return cores.size() * kPipeCount; }
  [[nodiscard]] const Form& form_of(InstructionId id) const { return forms[instructions[id].form]; }
  // In the order of the form's operands.
  [[nodiscard]] std::span<const OperandRef> refs_of(InstructionId id) const {
    return {operand_refs.data() + instructions[id].first_operand, form_of(id).operands.size()};
  }
  [[nodiscard]] Region region_of(const Operand& operand, const OperandRef& ref) const {
    return {types[operand.type_id].pattern, ref.offset};
  }

  [[nodiscard]] const Site& site_of(InstructionId id) const { return sites[instructions[id].site]; }
  [[nodiscard]] std::string site_text(SiteId site) const;          // kernel.py:14
  [[nodiscard]] std::string where(InstructionId id) const;         // the same, of an instruction
  [[nodiscard]] std::string lane_name(LaneId lane) const;          // aiv3-PIPE-V
  [[nodiscard]] std::string describe(InstructionId id) const;      // VADD on PIPE-V at kernel.py:14
  [[nodiscard]] std::string describe_storage(StorageId id) const;  // UB([8],FP16,ND) made at ...
};

}  // namespace tilecast
