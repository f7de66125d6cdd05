"""The certificate from the curvature: how many cases it reads, and when it is worth trying.

The tangent's gap falls only as the square root of f - f*, so it needs twice the digits. A few
cases' Hessian gives a gap that is about f - f* over their share of the curvature.

Let H be their part of the Hessian, and d a step that moves no lead of one class on another by more
than rho <= 1 in any of them. Moving their probabilities along d to first order gives a dual point:

    f(x + e) >= f(x) - (1 + rho) d' H d / 2 + (g + H d) . e + sum(ridge e^2) / 2   for every e.

On a simplex or a knapsack, the Lagrangian stands in for f.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.certificate import dual_terms
from ..kernels.quadratic import unsettled
from .checks import Floats, Indices
from .constraints import Box
from .design import Design
from .objective import Point

# It is never reported below the first, so a tolerance of 1e-8 pins down x as well as f.
# Above the second, its Newton step is too long for the bound to apply.
LEAST, MOST = 2e-8, 1e-3
_IN_DOUBT = 6.0  # for `unsettled`: the step cannot turn a slope that presses harder than this
_VOTES_PER_WEIGHT = 5  # the least that each expert should have in the sample, for each weight
_USUAL_COST, _MOST_COST = 0.2, 1.2  # in passes


class GapPlan(NamedTuple):
    expected: float  # the gap
    chosen: Indices
    n_cases: int
    stride: int


_TOO_DEAR = GapPlan(np.inf, np.empty(0, np.intp), 0, 0)


def plan(design: Design, box: Box, point: Point) -> GapPlan:
    n, most = design.n_cases, _MOST_COST * design.pass_cost
    if _elimination_cost(int(np.count_nonzero(point.x))) > most:
        return _TOO_DEAR
    chosen = unsettled(point.x, point.slopes, point.diagonal, box.lower, box.upper, _IN_DOUBT)
    share = min(max(point.value, 1e-9), 0.4)  # about that of the cases that hold the curvature
    using, finding = design.gram_work(chosen.size), design.case_cost / 2 / share
    least = _VOTES_PER_WEIGHT * chosen.size / max(design.density, 1e-9)
    sample = min(max(_USUAL_COST * design.pass_cost / (using + finding), least), n * share)
    if sample * (using + finding) + _elimination_cost(chosen.size) > most:
        return _TOO_DEAR
    stride = max(int(n * share / sample), 1)
    # Where finding the cases is the dearer part, more of those that were read are used.
    sample = max(least, sample * max(finding / using, 1), 1)
    return GapPlan(max(3 * stride * point.excess, LEAST), chosen, int(min(sample, n)), stride)


def _elimination_cost(size: int) -> float:
    return size * size * (8 + size / 10)


def gap(design: Design, q: Floats, b: float, box: Box, point: Point, planned: GapPlan) -> float:
    """It is never below what was expected, so whoever expects too much need not compute it."""
    expected, chosen, n_cases, stride = planned
    curvatures, (cases, _, _) = design.sample(q, point.x, b, n_cases, stride)
    curvatures = curvatures[cases]  # as they are, so that their Hessian is part of the whole
    hessian = design.gram(point.x, cases, q[cases], curvatures, chosen)
    step, (lower, upper, ridge) = np.zeros(point.x.size), box
    fall, square, length = dual_terms(
        point.x, point.slopes, point.diagonal, lower, upper, ridge, hessian, chosen, curvatures,
        design.scale, step,
    )  # fmt: skip
    if not (rho := max(design.scale, 1) * length) <= 1:  # a quick bound, which is often enough
        rho = design.largest_move(step, cases, stride)
    fall += 0.0 if point.lagrangian is None else max(point.lagrangian.unspent, 0.0)
    return max(fall + (1 + rho) * square / 2, expected) if rho <= 1 else np.inf
