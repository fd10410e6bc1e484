#include "ascendc/runtime/posts.h"

namespace tilecast::ascendc {

void Posts::access(std::int64_t word, bool is_write, SiteId site) {
  if (!words_) words_ = gm_.allocate(kMaxInstructions, site);
  abi::Call call{.name = is_write ? "set_value" : "get_value", .part = abi::Part::TimeOnly};
  call.options.has_scalar = is_write;
  (is_write ? call.out : call.x) = {
      .address = words_ + word, .dtype = abi::DType::UINT8, .rank = 1, .axes = {{1, 1}}};
  instructions_.run(call, site);
  recorder_.tag_last(is_write ? 0 : kNoTag, is_write ? kNoTag : 0);
}

void Posts::post(const void* key, SiteId site) {
  latest_[key][recorder_.core()] = count_;
  access(count_++, true, site);
}

void Posts::await(const void* key, SiteId site) {
  for (const auto& [poster, word] : latest_[key]) {
    std::int64_t& until = awaited_until_[{recorder_.core(), poster}];
    if (poster == recorder_.core() || word < until) continue;
    until = word + 1;
    access(word, false, site);
  }
}

}  // namespace tilecast::ascendc
