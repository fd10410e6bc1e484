// Ascend C's assert takes a message too. Like the standard header, this may be included again.
#include_next <assert.h>

#include "tilecast/print.h"

#undef assert
#ifdef NDEBUG
#define assert(...) static_cast<void>(0)
#else
#define assert(condition, ...) \
  ((condition) ? static_cast<void>(0) : ::tilecast::fail_assertion(#condition, ##__VA_ARGS__))
#endif
