// In a mixed kernel, the vector cores send Matmul's requests to their cube core. The requests pass
// through the runtime's shared bytes, and flags between the two cores give their timing.
#pragma once

#include "cube_core.h"

namespace tilecast::mm {

// One vector core's. It starts out as zeros, and lasts through all blocks of that core.
struct Mailbox {
  static constexpr std::int64_t kRequests = 24;
  std::int64_t sent, served, replies_sent, replies_taken;
  Request requests[kRequests];
};

// The mailboxes take the upper half of the shared bytes.
inline Mailbox& mailbox_of(int sub_block) {
  static_assert(sizeof(Mailbox) * abi::kMostCores <= abi::kSharedBytes / 2);
  const int cube_slot = core().slot - (kIsCube ? 0 : 1 + core().sub_block);
  return reinterpret_cast<Mailbox*>(runtime->shared +
                                    (abi::kSharedBytes / 2))[cube_slot + 1 + sub_block];
}

inline int vector_cores_per_cube() { return core().kind == abi::KernelKind::MixedOneToTwo ? 2 : 1; }

// Between this core and the cube core, or on the cube core, the vector core `sub_block`.
inline void flag_with_peer(bool is_set, abi::Pipe source, int sub_block) {
  const int cube = core().slot / (vector_cores_per_cube() + 1);
  const int peer = kIsCube ? (cube * vector_cores_per_cube()) + sub_block : cube;
  runtime->flag(is_set, source, abi::Pipe::S, 0, -2 - peer);
}

// The vector core's end.
struct Client {
  bool is_connected = false;
  bool has_unanswered_work = false;
  std::int64_t replies_due = 0;  // in this block, as is the next
  std::int64_t replies_taken = 0;

  // Returns the number of its last reply.
  std::int64_t send(const Request& request, std::int64_t replies) {
    Mailbox& box = mailbox_of(core().sub_block);
    while (box.sent - box.served == Mailbox::kRequests) runtime->yield();
    Request& sent = box.requests[box.sent++ % Mailbox::kRequests] = request;
    sent.l1_start = memory_start(abi::Memory::L1);
    sent.l1_bytes = pipe_state().arena(AscendC::TPosition::A1).next_byte;
    flag_with_peer(true, abi::Pipe::S, 0);
    has_unanswered_work = replies == 0;
    return replies_due += replies;
  }
  void await(std::int64_t reply) {
    Mailbox& box = mailbox_of(core().sub_block);
    for (; replies_taken < reply; ++replies_taken, ++box.replies_taken) {
      while (box.replies_sent == box.replies_taken) runtime->yield();
      flag_with_peer(false, abi::Pipe::FIX, 0);
    }
  }
  void await_all_work() {
    if (has_unanswered_work) {
      Request finish;
      finish.wants_reply = true;
      send(finish, 1);
    }
    await(replies_due);
  }
  void quit() {
    await(replies_due);
    Request last;
    last.task = Task::Quit;
    send(last, 0);
    is_connected = false;
  }
};

inline Client& client() { return core_local<Client>(); }

inline void send_copy(const abi::Call& instruction) {
  if (!client().is_connected || instruction.out.memory != abi::Memory::L1) return;
  if (instruction.x.rank == 0 || instruction.x.memory != abi::Memory::GM)
    unsupported("filling L1 or TSCM from a vector core, except by a copy from GM");
  Request request;
  request.task = Task::Copy;
  request.source = instruction.x;
  request.copy = instruction.out;
  client().send(request, 0);
}

// The part of the cube core's L1 that holds one vector core's buffers.
class LentL1 {
 public:
  void place(Request& request) {
    Product& p = request.product;
    if (request.task == Task::Copy) return move(request, request.copy);
    for (Start* start : {&p.a.stored.start, &p.b.stored.start, &p.bias, &p.scales})
      move(request, *start);
  }

 private:
  template <typename Place>
  void move(const Request& request, Place& place) {
    if (place.memory != abi::Memory::L1) return;
    if (size_bytes_ == 0) {
      size_bytes_ = request.l1_bytes;
      first_byte_ = pipe_state().arena(AscendC::TPosition::A1).take("TSCM", size_bytes_);
    }
    const std::int64_t offset_bytes = place.address - request.l1_start;
    if (offset_bytes >= size_bytes_)
      unsupported("a vector core's tensor in L1, unless InitBuffer made it before the first use");
    std::uint8_t* moved = memory_start(abi::Memory::L1) + first_byte_ + offset_bytes;
    if (place.buffer_end) place.buffer_end = moved + (place.buffer_end - place.address);
    place.address = moved;
  }

  std::int64_t first_byte_ = 0;
  std::int64_t size_bytes_ = 0;
};

// The cube core's end. It takes the vector cores in turn, but stays with one whose sums are in L0C.
inline void serve(const Setup* const* setups) {
  const int clients = vector_cores_per_cube();
  bool has_quit[2] = {false, clients == 1};
  std::int64_t shared_products[2] = {};
  LentL1 lent[2];
  int idle_turns = 0;
  bool is_held = false;
  for (int sub = 0; !has_quit[0] || !has_quit[1]; sub = is_held ? sub : (sub + 1) % clients) {
    Mailbox& box = mailbox_of(sub);
    if (has_quit[sub] || box.served == box.sent) {
      if (++idle_turns % clients == 0) runtime->yield();
      continue;
    }
    idle_turns = 0;
    Request& request = box.requests[box.served % Mailbox::kRequests];
    const auto reply = [&] {
      flag_with_peer(true, abi::Pipe::FIX, sub);
      ++box.replies_sent;
    };
    flag_with_peer(false, abi::Pipe::S, sub);
    if (request.task == Task::Quit) {
      has_quit[sub] = true;
    } else if (request.is_for_both && ++shared_products[sub] <= shared_products[1 - sub]) {
      if (request.wants_reply) reply();
    } else {
      lent[sub].place(request);
      cube_core().run(*setups[request.object], request, reply);
    }
    if (request.task != Task::Copy) is_held = request.task == Task::Multiply;
    ++box.served;
  }
  cube_core().drain();
}

// On A2 and A3, UB and the cube's buffers meet only in GM. This is a vector core's room for that.
enum class Staged : std::uint8_t { A, B, Bias, Scales, C, Count };
inline Start stage_for(Staged what, abi::DType dtype) {
  static std::uint8_t* rooms[abi::kMostCores][static_cast<int>(Staged::Count)];
  std::uint8_t*& room = rooms[core().slot][static_cast<int>(what)];
  if (!room) room = static_cast<std::uint8_t*>(runtime->allocate(capacity_of(abi::Memory::UB)));
  return {room, nullptr, abi::Memory::GM, dtype};
}

}  // namespace tilecast::mm
