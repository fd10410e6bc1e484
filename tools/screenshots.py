"""Renews the manual's screenshots from a run of examples/fused.py."""

from __future__ import annotations

import argparse
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
IMAGES = ROOT / "docs" / "images"
WIDTH_PIXELS = 1300
TRACKS = {"x": 0, "y": 114, "width": WIDTH_PIXELS - 14, "height": 553}  # without the menus
SETTLING_MS = 2000  # both pages draw on a canvas, which gives no sign when it is done


def shoot_trace(perfetto: Any, trace: Path) -> None:
    perfetto.load(trace)
    page = perfetto.page
    page.get_by_placeholder("Filter tracks").fill("aic0, aiv0")
    page.wait_for_timeout(SETTLING_MS)
    page.get_by_title("Expand all").click()
    page.mouse.move(0, 0)
    page.wait_for_timeout(SETTLING_MS)
    page.screenshot(path=IMAGES / "trace.png", clip=TRACKS)


def shoot_report(browser: Any, report: Path) -> None:
    page = browser.new_page(viewport={"width": WIDTH_PIXELS, "height": 1300}, offline=True)
    page.goto(report.as_uri())
    page.wait_for_timeout(SETTLING_MS)
    page.screenshot(path=IMAGES / "run-report.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("perfetto", type=Path, help="a folder with a copy of the Perfetto UI")
    ui_folder = parser.parse_args().perfetto
    if not (ui_folder / "index.html").is_file():
        parser.error(f"{ui_folder} has no index.html")
    open_perfetto = runpy.run_path(str(ROOT / "tests/python/perfetto_ui.py"))["open_perfetto"]
    with tempfile.TemporaryDirectory() as name, open_perfetto(ui_folder, WIDTH_PIXELS, 910) as ui:
        run = ("-m", "tilecast", "run", "fused.py", "--output-dir", name)
        subprocess.run([sys.executable, *run], cwd=ROOT / "examples", check=True)
        shoot_trace(ui, Path(name, "trace.json"))
        shoot_report(ui.page.context.browser, Path(name, "report.html"))


if __name__ == "__main__":
    main()
