import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ml_dtypes import bfloat16, float8_e4m3fn

import tilecast
from dsl_support import toy
from tilecast import Chip, Core, DumpTensor, Error, Tensor, dump_tensor, mmad, vadds
from value_helpers import here, loaded

HUAWEI_PAGE = Path(__file__).parents[3] / "shared/reference/huawei/dump_tensor.txt"
COUNT = np.arange(1, 129, dtype=np.int32)


@pytest.fixture(autouse=True)
def dumps_are_on(monkeypatch):
    monkeypatch.delenv("ASCENDC_DUMP", raising=False)


def dumps_in(text):
    """The address and the values of each dump that has no shape."""
    found = re.findall(r"addr=(\w+),.*\n(\[[^]]*\])", text)
    return [
        (int(address, 16), json.loads(cells.replace("nan", "null"))) for address, cells in found
    ]


def values_in(capsys):
    return [values for _, values in dumps_in(capsys.readouterr().out)]


def head(size):
    return f"DumpTensor: desc=7, addr=0, data_type=int32, position=UB, dump_size={size}\n"


def joined(first, last):
    return ", ".join(map(str, range(first, last + 1)))


@pytest.mark.parametrize(
    ("size", "shape", "text"),
    [
        (0, None, "[]"),
        (31, None, f"[{joined(1, 31)}]"),
        (32, None, f"[{joined(1, 31)}, \n32]"),
        (62, None, f"[{joined(1, 31)}, \n{joined(32, 61)}, \n62]"),
        (3, [3], "[1,2,3]"),
        (2, [2, 1], "[[1],\n[2]]"),
        (
            5,
            [2, 2],
            "shape is [2, 2], dumpSize is 5, dumpSize is greater than shapeSize.\n[[1,2],\n[3,4]]",
        ),
        (
            6,
            (2, 2, 2),
            "shape is [2, 2, 2], dumpSize is 6, data is not enough.\n"
            "[[[1,2],\n[3,4]],\n[[5,6],\n[-,-]]]",
        ),
    ],
)
def test_layout_of_the_text(capsys, size, shape, text):
    with toy():
        DumpTensor(loaded(COUNT), 7, size, shape)
    assert capsys.readouterr().out == f"{head(size)}{text}\n"


@pytest.mark.skipif(not HUAWEI_PAGE.exists(), reason="Huawei's page is not in ../shared")
@pytest.mark.parametrize(("desc", "shape"), [(2, [8, 8]), (3, [7, 8]), (4, [9, 8])])
def test_huaweis_examples(capsys, desc, shape):
    example = re.search(rf"DumpTensor: desc={desc},.*?\]\]\n", HUAWEI_PAGE.read_text(), re.S)[0]
    values = np.resize(np.float16(re.findall(r"\d+\.\d{6}", example)), 64)
    with toy():
        dump_tensor(loaded(values), desc, 64, shape)
    assert capsys.readouterr().out == example.replace("xxxx", "0")


@pytest.mark.parametrize(
    ("array", "name", "text"),
    [
        (np.float16([0.1, -np.inf]), "float16", "0.099976, -inf"),
        (np.array([0.1, -2], bfloat16), "bfloat16", "0.100098, -2.000000"),
        (np.array([0.1, -2], float8_e4m3fn), "float8_e4m3fn", "0.101562, -2.000000"),
        (np.float32([1e10, np.nan]), "float32", "10000000000.000000, nan"),
        (np.array([True, False]), "bool", "1, 0"),
        *[
            (np.array([info.min, info.max], info.dtype), info.dtype.name, f"{info.min}, {info.max}")
            for info in map(np.iinfo, ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])
        ],
    ],
)
def test_dtypes(capsys, array, name, text):
    with toy():
        dump_tensor(Tensor.from_numpy(array), 2**32 - 1, 2)
    assert capsys.readouterr().out == (
        f"DumpTensor: desc=4294967295, addr=0, data_type={name}, position=GM, dump_size=2\n"
        f"[{text}]\n"
    )


