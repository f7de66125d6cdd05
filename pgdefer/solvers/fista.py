"""FISTA: projected gradient from an extrapolated point (Beck and Teboulle, 2009)."""

import math
from collections.abc import Iterator

from ..core.checks import Floats
from ..core.objective import Objective, Point
from .pgd import projected_step


def iterates(objective: Objective, start: Floats, step: float, restart: bool) -> Iterator[Point]:
    """Yield x_0, x_1, .... A step costs two passes: one at y, and one to certify x."""
    point = ahead = objective.at(start)
    t = 1.0
    while True:
        yield point
        previous, point = point, projected_step(objective, ahead, step)
        move = point.x - previous.x
        if restart and (ahead.x - point.x) @ move > 0:  # the momentum points uphill
            t = 1.0
        next_t = (1 + math.sqrt(1 + 4 * t * t)) / 2
        ahead = point if t == 1 else objective.at(point.x + (t - 1) / next_t * move)
        t = next_t
