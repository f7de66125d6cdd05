"""Run the four solvers on one problem, and hold them against each other and the theory."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from ..core.checks import Floats
from ..core.objective import rounding
from ..core.problem import Problem
from . import pgd, reference, solve_quietly
from .auditing import RATES, Audit
from .contraction import Contraction
from .driver import Callback, follow
from .result import Result

# Past this, Clarabel needs more than the time that it would be given.
CVXPY_MAX_NONZEROS = 400_000
CVXPY_MAX_CASES = 20_000


@dataclass(frozen=True, eq=False)
class Verification:
    """The solvers' results, why any was skipped, audits of those with a rate, and faults."""

    results: dict[str, Result]
    skipped: dict[str, str]
    audits: dict[str, Audit]
    contraction: Contraction | None  # of pgd
    radius: float
    faults: list[str]


def verify(
    problem: Problem,
    tol: float,
    max_iter: int,
    time_limit: float,
    watch: Callable[[str], Callback | None] = lambda method: None,
) -> Verification:
    """``max_iter`` limits "pgd" and "fista"; ``time_limit`` limits each solver."""
    smoothness, results, skipped = problem.smoothness, {}, {}
    results["auto"] = solve_quietly(problem, tol=tol, time_limit=time_limit, callback=watch("auto"))
    for method in RATES:
        results[method] = solve_quietly(
            problem, method, tol, max_iter, None, watch(method), True, time_limit
        )
    size, cones = reference.nonzeros(problem), reference.cones(problem)
    if size > CVXPY_MAX_NONZEROS or cones > CVXPY_MAX_CASES:
        skipped["cvxpy"] = (
            f"{cones:,} cases x (classes - 1) with {size:,} votes is past its limit here of "
            f"{CVXPY_MAX_CASES:,} and {CVXPY_MAX_NONZEROS:,}"
        )
    else:
        watch("cvxpy")
        results["cvxpy"] = solve_quietly(problem, "cvxpy", tol, time_limit=time_limit)

    # The rates hold for any feasible z in place of the optimum, and the best z is the hardest test.
    best = min(results.values(), key=lambda result: result.objective)
    polished = solve_quietly(problem, tol=1e-12, max_iter=200, start=best, time_limit=time_limit)
    best = min(best, polished, key=lambda result: result.objective)
    radius, slack = float(np.linalg.norm(problem.centre - best.x)), rounding(best.objective)
    audits = {}
    for method, rate in RATES.items():
        history = results[method].history
        assert history is not None
        audits[method] = Audit.of(
            history.objective[None, 1:] - best.objective, rate, smoothness, radius, slack
        )
    contraction = Contraction.of(
        problem, best.x, _whole_descent(problem, results["pgd"], tol, max_iter, time_limit)
    )
    faults = [
        f"{name} broke its bound at step {a.first_violation}."
        for name, a in audits.items()
        if not a.holds
    ]
    for (high, ours), (low, theirs) in permutations(results.items(), 2):
        if not ours.objective - theirs.objective <= ours.gap + slack:
            faults.append(
                f"{high} is {ours.objective - theirs.objective:.3g} above {low}, more than its gap."
            )
    return Verification(results, skipped, audits, contraction, radius, faults)


def _whole_descent(
    problem: Problem, result: Result, tol: float, max_iter: int, time_limit: float
) -> Floats:
    """f along pgd's run, and on until the tangent's gap is within tol: the limit shows late."""
    assert result.history is not None
    if not (result.converged and problem.smoothness):
        return result.history.objective
    further = pgd.iterates(problem, result.x, 1 / problem.smoothness)
    rest = follow(further, tol, max_iter - result.n_iter, time_limit, record=True).history
    assert rest is not None
    return np.append(result.history.objective, rest.objective[1:])
