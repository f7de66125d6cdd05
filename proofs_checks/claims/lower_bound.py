"""From below: on a chain of experts, no first-order method is much faster than FISTA's bound."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp
from scipy.optimize import brentq

from pgdefer import Problem, bounds, simulate
from pgdefer.core.checks import Floats
from pgdefer.core.objective import Point
from pgdefer.solvers import fista, pgd

from ..algebra import HALF, Expr, equal, follows, given, log_loss, logistic
from ..rates import steps_allowed, steps_needed
from ..search import optimum
from ..verdicts import PROVED, TESTED, Claim, Outcome, effort

claim = Claim(
    "lower-bound",
    "For every T, on the chain of m = 2T experts, T gradients leave f(x_T) - f* >= "
    "3 L R^2 / (64 (T + 1)^2). For every m >= 2, coming within 1 / (15 m^2) of that chain's "
    "optimum takes more than m / 2 gradients.",
    "The problem is `simulate.chain(m)`, the start is 0, and R = |x*|. The method moves no weight "
    "whose derivative has been 0 in every gradient so far. That covers any method that stays in "
    "the span of its gradients, with or without clipping to the box. It does not cover those that "
    "read the Hessian or the table itself, such as `auto`.",
    recorded=PROVED,
)
METHODS: dict[str, Any] = {"pgd": pgd.iterates, "fista": partial(fista.iterates, restart=False)}
TWO_THIRDS = sp.Rational(2, 3)
score = sp.Symbol("score", real=True)


def _slope(at: Expr, chance: Expr = HALF) -> Expr:
    """Of the loss of a pair of cases, whose label is 1 with this chance."""
    loss = chance * log_loss(score, 1) + (1 - chance) * log_loss(score, 0)
    return loss.diff(score).subs(score, at)


def _tanh(at: Expr) -> Expr:
    return 2 * logistic(2 * at) - 1


@claim.check(PROVED, {"chance": TWO_THIRDS})
def a_gradient_reaches_one_more_expert(chance: Expr = HALF) -> bool:
    """A link whose experts both have weight 0 has no slope, so t gradients move only t weights."""
    return _slope(0, chance) == 0


@claim.check(PROVED, {"least": 2})
def the_optimum_is_a_ramp(least: Expr = TWO_THIRDS) -> bool:
    """At x* every link has the score 2y, where tanh(m y) + tanh(y) = tanh 2, and 2/3 <= m y < 2.

    So x*_j = (m + 1 - j) y / 2, inside the box. The slopes of two links cancel in every weight but
    the first, and the equation is that one's. Its left side rises with y, is over tanh 2 at
    m y = 2, and for m >= 2 is under it at m y = 2/3.
    """
    m, y = sp.symbols("m y", positive=True)
    first = _slope(2 * m * y, logistic(sp.Integer(4))) + _slope(2 * y)
    equation = _tanh(m * y) + _tanh(y) - _tanh(sp.Integer(2))
    return equal(2 * first, equation) and bool(sp.tanh(least) + sp.tanh(least / 2) < sp.tanh(2))


@claim.check(PROVED, {"factor": 2})
def each_idle_link_costs(factor: int = 1) -> bool:
    """A link that is still at 0 lies at least y^2 / (2 (1 + y^2)) above its tangent at x*.

    The gradient is 0 at x*, so f - f* is the mean of all m + 1 such heights, and none is negative.
    After t gradients, m - t links are at 0.
    """
    height, sinh, y = sp.symbols("height sinh y", positive=True)
    tanh_squared = sinh**2 / (1 + sinh**2)
    return equal(2 * _slope(2 * y), _tanh(y)) and follows(
        height - factor * y**2 / (2 * (1 + y**2)),
        (1, given("smooth convexity, at a curvature of at most 1/4", height - tanh_squared / 2)),
        ((sinh + y) / (2 * (1 + sinh**2) * (1 + y**2)), given("sinh y >= y", sinh - y)),
    )


def _proved(m: Expr, steps: Expr, y: Expr) -> Expr:
    return (m - steps) / (m + 1) * y**2 / (2 * (1 + y**2))


def _never_negative(expression: Expr) -> bool:
    """A ratio of polynomials in non-negative symbols, with no negative coefficient."""
    parts = sp.fraction(sp.cancel(sp.together(expression)))
    return all(each >= 0 for part in parts for each in part.as_coefficients_dict().values())


@claim.check(PROVED, {"factor": sp.Rational(65, 64)})
def the_constant(factor: Expr = 1) -> bool:
    """With m = 2T, L <= 16 / (m + 1) and y <= 1 / T, those T links come to `bounds.lower`.

    A'A / 16 has 2 on its diagonal and -1 beside it, so no eigenvalue of it is over 4.
    """
    more, spare = sp.symbols("more spare", nonnegative=True)
    j, size = sp.symbols("j m", integer=True, positive=True)
    steps = 1 + more
    m, y = 2 * steps, 1 / (steps + spare)
    radius = y / 2 * sp.sqrt(sp.summation(j**2, (j, 1, size)).subs(size, m))
    return _never_negative(
        _proved(m, steps, y) - factor * bounds.lower(steps, 16 / (m + 1), radius)
    )


@claim.check(PROVED, {"constant": 14})
def steps_linear_in_m(constant: int = 15) -> bool:
    """With t <= m / 2 and y >= 2 / (3m), they come to over 1 / (15 m^2), as sinh y > y."""
    more, spare = sp.symbols("more spare", nonnegative=True)
    m = 2 + more
    return _never_negative(_proved(m, m / 2, 2 / (3 * m) + spare) - 1 / (constant * m**2))


def _ramp(m: int, reached: int) -> Floats:
    """The best point that moves only the first weights: the optimum of a shorter chain."""
    y = brentq(lambda y: np.tanh(reached * y) + np.tanh(y) - np.tanh(2), 0, 2, xtol=1e-15)
    return np.maximum(reached - np.arange(m), 0) * y / 2


@claim.check(TESTED, {"intercept": True})
def package_has_that_chain(intercept: bool = False) -> Outcome:
    """`simulate.chain` has that optimum and that L, and each gradient reaches one more expert."""
    rng, errors = np.random.default_rng(0), []
    for m in effort([1, 2, 3, 8, 33, 128], [2, 9]):
        problem = simulate.chain(m).replace(intercept=intercept)
        errors += [np.abs(optimum(problem).x[:m] - _ramp(m, m)).max()]
        errors += [max(0, problem.smoothness / 1.001 - 16 / (m + 1))]  # it is rounded up
        for reached in range(m):
            x = rng.random(problem.n_parameters) * (np.arange(problem.n_parameters) < reached)
            errors += [np.abs(problem.gradient(x)[reached + 1 :]).max(initial=0)]
    return Outcome(max(errors) < 1e-8, {"largest error": max(errors)})


def _run(problem: Problem, method: str) -> Iterator[Point]:
    return METHODS[method](problem, problem.lower, 1 / problem.smoothness)


@claim.check(TESTED, {"factor": 3.0})
def solvers_lie_between(factor: float = 1.0) -> Outcome:
    """The lower bound <= the best point in reach <= each solver <= its upper bound, at every T."""
    horizons = effort([1, 2, 4, 8, 16, 32, 64, 128, 256], [1, 4, 16])
    rows = []
    for steps in horizons:
        problem, best = simulate.chain(2 * steps), _ramp(2 * steps, 2 * steps)
        values = [problem.value(_ramp(2 * steps, steps))]
        values += [next(islice(_run(problem, name), steps, None)).value for name in METHODS]
        rows.append((np.array(values) - problem.value(best)) / (problem.smoothness * best @ best))
    t, (reach, *solvers) = np.array(horizons), np.transpose(rows)
    curves = {"T": t, "lower bound": factor * bounds.lower(t, 1, 1), "best in reach": reach}
    passed = (curves["lower bound"] <= reach).all()
    for name, found in zip(METHODS, solvers, strict=True):
        curves |= {name: found, f"{name} bound": getattr(bounds, name)(t, 1, 1)}
        passed &= ((reach <= found) & (found <= curves[f"{name} bound"])).all()
    constants = reach * (t + 1) ** 2
    measured = {"least constant": constants.min(), "largest constant": constants.max()}
    return Outcome(passed, measured | {name: each.tolist() for name, each in curves.items()})


@claim.check(TESTED, {"share": 4.0})
def steps_lie_between(share: float = 0.5) -> Outcome:
    """To come within 1 / (15 m^2), each solver takes over m / 2 steps, and at most its bound's."""
    sizes, passed = effort([4, 8, 16, 32, 64, 128], [4, 16]), True
    measured: dict = {"m": sizes, "lower bound": [share * m for m in sizes]}
    for name in METHODS:
        taken, allowed = [], []
        for m in sizes:
            problem, best, eps = simulate.chain(m), _ramp(m, m), 1 / (15 * m**2)
            radius = float(np.linalg.norm(best))
            allowed.append(steps_allowed(getattr(bounds, name), problem.smoothness, radius, eps))
            taken.append(steps_needed(_run(problem, name), problem.value(best) + eps, allowed[-1]))
            passed &= share * m < taken[-1] <= allowed[-1]
        exponent = np.polyfit(np.log(sizes), np.log(taken), 1)[0]
        measured |= {name: taken, f"{name} bound": allowed, f"{name} exponent": exponent}
    return Outcome(passed, measured)
