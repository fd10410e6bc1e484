"""Compare three ways to stream a vector through UB, and print what made the difference."""

from tilecast import Queue, Tensor, compare, vexp

LENGTH = 1 << 20


def exponential(chip, tile=8192, buffers=1, cores=1):
    x, y = (Tensor("GM", "FP16", [LENGTH], "ND") for _ in range(2))
    for core in chip.blocks(cores, "aiv"):
        inputs, outputs = Queue("UB", buffers), Queue("UB", buffers)
        for start in range(core * tile, LENGTH, cores * tile):
            part, result = inputs.next(), outputs.next()
            part.load(x[start : start + tile])
            vexp(part, result)()
            y[start : start + tile].load(result)


policies = {
    "one buffer": {},
    "two buffers": {"buffers": 2},
    "32 cores": {"buffers": 2, "cores": 32},
}
print(compare(exponential, policies, chip="Ascend910B1"))
