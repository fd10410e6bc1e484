#include "ascendc/runtime/cores.h"

#include <algorithm>
#include <limits>

#include "ascendc/runtime/journal.h"
#include "isa/error.h"

namespace tilecast::ascendc {
namespace {

constexpr std::int64_t kMostBlocks = 65535;
constexpr std::int64_t kMostIdleYields = 10'000;
// Keeps each buffer's start aligned, and a scalar access just past its end harmless.
constexpr std::int64_t kBufferGapBytes = 65536;

Cores* starting = nullptr;  // makecontext passes only ints
std::uint64_t turns = 0;

std::int64_t room_for(std::int64_t capacity_bytes) {
  return round_up(capacity_bytes, kBufferGapBytes) + kBufferGapBytes;
}

}  // namespace

Cores::Cores(Recorder& recorder, abi::Runtime& runtime, const abi::Launch& launch,
             abi::Thunk vector_thunk, abi::Thunk cube_thunk, SiteId site)
    : recorder_(recorder),
      runtime_(runtime),
      launch_(launch),
      thunks_{vector_thunk, cube_thunk},
      site_(site) {
  if (launch.blocks < 1 || launch.blocks > kMostBlocks) {
    fail(ErrorKind::Usage, launch.kernel, " is launched on ", launch.blocks,
         " blocks, but it must be from 1 to ", kMostBlocks);
  }
  const bool has_cube = launch.kind != abi::KernelKind::Vector;
  int vectors = launch.kind == abi::KernelKind::MixedOneToTwo ? 2 : 1;
  if (launch.kind == abi::KernelKind::Cube) vectors = 0;
  width_ = std::min(launch.blocks, has_cube ? runtime.cube_cores : runtime.vector_cores);
  if (width_ * (vectors + 1) > abi::kMostCores)
    fail(ErrorKind::Limit, "a launch can use at most ", abi::kMostCores, " cores");
  for (int block = 0; block < width_; ++block) {
    if (has_cube) add_core(true, block, 0, 1);
    for (int sub = 0; sub < vectors; ++sub) add_core(false, (block * vectors) + sub, sub, vectors);
  }
}

void Cores::add_core(bool is_cube, int number, int sub_block, int sub_blocks) {
  std::int64_t memory_bytes = 0;
  for (std::size_t memory = 1; memory < abi::kMemoryCount; ++memory)
    memory_bytes += room_for(runtime_.capacity_bytes[memory]);
  Core& core = cores_.emplace_back(memory_bytes);
  core.shown = {.block = number / sub_blocks,
                .blocks = launch_.blocks,
                .sub_block = sub_block,
                .sub_blocks = sub_blocks,
                .slot = static_cast<std::int32_t>(cores_.size() - 1),
                .kind = launch_.kind};
  std::uint8_t* next = core.memory.begin();
  for (std::size_t memory = 1; memory < abi::kMemoryCount; ++memory)
    core.shown.memories[memory] =
        std::exchange(next, next + room_for(runtime_.capacity_bytes[memory]));
  core.id = recorder_.find_core(concat(is_cube ? "aic" : "aiv", number));
  core.number = number;
  core.is_cube = is_cube;
  getcontext(&core.context);
  core.context.uc_stack.ss_sp = core.stack.begin();
  core.context.uc_stack.ss_size = core.stack.size_bytes();
  core.context.uc_link = &scheduler_;
  makecontext(&core.context, [] { starting->run_blocks(); }, 0);
}

void Cores::run_blocks() {
  Core& core = *current_;
  try {
    for (; core.shown.block < launch_.blocks; core.shown.block += width_) {
      if (core.shown.block >= width_ && recorder_.program().cores[core.id].is_used)
        recorder_.record_next_block(site_);
      core.shown.turn = ++turns;
      thunks_[core.is_cube ? 1 : 0](launch_.arguments);
    }
  } catch (const Error& error) {
    stop(error.kind(), error.reason());
  } catch (...) {
    stop(ErrorKind::Usage, "the kernel threw an exception");
  }
  core.has_ended = true;
}

bool Cores::run() {
  starting = this;
  for (bool any_ran = true; std::exchange(any_ran, false);) {
    for (Core& core : cores_) {
      if (core.has_ended || (core.may_go_on && !core.may_go_on())) continue;
      current_ = &core;
      runtime_.core = &core.shown;
      recorder_.switch_core(core.id);
      swapcontext(&scheduler_, &core.context);
      any_ran = true;
    }
  }
  runtime_.core = nullptr;
  recorder_.switch_core(0);
  return std::ranges::all_of(cores_, &Core::has_ended);
}

void Cores::wait_until(std::function<bool()> condition) {
  if (condition()) return;
  Core& core = *current_;
  core.may_go_on = std::move(condition);
  swapcontext(&core.context, &scheduler_);
  core.may_go_on = nullptr;
}

void Cores::set_flag(int mode, int id) { ++current_->sets.at(mode)[id % kFlagIds]; }

std::int64_t Cores::signals_for(const Core& waiter, std::size_t id) const {
  constexpr std::int64_t kNobody = std::numeric_limits<std::int64_t>::max();
  std::array<std::int64_t, kModes> least{kNobody, kNobody, kNobody};
  for (const Core& core : cores_) {
    const bool is_alike = core.is_cube == waiter.is_cube;
    const bool is_near =
        core.number / core.shown.sub_blocks == waiter.number / waiter.shown.sub_blocks;
    const std::array takes_part{is_alike, is_alike && is_near, !is_alike && is_near};
    for (std::size_t mode = 0; mode < kModes; ++mode) {
      if (takes_part[mode]) least[mode] = std::min(least[mode], core.sets[mode][id]);
    }
  }
  std::int64_t total = 0;
  for (const std::int64_t count : least) total += count == kNobody ? 0 : count;
  return total;
}

void Cores::wait_flag(int id) {
  Core& core = *current_;
  const std::size_t index = id % kFlagIds;
  ++core.waits[index];
  wait_until([this, &core, index] { return signals_for(core, index) >= core.waits[index]; });
}

// A core that ends without its call is reported by the simulation.
bool Cores::sync_all() {
  Core& core = *current_;
  ++core.barriers;
  wait_until([this, &core] {
    return std::ranges::all_of(cores_, [&](const Core& other) {
      return other.has_ended || other.barriers >= core.barriers;
    });
  });
  return std::ranges::any_of(cores_, [&](const Core& other) {
    return other.is_cube != core.is_cube && other.barriers >= core.barriers;
  });
}

void Cores::yield() {
  Core& core = *current_;
  const InstructionId size = recorder_.program().size();
  swapcontext(&core.context, &scheduler_);
  const Program& program = recorder_.program();
  bool others_worked = false;
  for (InstructionId id = size; id < program.size() && !others_worked; ++id)
    others_worked = program.form_of(id).result.memory != Memory::SCALAR;  // a read may be a poll
  core.idle_yields = others_worked ? 0 : core.idle_yields + 1;
  if (core.idle_yields > kMostIdleYields)
    fail(ErrorKind::Deadlock, "deadlock: this waits for another core, but no other core goes on");
}

}  // namespace tilecast::ascendc
