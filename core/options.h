#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "isa/error.h"

namespace tilecast {

// Lets the caller follow a simulation, and stop it by throwing from the callback.
class Watch {
 public:
  // The callback gets the progress, from 0 to 1. It is called very often, so it must be cheap.
  explicit Watch(std::function<void(double)> callback) : callback_(std::move(callback)) {}

  bool is_due() { return steps_++ % kStepsBetweenCalls == 0; }
  void report(double progress) { callback_(progress_ = progress); }
  void repeat_report() { callback_(progress_); }

 private:
  // Few, since one step may search a million accesses.
  static constexpr std::uint32_t kStepsBetweenCalls = 64;

  std::function<void(double)> callback_;
  std::uint32_t steps_ = 0;
  double progress_ = 0;
};

struct Options {
  bool strict = false;       // what is certain to fail on the board throws
  bool manual_sync = false;  // only flags and barriers order the pipes
  bool warm_l2 = false;
  bool keep_issue_runs = false;         // for a timeline of the scalar pipe
  bool manual_vector_barriers = false;  // the compiler adds none
  Watch* watch = nullptr;

  // Every long loop calls one of these two in each step.
  void poll() const {
    if (watch && watch->is_due()) watch->repeat_report();
  }
  void report_progress(std::uint64_t step, std::uint64_t steps, double from, double to) const {
    if (!watch || !watch->is_due()) return;
    watch->report(from +
                  ((to - from) * static_cast<double>(step) / static_cast<double>(steps + 1)));
  }
};

}  // namespace tilecast
