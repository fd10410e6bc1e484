#include "core/record/stretch.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

namespace tilecast {
namespace {

constexpr std::int64_t kWidestElementBits = 64;

std::int64_t offset_bits(const Tensor& tensor) {
  return tensor.offset == 0 ? 0 : tensor.offset * bits_of(tensor.type.dtype);
}

// Records that point at instructions or storages, and that a stretch does not copy.
std::size_t count_other_records(const Program& program) {
  return program.phases.size() + program.op_count + program.tags.size() + program.dumps.size() +
         program.vector_scopes.size() + program.given_addresses.size() +
         program.initial_tags.size();
}

bool can_be_copied(const Form& form) {
  const bool names_a_core = form.route.crosses_cores && form.route.mode < 0;
  return form.kind != Kind::Custom && !names_a_core && form.attributes.split == Split::None;
}

}  // namespace

void Stretch::describe(Recorder& recorder, StretchTensors tensors, std::vector<std::int64_t>& key) {
  key.push_back(recorder.program_.cores[recorder.core_].kind);
  key.push_back(tilecast::bit_cast<std::uint32_t>(recorder.hit_ratio_));
  key.push_back(static_cast<std::int64_t>(recorder.in_vector_scope_));
  // Outside any core, sync_all leaves no record in an empty phase.
  key.push_back(static_cast<std::int64_t>(recorder.core_ == 0) +
                static_cast<std::int64_t>(recorder.core_ == 0 &&
                                          recorder.program_.size() == recorder.phase_begin_));
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    Tensor& tensor = *tensors[index];
    const Tensor* owner = &tensor.owner();
    key.push_back((std::int64_t{recorder.type_id_of(&tensor)} << 1U) +
                  static_cast<std::int64_t>(tensor.is_view));
    if (owner == &tensor && tensor.queue != 0) continue;  // a buffer is the first of its storage
    key.push_back(recorder.whole_type_of(tensor));
    key.push_back(offset_bits(tensor) % kWidestElementBits);
    key.push_back(owner->queue_turn - tensor.queue_turn);
    // Views of one storage move together, so their distance must stay.
    std::size_t first = 0;
    while (&tensors[first]->owner() != owner) ++first;
    key.push_back(static_cast<std::int64_t>(first));
    key.push_back(offset_bits(tensor) - offset_bits(*tensors[first]));
  }
}

Stretch::Capture::Capture(Recorder& recorder, StretchTensors tensors)
    : recorder_(recorder),
      tensors_(tensors),
      begin_(recorder.program_.size()),
      first_storage_(static_cast<StorageId>(recorder.program_.storages.size())),
      first_queue_(recorder.program_.queues.size()),
      other_records_(count_other_records(recorder.program_)) {
  for (Tensor* tensor : tensors) {
    Before& before = before_.emplace_back(Before{.type = tensor->type,
                                                 .turns = tensor->owner().queue_turn,
                                                 .storage = recorder.bound_storage(*tensor)});
    if (before.storage == kNone) continue;
    Storage& storage = recorder.program_.storages[before.storage];
    before.written_turn = storage.queue_turn;
    // Cleared, so that it shows what this call alone needs.
    before.largest = std::exchange(storage.type, 0);
  }
}

Stretch::Capture::~Capture() {
  for (const Before& before : before_) {
    if (before.storage < recorder_.program_.storages.size())
      recorder_.widen(recorder_.program_.storages[before.storage], before.largest);
  }
}

bool Stretch::Capture::is_argument(StorageId storage) const {
  return std::ranges::any_of(
      tensors_, [&](const Tensor* tensor) { return recorder_.bound_storage(*tensor) == storage; });
}

