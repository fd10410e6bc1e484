"""The HTML reports, in headless Chromium with no network."""

import shutil
from pathlib import Path

import pytest

from tilecast import Chip, Core, Queue, Tensor, mmad, sweep, vexp
from tilecast._cli import main
from tilecast._outputs.report import run_page, tables

MARKUP = "</script><img src=x onerror=\"document.title='hacked'\">"


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    with api.sync_playwright() as playwright:
        if path is None and not Path(playwright.chromium.executable_path).exists():
            pytest.skip("needs Chromium")
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()


@pytest.fixture
def show(browser):
    """Opens a page, and fails the test on any script error or request for another file."""
    context = browser.new_context(offline=True, viewport={"width": 1200, "height": 2400})
    context.set_default_timeout(120_000)
    problems = []

    def open_page(path, has_charts=True):
        page, url = context.new_page(), Path(path).resolve().as_uri()
        page.on("pageerror", problems.append)
        page.on(
            "console", lambda message: message.type == "error" and problems.append(message.text)
        )
        page.on("request", lambda request: request.url == url or problems.append(request.url))
        page.goto(url)
        page.wait_for_selector("body[data-ready]" if has_charts else "h1")
        return page

    yield open_page
    context.close()
    assert problems == []


def traces(page, chart):
    return page.evaluate("id => document.getElementById(id).data", chart)


def stream(chip, tiles=4, cores=1, elements=4096):
    for _ in chip.blocks(cores, "aiv"):
        queue, out = Queue("UB", 1), Tensor("UB")
        for _ in range(tiles):
            tile = queue.next()
            tile.load(Tensor("GM", "FP16", [elements], "ND"))
            vexp(tile, out)()  # <b>not bold</b>


def write_report(chip_name, kernel, **params):
    with Chip(chip_name, output_dir="out", quiet=True) as chip:
        chip.enable_report()
        kernel(chip, **params)
    return chip.result


def test_a_runs_report_shows_times_worked_by_hand(show, toy_chip):
    # Four times: a load of 150 + 8192 / 32 cycles, then a vexp of 32 * 4, at 1 GHz.
    result = write_report(toy_chip, stream)
    page = show("out/report.html")
    assert page.inner_text("h1") == "3.14 µs on Toy"
    assert page.inner_text(".verdict") == result.verdict

    pipes = {trace["name"]: trace["customdata"] for trace in traces(page, "pipes")}
    assert pipes["working"] == pytest.approx([4 * 0.406, 4 * 0.128])
    assert pipes["waits for buffer space"] == pytest.approx([3 * 0.128, 0])
    assert pipes["waits for data"] == pytest.approx([0, 4 * 0.406])

    (bars,) = traces(page, "timeline")
    assert bars["base"][:5] == pytest.approx([0, 0.534, 1.068, 1.602, 0.406])
    assert bars["x"] == pytest.approx([0.406] * 4 + [0.128] * 4)
    assert "waited 0.128 µs for buffer space" in bars["hovertext"][1]

    assert max(traces(page, "buffers")[0]["customdata"]) == 16  # KiB
    *_, peak, in_use, kernel = traces(page, "roofline")
    assert (peak["y"][0], in_use["y"][0]) == pytest.approx((4 * 0.128, 0.128))
    assert (kernel["x"], kernel["y"]) == ([0.5], [pytest.approx(4 * 4096 / 2.136e6)])

    load, exp = page.locator(".source .hot").all_inner_texts()
    assert load.startswith("76.0%") and "tile.load(" in load
    assert exp.startswith("24.0%") and "# <b>not bold</b>" in exp
    assert len(page.screenshot()) > 30_000  # a blank page is far smaller


def table(page, name):
    return [row.split("\t") for row in page.locator(f"#{name} tr").all_inner_texts()[1:]]


def test_a_load_has_its_bytes_rate_and_hits(show, toy_chip):
    def twice(_):
        source, tile = Tensor("GM", "FP16", [4096], "ND"), Tensor("UB")
        for _ in range(2):
            tile.load(source)
            vexp(tile, Tensor("UB"))()

    # A miss takes 150 + 256 cycles, and a hit 100 + 256.
    write_report(toy_chip, twice)
    ((line, _, *figures, lost),) = table(show("out/report.html"), "transfers")
    assert line.startswith("test_reports.py:")
    assert figures == ["2", "16 KiB", "8 KiB", f"{16384 / 762:.1f}", "50%"]
    assert lost == "33% the latency of transfers of 8 KiB"


def test_advice_is_shown_for_a_small_program_only(show, toy_chip, monkeypatch):
    advice = write_report(toy_chip, stream).advice()
    assert advice
    assert [row[:3] for row in table(show("out/report.html"), "advice")] == [
        [f"test_reports.py:{each.line}", each.text, f"{each.duration_us:.2f}"] for each in advice
    ]
    monkeypatch.setattr(tables, "MAX_ADVISED_INSTRUCTIONS", 7)
    write_report(toy_chip, stream)
    html = Path("out/report.html").read_text(encoding="utf-8")
    assert "has 8 instructions" in html and 'id="advice"' not in html


