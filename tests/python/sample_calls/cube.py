from tilecast import Tensor


def gm(dtype, *shape):
    return Tensor("GM", dtype, shape, "ND")


def grouped(dtype, weights, out, k, n, **keywords):
    sizes = [70, 0, 1, 29]
    tensors = [gm(dtype, 100, k), gm(weights, 4, k, n), gm(out, 100, n)]
    return tensors, {"group_sizes": sizes, **keywords}


def weight_quant(dtype, b, m, groups=(), **keywords):
    k, n = b.shape
    return [gm(dtype, m, k), b, gm(dtype, *groups, n), gm(dtype, m, n)], keywords


def conv(dtype, c0, side, window, places, channels, **keywords):
    x, weight = gm(dtype, 2, 3, side, side, c0), gm(dtype, 3, window, window, c0, channels)
    return [x, weight, gm(dtype, 2, places, places, channels)], keywords


CALLS = {
    "grouped_matmul": [
        grouped("FP16", "FP16", "FP16", 160, 96, chip="910B1"),
        grouped("FP16", "FP16", "FP16", 77, 301, bias=gm("FP32", 4, 301)),
        grouped(
            "INT8", "INT8", "FP16", 600, 130, scale=gm("FP32", 4, 130), row_scale=gm("FP32", 100)
        ),
        grouped("FP16", "INT8", "FP16", 256, 128, scale=gm("FP16", 4, 128)),
    ],
    "weight_quant_matmul": [
        weight_quant("FP16", gm("INT8", 256, 192), 80, chip="910B1"),
        weight_quant("FP16", gm("INT8", 75, 1301).T, 3, offset=gm("FP16", 75), bias=gm("FP32", 75)),
        weight_quant("BF16", gm("INT8", 700, 333), 17, [6]),
        weight_quant("FP16", gm("INT8", 96, 512).T, 300, [16]),
    ],
    "conv2d": [
        conv("FP16", 16, 12, 3, 12, 80, padding=1, chip="910B1"),
        conv("FP16", 16, 37, 5, 18, 21, padding=1, stride=2, bias=gm("FP32", 21)),
        conv("FP32", 8, 7, 1, 7, 300),
        conv("FP16", 16, 336, 14, 24, 16, stride=14),
    ],
}
