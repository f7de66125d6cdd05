"""Newton's method on the programme's smoothed dual, and draws that keep its answer's promise."""

from collections.abc import Iterator

import numpy as np

from ...core.checks import Floats, sums_by
from .programme import TOLERANCE, Point, Programme, ranges
from .rule import draws

_MAX_STEPS = 30
_WARM = 0.1
_SALTS, _DRAWS = 48, 200_000
_NEGLIGIBLE_COST, _MOST_EXCESS = 1e-3, 0.01


def search(programme: Programme, keys: np.ndarray) -> tuple[Point, Point, int] | None:
    """The point to certify, its decisions under the cases' own draws, and those draws' salt.

    ``keys`` are the cases' fingerprints. None means that no rule was found that meets the bounds.
    """
    # More cases leave more of them near any boundary, so less smoothing does.
    temperature = float(np.clip(np.linalg.norm(programme.weights), 0.005, 0.03))
    point = _solve(programme, temperature)
    half_a_case = programme.by_cell(programme.within**2) / 2
    copies = np.unique(keys[point.decisions.max(axis=0) < 0.99], return_counts=True)[1]
    if programme.excess(point.recalls) > TOLERANCE or copies @ copies > 2 * copies.sum():
        return _search_draws(programme, point, keys, half_a_case)
    # New cases will have draws of their own, so the multipliers stay those of the average.
    tried = []
    for salt in range(int(np.clip(50_000 // keys.size, 1, _SALTS))):
        noise = draws(keys, programme.bounds.size, salt)
        drawn = programme.drawn(point.multipliers, point.temperature, noise)
        tried.append((programme.excess(drawn.recalls, half_a_case), salt, drawn))
        if tried[-1][0] <= TOLERANCE:
            break
    _, salt, drawn = min(tried)
    return point, drawn, salt


def _solve(programme: Programme, coolest: float) -> Point:
    """The optimum at the lowest temperature that has one, or else the best point on the way.

    Measured recalls are uneven in the multipliers, and more so in the cold.
    """
    start, best, rank = np.zeros(programme.bounded.shape), None, (np.inf, np.inf)
    for temperature in np.geomspace(_WARM, coolest, 3)[:-1]:
        *_, point = _ascend(programme, start, temperature, 30 * TOLERANCE)
        start = point.multipliers if programme.is_optimal(point, 30 * TOLERANCE) else 0 * start
    for temperature in coolest, 2 * coolest, _WARM, 3 * _WARM, 10 * _WARM:
        for point in _ascend(programme, start, temperature, TOLERANCE):
            own = max(programme.excess(point.recalls), TOLERANCE), programme.value(point)
            if own < rank:
                best, rank = point, own
        if programme.is_optimal(point):
            return point if best is None or own[1] <= rank[1] + 10 * _NEGLIGIBLE_COST else best
    assert best is not None
    return best


def _ascend(
    programme: Programme, start: Floats, temperature: float, tolerance: float
) -> Iterator[Point]:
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


def _search_line(programme: Programme, start: Point, target: Floats) -> tuple[Point, float]:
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


def _search_draws(
    programme: Programme, start: Point, keys: np.ndarray, half_a_case: Floats
) -> tuple[Point, Point, int] | None:
    """Tied cases share a draw, now and later, so the bounds must hold for the draws as they fall.

    Rates then move in steps, so a gap may pass its bound a little. Each point by which it does
    counts as two points of accuracy. Many salts are tried at once, on one case of each kind.
    """
    n_classes, n_groups = programme.bounded.shape
    kinds, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    shares = sums_by(
        programme.cells * kinds.size + kind, programme.within, half_a_case.size * kinds.size
    )
    shares = shares.reshape(n_classes, n_groups, kinds.size)
    expected, weights = programme.expected[:, first], np.bincount(kind, programme.weights)
    salts = np.arange(np.clip(_DRAWS // (kinds.size * n_classes), 8, 2000))
    noise = draws(kinds, n_classes, salts)
    # Every other salt also tries longer or shorter multipliers.
    stretch = np.exp(np.linspace(-0.4, 0.4, salts.size) * (salts % 2))[:, None, None]
    best, lowest = None, np.inf
    for heat in (float(start.temperature) * 2**doublings for doublings in range(6)):
        *_, point = _ascend(programme, start.multipliers, heat, 30 * TOLERANCE)
        if programme.value(point) > lowest + 10 * _NEGLIGIBLE_COST:
            break
        shifts = programme.shifted(point.multipliers)[:, first] - expected
        chosen = (expected + stretch * shifts - heat * noise).argmin(axis=1)
        decisions = (chosen == np.arange(n_classes)[:, None, None]).astype(float)
        recalls = programme.settled + (decisions @ shares.swapaxes(1, 2)).swapaxes(0, 1)
        excess = (ranges(recalls, programme.bounded, half_a_case) - programme.bounds).max(axis=1)
        values = np.einsum("dsk,dk->s", decisions, expected * weights) + 2 * excess.clip(0)
        values[excess > _MOST_EXCESS] = np.inf
        if values.min() < lowest:
            salt, lowest = int(values.argmin()), values.min()
            drawn = programme.drawn(stretch[salt] * point.multipliers, heat, noise[salt][:, kind])
            best = drawn, drawn, salt
    return best
