"""What a chip file claims about its timing: which figures were measured, and with what error."""

from __future__ import annotations

from tilecast._errors import ChipError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any

# The groups of figures, as chip files and as messages name them.
GROUPS = {
    "launch": "launch",
    "vector": "vector work",
    "cube": "cube work",
    "hbm": "HBM",
    "l2": "L2",
}
ALL_GROUPS = frozenset(GROUPS)
_MSKPP_FAMILY = "A2"  # msKPP's costs are one A2 part's, whatever the chip


class TimingClaim:
    def __init__(self, figures: dict[str, Any], model: str, path: str) -> None:
        calibration = figures.get("calibration") or {}
        measured = _groups(calibration, "measured_groups", path)
        has_foreign_costs = model == "mskpp" and figures["family"].upper() != _MSKPP_FAMILY
        if figures["timing"].lower() != "measured" or has_foreign_costs:
            measured = frozenset()
        self.measured = measured
        self.error_groups = measured & _groups(calibration, "error_groups", path)
        error: Any = calibration.get("median_error")
        is_known = self.error_groups and type(error) in (int, float) and error >= 0
        self.median_error: float | None = error if is_known else None
        self.borrowed_from = calibration.get("borrowed_from")

    def __str__(self) -> str:
        if self.measured == ALL_GROUPS:
            return "measured"
        if self.measured:
            return f"measured, except {groups_text(ALL_GROUPS - self.measured)}"
        return f"assumed, from {self.borrowed_from}" if self.borrowed_from else "assumed"


def in_order(groups: Collection[str]) -> list[str]:
    return [each for each in GROUPS if each in groups]


def groups_text(groups: Collection[str]) -> str:
    *others, last = (GROUPS[each] for each in in_order(groups))
    return f"{', '.join(others)} and {last}" if others else last


def _groups(calibration: dict[str, Any], key: str, path: str) -> frozenset[str]:
    """A file without the key speaks of the whole chip."""
    names = calibration.get(key, list(GROUPS))
    if not isinstance(names, list) or any(str(each).lower() not in GROUPS for each in names):
        raise ChipError(
            f"{path}: calibration.{key} must be a list of some of {', '.join(GROUPS)}, "
            f"not {names!r:.80}"
        )
    return frozenset(each.lower() for each in names)
