from tilecast import Tensor


def gm(*shape, dtype="FP16"):
    return Tensor("GM", dtype, shape, "ND")


CALLS = {
    "transpose": [
        ([gm(100, 330), gm(330, 100)], {}),
        ([gm(20, 30, 32, dtype="FP32"), gm(30, 20, 32, dtype="FP32")], {"perm": [1, 0, 2]}),
        ([gm(3, 5, 7, dtype="INT64"), gm(7, 5, 3, dtype="INT64")], {}),
    ],
    "strided_slice": [
        ([gm(100, 500), gm(90, 333)], {"begin": [3, 7]}),
        ([gm(4, 300, dtype="FP32"), gm(2, 150, dtype="FP32")], {"steps": [2, 2]}),
    ],
    "concat": [([], {"inputs": [gm(90, 200), gm(90, 77)], "out": gm(90, 277), "axis": 1})],
    "split": [([gm(90, 277)], {"outputs": [gm(90, 200), gm(90, 77)], "axis": 1})],
    "broadcast_to": [
        ([gm(1, 300), gm(100, 300)], {}),
        ([gm(37, 1, dtype="INT8"), gm(37, 129, dtype="INT8")], {}),
    ],
    "pad": [([gm(90, 200), gm(100, 256)], {"before": [4, 16]})],
    "trans_data": [
        ([gm(100, 320), gm(20, 7, 16, 16)], {}),
        ([gm(2, 2, 7, 7, 16), gm(2, 20, 7, 7)], {"src_format": "NC1HWC0", "dst_format": "NCHW"}),
    ],
    "gather": [([gm(1000, 300), gm(70, dtype="INT32"), gm(70, 300)], {})],
    "scatter": [([gm(70, 300), gm(70, dtype="INT32"), gm(1000, 300)], {})],
}
