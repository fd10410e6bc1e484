"""Types of the extension's submodule `tilecast._core.charges`. A line is a site and a pipe."""

from tilecast._core import Simulation

def charges_of(
    simulation: Simulation, lines: list[tuple[int, str]], /
) -> list[tuple[int, int, int, float, dict[str, float]]]:
    """For each line: its main form, instructions, bytes, bytes that hit L2, cycles by charge."""

def gm_lines(simulation: Simulation, /) -> list[tuple[int, str]]: ...
