"""Check one run of any algorithm, or the mean of many, against any claimed rate."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from .. import bounds
from ..core import checks
from ..core.checks import Floats
from ..core.objective import Objective, Point, rounding
from . import DEFAULT_MAX_ITER, auto, mirror, smoothness_of, starting_point
from .driver import follow

RATES = {"pgd": bounds.pgd, "fista": bounds.fista}
_NAMED = RATES | {"mirror": bounds.mirror}
MEASURES = ("objective", "distance", "gap", "stationarity")
# The chance that sampling error alone fails a true rate in expectation, or lets a false one hold.
ERROR_RATE = 0.01
_TOO_SHORT = "an audit needs the start and at least one more iterate"


@dataclass(frozen=True, eq=False)
class Audit:
    """A run beside a rate, for steps T = 1, 2, ....

    Attributes
    ----------
    observed : the measure at each step; with many runs, its mean
    low, high : limits for its expectation, which for one run allow only for rounding
    bound : the rate's value at each step
    verdict : "holds", "fails" or "undecided"
        It holds if ``high <= bound`` at every step, and fails if ``low > bound`` at some step.
    holds : whether the verdict is "holds"
    status : the verdict and its reason, as a sentence
    first_violation : the first T at which the rate fails, or None
    worst_ratio : the largest high / bound, which is at most 1 if it holds
    smoothness, radius : the L and the R = |x_0 - z| that the rate was given
    """

    observed: Floats = field(repr=False)
    low: Floats = field(repr=False)
    high: Floats = field(repr=False)
    bound: Floats = field(repr=False)
    verdict: str
    status: str
    first_violation: int | None
    worst_ratio: float
    smoothness: float
    radius: float

    @property
    def holds(self) -> bool:
        return self.verdict == "holds"

    @property
    def margin(self) -> Floats:
        """What each step is allowed for rounding and sampling error before the rate fails."""
        return self.observed - self.low

    @classmethod
    def of(
        cls, runs: Floats, rate: bounds.Rate, smoothness: float, radius: float, slack: float
    ) -> "Audit":
        """Judge what was observed, a row per run and a column per step, allowing ``slack``."""
        steps = range(1, runs.shape[1] + 1)
        bound = np.array([rate(step, smoothness, radius) for step in steps], float)
        checks.check_range(bound, "the rate's values", 0, np.inf)
        low, high = _limits(runs - slack)
        broken, doubted = np.flatnonzero(low > bound), np.flatnonzero(~(high <= bound))
        verdict, status = "holds", f"The rate holds at all {bound.size:,} steps."
        if broken.size:
            at, verdict = broken[0], "fails"
            status = (
                f"The rate fails at step {at + 1}: {low[at]:.3g} or more is over {bound[at]:.3g}."
            )
        elif doubted.size:
            at, verdict = doubted[0], "undecided"
            status = (
                f"These {len(runs):,} runs cannot tell. At step {at + 1} the bound is "
                f"{bound[at]:.3g}, and the expectation is from {low[at]:.3g} to {high[at]:.3g}."
            )
        with np.errstate(divide="ignore", over="ignore"):
            ratio = (high[high > 0] / bound[high > 0]).max(initial=0)
        return cls(
            observed=runs.mean(axis=0),
            low=low,
            high=high,
            bound=bound,
            verdict=verdict,
            status=status,
            first_violation=int(broken[0]) + 1 if broken.size else None,
            worst_ratio=float(ratio),
            smoothness=smoothness,
            radius=radius,
        )


def audit(
    problem: Objective,
    iterates: Iterable[Any],
    rate: str | bounds.Rate,
    *,
    measure: str = "objective",
    best_so_far: bool = False,
    optimum: Any = None,
    smoothness: float | None = None,
) -> Audit:
    """Check that x_0, x_1, ... obey a rate. Every iterate is evaluated afresh.

    Parameters
    ----------
    problem : Problem, Loss, ConvexJoint or JointObjective
    iterates : feasible vectors in the layout of `Problem.pack`, beginning with the start
        Or several such runs of one length, for a rate that holds in expectation.
    rate : "pgd", "fista", "mirror", or a function (T, L, R) -> bound
        "mirror" takes L and R in its own geometry: see `bounds.mirror`.
    measure : "objective", "distance", "gap" or "stationarity"
        What the rate bounds: f(x_T) - f*; |x_T - x*|^2, which needs strong convexity; the
        certificate; or |x_T - project(x_T - gradient)|, the only one that needs no convexity.
    best_so_far : bool
        Take the least value of the measure up to step T.
    optimum : Result or vector, optional
        The point z to compare with, unless the tuned solver finds a better one from x_0.
    smoothness : float, optional
        The L that the rate is given, in place of the problem's. `JointObjective` has none.
    """
    _check_measure(problem, measure)
    if not callable(rate):
        checks.check_choice(rate, "rate", _NAMED)
        rate = _NAMED[rate]
    entropic = rate is bounds.mirror
    if smoothness is None:
        smoothness = smoothness_of(problem, entropic)
    smoothness = checks.as_number(smoothness, "smoothness")

    rows, starts = list[Floats](), list[float]()
    for run in _runs(iterates):
        points = (_feasible(problem, x, step) for step, x in enumerate(run))
        if (start := next(points, None)) is None:
            raise ValueError(_TOO_SHORT)
        if not rows:
            best = _best_known(problem, start, optimum, 0 if measure == "distance" else 1e-12)
            measured, doubt = _measure(problem, measure, best)
        row = np.array([measured(x) for x in chain([start], points)])
        if row.size < 2:
            raise ValueError(_TOO_SHORT)
        if rows and row.size != rows[0].size:
            raise ValueError(f"run {len(rows)} has {row.size} iterates, and run 0 {rows[0].size}")
        rows.append(np.minimum.accumulate(row) if best_so_far else row)
        way = mirror.radius(problem, start, best.x) if entropic else np.linalg.norm(start - best.x)
        starts.append(float(way) + doubt)
    radius = float(np.sqrt(np.mean(np.square(starts))))
    slack = 0.0 if measure == "distance" else rounding(best.value)
    return Audit.of(np.array(rows)[:, 1:], rate, smoothness, radius, slack)


def _check_measure(problem: Objective, measure: str) -> None:
    if not isinstance(problem, Objective):
        raise ValueError(
            f"an audit needs a Problem, a Loss or a joint objective, not {type(problem)}"
        )
    checks.check_choice(measure, "measure", MEASURES)
    if measure != "stationarity" and not problem.convex:
        raise ValueError('without convexity no optimum is known: use measure="stationarity"')
    if measure == "distance" and problem.strong_convexity == 0:
        raise ValueError("distances need a unique optimum: a ridge on every member and a fixed b")


def _runs(iterates: Iterable[Any]) -> Iterable[Iterable[Any]]:
    """The runs, whether one was given or several: a run's first item is a vector of numbers."""
    remaining = iter(iterates)
    if (first := next(remaining, None)) is None:
        raise ValueError(_TOO_SHORT)
    everything = chain([first], remaining)
    is_a_run = isinstance(first, Iterator) or np.ndim(first) == 2
    return everything if is_a_run else [everything]


