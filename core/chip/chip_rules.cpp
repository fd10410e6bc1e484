#include "core/chip/chip_rules.h"

#include <algorithm>
#include <charconv>

#include "isa/error.h"

namespace tilecast {
namespace {

constexpr std::size_t kMaxCoreNameLength = 128;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower_or_digit(char c) { return is_digit(c) || (c >= 'a' && c <= 'z'); }

void check_cube(const ChipSpec& chip, const Form& form) {
  const DType dtype = form.source().dtype;
  if (chip.cube.rates[index_of(dtype)].k == 0) {
    DTypeSet supported;
    for (std::size_t i = 0; i < kDTypeCount; ++i) {
      if (chip.cube.rates[i].k != 0) supported.add(static_cast<DType>(i));
    }
    fail(ErrorKind::Usage, "mmad: the cube of ", chip.name, " has no ", dtype, "; it takes ",
         supported);
  }
  if (form.attributes.hf32 && chip.cube.hf32.k == 0) {
    fail(ErrorKind::Usage, "mmad: the cube of ", chip.name, " has no HF32; drop hf32=True");
  }
  if (form.attributes.unit_flag && chip.cube.unit_flag_cycles == 0) {
    fail(ErrorKind::Usage, "mmad: ", chip.name, " has no unit flag; drop unit_flag=True");
  }
}

// What model="mskpp" takes. It has no rules that could report a dtype, so the others are errors.
// Empty: all that the opcode table does.
DTypeSet mskpp_dtypes(const Opcode& opcode) {
  using namespace dtype_names;
  constexpr DTypeSet kFloat{FP16, BF16, FP32};
  constexpr DTypeSet kSigned{INT16, INT32};
  constexpr DTypeSet kUnsigned{UINT16, UINT32};
  if (opcode.family == CostFamily::Register || opcode.takes(Param::OutDType)) return {};
  if (opcode.x_dtypes.empty()) return {};
  if (opcode.name == "vcgmin") return {FP16};
  switch (opcode.kernel) {
    case Kernel::Relu: return kFloat | DTypeSet{INT32};
    case Kernel::Not:
    case Kernel::And:
    case Kernel::Or: return {INT16, UINT16};
    case Kernel::Copy:
    case Kernel::ShiftLeft:
    case Kernel::ShiftRight: return kSigned | kUnsigned;
    case Kernel::Gather:
    case Kernel::GatherBlocks:
    case Kernel::Compact: return kUnsigned;
    case Kernel::Repeat: return kFloat | kUnsigned;
    case Kernel::Fill: return kFloat | kSigned | kUnsigned;
    case Kernel::Add:
    case Kernel::Sub:
    case Kernel::Mul:
    case Kernel::Max:
    case Kernel::Min: return kFloat | kSigned;
    case Kernel::AddRelu:
    case Kernel::SubRelu: return kFloat | DTypeSet{INT16};
    default: return kFloat;
  }
}

// msKPP's own, and the four to integers that tilecast.ops uses where the chip has them.
DTypeSet mskpp_casts_from(DType dtype) {
  using namespace dtype_names;
  switch (dtype) {
    case FP16: return {FP32, INT4, INT8, UINT8, INT16, INT32};
    case FP32: return {FP16, BF16, INT16, INT32, INT64};
    case INT16: return {FP16, FP32};
    case INT4:
    case INT8:
    case UINT8: return {FP16};
    case BF16: return {FP32};
    case INT32: return {FP32, INT16, INT64};
    case INT64: return {FP32, INT32};
    default: return {};
  }
}

void check_mskpp_dtype(const Form& form) {
  if (form.opcode->dtype_rule == DTypeRule::Convert &&
      !mskpp_casts_from(form.source().dtype).has(form.target().dtype)) {
    fail(ErrorKind::Usage, form.opcode->name, ": cannot make ", form.target().dtype, " from ",
         form.source().dtype, " under model=\"mskpp\"; cast in steps, or use the default model");
  }
  const DTypeSet allowed = mskpp_dtypes(*form.opcode);
  const DType dtype = (form.opcode->kernel == Kernel::Fill ? form.target() : form.source()).dtype;
  if (allowed.empty() || allowed.has(dtype)) return;
  fail(ErrorKind::Usage, form.opcode->name, ": x is ", dtype, " but must be one of ", allowed,
       " under model=\"mskpp\"; convert it with vconv");
}

void check_vector(const ChipSpec& chip, const Form& form) {
  const Opcode& opcode = *form.opcode;
  const bool uses_bf16 = form.source().dtype == DType::BF16 || form.target().dtype == DType::BF16;
  if (!uses_bf16 || opcode.x_dtypes.empty()) return;
  if (chip.cube.rates[index_of(DType::BF16)].k == 0) {
    fail(ErrorKind::Usage, opcode.name, ": ", chip.name, " has no BF16; use FP16 or FP32");
  }
  if (!opcode.only_moves() && !chip.vector.bf16_arithmetic) {
    fail(ErrorKind::Usage, opcode.name, ": the vector unit of ", chip.name,
         " computes in FP16 and FP32, not BF16; convert to FP32 with vconv first");
  }
}

}  // namespace

Pipe pipe_for_path(const ChipSpec& chip, Memory from, Memory to) {
  if (const auto& path = chip.path(from, to)) return path->pipe;
  std::string targets;
  std::string sources;
  for (std::size_t i = 0; i < kMemoryCount; ++i) {
    const auto other = static_cast<Memory>(i);
    if (chip.path(from, other)) append_item(targets, other);
    if (chip.path(other, to)) append_item(sources, other);
  }
  fail(ErrorKind::Usage, "load: ", chip.name, " has no path from ", from, " to ", to, "; ", from,
       " can go to ", targets.empty() ? "nothing" : targets, ", and ", to, " can be loaded from ",
       sources.empty() ? "nothing" : sources);
}

void check_on_chip(const ChipSpec& chip, const Form& form) {
  for (const Operand& operand : form.operands) {
    const Memory memory = operand.type.memory;
    if (memory != Memory::GM && !is_register(memory) && chip.buffer(memory).size_bytes == 0) {
      fail(ErrorKind::Usage, form.name, ": ", chip.name, " has no ", memory,
           "; its buffers are UB, L1, L0A, L0B and L0C");
    }
  }
  if (form.is_matmul()) {
    check_cube(chip, form);
  } else if (form.opcode) {
    if (!chip.layout_rules) check_mskpp_dtype(form);
    check_vector(chip, form);
  } else if (form.attributes.atomic == Atomic::Add &&
             !chip.memory.atomic_add_dtypes.has(form.target().dtype)) {
    fail(ErrorKind::Usage, "load: ", chip.name, " has no atomic add for ", form.target().dtype,
         "; it adds ", chip.memory.atomic_add_dtypes);
  }
}

CoreInfo core_named(const ChipSpec& chip, std::string_view name) {
  const std::string lower = lower_case(name);
  if (lower.empty() || lower.size() > kMaxCoreNameLength ||
      !std::ranges::all_of(lower, is_lower_or_digit)) {
    fail(ErrorKind::Usage, "Core: the name '", name.substr(0, kMaxCoreNameLength + 1),
         "' must be 1 to ", kMaxCoreNameLength, " ASCII letters or digits, such as aic0 or aiv3");
  }
  CoreInfo core{.name = std::string(name)};
  const bool is_cube = lower.starts_with("aic");
  if ((!is_cube && !lower.starts_with("aiv")) || lower.size() == 3) return core;
  const char* end = lower.data() + lower.size();
  int number = 0;
  const auto parsed = std::from_chars(lower.data() + 3, end, number);
  if (parsed.ptr != end || parsed.ec != std::errc{}) return core;

  core.kind = is_cube ? kCubeSide : kVectorSide;
  core.number = number;
  const std::int64_t count = is_cube ? chip.cube_cores : chip.vector_cores;
  if (chip.model.finite_cores && number >= count) {
    fail(ErrorKind::Usage, "Core: ", chip.name, " has no ", name, "; its ", count,
         is_cube ? " cube" : " vector", " cores are ", lower.substr(0, 3), "0 to ",
         lower.substr(0, 3), count - 1, ". Use chip.blocks(n, kind) to run more blocks than cores");
  }
  return core;
}

bool same_core(const ChipSpec& chip, const CoreInfo& a, const CoreInfo& b) {
  if (a.number < 0 || b.number < 0 || !chip.model.finite_cores) return a.name == b.name;
  return a.number == b.number && (a.kind == b.kind || !chip.split_cores);
}

void check_core_runs(const ChipSpec& chip, const CoreInfo& core, Side side, std::string_view name) {
  if (!chip.model.finite_cores || core.kind == kEitherSide || core.kind == side) return;
  if (!chip.split_cores && core.number < chip.cube_cores) return;
  const bool needs_cube = side == kCubeSide;
  fail(ErrorKind::Usage, name, " needs a ", needs_cube ? "cube" : "vector", " core, but ",
       core.name, " of ", chip.name, " is a ", needs_cube ? "vector" : "cube",
       " core; record it in Core(\"", needs_cube ? "aic" : "aiv", "0\") or chip.blocks(n, \"",
       needs_cube ? "aic" : "aiv", "\"). model=\"mskpp\" lets any core run anything");
}

void check_core_count(const ChipSpec& chip, const std::vector<CoreInfo>& cores) {
  if (!chip.model.finite_cores) return;
  std::int64_t cube = 0;
  std::int64_t vector = 0;
  for (const CoreInfo& core : cores) {
    if (core.name.empty()) continue;
    cube += (core.sides_used & kCubeSide) != 0 ? 1 : 0;
    const bool takes_vector_core =
        chip.split_cores ? (core.sides_used & kVectorSide) != 0 : core.sides_used != 0;
    vector += takes_vector_core ? 1 : 0;
  }
  if (cube <= chip.cube_cores && vector <= chip.vector_cores) return;
  const bool is_cube = cube > chip.cube_cores;
  fail(ErrorKind::Usage, "the script uses ", is_cube ? cube : vector, is_cube ? " cube" : " vector",
       " cores, but ", chip.name, " has ", is_cube ? chip.cube_cores : chip.vector_cores,
       "; use chip.blocks(n, kind), which runs more blocks than cores in waves");
}

void check_program_on_chip(const ChipSpec& chip, const Program& program) {
  for (const Form& form : program.forms) {
    check_on_chip(chip, form);
    if (form.kind != Kind::Transfer) continue;
    const Pipe pipe = pipe_for_path(chip, form.source().memory, form.target().memory);
    if (pipe == form.pipe) continue;
    fail(ErrorKind::Usage, form.name, " was recorded on ", form.pipe, ", but ", chip.name,
         " runs it on ", pipe, "; record the kernel on that chip");
  }
  for (const CoreInfo& core : program.cores) {
    if (core.is_used && core.number >= 0) core_named(chip, core.name);
  }
  check_core_count(chip, program.cores);
}

}  // namespace tilecast
