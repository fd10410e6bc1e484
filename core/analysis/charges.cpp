// A mechanism's charge is what the cost functions return less once it is turned off. Mechanisms are
// turned off one after another, so the charges add up.
#include "core/analysis/charges.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "core/memory/gm_access.h"

namespace tilecast {
namespace {

// A line's instructions that have one cost.
struct Group {
  const Cost* cost = nullptr;
  InstructionId first = 0;
  std::int64_t count = 0;
  Cycles cycles = 0;
};

struct Groups {
  std::vector<Group> entries;
  std::unordered_map<const Cost*, std::size_t> places;
  std::size_t last = 0;

  Group& of(const Cost* cost, InstructionId id) {
    if (entries.empty() || entries[last].cost != cost) {
      last = places.try_emplace(cost, entries.size()).first->second;
      if (last == entries.size()) entries.push_back({.cost = cost, .first = id});
    }
    return entries[last];
  }
};

// Takes one instruction's cycles down, step by step, and books each step for its whole group.
class Ledger {
 public:
  Ledger(LineCharges& line, const Group& group, double cycles)
      : line_(&line), count_(static_cast<double>(group.count)), left_(cycles) {}

  void leave(double cycles, Charge charge) {
    cycles = std::clamp(cycles, 0.0, left_);
    line_->cycles[index_of(charge)] += count_ * (left_ - cycles);
    left_ = cycles;
  }
  void take(double cycles, Charge charge) { leave(left_ - cycles, charge); }
  [[nodiscard]] double left() const { return left_; }

 private:
  LineCharges* line_;
  double count_;
  double left_;
};

double total_bytes(const GmTotals& gm) {
  return gm.read_hit_bytes + gm.read_miss_bytes + gm.write_hit_bytes + gm.write_miss_bytes;
}

void make_contiguous(TensorType& type) {
  std::int64_t stride = 1;
  for (int axis = type.rank - 1; axis >= 0; --axis) {
    type.strides[axis] = stride;
    stride *= type.shape[axis];
  }
}

class Accountant {
 public:
  Accountant(const Program& program, const ChipSpec& chip)
      : program_(&program), chip_(&chip), ideal_(chip) {}

  void book(LineCharges& line, const std::vector<Group>& groups) {
    Cycles cycles = 0;
    Cycles longest = -1;
    for (const Group& group : groups) {
      const Form& form = program_->form_of(group.first);
      line.count += group.count;
      line.size_bytes += group.count * form.size_bytes;
      cycles += group.cycles;
      if (group.cycles > longest) {
        longest = group.cycles;
        line.form = program_->instructions[group.first].form;
      }
      ideal_.memory = chip_->memory;
      ideal_.vector = chip_->vector;
      if (group.cost->is_shared) {
        book_gm_transfer(line, group, form);
        continue;
      }
      Ledger ledger(line, group, static_cast<double>(group.cost->busy));
      if (form.kind == Kind::Transfer) book_private_transfer(ledger, form);
      if (form.kind == Kind::Compute && form.is_matmul()) book_matmul(ledger, form);
      if (form.kind == Kind::Compute && !form.is_matmul() && form.side != kCubeSide)
        book_vector_work(ledger, form, *group.cost);
      ledger.leave(0, Charge::Work);
    }
    line.cycles[index_of(Charge::SharedBandwidth)] = line.gm.contention_cycles;
    settle(line, static_cast<double>(cycles));
  }

 private:
  // What is left of the simulated time is latency. Misses were spread evenly over the line's
  // transfers, which is too much if its cheap ones missed most.
  static void settle(LineCharges& line, double cycles) {
    const double booked = std::accumulate(line.cycles.begin(), line.cycles.end(), 0.0);
    if (booked <= cycles) {
      line.cycles[index_of(Charge::Startup)] += cycles - booked;
      return;
    }
    for (double& charge : line.cycles) charge *= cycles / booked;
  }

  // NOLINTBEGIN(bugprone-unchecked-optional-access): the recorder refuses other paths
  PathSpec& fresh_path(const Form& form) {
    const Memory from = form.source().memory;
    const Memory to = form.target().memory;
    return *(ideal_.paths[index_of(from)][index_of(to)] = chip_->path(from, to));
  }
  // NOLINTEND(bugprone-unchecked-optional-access)

  void book_gm_transfer(LineCharges& line, const Group& group, Form form) {
    const GmAccess access(*program_, group.first);
    const std::int64_t address =
        (program_->region_of(*access.operand, access.ref).begin_bit / 8) | chip_->memory.line_bytes;
    std::int64_t alignment = address & -address;
    // L2 takes a plain write in without waiting for HBM.
    const bool waits_for_hbm = !access.is_write || form.attributes.is_atomic() ||
                               form.attributes.hit_ratio >= 0 ||
                               program_->storages[access.ref.storage].l2 == L2Policy::Bypass;
    double missed = waits_for_hbm ? (line.gm.read_miss_bytes + line.gm.write_miss_bytes) /
                                        std::max(total_bytes(line.gm), 1.0)
                                  : 0;
    PathSpec& path = fresh_path(form);
    const auto flow_cycles = [&] {
      const Traffic traffic = transfer_cost(ideal_, form, alignment).traffic;
      return traffic.hit_cycles + (missed * (traffic.miss_cycles - traffic.hit_cycles));
    };
    Ledger ledger(line, group, flow_cycles());

    for (PathRates* rates : {&path.plain, &path.converting})
      rates->unaligned_bytes_per_cycle = rates->unaligned_row_cycles = 0;
    ledger.leave(flow_cycles(), Charge::RaggedRows);
    form.converts_format = false;
    ledger.leave(flow_cycles(), Charge::Conversion);
    path.plain.row_cycles = path.plain.miss_row_cycles = 0;
    // A single row is no short row: its fixed cost is the transfer's.
    const bool has_rows = pattern_of(access.operand->type).runs() > 1;
    ledger.leave(flow_cycles(), has_rows ? Charge::ShortRows : Charge::Startup);
    alignment = ideal_.memory.line_bytes = ideal_.memory.sector_bytes = 1;
    ledger.leave(flow_cycles(), Charge::PartialLines);
    ideal_.memory.atomic_add_cost = 1;
    ledger.leave(flow_cycles(), Charge::Atomics);
    missed = 0;
    ledger.leave(flow_cycles(), Charge::L2Misses);
    ledger.leave(0, Charge::Work);
  }

