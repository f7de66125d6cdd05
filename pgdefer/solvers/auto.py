"""The tuned solver: a projected quasi-Newton method that buys a Hessian when it would pay.

Each step minimises a quadratic model over the feasible set. The model starts as the Hessian's
diagonal, which the pass over the votes gives almost free, corrected by the last few secants (BFGS).
When progress is slow enough, a Hessian from a sample of the cases is added for the weights that are
not settled at a bound, and each later one uses a larger sample. That ends as Newton's method.

Most experts of a large panel end with no weight. Once that shows, the solve goes on without their
votes. The step that should be the last reads them all, and certifies it or brings some back.
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from ..core.checks import Floats, Indices
from ..core.duality import LEAST
from ..core.objective import Objective, Point, rounding
from ..kernels.budget import spent_by_rounding
from ..kernels.machine import WIDE
from ..kernels.quadratic import aligned_zeros, propose, record, unsettled
from . import adaptive

_SECANTS = 8
_MODEL_ACCURACY = 0.03
_MODEL_PRODUCTS = 30  # the matrix products that minimising the first model may take
_CASES_PER_WEIGHT = 30  # in the first Hessian's sample
_PRICE_AT_START = 1.5  # in evaluations; a Hessian this cheap is bought before the first step
_STEPS_BETWEEN_HESSIANS = 4
_ROUGH_STEPS = 6
_ROUGH_ENOUGH = 0.05  # of f: about the error of the sample
_FIRMLY = 0.6  # pressed against a bound: see `unsettled`
_NARROW_STEPS = 25
_MOST_NARROWINGS = 4
_MAX_BACKTRACKS = 60
_PATIENCE, _RESTART = 40, 10  # steps without progress, and what a fresh model counts as
# Below this loss few cases carry any curvature, and a sample of them misleads.
_NEARLY_SEPARABLE = 0.02
_NO_PRICES = np.empty(0)


class _Model:
    """What is known about the curvature."""

    def __init__(self, objective: Objective, point: Point, is_first: bool = False) -> None:
        self.objective, self.is_first = objective, is_first
        self.secants = np.empty((_SECANTS, 3, objective.n_parameters))
        self.n_secants = 0
        self.hessian, self.chosen, self.damping = np.empty((0, 0)), np.empty(0, np.intp), 0.0
        # Both double with each Hessian, so a hard problem gets ever more exact steps.
        self.cases_per_weight, self.products = _CASES_PER_WEIGHT, _MODEL_PRODUCTS
        self.stiff = objective.stiff_directions(point.x)
        self.budget = getattr(objective.constraint, "budget", None)

    def unsettled(self, point: Point) -> Indices:
        lower, upper, _ = self.objective.box
        return unsettled(point.x, point.slopes, point.diagonal, lower, upper, _FIRMLY)

    def minimiser(self, point: Point, stretch: float) -> Floats:
        (lower, upper, _), stiff = self.objective.box, self.stiff
        slopes, prices, _ = point.lagrangian or (point.gradient, _NO_PRICES, 0.0)
        if self.is_first and not (self.chosen.size or stiff.size) and point.value > 1e-100:
            # Votes are correlated, so the diagonal alone overshoots. With this term the model
            # cannot fall below 0, as f cannot.
            stiff = point.gradient[None] / math.sqrt(2 * point.value)
        self.is_first = False
        x = propose(
            point.x, slopes, point.diagonal, lower, upper, self.budget, prices, stiff,
            self.secants, self.n_secants, self.hessian, self.chosen, self.damping, stretch,
            _MODEL_ACCURACY, self.products,
        )  # fmt: skip
        return x if self.budget is None else self.objective.nearest(x)

    def learn(self, point: Point, trial: Point) -> tuple[float, float]:
        """Keep the secant, and return the slopes along the step at its two ends."""
        slot = self.n_secants % _SECANTS
        self.n_secants += 1
        before, after = record(
            point.x, point.gradient, point.diagonal, trial.x, trial.gradient, trial.diagonal,
            self.secants, slot,
        )  # fmt: skip
        if point.lagrangian is None:
            return before, after
        # Near the end, this would outweigh the true slopes.
        noise = spent_by_rounding(self.budget, point.lagrangian.prices, point.x, trial.x)
        return before + noise, after + noise

    def buy_hessian(self, point: Point, worth: float) -> bool:
        """Replace the Hessian, if that costs at most ``worth`` evaluations."""
        chosen = self.unsettled(point)
        n_cases, cost = self.objective.n_cases, self.objective.hessian_cost
        sample = min(self.cases_per_weight * (chosen.size + 10), n_cases)
        if cost(chosen.size, sample) > worth:
            return False
        while sample < n_cases and cost(chosen.size, 2 * sample) < 0.5:
            sample = min(2 * sample, n_cases)
        size = chosen.size
        self.hessian, self.chosen = aligned_zeros(*[size + -size % WIDE] * 2), chosen
        self.hessian[:size, :size] = self.objective.sampled_hessian(point.x, chosen, sample)
        exact = sample == self.objective.n_cases
        self.damping = 1e-13 if exact else 0.02 * chosen.size / sample
        self.n_secants, self.stiff = 0, self.objective.stiff_directions(point.x)
        self.cases_per_weight = min(2 * self.cases_per_weight, n_cases)
        self.products = min(2 * self.products, 1000)
        return True


def iterates(
    objective: Objective, start: Floats, tol: float, cold: bool = False
) -> Iterator[Point]:
    """Yield the start and then each step's point, until rounding stops all progress.

    A ``cold`` start is first improved on a sample of the cases, if there are plenty.
    """
    rough = objective.rough() if cold else None
    if rough is not None:
        for point in islice(iterates(rough, start, 1e-2), _ROUGH_STEPS):
            start = point.x
            if point.excess <= _ROUGH_ENOUGH * point.value or point.value < _NEARLY_SEPARABLE:
                break
    point = objective.at(start)
    yield point
    if point.diagonal.size and (objective.constraint is None or point.lagrangian is not None):
        yield from _steps(objective, point, tol)
    else:
        yield from adaptive.steps(objective, point)


def _steps(whole: Objective, point: Point, tol: float) -> Iterator[Point]:
    """``unseen`` counts the steps on a narrowed objective, whose gaps are not the whole one's."""
    model, narrowings = _Model(whole, point, True), _MOST_NARROWINGS * whole.may_narrow
    worth = _PRICE_AT_START if point.value >= _NEARLY_SEPARABLE else 0.0
    stretch, gaps, unseen = 1.0, [point.shortfall], 0
    best_gap, best_value, idle = point.shortfall, point.value, 0
    while idle < _PATIENCE:
        may_narrow = narrowings and not unseen and min(point.shortfall, point.excess) > 30 * tol
        if may_narrow and (narrow := whole.narrowed(point, model.unsettled(point))):
            model.objective, narrowings = narrow, narrowings - 1
            worth = max(worth, _PRICE_AT_START)
        if worth > 1 and model.buy_hessian(point, worth):
            gaps = [point.shortfall]
        warily = idle >= _RESTART
        trial, end_slope = _search(model, point, stretch, warily)
        if trial is None:
            if model.objective is not whole or unseen:
                yield (point := whole.at(point.x))
            elif warily and not model.n_secants and not model.chosen.size and stretch == 1:
                return
            model, stretch, worth, idle, unseen = _Model(whole, point), 1.0, 0.0, idle + _RESTART, 0
            continue
        # The step is too short where f is linear, and on separable data's exponential tail.
        too_short = end_slope > (0.3 if trial.value < point.value / 2 else 0.8)
        stretch = min(2 * stretch, 1e6) if too_short else 1.0
        previous, point = point, trial
        if model.objective is whole:
            if unseen:
                best_gap, gaps, unseen = np.inf, [point.shortfall], 0
            yield point
        else:
            unseen += 1
            if unseen == _NARROW_STEPS or _next_may_end(whole, previous, point, tol):
                model.objective = whole
        gap, value = point.shortfall, point.value
        progressed = gap < best_gap or value < best_value - 1e-3 * rounding(best_value)
        best_gap = gap if gap < best_gap else best_gap
        best_value = value if value < best_value else best_value
        idle = 0 if progressed else idle + 1
        gaps.append(gap if gap < gaps[-1] else gaps[-1])
        worth = _worth_of_hessian(gaps, tol) if len(gaps) > _STEPS_BETWEEN_HESSIANS else 0.0


