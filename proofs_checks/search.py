"""Hypothesis searches that steer toward the worst case."""

import contextlib
from collections.abc import Callable
from typing import Any

import hypothesis
import numpy as np
from hypothesis import strategies as st

from pgdefer import Problem
from pgdefer.core.checks import Floats
from pgdefer.core.objective import rounding
from pgdefer.solvers import solve_quietly

from .verdicts import Outcome, effort

generators = st.integers(0, 2**16).map(np.random.default_rng)


class _ViolationError(Exception):
    pass


def worst_ratio(ratio: Callable[..., float], *inputs: Any, examples: int = 200) -> Outcome:
    """Maximise observed / bound. It must not exceed 1, nor be 0 throughout, which tests nothing."""
    worst, tried = _maximise(ratio, inputs, 1.0, examples)
    return Outcome(0 < worst <= 1, {"worst ratio": worst, "problems": tried})


def largest_error(
    error: Callable[..., float], *inputs: Any, limit: float = 1e-10, examples: int = 100
) -> Outcome:
    """Maximise the difference between two things that should agree."""
    worst, tried = _maximise(error, inputs, limit, examples)
    return Outcome(worst <= limit, {"largest error": worst, "allowed": limit, "problems": tried})


def _maximise(
    score: Callable[..., float], inputs: tuple[Any, ...], limit: float, examples: int
) -> tuple[float, int]:
    scores = []

    @hypothesis.seed(0)
    @hypothesis.settings(
        max_examples=effort(examples, min(examples, 25)),
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        phases=[hypothesis.Phase.generate, hypothesis.Phase.target],
    )
    @hypothesis.given(st.tuples(*inputs))
    def attempt(drawn: tuple[Any, ...]) -> None:
        scores.append(float(score(*drawn)))
        if not scores[-1] <= limit:
            raise _ViolationError
        hypothesis.target(scores[-1])

    with contextlib.suppress(_ViolationError):
        attempt()
    return float(np.max(scores)), len(scores)


def share(observed: float, bound: float, magnitude: float = 1.0) -> float:
    """observed / bound, after the package's allowance for rounding in values of this magnitude."""
    excess = observed - rounding(magnitude)
    if excess <= 0:
        return 0.0
    return excess / bound if bound > 0 else np.inf


def feasible_point(problem: Any, rng: np.random.Generator) -> Floats:
    """A point of the box, with about a third of its coordinates at a bound."""
    where = np.clip(rng.uniform(-0.25, 1.25, problem.n_parameters), 0, 1)
    return problem.project(problem.lower + where * (problem.upper - problem.lower))


def optimum(problem: Problem) -> Any:
    return solve_quietly(problem, tol=1e-12)


def path(problem: Problem, method: str, steps: int, **options: Any) -> list[Floats]:
    """x_0, ..., x_steps from the package's solver. One that stops at a gap of 0 stays there."""
    points: list[Floats] = []
    solve_quietly(
        problem, method, 0, steps, callback=lambda at: points.append(at.x.copy()), **options
    )
    return points + points[-1:] * (steps + 1 - len(points))
