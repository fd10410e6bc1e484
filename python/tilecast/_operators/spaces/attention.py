"""The tilings to try for attention. The first core's run rejects those that do not fit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tilecast import Chip
from tilecast._base.rounding import ceil_div, round_up
from tilecast.ops import AttentionTiling
from tilecast.ops._attention_grad import AttentionGradTiling
from tilecast.ops._attention_problem import Problem
from tilecast.ops._attention_tasks import tasks_of, useful_splits
from tilecast.ops._plan import Plan

_QUERY_ROWS = (16, 32, 64, 96, 128, 192, 256)
_KEY_ROWS = (64, 128, 256, 384, 512, 768, 1024, 2048)
_GRAD_ROWS = (64, 128, 256, 384, 512, 1024)


def _up_to(sizes: tuple[int, ...], most: int) -> list[int]:
    return sorted({min(size, round_up(max(most, 1), 16)) for size in sizes}, reverse=True)


def attention_space(
    plan: Plan[Any], default: AttentionTiling, chip: Chip
) -> Iterator[AttentionTiling]:
    problem: Problem = plan.problem
    available = chip.core_count("aic")
    # Short queries may share a task with the other heads of their group.
    for query_rows in _up_to(_QUERY_ROWS, problem.queries * problem.group):
        tasks = max(sum(1 for _ in tasks_of(problem, query_rows)), 1)
        fewest = ceil_div(tasks, ceil_div(tasks, available))
        for key_rows in _up_to(_KEY_ROWS, problem.keys):
            for cores in sorted({min(available, tasks), fewest}, reverse=True):
                yield AttentionTiling(query_rows, key_rows, cores)
            most_splits = useful_splits(problem, query_rows, key_rows, available)
            for splits in sorted({most_splits, most_splits // 2} - {0, 1}, reverse=True):
                yield AttentionTiling(query_rows, key_rows, min(tasks * splits, available), splits)


def attention_grad_space(
    plan: Plan[Any], default: AttentionGradTiling, chip: Chip
) -> Iterator[AttentionGradTiling]:
    problem: Problem = plan.problem
    for query_rows in _up_to(_GRAD_ROWS, problem.queries):
        for key_rows in _up_to(_GRAD_ROWS, problem.keys):
            yield AttentionGradTiling(query_rows, key_rows)
