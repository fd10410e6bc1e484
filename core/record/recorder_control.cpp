// Recording of what has no operands: flags, barriers, cores, scopes and operator boundaries.
#include <algorithm>

#include "core/chip/chip_rules.h"
#include "core/chip/sync_rules.h"
#include "core/record/recorder.h"
#include "isa/error.h"

namespace tilecast {
namespace {

constexpr std::int64_t kMaxScalarCycles = 1'000'000'000'000;

std::string_view name_of(Kind kind) {
  switch (kind) {
    case Kind::Scalar: return "SCALAR";
    case Kind::SetFlag: return "SET_FLAG";
    case Kind::WaitFlag: return "WAIT_FLAG";
    case Kind::NextBlock: return "NEXT_BLOCK";
    case Kind::SyncAll: return "SYNC_ALL";
    default: return "PIPE_BARRIER";
  }
}

}  // namespace

FormId Recorder::control_form(Kind kind, Pipe pipe, std::int64_t count, FlagRoute route) {
  const auto code_of = [](Kind k, Pipe p, const FlagRoute& r) {
    return index_of(k) | (index_of(p) << 8U) | (index_of(r.source) << 16U) |
           (index_of(r.target) << 24U) | (std::uint64_t{r.crosses_cores} << 32U) |
           (std::uint64_t{r.peer_core} << 40U) | (static_cast<std::uint64_t>(r.mode + 1) << 56U);
  };
  const std::uint64_t code = code_of(kind, pipe, route);
  const std::uint64_t hash = mix_hash(mix_hash(0, code), static_cast<std::uint64_t>(count));
  FormId id = control_table_.find(hash, [&](FormId known) {
    const Form& form = program_.forms[known];
    return form.attributes.count == count && code_of(form.kind, form.pipe, form.route) == code;
  });
  if (id == kNone) {
    Form form;
    form.kind = kind;
    form.pipe = pipe;
    form.route = route;
    form.attributes.count = count;
    form.name = concat(route.mode >= 0 ? "CROSS_CORE_" : "", name_of(kind));
    id = add_form(std::move(form));
    control_table_.add(hash, id);
  }
  return id;
}

Recorder::FlagEnd Recorder::parse_flag_end(std::string_view text, Pipe meaning_of_vec) {
  static const std::array<std::string_view, 7> kPlain{
      "PIPE-S", "PIPE-MTE2", "PIPE-MTE1", "PIPE-M", "PIPE-FIX", "PIPE-V", "PIPE-MTE3"};
  FlagEnd end{};
  const std::size_t cut = text.find('_');
  if (cut != std::string_view::npos && upper_case(text.substr(0, cut)) != "PIPE") {
    end.core = chip_ ? find_core(text.substr(0, cut)) : CoreId{0};
    text.remove_prefix(cut + 1);
  }
  if (const auto* plain = std::ranges::find(kPlain, text); plain != kPlain.end()) {
    end.pipe = text == kPlain.back() ? Pipe::MTE3 : static_cast<Pipe>(plain - kPlain.begin());
    return end;
  }
  const std::string name = upper_case(text);
  if (name == "PIPE-VEC" || name == "PIPE_VEC" || name == "VEC" || name == "RVECLNQ") {
    end.pipe = meaning_of_vec;
  } else {
    end.pipe = parse_pipe(text);
  }
  return end;
}

void Recorder::record_flag(const FlagCall& call) {
  const bool is_set = call.kind == Kind::SetFlag;
  const std::string_view name = is_set ? "set_flag" : "wait_flag";
  if (call.event_id < 0 || call.event_id > kMaxEventId) {
    fail(ErrorKind::Usage, name, ": event_id is ", call.event_id, " but must be from 0 to ",
         kMaxEventId);
  }
  const FlagEnd source = parse_flag_end(call.source, Pipe::RVECST);
  const FlagEnd target = parse_flag_end(call.target, Pipe::RVECLD0);
  if (source.core.has_value() != target.core.has_value()) {
    fail(ErrorKind::Usage, name, ": '", call.source, "' and '", call.target,
         "' must both have a core's prefix, as in aic0_PIPE-FIX, or neither");
  }
  if (!chip_) return;

  const CoreId here = (is_set ? source : target).core.value_or(core_);
  const CoreId peer = (is_set ? target : source).core.value_or(core_);
  if (here != core_ && core_ != 0) {
    fail(ErrorKind::Usage, name, ": it runs on '", is_set ? call.source : call.target,
         "' but stands in Core(\"", program_.cores[core_].name, "\"); move it into Core(\"",
         program_.cores[here].name, "\"), or correct the prefix");
  }
  FlagRoute route{.source = source.pipe, .target = target.pipe};
  Pipe pipe = is_set ? source.pipe : target.pipe;
  if (peer != here) {
    route.crosses_cores = true;
    route.peer_core = peer;
    if (!is_set && chip_->model.finite_issue && chip_->scalar.cross_core_wait_holds_issue)
      pipe = Pipe::S;
  }
  const FormId form = control_form(call.kind, pipe, call.event_id, route);
  begin_instruction(form, call.site, pipe);
  if (here != core_) {  // outside any Core, the prefix says where the flag runs
    program_.instructions.back().lane = lane_of(here, pipe);
    program_.cores[here].is_used = true;
  }
}

void Recorder::record_group_flag(Kind kind, std::int64_t mode, std::string_view pipe_name,
                                 std::int64_t flag_id, SiteId site) {
  const bool is_set = kind == Kind::SetFlag;
  const std::string_view name = is_set ? "cross_core_set_flag" : "cross_core_wait_flag";
  if (mode != kCubeAndOneVector && (mode < kAllOfAKind || mode > kCubeAndVectors))
    fail(ErrorKind::Usage, name, ": mode is ", mode, " but must be 0, 1, 2 or 4");
  if (flag_id < 0 || flag_id > kMaxEventId)
    fail(ErrorKind::Usage, name, ": flag_id is ", flag_id, " but must be from 0 to 15");
  const FlagEnd end = parse_flag_end(pipe_name, is_set ? Pipe::RVECST : Pipe::RVECLD0);
  if (end.core) {
    fail(ErrorKind::Usage, name, ": the pipe '", pipe_name,
         "' must have no core's prefix; the mode says which cores take part");
  }
  if (!chip_) return;

  if (chip_->sync_rules && !chip_->sync_rules->has_mode(mode)) {
    const bool has_none = chip_->sync_rules->cross_core_modes.empty();
    fail(ErrorKind::Rule, name, ": ", chip_->name,
         has_none ? " has no cross-core flags; use sync_all()"
                  : concat(" has no mode ", mode, "; use mode 2 with both vector cores"));
  }
  const CoreInfo& core = program_.cores[core_];
  if (core.number < 0) {
    fail(ErrorKind::Usage, name,
         " must stand in a core with a kind and a number: use Core(\"aic0\"), Core(\"aiv0\") or "
         "chip.blocks");
  }
  if (is_set && mode == kVectorPair && core.kind == kCubeSide) {
    fail(ErrorKind::Rule, name, ": mode 1 joins two vector cores, but ", core.name,
         " is a cube core; use mode 2");
  }
  const Pipe pipe = !is_set && chip_->scalar.cross_core_wait_holds_issue ? Pipe::S : end.pipe;
  const FlagRoute route{.source = pipe,
                        .target = pipe,
                        .crosses_cores = true,
                        .mode = static_cast<std::int8_t>(mode)};
  begin_instruction(control_form(kind, pipe, flag_id, route), site, pipe);
}

void Recorder::record_barrier(std::string_view pipe_name, SiteId site) {
  const std::string name = upper_case(pipe_name);
  const bool is_all = name == "ALL" || name == "PIPE-ALL" || name == "PIPE_ALL";
  const Pipe pipe = is_all ? Pipe::S : parse_pipe(pipe_name);
  if (!is_all && pipe == Pipe::S) {
    fail(ErrorKind::Usage,
         "pipe_barrier: the scalar pipe has no barrier; name another, or \"PIPE-ALL\"");
  }
  if (chip_)
    begin_instruction(control_form(is_all ? Kind::CoreBarrier : Kind::PipeBarrier, pipe, 0), site,
                      pipe);
}

void Recorder::record_scalar(std::int64_t cycles, SiteId site) {
  if (cycles < 0 || cycles > kMaxScalarCycles) {
    fail(ErrorKind::Usage, "scalar: cycles is ", cycles, " but must be from 0 to ",
         kMaxScalarCycles);
  }
  if (chip_ && cycles > 0)
    begin_instruction(control_form(Kind::Scalar, Pipe::S, cycles), site, Pipe::S);
}

void Recorder::record_sync_all(SiteId site) {
  if (!chip_) return;
  if (core_ == 0) {
    end_phase();
  } else {
    begin_instruction(control_form(Kind::SyncAll, Pipe::S, 0), site, Pipe::S);
  }
}

void Recorder::record_next_block(SiteId site) {
  begin_instruction(control_form(Kind::NextBlock, Pipe::S, 0), site, Pipe::S);
}

SiteId Recorder::add_site(Site site) {
  program_.sites.push_back(std::move(site));
  return static_cast<SiteId>(program_.sites.size() - 1);
}

CoreId Recorder::find_core(std::string_view name) {
  if (const auto known = cores_by_name_.find(name); known != cores_by_name_.end())
    return known->second;
  CoreInfo core = core_named(*chip_, name);
  auto& cores = program_.cores;
  const auto id = static_cast<CoreId>(
      std::ranges::find_if(cores,
                           [&](const CoreInfo& other) { return same_core(*chip_, core, other); }) -
      cores.begin());
  if (id == cores.size()) {
    if (id == kMaxCores)
      fail(ErrorKind::Limit, "Core: a block can name at most ", kMaxCores - 1, " cores");
    cores.push_back(std::move(core));
  }
  cores_by_name_.emplace(name, id);
  return id;
}

void Recorder::begin_vector_scope(std::string name) {
  if (in_vector_scope_)
    fail(ErrorKind::Usage, "VecScope: scopes do not nest; close the open one first");
  in_vector_scope_ = true;
  register_loads_ = register_computations_ = 0;
  program_.vector_scopes.push_back({std::move(name), program_.size(), program_.size()});
}

void Recorder::end_vector_scope() {
  if (in_vector_scope_) program_.vector_scopes.back().end = program_.size();
  in_vector_scope_ = false;
}

void Recorder::end_phase() {
  if (program_.size() == phase_begin_) return;
  program_.phases.push_back(
      {.begin = phase_begin_, .end = program_.size(), .op = program_.op_count});
  phase_begin_ = program_.size();
}

std::uint32_t Recorder::end_op(bool keep_empty) {
  if (program_.size() != op_begin_) {
    end_phase();
  } else if (keep_empty) {
    program_.phases.push_back({.begin = op_begin_, .end = op_begin_, .op = program_.op_count});
  } else {
    return program_.op_count;
  }
  op_begin_ = program_.size();
  return ++program_.op_count;
}

void Recorder::finish() {
  end_vector_scope();
  end_op(program_.op_count == 0);
  is_finished_ = true;
}

void Recorder::warn_once(std::string_view kind, SiteId site, std::string message) {
  Findings& findings = program_.findings;
  if (std::ranges::find(findings, kind, &Finding::kind) != findings.end()) return;
  findings.push_back({std::string(kind), program_.sites[site], std::move(message)});
}

}  // namespace tilecast
