#pragma once

#include <atomic>
#include <cstdint>

#include "isa/error.h"

namespace tilecast {

// Lets another thread follow a simulation, and stop it.
struct Watch {
  std::atomic<double> progress{0};  // from 0 to 1
  std::atomic<bool> cancelled{false};
};

struct Options {
  bool strict = false;       // overflows and races throw
  bool manual_sync = false;  // only flags and barriers order the pipes
  bool warm_l2 = false;
  // How much of L2 starts out holding other operators' unwritten results.
  double dirty_l2_fraction = 0;
  bool keep_issue_runs = false;  // for a timeline of the scalar pipe
  Watch* watch = nullptr;

  // Cheap enough for an inner loop: it acts once in many steps.
  void report_progress(std::uint64_t step, std::uint64_t steps, double from, double to) const {
    constexpr std::uint64_t kEvery = 1U << 14U;
    if (step % kEvery != 0 || !watch) return;
    watch->progress =
        from + ((to - from) * static_cast<double>(step) / static_cast<double>(steps + 1));
    if (watch->cancelled) fail(ErrorKind::Cancelled, "the simulation was stopped");
  }
};

}  // namespace tilecast