def _feasible(problem: Objective, x: Any, step: int) -> Floats:
    x = checks.as_vector(x, f"iterate {step}", problem.n_parameters, per="parameter")
    if fault := problem.violation(x):
        raise ValueError(f"iterate {step} {fault}")
    return problem.nearest(x)


def _best_known(problem: Objective, start: Floats, offered: Any, tol: float) -> Point:
    """A poor z would excuse any run, so an offered one must be as good as the solver's own."""
    found = follow(auto.iterates(problem, start, tol), tol, DEFAULT_MAX_ITER["auto"]).best
    if offered is None:
        return found
    point = problem.at(starting_point(problem, offered))
    return point if point.value <= found.value + rounding(found.value) else found


def _measure(
    problem: Objective, measure: str, best: Point
) -> tuple[Callable[[Floats], float], float]:
    """The measure as a function of x, and how far x* may lie from the best point known."""
    if measure == "objective":
        return lambda x: problem.at(x).value - best.value, 0.0
    if measure == "gap":
        return lambda x: problem.tightened(problem.at(x)).gap, 0.0
    if measure == "stationarity":
        return problem.stationarity, 0.0
    # Strong convexity puts x* within this distance of z; every doubt goes to the rate.
    doubt = np.sqrt(2 * best.gap / problem.strong_convexity) + rounding(1.0)
    return lambda x: max(float(np.linalg.norm(x - best.x)) - doubt, 0) ** 2, doubt


def _limits(runs: Floats) -> tuple[Floats, Floats]:
    """Confidence limits for each step's expectation.

    One step is enough to fail a rate, so the steps share the lower limits' chance of error. All
    must pass for it to hold, so the upper limits need no such correction.
    """
    (n_runs, n_steps), mean = runs.shape, runs.mean(axis=0)
    if n_runs == 1:
        return mean, mean
    from scipy.special import betaincinv, stdtrit

    error, share = runs.std(axis=0, ddof=1) / np.sqrt(n_runs), ERROR_RATE / n_steps / 2
    # Outliers widen Student's t faster than they raise the mean, so they could hide a failure.
    # They cannot lower a limit from the order statistics (Anderson, 1969), as no measure is < 0.
    ranks, falling = np.arange(1, n_runs + 1), np.sort(np.maximum(runs, 0), axis=0)[::-1]
    chances = betaincinv(ranks, ranks[::-1], share / n_runs)  # of reaching the k-th largest
    by_rank = np.diff(chances, prepend=0) @ falling
    by_student = mean + stdtrit(n_runs - 1, share) * error
    high = mean - stdtrit(n_runs - 1, ERROR_RATE) * error
    return np.maximum(by_student, by_rank), np.maximum(high, by_rank)
