"""What the cost model charged a script line for."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tilecast import _core

if TYPE_CHECKING:
    from tilecast import _core_charges as native
    from tilecast._results.result import Result
    from tilecast._results.run import Run
else:
    native = _core.charges

_WORDS = {
    "ragged rows": "ragged rows (their starts are not aligned)",
    "short rows": "short rows",
    "partial lines": "partly used cache lines",
    "atomics": "atomic writes",
    "L2 misses": "L2 misses",
    "shared bandwidth": "shared L2 and HBM bandwidth",
    "bank conflicts": "UB bank conflicts",
    "assumed bank conflicts": "bank conflicts between its two sources (assumed)",
    "strides": "strided operands",
    "partial repeats": "partly filled repeats",
    "partial fractals": "partly filled fractals",
}


@dataclass
class LineCharges:
    """The work of one script line on one kind of pipe, over all cores."""

    file: str
    line: int
    pipe: str
    instruction: str  # the one that took longest
    formats: tuple[str, str]  # that it reads and writes
    reads_gm: bool
    count: int = 0
    size_bytes: int = 0
    hit_bytes: float = 0.0
    busy_us: float = 0.0
    us_by_charge: dict[str, float] = field(default_factory=dict)

    def overheads(self, least_share: float, skipped: str = "") -> list[tuple[float, str]]:
        """Shares of its time that are not work at the full rate, with words; largest first."""
        shares = [
            (us / self.busy_us, self._words(charge))
            for charge, us in self.us_by_charge.items()
            if charge not in ("work", skipped) and us > 0 and us >= least_share * self.busy_us
        ]
        return sorted(shares, key=lambda share: -share[0])

    @property
    def work_share(self) -> float:
        return self.us_by_charge["work"] / self.busy_us if self.busy_us else 1.0

    def _words(self, charge: str) -> str:
        if charge == "conversion":
            return f"{' to '.join(self.formats)} conversion"
        if charge != "startup":
            return _WORDS[charge]
        if not self.size_bytes:
            return "the fixed cost of each instruction"
        return f"the latency of transfers of {size_text(self.size_bytes / self.count)}"


def size_text(size_bytes: float) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size_bytes >= scale:
            return f"{round(size_bytes / scale, 1):g} {unit}"
    return f"{size_bytes:.0f} B"


def dominant_line(run: Run, result: Result) -> LineCharges | None:
    """The line that keeps the bottleneck busy for most of the critical path."""
    us_by_line: dict[tuple[str, int], float] = {}
    for entry in result.critical_path:
        if entry.pipe == result.bottleneck and entry.cause == "busy":
            line = (entry.file, entry.line)
            us_by_line[line] = us_by_line.get(line, 0.0) + entry.duration_us
    if not us_by_line or result.bottleneck == "PIPE-S":  # its time is issue, or the script's figure
        return None
    line = max(us_by_line, key=us_by_line.__getitem__)
    sites = [(site, result.bottleneck) for site, each in enumerate(run.sites) if each == line]
    return _charges(run, sites)[0]


def gm_transfers(run: Run) -> list[LineCharges]:
    """The lines that read or write GM, longest first."""
    return _charges(run, native.gm_lines(run.simulation))


def _charges(run: Run, sites: list[tuple[int, str]]) -> list[LineCharges]:
    rows = zip(sites, native.charges_of(run.simulation, sites), strict=True)
    lines: dict[tuple[str, int, str], LineCharges] = {}  # a line may have several sites
    for (site, pipe), (form_id, count, size_bytes, hit_bytes, cycles) in sorted(
        rows, key=lambda row: -sum(row[1][-1].values())
    ):
        if not count:
            continue
        key = (*run.sites[site], pipe)
        if key not in lines:
            form = run.simulation.form(form_id)
            formats = [operand.type.format for operand in form.operands] or [""]
            reads_gm = form.is_transfer and form.operands[0].type.memory == "GM"
            lines[key] = LineCharges(*key, form.name, (formats[0], formats[-1]), reads_gm)
        line = lines[key]
        line.count += count
        line.size_bytes += size_bytes
        line.hit_bytes += hit_bytes
        for charge, each in cycles.items():
            line.us_by_charge[charge] = line.us_by_charge.get(charge, 0.0) + run.microseconds(each)
        line.busy_us = sum(line.us_by_charge.values())
    return sorted(lines.values(), key=lambda line: -line.busy_us)
