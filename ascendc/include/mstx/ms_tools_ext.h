// Marks and ranges, which show in the trace and the profiler's files.
#pragma once

#include "../acl/acl.h"

using mstxRangeId = uint64_t;
using mstxDomainHandle_t = const char*;  // its name
inline constexpr mstxRangeId MSTX_INVALID_ID = 0;

inline mstxDomainHandle_t mstxDomainCreateA(const char* name) {
  return name ? strdup(name) : nullptr;
}
// The name stays, since a range may end after this.
inline void mstxDomainDestroy(mstxDomainHandle_t) {}

inline void mstxDomainMarkA(mstxDomainHandle_t domain, const char* message, aclrtStream = nullptr) {
  if (domain && message) tilecast::runtime->mark(tilecast::abi::Mark::Point, 0, message, domain);
}
inline mstxRangeId mstxDomainRangeStartA(mstxDomainHandle_t domain, const char* message,
                                         aclrtStream = nullptr) {
  static mstxRangeId latest = MSTX_INVALID_ID;
  if (!domain || !message) return MSTX_INVALID_ID;
  tilecast::runtime->mark(tilecast::abi::Mark::Start, ++latest, message, domain);
  return latest;
}
inline void mstxDomainRangeEnd(mstxDomainHandle_t domain, mstxRangeId id) {
  if (domain && id != MSTX_INVALID_ID)
    tilecast::runtime->mark(tilecast::abi::Mark::End, id, "", domain);
}

inline void mstxMarkA(const char* message, aclrtStream = nullptr) {
  mstxDomainMarkA("default", message);
}
inline mstxRangeId mstxRangeStartA(const char* message, aclrtStream = nullptr) {
  return mstxDomainRangeStartA("default", message);
}
inline void mstxRangeEnd(mstxRangeId id) { mstxDomainRangeEnd("default", id); }
