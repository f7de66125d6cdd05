"""The poster: convergence in time polynomial in the number of experts. Here, classifier fixed."""

import numpy as np
import sympy as sp

from pgdefer import Problem, bounds, simulate
from pgdefer.solvers import solve_quietly

from ..algebra import equal, follows, given
from ..families import ramp
from ..verdicts import PROVED, TESTED, Claim, Outcome, effort

claim = Claim(
    "polynomial-steps",
    "For a fixed classifier, k m^2 / (16 eps) steps bring projected gradient within eps.",
    "The paper's coding, no ridge, and a start at the box's centre. It rests on pgd-rate and "
    "smoothness. A step costs O(nkm).",
    recorded=PROVED,
)


@claim.check(PROVED, {"constant": 17})
def step_count(constant: int = 16) -> bool:
    """With L <= m and R^2 <= km / 4, the rate reaches eps at that step."""
    k, m, eps, w = sp.symbols("k m eps w", positive=True)
    half = sp.Rational(1, 2)
    near_centre = follows(half**2 - (w - half) ** 2, (w, given("a weight is at most 1", 1 - w)))
    reached = bounds.pgd(k * m**2 / (constant * eps), m, half * sp.sqrt(k * m))
    return near_centre and equal(reached, eps)


def _steps_needed(problem: Problem, eps: float, limit: float, step: float = 1.0) -> int:
    """Steps until f is surely within eps of f*; more than ``limit`` if that is too few."""
    best = solve_quietly(problem, tol=eps * 1e-4)
    goal = best.objective - best.gap + eps
    return solve_quietly(
        problem,
        "pgd",
        0,
        int(limit) + 2,
        callback=lambda at: at.objective <= goal,
        step=step / problem.smoothness,
    ).n_iter


def _growth(sizes: list[int], steps: list[float], eps: float) -> dict:
    exponent = np.polyfit(np.log(sizes), np.log(steps), 1)[0]
    bound = [m**2 / (16 * eps) for m in sizes]
    measured = {"exponent": exponent, "worst ratio": (steps / np.ceil(bound)).max(), "eps": eps}
    half = len(sizes) // 2
    upper = np.polyfit(np.log(sizes[half:]), np.log(steps[half:]), 1)[0]
    measured["exponent in the upper half"] = upper
    return measured | {"largest m": sizes[-1], "m": sizes, "steps": steps, "bound": bound}


@claim.check(TESTED, {"step": 1e-4})
def exponent_on_crowds(step: float = 1.0) -> Outcome:
    """On simulated crowds of 400 cases, steps stay under the bound, whose exponent is 2."""
    sizes, eps, steps = [2**power for power in range(1, effort(11, 4))], 1e-3, []
    for m in sizes:
        crowds = [simulate.crowd(400, m, rng=seed) for seed in range(effort(3, 1))]
        panels = [Problem(each.votes, each.labels, coding="paper") for each in crowds]
        steps.append(np.mean([_steps_needed(p, eps, m**2 / (16 * eps), step) for p in panels]))
    measured = _growth(sizes, list(map(float, steps)), eps)
    return Outcome(measured["worst ratio"] <= 1, measured)


@claim.check(TESTED, {"step": 1.5}, {"step": 0.5}, decisive=False)
def exponent_on_ramps(step: float = 1.0) -> Outcome:
    """Ramps, which use an offset and a cost of 4 eps / m, need every one of those steps."""
    sizes, eps = [2**power for power in range(1, effort(7, 4))], 0.03
    steps = [_steps_needed(ramp(m, 4 * eps / m), eps, m**2 / (16 * eps), step) for m in sizes]
    measured = _growth(sizes, list(steps), eps)
    return Outcome(np.array_equal(steps, np.ceil(measured["bound"])), measured)
