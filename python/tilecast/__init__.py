"""An instruction-level pipeline simulator for Ascend NPUs."""

from tilecast import _instructions
from tilecast._core import (
    Tensor,
    cross_core_set_flag,
    cross_core_wait_flag,
    pipe_barrier,
    scalar,
    set_flag,
    sync_all,
    wait_flag,
)
from tilecast._dsl.chip import Chip
from tilecast._dsl.scopes import Core, Queue, VecScope
from tilecast._errors import (
    CapacityError,
    DeadlockError,
    Error,
    FlagError,
    LimitError,
    RaceError,
    TilecastWarning,
)
from tilecast._instructions import *  # noqa: F403
from tilecast._values import tensor_copies as _tensor_copies  # noqa: F401 (it registers itself)

__version__ = "0.1.0"

__all__ = [
    "CapacityError",
    "Chip",
    "Core",
    "DeadlockError",
    "DumpTensor",
    "Error",
    "FlagError",
    "LimitError",
    "Queue",
    "RaceError",
    "Tensor",
    "TilecastWarning",
    "VecScope",
    "compare",
    "cross_core_set_flag",
    "cross_core_wait_flag",
    "dump_tensor",
    "load_sweep",
    "pipe_barrier",
    "scalar",
    "set_flag",
    "sweep",
    "sync_all",
    "tune",
    "wait_flag",
]
__all__ += _instructions.__all__

# Imported on first use, so that `import tilecast` stays quick.
_LAZY_MODULES = ("ascendc", "core", "mstx", "ops", "_C")
_LAZY_NAMES = {
    "DumpTensor": ("_values.dump", "dump_tensor"),
    "dump_tensor": ("_values.dump", "dump_tensor"),
    "sweep": ("_search.sweep", "sweep"),
    "compare": ("_search.sweep", "compare"),
    "load_sweep": ("_search.sweep", "load_sweep"),
    "tune": ("_search.tune", "tune"),
    "autotune": ("_dsl.board", "autotune"),
    "compile": ("_dsl.board", "compile"),
    "Launcher": ("_dsl.board", "Launcher"),
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tilecast._search.sweep import compare, load_sweep, sweep
    from tilecast._search.tune import tune
    from tilecast._values.dump import dump_tensor
    from tilecast._values.dump import dump_tensor as DumpTensor
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name in _LAZY_MODULES:
            return import_module(f"tilecast.{name}")
        if name not in _LAZY_NAMES:
            raise AttributeError(f"module 'tilecast' has no attribute {name!r}")
        module, attribute = _LAZY_NAMES[name]
        return getattr(import_module(f"tilecast.{module}"), attribute)


del TYPE_CHECKING
