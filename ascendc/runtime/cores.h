// Runs the cores of one launch in turn, each until it must wait for another.
#pragma once

#include <ucontext.h>

#include <deque>
#include <functional>

#include "ascendc/include/tilecast/abi.h"
#include "ascendc/runtime/memories.h"
#include "core/record/recorder.h"

namespace tilecast::ascendc {

class Cores {
 public:
  // `runtime.core` follows the core that is running.
  Cores(Recorder& recorder, abi::Runtime& runtime, const abi::Launch& launch,
        abi::Thunk vector_thunk, abi::Thunk cube_thunk, SiteId site);

  // False if some cores wait for ever. The simulation of what they recorded says why.
  bool run();

  // These count signals, and let other cores run until a wait is over. They record nothing.
  void set_flag(int mode, int id);
  void wait_flag(int id);
  bool sync_all();  // returns whether a core of the other kind called it too
  void yield();

  [[nodiscard]] bool is_on_cube() const { return current_->is_cube; }

 private:
  static constexpr std::size_t kFlagIds = 16;
  static constexpr std::size_t kModes = 3;
  static constexpr std::size_t kStackBytes = std::size_t{8} << 20U;

  struct Core {
    explicit Core(std::size_t memory_bytes) : memory(memory_bytes) {}

    abi::Core shown;
    Pages stack{kStackBytes};
    Pages memory;
    ucontext_t context{};
    CoreId id = 0;
    int number = 0;
    bool is_cube = false;
    bool has_ended = false;
    std::function<bool()> may_go_on;  // while it waits
    std::array<std::array<std::int64_t, kFlagIds>, kModes> sets{};
    std::array<std::int64_t, kFlagIds> waits{};
    std::int64_t barriers = 0;
    std::int64_t idle_yields = 0;
  };

  void add_core(bool is_cube, int number, int sub_block, int sub_blocks);
  void run_blocks();
  void wait_until(std::function<bool()> condition);
  [[nodiscard]] std::int64_t signals_for(const Core& waiter, std::size_t id) const;

  Recorder& recorder_;
  abi::Runtime& runtime_;
  const abi::Launch& launch_;
  std::array<abi::Thunk, 2> thunks_;  // for a vector core, and for a cube core
  SiteId site_;
  std::int64_t width_ = 0;  // the blocks that run side by side
  std::deque<Core> cores_;
  Core* current_ = nullptr;
  ucontext_t scheduler_{};
};

}  // namespace tilecast::ascendc
