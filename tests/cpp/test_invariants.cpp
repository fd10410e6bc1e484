// Seeded random inputs, checked against slow and obvious methods.
#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "core/analysis/analysis.h"
#include "core/link/access_set.h"
#include "tests/cpp/script.h"

namespace tilecast::testing {
namespace {

using namespace memory_names;

// The standard's distributions differ between libraries; its engines do not.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}
  int below(int limit) { return static_cast<int>(engine_() % limit); }
  int between(int least, int most) { return least + below(most - least + 1); }

 private:
  std::mt19937 engine_;
};

Tensor random_view(Dice& dice, Tensor& whole) {
  Tensor view = slice_of(whole, 0, 0, whole.type.shape[0]);
  for (int axis = 0; axis < whole.type.rank; ++axis) {
    if (dice.below(4) == 0) continue;
    const int dim = whole.type.shape[axis];
    const int first = dice.below(dim);
    const int step = std::array{1, 1, 1, 2, 3, -1, -2}[dice.below(7)];
    const int room = step > 0 ? (dim - 1 - first) / step : first / -step;
    view = slice_of(view, axis, first, dice.between(1, room + 1), step);
  }
  if (view.type.rank > 1 && dice.below(4) == 0) view.type = view.type.transposed();
  return view;
}

std::set<std::int64_t> elements_of(const Tensor& view) {
  std::set<std::int64_t> elements;
  for (std::int64_t index = 0; index < view.type.elements(); ++index) {
    std::int64_t element = view.offset;
    std::int64_t rest = index;
    for (int axis = 0; axis < view.type.rank; rest /= view.type.shape[axis++]) {
      element += rest % view.type.shape[axis] * view.type.strides[axis];
    }
    elements.insert(element);
  }
  return elements;
}

TEST_CASE("regions overlap exactly when they share an element") {
  Dice dice(1);
  int overlaps = 0;
  constexpr int kPairs = 5000;
  for (int pair = 0; pair < kPairs; ++pair) {
    std::vector<std::int64_t> shape(dice.between(1, 4));
    for (std::int64_t& dim : shape) dim = dice.between(1, 7);
    Tensor whole{.type = type_of(GM, shape, dice.below(2) == 0 ? DType::INT4 : DType::FP32)};
    const Tensor a = random_view(dice, whole);
    const Tensor b = random_view(dice, whole);
    const std::set<std::int64_t> in_a = elements_of(a);
    const auto shared = std::ranges::count_if(
        elements_of(b), [&](std::int64_t element) { return in_a.contains(element); });
    const Pattern pattern_a = pattern_of(a.type);
    const Pattern pattern_b = pattern_of(b.type);
    const Region region_a(pattern_a, a.offset);
    const Region region_b(pattern_b, b.offset);
    CAPTURE(pair);
    REQUIRE(overlap(region_a, region_b) == (shared > 0));
    if (covers(region_a, region_b)) REQUIRE(shared == b.type.elements());
    overlaps += shared > 0 ? 1 : 0;
  }
  CHECK(overlaps > kPairs / 5);
  CHECK(overlaps < kPairs * 4 / 5);
}

TEST_CASE("an access set finds what a scan finds") {
  Dice dice(2);
  Tensor whole{.type = type_of(GM, {128, 96})};
  std::deque<Pattern> patterns;
  std::vector<Access> all;
  AccessSet set;
  for (InstructionId id = 0; id < 1500; ++id) {
    Tensor rows = slice_of(whole, 0, dice.below(124), dice.between(1, 4));
    const Tensor view = dice.below(30) == 0 ? random_view(dice, whole)
                                            : slice_of(rows, 1, dice.below(90), dice.between(1, 6));
    const Region region(patterns.emplace_back(pattern_of(view.type)), view.offset);
    std::array<std::set<InstructionId>, 2> found;
    const auto visit = [&](int side, const Access& access) {
      found[side].insert(access.instruction);
      return (access.instruction + id) % 3 == 0;
    };
    set.visit_overlapping(region, [&](const Access& access) { return visit(0, access); });
    std::erase_if(all, [&](const Access& access) {
      return overlap(access.region, region) && visit(1, access);
    });
    REQUIRE(found[0] == found[1]);
    set.add(all.emplace_back(Access{.region = region, .instruction = id}));
  }
}

struct Flow {
  double begin, bytes, cap;
  SharedLinks::Links links;
  double rate = 0;
  double end = -1;
};

// Raises all rates together until each meets its cap or a full link.
void share_naively(std::vector<Flow*> rising, std::array<double, 2> room) {
  for (Flow* flow : rising) flow->rate = 0;
  while (!rising.empty()) {
    double rise = kNever;
    std::array<double, 2> users{};
    for (const Flow* flow : rising) {
      rise = std::min(rise, flow->cap - flow->rate);
      for (const int link : {0, 1}) users[link] += flow->links[link] ? 1 : 0;
    }
    for (const int link : {0, 1}) {
      if (users[link] > 0) rise = std::min(rise, room[link] / users[link]);
    }
    for (const int link : {0, 1}) room[link] -= rise * users[link];
    std::erase_if(rising, [&](Flow* flow) {
      flow->rate += rise;
      return flow->rate > flow->cap - 1e-9 || (flow->links[0] && room[0] < 1e-9) ||
             (flow->links[1] && room[1] < 1e-9);
    });
  }
}

void run_naively(std::vector<Flow>& flows, std::array<double, 2> capacities) {
  for (double now = 0;;) {
    std::vector<Flow*> active;
    double next = kNever;
    for (Flow& flow : flows) {
      if (flow.begin > now) next = std::min(next, flow.begin);
      if (flow.begin <= now && flow.end < 0) active.push_back(&flow);
    }
    share_naively(active, capacities);
    for (const Flow* flow : active) next = std::min(next, now + (flow->bytes / flow->rate));
    if (next == kNever) return;
    for (Flow* flow : active) {
      flow->bytes -= flow->rate * (next - now);
      if (flow->bytes < 1e-7) flow->end = next;
    }
    now = next;
  }
}

TEST_CASE("shared links agree with a naive max-min solver") {
  Dice dice(3);
  for (int round = 0; round < 100; ++round) {
    const std::array capacities{1.0 * dice.between(20, 200), 1.0 * dice.between(20, 200)};
    SharedLinks links(capacities);
    std::vector<Flow> flows;
    std::map<std::uint32_t, double> ends;
    const auto run_until = [&](double time) {
      while (links.next_finish() < time) {
        const std::uint32_t token = links.finish_next();
        ends[token] = links.now();
      }
    };
    double time = 0;
    for (std::uint32_t token = 0; token < 20; ++token) {
      time += dice.below(20);
      const int which = dice.between(1, 3);
      const Flow& flow = flows.emplace_back(Flow{
          time, 1.0 * dice.between(1, 2000), 8.0 * dice.between(1, 5), {which != 2, which != 1}});
      run_until(time);
      links.advance(time);
      links.start(flow.bytes, flow.cap, flow.links, token);
    }
    run_until(kNever);
    run_naively(flows, capacities);
    for (std::uint32_t token = 0; token < flows.size(); ++token) {
      REQUIRE(ends.at(token) == doctest::Approx(flows[token].end));
    }
  }
}

// A legal kernel over a few vector cores, with enough tensors to send UB's ring round.
void record_random_kernel(Script& s, Dice& dice) {
  constexpr int kCores = 4;
  const std::array gms{&s.tensor(GM, {256, 256}), &s.tensor(GM, {64, 300})};
  std::array<std::array<Tensor*, 5>, kCores> live{};
  const int cores = dice.between(1, kCores);
  for (int step = 0; step < 150; ++step) {
    const int core = dice.below(cores);
    s.on_core(concat("aiv", core));
    const int rows = dice.between(1, 32);
    const int columns = dice.between(1, 64);
    const auto tile_of = [&](Tensor& whole) -> Tensor& {
      Tensor& band = s.slice(whole, 0, dice.below(whole.type.shape[0] - rows + 1), rows);
      return s.slice(band, 1, dice.below(whole.type.shape[1] - columns + 1), columns);
    };
    const auto ub_tile = [&]() -> Tensor& {
      Tensor*& slot = live[core][dice.below(5)];
      if (!slot || dice.below(4) == 0) slot = &s.filled(UB, {dice.between(32, 100), 64});
      return tile_of(*slot);
    };
    Tensor& x = ub_tile();
    Tensor& y = ub_tile();
    switch (dice.below(12)) {
      case 0: s.load(x, y); break;
      case 1: s.unary("vexp", x, y); break;
      case 2: s.binary("vadd", x, y, ub_tile()); break;
      case 3: s.recorder.record_scalar(dice.below(300), 0); break;
      case 4:
        s.set_flag("MTE2", "V");
        s.wait_flag("MTE2", "V");
        break;
      case 5:
        if (dice.below(4) == 0) s.recorder.end_op(false);
        if (dice.below(4) == 0) s.recorder.record_barrier("ALL", 0);
        break;
      case 6:
      case 7: s.load(tile_of(*gms[dice.below(2)]), x); break;
      default: s.load(x, tile_of(*gms[dice.below(2)]));
    }
  }
}

bool conflict(const Program& program, InstructionId a, InstructionId b) {
  const auto refs_a = program.refs_of(a);
  const auto refs_b = program.refs_of(b);
  for (std::size_t i = 0; i < refs_a.size(); ++i) {
    for (std::size_t j = 0; j < refs_b.size(); ++j) {
      const Operand& first = program.form_of(a).operands[i];
      const Operand& second = program.form_of(b).operands[j];
      if (refs_a[i].storage == refs_b[j].storage && (writes(first.use) || writes(second.use)) &&
          overlap(program.region_of(first, refs_a[i]), program.region_of(second, refs_b[j]))) {
        return true;
      }
    }
  }
  return false;
}

void check_order(const Script& s) {
  const Program& program = s.recorder.program();
  int broken = 0;
  for (InstructionId later = 0; later < program.size(); ++later) {
    for (InstructionId earlier = 0; earlier < later; ++earlier) {
      const LaneId a = program.instructions[earlier].lane;
      const LaneId b = program.instructions[later].lane;
      if (core_of(a) != core_of(b) || s.end(earlier) <= s.start(later)) continue;
      broken += a == b || conflict(program, earlier, later) ? 1 : 0;
    }
  }
  REQUIRE(broken == 0);
}

void check_buffers(const Script& s) {
  const Program& program = s.recorder.program();
  std::map<StorageId, std::pair<Cycles, Cycles>> lives;
  for (InstructionId id = 0; id < program.size(); ++id) {
    for (const OperandRef& ref : program.refs_of(id)) {
      if (program.storages[ref.storage].memory != UB) continue;
      auto& life = lives.try_emplace(ref.storage, s.start(id), s.end(id)).first->second;
      life = {std::min(life.first, s.start(id)), std::max(life.second, s.end(id))};
    }
  }
  std::map<CoreId, std::map<Cycles, std::int64_t>> changes;
  for (const auto& [storage, life] : lives) {
    const std::int64_t bytes = aligned_bytes(program, s.recorder.chip(), storage);
    changes[program.storages[storage].core][life.first] += bytes;
    changes[program.storages[storage].core][life.second] -= bytes;
  }
  std::int64_t peak = 0;
  for (const auto& [core, by_time] : changes) {
    std::int64_t held = 0;
    for (const auto& [time, bytes] : by_time) peak = std::max(peak, held += bytes);
  }
  REQUIRE(s.result.placement.overflows.empty());
  REQUIRE(peak <= s.recorder.chip().buffer(UB).size_bytes);
}

void check_bytes(const Script& s) {
  const Program& program = s.recorder.program();
  double read = 0;
  double written = 0;
  for (InstructionId id = 0; id < program.size(); ++id) {
    const Form& form = program.form_of(id);
    if (!form.touches_gm()) continue;
    (form.source().memory == GM ? read : written) += static_cast<double>(form.size_bytes);
  }
  const GmTotals totals = s.gm_totals();
  REQUIRE(totals.read_hit_bytes + totals.read_miss_bytes == doctest::Approx(read));
  REQUIRE(totals.write_hit_bytes + totals.write_miss_bytes == doctest::Approx(written));

  const LinkHistory& history = s.result.schedule.links;
  const ChipSpec& chip = s.recorder.chip();
  const std::array capacities{chip.memory.l2_bytes_per_cycle, chip.hbm_bytes_per_cycle()};
  for (const int link : {0, 1}) {
    double carried = 0;
    double most = 0;
    for (const auto& slice : history.bytes) {
      carried += slice[link];
      most = std::max(most, slice[link]);
    }
    REQUIRE(most <= (capacities[link] * history.slice_cycles) + 1e-6);
    REQUIRE(carried == doctest::Approx(link == 0 ? totals.l2_link_bytes : totals.hbm_link_bytes));
  }
}

void check_explanations(const Script& s) {
  const Schedule& schedule = s.result.schedule;
  Cycles cursor = schedule.elapsed_cycles;
  int gaps = 0;
  walk_critical_path(schedule, [&](const PathSegment& segment) {
    gaps += segment.end != cursor || segment.begin >= segment.end ? 1 : 0;
    cursor = segment.begin;
  });
  REQUIRE(gaps == 0);
  REQUIRE(cursor == 0);
  for (const LaneTotals& lane : schedule.lanes) {
    Cycles accounted = lane.busy_cycles;
    for (const Cycles idle : lane.idle_cycles) accounted += idle;
    REQUIRE(accounted == lane.last_end - schedule.ops[lane.op].start);
  }
}

TEST_CASE("random kernels keep every invariant") {
  const std::array chips{std::make_shared<const ChipSpec>(toy_chip()),
                         std::make_shared<const ChipSpec>(toy_chip(R"({
    "scalar": {"issue_cycles": 7, "flag_issue_cycles": 2, "queue_depth": 3},
    "vector": {"startup_cycles": 12, "bank_groups": 16, "two_source_cycles": 2},
    "memory": {"l2_bytes": 20000, "l2_bytes_per_cycle": 70, "hbm_gb_per_s": 40,
               "row_overhead_bytes": 8, "same_line_cycles": 3, "hbm_write_cost": 1.5}})"))};
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Script s(chips[seed % 2]);
    record_random_kernel(s, dice);
    const Options options{.warm_l2 = seed % 3 == 0};
    s.run(options);
    check_order(s);
    check_buffers(s);
    check_bytes(s);
    check_explanations(s);

    const Schedule again = simulate(s.recorder.program(), s.recorder.chip(), options).schedule;
    REQUIRE(again.starts == s.result.schedule.starts);
    REQUIRE(again.ends == s.result.schedule.ends);
  }
}

}  // namespace
}  // namespace tilecast::testing
