"""The rate of FISTA (Beck and Teboulle, 2009)."""

import math

import numpy as np
import sympy as sp

from pgdefer import Problem, bounds, simulate

from ..algebra import convexity, equal, follows, point, projected_step, projection, smoothness
from ..families import any_problems
from ..rates import audited, beside_closed_form, worst_case
from ..search import path
from ..verdicts import COMPUTED, PROVED, TESTED, Claim, Outcome

claim = Claim(
    "fista-rate",
    "FISTA has f(x_T) - f(z) <= 2 L R^2 / (T + 1)^2 for every T.",
    "f is convex and L-smooth on the whole space, the feasible set is closed and convex, the step "
    "is 1 / L, and there is no restart. x_0 and z are any feasible points, and R = |x_0 - z|.",
    recorded=PROVED,
)


@claim.check(PROVED, {"momentum": 2}, {"rate": lambda *given: bounds.fista(*given) * 7 / 8})
def lyapunov_certificate(momentum: int = 1, rate: bounds.Rate = bounds.fista) -> bool:
    """t_k^2 (f(x_k) - f(z)) + |v_k - z|^2 / 2 never rises, and t_k >= (k + 1) / 2.

    Here v_k = x_(k-1) + t_k (x_k - x_(k-1)) and t_k^2 = t_(k+1)^2 - t_(k+1), from t_0 = 0 and
    v_0 = x_0. The step starts at x_k + (v_k - x_k) / t_(k+1), which is FISTA's extrapolation.
    """
    t = 1 + sp.Symbol("excess", nonnegative=True)  # t_(k+1)
    now, z, v = point("k"), point("z"), sp.Symbol("v", real=True)
    ahead = point("ahead", now.x + momentum * (v - now.x) / t)
    then, cut = projected_step("next", ahead)
    before = (t**2 - t) * (now.f - z.f) + (v - z.x) ** 2 / 2
    after = t**2 * (then.f - z.f) + (now.x + t * (then.x - now.x) - z.x) ** 2 / 2
    never_rises = follows(
        before - after,
        (t**2, smoothness(then, ahead)),
        (t * (t - 1), convexity(now, ahead)),
        (t, convexity(z, ahead)),
        (t * (t - 1), projection(cut, then, now)),
        (t, projection(cut, then, z)),
    )
    grows_by_a_half = sp.expand((t - sp.Rational(1, 2)) ** 2 - (t**2 - t)).is_positive
    steps, lipschitz, radius = sp.symbols("T L R", positive=True)
    proved = lipschitz * radius**2 / 2 / ((steps + 1) / 2) ** 2
    return never_rises and grows_by_a_half and equal(proved, rate(steps, lipschitz, radius))


def _momenta(steps: int) -> list[float]:
    t = [1.0]
    while len(t) < steps:
        t.append((1 + math.sqrt(1 + 4 * t[-1] ** 2)) / 2)
    return [0.0] + [(t[k] - 1) / t[k + 1] for k in range(steps - 1)]


@claim.check(COMPUTED, {"rate": lambda *given: bounds.fista(*given) / 3})
def pepit(rate: bounds.Rate = bounds.fista) -> Outcome:
    """PEPit's worst case is under the bound, which is not tight."""
    return beside_closed_form(lambda steps: worst_case(_momenta(steps)), rate, tight=False)


@claim.check(TESTED, {"factor": 0.9})
def package_takes_those_steps(factor: float = 1.0) -> Outcome:
    """The package's first 8 iterates on a crowd are those of the proof."""
    panel = simulate.crowd(50, 4, n_classes=3, rng=0)
    problem = Problem(panel.votes, panel.labels)
    points = [problem.centre] * 2
    for momentum in _momenta(8):
        ahead = points[-1] + factor * momentum * (points[-1] - points[-2])
        points.append(problem.project(ahead - problem.gradient(ahead) / problem.smoothness))
    error = np.abs(np.subtract(path(problem, "fista", 8), points[1:])).max()
    return Outcome(error < 1e-12, {"largest error": error})


@claim.check(TESTED, {"step": 0.01})
def package_obeys(step: float = 1.0) -> Outcome:
    """The package's solver stays under the bound."""
    return audited(any_problems(), "fista", lambda _: bounds.fista, step)
