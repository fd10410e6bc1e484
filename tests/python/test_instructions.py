"""msKPP's 63 instructions, and custom ones."""

import inspect
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from mskpp.core import (
    ComputationInstruction,
    InstrApiRegister,
    PrefModel,
    ProfDataRegister,
    get_size_of,
)

import mskpp
import tilecast
from dsl_support import as_mskpp, filled, gm, loaded, read_rows, refused, toy, toy_cycles
from tilecast import Chip, Core, Tensor, VecScope, mmad

F, S, U = "FP16 FP32", "INT16 INT32", "UINT16 UINT32"
SHAPE = [64, 128]

# Names, parameters, x's dtypes, and msKPP's cycles for 8,192 elements of the first dtype.
FAMILIES = [
    ("vabs vrec vrsqrt", "x y", F, 65),
    ("vexp vln", "x y", F, 250),
    ("vsqrt", "x y", F, 257),
    ("vcmp", "x y", F, 129),
    ("vrelu", "x y", f"{F} INT32", 65),
    ("vnot", "x y", "INT16 UINT16", 65),
    ("vcopy vshl vshr", "x y", f"{S} {U}", 65),
    ("vgather", "x y", U, 1549),
    ("vgatherb", "x y", U, 135),
    ("vtranspose", "x y", "FP16 INT8", 22),
    ("vadd vsub vmul vmax vmin", "x y z", f"{F} {S}", 129),
    ("vaddrelu vsubrelu vaddreluconv vsubreluconv", "x y z", f"{F} INT16", 129),
    ("vcmpv vsel", "x y z", F, 129),
    ("vdiv", "x y z", F, 265),
    ("vmadd vmaddrelu", "x y z", F, 385),
    ("vand vor", "x y z", "INT16 UINT16", 129),
    ("vmla", "x y z if_mix", F, 385),
    ("vmulconv", "x y z dtype", "FP16", 129),
    ("vmrgsort", "x y z", F, 1049),
    ("vbitsort", "x y z", "FP16 FP32", None),
    ("vadds vmuls vmaxs vmins", "x y z", f"{F} {S}", 65),
    ("vlrelu vcmpvs", "x y z", F, 65),
    ("vaxpy", "x y z if_mix", F, 129),
    ("vreduce", "x y z reserve_num", U, 129),
    ("vreducev2", "x y z reserve_num", U, 897),
    ("vconv", "x y dtype", "FP16", 63),
    ("vconv_deq", "x y dtype", "INT16", 65),
    ("vconv_vdeq", "x y dtype", "INT16", 449),
    ("vector_dup", "x y fill_shape", f"{F} {S} {U}", 63),
    ("vbrcb", "x y broadcast_num", f"{U} {F}", None),
    ("vcadd vcmax vcmin vcgadd vcgmax vcpadd", "x y reduce_num", F, None),
    ("vcgmin", "x y reduce_num", "FP16", None),
    ("rv_vadd rv_vsub rv_vmax rv_vmin rv_vabsdif rv_vadds", "x y z", "FP16 UINT8", 5),
]
VECTOR = {name: rest for names, *rest in FAMILIES for name in names.split()}
CSV_NAMES = {"vconv_deq": "VCONVDEQ", "vconv_vdeq": "VCONVVDEQ", "vector_dup": "VECTORDUP"}


def arguments_for(name, dtype):
    parameters = VECTOR[name][0].split()
    memory = "VEC" if name.startswith("rv_") else "UB"
    shape = {"vtranspose": [8, 32], "vector_dup": [1]}.get(name, SHAPE)
    values = {
        "x": filled(memory, *shape, dtype=dtype),
        "y": filled(memory, *shape, dtype="UINT64" if name == "vmrgsort" else dtype),
        "z" if "z" in parameters else "y": Tensor(memory),
        "if_mix": True,
        "dtype": "FP32" if name == "vconv" else "INT8",
        "reserve_num": 100,
        "fill_shape": SHAPE,
        "broadcast_num": 2,
        "reduce_num": 16,
    }
    return {parameter: values[parameter] for parameter in parameters}


