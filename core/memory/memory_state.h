// What earlier operators left in L2.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "isa/program.h"

namespace tilecast {

struct MemoryState {
  // The bytes that have passed through L2 since a tensor's first and last byte did. Its bytes are
  // taken to be read in the order in which they came.
  struct Age {
    std::int64_t first_bytes = 0;
    std::int64_t last_bytes = 0;
  };

  std::unordered_map<StorageId, Age> ages;  // these count whatever the tensors' own policy says
  double dirty_fraction = 0;                // of the other data, which is yet to be written to HBM
  bool has_code = false;
};

}  // namespace tilecast
