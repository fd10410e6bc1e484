"""The profiler's columns, by chip family and metric group."""

from __future__ import annotations

from tilecast._errors import ArgumentTypeError, UsageError, located

_COUPLED_FAMILIES = ("910", "310P", "310B")


def _timed(*pipes: str) -> list[str]:
    return [f"{pipe}_{unit}" for pipe in pipes for unit in ("time(us)", "ratio")]


def _bandwidths(*memories: str, of: str = "") -> list[str]:
    return [f"{memory}_{way}_bw{of}(GB/s)" for memory in memories for way in ("read", "write")]


_MAC_RATIOS = ["mac_fp16_ratio", "mac_int8_ratio"]
_VECTOR_RATIOS = ["vec_fp32_ratio", "vec_fp16_ratio", "vec_int32_ratio", "vec_misc_ratio"]
_CONFLICTS = ["vec_bankgroup_cflt_ratio", "vec_bank_cflt_ratio", "vec_resc_cflt_ratio"]
_SCALAR_UB = _bandwidths("ub", of="_scalar")
_VECTOR_UB = _bandwidths("ub", of="_vector")
_CUBE_L0C = _bandwidths("l0c", of="_cube")
_VOLUMES = [
    f"{path}_datas(KB)"
    for path in (
        *("read_main_memory", "write_main_memory"),
        *("GM_to_L1", "L0C_to_L1", "L0C_to_GM", "GM_to_UB", "UB_to_GM"),
    )
]
_L2_EVENTS = [
    f"{channel}_cache_{event}"
    for channel in ("write", "r0_read", "r1_read")
    for event in ("hit", "miss_allocate")
]

# The cube cores' metrics, then the vector cores'.
_SPLIT_GROUPS: dict[str, tuple[list[str], list[str]]] = {
    "PipeUtilization": (
        [*_timed("mac", "scalar", "mte1", "mte2", "fixpipe"), "icache_miss_rate"],
        [*_timed("vec", "scalar", "mte2", "mte3"), "icache_miss_rate"],
    ),
    "ArithmeticUtilization": ([*_MAC_RATIOS, "cube_fops"], [*_VECTOR_RATIOS, "vector_fops"]),
    "Memory": (_bandwidths("l1", "main_mem", "l2"), _bandwidths("ub", "main_mem", "l2")),
    "MemoryL0": (_bandwidths("l0a", "l0b") + _CUBE_L0C, _bandwidths("l0c")),
    "MemoryUB": (_SCALAR_UB, _VECTOR_UB + _SCALAR_UB),
    "ResourceConflictRatio": ([], _CONFLICTS),
    "MemoryAccess": (_VOLUMES, _VOLUMES),
    "L2Cache": (_L2_EVENTS, _L2_EVENTS),
}

_LOCAL_L2_EVENTS = [
    f"{way}_local_l2_{event}" for way in ("read", "write") for event in ("hit", "miss", "victim")
]
_GROUPS_OF_950 = _SPLIT_GROUPS | {
    "ArithmeticUtilization": ([*_MAC_RATIOS, "cube_fops"], []),
    "Memory": (_bandwidths("l1", "main_mem"), _bandwidths("ub", "main_mem")),
    "MemoryL0": (_bandwidths("l0a", "l0b") + _CUBE_L0C, ["l0c_read_bw(GB/s)"]),
    "MemoryUB": ([*_SCALAR_UB, "ub_fixp2ub_write_bw(GB/s)"], _VECTOR_UB + _SCALAR_UB),
    "ResourceConflictRatio": ([], ["vec_bank_cflt_ratio", "vec_resc_cflt_ratio"]),
    "L2Cache": (_LOCAL_L2_EVENTS, _LOCAL_L2_EVENTS),
}

