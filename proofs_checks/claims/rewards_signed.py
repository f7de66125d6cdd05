"""The poster: gradient steps reward good experts. In the signed coding they do, case by case."""

import numpy as np
import sympy as sp
from scipy.special import expit

from pgdefer import Problem
from pgdefer.testing import problems

from ..algebra import Expr, equal, log_loss, logistic
from ..families import design_matrix
from ..search import feasible_point, generators, largest_error
from ..verdicts import PROVED, TESTED, Claim, Outcome

claim = Claim(
    "rewards-signed",
    "In the signed coding, a case pulls up the weight of each right vote and down each wrong one.",
    "There are two classes, votes are 0 or 1, and there is no `evidence` table. The pull is minus "
    "the derivative of that case's log-loss, before costs, ridge and projection.",
    recorded=PROVED,
)
weight, others = sp.symbols("D others", real=True)  # others: the rest of the score
scale = sp.Symbol("scale", positive=True)


def pull(u: Expr, label: int) -> Expr:
    return -log_loss(scale * weight * u + others, label).diff(weight)


@claim.check(PROVED, {"sign": -1})
def gradient_formula(sign: int = 1) -> bool:
    """In either coding, the derivative of a case's loss in D_j is scale (p - y) u_j."""
    u = sp.Symbol("u", real=True)
    p = logistic(scale * weight * u + others)
    return all(equal(-pull(u, y), sign * scale * (p - y) * u) for y in (0, 1))


@claim.check(PROVED, {"no": 0}, {"no": 1})
def signs(no: int = -1) -> bool:
    """The pull is positive for both kinds of right vote, and negative for both kinds of wrong."""
    right, wrong = [pull(1, 1), pull(no, 0)], [pull(1, 0), pull(no, 1)]
    return all(each.is_positive for each in right) and all(each.is_negative for each in wrong)


@claim.check(TESTED, {"sign": -1})
def package_agrees(sign: int = 1) -> Outcome:
    """The package's gradient is that formula, averaged over the cases."""

    def error(problem: Problem, rng: np.random.Generator) -> float:
        x = feasible_point(problem, rng)
        residuals = problem.sample_weight * (expit(problem.scores(x)) - problem.labels)
        return np.abs(problem.gradient(x) - sign * residuals @ design_matrix(problem)).max()

    return largest_error(error, problems(costs=None, ridge=0.0), generators)
