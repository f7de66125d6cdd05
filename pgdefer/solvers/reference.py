"""The reference: the problem's formulas, restated for cvxpy.

It reads the problem's inputs and shares none of its arithmetic, which makes it an oracle.
"""

import time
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

_SCS_INTERRUPTED = -5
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
    n, n_classes = problem.n_cases, problem.n_classes
    per_vector = 1 if n_classes == 2 else n_classes
    others = n * (problem.shape[1] - problem.votes.shape[1]) * per_vector
    votes = problem.votes.n_votes * (1 if problem.evidence is None else per_vector)
    regions_per_case = 1 if problem.shape[0] == 1 else problem.membership.nnz / n
    return int((votes + others) * regions_per_case)


def cones(problem: Problem) -> int:
    """The size of the program in two-class cases: each class past the first adds as much again."""
    return problem.n_cases * (problem.n_classes - 1)


def _vectors(problem: Problem) -> Any:
    """The sparse matrix of u, with row i C + c and column j for u_ijc."""
    from scipy import sparse

    n, n_classes, n_experts = problem.n_cases, problem.n_classes, problem.votes.shape[1]
    case, expert, vote = problem.votes.triples()
    if n_classes > 2:
        answer, amount = vote.astype(int), np.ones(vote.size)
    elif problem.coding == "paper":
        answer, amount = np.ones(vote.size, int), vote
    else:
        answer, amount = 1 * (vote > 0.5), np.abs(2 * vote - 1)
    if problem.evidence is None:
        entries = amount, (case * n_classes + answer, expert)
    else:
        rows = case[:, None] * n_classes + np.arange(n_classes)
        values = amount[:, None] * problem.evidence[expert, answer]
        entries = values.ravel(), (rows.ravel(), np.repeat(expert, n_classes))
    others = np.empty((n, 0, n_classes)) if problem.signals is None else problem.signals
    if (p := problem.classifier) is not None:
        p = p if n_classes > 2 else np.column_stack([1 - p, p])
        others = np.concatenate([others, p[:, None]], axis=1)
    if problem.coding == "paper":
        others = others * [0, 1]
    columns = others.transpose(0, 2, 1).reshape(n * n_classes, -1)
    return sparse.hstack([sparse.csr_array(entries, (n * n_classes, n_experts)), columns], "csr")


def model(problem: Problem) -> tuple[Any, Any]:
    """A cvxpy problem, and its variable in the layout of `Problem.pack`."""
    import cvxpy as cp
    from scipy import sparse

    (k, m), n, n_classes = problem.shape, problem.n_cases, problem.n_classes
    q, y, u = problem.sample_weight, problem.labels, _vectors(problem)
    phi = sparse.csr_array(np.ones((n, 1)) if k == 1 else problem.membership)
    shares = phi[np.repeat(np.arange(n), n_classes)].tocsc()
    blocks = [problem.scale * u.multiply(shares[:, [r]]) for r in range(k)]
    offset = problem.offset if n_classes > 2 else np.outer(problem.offset, [0, 1])
    if problem.learns_intercept:
        blocks.append(
            sparse.kron(np.ones((n, 1)), sparse.eye_array(n_classes, n_classes - 1, k=-1))
        )
    else:
        offset = offset + (problem.fixed_intercept or 0) * (np.arange(n_classes) > 0)
    design, offset = sparse.hstack(blocks, "csr"), offset.ravel()

    # The loss is log(1 + sum exp(lead)), over the wrong classes' leads on the right one.
    x = cp.Variable(design.shape[1])
    wrong = np.flatnonzero((np.arange(n_classes) != y[:, None]) & (q > 0)[:, None])
    right = wrong - wrong % n_classes + y[wrong // n_classes]
    leads = (design[wrong] - design[right]) @ x + (offset[wrong] - offset[right])
    if n_classes == 2:
        losses: Any = cp.logistic(leads)
    else:
        leads = cp.reshape(leads, (-1, n_classes - 1), order="C")
        losses = cp.log_sum_exp(cp.hstack([np.zeros((leads.shape[0], 1)), leads]), axis=1)
    w, b = x[: k * m], slice(k * m, None)
    objective = q[q > 0] @ losses + np.outer(problem.cost_weight @ phi, problem.costs).ravel() @ w
    if problem.ridge.any():
        ridge = np.broadcast_to(problem.ridge, (k, m)).ravel()
        objective += ridge / 2 @ cp.square(w - problem.prior.ravel())
    box = [w >= 0, w <= 1]
    if problem.feasible is not None:
        if not hasattr(problem.feasible, "constraints"):
            raise ValueError('for the method "cvxpy", the set needs a method constraints(w)')
        for region in range(k):
            box += problem.feasible.constraints(w[region * m : (region + 1) * m])
    if problem.learns_intercept:
        bound = 20 + problem.scale * (problem.votes.per_case.max() + m - problem.votes.shape[1])
        box += [x[b] >= -bound, x[b] <= bound]
    return cp.Problem(cp.Minimize(objective), box), x


def _ask(program: Any, x: Any, solver: str, options: dict[str, Any]) -> tuple[Any, int, str]:
    """The answer, steps and status. `cvxpy.Problem.solve` would warn of what the gap will show."""
    data, chain, inverse = program.get_problem_data(solver, solver_opts=options)
    raw = chain.solve_via_data(program, data, solver_opts=options)
    if solver == "SCS" and raw["info"]["status_val"] == _SCS_INTERRUPTED:
        raise KeyboardInterrupt  # SCS takes the signal for itself
    solution = chain.invert(raw, inverse)
    steps = solution.attr.get("num_iters") or 0
    status = "failed" if solution.status == "solver_error" else f"reported {solution.status}"
    return solution.primal_vars.get(x.id), steps, status


def answers(
    problem: Problem,
    max_iter: int | None,
    time_limit: float | None,
    solver: str = "CLARABEL",
    solver_options: dict[str, Any] | None = None,
) -> Iterator[tuple[Floats, int, str]]:
    """Yield (projected answer, iterations, status), and then the same under other settings.

    A solver that gives no answer yields the centre. The limits cover all attempts together.
    """
    import cvxpy as cp

    solver = str(solver).upper()
    checks.check_choice(solver, "solver", cp.installed_solvers())
    checks.check_limit(cones(problem), MAX_CASES, "cases (times classes less one) for cvxpy")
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
                options |= solver_options or {}
                answer, steps, status = interruptible(_ask, program, x, solver, options)
        except cp.SolverError:
            status = "failed"
        usable = answer is not None and np.isfinite(answer).all()
        feasible = problem.nearest(answer) if usable else problem.centre
        yield feasible, steps, f"{solver} {status}"
        max_iter = None if max_iter is None else max_iter - steps
        if solver_options or (max_iter is not None and max_iter <= 0):
            return
