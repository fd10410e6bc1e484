// Queues and buffers, and the event ids that they pass between pipes.
#pragma once

#include "sync.h"
#include "tensor.h"

namespace AscendC {
class TPipe;
}

namespace tilecast {

// Cuts buffers from a range of one memory.
struct Arena {
  std::int64_t first_byte = 0;
  std::int64_t size_bytes = 0;
  std::int64_t next_byte = 0;
  abi::Memory memory = abi::Memory::UB;

  std::int64_t take(const char* caller, std::int64_t wanted_bytes) {
    const std::int64_t address = next_byte;
    next_byte += round_up(wanted_bytes, kBlockBytes);
    if (next_byte > first_byte + size_bytes) {
      const Message message("%s: the buffers in %s now take %ld bytes, but their memory has %ld",
                            caller, name_of(memory), next_byte - first_byte, size_bytes);
      runtime->overflow(memory, message.text);
    }
    return address;
  }
  // Tells advice of the parts that are taken next.
  int announce(int parts, std::int64_t part_bytes) const {
    return runtime->add_cut(memory, next_byte, round_up(part_bytes, kBlockBytes), parts);
  }
};

template <int Size>
struct BufferTable {
  QueueBuffer buffers[Size];
  int count = 0;

  QueueBuffer* add(int more) {
    if (count + more > Size)
      fault("InitBuffer: this makes %d buffers in all, over the limit of %d", count + more, Size);
    return &buffers[std::exchange(count, count + more)];
  }
  QueueBuffer* add(Arena& arena, int more, std::int64_t size_bytes) {
    QueueBuffer* first = add(more);
    for (int i = 0; i < more; ++i)
      first[i] = {arena.take("InitBuffer", size_bytes), round_up(size_bytes, kBlockBytes)};
    return first;
  }
};

// What a core's TPipe keeps. It is here, since queues reach it without a TPipe at hand.
struct PipeState {
  static constexpr int kMostBuffers = 64;
  static constexpr int kEventIds = 8;

  AscendC::TPipe* pipe = nullptr;
  Arena arenas[abi::kMemoryCount];
  BufferTable<kMostBuffers> table;
  // By event, a bit for each id: all that are taken, and those that FreeTensor has set.
  std::uint8_t taken_ids[256] = {};
  std::uint8_t freeing_ids[256] = {};

  Arena& arena(AscendC::TPosition position) {
    const auto memory = static_cast<int>(memory_of(position));
    if (memory_of(position) == abi::Memory::GM) unsupported("a queue or buffer in GM or CO2");
    arenas[memory].memory = memory_of(position);
    arenas[memory].size_bytes = runtime->capacity_bytes[memory];
    return arenas[memory];
  }

  int first_free_id(std::uint8_t event) const {
    const int id = __builtin_ctz(~unsigned{taken_ids[event]});
    if (id >= kEventIds) fault("all %d event ids between two pipes are in use", kEventIds);
    return id;
  }
  int take_id(std::uint8_t event) {
    const int id = first_free_id(event);
    taken_ids[event] |= 1U << id;
    return id;
  }
  void release_id(std::uint8_t event, int id) { taken_ids[event] &= ~(1U << id); }

  // Returns the flag's id. Work on one pipe is in order without a flag.
  int signal(std::uint8_t event) {
    if (event >> 4 == (event & 15)) return -1;
    const int id = take_id(event);
    flag(true, event >> 4, event & 15, id);
    return id;
  }
  void await(std::uint8_t event, int& id) {
    if (id < 0) return;
    flag(false, event >> 4, event & 15, id);
    release_id(event, id);
    id = -1;
  }

