"""Operators that only move data."""

from __future__ import annotations

from tilecast import ops
from tilecast._operators.readers import indexed as indexed
from tilecast._operators.readers import layout as read
from tilecast._operators.record import OperatorRecord, Space
from tilecast._operators.spaces.copy import copy_space

COPY = Space("aiv", copy_space)

RECORDS: tuple[OperatorRecord, ...] = (
    OperatorRecord(
        ops.transpose, COPY, {"Transpose TransposeD TransposeV2 Permute": read.transpose}
    ),
    OperatorRecord(
        ops.strided_slice,
        COPY,
        {
            "Slice SliceD SliceV2": read.slice_,
            "StridedSlice StridedSliceD StridedSliceV2 StridedSliceV3": read.strided_slice,
            "AsStrided": read.as_strided,
            "ViewCopy": read.view_copy,
        },
    ),
    OperatorRecord(
        ops.concat, COPY, {"Concat ConcatD ConcatV2 ConcatV2D": read.concat, "Pack": read.pack}
    ),
    OperatorRecord(
        ops.split, COPY, {"Split SplitD SplitV SplitVD Unpack": read.split}, is_fitted=False
    ),
    OperatorRecord(
        ops.broadcast_to,
        COPY,
        {"BroadcastTo BroadcastToD Expand ExpandD": read.broadcast_to, "Tile TileD": read.tile},
    ),
    OperatorRecord(ops.pad, COPY, {"Pad PadD PadV2 PadV3 PadV3D": read.pad}, is_fitted=False),
    OperatorRecord(ops.trans_data, COPY, {"TransData": read.trans_data}),
    OperatorRecord(
        ops.gather,
        COPY,
        {
            "Gather GatherV2 GatherV2D GatherV3 Embedding IndexSelect": indexed.gather,
            "GatherNd": indexed.gather_nd,
            "Index": indexed.index,
        },
    ),
    OperatorRecord(
        ops.scatter,
        COPY,
        {
            "ScatterPaKvCache ScatterPaCache ReshapeAndCache ReshapeAndCacheNdKernel "
            "ReshapeAndCacheOperation": indexed.cache_write,
            "ScatterUpdate": indexed.scatter_update,
            "ScatterNdUpdate ScatterNdUpdateV2": indexed.scatter_nd_update,
            "IndexPutV2": indexed.index_put,
        },
    ),
)
