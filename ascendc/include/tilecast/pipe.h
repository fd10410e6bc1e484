// TPipe, and the queues and buffers that it gives memory and event ids to.
#pragma once

#include "sync.h"
#include "tensor.h"

namespace AscendC {
class TPipe;
}

namespace tilecast {

struct QueueBuffer {
  std::int64_t address = 0;
  std::int64_t size_bytes = 0;
  bool is_in_use = false;
  // The flags that have been set for it, and not yet awaited; each an event, and an id or -1.
  std::uint8_t ready_event = 0;
  std::uint8_t free_event = 0;
  int ready_id = -1;
  int free_id = -1;
};

// What a core's TPipe keeps. It is here, since queues reach it without a TPipe at hand.
struct PipeState {
  static constexpr int kMostBuffers = 64;
  static constexpr int kEventIds = 8;

  AscendC::TPipe* pipe = nullptr;
  std::int64_t used_bytes[abi::kMemoryCount] = {};
  std::uint8_t taken_ids[256] = {};  // by event, a bit for each
  QueueBuffer buffers[kMostBuffers];
  int buffer_count = 0;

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

  QueueBuffer* add_buffers(abi::Memory memory, int count, std::int64_t size_bytes) {
    if (buffer_count + count > kMostBuffers)
      fault("InitBuffer: this makes %d buffers in all, over the limit of %d", buffer_count + count,
            kMostBuffers);
    std::int64_t& used = used_bytes[static_cast<int>(memory)];
    QueueBuffer* first = &buffers[buffer_count];
    for (int i = 0; i < count; ++i) {
      buffers[buffer_count++] = {used, round_up(size_bytes, kBlockBytes)};
      used += round_up(size_bytes, kBlockBytes);
    }
    if (const std::int64_t capacity = runtime->capacity_bytes[static_cast<int>(memory)];
        used > capacity)
      fault("InitBuffer: the buffers now take %ld bytes, but their memory has %ld", used, capacity);
    return first;
  }

  void drain() {
    for (int i = 0; i < buffer_count; ++i) await(buffers[i].free_event, buffers[i].free_id);
  }
};

inline PipeState& pipe_state() { return core_local<PipeState>(); }

template <typename T>
AscendC::LocalTensor<T> tensor_in(QueueBuffer& buffer, AscendC::TPosition position) {
  AscendC::LocalTensor<T> tensor(position, buffer.address, buffer.size_bytes, &buffer);
  tensor.buffer_end_ = tensor.address_ + buffer.size_bytes;
  return tensor;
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

// All of a queue that needs no template.
class Queue {
 public:
  explicit Queue(Route route) : route_(route) {}

  void init(int count, std::int64_t size_bytes) {
    adopt(pipe_state().add_buffers(memory_of(route_.position), count, size_bytes), count);
  }
  void adopt(QueueBuffer* buffers, int count) {
    buffers_ = buffers;
    count_ = count;
    next_ = head_ = length_ = 0;
  }

  bool HasTensorInQue() const { return length_ > 0; }
  int32_t GetTensorCountInQue() const { return length_; }
  bool HasIdleBuffer() const {
    for (int i = 0; i < count_; ++i) {
      if (!buffers_[i].is_in_use) return true;
    }
    return false;
  }
  void FreeAllEvent() {
    for (int i = 0; i < count_; ++i)
      pipe_state().await(buffers_[i].free_event, buffers_[i].free_id);
  }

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
    pipe_state().await(buffer.free_event, buffer.free_id);
    return buffer;
  }
  void push(QueueBuffer* buffer, Route route) {
    if (!buffer) fault("EnQue: the tensor does not come from a queue");
    if (length_ == PipeState::kMostBuffers) fault("EnQue: the queue is full; call DeQue first");
    waiting_[(head_ + length_++) % PipeState::kMostBuffers] = buffer;
    buffer->ready_event = event_between(route.filler, route.reader);
    buffer->ready_id = pipe_state().signal(buffer->ready_event);
  }
  QueueBuffer& pop() {
    if (length_ == 0) fault("DeQue: the queue is empty; call EnQue first");
    QueueBuffer& buffer = *waiting_[head_];
    head_ = (head_ + 1) % PipeState::kMostBuffers;
    --length_;
    pipe_state().await(buffer.ready_event, buffer.ready_id);
    return buffer;
  }
  void release(QueueBuffer* buffer) const {
    if (!buffer) fault("FreeTensor: the tensor does not come from a queue");
    buffer->is_in_use = false;
    pipe_state().await(buffer->free_event, buffer->free_id);
    buffer->free_event = event_between(route_.reader, route_.filler);
    buffer->free_id = pipe_state().signal(buffer->free_event);
  }

  Route route_;
  int length_ = 0;

 private:
  QueueBuffer* buffers_ = nullptr;
  QueueBuffer* waiting_[PipeState::kMostBuffers] = {};
  int count_ = 0;
  int next_ = 0;
  int head_ = 0;
};

}  // namespace tilecast

