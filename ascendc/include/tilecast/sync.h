// Flags and barriers.
#pragma once

#include "base.h"

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX = 10 };
enum event_t {
  EVENT_ID0,
  EVENT_ID1,
  EVENT_ID2,
  EVENT_ID3,
  EVENT_ID4,
  EVENT_ID5,
  EVENT_ID6,
  EVENT_ID7
};

namespace tilecast {

inline constexpr std::uint16_t kVectorBarrierFlag = 14;  // the manual reserves it for SyncAll

constexpr std::uint8_t event_between(pipe_t source, pipe_t target) {
  return (source << 4) | target;
}

constexpr abi::Pipe pipe_of(int pipe) {
  using P = abi::Pipe;
  constexpr P kPipes[] = {P::S, P::V, P::M, P::MTE1, P::MTE2, P::MTE3, P::All};
  return pipe == PIPE_FIX ? P::FIX : kPipes[pipe];
}

inline bool is_mixed() { return core().kind >= abi::KernelKind::MixedOneToOne; }

// A mixed kernel's cores pass over the flags and barriers of pipes that they lack.
inline bool passes_over(int pipe) {
  const bool is_of_cube = pipe == PIPE_M || pipe == PIPE_MTE1 || pipe == PIPE_FIX;
  return is_mixed() && (kIsCube ? pipe == PIPE_V : is_of_cube);
}

inline void flag(bool is_set, int source, int target, int id) {
  if (!passes_over(source) && !passes_over(target))
    runtime->flag(is_set, pipe_of(source), pipe_of(target), id, -1);
}

}  // namespace tilecast

inline void set_flag(pipe_t source, pipe_t target, int id) {
  tilecast::flag(true, source, target, id);
}
inline void wait_flag(pipe_t source, pipe_t target, int id) {
  tilecast::flag(false, source, target, id);
}
inline void pipe_barrier(pipe_t pipe) {
  if (!tilecast::passes_over(pipe)) tilecast::runtime->barrier(tilecast::pipe_of(pipe));
}

namespace AscendC {

#define TILECAST_EVENT(source, target) \
  source##_##target = tilecast::event_between(PIPE_##source, PIPE_##target)
enum class HardEvent : uint8_t {
  TILECAST_EVENT(MTE2, MTE1),
  TILECAST_EVENT(MTE1, MTE2),
  TILECAST_EVENT(MTE1, M),
  TILECAST_EVENT(M, MTE1),
  TILECAST_EVENT(MTE2, V),
  TILECAST_EVENT(V, MTE2),
  TILECAST_EVENT(MTE3, V),
  TILECAST_EVENT(V, MTE3),
  TILECAST_EVENT(M, V),
  TILECAST_EVENT(V, M),
  TILECAST_EVENT(V, V),
  TILECAST_EVENT(MTE3, MTE1),
  TILECAST_EVENT(MTE1, MTE3),
  TILECAST_EVENT(MTE1, V),
  TILECAST_EVENT(MTE2, M),
  TILECAST_EVENT(M, MTE2),
  TILECAST_EVENT(V, MTE1),
  TILECAST_EVENT(M, FIX),
  TILECAST_EVENT(FIX, M),
  TILECAST_EVENT(MTE3, MTE2),
  TILECAST_EVENT(MTE2, MTE3),
  TILECAST_EVENT(S, V),
  TILECAST_EVENT(V, S),
  TILECAST_EVENT(S, MTE2),
  TILECAST_EVENT(MTE2, S),
  TILECAST_EVENT(S, MTE3),
  TILECAST_EVENT(MTE3, S),
  TILECAST_EVENT(MTE2, FIX),
  TILECAST_EVENT(FIX, MTE2),
  TILECAST_EVENT(FIX, S),
  TILECAST_EVENT(M, S),
  TILECAST_EVENT(FIX, MTE3),
  TILECAST_EVENT(MTE1, FIX),
  TILECAST_EVENT(FIX, MTE1),
  TILECAST_EVENT(FIX, FIX),
  TILECAST_EVENT(MTE3, FIX),
  MAX = 255
};
#undef TILECAST_EVENT
using TEventID = int8_t;

template <HardEvent Event>
void SetFlag(int32_t id) {
  tilecast::flag(true, static_cast<int>(Event) >> 4, static_cast<int>(Event) & 15, id);
}
template <HardEvent Event>
void WaitFlag(int32_t id) {
  tilecast::flag(false, static_cast<int>(Event) >> 4, static_cast<int>(Event) & 15, id);
}

template <pipe_t Source, pipe_t Target>
class TQueSync {
 public:
  void SetFlag(TEventID id) { set_flag(Source, Target, id); }
  void WaitFlag(TEventID id) { wait_flag(Source, Target, id); }
};

template <pipe_t Pipe>
void PipeBarrier() {
  pipe_barrier(Pipe);
}

template <uint8_t Mode, pipe_t Pipe>
void CrossCoreSetFlag(uint16_t id) {
  tilecast::runtime->cross_core_flag(true, Mode, tilecast::pipe_of(Pipe), id);
}
template <uint8_t Mode = 0, pipe_t Pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id) {
  tilecast::runtime->cross_core_flag(false, Mode, tilecast::pipe_of(Pipe), id);
}

template <bool IsVectorOnly = true>
void SyncAll() {
  if (IsVectorOnly && tilecast::kIsCube) return;
  if (!IsVectorOnly || !tilecast::is_mixed()) return tilecast::runtime->sync_all(!IsVectorOnly);
  // The cube cores go on, so this is no barrier of the whole launch.
  pipe_barrier(PIPE_ALL);
  CrossCoreSetFlag<0, PIPE_MTE3>(tilecast::kVectorBarrierFlag);
  CrossCoreWaitFlag(tilecast::kVectorBarrierFlag);
}

// The scalar unit's accesses are in order here already.
enum class MemDsbT { ALL, DDR, UB, SEQ };
template <MemDsbT Memory>
void DataSyncBarrier() {}

// These act only inside a SuperKernel. Here each launch ends before the next begins.
template <pipe_t VectorPipe = PIPE_MTE3, pipe_t CubePipe = PIPE_FIX, bool Force = false>
void SetNextTaskStart() {}
template <bool Force = false>
void WaitPreTaskEnd() {}

// Cross-core flags need no address here.
inline void SetSyncBaseAddr(uint64_t) {}

}  // namespace AscendC

inline void set_ffts_base_addr(uint64_t) {}
// Bits 4 and 5 of the message hold the mode, and bits 8 to 11 the flag's id.
inline void ffts_cross_core_sync(pipe_t pipe, uint64_t message) {
  tilecast::runtime->cross_core_flag(true, (message >> 4) & 3, tilecast::pipe_of(pipe),
                                     (message >> 8) & 15);
}
inline void wait_flag_dev(int64_t id) { AscendC::CrossCoreWaitFlag(id); }
