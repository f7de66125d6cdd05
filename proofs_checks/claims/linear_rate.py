"""Without a ridge the bound is L R^2 / (4T), yet real runs end up converging linearly."""

from collections.abc import Callable
from itertools import product

import numpy as np
import sympy as sp

from pgdefer import Problem, bounds, simulate
from pgdefer.core.checks import Floats
from pgdefer.solvers import solve_quietly
from pgdefer.solvers.contraction import Contraction

from ..algebra import equal, follows, given
from ..populations import every_case, symmetric
from ..search import optimum
from ..verdicts import PROVED, TESTED, Claim, Outcome, effort
from .pgd_distance import contraction

claim = Claim(
    "linear-rate",
    "Even without a ridge, projected gradient ends up at least as fast as (1 - mu / L)^2 a step: "
    "limsup (f(x_T) - f*)^(1/T) is at most that. mu is the least curvature at the optimum among "
    "the coordinates whose slope is 0 there.",
    "The feasible set is the box, the step is 1 / L, and mu > 0. A coordinate that rests on a "
    "bound with a slope of 0, as a guessing expert's does, counts toward mu like those off their "
    "bounds. It is a limit, and says nothing of how soon it sets in.",
    recorded=PROVED,
)


@claim.check(PROVED, {"share": 2})
def bounds_are_reached(share: int = 1) -> bool:
    """Near x*, a coordinate that is pressed on its bound there lands on it, and then stays.

    Its slope is at least some s > 0 nearby, so from within s / L the step crosses the bound.
    """
    height, slope, least = sp.symbols("height g s", real=True)
    return follows(
        -(height - slope),
        (1, given("the slope is near that at x*", slope - least)),
        (1, given("the coordinate is near its bound", share * least - height)),
    )


@claim.check(PROVED, {"power": 1})
def the_rest_contract(power: int = 2) -> bool:
    """The rest take projected steps, so pgd-distance holds near x* with almost their mu.

    Their slope is 0 at x*, so f - f* <= L |x - x*|^2 / 2. No better factor holds in general: on a
    parabola of curvature mu, f - f* shrinks by just that.
    """
    mu, error = sp.symbols("mu e", positive=True)
    f = mu * error**2 / 2
    shrinks = f.subs(error, error - f.diff(error)) / f
    return bool(contraction()) and equal(
        shrinks, bounds.pgd_distance(mu)(sp.Rational(power, 2), 1, 1)
    )


def _beside_prediction(ratio: Callable[[Problem, Floats], float]) -> list[float]:
    """On simulated crowds, some of whose optimal weights are 0."""
    settings = effort(list(product((4, 8, 16), ("signed", "paper"))), [(8, "paper")])
    panels = ((simulate.crowd(300, m, rng=0), coding) for m, coding in settings)
    crowds = (Problem(panel.votes, panel.labels, coding=coding) for panel, coding in panels)
    return [ratio(problem, optimum(problem).x) for problem in crowds]


def _speed(problem: Problem, best: Floats, start: Floats, step: float) -> float:
    """The measured 1 - factor, over the one that `verify` predicts."""
    run = solve_quietly(
        problem, "pgd", 1e-8, None, start, record=True, step=step / problem.smoothness
    )
    assert run.history is not None
    found = Contraction.of(problem, best, run.history.objective)
    assert found is not None
    return (1 - found.measured) / (1 - found.predicted)


@claim.check(TESTED, {"step": 0.9})
def package_is_no_slower(step: float = 1.0) -> Outcome:
    """From the box's centre, the package's last steps shrink f - f* at least that fast."""
    speeds = _beside_prediction(lambda problem, best: _speed(problem, best, problem.centre, step))
    return Outcome(min(speeds) > 0.999, {"least speed": min(speeds), "most speed": max(speeds)})


@claim.check(TESTED, {"step": 1.01}, decisive=False)
def package_attains_it(step: float = 1.0) -> Outcome:
    """Started beside x* along the direction of least curvature, they go just that fast."""

    def speed(problem: Problem, best: Floats) -> float:
        free, start = (problem.lower < best) & (best < problem.upper), best.copy()
        start[free] += 1e-4 * np.linalg.eigh(problem.hessian(best)[free][:, free])[1][:, 0]
        return _speed(problem, best, start, step)

    error = np.abs(np.subtract(_beside_prediction(speed), 1)).max()
    return Outcome(error < 1e-3, {"largest error": error})


@claim.check(TESTED, {"counted": False})
def a_guessing_expert_counts(counted: bool = True) -> Outcome:
    """Beside two good experts, one who guesses rests at 0 with no slope, and sets the factor."""
    tables = symmetric([0.6, 0.65, 0.5])
    votes, labels, chances = every_case(tables, np.full(2, 0.5))
    # The guesser votes on a fifth of the cases, so theirs is the least curvature.
    absent = np.where([False, False, True], np.nan, votes)
    problem = Problem(
        np.vstack([votes, absent]),
        np.tile(labels, 2),
        sample_weight=np.r_[chances, 4 * chances],
        intercept=False,
    )
    best = optimum(problem).x * [1, 1, 0]
    run = solve_quietly(problem, "pgd", 1e-8, record=True)
    assert run.history is not None
    found = Contraction.of(problem, best, run.history.objective)
    assert found is not None
    least = np.linalg.eigvalsh(problem.hessian(best)[:2, :2])[0]
    without = (1 - least / problem.smoothness) ** 2
    predicted = found.predicted if counted else without
    return Outcome(
        abs(found.measured - predicted) < 1e-3,
        {"measured": found.measured, "predicted": predicted, "without the guesser": without},
    )
