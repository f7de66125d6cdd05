"""The gap that every result carries."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from hypothesis import strategies as st

from pgdefer import Problem
from pgdefer.core.checks import Floats
from pgdefer.solvers import METHODS, solve_quietly
from pgdefer.testing import feasible_sets

from ..algebra import HALF, Expr, follows, given
from ..families import any_problems
from ..search import feasible_point, generators, largest_error, optimum, share, worst_ratio
from ..verdicts import PROVED, TESTED, Claim, Outcome

claim = Claim(
    "certificate",
    "At any feasible x, the reported gap is at least f(x) - f*.",
    "f minus its ridge term is convex, so f(x + d) >= f(x) + g . d + sum(ridge d^2) / 2. On a set "
    "of one's own, its linear minimum is exact.",
    recorded=PROVED,
)


@claim.check(PROVED, {"credit": 1})
def each_coordinate(credit: Expr = HALF) -> bool:
    """No feasible move in a coordinate gains more than its term of the gap, with or without ridge.

    The term is the gain at the wall, or at |g| / ridge if that is nearer. The plain gap's term,
    |g| room, is never smaller.
    """
    slope, room, ridge = sp.symbols("slope room ridge", nonnegative=True)
    move = sp.Symbol("move", real=True)  # downhill, and at most room
    gain = slope * move - ridge * move**2 / 2
    at_wall = room * (slope - credit * ridge * room)
    wall_is_nearer = follows(
        at_wall - gain,
        (
            1,
            given(
                "the move and the wall come before the turn", (room - move) * (slope - ridge * room)
            ),
        ),
        squares=[(ridge / 2, room - move)],
    )
    positive = sp.Symbol("ridge", positive=True)
    otherwise = follows(
        (1 - credit) * slope**2 / positive - gain.subs(ridge, positive),
        squares=[(positive / 2, slope / positive - move)],
    )
    return (
        wall_is_nearer
        and otherwise
        and follows(slope * room - at_wall, squares=[(ridge / 2, room)])
    )


@claim.check(PROVED, {"sign": -1}, decisive=False)
def any_multiplier(sign: int = 1) -> bool:
    """Under a budget a . d <= spare, the box's gap for g + y a, plus y spare, covers every fall.

    That needs y >= 0. On the simplex a . d = spare, so y may have either sign.
    """
    y = sp.Symbol("y", nonnegative=True)
    fall, spent, spare, gap = sp.symbols("fall a_d spare box_gap", real=True)
    return follows(
        gap + sign * y * spare - fall,
        (1, given("each coordinate's term, for g + y a", gap - (fall - y * spent))),
        (y, given("the step is within the budget", spare - spent)),
    )


def proved_gap(objective: Any, x: Floats, ridge: Floats) -> float:
    """The sum of those terms, for an objective with this ridge on each coordinate."""
    gradient = objective.gradient(x)
    slope, room = np.abs(gradient), np.where(gradient > 0, x - objective.lower, objective.upper - x)
    turns = ridge * room > slope
    at_turn = slope**2 / (2 * np.where(turns, ridge, 1))
    return float(np.where(turns, at_turn, room * (slope - ridge * room / 2)).sum())


def ridges(problem: Problem) -> Floats:
    """In the layout of x; the intercepts have none."""
    return problem.pack(problem.ridge, 0.0)


@claim.check(TESTED, {"credit": 0.0})
def package_gap_is_that_sum(credit: float = 1.0) -> Outcome:
    """At random feasible points, the package's gap from the tangent is the sum of those terms."""

    def error(problem: Problem, rng: np.random.Generator) -> float:
        x = feasible_point(problem, rng)
        return abs(problem.at(x).gap - proved_gap(problem, x, credit * ridges(problem)))

    return largest_error(error, any_problems(), generators)


@claim.check(TESTED, {"factor": 0.3})
def package_gap_is_enough(factor: float = 1.0) -> Outcome:
    """At random feasible points, the package's gap covers the distance to the best value known.

    The problems are on the box, the simplex and knapsacks.
    """

    def ratio(problem: Problem, rng: np.random.Generator) -> float:
        at = problem.at(feasible_point(problem, rng))
        return share(at.value - optimum(problem).objective, factor * at.gap, at.value)

    return worst_ratio(ratio, any_problems() | any_problems(feasible=feasible_sets), generators)


@claim.check(TESTED, {"converged": lambda result: True})
def every_solver_reports_it(converged: Callable = lambda result: result.converged) -> Outcome:
    """Stopped early or not, a solver returns its point's own gap, and converged is gap <= tol."""

    def error(problem: Problem, method: str, steps: int) -> float:
        result = solve_quietly(problem, method, 1e-6, steps)
        if converged(result) != (result.gap <= 1e-6):
            return np.inf
        return abs(result.gap - problem.gap(result.x))

    budgets = st.sampled_from([1, 3, 50])
    return largest_error(error, any_problems(), st.sampled_from(METHODS), budgets, examples=60)
