#include "core/link/placement.h"

#include <algorithm>
#include <utility>

#include "isa/error.h"

namespace tilecast {
namespace {

constexpr std::size_t kMostTensorsListed = 12;

bool is_placed(Memory memory) { return memory != Memory::GM && !is_register(memory); }

std::int64_t aligned_size(const TypeInfo& info, const ChipSpec& chip) {
  const std::int64_t bytes = std::max<std::int64_t>(info.footprint_bytes, 1);
  const std::int64_t step = chip.buffer(info.type.memory).align_bytes;
  return (bytes & (step - 1)) == 0 && (step & (step - 1)) == 0 ? bytes : round_up(bytes, step);
}

std::string size_text(std::int64_t bytes) {
  constexpr double kKibibyte = 1024;
  return concat(bytes, " B (", static_cast<double>(bytes) / kKibibyte, " KiB)");
}

}  // namespace

std::int64_t aligned_bytes(const Program& program, const ChipSpec& chip, StorageId storage,
                           const Padding& padding) {
  return std::max(aligned_size(program.types[program.storages[storage].type], chip),
                  padding.bytes_of(storage));
}

Placer::Placer(const Program& program, const ChipSpec& chip)
    : program_(&program), chip_(&chip), buffers_(program.cores.size() * kMemoryCount) {
  result_.padding = Padding(program, chip);
  for (const TypeInfo& info : program.types) bytes_by_type_.push_back(aligned_size(info, chip));
  lasts_.reserve(program.storages.size());
  for (const Storage& storage : program.storages) lasts_.push_back(storage.last_use);
  for (const std::vector<StorageId>& queue : program.queues) {
    InstructionId last = 0;
    for (const StorageId storage : queue) last = std::max(last, lasts_[storage]);
    for (const StorageId storage : queue) {
      if (lasts_[storage] == last || program.storages[storage].first_use == kNone) continue;
      lasts_[storage] = last;
      late_releases_.emplace_back(last, storage);
    }
  }
  std::ranges::sort(late_releases_, std::greater{});
  for (const auto& [storage, address] : program.given_addresses) {
    std::int64_t& reserved = buffer_of(storage).reserved_bytes;
    reserved = std::max(reserved, address + bytes_of(storage));
  }
  for (const Dump& dump : program.dumps) dumped_addresses_[dump.tensor.storage] = -1;
  handle_events(kNone);
}

Placer::Buffer& Placer::buffer_of(StorageId storage) {
  const Storage& info = program_->storages[storage];
  return buffers_[(info.core * kMemoryCount) + index_of(info.memory)];
}

bool Placer::hands_over(StorageId storage) const {
  return chip_->model.finite_buffers && is_placed(program_->storages[storage].memory);
}

const std::vector<BufferRing::Occupant>& Placer::place(StorageId storage, InstructionId now) {
  previous_.clear();
  const Memory memory = program_->storages[storage].memory;
  if (!is_placed(memory)) return previous_;
  Buffer& buffer = buffer_of(storage);
  if (!program_->given_addresses.empty() && program_->given_addresses.contains(storage)) {
    place_pinned(buffer, storage, now);
    return previous_;
  }
  const std::int64_t bytes = bytes_of(storage);
  const std::int64_t capacity = chip_->buffer(memory).size_bytes;
  buffer.live_bytes += bytes;
  const std::int64_t needed = buffer.note_peak(now);
  std::int64_t address = needed - bytes;
  if (chip_->model.finite_buffers) {
    if (!buffer.ring) buffer.ring.emplace(capacity, buffer.reserved_bytes, lasts_);
    if (needed > capacity) {
      spill(buffer, storage, now);
    } else {
      address = buffer.ring->place(storage, bytes, now, previous_);
      for (const auto& [moved, new_address] : buffer.ring->moves) {
        if (dumped_addresses_.contains(moved)) dumped_addresses_[moved] = new_address;
      }
      buffer.ring->moves.clear();
    }
  }
  if (!dumped_addresses_.empty() && dumped_addresses_.contains(storage))
    dumped_addresses_[storage] = address;
  return previous_;
}

void Placer::place_pinned(Buffer& buffer, StorageId storage, InstructionId now) {
  const Memory memory = program_->storages[storage].memory;
  const BufferSpec& spec = chip_->buffer(memory);
  const std::int64_t begin = program_->given_addresses.at(storage);
  const std::int64_t end = begin + bytes_of(storage);
  if (begin % spec.align_bytes != 0) {
    fail_at(program_->site_of(now), ErrorKind::Usage, program_->describe_storage(storage),
            " has the address ", begin, ", but addresses in ", memory, " are multiples of ",
            spec.align_bytes);
  }
  // The highest tensor explains the bytes below it, which count from the start.
  if (buffer.note_peak(now) == buffer.peak_bytes && end == buffer.reserved_bytes &&
      end > spec.size_bytes) {
    buffer.peak_at = now;
  }
  if (dumped_addresses_.contains(storage)) dumped_addresses_[storage] = begin;
  if (!chip_->model.finite_buffers) return;

  std::erase_if(buffer.pinned, [&](StorageId other) {
    const std::int64_t other_begin = program_->given_addresses.at(other);
    const std::int64_t other_end = other_begin + bytes_of(other);
    // Declarations may overlap: while both are live, neither takes over from the other.
    if (other_end <= begin || end <= other_begin || lasts_[other] >= now) return false;
    const bool is_gone = begin <= other_begin && other_end <= end;
    previous_.push_back({other, is_gone});
    return is_gone;
  });
  buffer.pinned.push_back(storage);
}

// A tensor that does not fit still waits for all that has finished, so that an illegal tiling
// gains no overlap from being illegal.
void Placer::spill(Buffer& buffer, StorageId storage, InstructionId now) {
  constexpr std::size_t kMostChecked = 8;  // keeps a script with countless live tensors linear
  if (buffer.ring && buffer.spilled.size() < kMostChecked)
    buffer.ring->list_finished(now, previous_);
  for (std::size_t left = std::min(buffer.spilled.size(), kMostChecked); left > 0; --left) {
    const StorageId other = buffer.spilled.front();
    buffer.spilled.pop_front();
    if (lasts_[other] < now) {
      previous_.push_back({other, true});
    } else {
      buffer.spilled.push_back(other);
    }
  }
  buffer.spilled.push_back(storage);
}

void Placer::report_overflow(const BufferUse& use, InstructionId peak_at) {
  const std::string& core = program_->cores[use.core].name;
  std::string problem =
      concat(use.memory, core.empty() ? "" : " of ", core, " overflows: it needs ",
             size_text(use.peak_bytes), " but ", chip_->name, " has ",
             size_text(chip_->buffer(use.memory).size_bytes));
  std::string text = "Use smaller tiles or fewer buffers. Live here, with padding:";
  std::vector<std::pair<std::int64_t, StorageId>> live;
  for (StorageId id = 0; id < program_->storages.size(); ++id) {
    const Storage& other = program_->storages[id];
    if (other.core == use.core && other.memory == use.memory && other.first_use <= peak_at &&
        lasts_[id] >= peak_at) {
      live.emplace_back(-bytes_of(id), id);
    }
  }
  std::ranges::sort(live);
  for (std::size_t i = 0; i < std::min(live.size(), kMostTensorsListed); ++i) {
    const StorageId id = live[i].second;
    text += concat("\n  ", size_text(bytes_of(id)), ": ", program_->describe_storage(id));
    if (bytes_of(id) > bytes_by_type_[program_->storages[id].type])
      text += concat(", each row padded to a multiple of ", kBlockBytes, " B");
  }
  if (live.size() > kMostTensorsListed)
    text += concat("\n  and ", live.size() - kMostTensorsListed, " more");
  result_.overflows.push_back({"overflow", program_->site_of(peak_at), std::move(problem),
                               std::move(text), ErrorKind::Capacity, concat(use.memory)});
}

// One for each kind of buffer, on the core that needs the most.
void Placer::report_overflows() {
  const auto peak_at = [&](const BufferUse& use) {
    return buffers_[(use.core * kMemoryCount) + index_of(use.memory)].peak_at;
  };
  std::vector<BufferUse> worst;
  for (const BufferUse& use : result_.buffers) {
    if (use.peak_bytes <= chip_->buffer(use.memory).size_bytes) continue;
    const auto known = std::ranges::find(worst, use.memory, &BufferUse::memory);
    if (known == worst.end()) {
      worst.push_back(use);
    } else if (use.peak_bytes > known->peak_bytes) {
      *known = use;
    }
  }
  std::ranges::stable_sort(worst, {}, peak_at);
  for (const BufferUse& use : worst) report_overflow(use, peak_at(use));
}

void Placer::free_bytes(StorageId storage) {
  if (!is_placed(program_->storages[storage].memory)) return;
  if (!program_->given_addresses.empty() && program_->given_addresses.contains(storage)) return;
  buffer_of(storage).live_bytes -= bytes_of(storage);
}

void Placer::release(StorageId storage, InstructionId now) {
  if (lasts_[storage] == now) free_bytes(storage);
}

// `now` is the instruction just linked; kNone before the first.
void Placer::handle_events(InstructionId now) {
  for (; !late_releases_.empty() && late_releases_.back().first == now; late_releases_.pop_back()) {
    free_bytes(late_releases_.back().second);
  }
  const std::vector<Dump>& dumps = program_->dumps;
  std::vector<std::int64_t>& addresses = result_.dump_addresses;
  while (addresses.size() < dumps.size() && dumps[addresses.size()].position == now + 1) {
    addresses.push_back(dumped_addresses_[dumps[addresses.size()].tensor.storage]);
  }
  next_event_ = late_releases_.empty() ? kNone : late_releases_.back().first;
  if (addresses.size() < dumps.size())
    next_event_ = std::min(next_event_, dumps[addresses.size()].position - 1);
}

Placement Placer::take_result() {
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    if (buffers_[i].peak_bytes == 0) continue;
    result_.buffers.push_back({.core = static_cast<CoreId>(i / kMemoryCount),
                               .memory = static_cast<Memory>(i % kMemoryCount),
                               .peak_bytes = buffers_[i].peak_bytes});
  }
  if (chip_->model.finite_buffers) report_overflows();
  return std::move(result_);
}

}  // namespace tilecast