  void signal_free(QueueBuffer& buffer, std::uint8_t event) {
    buffer.free_event = event;
    buffer.free_id = signal(event);
    if (buffer.free_id >= 0) freeing_ids[event] |= 1U << buffer.free_id;
  }
  void await_free(std::uint8_t event, int& id) {
    if (id >= 0 && ((freeing_ids[event] >> id) & 1U) != 0) {
      freeing_ids[event] &= ~(1U << id);
      await(event, id);
    }
    id = -1;
  }
  void await_free(QueueBuffer* buffers, int count) {
    for (int i = 0; i < count; ++i) await_free(buffers[i].free_event, buffers[i].free_id);
  }
  // Also for the buffers of pools, which may be gone by now.
  void drain() {
    for (int event = 0; event < 256; ++event) {
      while (freeing_ids[event] != 0) {
        int id = __builtin_ctz(freeing_ids[event]);
        await_free(event, id);
      }
    }
  }
};

inline PipeState& pipe_state() { return core_local<PipeState>(); }

template <typename T>
AscendC::LocalTensor<T> tensor_in(QueueBuffer& buffer, AscendC::TPosition position) {
  return {position, buffer.address, buffer.size_bytes, &buffer};
}

// A queue's buffers lie at `position`. One pipe fills them, and another empties them.
struct Route {
  AscendC::TPosition position;
  pipe_t filler;
  pipe_t reader;
};

constexpr Route route_of(AscendC::TPosition source, AscendC::TPosition target) {
  using P = AscendC::TPosition;
  using M = abi::Memory;
  const M from = memory_of(source);
  const M to = memory_of(target);
  if (source == P::VECIN && target == P::VECOUT) return {source, PIPE_MTE2, PIPE_MTE3};
  if (source == P::VECOUT && target == P::VECIN) return {source, PIPE_MTE3, PIPE_MTE2};
  if (from == M::L0C) return {source, PIPE_M, PIPE_FIX};
  if (from == M::UB && to == M::L1) return {target, PIPE_MTE3, PIPE_MTE1};
  if (from == M::UB) return {source, PIPE_V, to == M::UB ? PIPE_V : PIPE_MTE3};
  if (to == M::UB) return {target, PIPE_MTE2, PIPE_V};
  if (to == M::L1) return {target, PIPE_MTE2, PIPE_MTE1};
  if (to == M::FB) return {target, PIPE_FIX, PIPE_FIX};
  return {target, PIPE_MTE1, PIPE_M};
}

constexpr AscendC::TPosition source_of(AscendC::TPosition position) {
  using P = AscendC::TPosition;
  if (position == P::VECIN || memory_of(position) == abi::Memory::L1) return P::GM;
  const bool is_fed_by_l1 =
      position == P::A2 || position == P::B2 || position == P::C2 || position == P::C2PIPE2GM;
  return is_fed_by_l1 ? P::A1 : position;
}
constexpr AscendC::TPosition target_of(AscendC::TPosition position) {
  using P = AscendC::TPosition;
  return position == P::VECOUT || position == P::CO1 ? P::GM : position;
}

// What queues and TBufs share: their buffers, which a TPipe or a pool gives them.
class BufferUser {
 public:
  explicit BufferUser(AscendC::TPosition position) : position_(position) {}

  [[nodiscard]] AscendC::TPosition position() const { return position_; }
  void adopt(QueueBuffer* buffers, int count, int cut = -1) {
    cut_ = cut;
    buffers_ = buffers;
    count_ = count;
    next_ = length_ = 0;
  }

  void InitStartBufHandle(AscendC::TBufHandle first, uint8_t count, uint32_t /*size_bytes*/) {
    adopt(buffer_of(first), count);
  }
  template <typename Pool>
  void InitBufHandle(Pool*, uint32_t index, AscendC::TBufHandle first, uint32_t address,
                     uint32_t size_bytes) {
    buffer_of(first)[index] = {address, round_up(size_bytes, kBlockBytes)};
  }

 protected:
  AscendC::TPosition position_;
  QueueBuffer* buffers_ = nullptr;
  int count_ = 0;
  int next_ = 0;    // to allocate
  int length_ = 0;  // of the queue
  int cut_ = -1;    // the runtime's number for these buffers, if it knows them
};

// All of a queue that needs no template.
class Queue : public BufferUser {
 public:
  Queue(Route route, int depth) : BufferUser(route.position), route_(route), depth_(depth) {}

  bool VacantInQue() const { return length_ < depth_; }
  bool HasTensorInQue() const { return length_ > 0; }
  int32_t GetTensorCountInQue() const { return length_; }
  bool HasIdleBuffer() const {
    for (int i = 0; i < count_; ++i) {
      if (!buffers_[i].is_in_use) return true;
    }
    return false;
  }
  void FreeAllEvent() { pipe_state().await_free(buffers_, count_); }

 protected:
  QueueBuffer& allocate() {
    if (count_ == 0) fault("AllocTensor: the queue has no buffers; call InitBuffer first");
    if (!HasIdleBuffer())
      fault(
          "AllocTensor: all %d buffers of the queue are in use, so a board would hang; call "
          "FreeTensor first",
          count_);
    while (buffers_[next_].is_in_use) next_ = (next_ + 1) % count_;
    QueueBuffer& buffer = buffers_[next_];
    next_ = (next_ + 1) % count_;
    buffer.is_in_use = true;
    pipe_state().await_free(&buffer, 1);
    note_turn(buffer, false);
    return buffer;
  }
  void push(QueueBuffer& buffer, Route route) {
    if (length_ == PipeState::kMostBuffers) fault("EnQue: the queue is full; call DeQue first");
    if (depth_ > 0 && length_ == depth_)
      runtime->finding("queue-depth",
                       "EnQue: the queue already holds as many tensors as its depth; raise the "
                       "depth, or call DeQue first",
                       false);
    waiting_[length_++] = &buffer;
    buffer.ready_event = event_between(route.filler, route.reader);
    buffer.ready_id = pipe_state().signal(buffer.ready_event);
  }
  // The oldest, unless `wanted` is in the queue.
  QueueBuffer& pop(const QueueBuffer* wanted = nullptr) {
    if (length_ == 0) fault("DeQue: the queue is empty; call EnQue first");
    int place = --length_;
    while (place > 0 && waiting_[place] != wanted) --place;
    QueueBuffer& buffer = *waiting_[place];
    for (; place < length_; ++place) waiting_[place] = waiting_[place + 1];
    pipe_state().await(buffer.ready_event, buffer.ready_id);
    return buffer;
  }
  void release(QueueBuffer& buffer) const {
    buffer.is_in_use = false;
    pipe_state().await_free(&buffer, 1);
    pipe_state().signal_free(buffer, event_between(route_.reader, route_.filler));
    if (buffer.free_id >= 0) note_turn(buffer, true);
  }

