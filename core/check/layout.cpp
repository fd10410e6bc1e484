#include "core/check/layout.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "core/check/layout_faults.h"
#include "core/check/ragged_loads.h"
#include "core/link/real_bytes.h"
#include "core/link/rows.h"

namespace tilecast {
namespace {

std::string_view kind_of(Fault fault) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"misaligned", "element-stride", "fractal-cut", "shifted-overlap", "in-place",
       "unaligned-copy", "compare-count", "dtype", "unsupported", "ambiguous-broadcast"});
  return kNames[index_of(fault)];
}

// All that follows from a form alone.
struct Plan final : FaultSink {
  struct Entry {
    Fault fault;
    bool is_certain;
    Complaint complaint;
  };
  struct OperandPlan {
    PlaceRule rule;
    bool minds_overlap = false;
  };

  void add(Fault fault, bool is_certain, const std::function<Complaint()>& words) override {
    faults.push_back({fault, is_certain, words()});
  }

  std::vector<Entry> faults;
  std::vector<OperandPlan> operands;
  std::optional<RowRule> rows;
  bool stores_whole_blocks = false;  // the chip rounds up each row of this store
};

// What the pass reads for every instruction.
struct Glance {
  std::uint8_t placed_operands = 0;  // bit mask of those whose start matters
  bool needs_closer_look = false;    // even if they all start at 0
};

class LayoutChecker final : public FaultSink {
 public:
  LayoutChecker(const Program& program, const ChipSpec& chip, const Padding& padding)
      : program_(program),
        chip_(chip),
        padding_(padding),
        plans_(program.forms.size()),
        glances_(program.forms.size()),
        reported_(program.sites.size()) {
    for (std::size_t i = 0; i < plans_.size(); ++i) plan(program.forms[i], plans_[i], glances_[i]);
  }

  Findings run(const Options& options) {
    for (InstructionId id = 0; id < program_.size(); ++id) {
      options.poll();
      const Instruction& instruction = program_.instructions[id];
      const Glance glance = glances_[instruction.form];
      bool is_suspect = glance.needs_closer_look;
      std::size_t ref = instruction.first_operand;
      for (unsigned left = glance.placed_operands; left != 0; left >>= 1U, ++ref) {
        is_suspect |= (left & 1U) != 0 && program_.operand_refs[ref].offset != 0;
      }
      if (is_suspect) check(id);
    }
    for (const InstructionId id : find_harmful_ragged_loads(program_, *chip_.layout_rules, options))
      report_ragged_load(id);
    return std::move(findings_);
  }

  void add(Fault fault, bool is_certain, const std::function<Complaint()>& words) override {
    const std::uint32_t bit = 1U << ((2 * index_of(fault)) + (is_certain ? 1 : 0));
    if ((reported_[site_] & bit) != 0) return;
    reported_[site_] |= bit;
    // One line may hold several calls. A certain fault replaces a doubtful one.
    const Site& site = program_.sites[site_];
    const auto [entry, is_new] =
        by_line_.try_emplace({site.file, site.line, fault}, findings_.size());
    if (is_new) findings_.emplace_back();
    Finding& finding = findings_[entry->second];
    if (!is_new && (finding.error || !is_certain)) return;
    Complaint complaint = words();
    finding.kind = kind_of(fault);
    finding.site = site;
    finding.problem = std::move(complaint.problem);
    finding.mend = std::move(complaint.mend);
    if (is_certain) finding.error = ErrorKind::Rule;
  }

 private:
  void plan(const Form& form, Plan& plan, Glance& glance) const {
    if (form.is_empty || (form.kind != Kind::Transfer && form.kind != Kind::Compute)) return;
    check_form(program_, chip_, form, plan);
    plan.stores_whole_blocks = !chip_.layout_rules->has_unaligned_copy && form.touches_gm() &&
                               form.source().memory == Memory::UB;
    if (!padding_.empty()) plan.rows.emplace(program_, *chip_.layout_rules, form);
    const bool may_overrun = plan.stores_whole_blocks && form.size_bytes % kBlockBytes != 0;
    glance.needs_closer_look =
        !plan.faults.empty() || may_overrun || !program_.given_addresses.empty();
    for (const Operand& operand : form.operands) {
      PlaceRule rule = place_rule(chip_, form, operand);
      if (form.is_laid_out && rule.layout == PlaceRule::Layout::Fractals)
        rule = {.layout = PlaceRule::Layout::Linear, .align_bits = rule.align_bits};
      const bool minds = minds_overlap(form, operand);
      if (rule.layout != PlaceRule::Layout::Free || minds)
        glance.placed_operands |= static_cast<std::uint8_t>(1U << plan.operands.size());
      // An input like the output either is the output or starts elsewhere.
      const bool is_like_output = is_elementwise(form) &&
                                  operand.type.strides == form.target().strides &&
                                  bits_of(operand.type.dtype) == bits_of(form.target().dtype);
      glance.needs_closer_look |= rule.has_odd_strides || (minds && !is_like_output) ||
                                  (rule.layout == PlaceRule::Layout::Linear && !padding_.empty());
      plan.operands.push_back({rule, minds});
    }
  }

  // Negative if the script gave none.
  [[nodiscard]] std::int64_t address_of(StorageId storage) const {
    if (program_.given_addresses.empty()) return -1;
    const auto given = program_.given_addresses.find(storage);
    return given == program_.given_addresses.end() ? -1 : given->second;
  }