def test_addresses_are_those_of_placement(capsys):
    with toy():
        first, second = loaded(COUNT[:64]), loaded(COUNT)
        dump_tensor(second, 0, 1)
        dump_tensor(second[8:], 0, 1)
        dump_tensor(first, 0, 1)
    assert dumps_in(capsys.readouterr().out) == [(256, [1]), (288, [9]), (0, [1])]
    with toy():
        dump_tensor(loaded(COUNT, address=0xA00), 0, 1)
    assert "addr=a00," in capsys.readouterr().out


def as_nz(matrix, width):
    padded = np.pad(matrix, [(0, -matrix.shape[0] % 16), (0, -matrix.shape[1] % width)])
    return padded.reshape(len(padded), -1, width).swapaxes(0, 1).ravel().tolist()


@pytest.mark.parametrize(("dtype", "width"), [(np.int8, 32), (np.float16, 16), (np.float32, 8)])
def test_l1_shows_fractals_with_their_padding(capsys, dtype, width):
    matrix = (np.arange(20 * 40).reshape(20, 40) % 101 + 1).astype(dtype)
    expected = as_nz(matrix, width)
    with toy():
        dump_tensor(loaded(matrix, "L1", format="NZ"), 0, len(expected))
        dump_tensor(loaded(matrix, "L1"), 0, 50)
    assert values_in(capsys) == [expected, matrix.ravel()[:50].tolist()]


def test_l0c_shows_fractals_and_a_slice_its_own_elements(capsys):
    matrix = np.arange(32 * 32, dtype=np.float16).reshape(32, 32)
    with toy():
        c = Tensor("L0C", "FP32", [32, 32], "ND")
        mmad(loaded(matrix, "L0A"), loaded(np.eye(32, dtype=np.float16), "L0B"), c)()
        dump_tensor(c, 0, 1024)
        dump_tensor(c[1:3, 15:17], 0, 4)
    text = capsys.readouterr().out
    assert "position=L0C" in text
    assert dumps_in(text) == [(0, as_nz(matrix, 16)), (31 * 4, [47, 79, 48, 80])]


def test_nc1hwc0_shows_blocks_of_channels(capsys):
    image = Tensor.from_numpy(COUNT[:20].reshape(1, 1, 2, 10))
    image.format = "NHWC"
    with toy():
        dump_tensor(loaded(image, "L1", format="NC1HWC0"), 0, 26)
    assert values_in(capsys) == [[*range(1, 9), *range(11, 19), 9, 10, *[0] * 6, 19, 20]]


def test_views_show_in_the_order_of_memory(capsys):
    with toy():
        x = loaded(COUNT[:6].reshape(2, 3))
        dump_tensor(x.T, 0, 6)
        dump_tensor(x[::-1, 1:], 0, 4)
    assert values_in(capsys) == [[1, 2, 3, 4, 5, 6], [2, 3, 5, 6]]


spans = st.sampled_from([slice(0, 2), slice(2, 4), slice(1, 3), slice(0, 4)])
actions = st.sampled_from(["load", "add", "store", "slow load", "slow add", "dump UB", "dump GM"])


@settings(
    derandomize=True,
    deadline=None,
    max_examples=150,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.tuples(actions, spans), min_size=4, max_size=20))
def test_a_dump_shows_its_point_in_the_program_however_the_pipes_run(capsys, program):
    near, far, expected = np.zeros(4, np.int32), COUNT[:4].copy(), []
    with toy() as chip, Core("aiv0"):
        ub, gm = Tensor("UB", "INT32", [4], "ND", is_inited=True), Tensor.from_numpy(far)
        big = Tensor("UB", "FP32", [8192], "ND", is_inited=True)
        for action, span in program:
            if action == "load":
                ub[span].load(gm[span])
                near[span] = far[span]
            elif action == "add":
                vadds(ub[span], 10, ub[span])()
                near[span] += 10
            elif action == "store":
                gm[span].load(ub[span])
                far[span] = near[span]
            elif action == "slow load":
                loaded(np.zeros(2048, np.float32))
            elif action == "slow add":
                tilecast.vsqrt(big, big)()
            else:
                tensor, model = (ub, near) if action == "dump UB" else (gm, far)
                dump_tensor(tensor, 0, 4)
                expected.append(model.tolist())
    assert values_in(capsys) == expected
    assert {finding.kind for finding in chip.result.findings} <= {"misaligned"}  # tiny slices