_COUPLED_PIPES = ("vec", "mac", "scalar", "mte1", "mte2", "mte3")
_COUPLED_GROUPS: dict[str, list[str]] = {
    "PipeUtilization": [*_timed(*_COUPLED_PIPES), "icache_miss_rate", "memory_bound"],
    "ArithmeticUtilization": [*_MAC_RATIOS, *_VECTOR_RATIOS, "cube_fops", "vector_fops"],
    "Memory": _bandwidths("ub", "l1", "main_mem"),
    "MemoryL0": _bandwidths("l0a", "l0b", "l0c") + _CUBE_L0C,
    "MemoryUB": _VECTOR_UB + _SCALAR_UB,
    "ResourceConflictRatio": _CONFLICTS,
    "PipelineExecuteUtilization": [
        *_timed(*(f"{pipe}_exe" for pipe in (*_COUPLED_PIPES, "fixpipe"))),
        "memory_bound",
    ],
}


def is_split(family: str) -> bool:
    """Whether the profiler reports cube and vector cores apart."""
    return family not in _COUPLED_FAMILIES


def _groups_of(family: str) -> list[str]:
    if is_split(family):
        return list(_SPLIT_GROUPS)
    return [
        group
        for group in _COUPLED_GROUPS
        if group != "PipelineExecuteUtilization" or family == "310B"
    ]


def check_metric_group(group: object, family: str) -> str:
    """The group's proper spelling, or "all"."""
    if not isinstance(group, str):
        raise ArgumentTypeError(located(f"aic_metrics must be a string, not {group!r}"))
    offered = [*_groups_of(family), "all"]
    spellings = {name.lower(): name for name in (*_SPLIT_GROUPS, *_COUPLED_GROUPS, "all")}
    name = spellings.get(group.strip().lower())
    if name is not None and name in offered:
        return name
    problem = f"aic_metrics is {group!r}"
    if name is not None:
        owners = "A2, A3 and 950" if name in _SPLIT_GROUPS else "310B"
        problem += f", which the profiler has only on {owners} chips"
    raise UsageError(located(f"{problem}; on {family} chips use one of {', '.join(offered)}"))


def metric_columns(group: str, family: str) -> list[tuple[str, str, str]]:
    """Each column's header, the side that it reports ("aic" or "aiv"), and its metric."""
    groups = _groups_of(family) if group == "all" else [group]
    columns = [("aicore_time(us)", "aic", "time(us)")]
    if is_split(family):
        table = _GROUPS_OF_950 if family == "950" else _SPLIT_GROUPS
        for index, side in enumerate(("aic", "aiv")):
            metrics = [metric for name in groups for metric in table[name][index]]
            common = ["total_cycles"] if side == "aic" else ["time(us)", "total_cycles"]
            columns += [(f"{side}_{metric}", side, metric) for metric in common + metrics]
    else:
        metrics = [metric for name in groups for metric in _COUPLED_GROUPS[name]]
        columns += [(metric, "aic", metric) for metric in dict.fromkeys(["total_cycles", *metrics])]
    if "PipeUtilization" in groups:
        columns.append(("cube_utilization(%)", "aic", "cube_utilization(%)"))
    return columns


def per_core_columns(family: str) -> list[tuple[str, str]]:
    """The side and metric of each column of msprof op's PipeUtilization.csv."""
    common = ["time(us)", "total_cycles"]
    cube = [*common, *_timed("cube", "scalar", "mte1", "mte2", "mte3")]
    if not is_split(family):
        return [("aic", metric) for metric in (*cube, "icache_miss_rate", *_timed("vec"))]
    cube += ["mte3_active_bw(GB/s)", *_timed("fixpipe"), "fixpipe_active_bw(GB/s)"]
    if family == "950":
        for pipe in ("mte1", "mte2"):
            cube.insert(cube.index(f"{pipe}_ratio") + 1, f"{pipe}_active_bw(GB/s)")
    vector = [*common, *_timed("vec", "scalar", "mte2"), "mte2_active_bw(GB/s)"]
    vector += [*_timed("mte3"), "mte3_active_bw(GB/s)"]
    return [
        (side, metric)
        for side, metrics in (("aic", cube), ("aiv", vector))
        for metric in (*metrics, "icache_miss_rate")
    ]