  void book_private_transfer(Ledger& ledger, const Form& form) {
    PathSpec& path = fresh_path(form);
    path.plain.gap_cycles = path.converting.gap_cycles = 0;
    const auto cycles = [&] {
      return static_cast<double>(transfer_cost(ideal_, form, ideal_.memory.line_bytes).busy);
    };
    ledger.leave(cycles(), Charge::Startup);
    path.converting = path.plain;
    ledger.leave(cycles(), Charge::Conversion);
  }

  void book_matmul(Ledger& ledger, const Form& form) const {
    const CubeSpec& cube = chip_->cube;
    ledger.take(static_cast<double>(piece_count(*chip_, form) * cube.gap_cycles), Charge::Startup);
    const CubeRate& rate =
        form.attributes.hf32 ? cube.hf32 : cube.rates[index_of(form.source().dtype)];
    const auto filled = [](std::int64_t side, std::int64_t step) {
      return static_cast<double>(side) / static_cast<double>(round_up(side, step));
    };
    const auto& [m, k, n] = form.matmul;
    ledger.leave(
        ledger.left() * filled(m, kFractalRows) * filled(k, rate.k) * filled(n, kFractalRows),
        Charge::PartialFractals);
  }

  void book_vector_work(Ledger& ledger, Form form, const Cost& cost) {
    const auto cycles = [&] { return static_cast<double>(vector_cost(ideal_, form, {}).busy); };
    VectorRate& rate = ideal_.vector.rates[index_of(form.opcode->family)];
    ledger.take(static_cast<double>(piece_count(*chip_, form) - 1) * rate.fixed_cycles,
                Charge::Startup);
    ideal_.vector.bank_groups = 0;
    const double without_conflicts = cycles();
    const auto counted = static_cast<double>(cost.bank_group_stall + cost.bank_stall);
    ledger.leave(std::max(without_conflicts, ledger.left() - counted), Charge::BankConflicts);
    ledger.leave(without_conflicts, Charge::AssumedBankConflicts);
    rate.fixed_cycles = 0;
    ideal_.vector.least_cycles = 0;
    ledger.leave(cycles(), Charge::Startup);
    if (form.attributes.transposed) return;
    for (Operand& operand : form.operands) make_contiguous(operand.type);
    ledger.leave(cycles(), Charge::Strides);
    const std::int64_t room_bytes = repeat_count(*chip_, form) * chip_->vector.repeat_bytes;
    if (room_bytes == 0) return;
    ideal_.vector.repeat_bytes = 1;
    ledger.leave(ledger.left() * static_cast<double>(repeat_count(ideal_, form)) /
                     static_cast<double>(room_bytes),
                 Charge::PartialRepeats);
  }

  const Program* program_;
  const ChipSpec* chip_;
  ChipSpec ideal_;  // the chip, less the mechanisms that are already booked
};

}  // namespace

std::vector<LineCharges> charges_of(const Program& program, const ChipSpec& chip,
                                    const Schedule& schedule, const std::vector<Line>& lines) {
  std::vector<std::uint32_t> places(program.sites.size() * kPipeCount, kNone);
  for (std::uint32_t i = 0; i < lines.size(); ++i)
    places.at((lines[i].first * kPipeCount) + index_of(lines[i].second)) = i;

  CostTable costs(program, chip);
  std::vector<Groups> groups(lines.size());
  for (InstructionId id = 0, end = program.size(); id < end; ++id) {
    const Instruction& instruction = program.instructions[id];
    const std::uint32_t place =
        places[(instruction.site * kPipeCount) + index_of(pipe_of(instruction.lane))];
    if (place == kNone || !does_work(program.forms[instruction.form].kind)) continue;
    Group& group = groups[place].of(&costs.of(id), id);
    ++group.count;
    group.cycles += schedule.ends[id] - schedule.starts[id];
  }

  Accountant accountant(program, chip);
  std::vector<LineCharges> charges(lines.size());
  for (std::size_t i = 0; i < lines.size(); ++i) {
    charges[i].gm = schedule.gm_by_site[lines[i].first][index_of(lines[i].second)];
    accountant.book(charges[i], groups[i].entries);
  }
  return charges;
}

std::vector<Line> gm_lines(const Schedule& schedule) {
  std::vector<Line> lines;
  for (SiteId site = 0; site < schedule.gm_by_site.size(); ++site) {
    for (std::size_t pipe = 0; pipe < kPipeCount; ++pipe) {
      if (total_bytes(schedule.gm_by_site[site][pipe]) > 0)
        lines.emplace_back(site, static_cast<Pipe>(pipe));
    }
  }
  return lines;
}

}  // namespace tilecast
