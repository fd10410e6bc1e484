// A tensor as the script holds it. It outlives recordings, and may be used by several at once.
#pragma once

#include <cstdint>

#include "isa/program.h"

namespace tilecast {

// Identifies one Recorder, so that cached ids are never read in another. 0 is none.
using Serial = std::uint64_t;

struct Binding {
  Serial serial = 0;
  StorageId storage = 0;
  CoreId core = 0;
};

enum LoadKind : std::uint8_t { kPlainLoad = 1, kScaledLoad = 2 };

// The fields from `ready` on describe the storage, and are read from the owner alone.
struct Tensor {
  TensorType type;
  std::int64_t offset = 0;  // in elements
  TypeId type_id = 0;
  Serial type_serial = 0;
  Tensor* storage_owner = nullptr;  // null: this tensor; otherwise the caller keeps it alive
  Tensor* whole = nullptr;          // of a view: the tensor that it was first cut from
  std::uint32_t queue_turn = 0;     // how many tensors its Queue buffer had held with this one
  bool is_view = false;             // a slice: instructions cannot change its type
  bool has_views = false;
  bool is_inited = false;

  bool ready = false;
  std::uint8_t loads_seen = 0;  // of FP8 or FP4 into L0A or L0B, as bits of LoadKind
  L2Policy l2 = L2Policy::Default;
  SiteId site = 0;
  Serial site_serial = 0;
  Serial written_in = 0;
  std::uint64_t uid = 0;      // given on first use
  std::uint64_t queue = 0;    // shared by the buffers of one Queue
  std::int64_t address = -1;  // negative: placement chooses
  std::int64_t tag = kNoTag;
  Binding first;   // never replaced, so its recorder needs no table entry for it
  Binding recent;  // a cache of its recorder's table

  Tensor& owner() { return storage_owner ? *storage_owner : *this; }
  [[nodiscard]] const Tensor& owner() const { return storage_owner ? *storage_owner : *this; }

  void retype(const TensorType& new_type) {
    type = new_type;
    type_serial = 0;
  }
};

}  // namespace tilecast
