// When every instruction ran, what held it back, and the totals of each pipe.
#pragma once

#include <array>
#include <vector>

#include "core/cost/costs.h"
#include "core/link/graph.h"
#include "core/memory/memory_system.h"

namespace tilecast {

// One pipe of one core during one operator.
struct LaneTotals {
  std::uint32_t op = 0;
  LaneId lane = 0;
  Cycles busy_cycles = 0;  // work, and on the scalar pipe also issue; never flags or barriers
  std::int64_t size_bytes = 0;
  std::int64_t ops = 0;
  bool has_transfers = false;
  bool has_computation = false;
  Cycles first_work_end = -1;
  Cycles last_end = -1;
  std::array<Cycles, kStallCauseCount> idle_cycles{};  // by Cause, before last_end
  Cycles bank_group_stall_cycles = 0;
  Cycles bank_stall_cycles = 0;
  GmTotals gm;
};

struct OpTimes {
  Cycles launch_cycles = 0;  // before `start`; the first operator's lies before time 0
  Cycles start = 0;
  Cycles end = 0;
  std::int64_t cube_cores = 0;
  std::int64_t vector_cores = 0;
};

// An unbroken stretch in which a scalar unit issued instructions.
struct IssueRun {
  Cycles start = 0;
  std::uint32_t cycles = 0;
  InstructionId first = 0;
};

struct Schedule {
  BigVector<Cycles> starts;
  BigVector<Cycles> ends;
  BigVector<Edge> blockers;
  BigVector<InstructionId> order;  // every instruction comes after all that it waits for
  std::vector<BigVector<IssueRun>> issue_runs;  // by core, with Options::keep_issue_runs
  std::vector<LaneTotals> lanes;
  std::vector<std::array<GmTotals, kPipeCount>> gm_by_site;  // then by pipe; over all cores
  std::vector<OpTimes> ops;
  LinkHistory links;  // L2, then HBM
  Cycles elapsed_cycles = 0;
  InstructionId last_to_end = kNone;
};

}  // namespace tilecast