def _next_may_end(objective: Objective, previous: Point, point: Point, tol: float) -> bool:
    """Whether one more step like the last would bring the gap within the tolerance."""
    if point.shortfall**2 <= tol * previous.shortfall:
        return True
    fall = tol * previous.excess / max(point.excess, 1e-300)
    return tol >= LEAST and point.excess <= fall and objective.expected_gap(point) <= fall


def _search(
    model: _Model, point: Point, stretch: float, warily: bool
) -> tuple[Point | None, float]:
    """An acceptable point, and the share of the slope that is left there after a whole step."""
    x, known = model.minimiser(point, stretch), model.n_secants
    for attempt in range(_MAX_BACKTRACKS):
        trial = model.objective.at(x)
        before, after = model.learn(point, trial)
        if not before < 0:
            break
        rise = trial.value - point.value
        # Armijo's test. Where f is too flat to show a fall, the slopes show it instead.
        if rise <= 1e-4 * before or (rise <= rounding(point.value) and after <= -0.9 * before):
            return trial, 0.0 if attempt else after / before
        spread = max(after - before, -before)
        tangents_meet = (after - rise) / spread if rise > rounding(point.value) else 0.5
        if not (attempt or warily) and 0.35 < tangents_meet < 0.65 and -before > 1e-3 * spread:
            # f is near quadratic along the step, so the new secant mends the model.
            x = model.minimiser(point, 1.0)
            continue
        model.n_secants -= 1
        # Tangents that meet late mean a cliff ahead, which only bisection finds.
        share = 0.5 if tangents_meet > 0.65 else min(-before / spread, 2 * tangents_meet)
        x = point.x + min(max(share, 0.02), 0.5) * (x - point.x)
    model.n_secants = known
    return None, 0.0


def _worth_of_hessian(gaps: list[float], tol: float) -> float:
    """The steps that a new Hessian should save, but no more than have been spent without."""
    spent, gap = len(gaps) - 1, gaps[-1]
    if not gap:
        return 0.0
    window = 3 + spent // 4
    rate = math.log(gaps[-1 - window] / gap) / window + 1e-9
    distance = math.log(gap / (tol + 1e-15))
    saved = distance / rate - distance / 1.3
    return saved if saved < spent else spent
