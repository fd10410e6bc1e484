"""Finds and loads chip files."""

from __future__ import annotations

import functools
import os

from tilecast import _core
from tilecast._base.timing_claim import TimingClaim
from tilecast._errors import ArgumentTypeError, ChipError, located

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MODELS = ("silicon", "mskpp")
PLACEHOLDER = "ascendxxxyy"
_ALIASES = {
    PLACEHOLDER: "Ascend910B1",
    "ascend950pr": "Ascend950PR_9589",
    "ascend950dt": "Ascend950DT_9581",
    "ascend950": "Ascend950PR_9589",
    "ascend910_95": "Ascend950PR_9589",
}

_PACKAGE_DIR = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
CHIPS_DIR = os.path.join(_PACKAGE_DIR, "chips")
if not os.path.isdir(CHIPS_DIR):  # running from a checkout
    CHIPS_DIR = os.path.join(os.path.dirname(os.path.dirname(_PACKAGE_DIR)), "chips")


class ChipFile:
    """A chip's figures after inheritance, for the core (`spec`) and for Python (`figures`)."""

    def __init__(self, path: str, model: str, patch_json: str) -> None:
        import json

        cost_file = "" if model == "silicon" else os.path.join(CHIPS_DIR, "models", f"{model}.json")
        self.path = path
        self.model = model
        self._patch_json = patch_json
        self.spec = _core.load_chip(
            os.fsencode(path), os.fsencode(CHIPS_DIR), os.fsencode(cost_file), patch_json
        )
        self.json: str = self.spec.json
        self.figures: dict[str, Any] = json.loads(self.json)
        self.name: str = self.figures["name"]
        self.family: str = self.figures["family"].upper()
        cores = self.figures["cores"]
        self.freq_mhz: float = cores["freq_mhz"]
        self.split_cores: bool = cores["split"]
        self.core_counts: dict[str, int] = {"aic": int(cores["cube"]), "aiv": int(cores["vector"])}
        self.claim = TimingClaim(self.figures, model, path)

    def __reduce__(self) -> tuple[Any, ...]:
        return ChipFile, (self.path, self.model, self._patch_json)

    def figure(self, key: str) -> Any:
        """The figure under a dotted key, or None."""
        value: Any = self.figures
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return value

    def buffer_bytes(self, memory: str) -> int:
        return int(self.figures["buffers"].get(memory.lower(), {}).get("size_bytes", 0))

    def has_path(self, source: str, target: str) -> bool:
        return f"{source}_to_{target}".lower() in self.figures["paths"]


@functools.cache
def family_rules(topic: str, family: str) -> dict[str, Any]:
    """A file of chips/rules for one family. Where that has no table, the common one stands."""
    import json

    with open(os.path.join(CHIPS_DIR, "rules", f"{topic}.json"), encoding="utf-8") as file:
        layers = json.load(file)
    rules: dict[str, Any] = layers["all"]
    for key, own in layers.get(family.lower(), {}).items():
        if own is not None:
            rules[key] = rules.get(key, {}) | own if isinstance(own, dict) else own
    return rules


@functools.cache
def shipped_names() -> tuple[str, ...]:
    return tuple(sorted(name[:-5] for name in os.listdir(CHIPS_DIR) if name.endswith(".json")))


def is_shipped(path: str) -> bool:
    return os.path.dirname(path) == CHIPS_DIR


def find_chip_file(name: str | os.PathLike[str]) -> str:
    if not isinstance(name, (str, os.PathLike)):
        raise ArgumentTypeError(located(f"a chip is a name or a file's path, not {name!r}"))
    text = os.fspath(name)
    if text.strip().lower() == "910b":
        raise ChipError(
            '"910B" could mean two chips: for an Atlas A2 give one of 910B1 to 910B4, and for the '
            'first-generation part give "Ascend910B"'
        )
    wanted = "ascend" + text.strip().lower().removeprefix("ascend")
    wanted = _ALIASES.get(wanted, wanted).lower()
    for known in shipped_names():
        if known.lower() == wanted:
            return os.path.join(CHIPS_DIR, f"{known}.json")
    if text.lower().endswith(".json") or os.path.isfile(text):
        return os.path.abspath(text)
    raise ChipError(
        f"unknown chip {text!r}; give a chip file's path, or one of {', '.join(shipped_names())}"
    )


_load_shipped = functools.lru_cache(maxsize=64)(ChipFile)


def load_chip(
    name: str | os.PathLike[str], model: str = "silicon", freq_mhz: float | None = None
) -> ChipFile:
    path = find_chip_file(name)
    patch = "" if freq_mhz is None else f'{{"cores": {{"freq_mhz": {float(freq_mhz)}}}}}'
    # A user's file, or one that it inherits from, may change between two blocks.
    load = _load_shipped if is_shipped(path) else ChipFile
    return load(path, model, patch)
