"""The rate of projected gradient, with the best possible constant."""

import sympy as sp

from pgdefer import Problem, audit, bounds, simulate

from ..algebra import (
    HALF,
    At,
    Expr,
    convexity,
    follows,
    point,
    projected_step,
    projection,
    smooth_convexity,
    smoothness,
)
from ..families import any_problems, ramp
from ..rates import audited, beside_closed_form, steps_beside_bounds, worst_case
from ..search import optimum, path
from ..verdicts import COMPUTED, PROVED, TESTED, Claim, Outcome, effort

claim = Claim(
    "pgd-rate",
    "Projected gradient has f(x_T) - f(z) <= L R^2 / (4T) for every T, and 4 cannot be raised.",
    "f is convex and L-smooth on the whole space, the feasible set is closed and convex, and the "
    "step is 1 / L. x_0 and z are any feasible points, and R = |x_0 - z|.",
    recorded=PROVED,
)
t = sp.Symbol("t", integer=True, nonnegative=True)
now, z = point("t"), point("z")
cut = sp.Symbol("cut_t", real=True)  # by the projection that gave x_t; 0 at the start
then, next_cut = projected_step("next", now)


@claim.check(PROVED, {"constant": 3}, decisive=False)
def textbook_certificate(constant: int = 2) -> bool:
    """2t (f(x_t) - f(z)) + |x_t - z|^2 never rises, which gives the textbook L R^2 / (2T)."""

    def energy(steps: Expr, at: At) -> Expr:
        return constant * steps * (at.f - z.f) + (at.x - z.x) ** 2

    return follows(
        energy(t, now) - energy(t + 1, then),
        (2, convexity(z, now)),
        (2 * t + 2, smoothness(then, now)),
        (2, projection(next_cut, then, z)),
        (2 * t, projection(next_cut, then, now)),
        squares=[(t, then.x - now.x)],
    )


@claim.check(PROVED, {"constant": 5}, {"sign": -1})
def lyapunov_certificate(constant: int = 4, sign: int = 1) -> bool:
    """An energy starts at R^2 / 2, never rises, and is at least 2t (f(x_t) - f(z)), for every t."""

    def energy(steps: Expr, at: At, cut: Expr) -> Expr:
        residual = sign * steps**2 * (at.g + cut) ** 2
        return steps * (at.f - z.f) + residual / 2 + (at.x - z.x) ** 2 / 2

    starts = energy(0, now, cut) == (now.x - z.x) ** 2 / 2
    never_rises = follows(
        energy(t, now, cut) - energy(t + 1, then, next_cut),
        (1, convexity(z, now)),
        ((t + 1) ** 2, smooth_convexity(now, then)),
        (t * (t + 1), smooth_convexity(then, now)),
        (1, projection(next_cut, then, z)),
        (t * (t + 1), projection(next_cut, then, now)),
        (t**2, projection(cut, now, then)),
        squares=[(t * (t + 1) / 2, then.g - now.g), (t**2 / 2, next_cut - cut)],
    )
    dominates = follows(
        energy(t, now, cut) - constant * t * (now.f - z.f) / 2,
        (t, convexity(z, now)),
        (t, projection(cut, now, z)),
        squares=[(HALF, t * (now.g + cut) - (now.x - z.x))],
    )
    return starts and never_rises and dominates


def _too_fast(steps: int, smoothness: float, radius: float) -> float:
    return 0.99 * bounds.pgd(steps, smoothness, radius)


@claim.check(PROVED, {"rate": lambda *given: 2 * bounds.pgd(*given)}, decisive=False)
def a_ramp_attains_it(rate: bounds.Rate = bounds.pgd) -> bool:
    """For every T, the linear f(x) = L R x / (2T) on [0, R] meets `bounds.pgd` with equality."""
    steps, lipschitz, radius = sp.symbols("T L R", positive=True)
    slope = lipschitz * radius / (2 * steps)
    last = radius - steps * slope / lipschitz
    return bool(last.is_positive) and slope * last == rate(steps, lipschitz, radius)


@claim.check(COMPUTED, {"rate": _too_fast})
def pepit(rate: bounds.Rate = bounds.pgd) -> Outcome:
    """PEPit's worst case equals the bound."""
    return beside_closed_form(lambda steps: worst_case([0.0] * steps), rate, tight=True)


@claim.check(TESTED, {"step": 0.01})
def package_obeys(step: float = 1.0) -> Outcome:
    """The package's solver stays under the bound."""
    return audited(any_problems(), "pgd", lambda _: bounds.pgd, step)


@claim.check(TESTED, {"rate": _too_fast}, decisive=False)
def package_attains_it(rate: bounds.Rate = bounds.pgd) -> Outcome:
    """On a Problem that is a ramp, the package's solver meets the bound at T = 1, 10 and 100."""
    ratios = []
    for steps in (1, 10, 100):
        problem = ramp(4, cost=1 / steps)
        ratios.append(audit(problem, path(problem, "pgd", steps), rate).worst_ratio)
    return Outcome(1 - 1e-8 <= min(ratios) <= max(ratios) <= 1, {"least ratio": min(ratios)})


@claim.check(TESTED, {"step": 0.01}, decisive=False)
def steps_against_smoothness(step: float = 1.0) -> Outcome:
    """On crowds of ever more experts, the steps to come within 0.001 are under each bound's."""
    crowds = [simulate.crowd(400, 2**power, rng=0) for power in range(2, effort(11, 4))]
    panels = [Problem(each.votes, each.labels, coding="paper") for each in crowds]
    return steps_beside_bounds(
        "L", [(panel.smoothness, panel, optimum(panel)) for panel in panels], step
    )
