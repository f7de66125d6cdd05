"""Check a run of any algorithm against any claimed rate."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import bounds
from ..core import checks
from ..core.checks import Floats
from ..core.objective import rounding
from ..core.problem import Problem
from . import solve_quietly, starting_point

RATES = {"pgd": bounds.pgd, "fista": bounds.fista}


@dataclass(frozen=True, eq=False)
class Audit:
    """A run beside a rate, for steps T = 1, 2, ....

    Attributes
    ----------
    observed : f(x_T) - f(z) or |x_T - z|^2, where z is the best point known
    bound : the rate's value at each step
    holds : whether every step obeyed it, up to rounding
    first_violation : the first T that did not, or None
    worst_ratio : the largest observed / bound, after allowing for rounding; at most 1 if it holds
    smoothness, radius : the L and the R = |x_0 - z| that the rate was given
    """

    observed: Floats = field(repr=False)
    bound: Floats = field(repr=False)
    holds: bool
    first_violation: int | None
    worst_ratio: float
    smoothness: float
    radius: float

    @classmethod
    def of(
        cls, observed: Floats, rate: bounds.Rate, smoothness: float, radius: float, slack: float
    ) -> "Audit":
        """Judge the quantities observed at steps 1, 2, ..., allowing ``slack`` for rounding."""
        steps = range(1, len(observed) + 1)
        bound = np.array([rate(step, smoothness, radius) for step in steps], float)
        checks.check_range(bound, "the rate's values", 0, np.inf)
        excess = np.maximum(observed - slack, 0)
        violations = np.flatnonzero(excess > bound)
        with np.errstate(divide="ignore", over="ignore"):
            ratio = (excess[excess > 0] / bound[excess > 0]).max(initial=0)
        first = int(violations[0]) + 1 if violations.size else None
        return cls(observed, bound, first is None, first, float(ratio), smoothness, radius)


def audit(
    problem: Problem,
    iterates: Iterable[Any],
    rate: str | bounds.Rate,
    *,
    measure: str = "objective",
    optimum: Any = None,
) -> Audit:
    """Check that x_0, x_1, ... obey a rate. Every iterate is evaluated afresh.

    Parameters
    ----------
    iterates : feasible vectors in the layout of `Problem.pack`, beginning with the start
    rate : "pgd", "fista", or a function (T, L, R) -> bound
    measure : "objective" or "distance"
        What the rate bounds: f(x_T) - f*, or |x_T - x*|^2, which needs a strongly convex problem.
    optimum : Result or vector, optional
        The point z to compare with. By default the tuned solver finds one, from x_0.
    """
    checks.check_choice(measure, "measure", ("objective", "distance"))
    if not callable(rate):
        checks.check_choice(rate, "rate", RATES)
        rate = RATES[rate]
    if measure == "distance" and problem.strong_convexity == 0:
        raise ValueError("distances need a unique optimum: a ridge on every member and a fixed b")
    remaining = iter(iterates)
    start = _feasible(problem, next(remaining, None), 0)
    if optimum is None:
        optimum = solve_quietly(problem, tol=1e-12 if measure == "objective" else 0, start=start)
    best = problem.at(starting_point(problem, optimum))
    points = (_feasible(problem, x, step) for step, x in enumerate(remaining, 1))
    if measure == "objective":
        observed = np.array([problem.at(x).value - best.value for x in points])
        radius, slack = float(np.linalg.norm(start - best.x)), rounding(best.value)
    else:
        # Strong convexity puts x* within this distance of z; every doubt goes to the rate.
        doubt = np.sqrt(2 * best.gap / problem.strong_convexity) + rounding(1.0)
        distances = np.array([np.linalg.norm(x - best.x) for x in points])
        observed = np.maximum(distances - doubt, 0) ** 2
        radius, slack = float(np.linalg.norm(start - best.x) + doubt), 0.0
    if not observed.size:
        raise ValueError("an audit needs the start and at least one more iterate")
    return Audit.of(observed, rate, problem.smoothness, radius, slack)


def _feasible(problem: Problem, x: Any, step: int) -> Floats:
    if x is None:
        raise ValueError("an audit needs the start and at least one more iterate")
    x = checks.as_vector(x, f"iterate {step}", problem.n_parameters, per="parameter")
    if (distance := np.abs(problem.project(x) - x).max()) > rounding(np.abs(x).max()):
        raise ValueError(f"iterate {step} lies {distance:.3g} outside the box")
    return x
