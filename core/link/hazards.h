// The accesses to one storage so far, and the waits that they impose on the next one.
#pragma once

#include <vector>

#include "core/link/access_set.h"
#include "core/link/graph_builder.h"

namespace tilecast {

// GM that the script has not marked invalid. Only flags order two cores' accesses to it.
inline bool is_plain_gm(const Storage& storage) {
  return storage.memory == Memory::GM && storage.ready;
}

class Hazards {
 public:
  void clear() {
    writes_.clear();
    reads_.clear();
    if (early_reads_.empty()) return;
    early_reads_.clear();
    unserved_.clear();
  }

  // Returns whether an earlier write reaches the region.
  bool wait_for_writes(const Storage& storage, const Access& read, GraphBuilder& builder) {
    bool is_written = false;
    const auto wait = [&](const Access& write) {
      if (is_plain_gm(storage) && !share_a_core(write, read)) return false;
      builder.wait_for(write.instruction, Cause::Data);
      is_written = true;
      return false;
    };
    // Unit flags give one lane's writes different causes, and each cause keeps its own edge.
    if (builder.has_unit_flags() && storage.memory == Memory::L0C) {
      writes_.visit_overlapping(read.region, wait);
    } else {
      writes_.visit_lane_ends(read.region, wait);
    }
    return is_written;
  }

  // Later writes of the region will wait for this read.
  void add_read(const Access& read) {
    reads_.visit_covered(read.region, [&](const Access& other) {
      return other.lane == read.lane && covers(read.region, other.region);
    });
    reads_.add(read);
  }

  // This read will wait for the first writes of its region.
  void add_early_read(const Access& read) {
    unserved_.add(
        {.region = read.region, .instruction = static_cast<std::uint32_t>(early_reads_.size())});
    early_reads_.push_back({.read = read, .writes = {}});
  }

  void add_write(const Storage& storage, const Access& write, Use use, GraphBuilder& builder) {
    const bool reuses_buffer = storage.memory != Memory::GM;
    const auto wait_for = [&](Cause cause) {
      return [&, cause](const Access& earlier) {
        if (!reuses_buffer && !share_a_core(earlier, write)) return false;
        builder.wait_for(earlier.instruction, cause);
        return covers(write.region, earlier.region);
      };
    };
    reads_.visit_overlapping(write.region, wait_for(reuses_buffer ? Cause::Space : Cause::Data));
    writes_.visit_overlapping(
        write.region, wait_for(reuses_buffer && use == Use::Write ? Cause::Space : Cause::Data));
    if (!early_reads_.empty()) serve_early_reads(write, builder);
    if (storage.last_use != write.instruction) writes_.add(write);
  }

 private:
  // A read that came before any write of its region, and the writes found for it since.
  struct EarlyRead {
    Access read;
    AccessSet writes;
  };

  static bool share_a_core(const Access& a, const Access& b) {
    return core_of(a.lane) == core_of(b.lane);
  }

  // An early read waits for the first write of each part of its region. A second write of a part
  // is a rewrite, which waits for the read in turn.
  void serve_early_reads(const Access& write, GraphBuilder& builder) {
    unserved_.visit_overlapping(write.region, [&](const Access& entry) {
      EarlyRead& early = early_reads_[entry.instruction];
      const Access& read = early.read;
      if (read.instruction == write.instruction) return false;
      bool is_rewrite = false;
      early.writes.visit_lane_ends(write.region, [&](const Access&) {
        is_rewrite = true;
        return false;
      });
      if (is_rewrite) {
        if (share_a_core(read, write)) builder.wait_for(read.instruction, Cause::Space);
        return false;
      }
      builder.add_late(read.instruction, Edge(write.instruction, Cause::Data));
      early.writes.add(write);
      if (!covers(write.region, read.region)) return false;
      reads_.add(read);
      return true;
    });
  }

  AccessSet writes_;
  AccessSet reads_;
  std::vector<EarlyRead> early_reads_;
  AccessSet unserved_;  // `instruction` indexes early_reads_
};

}  // namespace tilecast