def test_a_dump_sees_other_cores_through_flags_and_from_outside(capsys):
    shared, route = Tensor.from_numpy(COUNT[:2]), ("aiv1_PIPE-MTE3", "aiv0_PIPE-MTE2", 0)
    with toy():
        with Core("aiv0"):
            dump_tensor(shared, 0, 2)
            tilecast.wait_flag(*route)
            dump_tensor(shared, 0, 2)
        with Core("aiv1"):
            shared.load(loaded(COUNT[2:4]))
            tilecast.set_flag(*route)
        dump_tensor(shared, 0, 2)
    assert values_in(capsys) == [[1, 2], [3, 4], [3, 4]]


def test_a_dump_follows_the_operator_before(capsys):
    shared = Tensor.from_numpy(COUNT[:2])
    with toy() as chip:
        with chip.op("write"), Core("aiv1"):
            shared.load(loaded(COUNT[2:4]))
        with chip.op("look"), Core("aiv0"):
            dump_tensor(shared, 0, 2)
    assert values_in(capsys) == [[3, 4]]


def test_unwritten_memory_is_reported(capsys):
    with toy() as chip:
        dump_tensor(Tensor("UB", "FP16", [4], "ND"), 0, 2)
    assert chip.result.warnings[0].startswith(f"{here(-1)}: dump_tensor reads memory that nothing")
    assert values_in(capsys) == [[None, None]]


def test_dumps_leave_the_timing_alone():
    def elapsed_us(dumps):
        with toy() as chip:
            first = loaded(Tensor("GM", "FP32", [12000], "ND"))
            loaded(Tensor("GM", "FP32", [12000], "ND"))
            if dumps:
                dump_tensor(first, 0, 8)
        return chip.result.elapsed_us, chip.result.fits

    assert elapsed_us(True) == elapsed_us(False)


def heads_in(capsys):
    return [line for line in capsys.readouterr().out.splitlines() if "DumpHead" in line]


def test_heads_come_with_an_op_type(capsys):
    with Chip("Ascend910B1", quiet=True) as chip, chip.op("add", op_type="AddCustom"):
        for _ in chip.blocks(8, "aiv"):
            x = loaded(np.ones(32, np.float16))
            for _ in range(16):
                dump_tensor(x, 5, 32)
    lines = capsys.readouterr().out.splitlines()
    assert lines[:: 2 + 16 * 3] == [
        f"opType=AddCustom, DumpHead: AIV-{core}, CoreType=AIV, block dim=8, total_block_num=8, "
        "block_remain_len=1046912, block_initial_space=1048576, rsv=0, magic=5aa5bccd"
        for core in range(8)
    ]
    assert re.fullmatch(r"CANN Version: \S+, TimeStamp: \d+", lines[1])


def test_a_mixed_operator_lists_vector_cores_first(capsys):
    with toy() as chip, chip.op("fused", op_type="Fused"):
        for _ in chip.blocks(2, "aic"):
            dump_tensor(loaded(COUNT, "L1"), 0, 1, [1])
        for block in chip.blocks(4, "aiv"):
            x = loaded(COUNT)
            if block == 3:
                dump_tensor(x, 0, 9)
    head_bytes = 48 + 80
    assert [line.split(", ")[1:6] for line in heads_in(capsys)] == [
        [
            f"DumpHead: {core}",
            "CoreType=MIX",
            "block dim=2",
            "total_block_num=6",
            f"block_remain_len={2**20 - head_bytes - used}",
        ]
        for core, used in [("AIV-3", 32 + 64), ("AIC-0", 32 + 32 + 48), ("AIC-1", 32 + 32 + 48)]
    ]


