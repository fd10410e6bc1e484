#include <cmath>
#include <nlohmann/json.hpp>

#include "core/analysis/profile_queries.h"
#include "core/trace/trace_writer.h"
#include "tests/cpp/script.h"

namespace tilecast::testing {
namespace {

template <typename Value>
std::string text_of(Value value) {
  std::array<char, kLongestNumber> buffer{};
  return {buffer.data(), put(buffer.data(), value)};
}

TEST_CASE("times keep every nanosecond, whether an importer rounds or truncates") {
  CHECK(text_of(Nanoseconds{7}) == "0.007");
  CHECK(text_of(Nanoseconds{12'500}) == "12.500");
  for (const std::int64_t first : {0LL, 99'990'000LL, 4'100'000'000LL}) {
    int wrong = 0;
    for (std::int64_t count = first; count < first + 20'000; ++count) {
      const double read = std::stod(text_of(Nanoseconds{count})) * 1000;
      wrong += static_cast<std::int64_t>(read) != count || std::llround(read) != count ? 1 : 0;
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("rates have two decimals") {
  CHECK(text_of(Hundredths{0}) == "0.00");
  CHECK(text_of(Hundredths{356.174}) == "356.17");
  CHECK(text_of(Hundredths{9.999}) == "10.00");
}

TEST_CASE("a trace of many chunks is valid JSON with its slices in the order of their ends") {
  constexpr int kTiles = 1000;
  Script script(R"({"scalar": {"issue_cycles": 3}})");
  for (int tile = 0; tile < kTiles; ++tile) {
    script.on_core(concat("aiv", tile % 3));
    Tensor& local = script.tensor(Memory::UB, {128 + tile});
    script.load(local, script.tensor(Memory::GM, {128 + tile}));
    script.unary("vexp", local, local);
  }
  script.run({.keep_issue_runs = true});
  std::string text;
  write_trace(script.recorder.program(), script.recorder.chip(), script.result,
              {.verdict = "not UTF-8: \xff"}, [&](std::string_view chunk) { text += chunk; });

  const nlohmann::json trace = nlohmann::json::parse(text);
  int exponentials = 0;
  std::vector<std::int64_t> ends;
  for (const nlohmann::json& event : trace.at("traceEvents")) {
    if (event.at("ph") != "X") continue;
    exponentials += event.at("name") == "VEXP" ? 1 : 0;
    ends.push_back(
        std::llround((event.at("ts").get<double>() + event.at("dur").get<double>()) * 1000));
  }
  CHECK(exponentials == kTiles);
  CHECK(std::ranges::is_sorted(ends));
  CHECK(ends.back() == script.result.schedule.elapsed_cycles);
}

TEST_CASE("a position waits for its own core, and for every core after an operator") {
  Script script;
  script.on_core("aiv0");
  script.recorder.record_scalar(300, 0);
  script.on_core("aiv1");
  script.recorder.record_scalar(100, 0);
  script.recorder.record_scalar(50, 0);
  script.recorder.end_op(false);
  script.recorder.record_scalar(10, 0);
  script.run();
  CHECK(completion_times(script.recorder.program(), script.result.schedule,
                         {{0, 1}, {2, 2}, {2, 0}, {3, 2}, {4, 2}}) ==
        std::vector<Cycles>{0, 100, 300, 300, 1310});
}

}  // namespace
}  // namespace tilecast::testing
