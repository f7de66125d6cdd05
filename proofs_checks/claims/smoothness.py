"""The constant L, which sets the step and enters every rate."""

import numpy as np
import sympy as sp
from scipy.special import expit

from pgdefer import Problem, simulate
from pgdefer.testing import problems

from ..algebra import HALF, Expr, follows, given, log_loss, logistic
from ..families import design_matrix, tied
from ..search import feasible_point, generators, largest_error, share, worst_ratio
from ..verdicts import PROVED, TESTED, Claim, Outcome

claim = Claim(
    "smoothness",
    "f is L-smooth with L <= (scale^2 r + 1) / 4 + max ridge: at most m in the paper's coding "
    "without ridge, and that is attained.",
    "There are two classes, a case has at most r votes, and the case weights sum to 1. The 1 is "
    "for a learnt b.",
    recorded=PROVED,
)


@claim.check(PROVED, {"bound": sp.Rational(1, 5)})
def curvature_is_at_most_a_quarter(bound: Expr = HALF**2) -> bool:
    """The log-loss has second derivative 1/4 - (p - 1/2)^2 in the score."""
    score = sp.Symbol("score", real=True)
    return all(
        follows(bound - log_loss(score, y).diff(score, 2), squares=[(1, logistic(score) - HALF)])
        for y in (0, 1)
    )


@claim.check(PROVED, {"factor": HALF})
def rows_are_short(factor: Expr = 1) -> bool:
    """(phi u)^2 <= phi for each region and vote, so a row of A has |a|^2 <= scale^2 r + 1."""
    phi, u = sp.Symbol("phi", nonnegative=True), sp.Symbol("u", real=True)
    return follows(
        factor * phi - (phi * u) ** 2,
        (phi, given("a membership is at most 1", 1 - phi)),
        (phi**2, given("a coded vote lies in [-1, 1]", 1 - u**2)),
    )


@claim.check(PROVED, {"scale": 1}, decisive=False)
def a_tied_panel_attains_m(scale: int = 2) -> bool:
    """For every m, m experts who say 1 on a case of each label give curvature m at the optimum."""
    m, distance = sp.Symbol("m", positive=True), sp.Symbol("t", real=True)
    score = scale * m * distance / sp.sqrt(m)  # along the unit vector (1, ..., 1) / sqrt(m)
    f = (log_loss(score, 0) + log_loss(score, 1)) / 2
    return f.diff(distance).subs(distance, 0) == 0 and f.diff(distance, 2).subs(distance, 0) == m


@claim.check(TESTED, {"sign": -1})
def package_hessian(sign: int = 1) -> Outcome:
    """The package's Hessian is A' diag(q p (1 - p)) A."""

    def error(problem: Problem, rng: np.random.Generator) -> float:
        x, rows = feasible_point(problem, rng), design_matrix(problem)
        p = expit(problem.scores(x))
        expected = rows.T * (problem.sample_weight * p * (1 - sign * p)) @ rows
        return np.abs(problem.hessian(x) - expected).max()

    return largest_error(error, problems(ridge=0.0), generators)


@claim.check(TESTED, {"factor": 0.5})
def package_never_underestimates(factor: float = 1.0) -> Outcome:
    """lambda_max(A' diag(q) A) / 4 + max ridge <= `Problem.smoothness` <= the closed form."""

    def ratio(problem: Problem) -> float:
        rows, ridge = design_matrix(problem), problem.ridge.max()
        exact = np.linalg.eigvalsh(rows.T * problem.sample_weight @ rows)[-1] / 4 + ridge
        closed = (problem.scale**2 * problem.most_votes + problem.learns_intercept) / 4 + ridge
        reported = factor * problem.smoothness
        return max(share(exact, reported, exact), share(reported, closed, closed))

    return worst_ratio(ratio, problems())


@claim.check(TESTED, {"votes_per_case": None}, decisive=False)
def growth_with_m(votes_per_case: int | None = 3) -> Outcome:
    """The package gives L = m on tied panels; with 3 votes a case, L does not grow with m."""
    sizes = (8, 64, 512)
    crowds = [simulate.crowd(500, m, votes_per_case=votes_per_case, rng=0) for m in sizes]
    sparse = [Problem(each.votes, each.labels, coding="paper").smoothness for each in crowds]
    attained = all(tied(m).smoothness == m for m in sizes)
    measured = {f"sparse L at m = {m}": value for m, value in zip(sizes, sparse, strict=True)}
    return Outcome(attained and max(sparse) <= sparse[0], measured)
