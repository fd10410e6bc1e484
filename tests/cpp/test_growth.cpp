// Work is counted here, never timed.
#include <random>

#include "core/link/access_set.h"
#include "core/link/link.h"
#include "tests/cpp/script.h"

namespace tilecast::testing {
namespace {

using Triple = std::array<std::int64_t, 3>;

// Slices of a 3-D tensor.
class Slices {
 public:
  explicit Slices(const Triple& shape) : strides_{shape[1] * shape[2], shape[2], 1} {}

  Region at(const Triple& firsts, const Triple& counts, const Triple& steps = {1, 1, 1}) {
    TensorType type = type_of(Memory::GM, {counts[0], counts[1], counts[2]});
    std::int64_t offset = 0;
    for (std::size_t i = 0; i < 3; ++i) {
      type.strides[i] = strides_[i] * steps[i];
      offset += firsts[i] * strides_[i];
    }
    return {patterns_.emplace_back(pattern_of(type)), offset};
  }

 private:
  Triple strides_;
  std::deque<Pattern> patterns_;
};

TEST_CASE("an access set finds what a naive search finds, in the same order") {
  for (const Triple& shape : {Triple{9, 20, 50}, Triple{1, 3, 900}, Triple{4096, 16384, 16384}}) {
    std::mt19937_64 random(shape[0]);
    const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
    Slices slices(shape);
    AccessSet set;
    std::vector<Access> all;
    for (InstructionId id = 0; id < 700; ++id) {
      Triple firsts{};
      Triple counts{};
      Triple steps{};
      for (std::size_t i = 0; i < 3; ++i) {
        firsts[i] = shape[i] - 1 - below(std::min<std::int64_t>(shape[i], 900));
        steps[i] = 1 + below(3);
        counts[i] = 1 + below(std::min(below(4) * 9, (shape[i] - 1 - firsts[i]) / steps[i]) + 1);
        if (below(4) != 0) continue;
        firsts[i] += (counts[i] - 1) * steps[i];
        steps[i] = -steps[i];
      }
      const Region region = slices.at(firsts, counts, steps);
      using Ids = std::vector<InstructionId>;
      // Overlapping, covered, and the ends of lanes 0 and 1.
      std::array<Ids, 4> expected;
      std::array<Ids, 4> found;
      const auto note_end = [](Ids& ends, const Access& access) {
        ends.resize(2, access.instruction);
        ends.back() = access.instruction;
        return false;
      };
      std::erase_if(all, [&](const Access& access) {
        if (!overlap(access.region, region)) return false;
        expected[0].push_back(access.instruction);
        if (covers(region, access.region)) expected[1].push_back(access.instruction);
        note_end(expected[2 + access.lane], access);
        return (access.instruction + id) % 5 == 0;
      });
      set.visit_lane_ends(
          region, [&](const Access& access) { return note_end(found[2 + access.lane], access); });
      set.visit_covered(region, [&](const Access& access) {
        if (covers(region, access.region)) found[1].push_back(access.instruction);
        return false;
      });
      set.visit_overlapping(region, [&](const Access& access) {
        found[0].push_back(access.instruction);
        return (access.instruction + id) % 5 == 0;
      });
      REQUIRE(found == expected);
      all.push_back({.region = region, .instruction = id, .lane = static_cast<LaneId>(below(2))});
      set.add(all.back());
    }
  }
}

TEST_CASE("ten times the slices take under twenty times the steps") {
  const auto steps_for = [](int kind, std::int64_t count) {
    Slices slices({8, 8, count * 16});
    AccessTree tree({});
    for (std::int64_t i = 0; i < count; ++i) {
      const std::array regions{slices.at({0, 0, i * 16}, {4, 4, 16}),
                               slices.at({0, 0, i * 16}, {1, 1 + (i % 8), 1 + (i % 16)}),
                               slices.at({0, 0, i * 16}, {2, 2, 4}, {1 + (i % 7), 1 + (i % 5), 2})};
      REQUIRE(tree.find(regions[kind], AccessTree::Wanted::Overlapping).empty());
      tree.add({.region = regions[kind]});
    }
    return tree.steps();
  };
  for (int kind = 0; kind < 3; ++kind) CHECK(steps_for(kind, 5000) < 20 * steps_for(kind, 500));
}

TEST_CASE("sync_all is linked in proportion to the cores") {
  constexpr std::size_t kCores = 4;
  Script s;
  for (std::size_t core = 0; core < kCores; ++core) {
    s.on_core("AIV" + std::to_string(core));
    s.load(s.tensor(Memory::UB, {64}), s.tensor(Memory::GM, {64}));
    s.recorder.record_sync_all(0);
  }
  s.recorder.finish();
  const Graph graph = link(s.recorder.program(), s.recorder.chip(), {}).graph;
  CHECK(graph.edges.size() == kCores);
  CHECK(graph.barriers.at(0).sources.size() == kCores);
}

}  // namespace
}  // namespace tilecast::testing