def test_a_cube_core_is_shown_with_its_vector_cores(show, toy_chip):
    def fused(_):
        for name, memory, size in [("aic0", "L1", 64), ("aiv0", "UB", 64), ("aiv3", "UB", 64),
                                   ("aiv2", "UB", 64), ("aic1", "L1", 4096)]:  # fmt: skip
            with Core(name):
                Tensor(memory).load(Tensor("GM", "FP16", [size], "ND"))

    write_report(toy_chip, fused)
    page = show("out/report.html")
    assert page.inner_text("#core option:checked") == "aic1 + aiv2 + aiv3"
    for chart in ("pipes", "timeline"):
        rows = page.evaluate("id => byId(id).layout.yaxis.ticktext", chart)
        assert [row.split()[0] for row in rows] == ["aic1", "aiv2", "aiv3"]
    assert len(traces(page, "buffers")) == 3
    page.select_option("#core", label="aic0 + aiv0")
    page.wait_for_function("byId('buffers').data.length === 2")


def test_the_cubes_roof_counts_a_multiply_add_as_two(show, toy_chip):
    def product(_):
        x, y = Tensor("L0A"), Tensor("L0B")
        x.load(Tensor("GM", "FP16", [32, 32], "NZ"))
        y.load(Tensor("GM", "FP16", [32, 32], "NZ"))
        mmad(x, y, Tensor("L0C", "FP32", [32, 32], "NZ"))()

    write_report(toy_chip, product)
    _, _, peak, _, kernel = traces(show("out/report.html"), "roofline")
    assert peak["y"][0] == pytest.approx(2 * 2 * 16**3 / 10 / 1000)
    assert kernel["x"] == [2 * 32**3 / 4096]


def test_a_million_instructions_zoom_down_to_one(show, toy_chip):
    write_report(toy_chip, stream, tiles=250_000, cores=2, elements=64)
    assert Path("out/report.html").stat().st_size < 10 << 20
    page = show("out/report.html")
    assert page.inner_text("#timeline-note").startswith("500,000 instructions in view: too many")
    page.select_option("#core", label="all 2 cores")
    page.wait_for_selector("text=1,000,000 instructions in view")
    assert len(traces(page, "timeline")[0]["z"]) == 4

    box = page.locator("#timeline .nsewdrag").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for _ in range(2):
        before = page.inner_text("#timeline-note")
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + box["width"] / 30, y, steps=3)
        page.mouse.up()
        page.wait_for_function("old => byId('timeline-note').textContent !== old", arg=before)
        page.wait_for_timeout(400)  # or two drags would count as a double click
    (bars,) = traces(page, "timeline")
    assert bars["type"] == "bar" and 500 < len(bars["x"]) < 2500
    assert "test_reports.py:" in bars["hovertext"][0]
    page.mouse.dblclick(x, y, delay=20)
    page.wait_for_selector("text=1,000,000 instructions in view")


def test_a_run_too_long_for_the_timeline_says_so(show, toy_chip, monkeypatch):
    monkeypatch.setattr(run_page, "MAX_TIMELINE_INSTRUCTIONS", 4)
    write_report(toy_chip, stream)
    note = show("out/report.html").inner_text("#timeline-note")
    assert note.startswith("4 instructions in view. The run is too long")


def test_runs_without_work_or_arithmetic_have_reports(show, toy_chip):
    write_report(toy_chip, lambda chip: None)
    assert "No work" in show("out/report.html", has_charts=False).inner_text(".verdict")
    write_report(toy_chip, lambda chip: Tensor("UB").load(Tensor("GM", "INT8", [70_000], "ND")))
    page = show("out/report.html")
    assert "overflows" in page.inner_text(".warning")
    assert "no place" in page.inner_text("#roofline")


def test_a_sweeps_report_sorts_maps_and_explains(show, toy_chip):
    def kernel(chip, elements, tiles, label):
        if tiles == 3:
            raise ValueError(label)
        stream(chip, tiles, 1, elements)

    space = {"elements": [4096, 64, 30_000], "tiles": [1, 2, 3], "label": ["a", MARKUP]}
    ranking = sweep(kernel, space, chip=toy_chip, workers=1, save=False)
    ranking.to_html("sweep.html")
    page = show("sweep.html")

    def column(number):
        return page.locator(f"#ranking td:nth-child({number})").all_inner_texts()

    assert column(5) == [f"{row.duration_us:.2f}" for row in ranking.rows[:8]]
    for expected in (["64"] * 4 + ["4096"] * 4, ["4096"] * 4 + ["64"] * 4):
        page.click("#ranking th:has-text('elements')")
        assert column(2) == expected

    times, gaps = traces(page, "heat")
    assert times["text"][0] == ["★ 1.16", "1.53", ""]
    assert [line[2] for line in gaps["text"]] == ["UB capacity", "UB capacity", "ValueError"]
    page.select_option("#down", label="label")
    assert MARKUP in page.locator("#heat .ytick").all_text_contents()

    assert traces(page, "rejected")[0]["x"] == [6, 4]
    page.click("summary:has-text('ValueError')")
    assert f"ValueError: {MARKUP}" in page.inner_text("details")
    assert MARKUP in column(4)
    assert page.title().startswith("18 candidates") and page.locator("body > img").count() == 0


def test_the_replay_report_draws_each_type(show):
    name = "<b>Novel</b>"
    Path("in.csv").write_text(
        f"OP Type,Input Shapes,Input Data Types,Duration(us)\nRelu,8,FLOAT,30\n{name},8,FLOAT,70\n"
    )
    assert main(["replay", "in.csv", "--chip", "910B2", "-o", "o.csv", "--report", "r.html"]) == 0
    page = show("r.html")
    assert page.locator("#types .ytick text").all_text_contents() == [name, "Relu"]
    assert [each["x"] for each in traces(page, "types")[:2]] == [[0, 30], [70, 0]]
    assert traces(page, "calls")[0]["y"] == [30]