def expected_result(name, dtype, arguments):
    size = {"vtranspose": [8, 32], "vbitsort": [128, 256], "vbrcb": [64, 256]}.get(name, SHAPE)
    size = [100] if "reserve_num" in arguments else [64, 8] if "reduce_num" in arguments else size
    if name.endswith("reluconv"):
        dtype = "FP16" if dtype == "FP32" else "INT8"
    return size, "FP32" if "if_mix" in arguments else arguments.get("dtype", dtype)


def test_both_packages_export_the_same_63_instructions():
    names = {"mmad", *VECTOR}
    assert len(names) == 63
    assert set(mskpp.__all__) == names | {
        "Chip",
        "Core",
        "Tensor",
        "VecScope",
        "set_flag",
        "wait_flag",
    }
    assert all(getattr(mskpp, name) is getattr(tilecast, name) for name in mskpp.__all__)
    assert mskpp.core.Tensor is Tensor


@pytest.mark.parametrize("name", VECTOR)
def test_parameters_results_and_costs(name):
    instruction = getattr(tilecast, name)
    parameters, dtypes, cycles = VECTOR[name]
    signature = inspect.signature(instruction).parameters.values()
    assert [each.name for each in signature if each.kind != each.KEYWORD_ONLY] == parameters.split()
    for dtype in dtypes.split():
        arguments = arguments_for(name, dtype)
        before = str(arguments["x"])
        with Chip("Ascend910B1", quiet=True), VecScope("scope"):
            (result,) = instruction(**arguments)()
        assert result is arguments.get("z", arguments["y"])
        assert (result.size, result.dtype) == expected_result(name, dtype, arguments)
        assert str(arguments["x"]) == before

    with as_mskpp(output_dir="out") as chip, VecScope("scope"):
        chip.enable_metrics()
        instruction(*arguments_for(name, dtypes.split()[0]).values())()
    row = read_rows("out/Instruction_statistic.csv")[CSV_NAMES.get(name, name.upper())]
    assert int(row["Ops"]) == {"vtranspose": 256, "vbrcb": 16384}.get(name, 8192)
    if cycles:
        assert int(row["Cycle"]) == pytest.approx(cycles, rel=0.15)


@pytest.mark.parametrize("name", [name for name in VECTOR if name[:3] not in ("rv_", "vtr", "vbi")])
def test_an_unsupported_dtype_lists_the_supported(name):
    with refused(name, "UINT2", VECTOR[name][1].split()[0]), toy():
        getattr(tilecast, name)(**arguments_for(name, "UINT2"))()


@pytest.mark.parametrize(
    ("source", "targets"),
    [
        ("FP16", "FP32 INT4 INT8 UINT8 INT16 INT32"),
        ("FP32", "FP16 BF16 INT32 INT64"),
        ("INT16", "FP16 FP32"),
        *((source, "FP16") for source in ("INT4", "INT8", "UINT8")),
        *((source, "FP32") for source in ("BF16", "INT32", "INT64")),
    ],
)
def test_conversions(source, targets):
    with toy():
        x = filled("UB", dtype=source)
        for target in targets.split():
            assert tilecast.vconv(x, Tensor("UB"), target)()[0].dtype == target
        with refused(f"from {source} it makes"):
            tilecast.vconv(x, Tensor("UB"), "UINT64")()


@given(mutually_broadcastable_shapes(num_shapes=2, min_dims=1, max_dims=4))
def test_two_inputs_broadcast_as_in_numpy(shapes):
    x, y = (filled("UB", *shape) for shape in shapes.input_shapes)
    with toy() as chip:
        (z,) = tilecast.vmul(x, y, Tensor("UB"))()
    assert z.shape == shapes.result_shape
    assert chip.result.pipes["PIPE-V"].ops == math.prod(shapes.result_shape)


