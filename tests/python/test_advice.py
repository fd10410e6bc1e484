"""Each piece of advice is compared with the script that follows it."""

import copy
import dataclasses
import inspect
import pickle

import pytest

from tilecast import (
    Chip,
    Queue,
    Tensor,
    mmad,
    ops,
    pipe_barrier,
    set_flag,
    sweep,
    vadd,
    vexp,
    wait_flag,
)
from tilecast._cli import main
from tilecast._errors import UsageError

CHIP = "Ascend910B1"


def run(kernel, **arguments):
    sync = "manual" if kernel is flagged else "auto"
    with Chip(CHIP, quiet=True, sync=sync) as chip:
        kernel(chip, **arguments)
    return chip.result


def matrix(rows, columns, pitch=None, format="ND"):
    return Tensor("GM", "FP16", [rows, pitch or columns], format)[:, :columns]


def share(count, block, cores, split):
    if split == "turns":
        return range(block, count, cores)
    if split == "rest":  # the last core takes what is left over
        each = count // cores
        return range(block * each, count if block == cores - 1 else (block + 1) * each)
    return range(count * block // cores, count * (block + 1) // cores)


def streamed(
    chip, length=500_000, tile=2048, depths=(2, 2), cores=2, split="even", style="queue",
    barrier=False, kept=True,
):  # fmt: skip
    x, y = (Tensor("GM", "FP16", [length], "ND") for _ in range(2))
    table = Tensor("GM", "FP16", [tile], "ND")
    for block in chip.blocks(cores, "aiv"):
        inputs = Queue("UB", depths[0])  # <inputs>
        outputs = Queue("UB", depths[1])
        plain_in = [Tensor("UB", "FP16", [tile], "ND") for _ in range(depths[0])]  # <plain>
        plain_out = [Tensor("UB", "FP16", [tile], "ND") for _ in range(depths[1])]
        addend = Tensor("UB", "FP16", [tile], "ND")
        for turn, index in enumerate(share(-(-length // tile), block, cores, split)):
            start, size = index * tile, min(tile, length - index * tile)
            if style == "queue":
                part, result = inputs.next(), outputs.next()
            elif style == "plain":
                part, result = plain_in[turn % depths[0]][:size], plain_out[turn % depths[1]][:size]
            else:
                part, result = Tensor("UB"), Tensor("UB")
            part.load(x[start : start + size])  # <load>
            if kept is not True and (kept == "never" or turn == 0):
                addend.load(table)  # <table>
            if kept is True:
                vexp(part, result)()
            else:
                vadd(part, addend[:size], result)()
            y[start : start + size].load(result)
            if barrier:
                pipe_barrier("PIPE-ALL")  # <barrier>


def flagged(chip, length=500_000, tile=2048, depths=(2, 2), cores=2, split="even", barrier=False,
            frees=True):  # fmt: skip
    x, y = (Tensor("GM", "FP16", [length], "ND") for _ in range(2))
    for block in chip.blocks(cores, "aiv"):
        buffers = [
            Tensor("UB", "FP16", [tile], "ND", address=2 * tile * i)  # <pinned>
            for i in range(sum(depths))
        ]
        for event in range(depths[0] * frees):
            set_flag("PIPE-V", "PIPE-MTE2", event)
        for event in range(depths[1] * frees):
            set_flag("PIPE-MTE3", "PIPE-V", event)
        for turn, index in enumerate(share(-(-length // tile), block, cores, split)):
            start, size = index * tile, min(tile, length - index * tile)
            event, out = turn % depths[0], turn % depths[1]
            part, result = buffers[event][:size], buffers[depths[0] + out][:size]
            if frees:
                wait_flag("PIPE-V", "PIPE-MTE2", event)
            part.load(x[start : start + size])  # <flagged load>
            set_flag("PIPE-MTE2", "PIPE-V", event)
            wait_flag("PIPE-MTE2", "PIPE-V", event)
            if frees:
                wait_flag("PIPE-MTE3", "PIPE-V", out)
            vexp(part, result)()
            if frees:
                set_flag("PIPE-V", "PIPE-MTE2", event)
            set_flag("PIPE-V", "PIPE-MTE3", out)
            wait_flag("PIPE-V", "PIPE-MTE3", out)
            y[start : start + size].load(result)
            if frees:
                set_flag("PIPE-MTE3", "PIPE-V", out)
            if barrier:
                pipe_barrier("PIPE-ALL")  # <flagged barrier>
        for event in range(depths[0] * frees):
            wait_flag("PIPE-V", "PIPE-MTE2", event)
        for event in range(depths[1] * frees):
            wait_flag("PIPE-MTE3", "PIPE-V", event)


def columns(chip, width=64):
    x, y = matrix(64, 4000, 4096), matrix(64, 4000, 4096)
    inputs, outputs = Queue("UB", 2), Queue("UB", 2)
    for start in range(0, 4000, width):
        part, result = inputs.next(), outputs.next()
        part.load(x[:, start : start + width])  # <columns>
        vexp(part, result)()
        y[:, start : start + width].load(result)


def product(chip, k=1000, pitch=None, format="ND", depth=2, keep=False, cores=2):
    a, b, c = matrix(256, k, pitch, format), matrix(k, 1024, format="NZ"), matrix(256, 1024)
    for block in chip.blocks(cores, "aic"):
        a_queue = Queue("L1", 2)
        b_queue = Queue("L1", depth)  # <b queue>
        kept = {}
        for index in share(16, block, cores, "even"):
            m, n = index // 8 * 128, index % 8 * 128
            total = Tensor("L0C", "FP32", [128, 128], "NZ")
            for at in range(0, k, 128):
                if not keep or (m, at) not in kept:
                    kept[m, at] = Tensor("L1", format="NZ") if keep else a_queue.next(format="NZ")
                    kept[m, at].load(a[m : m + 128, at : at + 128])  # <a load>
                b_tile, left, right = b_queue.next(format="NZ"), Tensor("L0A"), Tensor("L0B")
                b_tile.load(b[at : at + 128, n : n + 128])
                left.load(kept[m, at])
                right.load(b_tile)
                mmad(left, right, total, True)()
            c[m : m + 128, n : n + 128].load(total)


def library(chip, n=2001, pitch=None, format="ND"):
    a, b, c = matrix(256, 1024), matrix(1024, n, pitch, format), matrix(256, n, 2048)
    ops.matmul(a, b, c)  # <op>


def line_of(mark):
    lines = inspect.getsource(inspect.getmodule(run)).splitlines()
    return next(at for at, line in enumerate(lines, 1) if line.endswith(f"# <{mark}>"))


def of_kind(result, kind):
    return [each for each in result.advice() if each._kind == kind]


# The kind, the line, the kernel, its arguments, the edit, and the words that ask for that edit.
PAIRS = [
    ("align", "a load", product, {}, {"pitch": 1024}, "1024 elements"),
    ("align", "op", library, {}, {"pitch": 2048}, "2048 elements"),
    ("nz", "a load", product, {}, {"format": "NZ"}, "[256, 1000]"),
    ("align", "op", library, {"n": 144}, {"pitch": 256}, "256 elements"),
    ("nz", "op", library, {"n": 144}, {"format": "NZ"}, "[1024, 144]"),
    ("buffer", "inputs", streamed, {"depths": (1, 2)}, {"depths": (2, 2)}, "2 in UB"),
    ("buffer", "plain", streamed, {"depths": (1, 2), "style": "plain"}, {"depths": (2, 2)}, "2 in"),
    ("buffer", "pinned", flagged, {"depths": (1, 2)}, {"depths": (2, 2)}, "2 in UB"),
    ("buffer", "b queue", product, {"depth": 1, "pitch": 1024}, {"depth": 2}, "2 in L1"),
    ("keep", "a load", product, {}, {"keep": True}, "112 of these 128"),
    ("keep", "table", streamed, {"kept": "never", "depths": (4, 4)}, {"kept": "once"}, "in UB"),
    ("barrier", "barrier", streamed, {"barrier": True}, {"barrier": False}, "Remove"),
    ("barrier", "flagged barrier", flagged, {"barrier": True}, {"barrier": False}, "Remove"),
    ("tile", "load", streamed, {"tile": 512}, {"tile": 4096}, "[4096]"),
    ("tile", "load", streamed, {"tile": 512, "style": "plain"}, {"tile": 4096}, "[4096]"),
    ("tile", "load", streamed, {"tile": 128, "style": "fresh"}, {"tile": 1024}, "[1024]"),
    ("tile", "load", streamed, {"length": 1 << 18, "split": "turns"}, {"tile": 16384}, "[16384]"),
    ("tile", "flagged load", flagged, {"tile": 512}, {"tile": 4096}, "[4096]"),
    ("tile", "columns", columns, {"width": 32}, {"width": 256}, "[64, 256]"),
    ("spread", "load", streamed, {}, {"cores": 48}, "48 blocks"),
    ("spread", "load", streamed, {"style": "fresh", "cores": 1}, {"cores": 48}, "48 blocks"),
    ("spread", "load", streamed, {"length": 570_000, "cores": 48, "split": "rest"},
     {"split": "even"}, "48 blocks"),
    ("spread", "load", streamed, {"length": 2_000_000, "cores": 50}, {"cores": 48}, "48 blocks"),
    ("spread", "flagged load", flagged, {}, {"cores": 48}, "48 blocks"),
    ("spread", "a load", product, {}, {"cores": 16}, "16 blocks"),
]  # fmt: skip


@pytest.mark.parametrize(("kind", "mark", "kernel", "before", "edit", "words"), PAIRS)
def test_advice_is_within_a_tenth_of_the_edited_script(kind, mark, kernel, before, edit, words):
    result, edited = run(kernel, **before), run(kernel, **{**before, **edit})
    matches = [each for each in of_kind(result, kind) if words in each.text]
    assert matches, result.advice()
    assert (matches[0].file, matches[0].line) == (__file__, line_of(mark))
    assert matches[0].duration_us == pytest.approx(edited.task_duration_us, rel=0.1)
    assert edited.warnings == result.warnings == []
    durations = [each.duration_us for each in result.advice()]
    assert durations == sorted(durations)
    assert durations[-1] < result.task_duration_us


def test_a_barrier_that_guards_a_buffer_stays():
    result = run(flagged, frees=False, barrier=True)
    assert result.warnings == []
    assert result.advice()
    assert of_kind(result, "barrier") == []


def test_nothing_is_offered_that_does_not_fit():
    result = run(streamed, tile=40_000, depths=(1, 1))
    assert result.fits
    assert {each._kind for each in result.advice()} == {"spread"}


def test_a_kernel_with_a_race_gets_no_advice():
    result = run(flagged, frees=False)
    assert "race" in {each.kind for each in result.findings}
    assert result.advice() == []


def test_rounds_that_need_each_other_are_not_spread_or_merged():
    def running_sum(chip):
        x, y, total = matrix(64, 256), matrix(64, 256), Tensor("UB")
        total.load(x[:1])
        for row in range(64):
            part = Tensor("UB")
            part.load(x[row : row + 1])
            vadd(total, part, total)()
            y[row : row + 1].load(total)

    assert run(running_sum).advice() == []


def test_results_pickle_compare_and_print_without_their_program():
    result, twin = run(streamed), run(streamed)
    size = len(pickle.dumps(result))
    restored = pickle.loads(pickle.dumps(result))
    assert restored == result == copy.deepcopy(result)
    assert size < 10_000
    with pytest.raises(UsageError, match="rerun"):
        restored.advice()
    assert result.advice()
    assert (result, repr(result)) == (twin, repr(twin))
    assert dataclasses.asdict(result) == dataclasses.asdict(twin)
    assert pickle.loads(pickle.dumps(result)).advice() == result.advice()


def test_a_sweep_keeps_no_program_and_advises_on_its_winner(tmp_path, capsys):
    def kernel(chip, tile):
        streamed(chip, length=50_000, tile=tile)

    ranking = sweep(kernel, {"tile": [128, 256]}, chip=CHIP, workers=1)
    candidate = ranking._job.simulate({"tile": 128})
    assert "_subject" not in vars(candidate)
    best = ranking.rerun(output_dir=tmp_path / "best").advice()[0]
    assert best.text in capsys.readouterr().out
    ranking.to_html(tmp_path / "sweep.html")
    assert f"Advice for the best: {best.duration_us:.2f}" in (tmp_path / "sweep.html").read_text()


def test_the_command_prints_advice_only_when_asked(tmp_path, capsys):
    script = tmp_path / "copy.py"
    script.write_text(
        "from tilecast import *\n"
        "with Chip('Ascend910B1'):\n"
        "    x, y = (Tensor('GM', 'FP16', [64, 256], 'ND') for _ in range(2))\n"
        "    for row in range(64):\n"
        "        part = Tensor('UB')\n"
        "        part.load(x[row : row + 1])\n"
        "        y[row : row + 1].load(part)\n"
        "        pipe_barrier('PIPE-ALL')\n"
    )
    arguments = ["run", str(script), "--output-dir", str(tmp_path)]
    main([*arguments, "--advise"])
    assert "at copy.py:8: Remove this barrier" in capsys.readouterr().out
    main(arguments)
    assert "Advice" not in capsys.readouterr().out
