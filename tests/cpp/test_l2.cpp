// The L2 model against naive caches that go line by line.
#include <doctest/doctest.h>

#include <list>
#include <map>
#include <random>
#include <set>

#include "core/memory/l2_cache.h"
#include "tests/cpp/script.h"

namespace tilecast::testing {
namespace {

using namespace memory_names;
using Line = std::pair<StorageId, std::int64_t>;

constexpr std::int64_t kLineBytes = 32;  // the toy chip's sector
constexpr std::int64_t kLines = 2048;

class NaiveLru {
 public:
  explicit NaiveLru(std::int64_t lines) : capacity_(lines) {}

  [[nodiscard]] bool holds(const Line& line) const { return places_.contains(line); }
  void touch(const Line& line) {
    if (holds(line)) order_.erase(places_[line]);
    order_.push_front(line);
    places_[line] = order_.begin();
    if (std::ssize(order_) <= capacity_) return;
    places_.erase(order_.back());
    order_.pop_back();
  }

 private:
  std::int64_t capacity_;
  std::list<Line> order_;
  std::map<Line, std::list<Line>::iterator> places_;
};

std::set<Line> lines_of(const GmAccess& access) {
  const TensorType& type = access.operand->type;
  std::set<Line> lines;
  for (std::int64_t row = 0; row < type.shape[0]; ++row) {
    for (std::int64_t column = 0; column < type.shape[1]; ++column) {
      const std::int64_t element = access.ref.offset + (row * type.strides[0]) + column;
      lines.emplace(access.ref.storage, element * 2 / kLineBytes);
    }
  }
  return lines;
}

double misses_in(NaiveLru& cache, const std::set<Line>& lines) {
  const auto misses =
      std::ranges::count_if(lines, [&](const Line& line) { return !cache.holds(line); });
  for (const Line& line : lines) cache.touch(line);
  return static_cast<double>(misses);
}

// Calls check(lines, missed lines) for each of the script's transfers, in order.
template <typename Check>
void replay(Script& s, Check check) {
  const Program& program = s.recorder.program();
  const Options options;
  const BigVector<Cycles> ends(program.size());
  const MemoryState state;
  L2Cache cache(program, s.recorder.chip(), options, state, ends);
  for (InstructionId id = 0; id < program.size(); ++id) {
    const GmAccess access(program, id);
    const std::set<Line> lines = lines_of(access);
    check(lines, cache.access(id, access).missed_share * static_cast<double>(lines.size()));
  }
}

TEST_CASE("L2 misses what a line-by-line LRU misses") {
  std::mt19937 dice(7);  // NOLINT(bugprone-random-generator-seed): tests must repeat
  const auto below = [&](std::int64_t limit) { return static_cast<int>(dice() % limit); };
  for (const std::int64_t height : {40, 400}) {  // it all fits, and it does not
    Script s;
    const std::array matrices{&s.tensor(GM, {height, 256}), &s.tensor(GM, {height, 301})};
    std::vector<Tensor*> tiles;
    for (int step = 0; step < 600; ++step) {
      Tensor& whole = *matrices[below(2)];
      const int rows = 1 + below(8);
      const int columns = 1 + below(128);
      Tensor& band = s.slice(whole, 0, below(height - rows), rows);
      tiles.push_back(&s.slice(band, 1, below(whole.type.shape[1] - columns), columns));
      s.load(s.tensor({.memory = UB}),
             below(3) == 0 ? *tiles[below(std::ssize(tiles))] : *tiles.back());
    }
    // A tile is evicted whole, so at the brink the model acts as a cache up to one tile smaller.
    NaiveLru same(kLines);
    NaiveLru smaller(kLines - 160);
    replay(s, [&](const std::set<Line>& lines, double missed) {
      REQUIRE(missed >= misses_in(same, lines) - 1e-6);
      REQUIRE(missed <= misses_in(smaller, lines) + 1e-6);
    });
  }
}

TEST_CASE("L2's hits fall off near capacity as a set-associative cache's do") {
  constexpr std::int64_t kWays = 16;
  for (const std::int64_t rows : {128, 192, 224, 256, 288, 320, 448}) {  // 256 fill it
    Script s(R"({"memory": {"l2_ways": 16}})");
    Tensor& matrix = s.tensor(GM, {rows, 128});
    for (int step = 0; step < 2 * rows; ++step)
      s.load(s.tensor({.memory = UB}), s.slice(matrix, 0, step % static_cast<int>(rows), 1));
    std::mt19937 dice(1);  // NOLINT(bugprone-random-generator-seed): tests must repeat
    std::map<Line, std::size_t> set_of;
    std::deque<NaiveLru> sets;
    for (int set = 0; set < kLines / kWays; ++set) sets.emplace_back(kWays);
    double difference = 0;
    replay(s, [&](const std::set<Line>& lines, double missed) {
      difference += missed;
      for (const Line& line : lines)
        difference -=
            misses_in(sets[set_of.try_emplace(line, dice() % sets.size()).first->second], {line});
    });
    CHECK(std::abs(difference) / static_cast<double>(rows * 8) < 0.1);
  }
}

}  // namespace
}  // namespace tilecast::testing
