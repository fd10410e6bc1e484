// Cycle counts derived by hand. On the toy chip a GM transfer waits 100 cycles, 50 more on a miss,
// then moves 32 B a cycle. So a tile of 2,560 B loads in 230 cycles, or 180 from L2, and stores in
// 180. It is 10 repeats: 10 cycles of vabs, 40 of vexp.
#include "core/analysis/analysis.h"
#include "tests/cpp/script.h"

namespace tilecast::testing {
namespace {

using namespace memory_names;
using namespace dtype_names;

constexpr int kTile = 1280;
constexpr int kHalfOfUb = 16384;  // also half of L2

InstructionId load_tile(Script& s) { return s.load(s.tensor(UB, {kTile}), s.tensor(GM, {kTile})); }

void exp_through(Script& s, Tensor& buffer) {
  s.load(buffer, s.tensor(GM, {kTile}));
  s.unary("vexp", buffer, buffer);
  s.load(s.tensor(GM, {kTile}), buffer);
}

TEST_CASE("one buffer runs tiles one after another") {
  Script s;
  Tensor& buffer = s.tensor(UB, {kTile});
  exp_through(s, buffer);
  exp_through(s, buffer);
  CHECK(s.run() == 2 * (230 + 40 + 180));
  CHECK(s.cause(1) == Cause::Data);
  CHECK(s.cause(3) == Cause::Space);
}

TEST_CASE("two buffers overlap, whether tensors or halves of one") {
  Script s;
  SUBCASE("tensors") {
    exp_through(s, s.tensor(UB, {kTile}));
    exp_through(s, s.tensor(UB, {kTile}));
  }
  SUBCASE("halves") {
    Tensor& both = s.tensor(UB, {2 * kTile});
    exp_through(s, s.slice(both, 0, 0, kTile));
    exp_through(s, s.slice(both, 0, kTile, kTile));
  }
  // The second load spends its latency while it waits behind the first.
  CHECK(s.run() == 230 + 80 + 40 + 180);
  CHECK(buffer_uses(s.recorder.program(), s.result).front().peak_bytes <= 2 * 2560);
}

TEST_CASE("transfers back to back pay one latency") {
  Script s;
  load_tile(s);
  load_tile(s);
  CHECK(s.run() == 150 + (2 * 80));
}

TEST_CASE("a read recorded before the first write waits for it") {
  Script s;
  Tensor& x = s.tensor(UB, {kTile});
  const InstructionId reader = s.unary("vabs", x, s.tensor(UB, {kTile}));
  s.load(x, s.tensor(GM, {kTile}));
  const InstructionId rewriter = s.load(x, s.tensor(GM, {kTile}));
  s.run();
  CHECK(s.start(reader) == 230);
  CHECK(s.start(rewriter) == 240);
}

TEST_CASE("many early reads each wait for their own part") {
  constexpr int kRows = 40;
  Script s;
  Tensor& mailbox = s.tensor(GM, {kRows, kTile});
  mailbox.ready = false;
  s.on_core("aiv0");
  for (int row = 0; row < kRows; ++row) s.load(s.tensor(UB, {kTile}), s.slice(mailbox, 0, row, 1));
  s.on_core("aiv1");
  for (int row = 0; row < kRows; ++row) {
    s.recorder.record_barrier("ALL", 0);
    s.recorder.record_scalar(1000, 0);
    s.load(s.slice(mailbox, 0, row, 1), s.filled(UB, {kTile}));
  }
  s.run();
  for (int row = 0; row < kRows; ++row) CHECK(s.start(row) == s.end(kRows + (3 * row) + 2));
}

TEST_CASE("a read that nothing feeds is a deadlock") {
  Script s;
  Tensor& x = s.tensor(UB, {kTile});
  SUBCASE("never written") { s.unary("vabs", x, s.tensor(UB, {kTile})); }
  SUBCASE("written only in place") {
    for (int i = 0; i < 2; ++i) s.unary("vabs", x, x);
  }
  check_fails(ErrorKind::Deadlock, "which nothing writes", [&] { s.run(); });
}

TEST_CASE("GM orders one core, but not two") {
  Script s;
  Tensor& gm = s.tensor(GM, {kTile});
  s.on_core("aiv0");
  s.load(gm, s.filled(UB, {kTile}));
  const InstructionId here = s.load(s.tensor(UB, {kTile}), gm);
  s.on_core("aiv1");
  const InstructionId there = s.load(s.tensor(UB, {kTile}), gm);
  s.run();
  CHECK(s.start(here) == 180);
  CHECK(s.start(there) == 0);
}

TEST_CASE("a full queue stops issue to every pipe") {
  Script s(R"({"scalar": {"issue_cycles": 5, "queue_depth": 2}})");
  for (int i = 0; i < 4; ++i) s.unary("vexp", s.filled(UB, {kTile}), s.tensor(UB, {kTile}));
  const InstructionId load = load_tile(s);
  s.run();
  // The fourth vexp finds room when the second starts, at 5 + 40.
  CHECK(s.start(load) == 45 + 5 + 5);
  CHECK(s.cause(load) == Cause::Issue);
  CHECK(s.end(3) == 5 + (4 * 40));
}

TEST_CASE("scalar work delays what follows, past 2^32 cycles too") {
  Script s;
  s.recorder.record_scalar(10'000'000'000, 0);
  load_tile(s);
  CHECK(s.run() == 10'000'000'230);
}

TEST_CASE("under manual sync only flags order the pipes") {
  Script s;
  Tensor& x = s.tensor(UB, {kTile});
  s.load(x, s.tensor(GM, {kTile}));
  Cycles expected = 0;
  SUBCASE("no flag") {}
  SUBCASE("a set and a wait take a cycle each") {
    s.set_flag("PIPE-MTE2", "PIPE-V");
    s.wait_flag("PIPE-MTE2", "PIPE-V");
    expected = 232;
  }
  const InstructionId reader = s.unary("vabs", x, x);
  s.run({.manual_sync = true});
  CHECK(s.start(reader) == expected);
  CHECK((std::ranges::count(s.result.findings, "race", &Finding::kind) == 0) == (expected != 0));
}

TEST_CASE("a flag between cores takes 50 cycles, and may be waited for first") {
  Script s;
  s.on_core("aic0");
  const InstructionId wait = s.wait_flag("aiv0_PIPE-MTE2", "aic0_PIPE-M");
  s.on_core("aiv0");
  load_tile(s);
  s.set_flag("aiv0_PIPE-MTE2", "aic0_PIPE-M");
  s.run();
  CHECK(s.start(wait) == 230 + 1 + 50);
}

TEST_CASE("flag mistakes are named") {
  Script s;
  const auto fails = [&](ErrorKind kind, const char* part) {
    check_fails(kind, part, [&] { s.run(); });
  };
  SUBCASE("no set") {
    s.wait_flag("M", "V");
    fails(ErrorKind::Deadlock, "has no set_flag");
  }
  SUBCASE("no wait") {
    s.set_flag("M", "V");
    fails(ErrorKind::Flag, "is never waited for");
  }
  SUBCASE("set twice") {
    for (int i = 0; i < 2; ++i) s.set_flag("M", "V");
    for (int i = 0; i < 2; ++i) s.wait_flag("M", "V");
    fails(ErrorKind::Flag, "set twice before its wait");
  }
  SUBCASE("a cycle") {
    s.wait_flag("M", "V");
    s.set_flag("V", "M");
    s.wait_flag("V", "M");
    s.set_flag("M", "V");
    fails(ErrorKind::Deadlock, "wait for each other in a cycle");
  }
}

TEST_CASE("sync_all holds every core until the slowest has drained") {
  Script s;
  s.on_core("aiv0");
  s.recorder.record_sync_all(0);
  const InstructionId after = load_tile(s);
  s.on_core("aiv1");
  load_tile(s);
  s.recorder.record_sync_all(0);
  s.run();
  CHECK(s.start(after) == 230 + 50);
}

TEST_CASE("the unit flag lets FixPipe trail the last mmad") {
  for (const bool unit_flag : {false, true}) {
    Script s;
    Tensor& sum = s.tensor(L0C, {64, 64}, FP32);
    s.binary("mmad", s.filled(L0A, {64, 64}), s.filled(L0B, {64, 64}), sum,
             {.unit_flag = unit_flag});
    s.load(s.tensor(GM, {64, 64}, FP32), sum);
    // 4 x 4 x 4 fractals at 10 cycles, then 16 KiB out, or the flag's 10 cycles.
    CHECK(s.run() == 640 + (unit_flag ? 10 : 100 + 512));
  }
}

TEST_CASE("mmad pads to fractals of its dtype") {
  const auto cycles = [](DType dtype, int m, int k, int n) {
    Script s;
    Tensor& x = s.tensor(L0A, {m, k}, dtype);
    Tensor& y = s.tensor(L0B, {k, n}, dtype);
    x.ready = y.ready = true;
    s.binary("mmad", x, y, s.tensor({.memory = L0C}));
    return s.run();
  };
  CHECK(cycles(FP16, 1, 64, 17) == 1 * 4 * 2 * 10);
  CHECK(cycles(INT8, 16, 64, 16) == 2 * 10);
  CHECK(cycles(FP32, 16, 64, 16) == 8 * 20);
}

TEST_CASE("a new tensor waits for the one whose memory it takes") {
  Script s(R"({"paths": {"ub_to_gm": {"bytes_per_cycle": 16}}})");
  s.recorder.set_hit_ratio(1);
  for (int i = 0; i < 3; ++i) {
    Tensor& tile = s.tensor(UB, {kHalfOfUb});
    s.load(tile, s.tensor(GM, {kHalfOfUb}));
    s.load(s.tensor(GM, {kHalfOfUb}), tile);
  }
  s.run();
  CHECK(s.start(2) == 1124);  // the second half of UB is free
  CHECK(s.start(4) == 1124 + 2148);
  CHECK(s.cause(4) == Cause::Space);
  CHECK(s.result.placement.overflows.empty());
}

TEST_CASE("an exact fit fits, and one more element does not") {
  for (const int extra : {0, 1}) {
    Script s;
    s.unary("vabs", s.filled(UB, {kHalfOfUb + extra}), s.tensor(UB, {kHalfOfUb + extra}));
    s.run();
    CHECK(s.result.placement.buffers.front().peak_bytes == 65536 + (extra * 2 * 32));
    CHECK(std::ssize(s.result.placement.overflows) == extra);
    if (extra == 1) check_fails(ErrorKind::Capacity, "32800 B", [&] { s.run({.strict = true}); });
  }
}

TEST_CASE("the ring goes round, skips the live, and repacks before giving up") {
  const BigVector<InstructionId> last_uses{0, 9, 2, 9, 9};
  std::vector<BufferRing::Occupant> previous;
  BufferRing ring(100, 0, last_uses);
  CHECK(ring.place(0, 30, 0, previous) == 0);
  CHECK(ring.place(1, 30, 1, previous) == 30);  // not 0, although that is free again
  CHECK(ring.place(2, 30, 2, previous) == 60);
  CHECK(previous.empty());
  SUBCASE("past the end") {
    CHECK(ring.place(3, 20, 3, previous) == 0);
    REQUIRE(previous.size() == 1);
    CHECK(previous[0].storage == 0);
    CHECK_FALSE(previous[0].is_gone);
  }
  SUBCASE("70 bytes are free, but in two pieces") {
    CHECK(ring.place(3, 70, 3, previous) == 0);
    CHECK(previous.size() == 2);
    REQUIRE(ring.moves.size() == 1);
    CHECK(ring.moves[0].second == 70);
  }
}

TEST_CASE("cores share HBM once their demand is over its rate") {
  for (const int cores : {2, 4}) {
    Script s;
    for (int core = 0; core < cores; ++core) {
      s.on_core(concat("aiv", core));
      load_tile(s);
    }
    CHECK(s.run() == 150 + (cores * 2560 / 64));
    CHECK(s.gm_totals().contention_cycles == doctest::Approx(cores == 2 ? 0 : 4 * 80));
  }
}

TEST_CASE("L2 serves a second read, across operators too") {
  Script s;
  Tensor& gm = s.tensor(GM, {kTile});
  Options options;
  std::array<Cycles, 2> expected{230, 180};
  SUBCASE("cold") {}
  SUBCASE("warm") {
    options.warm_l2 = true;
    expected = {180, 180};
  }
  SUBCASE("bypassed") {
    gm.l2 = L2Policy::Bypass;
    expected = {230, 230};
  }
  s.load(s.tensor(UB, {kTile}), gm);
  s.recorder.end_op(false);
  s.load(s.tensor(UB, {kTile}), gm);
  s.run(options);
  CHECK(s.cycles(0) == expected[0]);
  CHECK(s.start(1) == s.end(0) + 1000);  // the launch
  CHECK(s.cycles(1) == expected[1]);
}

TEST_CASE("misses in flight merge") {
  Script s;
  Tensor& gm = s.tensor(GM, {kTile});
  for (int core = 0; core < 4; ++core) {
    s.on_core(concat("aiv", core));
    s.load(s.tensor(UB, {kTile}), gm);
  }
  CHECK(s.run() == 230);
  CHECK(s.gm_totals().hbm_link_bytes == doctest::Approx(2560));
}

TEST_CASE("L2 drops what was used longest ago") {
  Script s;
  Tensor& gm = s.tensor(GM, {3, kHalfOfUb});
  Tensor& ub = s.tensor(UB, {kHalfOfUb});
  for (const int row : {0, 1, 0, 2, 0, 1}) s.load(ub, s.slice(gm, 0, row, 1));
  s.run();
  CHECK(s.gm_totals().read_hit_bytes == 2 * 32768);
  CHECK(s.gm_totals().read_miss_bytes == 4 * 32768);
}

TEST_CASE("evicting written data costs bandwidth") {
  Script s(R"({"memory": {"hbm_gb_per_s": 32}})");
  Tensor& ub = s.filled(UB, {kHalfOfUb});
  for (int i = 0; i < 2; ++i) s.load(s.tensor(GM, {kHalfOfUb}), ub);
  s.recorder.end_op(false);
  const InstructionId load = s.load(ub, s.tensor(GM, {kHalfOfUb}));
  s.run();
  CHECK(s.cycles(load) == 150 + (2 * 32768 / 32));
  CHECK(s.gm_totals().hbm_link_bytes == doctest::Approx(2 * 32768));
}

TEST_CASE("short rows move whole sectors") {
  Script s;
  Tensor& gm = s.tensor(GM, {100, 64});
  s.load(s.tensor(UB, {100, 1}), s.slice(gm, 1, 0, 1));
  CHECK(s.run() == 150 + (100 * 32 / 32));
}

TEST_CASE("a cancelled simulation stops") {
  Script s;
  load_tile(s);
  Watch watch([](double) { fail(ErrorKind::Cancelled, "stopped"); });
  check_fails(ErrorKind::Cancelled, "stopped", [&] { s.run({.watch = &watch}); });
}

}  // namespace
}  // namespace tilecast::testing
