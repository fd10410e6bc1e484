// Max-min fair sharing of two links among flows that each have a rate cap of their own.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <vector>

namespace tilecast {

inline constexpr double kNever = std::numeric_limits<double>::infinity();

// Bytes carried by each link in equal slices of time. The slices widen as the run grows.
struct LinkHistory {
  static constexpr std::size_t kMostSlices = 1024;
  double slice_cycles = 32;
  std::vector<std::array<double, 2>> bytes;

  void add(double begin, double end, const std::array<double, 2>& rates);
};

// Flows with the same cap and links always move at one rate, so they form a class with one
// odometer. An event then costs the number of classes, which is small, not the number of flows.
class SharedLinks {
 public:
  using Links = std::array<bool, 2>;

  static constexpr std::uint32_t kNoFlow = std::numeric_limits<std::uint32_t>::max();

  // Real cores drift apart, so that some use a link while others compute. Equal simulated cores
  // would stay in step and leave it idle together. So a link saves up to `drift_cycles` of unused
  // time, and spends it on the next rush. In total it never carries more than its capacity allows.
  explicit SharedLinks(std::array<double, 2> capacities, double drift_cycles = 0)
      : capacities_(capacities), drift_cycles_(drift_cycles) {}

  // The cores are in step again, at a launch or a barrier. Only using a link sets them apart.
  void realign();
  void start(double bytes, double cap, Links links, std::uint32_t token);
  [[nodiscard]] double now() const { return now_; }
  double next_finish();       // kNever without flows
  void advance(double time);  // at most to next_finish()
  // Advances to next_finish(), and returns that flow's token or kNoFlow.
  std::uint32_t finish_next();
  LinkHistory take_history();

 private:
  struct Flow {
    double goal;  // the odometer's reading at which it ends
    std::uint32_t token;
    bool operator>(const Flow& other) const {
      return goal != other.goal ? goal > other.goal : token > other.token;
    }
  };
  struct FlowClass {
    double cap = 0;
    Links links{};
    double rate = 0;
    double odometer = 0;
    std::vector<Flow> flows;  // a heap
  };

  void share();

  std::array<double, 2> capacities_;
  double drift_cycles_;
  bool is_drifting_ = false;
  std::array<double, 2> saved_bytes_{};
  std::array<double, 2> limits_{};  // the capacities, or none while savings last
  std::array<double, 2> loads_{};
  std::vector<FlowClass> classes_;  // the first `active_` have flows, by rising cap
  std::size_t active_ = 0;
  double now_ = 0;
  bool is_stale_ = false;
  double next_finish_ = kNever;
  std::size_t next_class_ = 0;
  int next_spent_link_ = -1;  // where the next event is that a link's savings run out
  LinkHistory history_;
};

}  // namespace tilecast