def test_a_plain_softmax_runs_and_keeps_its_sizes():
    source = gm(8, 1024, dtype="FP32")
    with Chip("Ascend910B1", quiet=True) as chip:
        x = loaded("UB", source)
        (largest,) = tilecast.vcmax(x, Tensor("UB"), 1024)()
        tilecast.vexp(tilecast.vsub(x, largest, x)()[0], x)()
        (total,) = tilecast.vcadd(x, Tensor("UB"), np.int64(1024))()
        Tensor("GM").load(tilecast.vdiv(x, total, x)()[0])
    assert (largest.size, x.size, source.size) == ([8], [8, 1024], [8, 1024])
    assert chip.result.pipes["PIPE-V"].ops == 5 * 8192
    assert chip.result.pipes["PIPE-MTE2"].size_bytes == 32768


def test_sorting_costs_more_for_more():
    def cycles(count):
        with as_mskpp() as chip:
            tilecast.vbitsort(filled("UB", count), filled("UB", count), Tensor("UB"))()
        return chip.result.pipes["PIPE-V"].cycles

    assert cycles(16384) > 50 * cycles(32)


@pytest.mark.parametrize("y", [2.5, 3, None, "anything", Tensor("UB")])
def test_a_scalar_operand_may_be_anything(y):
    with toy() as chip:
        tilecast.vmuls(filled("UB"), y, Tensor("UB"))()
    assert toy_cycles(chip) == 10


def cube(x, y, dtype="FP16", b=None, **options):
    x, y = filled("L0A", *x, dtype=dtype), filled("L0B", *y, dtype=dtype)
    return mmad(x, y, b or Tensor("L0C"), **options)()[0]


@pytest.mark.parametrize(
    ("dtype", "options", "fractals", "sum_dtype"),
    [
        ("FP16", {}, 4, "FP32"),
        ("BF16", {}, 4, "FP32"),
        ("FP32", {}, 8 * 2, "FP32"),
        ("FP32", {"hf32": True}, 8, "FP32"),
        ("INT8", {}, 2, "INT32"),
        ("UINT8", {}, 2, "UINT32"),
        ("INT4", {}, 1, "INT32"),
    ],
)
def test_mmad_pads_and_has_a_rate_for_each_dtype(dtype, options, fractals, sum_dtype):
    with toy() as chip:
        result = cube([1, 64], [64, 10], dtype, **options)
    assert (result.mem_type, result.size, result.dtype) == ("L0C", [1, 10], sum_dtype)
    assert toy_cycles(chip) == 10 * fractals
    assert chip.result.pipes["PIPE-M"].ops == 640


def test_mmad_costs_fractal_operands_in_full():
    with toy() as chip:
        cube([2, 3, 16, 16], [3, 2, 16, 16])
    assert toy_cycles(chip) == 2 * 3 * 2 * 10


def test_mmad_accumulates_in_place_and_a_bias_gives_a_new_tensor():
    with toy() as chip:
        total = Tensor("L0C", "FP32", [16, 16], "NZ")
        for _ in range(3):
            total = cube([16, 16], [16, 16], b=total)
        gm(16, 16, dtype="FP32").load(total)
    assert chip.result.buffers["L0C"].peak_bytes == 1024
    assert toy_cycles(chip) == 30 + 100 + 32
    with toy():
        result = cube([32, 16], [16, 16], b=filled("BT", 16, dtype="FP32"))
    assert str(result) == "L0C([32, 16],FP32,ND)"


