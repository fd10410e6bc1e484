#include "ascendc/runtime/instructions.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "isa/error.h"
#include "isa/repeats.h"
#include "isa/values/families.h"
#include "isa/values/kernels.h"

namespace tilecast::ascendc {
namespace {

static_assert(index_of(abi::Memory::BT) == index_of(Memory::BT));
static_assert(index_of(abi::DType::BOOL) == index_of(DType::BOOL));
static_assert(index_of(abi::Format::NC1HWC0) == index_of(Format::NC1HWC0));
static_assert(index_of(abi::Comparison::NE) == index_of(Comparison::NE));
static_assert(index_of(abi::Rounding::Odd) == index_of(Rounding::Odd));
static_assert(abi::kGoesByRepeats == kGoesByRepeats);
static_assert(index_of(abi::Atomic::Min) == index_of(Atomic::Min));

const abi::View& view_of(const abi::Call& call, Role role) {
  const std::array views{&call.x, &call.y, &call.extra, &call.out};
  return *views[index_of(role)];
}

Attributes attributes_of(const abi::Call& call) {
  const abi::Options& given = call.options;
  return {.scalar = call.scalar,
          .count = given.count,
          .dtype = static_cast<DType>(given.dtype),
          .comparison = static_cast<Comparison>(given.comparison),
          .rounding = static_cast<Rounding>(given.rounding),
          .has_scalar = given.has_scalar,
          .has_shift = given.has_shift,
          .mix = given.mix,
          .accumulate = given.accumulate,
          .hf32 = given.hf32,
          .unit_flag = given.unit_flag,
          .atomic = static_cast<Atomic>(given.atomic),
          .relu = given.relu,
          .packed = given.packed,
          .with_index = given.with_index,
          .has_pad = given.has_pad,
          .variant = given.variant,
          .transposed = given.transposed,
          .window = tilecast::bit_cast<Window>(given.window)};
}

constexpr std::size_t kWordBytes = sizeof(std::uint64_t);

// Returns the end of the words.
std::uint64_t* copy_words(std::uint64_t* words, const void* data, std::size_t size_bytes) {
  for (std::size_t at = 0; at < size_bytes; at += kWordBytes)
    std::memcpy(words++, static_cast<const char*>(data) + at, kWordBytes);
  return words;
}

std::string_view verb_of(Use use) { return writes(use) ? "writes" : "reads"; }

}  // namespace

Instructions::Plan& Instructions::plan_for(const abi::Call& call) {
  std::array<std::uint64_t, sizeof call / kWordBytes> words;  // NOLINT(*-member-init)
  words[0] = tilecast::bit_cast<std::uintptr_t>(call.name);
  words[1] = index_of(call.part);
  std::uint64_t* end = copy_words(&words[2], &call.options, sizeof call.options);
  for (const abi::View* view : {&call.x, &call.y, &call.extra, &call.out}) {
    // The fields from `memory` on lie together, with no padding.
    end = copy_words(end, &view->memory, kWordBytes + (view->rank * sizeof(abi::Axis)));
  }
  const std::span<const std::uint64_t> key(words.data(), end);
  std::uint64_t hash = 0;
  for (const std::uint64_t word : key) hash = (std::rotl(hash, 7) ^ word) * 3;
  hash = mix_hash(mix_hash(0, hash), key[0]);
  const std::uint32_t known = plan_table_.find(
      hash, [&](std::uint32_t index) { return std::ranges::equal(plans_[index].key, key); });
  if (known != kNone) return plans_[known];
  plan_table_.add(hash, static_cast<std::uint32_t>(plans_.size()));
  Plan& plan = plans_.emplace_back(make_plan(call));
  plan.key.assign(key.begin(), key.end());
  return plan;
}

Instructions::Plan Instructions::make_plan(const abi::Call& call) {
  Plan plan;
  std::array<Layout, 4> layouts;
  std::array<TensorType, 4> types;
  std::array<const TensorType*, 4> given{};
  for (const Role role : {Role::X, Role::Y, Role::Extra, Role::Out}) {
    const std::size_t index = index_of(role);
    if (view_of(call, role).rank == 0) continue;
    layouts[index] = Layout(view_of(call, role));
    plan.form.is_empty |= layouts[index].elements() == 0;
    types[index] = layouts[index].logical_type();
    given[index] = &types[index];
  }
  if (plan.form.is_empty) return plan;

  const std::string_view name = call.name;
  const bool has_opcode = name != "load" && name != "get_value" && name != "set_value";
  const Opcode* opcode = has_opcode ? &find_opcode(name) : nullptr;
  auto& [x, y, extra, out] = given;
  if (opcode && opcode->shape_rule == ShapeRule::Fill && !extra) extra = out;
  if (name == "get_value") {
    types.back() = types.front();
    types.back().memory = Memory::SCALAR;
    out = &types.back();
  }
  plan.form = laid_out_.check(opcode, {x, y, extra, out}, attributes_of(call));

  std::vector<TensorType> bytes;
  for (const Operand& operand : plan.form.operands) {
    const abi::View& view = view_of(call, operand.role);
    const Layout& own = layouts[index_of(operand.role)];
    PlacedOperand placed{.role = operand.role,
                         .use = operand.use,
                         .layout = own.has_fractals() ? own : Layout(operand.type),
                         .element_bits = bits_of(operand.type.dtype),
                         .is_immediate = view.is_immediate || view.rank == 0};
    if (placed.layout.elements() != operand.type.elements())
      fail(ErrorKind::Usage, name, ": an operand is ", own.logical_type(), ", not ", operand.type);
    const Pattern pattern = pattern_of(bytes.emplace_back(placed.layout.physical_type()));
    placed.first_byte = pattern.first_bit / 8;
    placed.end_byte = ceil_div(pattern.first_bit + pattern.extent_bits, 8);
    placed.has_whole_blocks =
        operand.type.last_dim() * placed.element_bits % (kBlockBytes * 8) == 0;
    plan.operands.push_back(placed);
  }
  if (call.part != abi::Part::ValuesOnly) plan.id = laid_out_.add_form(plan.form, bytes);
  return plan;
}

Instructions::Buffer& Instructions::buffer(Memory memory) {
  const std::size_t index = (recorder_.core() * kMemoryCount) + index_of(memory);
  if (index >= buffers_.size()) buffers_.resize(index + 1);
  if (buffers_[index].storage == kNone) buffers_[index].storage = laid_out_.buffer(memory);
  return buffers_[index];
}

void Instructions::report(const std::string& kind, SiteId site, std::string message,
                          bool is_certain) {
  laid_out_.add_finding({kind, recorder_.program().sites[site], std::move(message), "",
                         is_certain ? std::optional(ErrorKind::Rule) : std::nullopt});
}

int Instructions::add_cut(Memory memory, BufferCut cut) {
  cut.storage = buffer(memory).storage;
  return static_cast<int>(laid_out_.add_cut(cut));
}

StorageId Instructions::locate_in_gm(const Plan& plan, const PlacedOperand& operand,
                                     const abi::View& view, SiteId site,
                                     std::int64_t& offset_bytes) {
  Allocation* allocation = gm_.find(view.address + operand.first_byte);
  if (!allocation) {
    fail(ErrorKind::Rule, plan.form.name, ' ', verb_of(operand.use),
         " an address that lies in no allocation of GM. Check the offset, and that the pointer "
         "comes from aclrtMalloc or from a Tensor");
  }
  if (allocation->storage == kNone)
    allocation->storage = laid_out_.add_allocation(allocation->size_bytes, allocation->site);
  if (view.bypasses_l2) laid_out_.set_l2(allocation->storage, L2Policy::Bypass);
  offset_bytes = view.address - allocation->pages.begin();
  const std::int64_t end = offset_bytes + operand.end_byte;
  // A copy of whole blocks may round a ragged tail up, since a board's runtime leaves room for
  // that.
  const bool may_round_up = plan.form.kind == Kind::Transfer && operand.has_whole_blocks;
  if (end >= allocation->size_bytes + (may_round_up ? kBlockBytes : 1)) {
    std::string message = concat(plan.form.name, ' ', verb_of(operand.use), " up to byte ", end,
                                 " of an allocation of GM that has ", allocation->size_bytes);
    if (std::cmp_greater(end, allocation->pages.size_bytes())) fail(ErrorKind::Rule, message);
    const bool is_past_room = end > round_up(allocation->size_bytes, kBlockBytes) + kBlockBytes;
    report("outside-allocation", site, std::move(message), is_past_room && writes(operand.use));
  }
  if (end > allocation->size_bytes) laid_out_.set_size(allocation->storage, end);
  if (plan.form.kind == Kind::Scalar && !writes(operand.use) && allocation->lacks_values) {
    fail(ErrorKind::Values, "this reads a value that a kernel wrote, but values are turned off");
  }
  allocation->is_read |= operand.use != Use::Write;
  allocation->is_written |= writes(operand.use);
  allocation->lacks_values |=
      writes(operand.use) && plan.form.kind != Kind::Scalar && !runtime_.computes_values;
  return allocation->storage;
}

OperandRef Instructions::locate(const Plan& plan, const PlacedOperand& operand,
                                const abi::View& view, SiteId site) {
  if (operand.is_immediate) return {buffer(Memory::SCALAR).storage, 0};
  const auto memory = static_cast<Memory>(view.memory);
  std::int64_t offset_bytes = 0;
  StorageId storage = 0;
  if (memory == Memory::GM) {
    storage = locate_in_gm(plan, operand, view, site, offset_bytes);
  } else {
    offset_bytes = view.address - runtime_.core->memories[index_of(memory)];
    const std::int64_t end = offset_bytes + operand.end_byte;
    const std::int64_t capacity = runtime_.capacity_bytes[index_of(memory)];
    if (!view.address) fail(ErrorKind::Rule, plan.form.name, " gets a tensor that has no memory");
    if (offset_bytes + operand.first_byte < 0 || end > capacity) {
      fail(ErrorKind::Rule, plan.form.name, ' ', verb_of(operand.use), " bytes ",
           offset_bytes + operand.first_byte, " to ", end, " of ", memory, ", which has ",
           capacity);
    }
    if (view.buffer_end && view.address + operand.end_byte > view.buffer_end) {
      report("outside-buffer", site,
             concat(plan.form.name, ' ', verb_of(operand.use), ' ',
                    view.address + operand.end_byte - view.buffer_end,
                    " bytes past the end of its buffer in ", memory),
             false);
    }
    if (plan.form.kind == Kind::Scalar && !writes(operand.use) && !runtime_.computes_values)
      fail(ErrorKind::Values, "this reads a value of ", memory, ", but values are turned off");
    Buffer& whole = buffer(memory);
    whole.used_bytes = std::max(whole.used_bytes, end);
    storage = whole.storage;
  }
  if (offset_bytes * 8 % operand.element_bits != 0) {
    fail(ErrorKind::Rule, plan.form.name, ": an operand starts at byte ", offset_bytes, " of ",
         memory, ", which is inside an element of ", operand.element_bits / 8, " bytes");
  }
  return {storage, offset_bytes * 8 / operand.element_bits};
}

void Instructions::compute_values(Plan& plan, const abi::Call& call) {
  Inputs inputs;
  const std::array by_role{&inputs.x, &inputs.y, &inputs.extra, &inputs.out};
  for (const PlacedOperand& operand : plan.operands) {
    if (operand.use != Use::Write)
      *by_role[index_of(operand.role)] = operand.layout.read(view_of(call, operand.role).address);
  }
  plan.form.attributes.scalar = call.scalar;
  Array values = compute(plan.form, std::move(inputs)).values;
  const Layout& out = plan.operands.back().layout;
  if (values.size() != out.elements())
    fail(ErrorKind::Values, call.name, " made ", values.size(), " elements, not ", out.elements());
  if (call.lanes != 0) {
    const Array earlier = out.read(call.out.address);
    for (std::int64_t i = 0; i < values.size(); ++i) {
      const std::int64_t lane = i % call.lanes;
      if (((call.lane_mask[lane / 64] >> (lane % 64)) & 1U) == 0) values.copy_from(earlier, i, i);
    }
  }
  if (call.out.clears_padding) {
    const Layout whole(out.physical_type());
    if (whole.elements() != out.elements())
      whole.write(call.out.address, Array::zeros(values.dtype(), whole.elements()));
  }
  out.write(call.out.address, values);
}

void Instructions::run(const abi::Call& call, SiteId site) {
  const bool needs_values = runtime_.computes_values && call.part != abi::Part::TimeOnly;
  if (call.part == abi::Part::ValuesOnly && !needs_values) return;
  Plan& plan = plan_for(call);
  if (plan.form.is_empty) return;
  std::array<OperandRef, 4> refs;
  for (std::size_t i = 0; i < plan.operands.size(); ++i)
    refs[i] = locate(plan, plan.operands[i], view_of(call, plan.operands[i].role), site);
  if (plan.id != kNone)
    laid_out_.record(plan.id, site, std::span(refs).first(plan.operands.size()));
  if (needs_values && plan.form.kind != Kind::Scalar) compute_values(plan, call);
}

void Instructions::finish() {
  for (const Buffer& each : buffers_) {
    if (each.storage != kNone) laid_out_.set_size(each.storage, each.used_bytes);
  }
}

}  // namespace tilecast::ascendc
