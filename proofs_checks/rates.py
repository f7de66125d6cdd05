"""Two ways to put a rate to the test: PEPit's worst case, and an audit of the package's solver."""

import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from PEPit import PEP
from PEPit.functions import ConvexIndicatorFunction, SmoothStronglyConvexFunction
from PEPit.primitive_steps import proximal_step

from pgdefer import Problem, Result, audit
from pgdefer.bounds import Rate
from pgdefer.core.objective import Point
from pgdefer.solvers import fista, pgd
from pgdefer.solvers.auditing import RATES

from .search import feasible_point, generators, path, worst_ratio
from .verdicts import Outcome, effort

SDP_ACCURACY = 1e-5  # relative


def worst_case(momenta: list[float], mu: float = 0.0) -> float:
    """The worst f(x_T) - f*, or with mu > 0 the worst |x_T - x*|^2, when L = R = 1.

    The worst is over all convex sets, all functions of the class and all dimensions. Each of the
    T steps starts from x_t + momentum (x_t - x_(t-1)).
    """
    pep = PEP()
    f = pep.declare_function(SmoothStronglyConvexFunction, mu=mu, L=1.0)
    feasible = pep.declare_function(ConvexIndicatorFunction, D=np.inf)
    best = (f + feasible).stationary_point()
    x = previous = pep.set_initial_point()
    feasible.value(x)  # which makes the start feasible
    pep.set_initial_condition((x - best) ** 2 <= 1)
    for momentum in momenta:
        ahead = x + momentum * (x - previous) if momentum else x
        previous, x = x, proximal_step(ahead - f.gradient(ahead), feasible, 1.0)[0]
    pep.set_performance_metric((x - best) ** 2 if mu else f(x) - f(best))
    with warnings.catch_warnings():
        # Clarabel can miss its own 1e-8 on these degenerate programs; SDP_ACCURACY is far wider.
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        return float(pep.solve(wrapper="cvxpy", solver="CLARABEL", verbose=0))


def beside_closed_form(computed: Callable[[int], float], rate: Rate, tight: bool) -> Outcome:
    """The worst case must not exceed the rate, and must equal one that is said to be tight."""
    steps = effort([1, 2, 3, 5, 7, 10], [1, 3])
    worst, closed = [computed(t) for t in steps], [rate(t, 1.0, 1.0) for t in steps]
    ratios = np.divide(worst, closed)
    passed = ratios.max() <= 1 + SDP_ACCURACY and (not tight or ratios.min() >= 1 - SDP_ACCURACY)
    measured = {"least ratio": ratios.min(), "worst ratio": ratios.max(), "largest T": steps[-1]}
    return Outcome(passed, measured | {"T": steps, "worst case": worst, "closed form": closed})


def steps_needed(iterates: Iterable[Point], goal: float, limit: float) -> int:
    """Steps until f is at most ``goal``; more than ``limit`` if that is too few."""
    return next(t for t, at in enumerate(iterates) if at.value <= goal or t > limit + 1)


def steps_allowed(rate: Rate, smoothness: float, radius: float, eps: float) -> int:
    """The first step at which a rate promises to be within eps."""
    return bisect_left(range(10**15), True, 1, key=lambda t: rate(t, smoothness, radius) <= eps)


def steps_beside_bounds(name: str, family: list[tuple[float, Any, Result]], step: float) -> Outcome:
    """The steps that pgd and FISTA take from the centre to within 0.001, and those they may take.

    Each member of the family is a value of the quantity ``name``, an objective and its optimum.
    """
    sizes, eps = [member[0] for member in family], effort(1e-3, 2e-2)
    measured: dict[str, Any] = {"eps": eps, name: sizes}
    ratios = []
    for method, iterates in (
        ("pgd", pgd.iterates),
        ("fista", partial(fista.iterates, restart=False)),
    ):
        taken, allowed = [], []
        for _, objective, best in family:
            start, lipschitz = objective.centre, objective.smoothness
            radius = float(np.linalg.norm(start - best.x))
            allowed.append(steps_allowed(RATES[method], lipschitz, radius, eps))
            run = iterates(objective, start, step / lipschitz)
            taken.append(steps_needed(run, best.objective + eps, allowed[-1]))
        exponent = np.polyfit(np.log(sizes), np.log(taken), 1)[0]
        measured |= {method: taken, f"{method} bound": allowed, f"{method} exponent": exponent}
        ratios.append(np.divide(taken, allowed).max())
    return Outcome(max(ratios) <= 1, measured | {"worst ratio": max(ratios)})


def audited(
    problems: Any, method: str, rate: Callable[[Problem], Rate], step: float, **options: Any
) -> Outcome:
    """Search for a problem and a start where 40 steps of ``step`` / L come nearest to the rate."""

    def ratio(problem: Problem, rng: np.random.Generator) -> float:
        start = feasible_point(problem, rng)
        # At step = 1 the solver chooses for itself, so that its own default is what is tested.
        own = {} if step == 1 else {"step": step / problem.smoothness}
        iterates = path(problem, method, 40, start=start, **own)
        return audit(problem, iterates, rate(problem), **options).worst_ratio

    return worst_ratio(ratio, problems.filter(lambda p: p.smoothness > 0), generators)
