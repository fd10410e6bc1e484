// Orders cores that signal through words of GM. Each post is a tagged write of a word of its own.
#pragma once

#include <map>

#include "ascendc/runtime/instructions.h"

namespace tilecast::ascendc {

class Posts {
 public:
  Posts(Recorder& recorder, Instructions& instructions, GlobalMemory& gm)
      : recorder_(recorder), instructions_(instructions), gm_(gm) {}

  void post(const void* key, SiteId site);
  void await(const void* key, SiteId site);

 private:
  void access(std::int64_t word, bool is_write, SiteId site);

  Recorder& recorder_;
  Instructions& instructions_;
  GlobalMemory& gm_;
  std::uint8_t* words_ = nullptr;
  std::int64_t count_ = 0;
  std::map<const void*, std::map<CoreId, std::int64_t>> latest_;
  std::map<std::pair<CoreId, CoreId>, std::int64_t> awaited_until_;  // by waiter and poster
};

}  // namespace tilecast::ascendc