std::optional<Stretch> Stretch::Capture::finish() const {
  const Program& program = recorder_.program_;
  if (recorder_.is_finished_ || recorder_.in_vector_scope_ ||
      count_other_records(program) != other_records_) {
    return std::nullopt;
  }
  Stretch stretch;
  std::unordered_map<StorageId, std::uint32_t> arguments;
  for (std::uint32_t index = 0; index < tensors_.size(); ++index) {
    const Tensor& tensor = *tensors_[index];
    if (!(tensor.type == before_[index].type)) return std::nullopt;
    arguments.try_emplace(recorder_.bound_storage(tensor), index);
    stretch.turns_.push_back(tensor.storage_owner ? 0 : tensor.queue_turn - before_[index].turns);
    const bool takes_from_another_queue =
        tensor.storage_owner && tensor.owner().queue_turn != before_[index].turns &&
        std::ranges::find(tensors_, tensor.storage_owner) == tensors_.end();
    if (takes_from_another_queue) return std::nullopt;
  }
  stretch.is_written_.resize(tensors_.size());
  std::unordered_map<StorageId, std::uint32_t> own_queues;
  for (std::size_t queue = first_queue_; queue < program.queues.size(); ++queue) {
    for (const StorageId storage : program.queues[queue])
      own_queues[storage] = static_cast<std::uint32_t>(queue - first_queue_);
  }
  stretch.queue_count_ = static_cast<std::uint32_t>(program.queues.size() - first_queue_);

  std::unordered_map<StorageId, std::uint32_t> slots;
  std::uint8_t sides = kEitherSide;
  for (InstructionId id = begin_; id < program.size(); ++id) {
    Instruction instruction = program.instructions[id];
    const Form& form = program.forms[instruction.form];
    if (core_of(instruction.lane) != recorder_.core_ || !can_be_copied(form)) return std::nullopt;
    const Pipe pipe = pipe_of(instruction.lane);
    instruction.lane = lane_of(0, pipe);
    instruction.first_operand = static_cast<std::uint32_t>(stretch.refs_.size());
    stretch.instructions_.push_back(instruction);
    if ((form.side & ~sides) != 0) stretch.first_of_sides_.push_back(instruction);
    sides |= form.side;

    const std::span<const OperandRef> refs = program.refs_of(id);
    for (std::size_t at = 0; at < refs.size(); ++at) {
      const Operand& operand = form.operands[at];
      const StorageId storage_id = refs[at].storage;
      const auto [entry, is_new] =
          slots.try_emplace(storage_id, static_cast<std::uint32_t>(stretch.slots_.size()));
      if (is_new) {
        const Storage& storage = program.storages[storage_id];
        Slot slot{.use = storage, .first_access = operand.use};
        slot.use.first_use = id - begin_;
        slot.use.last_write = kNone;
        slot.use.pipes = 0;
        if (const auto argument = arguments.find(storage_id); argument != arguments.end()) {
          slot.argument = argument->second;
          slot.offset_bits = offset_bits(*tensors_[slot.argument]);
          const Before& before = before_[slot.argument];
          if (storage.queue_turn != before.written_turn)
            slot.written_turn = static_cast<std::int32_t>(storage.queue_turn - before.turns);
        } else if (storage_id < first_storage_ || storage.memory == Memory::GM) {
          return std::nullopt;
        } else if (const auto queue = own_queues.find(storage_id); queue != own_queues.end()) {
          slot.queue = queue->second;
        }
        stretch.slots_.push_back(slot);
      }
      Slot& slot = stretch.slots_[entry->second];
      slot.use.last_use = id - begin_;
      slot.use.pipes |= static_cast<std::uint16_t>(1U << index_of(pipe));
      if (writes(operand.use)) {
        slot.use.last_write = id - begin_;
        if (slot.argument != kNone) stretch.is_written_[slot.argument] = true;
      }
      const auto element_bits = static_cast<unsigned>(bits_of(operand.type.dtype));
      if (!std::has_single_bit(element_bits)) return std::nullopt;
      stretch.refs_.push_back({refs[at].offset, entry->second, std::countr_zero(element_bits)});
    }
  }
  return stretch;
}

void Stretch::bind_argument(Recorder& recorder, Slot& slot, Tensor& tensor) {
  Tensor& owner = tensor.owner();
  const InstructionId begin = recorder.program_.size();
  slot.storage = recorder.storage_for(tensor, slot.first_access);
  slot.shift_bits = offset_bits(tensor) - slot.offset_bits;
  Storage& storage = recorder.program_.storages[slot.storage];
  recorder.widen(storage, slot.use.type);
  if (storage.first_use == kNone) storage.first_use = begin + slot.use.first_use;
  storage.last_use = begin + slot.use.last_use;
  storage.pipes |= slot.use.pipes;
  storage.on_many_cores |= storage.core != recorder.core_;
  if (slot.use.is_written()) recorder.note_write(owner, slot.storage, begin + slot.use.last_write);
  if (slot.written_turn)
    storage.queue_turn = owner.queue_turn + static_cast<std::uint32_t>(*slot.written_turn);
}

void Stretch::repeat(Recorder& recorder, StretchTensors tensors) {
  Program& program = recorder.program_;
  const InstructionId begin = program.size();
  for (const Instruction& first : first_of_sides_) {
    const Form& form = program.forms[first.form];
    if ((form.side & ~program.cores[recorder.core_].sides_used) != 0)
      recorder.claim_side(form, first.site);
  }
  program.cores[recorder.core_].is_used |= !instructions_.empty();
  recorder.make_room(instructions_.size());

  std::vector<std::size_t> queues(queue_count_, kNone);
  for (Slot& slot : slots_) {
    if (slot.argument != kNone) {
      bind_argument(recorder, slot, *tensors[slot.argument]);
      continue;
    }
    slot.storage = static_cast<StorageId>(program.storages.size());
    Storage& storage = program.storages.emplace_back(slot.use);
    storage.core = recorder.core_;
    storage.first_use += begin;
    storage.last_use += begin;
    if (storage.is_written()) storage.last_write += begin;
    if (slot.queue == kNone) continue;
    if (queues[slot.queue] == kNone) {
      queues[slot.queue] = program.queues.size();
      program.queues.emplace_back();
    }
    program.queues[queues[slot.queue]].push_back(slot.storage);
  }
  for (std::size_t index = 0; index < tensors.size(); ++index)
    tensors[index]->queue_turn += turns_[index];

  const auto first_operand = static_cast<std::uint32_t>(program.operand_refs.size());
  const LaneId first_lane = lane_of(recorder.core_, Pipe{});
  for (Instruction instruction : instructions_) {
    instruction.first_operand += first_operand;
    instruction.lane = static_cast<LaneId>(instruction.lane + first_lane);
    program.instructions.push_back(instruction);
  }
  for (const SlotRef& ref : refs_) {
    const Slot& slot = slots_[ref.slot];
    program.operand_refs.push_back(
        {.storage = slot.storage,
         .offset = ref.offset + (slot.shift_bits >> ref.element_bits_log2)});
  }
}

}  // namespace tilecast
