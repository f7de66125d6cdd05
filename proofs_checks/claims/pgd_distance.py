"""With a ridge, projected gradient converges linearly."""

import sympy as sp
from hypothesis import strategies as st

from pgdefer import Problem, bounds

from ..algebra import follows, given
from ..families import any_problems
from ..rates import audited, beside_closed_form, worst_case
from ..verdicts import COMPUTED, PROVED, TESTED, Claim, Outcome

claim = Claim(
    "pgd-distance",
    "With strong convexity mu, projected gradient has |x_T - x*|^2 <= (1 - mu / L)^(2T) R^2.",
    "f is L-smooth, the feasible set is closed and convex, the step is 1 / L, and R = |x_0 - x*|. "
    "For a `Problem`, mu is the least ridge if b is fixed, and 0 if it is learnt.",
    recorded=PROVED,
)


@claim.check(PROVED, {"claimed": 2})
def contraction(claimed: int = 1) -> bool:
    """One gradient step shrinks the squared distance between two points by (1 - mu / L)^2."""
    mu = sp.Symbol("mu", positive=True)
    dx, dg = sp.symbols("dx dg", real=True)  # the differences of the points and of their gradients
    coercivity = given("the curvature lies in [mu, 1]", (dg - mu * dx) * (dx - dg))
    steps, lipschitz = sp.symbols("T L", positive=True)
    rate = bounds.pgd_distance(claimed * mu * lipschitz)
    compounds = rate(steps, lipschitz, dx) == (1 - mu) ** (2 * steps) * dx**2
    return compounds and follows(
        (1 - mu) ** 2 * dx**2 - (dx - dg) ** 2, (2, coercivity), squares=[(1, dg - mu * dx)]
    )


@claim.check(COMPUTED, {"claimed_mu": 0.11})
def pepit(claimed_mu: float = 0.1) -> Outcome:
    """At mu / L = 0.1, PEPit's worst case equals the bound."""
    rate = bounds.pgd_distance(claimed_mu)
    return beside_closed_form(lambda steps: worst_case([0.0] * steps, mu=0.1), rate, tight=True)


@claim.check(TESTED, {"step": 0.1})
def package_obeys(step: float = 1.0) -> Outcome:
    """The package's solver stays under the bound."""
    ridged = st.sampled_from([0.01, 0.1, 1.0, 10.0]).flatmap(
        lambda ridge: any_problems(ridge=ridge, intercept=False)
    )

    def rate(problem: Problem) -> bounds.Rate:
        return bounds.pgd_distance(problem.strong_convexity)

    return audited(ridged, "pgd", rate, step, measure="distance")