def test_past_the_limit_only_what_does_not_fit_is_skipped(capsys):
    big = Tensor.from_numpy(np.zeros(2**17, np.int64))
    most = (2**20 - 48 - 80 - 32 - 1024) // 8
    with toy() as chip:
        with chip.op("full", op_type="Full"):
            dump_tensor(big, 1, most + 1)
            skipped_at = here(-1)
            dump_tensor(big, 2, most, [1])
            dump_tensor(big, 3, most - 8, [1])
            dump_tensor(big, 4, 1)
            dump_tensor(loaded(COUNT), 5, 1)
        with chip.op("next", op_type="Next"):
            dump_tensor(big, 6, 1)
    text = capsys.readouterr().out
    assert re.findall(r"desc=(\d)", text) == ["3", "5", "6"]
    assert text.startswith(
        "opType=Full, Remain block space is not enough, printing information may be incomplete!\n"
        "DumpHead: AIV-0, CoreType=AIV, block dim=1, total_block_num=1, block_remain_len=976, "
        "block_initial_space=1048576, rsv=7, magic=5aa5bccd\n"
    )
    assert "opType=Next, DumpHead" in text
    (warning,) = (each for each in chip.result.warnings if "1 MB" in each)
    assert warning.startswith(skipped_at)


def test_a_call_of_over_30_kb_is_shown_with_one_warning(capsys):
    big = Tensor.from_numpy(np.zeros(4096, np.int64))
    most = (30 * 1024 - 32) // 8
    with toy() as chip:
        dump_tensor(big, 1, most)
        for _ in range(2):
            dump_tensor(big, 2, most + 1)
        too_large_at = here(-1)
    assert re.findall(r"desc=(\d)", capsys.readouterr().out) == ["1", "2", "2"]
    (finding,) = chip.result.findings
    assert (finding.kind, f"{finding.file}:{finding.line}") == ("dump-size", too_large_at)


@pytest.mark.parametrize("name", ["310B1", "310P3"])
def test_the_310_chips_dump_bf16(capsys, name):
    with Chip(name, quiet=True):
        dump_tensor(Tensor.from_numpy(np.array([1.5], bfloat16)), 0, 1)
    assert "1.500000" in capsys.readouterr().out


def test_the_environment_turns_dumps_off(capsys, monkeypatch):
    monkeypatch.setenv("ASCENDC_DUMP", "0")
    with toy() as chip:
        dump_tensor(loaded(Tensor("GM", "FP32", [8], "ND")), 0, 8)
    assert capsys.readouterr().out == ""
    assert not chip.result.warnings


def tensor(memory="UB", dtype="FP16"):
    return Tensor(memory, dtype, [8], "ND")


@pytest.mark.parametrize(
    ("chip", "core", "arguments", "message"),
    [
        ("910B1", "aic0", (tensor("L0A"), 0, 8), "in L0A, but only UB, L1, L0C and GM"),
        ("910B1", "aiv0", (tensor(dtype="INT4"), 0, 8), "INT4 cannot be dumped"),
        ("910B1", "aiv0", (Tensor("UB"), 0, 8), "no dtype, size or format"),
        ("910B1", "aiv0", (COUNT, 0, 8), "must be a Tensor"),
        ("910B1", "aiv0", (tensor(), -1, 8), "desc is -1"),
        ("910B1", "aiv0", (tensor(), "label", 8), "desc must be an integer"),
        ("910B1", "aiv0", (tensor(), 0, 9), "dump_size is 9 but must be from 0 to 8"),
        ("910B1", "aiv0", (tensor(), 0, 8, 8), "shape must be a list"),
        ("910B1", "aiv0", (tensor(), 0, 8, [1] * 9), "9 dimensions"),
        ("910B1", "aiv0", (tensor(), 0, 8, [0]), "a dimension of shape is 0"),
        ("910B1", "aiv0", (tensor(), 0, 8, [2**20, 2**20]), "the limit is"),
        ("910A", "aic0", (tensor(), 0, 8), "Ascend910A has no DumpTensor"),
        ("310P3", "aiv8", (tensor(), 0, 8), "Vector Core"),
        ("950", "aiv0", (tensor("GM", "FP4_E2M1"), 0, 8), "FP4_E2M1 cannot be dumped"),
    ],
)
def test_refusals(chip, core, arguments, message):
    with pytest.raises(Error, match=f"{re.escape(here(1))}: .*{message}"), Chip(chip), Core(core):
        dump_tensor(*arguments)


def test_a_dump_needs_a_block():
    with pytest.raises(Error, match="inside a `with Chip"):
        dump_tensor(tensor(), 0, 8)
