"""Times a 1024 x 1024 x 1024 FP16 matmul with values against single-threaded NumPy in FP32.

The time for tilecast covers all that a script waits for: from_numpy, recording, simulation,
evaluation and numpy(). Each figure is the least CPU time of several runs.
"""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Callable

for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"  # read once, when NumPy loads

import numpy as np  # noqa: E402

from tilecast import Chip, Tensor, ops  # noqa: E402
from tilecast._values.arrays import Array  # noqa: E402
from tilecast._values.tensors import instruction_set  # noqa: E402

SIZE = 1024
MOST_RATIO = 5.0


def simulate(a: Array, b: Array) -> Array:
    out = Tensor("GM", "FP16", [SIZE, SIZE], "ND")
    with Chip("Ascend910B1", quiet=True):
        ops.matmul(Tensor.from_numpy(a), Tensor.from_numpy(b), out)
    return out.numpy()


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = range(max(parser.parse_args().runs, 1))

    a, b = np.random.default_rng(0).standard_normal((2, SIZE, SIZE)).astype(np.float16)
    wide_a, wide_b = a.astype(np.float32), b.astype(np.float32)
    np.testing.assert_allclose(simulate(a, b), wide_a @ wide_b, rtol=1e-3, atol=1e-3)

    numpy_seconds = min(cpu_seconds(lambda: wide_a @ wide_b) for _ in runs)
    tilecast_seconds = min(cpu_seconds(lambda: simulate(a, b)) for _ in runs)
    ratio = tilecast_seconds / numpy_seconds
    print(f"NumPy, FP32, one thread: {numpy_seconds * 1e3:.1f} ms")
    print(f"tilecast with values ({instruction_set()}): {tilecast_seconds * 1e3:.1f} ms")
    print(f"ratio: {ratio:.2f} (target: at most {MOST_RATIO:g})")
    return 0 if ratio <= MOST_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
