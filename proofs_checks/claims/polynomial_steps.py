"""The poster: convergence in time polynomial in the number of experts. Here, classifier fixed."""

import numpy as np
import sympy as sp

from pgdefer import Problem, bounds, simulate
from pgdefer.solvers import pgd

from ..algebra import HALF, Expr, equal, follows, given, log_loss
from ..families import unanimous
from ..rates import steps_needed
from ..search import optimum
from ..verdicts import PROVED, TESTED, Claim, Outcome, effort

claim = Claim(
    "polynomial-steps",
    "For a fixed classifier, k m^2 / (16 eps) steps bring projected gradient within eps, and the "
    "exponent 2 is attained.",
    "The paper's coding on the box, a linear deferrer with a fixed gate of k regions, no ridge, "
    "the step 1 / L and a start at the box's centre. The count is rounded up, and a step costs "
    "O(nkm). The problems that attain the exponent have costs.",
    recorded=PROVED,
)


@claim.check(PROVED, {"constant": 17})
def step_count(constant: int = 16) -> bool:
    """With L <= m and R^2 <= km / 4, the rate reaches eps at that step."""
    k, m, eps, w = sp.symbols("k m eps w", positive=True)
    near_centre = follows(HALF**2 - (w - HALF) ** 2, (w, given("a weight is at most 1", 1 - w)))
    reached = bounds.pgd(k * m**2 / (constant * eps), m, HALF * sp.sqrt(k * m))
    return near_centre and equal(reached, eps)


@claim.check(PROVED, {"speed": sp.Rational(1, 2)}, decisive=False)
def the_exponent_is_exact(speed: Expr = 1) -> bool:
    """m unanimous experts who cost 4 eps / m each need (1 - f* / eps) m^2 / (16 eps) steps.

    A step lowers a weight by at most its cost over L = m, and f is at least the cost of the
    weights. A total weight of (1 + log m) / 2 has the loss log(1 + 1 / m), so f* tends to 0.
    """
    m, eps, t = sp.symbols("m eps t", positive=True)
    f, least, total, score = sp.symbols("f f_least total score", real=True)
    cost = 4 * eps / m
    only_lifts = log_loss(score, 1).diff(score).is_negative
    still_short = follows(
        f - least - eps,
        (1, given("the log-loss is positive", f - cost * total)),
        (cost, given("the weights began at 1/2", total - m * (HALF - t * speed * cost / m))),
        (cost**2, given("t is under that count", (1 - least / eps) * m**2 / (16 * eps) - t)),
    )
    enough = (1 + sp.log(m)) / 2
    vanishes = sp.limit(log_loss(2 * enough - 1, 1) + cost * enough, m, sp.oo) == 0
    return only_lifts and still_short and vanishes


def _steps_needed(problem: Problem, eps: float, step: float) -> int:
    best, m = optimum(problem), problem.shape[1]
    run = pgd.iterates(problem, problem.centre, step / problem.smoothness)
    return steps_needed(run, best.objective - best.gap + eps, m**2 / (16 * eps))


def _growth(sizes: list[int], steps: list[float], eps: float) -> dict:
    exponent = np.polyfit(np.log(sizes), np.log(steps), 1)[0]
    bound = [m**2 / (16 * eps) for m in sizes]
    measured = {"exponent": exponent, "worst ratio": (steps / np.ceil(bound)).max(), "eps": eps}
    half = len(sizes) // 2
    upper = np.polyfit(np.log(sizes[half:]), np.log(steps[half:]), 1)[0]
    measured["exponent in the upper half"] = upper
    return measured | {"largest m": sizes[-1], "m": sizes, "steps": steps, "bound": bound}


@claim.check(TESTED, {"step": 1e-3})
def exponent_on_crowds(step: float = 1.0) -> Outcome:
    """On simulated crowds of 400 cases, steps stay under the bound, whose exponent is 2."""
    sizes, eps, steps = [2**power for power in range(1, effort(11, 4))], 1e-3, []
    for m in sizes:
        crowds = [simulate.crowd(400, m, rng=seed) for seed in range(effort(3, 1))]
        panels = [Problem(each.votes, each.labels, coding="paper") for each in crowds]
        steps.append(np.mean([_steps_needed(p, eps, step) for p in panels]))
    measured = _growth(sizes, list(map(float, steps)), eps)
    return Outcome(measured["worst ratio"] <= 1, measured)


@claim.check(TESTED, {"step": 4.0}, {"step": 0.4}, decisive=False)
def exponent_on_unanimous(step: float = 1.0) -> Outcome:
    """On those unanimous panels, the package's steps lie between that count and the bound."""
    sizes, eps = effort([32, 64, 128, 256], [24, 32, 40, 48]), effort(0.03, 0.1)
    panels = [unanimous(m, 4 * eps / m) for m in sizes]
    steps = [_steps_needed(panel, eps, step) for panel in panels]
    measured = _growth(sizes, list(steps), eps)
    least = np.array([1 - optimum(panel).objective / eps for panel in panels]) * measured["bound"]
    return Outcome((least <= steps).all() and measured["worst ratio"] <= 1, measured)