@pytest.mark.parametrize(
    ("mistake", "error", "parts"),
    [
        (lambda: cube([32, 48], [32, 16]), ValueError, ["[32, 48]", "[32, 16]"]),
        (lambda: cube([16, 16], [16, 16], "INT16"), ValueError, ["FP16/FP16/FP32"]),
        (lambda: cube([16, 16], [16, 16], b=filled("UB")), ValueError, ["in UB", "L0C"]),
        (lambda: mmad(filled("L1"), filled("L0B"), Tensor("L0C"))(), ValueError, ["in L1", "L0A"]),
        (lambda: tilecast.vabs(gm(), Tensor("UB"))(), ValueError, ["in GM", "UB"]),
        (lambda: tilecast.vabs(Tensor("UB"), Tensor("UB"))(), ValueError, ["load it first"]),
        (lambda: tilecast.vabs(filled("UB")), TypeError, ["'y'"]),
        (lambda: tilecast.vabs(filled("UB"), out=Tensor("UB")), TypeError, ["x, y"]),
        (lambda: tilecast.vabs((filled("UB"),), Tensor("UB")), TypeError, ["[0]"]),
        (lambda: tilecast.vabs(filled("UB", dtype="BF16"), Tensor("UB"))(), ValueError, ["vconv"]),
        (lambda: tilecast.vtranspose(filled("UB", 255), Tensor("UB"))(), ValueError, ["256"]),
        (lambda: tilecast.vcadd(filled("UB"), Tensor("UB"), 0)(), ZeroDivisionError, ["is 0"]),
        (
            lambda: tilecast.vadd(filled("UB", 4, 8), filled("UB", 5), Tensor("UB"))(),
            ValueError,
            ["[4, 8]", "[5]"],
        ),
        (
            lambda: tilecast.vadd(filled("UB"), filled("UB", dtype="FP32"), Tensor("UB"))(),
            ValueError,
            ["FP16", "FP32"],
        ),
        (lambda: tilecast.rv_vadd(*[filled("VEC")] * 3)(), ValueError, ["VecScope"]),
    ],
)
def test_mistakes_name_the_line_and_the_cure(mistake, error, parts):
    with refused(*parts, error=error), toy():
        mistake()


def test_a_chip_without_a_dtype_says_what_it_has():
    with refused("Ascend910A", "BF16", "FP16"), Chip("910A", quiet=True):
        cube([16, 16], [16, 16], "BF16")


def test_an_instruction_that_is_never_called_warns_at_its_line(toy_chip):
    with pytest.warns(tilecast.TilecastWarning, match="never called") as caught, Chip(toy_chip):
        line = inspect.currentframe().f_lineno + 1
        tilecast.vabs(filled("UB"), Tensor("UB"))
    assert [(Path(each.filename).name, each.lineno) for each in caught] == [
        ("test_instructions.py", line)
    ]
    with refused("nothing writes", "never called", error=tilecast.DeadlockError), toy():
        x = filled("UB")
        y = Tensor("UB", "FP16", x.size, "ND")
        tilecast.vabs(x, y)
        gm().load(y)


def test_register_work_alternates_between_lanes():
    with as_mskpp() as chip, VecScope("scope"):
        a, b = (loaded("VEC", filled("UB", 128)) for _ in range(2))
        for _ in range(3):
            (a,) = tilecast.rv_vadd(a, b, Tensor("VEC"))()
        loaded("UB", a)
    cycles = {name: pipe.cycles for name, pipe in chip.result.pipes.items()}
    assert cycles == {"RVECLD0": 2, "RVECLD1": 2, "RVECEX0": 10, "RVECEX1": 5, "RVECST": 2}


@ProfDataRegister.register("TWICE")
class TwiceCost(PrefModel):
    def __init__(self, inputs, outputs):
        super().__init__("TWICE", inputs, outputs)

    def size(self):
        return math.prod(self.inputs[0].size)

    def time(self):
        return 7 * get_size_of(self.inputs[0].dtype)


@InstrApiRegister.register("TWICE")
class Twice(ComputationInstruction):
    def __init__(self, x, y):
        super().__init__("TWICE", (x,), (y,))

    def infer_shape(self, inputs, outputs, attr):
        (x,), (y,) = inputs, outputs
        y.dtype, y.size, y.format = x.dtype, x.size, x.format


def test_a_custom_instruction_takes_part_like_any_other():
    assert InstrApiRegister.get("TWICE") is Twice
    assert InstrApiRegister.get("UNKNOWN") is None
    with toy() as chip, Core("aiv2"):
        assert Core.get_aicore_pipe_name("PIPE-V") == "aiv2-PIPE-V"
        gm().load(Twice(loaded("UB", gm()), Tensor("UB"))()[0])
    assert toy_cycles(chip) == 230 + 14 + 180
    assert chip.result.pipes["aiv2-PIPE-V"].ops == 1280
    with refused("ProfDataRegister"), toy():
        ComputationInstruction("UNPRICED", (filled("UB"),), ())()
