"""A kernel in two steps: it checks its arguments and makes a plan, which is then recorded."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, TypeVar

from tilecast import Tensor
from tilecast.ops import Target

_Tiling = TypeVar("_Tiling")
_Parameters = ParamSpec("_Parameters")


@dataclass(frozen=True)
class Plan(Generic[_Tiling]):
    """One call of a kernel whose arguments are right. Making it records nothing."""

    op_type: str
    inputs: Sequence[Tensor | None]  # None: an optional input that was left out
    outputs: Sequence[Tensor]
    tiling_type: type[_Tiling]
    given_tiling: _Tiling | None
    default_tiling: Callable[[], _Tiling]
    record: Callable[[_Tiling], None]
    problem: Any = None  # what a tuning space needs to know besides the tensors

    def tiling(self) -> _Tiling:
        tiling = self.default_tiling() if self.given_tiling is None else self.given_tiling
        if not isinstance(tiling, self.tiling_type):
            Target.refuse(
                f"tiling must be an ops.{self.tiling_type.__name__} or None, not {tiling!r}",
                wrong_type=True,
            )
        return tiling


def kernel(make_plan: Callable[_Parameters, Plan[Any]]) -> Callable[_Parameters, None]:
    """Turns a function that returns a plan into one that records it."""

    @functools.wraps(make_plan)
    def record(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> None:
        plan = make_plan(*arguments, **keywords)
        tiling = plan.tiling()
        inputs = [each for each in plan.inputs if each is not None]
        with Target.operator(plan.op_type, inputs, plan.outputs, tiling):
            plan.record(tiling)

    signature = inspect.signature(make_plan).replace(return_annotation="None")
    vars(record).update(make_plan=make_plan, __signature__=signature)
    return record


def plan_of(kernel: Callable[..., None], /, *arguments: Any, **keywords: Any) -> Plan[Any]:
    plan: Plan[Any] = vars(kernel)["make_plan"](*arguments, **keywords)
    return plan
