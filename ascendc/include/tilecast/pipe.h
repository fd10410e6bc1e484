// TPipe and the pools, which give memory to queues and buffers.
#pragma once

#include "queue.h"
#include "registers.h"

namespace tilecast {

template <int MostBuffers>
struct Pool {
  Arena arena;
  BufferTable<MostBuffers> table;

  // The buffers stay usable until others take their places.
  void reset() {
    pipe_state().await_free(table.buffers, MostBuffers);
    table.count = 0;
    arena.next_byte = arena.first_byte;
  }
};

inline Arena arena_from(Arena& parent, std::int64_t size_bytes) {
  const std::int64_t address = parent.take("InitBufPool", size_bytes);
  return {address, round_up(size_bytes, kBlockBytes), address, parent.memory};
}
inline Arena arena_over(Arena shared, std::int64_t size_bytes) {
  shared.next_byte = shared.first_byte;
  return arena_from(shared, size_bytes);
}

}  // namespace tilecast

#define EXTERN_IMPL_BUFPOOL(Name, position, most_buffers)                                  \
 public:                                                                                   \
  static constexpr AscendC::TPosition poolPos = position;                                  \
  void Init() { pool_ = {}; }                                                              \
  void Reset() { pool_.reset(); }                                                          \
  AscendC::TBufHandle GetBufHandle(uint8_t index) {                                        \
    if (index >= (most_buffers))                                                           \
      tilecast::fault("GetBufHandle: the index is %d, but the pool has %d buffers", index, \
                      static_cast<int>(most_buffers));                                     \
    return reinterpret_cast<AscendC::TBufHandle>(&pool_.table.buffers[index]);             \
  }                                                                                        \
  uint32_t GetCurAddr() const { return pool_.arena.next_byte; }                            \
  void SetCurAddr(uint32_t address) { pool_.arena.next_byte = address; }                   \
  uint8_t GetCurBufSize() const { return pool_.table.count; }                              \
  void SetCurBufSize(uint8_t count) { pool_.table.count = count; }                         \
  tilecast::Pool<(most_buffers)> pool_

namespace AscendC {

template <TPosition Position, uint32_t MostBuffers = 4>
class TBufPool {
  EXTERN_IMPL_BUFPOOL(TBufPool, Position, MostBuffers);

  bool InitBuffer(tilecast::BufferUser& user, uint8_t count, uint32_t size_bytes) {
    user.adopt(pool_.table.add(pool_.arena, count, size_bytes), count);
    return true;
  }
  template <TPosition Where>
  bool InitBuffer(TBuf<Where>& buffer, uint32_t size_bytes) {
    return InitBuffer(buffer, 1, size_bytes);
  }
  template <typename Part>
  bool InitBufPool(Part& part, uint32_t size_bytes) {
    part.pool_.arena = tilecast::arena_from(pool_.arena, size_bytes);
    return true;
  }
  template <typename Part, typename Shared>
  bool InitBufPool(Part& part, uint32_t size_bytes, Shared& shared) {
    part.pool_.arena = tilecast::arena_over(shared.pool_.arena, size_bytes);
    return true;
  }
};

class TPipe {
 public:
  TPipe() { Init(); }
  // All TPipes of a core share one state, so a copy goes on where the original stands.
  TPipe(const TPipe& other) { *this = other; }
  TPipe& operator=(const TPipe& other) {
    if (other.has_lost_buffers_)
      tilecast::unsupported("copying a TPipe that had buffers when another TPipe was made");
    has_lost_buffers_ = false;
    return *this;
  }
  ~TPipe() { Destroy(); }

  void Init() {
    if (state().pipe && state().table.count > 0) state().pipe->has_lost_buffers_ = true;
    has_lost_buffers_ = false;
    state().drain();
    (state() = {}).pipe = this;
    InitSocState();
  }
  void Reset() { Init(); }
  void Destroy() {
    if (state().pipe != this) return;
    DestroyWithoutPipeAll();
    pipe_barrier(PIPE_ALL);
  }
  void DestroyWithoutPipeAll() {
    state().drain();
    state().pipe = nullptr;
  }

  bool InitBuffer(tilecast::BufferUser& user, uint8_t count, uint32_t size_bytes) {
    tilecast::Arena& arena = state().arena(user.position());
    const int cut = arena.announce(count, size_bytes);
    user.adopt(state().table.add(arena, count, size_bytes), count, cut);
    return true;
  }
  template <TPosition Position>
  bool InitBuffer(TBuf<Position>& buffer, uint32_t size_bytes) {
    return InitBuffer(buffer, 1, size_bytes);
  }
  // Each tuple is an address and a size in bytes.
  template <typename Address, typename Size, typename... Others>
  bool InitBuffer(tilecast::Queue& queue, const Std::tuple<Address, Size>& first,
                  const Others&... others) {
    tilecast::QueueBuffer* next = state().table.add(1 + sizeof...(others));
    queue.adopt(next, 1 + sizeof...(others));
    const auto place = [&](const auto& range) {
      *next++ = {static_cast<int64_t>(Std::get<0>(range)),
                 tilecast::round_up(Std::get<1>(range), ONE_BLK_SIZE)};
    };
    (place(first), ..., place(others));
    return true;
  }

  template <typename Pool>
  bool InitBufPool(Pool& pool, uint32_t size_bytes) {
    tilecast::Arena& arena = state().arena(Pool::poolPos);
    arena.announce(1, size_bytes);
    pool.pool_.arena = tilecast::arena_from(arena, size_bytes);
    return true;
  }
  template <typename Pool, typename Shared>
  bool InitBufPool(Pool& pool, uint32_t size_bytes, Shared& shared) {
    pool.pool_.arena = tilecast::arena_over(shared.pool_.arena, size_bytes);
    return true;
  }

  TEventID FetchEventID(HardEvent event) {
    return state().first_free_id(static_cast<uint8_t>(event));
  }
  template <HardEvent Event>
  TEventID FetchEventID() {
    return FetchEventID(Event);
  }
  template <HardEvent Event>
  TEventID AllocEventID() {
    return state().take_id(static_cast<uint8_t>(Event));
  }
  template <HardEvent Event>
  void ReleaseEventID(TEventID id) {
    state().release_id(static_cast<uint8_t>(Event), id);
  }

 private:
  static tilecast::PipeState& state() { return tilecast::pipe_state(); }

  bool has_lost_buffers_ = false;
};

// All of that memory that no buffer has taken.
template <typename T, TPosition Position>
bool PopStackBuffer(LocalTensor<T>& tensor) {
  const tilecast::Arena& arena = tilecast::pipe_state().arena(Position);
  tensor = {Position, arena.next_byte, arena.size_bytes - arena.next_byte, nullptr};
  return arena.next_byte < arena.size_bytes;
}

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() { return tilecast::pipe_state().pipe; }
namespace AscendC {
using ::GetTPipePtr;
}
