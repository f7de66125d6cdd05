"""A variant in which the poster's claim about l and m holds for the global optimum."""

import warnings

import numpy as np
import sympy as sp
from hypothesis import strategies as st

from pgdefer import ConvergenceWarning, Problem, Result, simulate
from pgdefer.joint import ConvexJoint, solve_convex_joint

from ..algebra import Expr, follows
from ..families import any_problems
from ..rates import steps_beside_bounds
from ..search import generators, share, worst_ratio
from ..verdicts import PROVED, TESTED, Claim, Outcome, effort
from .certificate import proved_gap, ridges

claim = Claim(
    "joint-convex-rate",
    "With w times the classifier's logit added to the score, pgd-rate holds jointly, for "
    "L = (1 + alpha w^2) l + alpha L_f.",
    "This is our variant, not the paper's model. The classifier is logistic, so every score is "
    "linear in the parameters. l bounds its loss's curvature, and L_f the deferrer's.",
    recorded=PROVED,
)


def _constant(alpha: Expr, w: Expr, ell: Expr, own: Expr) -> Expr:
    return (1 + alpha * w**2) * ell + alpha * own


@claim.check(PROVED, {"coupling": 0})
def the_constant(coupling: int = 1) -> bool:
    """The curvature along a direction with parts of length a and b is at most L (a^2 + b^2).

    By the triangle inequality it is at most l a^2 + alpha (w sqrt(l) a + sqrt(L_f) b)^2.
    """
    alpha, w, ell, own, a, b = sp.symbols("alpha w l L_f a b", positive=True)
    curvature = ell * a**2 + alpha * (w * sp.sqrt(ell) * a + sp.sqrt(own) * b) ** 2
    return follows(
        _constant(alpha, coupling * w, ell, own) * (a**2 + b**2) - curvature,
        squares=[(ell, b), (alpha, w * sp.sqrt(ell) * b - sp.sqrt(own) * a)],
    )


@claim.check(TESTED, {"factor": 0.3})
def package_constant(factor: float = 1.0) -> Outcome:
    """The package's L is that formula, and covers the change in its gradient."""

    def ratio(problem: Problem, alpha: float, w: float, rng: np.random.Generator) -> float:
        features = rng.standard_normal((problem.n_cases, 2))
        joint, rows = (
            ConvexJoint(problem, features, alpha, w, 0.1),
            np.c_[features, np.ones(len(features))],
        )
        largest = np.linalg.eigvalsh(rows.T * problem.sample_weight @ rows)[-1]
        ell = largest / (4 if problem.n_classes == 2 else 2) + 0.1
        origin, change = np.zeros(joint.n_parameters), rng.standard_normal(joint.n_parameters)
        for _ in range(6):  # power iteration
            move = 0.01 * change / np.linalg.norm(change)
            change = joint.gradient(move) - joint.gradient(origin)
        proved = _constant(alpha, w, ell, problem.smoothness)
        if not np.isclose(joint.smoothness, proved, rtol=1e-9):
            return np.inf
        return share(float(np.linalg.norm(change)), 0.01 * factor * joint.smoothness)

    sizes = st.sampled_from([0.1, 1.0, 4.0])
    return worst_ratio(ratio, any_problems(), sizes, sizes, generators, examples=100)


@claim.check(TESTED, {"factor": 0.3})
def package_gap_is_enough(factor: float = 1.0) -> Outcome:
    """The gap of the whole is that of `certificate`, and covers the excess near x* and far away."""

    def ratio(
        problem: Problem, alpha: float, ridge: float, reach: float, rng: np.random.Generator
    ) -> float:
        joint = ConvexJoint(problem, rng.standard_normal((problem.n_cases, 2)), alpha, ridge=ridge)
        best = _best(joint)
        at = joint.at(joint.project(best.x + reach * rng.standard_normal(best.x.size)))
        each = np.full(at.x.size, ridge)
        each[: problem.n_parameters] = alpha * ridges(problem)
        if not np.isclose(joint.gap(at.x), proved_gap(joint, at.x, each), rtol=1e-9):
            return np.inf
        return share(at.value - best.objective, factor * joint.gap(at.x), at.value)

    sizes = st.sampled_from([0.01, 1.0, 10.0])
    return worst_ratio(
        ratio, any_problems(), st.sampled_from([0.3, 3.0]), sizes, sizes, generators, examples=100
    )


def _best(joint: ConvexJoint) -> Result:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # any feasible point is a fair rival
        return solve_convex_joint(joint, tol=1e-8)


def _crowd(m: int, spread: float) -> ConvexJoint:
    panel, rng = simulate.crowd(200, m, rng=0), np.random.default_rng(1)
    features = spread * (rng.standard_normal((200, 2)) + panel.labels[:, None] - 0.5)
    return ConvexJoint(Problem(panel.votes, panel.labels, coding="paper"), features)


@claim.check(TESTED, {"step": 0.01})
def steps_against_l(step: float = 1.0) -> Outcome:
    """With 8 experts and ever wider features, the steps to come within 0.001 obey the bounds."""
    joints = [_crowd(8, spread) for spread in effort([2, 3, 4, 6, 8, 12, 16, 24, 32], [1, 2])]
    return steps_beside_bounds("l", [(j.classifier_smoothness, j, _best(j)) for j in joints], step)


@claim.check(TESTED, {"step": 0.01})
def steps_against_m(step: float = 1.0) -> Outcome:
    """So they do with l fixed and ever more experts."""
    joints = {m: _crowd(m, 1) for m in effort([4, 8, 16, 32, 64, 128], [2, 4])}
    return steps_beside_bounds("m", [(m, j, _best(j)) for m, j in joints.items()], step)
