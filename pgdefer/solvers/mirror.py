"""Entropic mirror descent on the simplex:  w <- w exp(-step * gradient), scaled to sum to 1.

The intercepts take a projected gradient step of the same length (Beck and Teboulle, 2003).
"""

from collections.abc import Iterator

import numpy as np

from ..core.checks import Floats
from ..core.constraints import Constraint
from ..core.objective import Objective, Point
from ..sets import Simplex

_SMALLEST = 1e-300  # a weight of 0 could never grow


def iterates(objective: Objective, start: Floats, step: float) -> Iterator[Point]:
    """Yield x_0, x_1, ... for a constant step."""
    rows = _simplex(objective).rows
    point, logs = objective.at(start), np.log(np.maximum(rows(start), _SMALLEST))
    while True:
        yield point
        logs -= step * rows(point.gradient)
        logs -= logs.max(axis=1, keepdims=True)
        x, weights = objective.box.clip(point.x - step * point.gradient), np.exp(logs)
        rows(x)[:] = weights / weights.sum(axis=1, keepdims=True)
        point = objective.at(x)


def radius(objective: Objective, start: Floats, end: Floats) -> float:
    """R, where R^2 is twice the regions' KL(end, start) plus the intercepts' squared distance."""
    from scipy.special import rel_entr

    size = _simplex(objective).size
    entropy = rel_entr(end[:size], np.maximum(start[:size], _SMALLEST)).sum()
    return float(np.sqrt(2 * max(entropy, 0) + np.sum((end - start)[size:] ** 2)))


def _simplex(objective: Objective) -> Constraint:
    if objective.constraint is None or not isinstance(objective.constraint.feasible, Simplex):
        raise ValueError("mirror descent needs a problem with feasible=pgdefer.sets.Simplex()")
    return objective.constraint
