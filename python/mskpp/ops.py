"""The same module as `tilecast.ops`."""

import sys

from tilecast import ops

sys.modules[__name__] = ops