  void check(InstructionId id) {
    const Instruction& instruction = program_.instructions[id];
    const Form& form = program_.forms[instruction.form];
    const Plan& plan = plans_[instruction.form];
    const std::span<const OperandRef> refs = program_.refs_of(id);
    site_ = instruction.site;
    for (const Plan::Entry& entry : plan.faults) {
      add(entry.fault, entry.is_certain, [&] { return entry.complaint; });
    }
    if (plan.stores_whole_blocks) check_store(id);
    for (std::size_t i = 0; i < refs.size(); ++i) {
      const auto& [rule, minds] = plan.operands[i];
      if (minds) check_against_output(id, i);
      if (rule.layout == PlaceRule::Layout::Free) continue;
      const std::int64_t address = std::max<std::int64_t>(address_of(refs[i].storage), 0);
      const std::int64_t row_bits = padding_.row_bits_of(instruction.first_operand + i);
      if (refs[i].offset == 0 && address == 0 && row_bits == 0 && !rule.has_odd_strides) continue;
      const TensorType& whole = program_.types[program_.storages[refs[i].storage].type].type;
      check_place(form, rule, {form.operands[i], refs[i].offset, address, row_bits, whole}, *this);
    }
    if (plan.rows) check_rows(id, *plan.rows);
  }

  [[nodiscard]] std::int64_t row_bits_of(InstructionId id, std::size_t operand) const {
    return padding_.row_bits_of(program_.instructions[id].first_operand + operand);
  }

  // Padding has met every need that it could.
  void check_rows(InstructionId id, const RowRule& rule) {
    ByOperand padded{};
    for (std::size_t i = 0; i < kMostOperands; ++i) {
      if (rule.binds(i)) padded[i] = row_bits_of(id, i);
    }
    const ByOperand needed = rule.needed_row_bits(padded);
    for (std::size_t i = 0; i < kMostOperands; ++i) {
      if (are_rows_padded(needed[i], padded[i])) continue;
      const Form& form = program_.form_of(id);
      const StorageId storage = program_.refs_of(id)[i].storage;
      const TensorType& whole = program_.types[program_.storages[storage].type].type;
      // Tiles that share a flat buffer may each have rows of their own, which we do not follow.
      const bool shares_buffer =
          whole.rank == 1 && form.operands[i].type.size_bytes() < whole.size_bytes();
      if (shares_buffer && padding_.bytes_of(storage) != 0) continue;
      report_dense_rows(chip_, form, form.operands[i], needed[i], !shares_buffer, *this);
    }
  }

  void check_against_output(InstructionId id, std::size_t operand) {
    const Form& form = program_.form_of(id);
    const std::span<const OperandRef> refs = program_.refs_of(id);
    const OperandRef& in = refs[operand];
    const OperandRef& out = refs.back();
    if (is_register(program_.storages[in.storage].memory) && form.is_laid_out) return;
    Region read = program_.region_of(form.operands[operand], in);
    Region written = program_.region_of(form.operands.back(), out);
    if (in.storage != out.storage) {
      const std::int64_t from = address_of(in.storage);
      const std::int64_t to = address_of(out.storage);
      if (from < 0 || to < 0) return;
      read = real_bytes_.of_padded(read, row_bits_of(id, operand));
      written = real_bytes_.of_padded(written, row_bits_of(id, refs.size() - 1));
      written.begin_bit += (to - from) * 8;
    }
    check_overlap(chip_, form, form.operands[operand], read, written, *this);
  }

  void check_store(InstructionId id) {
    const Form& form = program_.form_of(id);
    const Pattern& source = program_.types[form.operands.front().type_id].pattern;
    const std::int64_t row_bits = row_bits_of(id, 0);
    if (row_bits != 0 && source.run_bits > row_bits) {
      report_ragged_copy(chip_, row_bits, source.element_bits, *this);
    } else if (form.size_bytes % kBlockBytes != 0) {
      check_overrun(form, program_.refs_of(id).back());
    }
  }

  void report_ragged_load(InstructionId id) {
    site_ = program_.instructions[id].site;
    add(Fault::UnalignedCopy, false, [&] {
      return Complaint{
          concat("load: this loads ", program_.form_of(id).size_bytes, " B, but ", chip_.name,
                 " copies only whole blocks of ", kBlockBytes,
                 " B, so it also overwrites what follows in UB, which is read later"),
          concat("Load a multiple of ", kBlockBytes, " B, or write what follows after this load")};
    });
  }

  // Past the end of a tensor lies the allocator's own padding, so a last tile is safe.
  void check_overrun(const Form& form, const OperandRef& out) {
    const TypeInfo& whole = program_.types[program_.storages[out.storage].type];
    const Region written = program_.region_of(form.operands.back(), out);
    if (ceil_div(written.end_bit(), 8) >= whole.footprint_bytes) return;
    add(Fault::UnalignedCopy, false, [&] {
      return Complaint{concat("load: this stores ", form.size_bytes, " B, but ", chip_.name,
                              " copies only whole blocks of ", kBlockBytes,
                              " B, so it also overwrites what follows in GM"),
                       concat("Store a multiple of ", kBlockBytes,
                              " B, or move the last block back so that it ends with the data")};
    });
  }

  const Program& program_;
  const ChipSpec& chip_;
  const Padding& padding_;
  std::vector<Plan> plans_;
  std::vector<Glance> glances_;
  std::vector<std::uint32_t> reported_;  // by site: two bits for each Fault
  std::map<std::tuple<std::string, int, Fault>, std::size_t> by_line_;
  RealBytes real_bytes_;
  SiteId site_ = 0;
  Findings findings_;
};

}  // namespace

Findings check_layout(const Program& program, const ChipSpec& chip, const Padding& padding,
                      const Options& options) {
  if (!chip.layout_rules) return {};
  return LayoutChecker(program, chip, padding).run(options);
}

}  // namespace tilecast
