"""The other solvers, and the neutral scorer that judges every answer."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, sparse
from threadpoolctl import ThreadpoolController

from pgdefer import Problem
from pgdefer.sets import Simplex

Solver = Callable[[], np.ndarray]
TOLERANCE = 1e-6


@dataclass
class Explicit:
    """A two-class problem without penalties or case weights, as the matrices that peers want."""

    coded: Any  # scale * u, dense or CSR
    membership: np.ndarray | None
    signs: np.ndarray
    fixed_intercept: float | None
    lower: np.ndarray
    upper: np.ndarray
    nearest: Callable[[np.ndarray], np.ndarray]
    budgets: optimize.LinearConstraint | None  # a row per region, on a simplex or a knapsack

    @classmethod
    def of(cls, problem: Problem) -> "Explicit":
        if problem.n_classes > 2:
            return ExplicitClasses.of(problem)
        case, expert, vote = problem.votes.triples()
        n, m = problem.n_cases, problem.shape[1]
        if problem.classifier is not None:
            case, expert = np.append(case, np.arange(n)), np.append(expert, np.full(n, m - 1))
            vote = np.append(vote, problem.classifier)
        u = vote if problem.coding == "paper" else 2 * vote - 1
        coded = sparse.csr_matrix((problem.scale * u, (case, expert)), (n, m))
        return cls(
            coded.toarray() if problem.votes.layout == "dense" else coded,
            None if problem.membership is None else problem.membership.toarray(),
            2.0 * problem.labels - 1,
            problem.fixed_intercept,
            *_feasible_set(problem),
        )

    def value_and_gradient(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        learnt, phi, n = self.fixed_intercept is None, self.membership, self.signs.size
        weights = x[: x.size - learnt]
        if phi is None:
            margins = self.coded @ weights
        else:
            margins = np.einsum("ir,ir->i", self.coded @ weights.reshape(phi.shape[1], -1).T, phi)
        margins += x[-1] if learnt else self.fixed_intercept
        margins *= self.signs
        tail = np.exp(-np.abs(margins))
        value = (np.log1p(tail).sum() - np.minimum(margins, 0).sum()) / n
        residuals = np.where(margins > 0, tail, 1.0) / (1 + tail) * self.signs
        slopes = residuals @ self.coded if phi is None else (phi.T * residuals) @ self.coded
        return value, np.append(slopes, residuals.sum())[: x.size] / -n

    def score(self, x: np.ndarray) -> float:
        """The objective at the nearest feasible point."""
        return self.value_and_gradient(self.nearest(x))[0]

    def design(self) -> Any:
        if self.membership is None:
            return self.coded
        return np.hstack([self.coded * share[:, None] for share in self.membership.T])

    def cvxpy_loss(self, design: Any, x: Any) -> Any:
        import cvxpy as cp

        intercept = x[-1] if self.fixed_intercept is None else self.fixed_intercept
        margins = cp.multiply(self.signs, design @ x[: design.shape[1]] + intercept)
        return cp.mean(cp.logistic(-margins))


@dataclass
class ExplicitClasses(Explicit):
    """The same for many classes and one region: ``coded`` has row c n + i, and ``signs`` labels.

    With the classes along the first axis, NumPy's sums over them are at their fastest.
    """

    @classmethod
    def of(cls, problem: Problem) -> "ExplicitClasses":
        case, expert, vote = problem.votes.triples()
        n, n_experts = problem.votes.shape
        places = vote.astype(int) * n + case, expert
        coded = sparse.csr_matrix((np.ones(case.size), places), (problem.n_classes * n, n_experts))
        if problem.classifier is not None:
            coded = sparse.hstack([coded, problem.classifier.T.reshape(-1, 1)], "csr")
        coded = problem.scale * coded
        coded = coded.toarray() if coded.nnz > 0.3 * np.prod(coded.shape) else coded
        return cls(coded, None, problem.labels, None, *_feasible_set(problem))

    def __post_init__(self) -> None:
        self.transposed = self.coded.T.tocsr() if sparse.issparse(self.coded) else self.coded.T
        self.own = self.signs * self.signs.size + np.arange(self.signs.size)

    def value_and_gradient(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        n, m = self.signs.size, self.coded.shape[1]
        scores = (self.coded @ x[:m]).reshape(-1, n)
        scores[1:] += x[m:, None]
        scores -= scores.max(axis=0)
        value = -scores.take(self.own).sum()
        shares = np.exp(scores, out=scores)
        totals = shares.sum(axis=0)
        shares /= totals
        shares.ravel()[self.own] -= 1
        gradient = np.append(self.transposed @ shares.ravel(), shares[1:].sum(axis=1))
        return (value + np.log(totals).sum()) / n, gradient / n

    def cvxpy_loss(self, design: Any, x: Any) -> Any:
        import cvxpy as cp

        n, m = self.signs.size, design.shape[1]
        intercepts = cp.reshape(cp.hstack([np.zeros(1), x[m:]]), (-1, 1), order="C")
        scores = cp.reshape(design @ x[:m], (-1, n), order="C") + intercepts
        return cp.mean(cp.log_sum_exp(scores, axis=0) - scores[self.signs, np.arange(n)])


def _feasible_set(problem: Problem) -> tuple[Any, ...]:
    feasible: Any = problem.feasible
    (k, m), budgets = problem.shape, None
    if feasible is not None:
        rows = np.zeros((k, problem.n_parameters))
        rows[:, : k * m] = np.kron(np.eye(k), np.ones(m) * feasible.costs)
        least = feasible.total if isinstance(feasible, Simplex) else -np.inf
        budgets = optimize.LinearConstraint(rows, least, feasible.total)
    return problem.lower, problem.upper, problem.project, budgets


def _scipy(
    method: str, options: dict[str, Any], explicit: Explicit, optimum: float
) -> Iterator[Solver]:
    """From zero and from the centre, stopped at the first step that is within the tolerance.

    No setting of its own tolerances could stop it sooner. SciPy's copy of BLAS is held to one
    thread, since it otherwise fights NumPy's for the cores; the gradient uses them all.
    """
    pools = ThreadpoolController()
    scipys = [pool["filepath"] for pool in pools.info() if "scipy.libs" in pool["filepath"]]
    pools.select(filepath=scipys).limit(limits=1)
    bounds = optimize.Bounds(explicit.lower, explicit.upper)

    def stop_when_close(intermediate_result: Any) -> None:
        if intermediate_result.fun <= optimum + TOLERANCE:
            raise StopIteration

    def run(start: np.ndarray) -> Any:
        return optimize.minimize(
            explicit.value_and_gradient,
            start,
            jac=True,
            method=method,
            bounds=bounds,
            constraints=explicit.budgets or (),
            callback=stop_when_close,
            options=options,
        )

    starts = [0 * explicit.upper, (explicit.lower + explicit.upper) / 2]
    for start in sorted(map(explicit.nearest, starts), key=lambda start: run(start).nfev):
        yield partial(lambda start: run(start).x, start)


def glum(explicit: Explicit, optimum: float) -> Iterator[Solver]:
    from glum import GeneralizedLinearRegressor

    design, labels = explicit.design(), (explicit.signs + 1) / 2
    design = design.tocsc() if sparse.issparse(design) else np.asfortranarray(design)
    learnt, size = explicit.fixed_intercept is None, design.shape[1]
    offset = None if learnt else np.full(labels.size, explicit.fixed_intercept)

    def run(tolerance: float) -> np.ndarray:
        model = GeneralizedLinearRegressor(
            family="binomial",
            alpha=0,
            fit_intercept=learnt,
            solver="irls-cd",
            gradient_tol=tolerance,
            lower_bounds=np.zeros(size),
            upper_bounds=np.ones(size),
        )
        with warnings.catch_warnings(action="ignore"):
            model.fit(design, labels, offset=offset)
        return np.append(model.coef_, model.intercept_)[: size + learnt]

    return (partial(run, 10.0**-digits) for digits in range(2, 9))


def _conic(
    name: str, options: tuple[str, ...], explicit: Explicit, optimum: float
) -> Iterator[Solver]:
    import cvxpy as cp

    design = explicit.design()

    def run(tolerance: float) -> np.ndarray:
        x = cp.Variable(explicit.lower.size, bounds=[explicit.lower, explicit.upper])
        within = []
        if (budgets := explicit.budgets) is not None:
            spent, is_exact = budgets.A @ x, np.isfinite(budgets.lb).all()
            within = [spent == budgets.ub if is_exact else spent <= budgets.ub]
        try:
            with warnings.catch_warnings(action="ignore"):
                cp.Problem(cp.Minimize(explicit.cvxpy_loss(design, x)), within).solve(
                    name, **dict.fromkeys(options, tolerance)
                )
        except cp.SolverError:
            return explicit.lower
        return explicit.lower if x.value is None else np.asarray(x.value)

    return (partial(run, 10.0**-digits) for digits in range(3, 10))


# Each yields its settings from the loosest to the tightest.
PEERS: dict[str, Callable[[Explicit, float], Iterator[Solver]]] = {
    "L-BFGS-B": partial(_scipy, "L-BFGS-B", {"ftol": 0, "gtol": 0}),
    "SLSQP": partial(_scipy, "SLSQP", {"ftol": 1e-15, "maxiter": 5000}),
    "glum": glum,
    "Clarabel": partial(_conic, "CLARABEL", ("tol_gap_abs", "tol_gap_rel", "tol_feas")),
    "SCS": partial(_conic, "SCS", ("eps_abs", "eps_rel")),
}


def loosest(peer: str, explicit: Explicit, optimum: float) -> Solver | None:
    """The peer at the loosest setting that brings it within the tolerance."""
    candidates = PEERS[peer](explicit, optimum)
    return next((run for run in candidates if explicit.score(run()) <= optimum + TOLERANCE), None)
