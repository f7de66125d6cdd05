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
from ..core.problem import Problem
from . import DEFAULT_MAX_ITER, auto, starting_point
from .driver import follow

RATES = {"pgd": bounds.pgd, "fista": bounds.fista}
MEASURES = ("objective", "distance", "gap", "stationarity")
# The chance, over all steps together, that sampling error alone fails a true rate in expectation.
FALSE_ALARM = 0.01
_TOO_SHORT = "an audit needs the start and at least one more iterate"


@dataclass(frozen=True, eq=False)
class Audit:
    """A run beside a rate, for steps T = 1, 2, ....

    Attributes
    ----------
    observed : the measure at each step; with many runs, its mean
    bound : the rate's value at each step
    margin : what each step is allowed for rounding and, with many runs, for sampling error
    holds : whether every step obeyed the rate, up to that margin
    first_violation : the first T that did not, or None
    worst_ratio : the largest (observed - margin) / bound, which is at most 1 if it holds
    smoothness, radius : the L and the R = |x_0 - z| that the rate was given
    """

    observed: Floats = field(repr=False)
    bound: Floats = field(repr=False)
    margin: Floats = field(repr=False)
    holds: bool
    first_violation: int | None
    worst_ratio: float
    smoothness: float
    radius: float

    @classmethod
    def of(
        cls, runs: Floats, rate: bounds.Rate, smoothness: float, radius: float, slack: float
    ) -> "Audit":
        """Judge what was observed, a row per run and a column per step, allowing ``slack``."""
        observed, margin = runs.mean(axis=0), slack + _sampling_error(runs)
        steps = range(1, observed.size + 1)
        bound = np.array([rate(step, smoothness, radius) for step in steps], float)
        checks.check_range(bound, "the rate's values", 0, np.inf)
        excess = np.maximum(observed - margin, 0)
        violations = np.flatnonzero(excess > bound)
        with np.errstate(divide="ignore", over="ignore"):
            ratio = (excess[excess > 0] / bound[excess > 0]).max(initial=0)
        return cls(
            observed=observed,
            bound=bound,
            margin=margin,
            holds=not violations.size,
            first_violation=int(violations[0]) + 1 if violations.size else None,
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
    problem : Problem, ConvexJoint or JointObjective
    iterates : feasible vectors in the layout of `Problem.pack`, beginning with the start
        Or several such runs of one length, for a rate that holds in expectation.
    rate : "pgd", "fista", or a function (T, L, R) -> bound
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
        checks.check_choice(rate, "rate", RATES)
        rate = RATES[rate]
    smoothness = getattr(problem, "smoothness", None) if smoothness is None else smoothness
    if smoothness is None:
        raise ValueError("this objective has no L of its own: give one as smoothness")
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
        starts.append(float(np.linalg.norm(start - best.x)) + doubt)
    radius = float(np.sqrt(np.mean(np.square(starts))))
    slack = 0.0 if measure == "distance" else rounding(best.value)
    return Audit.of(np.array(rows)[:, 1:], rate, smoothness, radius, slack)


def _check_measure(problem: Objective, measure: str) -> None:
    if not isinstance(problem, Objective):
        raise ValueError(f"an audit needs a Problem or a joint objective, not {type(problem)}")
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
    if (distance := np.abs(problem.project(x) - x).max()) > rounding(np.abs(x).max()):
        raise ValueError(f"iterate {step} lies {distance:.3g} outside the box")
    return problem.project(x)


def _best_known(problem: Objective, start: Floats, offered: Any, tol: float) -> Point:
    """A poor z would excuse any run, so an offered one must be as good as the solver's own."""
    found = follow(auto.iterates(problem, start, tol), tol, DEFAULT_MAX_ITER["auto"]).best
    if offered is None:
        return found
    if isinstance(problem, Problem):
        offered = starting_point(problem, offered)
    point = problem.at(problem.project(getattr(offered, "x", offered)))
    return point if point.value <= found.value + rounding(found.value) else found


def _measure(
    problem: Objective, measure: str, best: Point
) -> tuple[Callable[[Floats], float], float]:
    """The measure as a function of x, and how far x* may lie from the best point known."""
    if measure == "objective":
        return lambda x: problem.at(x).value - best.value, 0.0
    if measure == "gap":
        return lambda x: problem.at(x).gap, 0.0
    if measure == "stationarity":
        return problem.stationarity, 0.0
    # Strong convexity puts x* within this distance of z; every doubt goes to the rate.
    doubt = np.sqrt(2 * best.gap / problem.strong_convexity) + rounding(1.0)
    return lambda x: max(float(np.linalg.norm(x - best.x)) - doubt, 0) ** 2, doubt


def _sampling_error(runs: Floats) -> Floats:
    """How far above its expectation each step's mean may lie: Student's t, shared over steps."""
    n_runs, n_steps = runs.shape
    if n_runs == 1:
        return np.zeros(n_steps)
    from scipy.special import stdtrit

    return -stdtrit(n_runs - 1, FALSE_ALARM / n_steps) * runs.std(axis=0, ddof=1) / np.sqrt(n_runs)
