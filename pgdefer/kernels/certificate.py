"""The certificate: lower bounds on f from its tangent at x, and from its curvature there."""

import numpy as np

from .compiler import VECTORISED, compiled
from .machine import inner, uint64


@inner()
def _fall(x: float, slope: float, lower: float, upper: float, ridge: float) -> float:
    """The most that -slope d - ridge d^2 / 2 can be, with x + d between the bounds."""
    step = x - lower if slope > 0 else upper - x
    if ridge * step > abs(slope):
        step = abs(slope) / ridge
    return step * (abs(slope) - 0.5 * ridge * step)


@compiled()
def box_gap(
    x: np.ndarray, gradient: np.ndarray, lower: np.ndarray, upper: np.ndarray, ridge: np.ndarray
) -> float:
    """The most that f can fall from a feasible x, if f - sum(ridge x^2) / 2 is convex.

    Such an f has f(x + d) >= f(x) + g . d + sum(ridge d^2) / 2. The right side is minimised over
    the box one coordinate at a time.
    """
    gap = 0.0
    for j in range(x.size):
        gap += _fall(x[j], gradient[j], lower[j], upper[j], ridge[j])
    return gap


@inner(VECTORISED)
def _solve(matrix: np.ndarray, v: np.ndarray) -> None:
    """Overwrite v with a solution, by elimination in the upper triangle, skipping pivots of 0."""
    size, one = uint64(v.size), uint64(1)
    for a in range(size):
        if matrix[a, a] > 0:
            for b in range(a + one, size):
                factor = matrix[a, b] / matrix[a, a]
                v[b] -= factor * v[a]
                for c in range(b, size):
                    matrix[b, c] -= factor * matrix[a, c]
    for back in range(size):
        a = size - one - back
        rest = v[a]
        for c in range(a + one, size):
            rest -= matrix[a, c] * v[c]
        v[a] = rest / matrix[a, a] if matrix[a, a] > 0 else 0.0


@compiled(VECTORISED)
def dual_terms(
    x: np.ndarray,
    gradient: np.ndarray,
    diagonal: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    ridge: np.ndarray,
    hessian: np.ndarray,
    chosen: np.ndarray,
    curvatures: np.ndarray,
    scale: float,
    step: np.ndarray,
) -> tuple[float, float, float]:
    """Write a Newton step d in the zeros ``step``. Return the gap for g + H d, d' H d and |d|_1.

    ``hessian`` is H, some cases' own part of the log-loss's Hessian, in the ``chosen`` coordinates.
    Elsewhere H d is only bounded, through f's ``diagonal`` and those cases' ``curvatures``.
    Any d would do. This one makes g + H d about 0 wherever x is free to move.
    """
    size = chosen.size
    matrix, own, is_chosen = np.empty((size, size)), np.empty(size), np.zeros(x.size)
    for a in range(size):
        j = chosen[a]
        for b in range(size):
            matrix[a, b] = hessian[a, b]
        matrix[a, a] += 1e-10 * hessian[a, a] + ridge[j]  # copies of an expert make it singular
        room = x[j] - lower[j] if gradient[j] > 0 else upper[j] - x[j]
        own[a], is_chosen[j] = -gradient[j] if room * diagonal[j] > abs(gradient[j]) else 0.0, 1
    _solve(matrix, own)
    gap = square = length = steepest = 0.0
    for a in range(size):
        j, push = chosen[a], 0.0
        for b in range(size):
            push += hessian[a, b] * own[b]
        gap += _fall(x[j], gradient[j] + push, lower[j], upper[j], ridge[j])
        square, length, step[j] = square + own[a] * push, length + abs(own[a]), own[a]
    for i in range(curvatures.size):
        steepest += max(scale * scale, 1.0) * curvatures[i]  # at least any H_jj
    for j in range(x.size):
        if not is_chosen[j]:
            doubt = np.sqrt(min(diagonal[j], steepest) * abs(square))  # by Cauchy and Schwarz
            gap += max(
                _fall(x[j], gradient[j] - doubt, lower[j], upper[j], ridge[j]),
                _fall(x[j], gradient[j] + doubt, lower[j], upper[j], ridge[j]),
            )
    return gap, abs(square), length
