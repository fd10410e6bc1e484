// The log of CANN's host. Kernels include it through shared headers, and use none of it.
#pragma once
