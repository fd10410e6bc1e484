// Cores that wait for each other through a workspace in GM.
#pragma once

#include "copy.h"
#include "sync.h"
#include "system.h"

namespace tilecast {

// The signals are counted apart from the workspace. Cores take turns here, so a core that zeroes
// the workspace at its start would wipe out signals that come later on a board.
struct SignalCounts {
  const void* key;
  std::int64_t sent;
  std::int64_t taken;
};

inline SignalCounts& signal_counts(const void* key) {
  constexpr std::size_t kMostKeys = 8192;
  auto* table = reinterpret_cast<SignalCounts*>(runtime->shared + abi::kSharedBytes) - kMostKeys;
  for (std::size_t i = 0; i < kMostKeys; ++i) {
    SignalCounts& entry =
        table[(reinterpret_cast<std::uintptr_t>(key) / kBlockBytes + i) % kMostKeys];
    if (!entry.key) entry.key = key;
    if (entry.key == key) return entry;
  }
  fault("the cores signal through more than %zu places in GM", kMostKeys);
}

// A block of the workspace, through which one core signals.
class Signal {
 public:
  Signal(const Start& workspace, std::int64_t index, std::int64_t step_bytes = kBlockBytes)
      : block_(workspace.plus_bytes(index * step_bytes).as(abi::DType::INT32)) {
    if (index < 0 || runtime->bytes_left(block_.address) < kBlockBytes)
      fault("the workspace in GM is too small: this signals through its bytes %ld to %ld",
            index * step_bytes, (index * step_bytes) + kBlockBytes);
  }

  [[nodiscard]] SignalCounts& counts() const { return signal_counts(block_.address); }

  void store(const Start& scratch) const {
    abi::Call copy = call("load", abi::Part::TimeOnly);
    copy.x = scratch.as(block_.dtype).dense(block_elements(block_.dtype));
    copy.out = block_.dense(block_elements(block_.dtype));
    run_on_vector(copy);
  }
  // After all earlier work of this core. Returns the signal's number, from 1.
  std::int64_t send(const Start& scratch) const {
    pipe_barrier(PIPE_ALL);
    store(scratch);
    pipe_barrier(PIPE_ALL);
    runtime->post(key_of(++counts().sent));
    return counts().sent;
  }
  void receive(std::int64_t number) const {
    for (const SignalCounts& now = counts(); now.sent < number;) runtime->yield();
    runtime->await(key_of(number));
  }
  static void receive_all(const Start& workspace, std::int64_t senders, std::int64_t number,
                          std::int64_t step_bytes = kBlockBytes) {
    for (std::int64_t i = 0; i < senders; ++i) Signal(workspace, i, step_bytes).receive(number);
  }
  void require_zero(const char* message) const {
    if (runtime->computes_values && *reinterpret_cast<const std::int32_t*>(block_.address) != 0)
      runtime->finding("sync-workspace", message, false);
  }

 private:
  // So that a wait does not take a later signal for its own.
  [[nodiscard]] const void* key_of(std::int64_t number) const {
    return block_.address + (number % kBlockBytes);
  }

  Start block_;
};

inline std::int64_t vector_cores_launched() { return core().blocks * core().sub_blocks; }

// The last block of UB, which calls without a tensor of their own work in.
inline Start scratch_block() {
  const std::int64_t size_bytes = runtime->capacity_bytes[static_cast<int>(abi::Memory::UB)];
  return {memory_start(abi::Memory::UB) + size_bytes - kBlockBytes, nullptr, abi::Memory::UB};
}

inline Signal signal_of_event(const Start& workspace, int block, int event) {
  if (block < 0 || block >= vector_cores_launched())
    fault("IBSet and IBWait: blockIdx is %d, but must be from 0 to %ld", block,
          vector_cores_launched() - 1);
  return {workspace, (event * vector_cores_launched()) + block};
}

}  // namespace tilecast

namespace AscendC {

template <bool IsVectorOnly = true>
void IBSet(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>& scratch,
           int32_t block, int32_t event) {
  if (!tilecast::kIsCube)
    tilecast::signal_of_event(workspace.start(), block, event).send(scratch.start());
}
template <bool IsVectorOnly = true>
void IBWait(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>&, int32_t block,
            int32_t event) {
  if (tilecast::kIsCube) return;
  const tilecast::Signal signal = tilecast::signal_of_event(workspace.start(), block, event);
  pipe_barrier(PIPE_ALL);
  signal.receive(++signal.counts().taken);
  signal.require_zero("IBWait: the workspace in GM must start out as zeros");
}

template <bool IsVectorOnly = true>
void SyncAll(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>& scratch,
             int32_t used_cores = 0) {
  if (tilecast::kIsCube) return;
  const int64_t launched = tilecast::vector_cores_launched();
  if (used_cores < 0 || used_cores > launched)
    tilecast::fault("SyncAll: usedCores is %d, but must be from 0 to %ld", used_cores, launched);
  const tilecast::Signal own(workspace.start(), GetBlockIdx());
  const int64_t round = own.send(scratch.start());
  tilecast::Signal::receive_all(workspace.start(), used_cores != 0 ? used_cores : launched, round);
  own.require_zero("SyncAll: the workspace in GM must start out as zeros");
}

inline void InitDetermineComputeWorkspace(const GlobalTensor<int32_t>& workspace,
                                          const LocalTensor<int32_t>& scratch) {
  if (tilecast::kIsCube) return;
  tilecast::Signal(workspace.start(), GetBlockIdx()).store(scratch.start());
  SyncAll();
}
inline void WaitPreBlock(const GlobalTensor<int32_t>& workspace, const LocalTensor<int32_t>&) {
  if (tilecast::kIsCube) return;
  pipe_barrier(PIPE_ALL);
  if (GetBlockIdx() == 0) return;
  const tilecast::Signal signal(workspace.start(), GetBlockIdx() - 1);
  signal.receive(++signal.counts().taken);
}
inline void NotifyNextBlock(const GlobalTensor<int32_t>& workspace,
                            const LocalTensor<int32_t>& scratch) {
  if (!tilecast::kIsCube) tilecast::Signal(workspace.start(), GetBlockIdx()).send(scratch.start());
}

enum class PipeMode : uint8_t { SCALAR_MODE, MTE3_MODE, MAX };

template <PipeMode Mode>
class GroupBarrier {
 public:
  GroupBarrier(GM_ADDR workspace, uint32_t arriving, uint32_t waiting)
      : workspace_(tilecast::start_in_gm(workspace)), arriving_(arriving), waiting_(waiting) {}

  void Arrive(uint32_t index) {
    if (tilecast::kIsCube) return;
    check("Arrive", index, arriving_);
    tilecast::Signal(workspace_, index, kStepBytes).send(tilecast::scratch_block());
  }
  void Wait(uint32_t index) {
    if (tilecast::kIsCube) return;
    check("Wait", index, waiting_);
    const int64_t round = ++tilecast::Signal(workspace_, index, kStepBytes).counts().taken;
    tilecast::Signal::receive_all(workspace_, arriving_, round, kStepBytes);
  }
  uint64_t GetWorkspaceLen() const { return Std::max(arriving_, waiting_) * kStepBytes; }

 private:
  static constexpr int64_t kStepBytes = 512;

  static void check(const char* name, uint32_t index, uint32_t size) {
    if (index >= size)
      tilecast::fault("%s: the index is %u, but the group has %u cores", name, index, size);
  }

  tilecast::Start workspace_;
  uint32_t arriving_;
  uint32_t waiting_;
};

}  // namespace AscendC
