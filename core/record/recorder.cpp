// Recording of instructions that have operands: forms, storages and operand records.
#include "core/record/recorder.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/chip/chip_rules.h"
#include "isa/bit_cast.h"
#include "isa/error.h"
#include "isa/transfers.h"

namespace tilecast {
namespace {

constexpr std::size_t kFormsAlwaysAllowed = 100'000;
constexpr InstructionId kLongProgram = 1U << 14U;
constexpr std::size_t kRoomForLongProgram = std::size_t{1} << 20U;
constexpr std::int64_t kMaxCustomCycles = 1'000'000'000'000;

Serial next_serial() {
  static std::atomic<Serial> last{0};
  return ++last;
}

// Unique without a shared counter: a recorder's serial, then a storage id.
std::uint64_t make_uid(Serial serial, StorageId storage) { return (serial << 32U) | storage; }

// Tensors made in blocks 2^20 apart could clash here; one block never holds both.
std::uint64_t binding_key(const Tensor& owner, CoreId core) {
  return (owner.uid * kMaxCores) + core;
}

// Inlined, unlike the memcmp behind ==.
template <typename Value>
bool same_words(const Value& a, const Value& b) {
  std::uint64_t difference = 0;
  static_assert(sizeof(Value) % sizeof difference == 0);
  for (std::size_t at = 0; at < sizeof(Value); at += sizeof difference) {
    std::array<std::uint64_t, 2> words{};
    std::memcpy(words.data(), reinterpret_cast<const char*>(&a) + at, sizeof difference);
    std::memcpy(&words[1], reinterpret_cast<const char*>(&b) + at, sizeof difference);
    difference |= words[0] ^ words[1];
  }
  return difference == 0;
}

const TensorType* type_of(const Tensor* tensor) { return tensor ? &tensor->type : nullptr; }

void check_operand_size(const TensorType* type) {
  if (!type || type->elements() <= kMaxOperandElements) return;
  fail(ErrorKind::Usage, *type, " has ", type->elements(), " elements, over the limit of ",
       kMaxOperandElements, " in one instruction; take a slice of it");
}

Side side_of(Memory memory) {
  return memory == Memory::UB || memory == Memory::VEC ? kVectorSide : kCubeSide;
}

// Writing a slice tells it, and the tensor that it was cut from, what they had left unset.
void fill_in(Tensor& tensor, const TensorType& written) {
  TensorType type = tensor.type;
  if (type.dtype == DType::Unset) type.dtype = written.dtype;
  if (type.format == Format::Unset) type.format = written.format;
  tensor.retype(type);
}

bool is_scalar_access(const Call& call) {
  return !call.opcode && (!call.x || call.x->type.memory == Memory::SCALAR ||
                          call.out->type.memory == Memory::SCALAR);
}

// Whether an mmad is scaled follows from the loads of its operands. A tensor that has had both
// kinds of load, or none yet, may be either.
void follow_mx_scales(const Call& call, const Form& form) {
  if (form.kind == Kind::Transfer)
    call.out->owner().loads_seen |= mx_scales_of(form) ? kScaledLoad : kPlainLoad;
  if (!form.is_matmul()) return;
  const std::uint8_t x = call.x->owner().loads_seen;
  const std::uint8_t y = call.y->owner().loads_seen;
  if (x != kScaledLoad && y != kScaledLoad && !is_fp4(form.source().dtype)) return;
  if (x == kPlainLoad || y == kPlainLoad) {
    fail(ErrorKind::Usage, "mmad: ", x == kPlainLoad ? "x" : "y",
         " was loaded without scales, but ",
         is_fp4(form.source().dtype) ? "FP4 always needs them" : "the other operand has them",
         "; load both from L1 with scale=");
  }
  if (form.matmul.k % kMxDepthStep != 0) {
    fail(ErrorKind::Usage, "mmad: K is ", form.matmul.k,
         ", but with scales it must be a multiple of ", kMxDepthStep);
  }
}

}  // namespace

Recorder::Recorder(std::shared_ptr<const ChipSpec> chip, std::uint32_t max_instructions)
    : chip_(std::move(chip)),
      max_instructions_(std::min(max_instructions, kMaxInstructions)),
      serial_(next_serial()) {
  types_.push_back(&program_.types.emplace_back());  // id 0 stands for an absent operand
}

TypeId Recorder::intern(const TensorType& type) {
  const std::uint64_t hash = hash_of(type);
  TypeId id = type_table_.find(hash, [&](TypeId known) { return types_[known]->type == type; });
  if (id == kNone) {
    id = static_cast<TypeId>(program_.types.size());
    program_.types.push_back({type, pattern_of(type), footprint_bytes(type)});
    types_.push_back(&program_.types.back());
    type_table_.add(hash, id);
  }
  return id;
}

TypeId Recorder::type_id_of(Tensor* tensor) {
  if (!tensor) return 0;
  if (tensor->type_serial != serial_) {
    tensor->type_id = intern(tensor->type);
    tensor->type_serial = serial_;
  }
  return tensor->type_id;
}

Form Recorder::build_form(const Call& call) const {
  const OperandTypes types{type_of(call.x), type_of(call.y), type_of(call.extra),
                           type_of(call.out)};
  for (const TensorType* type : {types.x, types.y, types.extra}) check_operand_size(type);
  Attributes attributes = call.attributes;
  attributes.into_view = call.out->is_view;
  Form form;
  if (is_scalar_access(call)) {
    form = scalar_access_form(types, attributes);
  } else if (!call.opcode) {
    attributes.hit_ratio = hit_ratio_;
    const Pipe pipe =
        chip_ ? pipe_for_path(*chip_, types.x->memory, types.out->memory) : Pipe::MTE2;
    form = transfer_form(types, attributes);
    form.pipe = pipe;
  } else if (call.opcode->kernel == Kernel::Matmul) {
    form = matmul_form(*call.opcode, types, attributes);
  } else {
    form = vector_form(*call.opcode, types, attributes);
  }
  check_operand_size(&form.target());
  if (!chip_) return form;
  check_on_chip(*chip_, form);
  const bool uses_cube_arithmetic =
      form.is_matmul() || (form.kind == Kind::Transfer && form.source().memory == Memory::L0C);
  if (uses_cube_arithmetic && chip_->cube.hf32_fraction_bits == 10)
    form.attributes.variant = k950Arithmetic;
  return form;
}

FormId Recorder::add_form(Form form) {
  // A form takes about ten times the memory of an instruction that repeats one.
  const std::size_t most_forms = std::max<std::size_t>(max_instructions_ / 10, kFormsAlwaysAllowed);
  if (program_.forms.size() >= most_forms) {
    fail(ErrorKind::Limit, "the script has recorded ", most_forms,
         " instructions that all differ in shape or scalar, which is the limit. If that is no "
         "runaway loop, raise "
         "it with Chip(..., max_instructions=N), to a tenth of N");
  }
  for (Operand& operand : form.operands) operand.type_id = intern(operand.type);
  form.result_id = intern(form.result);
  program_.forms.push_back(std::move(form));
  form_keys_.emplace_back();
  return static_cast<FormId>(program_.forms.size() - 1);
}

FormId Recorder::find_form(const Call& call) {
  // Built from whole words: reading back a struct that was filled in parts stalls the processor.
  const auto pair = [](std::uint64_t low, std::uint64_t high) { return low | (high << 32U); };
  const auto attributes = tilecast::bit_cast<std::array<std::uint64_t, 6>>(call.attributes);
  const FormKey key{pair(type_id_of(call.x), type_id_of(call.y)),
                    pair(type_id_of(call.extra), type_id_of(call.out)),
                    pair(call.out->is_view ? 1 : 0,
                         call.opcode ? 0 : tilecast::bit_cast<std::uint32_t>(hit_ratio_)),
                    tilecast::bit_cast<std::uintptr_t>(call.opcode),
                    attributes[0],
                    attributes[1],
                    attributes[2],
                    attributes[3],
                    attributes[4],
                    attributes[5]};
  std::uint64_t hash = 0;
  for (const std::uint64_t word : key) hash = std::rotl(hash, 9) + word;
  hash = mix_hash(mix_hash(0, hash), key[0]);
  FormId id =
      form_table_.find(hash, [&](FormId known) { return same_words(form_keys_[known], key); });
  if (id == kNone) {
    id = add_form(build_form(call));
    form_keys_[id] = key;
    form_table_.add(hash, id);
  }
  return id;
}

StorageId Recorder::add_storage(Tensor& owner) {
  const auto id = static_cast<StorageId>(program_.storages.size());
  const Memory memory = owner.type.memory;
  const bool holds_earlier_data = owner.written_in != 0 && owner.written_in != serial_;
  program_.storages.push_back({.type = type_id_of(&owner),
                               .site = owner.site_serial == serial_ ? owner.site : 0,
                               .core = core_,
                               .memory = memory,
                               .l2 = owner.l2,
                               .ready = owner.ready || holds_earlier_data});
  if (owner.address >= 0) program_.given_addresses[id] = owner.address;
  if (owner.tag != kNoTag) program_.initial_tags[id] = owner.tag;
  if (owner.queue != 0) {
    const auto [entry, is_new] =
        queue_index_.try_emplace({owner.queue, core_}, program_.queues.size());
    if (is_new) program_.queues.emplace_back();
    program_.queues[entry->second].push_back(id);
  }
  on_bound(owner, id);
  return id;
}

StorageId Recorder::find_storage(const Tensor& tensor) const {
  const Tensor& owner = tensor.owner();
  if (const auto copies = copies_.find(owner.uid); copies != copies_.end())
    return copies->second.back();
  return owner.first.serial == serial_ ? owner.first.storage : kNone;
}

// Buffers are private, so a core that fills a tensor gets its own copy. A core that only reads it,
// or that reaches into the other kind of core's buffer, shares the latest copy.
StorageId Recorder::bind(Tensor& owner, Use use) {
  const Memory memory = owner.type.memory;
  const CoreId core = memory == Memory::GM ? CoreId{0} : core_;
  if (owner.first.serial == 0) {
    owner.first = {.serial = serial_, .storage = add_storage(owner), .core = core};
    owner.uid = make_uid(serial_, owner.first.storage);
    return owner.first.storage;
  }
  const auto [entry, is_new] = bindings_.try_emplace(binding_key(owner, core), kNone);
  if (is_new) {
    StorageId storage = find_storage(owner);
    bool shares = false;
    if (storage != kNone) {
      Storage& latest = program_.storages[storage];
      const auto is_foreign = [&](CoreId user) {
        const Side kind = program_.cores[user].kind;
        return chip_->split_cores && memory != Memory::SCALAR && kind != kEitherSide &&
               kind != side_of(memory);
      };
      const bool awaits_writer = !latest.ready && !latest.is_written();
      shares = is_foreign(core) || is_foreign(latest.core) || awaits_writer ||
               (use == Use::Read && !latest.ready);
      if (shares && is_foreign(latest.core)) {
        latest.core = core;
      } else if (shares && !is_foreign(core) && latest.is_written() && chip_->model.finite_cores) {
        warn_once("other-cores-buffer", program_.instructions.back().site,
                  concat("this reads ", owner.type, ", which another core wrote at ",
                         program_.where(latest.last_write), ". Each core's ", memory,
                         " is its own, so no chip can do that: load it on this core, or pass it "
                         "through GM"));
      }
    }
    if (!shares) {
      storage = add_storage(owner);
      copies_[owner.uid].push_back(storage);
    }
    entry->second = storage;
  }
  owner.recent = {.serial = serial_, .storage = entry->second, .core = core};
  return entry->second;
}

StorageId Recorder::bound_storage(const Tensor& tensor) const {
  const Tensor& owner = tensor.owner();
  const CoreId core = tensor.type.memory == Memory::GM ? CoreId{0} : core_;
  if (owner.first.serial == serial_ && owner.first.core == core) return owner.first.storage;
  const auto known = bindings_.find(binding_key(owner, core));
  return owner.first.serial == 0 || known == bindings_.end() ? kNone : known->second;
}

StorageId Recorder::storage_for(Tensor& tensor, Use use) {
  Tensor& owner = tensor.owner();
  const CoreId core = tensor.type.memory == Memory::GM ? CoreId{0} : core_;
  if (owner.first.serial == serial_ && owner.first.core == core) return owner.first.storage;
  if (owner.recent.serial == serial_ && owner.recent.core == core) return owner.recent.storage;
  return bind(owner, use);
}

// The tensor's storage in another core's buffer, shared with no third one.
StorageId Recorder::own_copy(Tensor& owner, CoreId core) {
  const bool is_first = owner.first.serial == serial_ && owner.first.core == core;
  const auto known = bindings_.find(binding_key(owner, core));
  if (is_first || (owner.first.serial != 0 && known != bindings_.end())) {
    const StorageId id = is_first ? owner.first.storage : known->second;
    if (program_.storages[id].core == core) return id;
    fail(ErrorKind::Usage, "load: ", program_.cores[core].name, " already shares ", owner.type,
         " with another core, but split needs a copy on each; record this load before its readers, "
         "into a tensor of its own");
  }
  const CoreId here = std::exchange(core_, core);
  const bool is_new = owner.first.serial == 0;
  const StorageId id = is_new ? bind(owner, Use::Write) : add_storage(owner);
  core_ = here;
  if (!is_new) {
    copies_[owner.uid].push_back(id);
    bindings_[binding_key(owner, core)] = id;
  }
  return id;
}

// One tensor stands for the same place in the UBs of a cube core's two vector cores.
std::array<StorageId, 2> Recorder::storages_for_halves(Tensor& tensor) {
  if (!chip_->split_cores || chip_->vector_cores != 2 * chip_->cube_cores) {
    fail(ErrorKind::Usage, "load: split needs two vector cores for each cube core, but ",
         chip_->name, " has ", chip_->vector_cores, " for ", chip_->cube_cores);
  }
  if (program_.cores[core_].kind != kCubeSide) {
    fail(ErrorKind::Usage,
         "load: split writes to a cube core's two vector cores, so record it in "
         "Core(\"aic0\") or chip.blocks(n, \"aic\")");
  }
  const std::int64_t first = std::int64_t{2} * program_.cores[core_].number;
  return {own_copy(tensor.owner(), find_core(concat("aiv", first))),
          own_copy(tensor.owner(), find_core(concat("aiv", first + 1)))};
}

TypeId Recorder::whole_type_of(Tensor& tensor) {
  return type_id_of(tensor.whole ? tensor.whole : (tensor.is_view ? &tensor.owner() : &tensor));
}

void Recorder::widen(Storage& storage, TypeId type) const {
  if (type != storage.type && types_[type]->footprint_bytes > types_[storage.type]->footprint_bytes)
    storage.type = type;
}

void Recorder::note_write(Tensor& owner, StorageId id, InstructionId instruction) {
  Storage& storage = program_.storages[id];
  if (!storage.is_written() && storage.memory == Memory::GM) on_gm_written(owner, id);
  storage.last_write = instruction;
  owner.written_in = serial_;
}

void Recorder::add_operand(Tensor& tensor, StorageId id, Use use, Pipe pipe) {
  const InstructionId instruction = program_.size() - 1;
  Storage& storage = program_.storages[id];
  widen(storage, whole_type_of(tensor));
  if (storage.first_use == kNone) storage.first_use = instruction;
  storage.last_use = instruction;
  storage.pipes |= static_cast<std::uint16_t>(1U << index_of(pipe));
  storage.on_many_cores |= storage.core != core_;
  if (writes(use)) note_write(tensor.owner(), id, instruction);
  if (tensor.queue_turn != storage.queue_turn) check_queue_turn(tensor, storage, use);
  program_.operand_refs.push_back({.storage = id, .offset = tensor.offset});
}

// A Queue's buffer belongs to the newest tensor that has written it.
void Recorder::check_queue_turn(const Tensor& tensor, Storage& storage, Use use) {
  if (tensor.queue_turn > storage.queue_turn) {
    if (writes(use)) storage.queue_turn = tensor.queue_turn;
    return;
  }
  if (!chip_->sync_rules) return;
  const Site& site = program_.site_of(program_.size() - 1);
  const auto is_known = [&](const Finding& known) {
    return known.kind == "queue-depth" && known.site.line == site.line &&
           known.site.file == site.file;
  };
  if (std::ranges::any_of(program_.findings, is_known)) return;
  program_.findings.push_back(
      {"queue-depth", site,
       concat("this uses ", tensor.type, ", but its buffer in the Queue made at ",
              program_.site_text(storage.site),
              " has since been handed out and written again, so more tensors are live than the "
              "Queue's depth"),
       "Raise the depth, or use the tensor before asking for the next one", ErrorKind::Rule});
}

// Register loads and computations alternate between two lanes.
Pipe Recorder::next_pipe(const Form& form) {
  if (form.pipe != Pipe::RVECLD0 && form.pipe != Pipe::RVECEX0) return form.pipe;
  if (!in_vector_scope_) {
    fail(ErrorKind::Usage, form.name,
         " uses registers, so it must stand inside `with VecScope(name):`");
  }
  if (form.pipe == Pipe::RVECLD0) return register_loads_++ % 2 == 0 ? Pipe::RVECLD0 : Pipe::RVECLD1;
  return register_computations_++ % 2 == 0 ? Pipe::RVECEX0 : Pipe::RVECEX1;
}

void Recorder::claim_side(const Form& form, SiteId site) {
  CoreInfo& core = program_.cores[core_];
  check_core_runs(*chip_, core, form.side, form.name);
  const std::uint8_t before = core.sides_used;
  core.sides_used |= form.side;
  try {
    check_core_count(*chip_, program_.cores);
  } catch (const Error&) {
    core.sides_used = before;
    throw;
  }
  if (before != kEitherSide && chip_->split_cores && chip_->model.finite_cores) {
    warn_once("mixed-core", site,
              concat("one core does both cube and vector work, so they share one MTE2 and one "
                     "scalar unit here. On ",
                     chip_->name,
                     " they are separate cores: record them "
                     "in Core(\"aic0\") and Core(\"aiv0\")"));
  }
}

// Untouched pages cost nothing, whereas each doubling would copy and clear all so far.
void Recorder::make_room(std::size_t instructions) {
  if (program_.size() + instructions <= kLongProgram) return;
  program_.instructions.reserve(kRoomForLongProgram);
  program_.operand_refs.reserve(3 * kRoomForLongProgram);
  program_.storages.reserve(2 * kRoomForLongProgram);
}

void Recorder::begin_instruction(FormId form_id, SiteId site, Pipe pipe) {
  if (program_.size() >= max_instructions_) {
    fail(ErrorKind::Limit, "the script has recorded ", max_instructions_,
         " instructions, which is the limit. If that is no runaway loop, raise it with "
         "Chip(..., max_instructions=N)");
  }
  if (program_.size() == kLongProgram) make_room(1);
  const Form& form = program_.forms[form_id];
  CoreInfo& core = program_.cores[core_];
  if ((form.side & ~core.sides_used) != 0) claim_side(form, site);
  core.is_used = true;
  program_.instructions.push_back(
      {.form = form_id,
       .site = site,
       .first_operand = static_cast<std::uint32_t>(program_.operand_refs.size()),
       .lane = lane_of(core_, pipe)});
}

const Form& Recorder::record(const Call& call) {
  const FormId id = find_form(call);
  const Form& form = program_.forms[id];
  const bool records = chip_ && !form.is_empty;
  const Pipe pipe = records ? next_pipe(form) : form.pipe;
  Tensor& out = *call.out;
  const bool is_split = records && form.attributes.split != Split::None;
  std::array<StorageId, 2> halves{};
  if (records) {
    if (is_split) halves = storages_for_halves(out);
    if (call.x && is_narrow_float(call.x->type.dtype)) follow_mx_scales(call, form);
    begin_instruction(id, call.site, pipe);
    const std::array tensors{call.x, call.y, call.extra};
    for (const Operand& operand : form.operands) {
      if (operand.role != Role::Out)
        add_operand(*tensors[index_of(operand.role)], operand.use, pipe);
    }
    if (pipe == Pipe::RVECLD0 && !chip_->vector.has_registers && chip_->model.finite_cores) {
      warn_once(
          "assumed-registers", call.site,
          chip_->name + " has no vector registers, so the timing of VecScope work is assumed");
    }
  }
  // mmad adds into its output, so it leaves a known type alone.
  if (!out.is_view && out.type_id != form.result_id &&
      !(form.is_matmul() && out.type.is_complete())) {
    // Keep the declared size.
    if (records && !is_split && out.type.is_complete()) storage_for(out, Use::Write);
    if (form.is_matmul() && out.type.rank != 0) {
      TensorType type = form.result;
      type.copy_shape(out.type);
      out.type = type;
      out.type_id = intern(type);
    } else {
      out.type = form.result;
      out.type_id = form.result_id;
    }
  }
  if (out.is_view && !out.type.is_complete()) {
    fill_in(out, form.result);
    if (out.whole) fill_in(*out.whole, form.result);
    type_id_of(&out);
  }
  if (is_split) {
    for (const StorageId half : halves) add_operand(out, half, Use::Write, pipe);
  } else if (records) {
    add_operand(out, form.operands.back().use, pipe);
  }
  return form;
}

void Recorder::tag_last(std::int64_t set_value, std::int64_t expect_value) {
  program_.tags.push_back({program_.size() - 1, set_value, expect_value});
}

void Recorder::record_custom(const CustomCall& call) {
  if (call.cycles < 0 || call.cycles > kMaxCustomCycles || call.ops < 0 ||
      call.ops > kMaxCustomCycles) {
    fail(ErrorKind::Usage, call.name, ": time() gave ", call.cycles, " and size() gave ", call.ops,
         "; each must be from 0 to ", kMaxCustomCycles);
  }
  Form form;
  form.kind = Kind::Custom;
  form.name = call.name;
  form.ops = call.ops;
  form.attributes.count = call.cycles;
  const std::string prefix = program_.cores[core_].name + "-";
  form.pipe =
      parse_pipe(call.pipe.starts_with(prefix) ? call.pipe.substr(prefix.size()) : call.pipe);
  if (form.pipe == Pipe::V) form.side = kVectorSide;
  if (form.pipe == Pipe::M) form.side = kCubeSide;
  std::string key =
      concat(call.name.size(), ' ', call.name, form.pipe, ' ', call.ops, ' ', call.cycles);
  const auto add = [&](const std::vector<Tensor*>& tensors, Role role, Use use, const char* what) {
    for (Tensor* tensor : tensors) {
      require_complete(tensor->type, call.name, what);
      check_operand_size(&tensor->type);
      form.operands.push_back({.type = tensor->type, .role = role, .use = use});
      key += concat(' ', index_of(role), ':', type_id_of(tensor));
    }
  };
  add(call.inputs, Role::X, Use::Read, "an input");
  add(call.outputs, Role::Out, Use::Write, "an output, after infer_shape,");
  if (!chip_) return;
  check_on_chip(*chip_, form);

  const Pipe pipe = form.pipe;
  const auto [entry, is_new] = custom_forms_.try_emplace(key, 0);
  if (is_new) entry->second = add_form(std::move(form));
  begin_instruction(entry->second, call.site, pipe);
  for (Tensor* tensor : call.inputs) add_operand(*tensor, Use::Read, pipe);
  for (Tensor* tensor : call.outputs) add_operand(*tensor, Use::Write, pipe);
}

void Recorder::record_dump(Tensor& tensor, SiteId site) {
  require_complete(tensor.type, "dump_tensor", "the tensor");
  if (!chip_) return;
  program_.dumps.push_back({.position = program_.size(),
                            .core = core_,
                            .op = program_.op_count,
                            .site = site,
                            .type = type_id_of(&tensor),
                            .tensor = {storage_for(tensor, Use::Read), tensor.offset}});
}

void Recorder::set_ready(Tensor& tensor, bool ready) {
  Tensor& owner = tensor.owner();
  owner.ready = ready;
  if (!ready) owner.written_in = 0;
  if (owner.first.serial == serial_) program_.storages[owner.first.storage].ready = ready;
  if (const auto copies = copies_.find(owner.uid); copies != copies_.end()) {
    for (const StorageId copy : copies->second) program_.storages[copy].ready = ready;
  }
}

}  // namespace tilecast
