#include "core/cost/costs.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tilecast {
namespace {

constexpr std::size_t kMaxVariants = 16;

Cost matmul_cost(const ChipSpec& chip, const Form& form) {
  const CubeSpec& cube = chip.cube;
  const CubeRate& rate =
      form.attributes.hf32 ? cube.hf32 : cube.rates[index_of(form.source().dtype)];
  const auto& [m, k, n] = form.matmul;
  const Cycles fractals =
      ceil_div(m, kFractalRows) * ceil_div(n, kFractalRows) * ceil_div(k, rate.k);
  return {.startup = cube.startup_cycles, .busy = (fractals * rate.cycles) + cube.gap_cycles};
}

// A read of GM also waits as long as a load does.
Cycles scalar_access_cycles(const ChipSpec& chip, const Form& form) {
  const bool reads_gm = form.operands.size() > 1 && form.source().memory == Memory::GM;
  const auto& load = chip.path(Memory::GM, Memory::UB);
  return chip.scalar.access_cycles +
         (reads_gm && load ? std::llround(load->plain.latency_cycles) : 0);
}

Cost fixed_cost(const ChipSpec& chip, const Form& form) {
  const Cycles crossing = chip.scalar.cross_core_cycles;
  switch (form.kind) {
    case Kind::Transfer: return transfer_cost(chip, form, chip.memory.line_bytes);
    case Kind::Compute:
      return form.is_matmul() ? matmul_cost(chip, form) : vector_cost(chip, form, {});
    case Kind::Custom: return {.busy = form.attributes.count};
    case Kind::Scalar:
      return {.busy =
                  form.operands.empty() ? form.attributes.count : scalar_access_cycles(chip, form)};
    case Kind::SetFlag: return {.busy = 1};
    case Kind::WaitFlag: return {.busy = 1};
    case Kind::SyncAll: return {.busy = crossing};
    case Kind::NextBlock: return {.busy = std::llround(chip.launch.next_block_us * chip.freq_mhz)};
    default: return {};
  }
}

Cycles later_gaps(const ChipSpec& chip, const Form& form) {
  const std::int64_t later = piece_count(chip, form) - 1;
  if (later == 0) return 0;
  if (form.is_matmul()) return later * chip.cube.gap_cycles;
  double gap = 0;
  if (form.kind == Kind::Compute) {
    gap = chip.vector.rates[index_of(form.opcode->family)].fixed_cycles;
  } else if (const auto& path = chip.path(form.source().memory, form.target().memory)) {
    gap = (form.converts_format ? path->converting : path->plain).gap_cycles;
  }
  return std::llround(static_cast<double>(later) * gap);
}

}  // namespace

Cycles issue_cycles(const ChipSpec& chip, const Form& form) {
  if (!chip.model.finite_issue || form.kind == Kind::Scalar) return 0;
  // The vector unit fetches a VecScope's instructions itself.
  if (chip.vector.registers && Pipe::RVECLD0 <= form.pipe && form.pipe <= Pipe::RVECST) return 0;
  if (!does_work(form.kind)) return chip.scalar.flag_issue_cycles;
  return chip.scalar.issue_cycles * piece_count(chip, form);
}

CostTable::CostTable(const Program& program, const ChipSpec& chip)
    : program_(&program), chip_(&chip), entries_(program.forms.size()) {
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Form& form = program.forms[i];
    if (form.is_empty) continue;
    entries_[i].cost = fixed_cost(chip, form);
    entries_[i].issue_cycles = issue_cycles(chip, form);
    entries_[i].later_gaps = later_gaps(chip, form);
    entries_[i].cost.busy += entries_[i].later_gaps;
    const bool uses_banks =
        form.kind == Kind::Compute && form.pipe == Pipe::V && chip.vector.bank_groups > 0;
    entries_[i].varies = entries_[i].cost.is_shared || uses_banks;
  }
}

BankLayout CostTable::bank_layout(InstructionId id) const {
  const Form& form = program_->form_of(id);
  const std::span<const OperandRef> refs = program_->refs_of(id);
  BankLayout layout;
  if (refs.size() > 2 && refs[0].storage == refs[1].storage && refs[0].offset == refs[1].offset) {
    layout.sources_collide = false;  // one read serves both
  }
  if (program_->given_addresses.empty()) return layout;

  std::array<std::int64_t, 4> addresses{};
  for (std::size_t i = 0; i < refs.size(); ++i) {
    const auto given = program_->given_addresses.find(refs[i].storage);
    if (given == program_->given_addresses.end()) return layout;
    addresses[i] =
        given->second + (std::int64_t{refs[i].offset} * bits_of(form.operands[i].type.dtype) / 8);
  }
  // A repeat covers consecutive bank groups, and all operands move on in step.
  const VectorSpec& vector = chip_->vector;
  const std::int64_t round_bytes = vector.bank_groups * kBlockBytes;
  const auto share_a_group = [&](std::int64_t a, std::int64_t b) {
    const std::int64_t distance = std::abs(a - b) % round_bytes;
    return a != b && std::min(distance, round_bytes - distance) < vector.repeat_bytes;
  };
  layout.is_given = true;
  layout.sources_collide = refs.size() > 2 && share_a_group(addresses[0], addresses[1]);
  const std::int64_t output = addresses[refs.size() - 1];
  for (std::size_t i = 0; i + 1 < refs.size(); ++i) {
    layout.output_collides |=
        share_a_group(addresses[i], output) &&
        addresses[i] / vector.bank_span_bytes == output / vector.bank_span_bytes;
  }
  return layout;
}

const Cost& CostTable::varying_cost(InstructionId id) {
  const Form& form = program_->form_of(id);
  Entry& entry = entries_[program_->instructions[id].form];
  const auto variant = [&](std::size_t index, auto compute) -> const Cost& {
    if (entry.variants.empty()) entry.variants.resize(kMaxVariants);
    std::optional<Cost>& cost = entry.variants[index];
    if (!cost) {
      cost = compute();
      cost->busy += entry.later_gaps;
    }
    return *cost;
  };
  if (form.kind == Kind::Transfer) {
    const std::size_t side = form.source().memory == Memory::GM ? 0 : form.operands.size() - 1;
    const Region region = program_->region_of(form.operands[side], program_->refs_of(id)[side]);
    const std::int64_t line_bytes = chip_->memory.line_bytes;
    const int power =
        std::countr_zero(static_cast<std::uint64_t>((region.begin_bit / 8) | line_bytes));
    if (std::int64_t{1} << power == line_bytes) return entry.cost;
    return variant(power, [&] { return transfer_cost(*chip_, form, std::int64_t{1} << power); });
  }
  const BankLayout layout = bank_layout(id);
  if (!layout.is_given && layout.sources_collide) return entry.cost;
  return variant((layout.is_given ? 4 : 0) + (layout.sources_collide ? 2 : 0) +
                     (layout.output_collides ? 1 : 0),
                 [&] { return vector_cost(*chip_, form, layout); });
}

}  // namespace tilecast
