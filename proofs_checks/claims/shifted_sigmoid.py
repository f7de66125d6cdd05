"""The sigmoid of the authors' notebook, which is the one that `coding="paper"` uses."""

import numpy as np
import sympy as sp
from scipy.special import expit

from pgdefer import Problem
from pgdefer.testing import problems

from ..algebra import HALF, equal, logistic
from ..families import class_vectors, deferral_weights
from ..search import feasible_point, generators, largest_error
from ..verdicts import PROVED, TESTED, Claim, Outcome

claim = Claim(
    "shifted-sigmoid",
    "The notebook's e^t / (e^t + e^(1 - t)) is logistic(2t - 1), so it says 1 just when t > 1/2.",
    "t = D . votes is any real number.",
    recorded=PROVED,
)
t = sp.Symbol("t", real=True)
NOTEBOOK = sp.exp(t) / (sp.exp(t) + sp.exp(1 - t))


@claim.check(PROVED, {"intercept": 0}, {"intercept": 1})
def identity(intercept: int = -1) -> bool:
    """The two expressions are equal, rise with t, and cross 1/2 at t = 1/2."""
    ours = logistic(2 * t + intercept)
    return equal(NOTEBOOK, ours) and ours.subs(t, HALF) == HALF and ours.diff(t).is_positive


@claim.check(TESTED, {"sigmoid": logistic(t)})
def package_agrees(sigmoid: sp.Expr = NOTEBOOK) -> Outcome:
    """In the paper's coding, the package's probabilities are the notebook's."""
    formula = sp.lambdify(t, sigmoid)

    def error(problem: Problem, rng: np.random.Generator) -> float:
        x = feasible_point(problem, rng)
        deferrer = deferral_weights(problem, problem.unpack(x)[0])
        expected = formula(np.sum(deferrer * class_vectors(problem)[..., 1], axis=1))
        return np.abs(expit(problem.scores(x)) - expected).max()

    paper = problems(coding="paper", scale=None, intercept=None, offset=None)
    return largest_error(error, paper, generators)
