"""The poster: an l-smooth classifier loss gives convergence in time polynomial in m."""

from itertools import islice

import numpy as np
import sympy as sp
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from pgdefer import Problem, bounds, simulate
from pgdefer.joint import JointObjective, fit_joint
from pgdefer.solvers import pgd
from pgdefer.testing import problems

from ..algebra import HALF, Expr, equal, follows, given, logistic
from ..search import generators, largest_error, worst_ratio
from ..verdicts import PROVED, TESTED, Claim, Outcome
from .long_steps import shorter_steps_descend

claim = Claim(
    "joint-stationarity",
    "On the joint objective J, one of the first T steps has |L move|^2 <= 2 L (J_0 - J_T) / T, "
    "with L = l + alpha (m + 1 + 2 l).",
    "The paper's coding, a fixed gate, no ridge, step 1 / L, and a logistic classifier with "
    "l = max |features|^2 / 4, its intercept included. This is stationarity, not optimality.",
    recorded=PROVED,
)


@claim.check(PROVED, {"limit": 3})
def descent(limit: int = 2) -> bool:
    """Without convexity, each step still lowers J by L |move|^2 / 2. Sum this over T steps."""
    return bool(shorter_steps_descend(limit))


@claim.check(PROVED, {"less": 1}, {"bend": sp.Rational(1, 12)})
def the_constant(less: int = 0, bend: Expr = HALF**3) -> bool:
    """|F''| <= 1/8, and the deferrer's loss has curvature at most m + 1 + 2 l in size.

    With rho = |features|, along a unit direction the score has s'^2 <= 4 (m + rho^2 / 16) and
    |s''| <= 2 (rho / 4 + rho^2 max |F''|). The curvature is at most s'^2 / 4 + |s''|.
    """
    logit, p = sp.symbols("logit p", real=True)
    second = p * (1 - p) * (1 - 2 * p)
    is_second = equal(logistic(logit).diff(logit, 2), second.subs(p, logistic(logit)))
    is_small = follows(
        bend**2 - second**2,
        ((1 - 2 * p) ** 4 / 4, given("p lies in [0, 1]", p * (1 - p))),
        squares=[(HALF**4, (1 - 2 * p) ** 2 - HALF)],
    )
    m, rho, alpha = sp.symbols("m rho alpha", positive=True)
    curvature = m + rho**2 / 16 + 2 * (rho / 4 + rho**2 * bend)
    spare = (bounds.joint_smoothness(rho**2 / 4, m - less, alpha) - rho**2 / 4) / alpha - curvature
    adds_up = follows(spare, squares=[(HALF**3, rho - 2), (HALF**4, rho), (HALF, 1)])
    return is_second and is_small and adds_up


@claim.check(TESTED, {"factor": 0.3})
def package_obeys(factor: float = 1.0) -> Outcome:
    """The package's projected gradient on its joint objective obeys the rate for T up to 15."""

    def ratio(problem: Problem, alpha: float, spread: float, rng: np.random.Generator) -> float:
        n = problem.n_cases
        features = spread * rng.standard_normal((n, 2))
        joint = JointObjective(problem.replace(classifier=np.full(n, 0.5)), features, alpha=alpha)
        ell = (1 + (features**2).sum(axis=1).max()) / 4
        lipschitz = bounds.joint_smoothness(ell, joint.problem.shape[1], alpha)
        start = joint.project(rng.standard_normal(joint.n_parameters))
        run = list(islice(pgd.iterates(joint, start, 1 / lipschitz), 16))
        moves = (np.diff([at.x for at in run], axis=0) ** 2).sum(axis=1)
        falls = run[0].value - np.array([at.value for at in run[1:]]) + 1e-12
        bound = factor * 2 * lipschitz * falls / np.arange(1, 16)
        return (lipschitz**2 * np.minimum.accumulate(moves) / bound).max() if falls.min() > 0 else 2

    paper = problems(coding="paper", scale=None, intercept=None, ridge=0.0, prior=0.0, costs=None)
    sizes = st.sampled_from([0.1, 1.0, 4.0])
    return worst_ratio(ratio, paper, sizes, sizes, generators, examples=150)


@claim.check(PROVED, {"fall": 0.5}, decisive=False)
def in_the_reported_measure(fall: float = 1.0) -> bool:
    """`bounds.stationarity` is that rate for |x - project(x - g)|, a move at step 1.

    A longer step moves each coordinate at least as far, and at most in proportion.
    """
    steps, rate = sp.Symbol("T", positive=True), bounds.stationarity(sp.Rational(fall))
    return all(
        equal(
            sp.nsimplify(rate(steps, lipschitz, 0) ** 2),
            max(lipschitz, 1) ** 2 * 2 / (lipschitz * steps),
        )
        for lipschitz in (HALF**3, sp.Integer(1), sp.Integer(8))
    )


@claim.check(TESTED, {"factor": 0.9})
def package_reports_it(factor: float = 1.0) -> Outcome:
    """The stationarity that `fit_joint` reports is |x - project(x - g)|, by finite differences."""
    panel = simulate.crowd(40, 3, rng=0)
    problem = Problem(panel.votes, panel.labels, np.full(40, 0.5), "paper")

    def error(rng: np.random.Generator) -> float:
        features = rng.standard_normal((40, 2))
        joint = JointObjective(problem, features)
        found = fit_joint(problem, features, classifier_ridge=0.0, max_iter=0)
        x = np.zeros(joint.n_parameters)  # where it starts
        move = x - joint.project(x - approx_fprime(x, joint.value))
        return abs(factor * found.stationarity - float(np.linalg.norm(move)))

    return largest_error(error, generators, limit=1e-6, examples=5)