  Route route_;

 private:
  void note_turn(const QueueBuffer& buffer, bool is_freed) const {
    if (passes_over(route_.filler) || passes_over(route_.reader)) return;  // it set no flag
    if (cut_ >= 0 && &buffer >= buffers_ && &buffer < buffers_ + count_)
      runtime->add_turn(cut_, static_cast<int>(&buffer - buffers_), is_freed);
  }

  int depth_;
  QueueBuffer* waiting_[PipeState::kMostBuffers] = {};
};

}  // namespace tilecast

namespace AscendC {

// These only help the chip's compiler, or serve other chips.
struct TQueConfig {
  bool nd2nz = false;
  bool nz2nd = false;
  bool scmBlockGroup = false;
  uint32_t bufferLen = 0;
  uint32_t bufferNumber = 0;
  uint32_t consumerSize = 0;
  TPosition consumer[8] = {};
  bool enableStaticEvtId = false;
  bool enableLoopQueue = false;
};

template <TPosition Source, TPosition Target, int32_t Depth, auto Mask = 0>
class TQueBind : public tilecast::Queue {
 public:
  TQueBind() : Queue(tilecast::route_of(Source, Target), Depth) {}

  template <typename T>
  LocalTensor<T> AllocTensor() {
    return tilecast::tensor_in<T>(allocate(), position_);
  }
  template <typename T>
  void AllocTensor(LocalTensor<T>& tensor) {
    tensor = AllocTensor<T>();
  }
  template <typename T>
  bool EnQue(const LocalTensor<T>& tensor) {
    push(tensor.buffer("EnQue"), route_);
    return true;
  }
  template <TPosition From, TPosition To, typename T>
  bool EnQue(const LocalTensor<T>& tensor) {
    push(tensor.buffer("EnQue"), tilecast::route_of(From, To));
    return true;
  }
  template <typename T>
  LocalTensor<T> DeQue() {
    return tilecast::tensor_in<T>(pop(), position_);
  }
  TBufHandle DeQue() { return reinterpret_cast<TBufHandle>(&pop()); }
  template <typename T>
  void DeQue(LocalTensor<T>& tensor) {
    tensor = tilecast::tensor_in<T>(pop(tilecast::buffer_of(tensor.GetBufferHandle())), position_);
  }
  template <TPosition From, TPosition To, typename T>
  LocalTensor<T> DeQue() {
    return DeQue<T>();
  }
  template <typename T>
  void FreeTensor(const LocalTensor<T>& tensor) {
    release(tensor.buffer("FreeTensor"));
  }
};

template <TPosition Position, int32_t Depth, auto Mask = 0>
class TQue
    : public TQueBind<tilecast::source_of(Position), tilecast::target_of(Position), Depth, Mask> {};

template <TPosition Source, int32_t Depth = 1, auto Mask = 0>
using TSCM = TQueBind<Source, TPosition::TSCM, Depth, Mask>;

template <TPosition Position = TPosition::LCM>
class TBuf : public tilecast::BufferUser {
 public:
  TBuf() : BufferUser(Position) {}

  template <typename T>
  LocalTensor<T> Get() const {
    if (!buffers_) tilecast::fault("Get: the TBuf has no buffer; call InitBuffer first");
    return tilecast::tensor_in<T>(*buffers_, Position);
  }
  template <typename T>
  LocalTensor<T> Get(uint32_t elements) const {
    return GetWithOffset<T>(elements, 0);
  }
  template <typename T>
  LocalTensor<T> GetWithOffset(uint32_t elements, uint32_t offset_bytes) const {
    LocalTensor<T> tensor = Get<T>();
    tensor.address_.bufferAddr += offset_bytes;
    tensor.SetSize(elements);
    return tensor;
  }

  // A TBuf has one buffer and no flags, so these only let it stand where a queue did.
  template <typename T>
  LocalTensor<T> AllocTensor() const {
    return Get<T>();
  }
  template <typename T>
  void EnQue(const LocalTensor<T>&) const {}
  template <typename T>
  LocalTensor<T> DeQue() const {
    return Get<T>();
  }
  template <typename T>
  void FreeTensor(const LocalTensor<T>&) const {}
};

}  // namespace AscendC
