// Another name for a part of acl/acl.h.
#pragma once

#include <acl/acl.h>
