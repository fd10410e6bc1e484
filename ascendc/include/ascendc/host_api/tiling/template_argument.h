// An operator lists the forms of its template kernel for CANN's build. Here a launch names the one
// that it wants, so the lists say nothing.
#pragma once

#include <cstdint>

#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)
