"""compare, on the toy chip: 1 GHz, 150 cycles of latency on a miss, 32 bytes a cycle."""

from pathlib import Path

import pytest

import tilecast
from tilecast import Queue, Tensor, compare, vexp

TOY = Path(__file__).parents[1] / "toy_chip.json"


def load(chip, size=12_800, cores=1):
    for _ in chip.blocks(cores, "aiv"):
        Tensor("UB").load(Tensor("GM", "INT8", [size // cores], "ND"))


def test_less_traffic_is_named():
    comparison = compare(load, {"all": {}, "half": {"size": 6400}}, chip=TOY)
    assert comparison.best == "half"
    assert [row.duration_us for row in comparison.rows.values()] == pytest.approx([1.55, 1.35])
    assert comparison.differences["half"] == (
        "half is 0.20 us faster than all:\n  -0.20 us  MTE2 moves 6.25 KiB instead of 12.5 KiB"
    )


def test_more_cores_are_named():
    text = compare(load, {"two": {"cores": 2}, "one": {}}, chip=TOY).differences["one"]
    assert text.startswith("one is 0.20 us slower than two")
    assert "works on 1 core instead of 2" in text


def test_overlap_is_named():
    def stream(depth):
        tiles, out = Queue("UB", depth), Tensor("UB")
        for _ in range(20):
            tile = tiles.next()
            tile.load(Tensor("GM", "FP16", [4096], "ND"))
            vexp(tile, out)()

    comparison = compare({"single": lambda: stream(1), "double": lambda: stream(2)}, chip=TOY)
    # Each vexp takes 32 repeats of 4 cycles, and all but the last hide behind the next load.
    assert "-2.43 us  Vector is 95% hidden behind other pipes instead of 0%" in repr(comparison)


def test_a_rejected_policy_is_shown_and_skipped():
    policies = {"a": {}, "<huge>": {"size": 70_000}, "b": {}}
    comparison = compare(load, policies, chip=TOY)
    assert comparison.differences == {"b": "b takes the same time as a."}
    assert "&lt;huge&gt; is rejected" in comparison._repr_html_()
    with pytest.raises(tilecast.Error, match="overflows"):
        _ = compare(load, {"huge": {"size": 70_000}}, chip=TOY).best


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((load,), "compare takes"),
        ((load, {"a": 3}), "policy 'a' must be a dict"),
        ((load, {"a": {"sise": 3}}), "policy 'a': .*'sise'"),
        (({"a": {"size": 3}},), "policy 'a': the kernel must be a function"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(tilecast.Error, match=message):
        compare(*arguments, chip=TOY)
