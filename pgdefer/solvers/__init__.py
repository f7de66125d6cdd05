"""`solve`, and a file for each method behind it."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Floats
from ..core.objective import Objective, Point
from ..core.problem import Problem
from ..kernels.clock import working_time
from . import auto, fista, mirror, pgd, reference, sgd
from .driver import Callback, Run, follow, summary
from .result import Result

_OPTIONS = {
    "auto": (),
    "pgd": ("step",),
    "fista": ("step", "restart"),
    "mirror": ("step",),
    "cvxpy": ("solver", "solver_options"),
    "sgd": ("step", "batch_size", "dropout", "rng"),
}
METHODS = ("auto", "pgd", "fista", "cvxpy")  # those that reach a tight tolerance
DEFAULT_MAX_ITER = {
    "auto": 10_000,
    "pgd": 100_000,
    "fista": 100_000,
    "mirror": 100_000,
    "sgd": 20_000,
}


def solve(
    problem: Objective,
    method: str = "auto",
    tol: float = 1e-6,
    max_iter: int | None = None,
    *,
    start: Any = None,
    callback: Callback | None = None,
    record: bool = False,
    time_limit: float | None = None,
    **options: Any,
) -> Result:
    """Minimise a `Problem`, or a convex `Loss`, until its certificate is at most ``tol``.

    A solve that misses ``tol`` warns, and returns the point with the smallest gap; "sgd"
    returns its last average.

    Parameters
    ----------
    method : "auto", "pgd", "fista", "mirror", "sgd" or "cvxpy"
        "mirror" needs the simplex. "sgd" and "cvxpy" need a `Problem`.
    max_iter : int, optional
        By default 10,000 for "auto", 20,000 for "sgd", cvxpy's own, and otherwise 100,000.
    start : Result, vector x or weights (k, m), optional
        Projected onto the feasible set. By default "auto" starts a `Problem` at its prior, and
        everything else starts at the centre. "cvxpy" takes none.
    callback : function of a `Step`, optional
        Called at the start and after each step ("cvxpy": on each answer). Returning True stops.
    record : bool
        Keep a `History`.
    time_limit : seconds, optional
        Compiling the kernels and importing cvxpy, which happen once, do not count.
    step : float, for "pgd", "fista", "mirror" and "sgd"; or "backtracking", for "pgd"
        By default 1 / L, or for "sgd" `Minibatches.step` of ``max_iter``.
    batch_size, dropout, rng : for "sgd", as for `Minibatches`
    restart : bool, for "fista"
        Drop the momentum whenever it points uphill.
    solver, solver_options : for "cvxpy"
        The name of an installed solver (by default "CLARABEL"), and its own settings.
    """
    result = solve_quietly(
        problem, method, tol, max_iter, start, callback, record, time_limit, **options
    )
    result.warn_if_short()
    return result


def solve_quietly(
    problem: Objective,
    method: str = "auto",
    tol: float = 1e-6,
    max_iter: int | None = None,
    start: Any = None,
    callback: Callback | None = None,
    record: bool = False,
    time_limit: float | None = None,
    **options: Any,
) -> Result:
    """`solve` without the warning, for callers that report the gap themselves."""
    began = working_time()
    if not isinstance(problem, Objective):
        raise ValueError(f"problem must be a pgdefer.Problem or Loss, not {type(problem).__name__}")
    if not problem.convex:
        raise ValueError("only a convex loss has a certificate to solve to")
    checks.check_choice(method, "method", _OPTIONS)
    for name in options:
        if name not in _OPTIONS[method]:
            raise ValueError(f"method {method!r} has no option {name!r}")
    tol = checks.as_number(tol, "tol")
    max_iter = (
        DEFAULT_MAX_ITER.get(method) if max_iter is None else checks.as_count(max_iter, "max_iter")
    )
    time_limit = None if time_limit is None else checks.as_number(time_limit, "time_limit")
    if method not in ("cvxpy", "sgd"):
        assert max_iter is not None
        iterates = _iterates(problem, method, tol, start, **options)
        run = follow(iterates, tol, max_iter, time_limit, callback, record, certifier=problem)
    elif not isinstance(problem, Problem):
        raise ValueError(f"method {method!r} reads the votes, so it needs a pgdefer.Problem")
    elif method == "cvxpy":
        if start is not None:
            raise ValueError('method "cvxpy" takes no start point')
        run = _ask_cvxpy(problem, tol, max_iter, time_limit, callback, record, options)
    else:
        assert max_iter is not None
        x = problem.centre if start is None else starting_point(problem, start)
        run = sgd.run(problem, x, tol, max_iter, time_limit, callback, record, **options)
    return Result(**summary(problem, run, tol, began))


def starting_point(problem: Objective, start: Any) -> Floats:
    """A feasible x from a result, a vector, a matrix of weights, or else the prior."""
    if not isinstance(problem, Problem):
        return problem.centre if start is None else problem.project(getattr(start, "x", start))
    if start is None:
        return problem.nearest(problem.penalty_terms[2])
    if isinstance(start, Result):
        return problem.project(problem.pack(start.weights, start.intercept))
    return problem.project(problem.pack(start) if np.ndim(start) == 2 else start)


def _iterates(
    problem: Objective, method: str, tol: float, start: Any, step: Any = None, restart: bool = False
) -> Iterator[Point]:
    if method == "auto":
        return auto.iterates(problem, starting_point(problem, start), tol, cold=start is None)
    x = problem.centre if start is None else starting_point(problem, start)
    if method == "pgd" and isinstance(step, str) and step == "backtracking":
        return pgd.backtracking_iterates(problem, x)
    if step is None:
        # With L = 0 the objective is linear, and any step is safe.
        step = 1 / max(smoothness_of(problem, method == "mirror"), 1 / checks.MAX_MAGNITUDE)
    step = checks.as_number(step, "step", low=1e-300)
    if method == "fista":
        return fista.iterates(problem, x, step, restart)
    return (mirror if method == "mirror" else pgd).iterates(problem, x, step)


def smoothness_of(problem: Objective, entropic: bool) -> float:
    """L. A Euclidean one also holds in the l1 norm of mirror descent, but may grow with m."""
    if entropic and isinstance(problem, Problem):
        return problem.l1_smoothness
    if (smoothness := getattr(problem, "smoothness", None)) is None:
        raise ValueError("this objective has no L of its own: give one as smoothness")
    return smoothness


def _ask_cvxpy(
    problem: Problem,
    tol: float,
    max_iter: int | None,
    time_limit: float | None,
    callback: Callback | None,
    record: bool,
    options: dict[str, Any],
) -> Run:
    import_module("cvxpy")  # before the clock starts
    reports = []

    def certified() -> Iterator[Point]:
        for x, steps, status in reference.answers(problem, max_iter, time_limit, **options):
            reports.append((steps, status))
            yield problem.at(x)

    attempts = DEFAULT_MAX_ITER["auto"]
    run = follow(certified(), tol, attempts, time_limit, callback, record, certifier=problem)
    return run._replace(n_iter=sum(steps for steps, _ in reports), reason=reports[-1][1])
