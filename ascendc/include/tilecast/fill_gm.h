// Fills GM with one value, by way of the UB that no buffer has taken.
#pragma once

#include "padded_copy.h"
#include "pipe.h"
#include "vector/fill.h"

namespace AscendC {

template <typename T>
void InitOutput(const GlobalTensor<T>& target, uint32_t count, std::common_type_t<T> value = 0) {
  if (tilecast::kIsCube || count == 0) return;
  LocalTensor<T> spare;
  if (!PopStackBuffer<T, TPosition::LCM>(spare))
    tilecast::fault("InitOutput needs some UB, but the buffers have taken all of it");
  const uint32_t most =
      Std::min(spare.GetSize(), MAX_REPEAT_TIMES * ONE_REPEAT_BYTE_SIZE / sizeof(T));
  const auto pass = [&](pipe_t from, pipe_t to) {
    const uint8_t event = tilecast::event_between(from, to);
    int id = tilecast::pipe_state().signal(event);
    tilecast::pipe_state().await(event, id);
  };
  pass(PIPE_MTE3, PIPE_V);
  Duplicate<T>(spare, value, Std::min(count, most));
  pass(PIPE_V, PIPE_MTE3);
  for (uint64_t done = 0; done < count; done += most) {
    const auto size_bytes = static_cast<uint32_t>(Std::min(count - done, most) * sizeof(T));
    DataCopyPad(target[done], spare, DataCopyExtParams{1, size_bytes, 0, 0, 0});
  }
}

}  // namespace AscendC
