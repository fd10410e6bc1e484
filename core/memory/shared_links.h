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

  explicit SharedLinks(std::array<double, 2> capacities) : capacities_(capacities) {}

  void start(double bytes, double cap, Links links, std::uint32_t token);
  [[nodiscard]] double now() const { return now_; }
  double next_finish();         // kNever without flows
  void advance(double time);    // at most to next_finish()
  std::uint32_t finish_next();  // advances to next_finish(), and returns that flow's token
  LinkHistory take_history() { return std::move(history_); }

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
  std::array<double, 2> loads_{};
  std::vector<FlowClass> classes_;  // the first `active_` have flows, by rising cap
  std::size_t active_ = 0;
  double now_ = 0;
  bool is_stale_ = false;
  double next_finish_ = kNever;
  std::size_t next_class_ = 0;
  LinkHistory history_;
};

}  // namespace tilecast
