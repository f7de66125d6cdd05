"""The tighter certificate, from some cases' Hessian."""

import numpy as np
import sympy as sp

from pgdefer import Problem, simulate
from pgdefer.solvers import auto, solve_quietly
from pgdefer.solvers.driver import follow
from pgdefer.testing import feasible_sets

from ..algebra import Expr, equal, follows, given
from ..families import any_problems
from ..search import generators, optimum, share, worst_ratio
from ..verdicts import PROVED, TESTED, Claim, Outcome, effort

claim = Claim(
    "curvature-gap",
    "For any step d and every e, f(x + e) >= f(x) - (1 + rho) d' H d / 2 + (g + H d) . e + "
    "sum(ridge e^2) / 2.",
    "H is the part of the log-loss's Hessian at x that comes from any subset of the cases. In none "
    "of those cases does d move one class's lead on another by more than rho, and rho <= 1.",
    recorded=PROVED,
)


@claim.check(PROVED, {"centred": 0}, decisive=False)
def the_moved_probabilities(centred: int = 1) -> bool:
    """p (1 + z), with z = u - p . u, sums to 1 and adds H u to the gradient; p . z^2 is u' H u.

    Here u is the case's move in scores, and H = diag(p) - p p'. It is checked for four classes,
    and uses only that p sums to 1.
    """
    free, u = sp.symbols("p1:4"), sp.Matrix(sp.symbols("u0:4"))
    p = sp.Matrix([1 - sum(free), *free])
    z, hessian = u - centred * p.dot(u) * sp.ones(4, 1), sp.diag(*p) - p * p.T
    change = p.multiply_elementwise(z)
    return (
        equal(sum(change), 0)
        and all(equal(entry, 0) for entry in change - hessian * u)
        and equal(change.dot(z), u.dot(hessian * u))
    )


@claim.check(PROVED, {"allowance": 0})
def the_bound(allowance: Expr = 1) -> bool:
    """Moving p costs KL <= (1 + rho) p . z^2 / 2, and Jensen's inequality gives the rest.

    The log lies under its cubic Taylor polynomial, as their difference falls until z = 0 and then
    rises. A case outside the subset keeps p, which is plain convexity.
    """
    z, rho = sp.Symbol("z", real=True), sp.Symbol("rho", nonnegative=True)
    cubic = z - z**2 / 2 + z**3 / 3
    under_cubic = equal(sp.diff(cubic - sp.log(1 + z), z), z**3 / (1 + z))
    each_class = follows(
        (1 + allowance * rho) * z**2 / 2 - ((1 + z) * cubic - z),
        (z**2 / 6, given("z is at least -rho", rho + z)),
        (z**2 / 3, given("|z| is at most rho", rho**2 - z**2)),
        (z**2 * rho / 3, given("rho is at most 1", 1 - rho)),
    )
    rise, tangent, push, entropy, square = sp.symbols("rise g_e e_H_d KL d_H_d", real=True)
    each_case = follows(
        rise - (tangent + push - (1 + rho) * square / 2),
        (1, given("Jensen's inequality for logsumexp", rise - (tangent + push - entropy))),
        (1, given("the classes' terms, summed with weights p", (1 + rho) * square / 2 - entropy)),
    )
    return under_cubic and each_class and each_case


@claim.check(TESTED, {"factor": 0.03})
def package_gap_is_enough(factor: float = 1.0) -> Outcome:
    """Beside the optimum, wherever the curvature lowers the package's gap, it covers f - f*."""

    def ratio(problem: Problem, rng: np.random.Generator) -> float:
        best, ratios = optimum(problem), [0.0]
        for distance in np.geomspace(1e-4, 0.1, 7):
            at = problem.at(problem.project(best.x + distance * rng.normal(size=best.x.size)))
            if (gap := problem.gap(at.x)) < at.gap:
                ratios.append(share(at.value - best.objective, factor * gap, at.value))
        return max(ratios)

    some = any_problems(max_cases=30) | any_problems(max_cases=30, feasible=feasible_sets)
    return worst_ratio(ratio, some, generators)


@claim.check(TESTED, {"tol": 1e-10}, decisive=False)
def it_saves_steps(tol: float = 1e-6) -> Outcome:
    """The tuned solver's steps to arrive and to certify, on crowds of 2,000 cases by 20 experts."""
    counts = []
    for seed in range(effort(20, 2)):
        panel = simulate.crowd(2000, 20, n_classes=2 + seed % 2, rng=seed)
        problem = Problem(panel.votes, panel.labels)
        steps = auto.iterates(problem, 0 * problem.lower, tol)
        plain = follow(steps, tol, 1000, record=True).history
        assert plain is not None
        arrival = int(np.argmax(plain.objective <= optimum(problem).objective + tol))
        counts.append((arrival, solve_quietly(problem, tol=tol).n_iter, plain.gap.size - 1))
    arrive, curved, tangent = np.mean(counts, axis=0)
    measured = {"to arrive": arrive, "by curvature": curved, "by the tangent": tangent}
    return Outcome(curved < 0.8 * tangent, measured)
