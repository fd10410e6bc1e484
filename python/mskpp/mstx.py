"""The same module as `tilecast.mstx`."""

import sys

from tilecast import mstx

sys.modules[__name__] = mstx
