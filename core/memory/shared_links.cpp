#include "core/memory/shared_links.h"

#include <algorithm>

namespace tilecast {

void LinkHistory::add(double begin, double end, const std::array<double, 2>& rates) {
  if (const auto count = static_cast<double>(bytes.size());
      begin >= (count - 1) * slice_cycles && end < count * slice_cycles) {  // the usual case
    bytes.back()[0] += rates[0] * (end - begin);
    bytes.back()[1] += rates[1] * (end - begin);
    return;
  }
  while (end >= slice_cycles * kMostSlices) {
    std::vector<std::array<double, 2>> merged((bytes.size() + 1) / 2);
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      merged[i / 2][0] += bytes[i][0];
      merged[i / 2][1] += bytes[i][1];
    }
    bytes = std::move(merged);
    slice_cycles *= 2;
  }
  for (auto slice = static_cast<std::size_t>(begin / slice_cycles); begin < end; ++slice) {
    if (slice >= bytes.size()) bytes.resize(slice + 1);
    const double until = std::min(end, static_cast<double>(slice + 1) * slice_cycles);
    bytes[slice][0] += rates[0] * (until - begin);
    bytes[slice][1] += rates[1] * (until - begin);
    begin = until;
  }
}

void SharedLinks::start(double bytes, double cap, Links links, std::uint32_t token) {
  std::size_t index = 0;
  while (index < active_ && (classes_[index].cap != cap || classes_[index].links != links)) ++index;
  if (index == active_) {
    if (active_++ == classes_.size()) classes_.emplace_back();
    classes_[index].cap = cap;
    classes_[index].links = links;
    classes_[index].odometer = 0;
    for (; index > 0 && classes_[index - 1].cap > cap; --index)
      std::swap(classes_[index - 1], classes_[index]);
  }
  FlowClass& group = classes_[index];
  group.flows.push_back({.goal = group.odometer + bytes, .token = token});
  std::ranges::push_heap(group.flows, std::greater<Flow>{});
  is_drifting_ = drift_cycles_ > 0;
  is_stale_ = true;
}

// Water-filling: all rates rise together, and a class stops at its cap or when a link is full.
void SharedLinks::share() {
  std::array<double, 2> rising{};
  for (std::size_t link = 0; link < 2; ++link)
    limits_[link] = saved_bytes_[link] >= 1 ? kNever : capacities_[link];
  loads_ = {};
  for (std::size_t i = 0; i < active_; ++i) {
    FlowClass& group = classes_[i];
    group.rate = group.cap;
    for (std::size_t link = 0; link < 2; ++link) {
      if (!group.links[link]) continue;
      rising[link] += static_cast<double>(group.flows.size());
      loads_[link] += group.cap * static_cast<double>(group.flows.size());
    }
  }
  if (loads_[0] <= limits_[0] && loads_[1] <= limits_[1]) return;

  loads_ = {};
  std::array<double, 2> full_at{kNever, kNever};
  const auto settle = [&](FlowClass& group, double rate) {
    group.rate = rate;
    for (std::size_t link = 0; link < 2; ++link) {
      if (!group.links[link]) continue;
      rising[link] -= static_cast<double>(group.flows.size());
      loads_[link] += rate * static_cast<double>(group.flows.size());
    }
  };
  for (std::size_t i = 0; i < active_; ++i) classes_[i].rate = -1;
  for (std::size_t lowest = 0; lowest < active_;) {
    if (classes_[lowest].rate >= 0) {
      ++lowest;
      continue;
    }
    for (std::size_t link = 0; link < 2; ++link) {
      full_at[link] = rising[link] > 0 ? (limits_[link] - loads_[link]) / rising[link] : kNever;
    }
    const std::size_t first_full = full_at[0] <= full_at[1] ? 0 : 1;
    if (classes_[lowest].cap <= full_at[first_full]) {
      settle(classes_[lowest], classes_[lowest].cap);
      continue;
    }
    for (std::size_t i = lowest; i < active_; ++i) {
      if (classes_[i].rate < 0 && classes_[i].links[first_full])
        settle(classes_[i], full_at[first_full]);
    }
  }
}

double SharedLinks::next_finish() {
  if (!is_stale_) return next_finish_;
  is_stale_ = false;
  share();
  next_finish_ = kNever;
  for (std::size_t i = 0; i < active_; ++i) {
    const FlowClass& group = classes_[i];
    const double finish =
        now_ + (std::max(group.flows.front().goal - group.odometer, 0.0) / group.rate);
    if (finish < next_finish_) {
      next_finish_ = finish;
      next_class_ = i;
    }
  }
  next_spent_link_ = -1;
  for (int link = 0; link < 2; ++link) {
    if (limits_[link] != kNever || loads_[link] <= capacities_[link]) continue;
    const double spent = now_ + (saved_bytes_[link] / (loads_[link] - capacities_[link]));
    if (spent < next_finish_) {
      next_finish_ = spent;
      next_spent_link_ = link;
    }
  }
  return next_finish_;
}

void SharedLinks::advance(double time) {
  if (time <= now_) return;
  if (active_ > 0) {
    next_finish();
    for (std::size_t i = 0; i < active_; ++i)
      classes_[i].odometer += classes_[i].rate * (time - now_);
    history_.add(now_, time, loads_);
  }
  if (is_drifting_) {
    for (std::size_t link = 0; link < 2; ++link) {
      const double unused = capacities_[link] - (active_ > 0 ? loads_[link] : 0);
      saved_bytes_[link] = std::clamp(saved_bytes_[link] + (unused * (time - now_)), 0.0,
                                      capacities_[link] * drift_cycles_);
    }
  }
  now_ = time;
}

void SharedLinks::realign() {
  saved_bytes_ = {};
  is_drifting_ = is_drifting_ && active_ > 0;
  is_stale_ = true;
}

// Bytes that were paid for with savings show when those were made.
LinkHistory SharedLinks::take_history() {
  for (std::size_t slice = history_.bytes.size(); slice-- > 1;) {
    for (std::size_t link = 0; link < 2 && drift_cycles_ > 0; ++link) {
      const double excess =
          std::max(history_.bytes[slice][link] - (capacities_[link] * history_.slice_cycles), 0.0);
      history_.bytes[slice][link] -= excess;
      history_.bytes[slice - 1][link] += excess;
    }
  }
  return std::move(history_);
}

std::uint32_t SharedLinks::finish_next() {
  advance(next_finish());
  is_stale_ = true;
  if (next_spent_link_ >= 0) {
    saved_bytes_[next_spent_link_] = 0;
    return kNoFlow;
  }
  std::vector<Flow>& flows = classes_[next_class_].flows;
  const std::uint32_t token = flows.front().token;
  std::ranges::pop_heap(flows, std::greater<Flow>{});
  flows.pop_back();
  if (flows.empty()) {
    for (std::size_t i = next_class_ + 1; i < active_; ++i) std::swap(classes_[i - 1], classes_[i]);
    --active_;
  }
  return token;
}

}  // namespace tilecast
