"""What "auto" runs when it cannot build its model: on a set, or a loss, of the user's own.

It is FISTA with backtracking, begun afresh whenever the momentum points uphill (O'Donoghue and
Candes, 2015). The coordinates are scaled by their curvature, if that is known.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..core.checks import Floats
from ..core.objective import Objective, Point
from .pgd import safe_step

_PATIENCE = 200  # steps in which neither f nor the gap falls


def steps(objective: Objective, point: Point) -> Iterator[Point]:
    """Yield each step's point, until rounding stops all progress."""
    ahead, t, step = point, 1.0, 1.0
    best_gap, best_value, idle = point.shortfall, point.value, 0
    while idle < _PATIENCE:
        previous, scales = point, _scales(objective, point)
        point, step = safe_step(objective, ahead, step, scales)
        yield point
        move = point.x - previous.x
        if (ahead.x - point.x) / scales @ move > 0:
            t = 1.0
        next_t = (1 + math.sqrt(1 + 4 * t * t)) / 2
        # The user's loss need not be defined outside the box.
        beyond = objective.box.clip(point.x + (t - 1) / next_t * move)
        ahead, t = point if t == 1 else objective.at(beyond), next_t
        idle = 0 if point.shortfall < best_gap or point.value < best_value else idle + 1
        best_gap, best_value = min(best_gap, point.shortfall), min(best_value, point.value)


def _scales(objective: Objective, point: Point) -> Floats:
    """A region's weights share one, so that the set's own projection is the right one."""
    if not point.diagonal.size:
        return np.ones(point.x.size)
    # The second term bounds the step where the loss has no curvature.
    curvature = point.diagonal + np.minimum(np.abs(point.gradient), point.shortfall) + 1e-100
    if objective.constraint is not None:
        rows = objective.constraint.rows(curvature)
        rows[:] = rows.max(axis=1, keepdims=True)
    return 1 / curvature