namespace AscendC {

template <TPosition Source, TPosition Target, int32_t Depth, auto Mask = 0>
class TQueBind : public tilecast::Queue {
 public:
  TQueBind() : Queue(tilecast::route_of(Source, Target)) {}

  template <typename T>
  LocalTensor<T> AllocTensor() {
    return tilecast::tensor_in<T>(allocate(), route_.position);
  }
  template <typename T>
  bool EnQue(const LocalTensor<T>& tensor) {
    push(tensor.buffer_, route_);
    return true;
  }
  template <typename T>
  LocalTensor<T> DeQue() {
    return tilecast::tensor_in<T>(pop(), route_.position);
  }
  template <typename T>
  void FreeTensor(const LocalTensor<T>& tensor) {
    release(tensor.buffer_);
  }
  bool VacantInQue() const { return length_ < Depth; }
};

template <TPosition Position, int32_t Depth, auto Mask = 0>
class TQue
    : public TQueBind<tilecast::source_of(Position), tilecast::target_of(Position), Depth, Mask> {};

template <TPosition Position = TPosition::LCM>
class TBuf {
 public:
  template <typename T>
  LocalTensor<T> Get() const {
    if (!buffer_) tilecast::fault("Get: the TBuf has no buffer; call InitBuffer first");
    return tilecast::tensor_in<T>(*buffer_, Position);
  }
  template <typename T>
  LocalTensor<T> Get(uint32_t elements) const {
    return GetWithOffset<T>(elements, 0);
  }
  template <typename T>
  LocalTensor<T> GetWithOffset(uint32_t elements, uint32_t offset_bytes) const {
    LocalTensor<T> tensor = Get<T>();
    tensor.address_ += offset_bytes;
    tensor.SetSize(elements);
    return tensor;
  }

  tilecast::QueueBuffer* buffer_ = nullptr;
};

class TPipe {
 public:
  TPipe() { Init(); }
  TPipe(const TPipe&) = delete;
  TPipe& operator=(const TPipe&) = delete;
  ~TPipe() { Destroy(); }

  void Init() { (tilecast::pipe_state() = {}).pipe = this; }
  void Reset() {
    tilecast::pipe_state().drain();
    Init();
  }
  void Destroy() {
    if (tilecast::pipe_state().pipe != this) return;
    tilecast::pipe_state().drain();
    pipe_barrier(PIPE_ALL);
    tilecast::pipe_state().pipe = nullptr;
  }

  bool InitBuffer(tilecast::Queue& queue, uint8_t count, uint32_t size_bytes) {
    queue.init(count, size_bytes);
    return true;
  }
  template <TPosition Position>
  bool InitBuffer(TBuf<Position>& buffer, uint32_t size_bytes) {
    buffer.buffer_ =
        tilecast::pipe_state().add_buffers(tilecast::memory_of(Position), 1, size_bytes);
    return true;
  }

  TEventID FetchEventID(HardEvent event) {
    return tilecast::pipe_state().first_free_id(static_cast<uint8_t>(event));
  }
  template <HardEvent Event>
  TEventID FetchEventID() {
    return FetchEventID(Event);
  }
  template <HardEvent Event>
  TEventID AllocEventID() {
    return tilecast::pipe_state().take_id(static_cast<uint8_t>(Event));
  }
  template <HardEvent Event>
  void ReleaseEventID(TEventID id) {
    tilecast::pipe_state().release_id(static_cast<uint8_t>(Event), id);
  }
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() { return tilecast::pipe_state().pipe; }
