"""Convexity and the constant L for any number of classes, so that every rate carries over."""

import numpy as np
import sympy as sp
from scipy.special import softmax

from pgdefer import Problem

from ..algebra import HALF, Expr, equal, follows, given
from ..families import any_problems, class_design, two_contenders
from ..search import feasible_point, generators, largest_error, share, worst_ratio
from ..verdicts import PROVED, TESTED, Claim, Outcome

claim = Claim(
    "many-classes",
    "For any number C of classes f is convex, and L <= (scale^2 r + min(C - 1, 2)) / 4 + max "
    "ridge, which does not grow with C and cannot be lowered.",
    "Every member's vector lies in [0, 1]^C, a case has at most r of them, and b_0 = 0. A sum over "
    "the classes is written as a mean under the case's probabilities p, so C is never fixed.",
    recorded=PROVED,
)
a = sp.Symbol("a", real=True)  # a class's score rises at this rate along a line
first, second = sp.symbols("mean_a mean_a2", real=True)
VARIANCE = second - first**2


def _mean(polynomial: Expr) -> Expr:
    """The mean under p of a polynomial in a, of degree at most 2."""
    terms = sp.Poly(polynomial, a).terms()
    return sum(coefficient * (1, first, second)[power] for (power,), coefficient in terms)


@claim.check(PROVED, {"sign": -1})
def curvature_is_a_variance(sign: int = 1) -> bool:
    """Along any line, logsumexp has the curvature mean((a - mean a)^2), which is not negative.

    Each term of Z = sum exp(score) gains a factor a when differentiated, so Z' / Z and Z'' / Z are
    the means of a and a^2. The rest of the loss is linear.
    """
    t, score = sp.symbols("t score", real=True)
    term, total = sp.exp(score + a * t), sp.Function("Z")(t)
    termwise = all(equal(term.diff(t, order), a**order * term) for order in (1, 2))
    moments = [(total.diff(t, 2), second * total), (total.diff(t), first * total)]
    curvature = sp.log(total).diff(t, 2).subs(moments)
    return (
        termwise and equal(curvature, VARIANCE) and equal(curvature, sign * _mean((a - first) ** 2))
    )


@claim.check(PROVED, {"bound": sp.Rational(1, 5)})
def at_most_a_quarter_of_the_range(bound: Expr = HALF**2) -> bool:
    """That variance is at most (max a - min a)^2 / 4, and so at most sum((a - c)^2) / 2 for any c.

    The second form, at the plain mean c, is the (I - 11' / C) / 2 in the package's own L.
    """
    low, high, centre = sp.symbols("low high c", real=True)
    return follows(
        bound * (high - low) ** 2 - VARIANCE,
        (1, given("every a lies in [low, high]", _mean((high - a) * (a - low)))),
        squares=[(1, first - (low + high) / 2)],
    ) and follows(
        ((high - centre) ** 2 + (low - centre) ** 2) / 2 - bound * (high - low) ** 2,
        squares=[(1, centre - (low + high) / 2)],
    )


@claim.check(PROVED, {"factor": HALF})
def rows_differ_little(factor: Expr = 1) -> bool:
    """(phi (u_c - u_d))^2 <= phi, so two classes' rows of A have |A_c - A_d|^2 <= scale^2 r + 2.

    The 2 is for their intercepts, of which two classes have only one. By Cauchy-Schwarz, that
    bounds (max a - min a)^2 along a unit direction.
    """
    phi, u, v = sp.symbols("phi u_c u_d", nonnegative=True)
    return follows(
        factor * phi - (phi * (u - v)) ** 2,
        (phi, given("a membership is at most 1", 1 - phi)),
        (phi**2, given("u_c and u_d lie in [0, 1]", 1 - (u - v) ** 2)),
    )


@claim.check(PROVED, {"intercepts": 1}, decisive=False)
def two_contenders_attain_it(intercepts: int = 2) -> bool:
    """For every m and C > 2: m experts say 1, classes 1 and 2 are level, and the rest fade."""
    m, scale, others = sp.symbols("m scale others", positive=True)
    t, length = sp.Symbol("t", real=True), sp.sqrt(scale**2 * m + 2)
    # The unit direction raises each weight by scale, b_1 by 1 and b_2 by -1, over its length.
    total = sp.exp(t * (scale**2 * m + 1) / length) + sp.exp(-t / length) + others
    curvature = sp.log(total).diff(t, 2).subs({t: 0, others: 0})
    return equal(curvature, (scale**2 * m + intercepts) / 4)


@claim.check(TESTED, {"sign": -1})
def package_hessian(sign: int = 1) -> Outcome:
    """The package's Hessian is that variance: the sum of q A' (diag(p) - p p') A."""

    def error(problem: Problem, rng: np.random.Generator) -> float:
        x, rows = feasible_point(problem, rng), class_design(problem)
        x[np.prod(problem.shape) :] /= 20  # so that no class has faded
        scores = problem.scores(x)
        p = softmax(scores if scores.ndim == 2 else np.c_[0 * scores, scores], axis=1)
        centred = rows - sign * np.einsum("ic,icd->id", p, rows)[:, None]
        expected = np.einsum("i,ic,icd,ice->de", problem.sample_weight, p, centred, centred)
        return np.abs(problem.hessian(x) - expected).max()

    return largest_error(error, any_problems(ridge=0.0), generators)


def _closed_form(problem: Problem) -> float:
    intercepts = problem.learns_intercept * min(problem.n_classes - 1, 2)
    return (problem.scale**2 * problem.most_votes + intercepts) / 4 + problem.ridge.max()


@claim.check(TESTED, {"factor": 0.99}, {"factor": 1.01})
def package_takes_the_smaller(factor: float = 1.0) -> Outcome:
    """`smoothness_bound` is the closed form, and `smoothness` the lesser bound, rounded up."""

    def ratio(problem: Problem) -> float:
        rows = class_design(problem)
        rows -= rows.mean(axis=1, keepdims=True)
        gram = np.einsum("i,icd,ice->de", problem.sample_weight, rows, rows)
        closed = _closed_form(problem)
        proved = min(np.linalg.eigvalsh(gram)[-1] / 2 + problem.ridge.max(), closed)
        reported = factor * problem.smoothness
        if not np.isclose(problem.smoothness_bound, closed, rtol=1e-12):
            return np.inf
        return max(share(proved, reported, proved), share(reported, 1.002 * proved))

    return worst_ratio(ratio, any_problems())


@claim.check(TESTED, {"level": 0.0}, decisive=False)
def package_attains_it(level: float = 1.0) -> Outcome:
    """On that family, with 3 to 100 classes, the curvature at an optimum is the closed form."""
    ratios = []
    for m, n_classes in (1, 3), (8, 5), (30, 100):
        problem = two_contenders(m, n_classes)
        x = problem.lower.copy()
        x[m : m + 2] = level * problem.upper[-1]
        largest = np.linalg.eigvalsh(problem.hessian(x))[-1]
        ratios.append(largest / _closed_form(problem) if problem.gap(x) < 1e-6 else 0)
    return Outcome(
        1 - 1e-8 <= min(ratios) <= max(ratios) <= 1 + 1e-12, {"least ratio": min(ratios)}
    )
