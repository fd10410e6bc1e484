"""What the hardware orders by itself, even with sync="manual"."""

import numpy as np
import pytest

from dsl_support import toy
from test_races import flag, flags_named, gm, races_of, ub
from tilecast import Tensor, VecScope, mmad, rv_vadd, vabs
from value_helpers import loaded, stored


def test_registers_need_no_flags():
    data = np.arange(64, dtype=np.float32)
    with toy(sync="manual") as chip:
        x, y, z = loaded(data), loaded(data * 2), ub([64])
        flag("PIPE-MTE2", "PIPE-VEC")
        with VecScope("add"):
            z.load(rv_vadd(loaded(x, "VEC"), loaded(y, "VEC"), Tensor("VEC"))()[0])
        flag("PIPE-VEC", "PIPE-MTE3")
        out = stored(z)
    assert not chip.result.warnings
    np.testing.assert_array_equal(out.numpy(), data * 3)


@pytest.mark.parametrize("unit_flag", [True, False])
def test_the_unit_flag_orders_the_cube_and_its_drain(unit_flag):
    with toy(sync="manual") as chip:
        a, b = (Tensor(memory, "FP16", [16, 16], "ND", True) for memory in ("L0A", "L0B"))
        c = Tensor("L0C", "FP32", [16, 16], "ND")
        for _ in range(2):
            mmad(a, b, c, accumulate=False, unit_flag=unit_flag)()
            stored(c)
    expected = set() if unit_flag else {("PIPE-M", "PIPE-FIX"), ("PIPE-FIX", "PIPE-M")}
    assert flags_named(chip) == expected


def test_a_line_in_a_hot_loop_is_still_one_line():
    with toy(sync="manual") as chip:
        for _ in range(100):
            vabs(loaded(gm()), ub())()
    assert len(races_of(chip)) == 1
