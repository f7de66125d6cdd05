"""The loop that all solvers share: stopping, the best point so far, callbacks and history."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..core import checks
from ..core.objective import Objective, Point
from ..core.progress import tick
from ..kernels.clock import working_time
from .result import History, Step

Callback = Callable[[Step], Any]


class Run(NamedTuple):
    best: Point
    n_iter: int
    reason: str
    history: History | None


def follow(
    iterates: Iterable[Point],
    tol: float,
    max_iter: int,
    time_limit: float | None = None,
    callback: Callback | None = None,
    record: bool = False,
    keep_last: bool = False,
    certifier: Objective | None = None,
) -> Run:
    """Draw iterates until one has a gap within ``tol``, and keep the one with the smallest gap.

    A ``certifier`` tightens every gap that is shown, and every one that might then end the run.
    """
    began, rows = working_time(), []
    best, reason = None, "rounding allows no more progress"
    watched = record or callback is not None or time_limit is not None
    for n_iter, point in enumerate(iterates):
        if certifier is not None and (watched or point.excess <= tol):
            point = certifier.tightened(point, np.inf if watched else tol)
        if best is None or keep_last or point.shortfall < best.shortfall:
            best = point
        stopped = late = False
        tick()
        if watched:
            step = Step(
                n_iter,
                checks.read_only(point.x),
                point.value,
                point.gap,
                working_time() - began,
            )
            if record:
                rows.append(step[2:])
            answer = callback is not None and callback(step)
            stopped = answer is True or answer is np.True_
            late = time_limit is not None and step.seconds >= time_limit
        if point.shortfall <= tol or stopped or late or n_iter >= max_iter:
            reason = (
                "the callback asked" if stopped else "time ran out" if late else "steps ran out"
            )
            break
    assert best is not None
    best = best if certifier is None else certifier.tightened(best)
    return Run(best, n_iter, reason, History(*np.array(rows).T) if record else None)


def summary(problem: Objective, run: Run, tol: float, began: float) -> dict[str, Any]:
    """The fields of a `Result`. The point's x may go on past the problem's own parameters."""
    best = run.best
    weights, intercept = problem.unpack(best.x[: problem.n_parameters])
    return {
        "weights": weights,
        "intercept": intercept,
        "x": best.x,
        "objective": best.value,
        "gap": best.gap,
        "converged": best.gap <= tol,
        "n_iter": run.n_iter,
        "status": _describe(best.gap, tol, run.reason),
        "seconds": working_time() - began,
        "history": run.history,
    }


def _describe(gap: float, tol: float, reason: str) -> str:
    if gap <= tol:
        return f"The objective is within {gap:.2g} of the optimum."
    return f"Stopped with a gap of {gap:.2g}, above the tolerance of {tol:.2g}: {reason}."
