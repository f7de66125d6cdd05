"""Newton's method on a programme's smoothed dual, and block ascent over several programmes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from ...core.checks import Floats, sums_by
from ...core.progress import tick
from .programme import TOLERANCE, Decided, Programme

_MAX_STEPS = 30
_WARM, _ROUGHLY = 0.1, 30 * TOLERANCE
_NEGLIGIBLE_COST = 0.01
# Similar programmes pull at the same strata, and whole steps would make them overshoot in turn.
# Further sweeps chase the noise by which they differ, and do worse on new cases.
_SWEEPS, _RELAXATION = 8, 0.4


def solve_roughly(programme: Programme) -> Decided:
    *_, point = _ascend(programme, np.zeros(programme.bounded.shape), _WARM, _ROUGHLY)
    return point


def solve_together(
    programmes: Sequence[Programme], alone: Sequence[Decided], n_strata: int
) -> tuple[Floats, float]:
    """The shifts (strata, C, G) that suit all the programmes, and their mean cost.

    Each in turn takes a Newton step on its own multipliers, given the others' (Hildreth, 1957),
    from where it was optimal alone. The first has the last turn, and sets the temperature.
    """
    use = np.array([sums_by(each.strata, each.weights, n_strata) for each in programmes])
    leverage = use / np.maximum([each.share for each in programmes] @ use, 1e-300)
    own = np.array(
        [each.share * at.multipliers for each, at in zip(programmes, alone, strict=True)]
    )
    masses, temperature = np.array([each.masses for each in programmes]), alone[0].temperature
    costs = np.zeros(len(programmes))
    for _ in range(_SWEEPS):
        for k, each in reversed(list(enumerate(programmes))):
            tick()
            start, own[k] = own[k].copy(), 0
            others = each.rewards(np.tensordot(leverage.T, own / masses, 1))
            given = replace(each, others=others, leverage=leverage[k, each.strata])
            *_, point = islice(_ascend(given, start, temperature, _ROUGHLY), 2)
            own[k] = start + (_RELAXATION if k else 1) * (point.multipliers - start)
            costs[k] = each.share * each.value(point)
    return np.tensordot(leverage.T, own / masses, 1), float(costs.sum())


def solve(programme: Programme, coldest: float) -> Decided:
    """The optimum at the lowest temperature that has one, or else the best point on the way.

    Measured recalls are uneven in the multipliers, and more so in the cold.
    """
    # More cases leave more of them near any boundary, so less smoothing does.
    coolest = float(np.clip(np.linalg.norm(programme.weights), coldest, 0.03))
    start, best, rank = np.zeros(programme.bounded.shape), None, (np.inf, np.inf)
    for temperature in np.geomspace(_WARM, coolest, 3)[:-1]:
        *_, point = _ascend(programme, start, temperature, _ROUGHLY)
        start = point.multipliers if programme.is_optimal(point, _ROUGHLY) else 0 * start
    for temperature in coolest, 2 * coolest, _WARM, 3 * _WARM, 10 * _WARM:
        for point in _ascend(programme, start, temperature, TOLERANCE):
            own = max(programme.excess(point.recalls), TOLERANCE), programme.value(point)
            if own < rank:
                best, rank = point, own
        if programme.is_optimal(point):
            return point if best is None or own[1] <= rank[1] + _NEGLIGIBLE_COST else best
    assert best is not None
    return best


def _ascend(
    programme: Programme, start: Floats, temperature: float, tolerance: float
) -> Iterator[Decided]:
    """Damped Newton steps, until a point is optimal."""
    point, damping, stiffness = programme.smooth(start, temperature), 1e-3, programme.stiffness()
    for _ in range(_MAX_STEPS):
        yield point
        if programme.is_optimal(point, tolerance):
            return
        target = programme.newton(point, programme.curvature(point) + damping * stiffness)
        point, length = _search_line(programme, point, target)
        damping = max(damping / 4, 1e-7) if length == 1 else min(damping * 2 / length, 10)
    yield point


def _search_line(programme: Programme, start: Decided, target: Floats) -> tuple[Decided, float]:
    """Measured recalls are the gradient of no function, so the search goes by slopes alone."""
    direction = target - start.multipliers
    price = programme.allowance(target) - programme.allowance(start.multipliers)
    first, length = np.vdot(direction, start.recalls) - price, 1.0
    while True:
        point = programme.smooth(start.multipliers + length * direction, start.temperature)
        slope = np.vdot(direction, point.recalls) - price
        if slope >= -0.5 * first or first <= 0 or length < 1e-3:
            return point, length
        length *= float(np.clip(first / (first - slope), 0.1, 0.6))
