"""The reference: the problem's formulas, restated for cvxpy.

It reads the problem's inputs and shares none of its arithmetic, which makes it an oracle.
"""

import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Floats
from ..core.problem import Problem
from ..kernels.threads import interruptible

# cvxpy's compilation has no time limit, so size is the only way to bound it.
MAX_NONZEROS = 5_000_000
MAX_CASES = 200_000

_TIME_LIMIT_OPTION = {"CLARABEL": "time_limit", "SCS": "time_limit_secs"}
_ITERATION_OPTION = {"CLARABEL": "max_iter", "SCS": "max_iters"}
# At its default tolerances, Clarabel's answer seldom has a gap below 1e-6.
_TIGHT: dict[str, dict[str, float]] = {
    "CLARABEL": {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12},
    "SCS": {"eps_abs": 1e-9, "eps_rel": 1e-9},
}
# Clarabel stalls on some exponential cones with long steps, and on others with short ones.
_RETRIES: dict[str, list[dict[str, Any]]] = {
    "CLARABEL": [
        {"max_step_fraction": 0.8},
        {"max_step_fraction": 0.9, "equilibrate_enable": False},
        {"max_step_fraction": 0.5, "static_regularization_constant": 1e-11},
    ]
}


def nonzeros(problem: Problem) -> int:
    """About how many entries the design matrix has once it is written out."""
    votes = problem.votes.n_votes + problem.n_cases * (problem.classifier is not None)
    regions_per_case = 1 if problem.shape[0] == 1 else problem.membership.nnz / problem.n_cases
    return int(votes * regions_per_case)


def model(problem: Problem) -> tuple[Any, Any]:
    """A cvxpy problem, and its variable in the layout of `Problem.pack`."""
    import cvxpy as cp
    from scipy import sparse

    (k, m), n, q = problem.shape, problem.n_cases, problem.sample_weight
    case, member, vote = problem.votes.triples()
    if problem.classifier is not None:
        case, member = np.append(case, np.arange(n)), np.append(member, np.full(n, m - 1))
        vote = np.append(vote, problem.classifier)
    u = sparse.csr_array(
        (vote if problem.coding == "paper" else 2 * vote - 1, (case, member)), (n, m)
    )
    phi = sparse.csc_array(np.ones((n, 1)) if k == 1 else problem.membership)
    design = problem.scale * sparse.hstack([u.multiply(phi[:, [r]]) for r in range(k)], "csr")

    x = cp.Variable(k * m + problem.learns_intercept)
    w = x[: k * m]
    b = x[-1] if problem.learns_intercept else problem.fixed_intercept
    margins = cp.multiply(2 * problem.labels - 1, design @ w + b + problem.offset)
    objective = (
        q[q > 0] @ cp.logistic(-margins[q > 0])
        + np.outer(problem.cost_weight @ phi, problem.costs).ravel() @ w
    )
    if problem.ridge.any():
        objective += np.tile(problem.ridge / 2, k) @ cp.square(w - problem.prior.ravel())
    box = [w >= 0, w <= 1]
    if problem.learns_intercept:
        bound = 20 + problem.scale * np.bincount(case, minlength=n).max()
        box += [b >= -bound, b <= bound]
    return cp.Problem(cp.Minimize(objective), box), x


def answers(
    problem: Problem,
    max_iter: int | None,
    time_limit: float | None,
    solver: str = "CLARABEL",
    solver_options: dict[str, Any] | None = None,
) -> Iterator[tuple[Floats, int, str]]:
    """Yield (clipped answer, iterations, status), and then the same under other settings.

    A solver that gives no answer yields the box's centre. The limits cover all attempts together.
    """
    import cvxpy as cp

    solver = str(solver).upper()
    checks.check_choice(solver, "solver", cp.installed_solvers())
    checks.check_limit(problem.n_cases, MAX_CASES, "cases for cvxpy")
    checks.check_limit(nonzeros(problem), MAX_NONZEROS, "non-zero entries for cvxpy")
    if solver not in _TIGHT and (max_iter, time_limit) != (None, None):
        raise ValueError(f"give {solver} its limits by their own names, in solver_options")
    began = time.perf_counter()
    program, x = model(problem)
    for settings in [{}, *_RETRIES.get(solver, [])]:
        options: dict[str, Any] = _TIGHT.get(solver, {}) | settings
        if max_iter is not None:
            options[_ITERATION_OPTION[solver]] = max_iter
        if time_limit is not None:
            options[_TIME_LIMIT_OPTION[solver]] = max(
                began + time_limit - time.perf_counter(), 1e-6
            )
        answer: Any = None
        steps, status = 0, "was given no steps"
        try:
            if max_iter != 0:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")  # the certificate judges the answer
                    options |= solver_options or {}
                    interruptible(program.solve, solver, warm_start=False, **options)
                answer, steps = x.value, program.solver_stats.num_iters or 0
                status = f"reported {program.status}"
        except cp.SolverError:
            status = "failed"
        usable = answer is not None and np.isfinite(answer).all()
        feasible = np.clip(answer, problem.lower, problem.upper) if usable else problem.centre
        yield feasible, steps, f"{solver} {status}"
        max_iter = None if max_iter is None else max_iter - steps
        if solver_options or (max_iter is not None and max_iter <= 0):
            return
