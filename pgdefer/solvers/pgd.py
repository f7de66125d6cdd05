"""Projected gradient, as in the textbook:  x <- project(x - step * gradient(x))."""

from collections.abc import Iterator

from ..core.checks import Floats
from ..core.objective import Objective, Point, rounding


def iterates(objective: Objective, start: Floats, step: float) -> Iterator[Point]:
    """Yield x_0, x_1, ... for a constant step."""
    point = objective.at(start)
    while True:
        yield point
        point = projected_step(objective, point, step)


def projected_step(objective: Objective, point: Point, step: float | Floats) -> Point:
    return objective.at(objective.nearest(point.x - step * point.gradient))


def backtracking_iterates(objective: Objective, start: Floats) -> Iterator[Point]:
    """Yield x_0, x_1, ..., halving each step until it is safe. This needs no L."""
    point, step = objective.at(start), 1.0
    while True:
        yield point
        point, step = safe_step(objective, point, step)


def safe_step(
    objective: Objective, point: Point, step: float, scales: float | Floats = 1.0
) -> tuple[Point, float]:
    """The next point, and the step to try after it. ``scales`` multiply the step by coordinate."""
    following = projected_step(objective, point, step * scales)
    while not _is_safe(point, following, step * scales) and step > 1e-100:
        step /= 2
        following = projected_step(objective, point, step * scales)
    return following, min(1.25 * step, 1e30)


def _is_safe(point: Point, following: Point, step: float | Floats) -> bool:
    """f(x + d) <= f(x) + g . d + |d|^2 / (2 step), which any step up to 1 / L satisfies."""
    move = following.x - point.x
    excess = following.value - point.value - point.gradient @ move
    if abs(excess) <= rounding(point.value):
        # Rounding hides the excess; the trapezoid rule on the slopes still shows it.
        excess = (following.gradient - point.gradient) @ move / 2
    return bool(excess <= move @ (move / (2 * step)))
