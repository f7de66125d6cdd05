"""A feasible set, applied to each region's weights in a vector x. The rest of x keeps its box."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from ..kernels.budget import Budget, lagrangian, project
from ..kernels.certificate import box_gap
from . import checks
from .checks import Floats

# How far outside a set a point may lie, and still count as in it. Projections round.
TOLERANCE = 1e-9


class Box(NamedTuple):
    """The bounds on each coordinate, and a lower bound on the curvature in it."""

    lower: Floats
    upper: Floats
    convexity: Floats

    def clip(self, x: Floats) -> Floats:
        return np.minimum(np.maximum(x, self.lower), self.upper)


class Lagrangian(NamedTuple):
    """f + y . (spent - total), for some multipliers y."""

    gradient: Floats
    prices: Floats  # y, one for each region
    unspent: float  # how far it lies below f


@runtime_checkable
class FeasibleSet(Protocol):
    """A closed convex subset of [0, 1]^m, for one region's weights.

    Any object with these two methods will do. The method "cvxpy" also needs ``constraints(w)``,
    which returns a list of cvxpy constraints on the expression w.
    """

    def project(self, weights: Floats) -> Floats:
        """The point of the set that is nearest to these (m,) numbers."""

    def linear_minimum(self, gradient: Floats) -> Floats:
        """A point w of the set at which ``gradient @ w`` is least."""


class BudgetSet:
    """The weights in [0, 1]^m with ``costs @ w`` at most ``total``, or equal to it if exact."""

    costs: Any = 1.0
    total = 1.0
    exact = False

    def budget(self, shape: tuple[int, int]) -> Budget:
        k, m = shape
        if np.ndim(self.costs) and len(self.costs) != m:
            raise ValueError(
                f"the set has {len(self.costs)} costs, but needs one for each expert, signal and "
                f"classifier ({m})"
            )
        return Budget(np.full(m, self.costs), self.total, self.exact, k)

    def project(self, weights: Any) -> Floats:
        """The point of the set that is nearest to these (m,) numbers."""
        weights, m = _row(weights, "weights"), np.size(weights)
        unit = Box(np.zeros(m), np.ones(m), np.zeros(m))
        return BudgetConstraint(self, (1, m)).project(weights, unit)

    def linear_minimum(self, gradient: Any) -> Floats:
        """A point w of the set at which ``gradient @ w`` is least: the best buys come first."""
        gradient = _row(gradient, "gradient")
        costs, weights = self.budget((1, gradient.size)).costs, 1.0 * (gradient < 0)
        order = np.flatnonzero((costs > 0) & (self.exact | (gradient < 0)))
        order = order[np.argsort(gradient[order] / costs[order], kind="stable")]
        left = self.total - np.append(0, np.cumsum(costs[order])[:-1])
        weights[order] = np.clip(left / costs[order], 0, 1)
        return weights

    def constraints(self, weights: Any) -> list[Any]:
        """The set, as cvxpy constraints on a vector that is already held in [0, 1]^m."""
        spent = np.full(weights.size, self.costs) @ weights
        return [spent == self.total if self.exact else spent <= self.total]


class Constraint:
    """Any set, through its two methods."""

    def __init__(self, feasible: FeasibleSet, shape: tuple[int, int]) -> None:
        self.feasible, self.shape, self.size = feasible, shape, shape[0] * shape[1]

    def rows(self, x: Floats) -> Floats:
        return x[: self.size].reshape(self.shape)

    def project(self, x: Floats, box: Box) -> Floats:
        return box.clip(np.append(self._ask("project", x), x[self.size :]))

    def gap(self, x: Floats, gradient: Floats, box: Box) -> float:
        """The most that the tangent at x falls over the set: the Frank-Wolfe gap."""
        own, rest = slice(self.size), slice(self.size, None)
        fall = float(gradient[own] @ (x[own] - self._ask("linear_minimum", gradient)))
        if (
            fall < -TOLERANCE * max(np.abs(gradient[own]).sum(), 1)
            and np.abs(self.project(x, box) - x).max() <= TOLERANCE
        ):
            raise ValueError(
                "the set's linear_minimum is not a minimum: a feasible point lies lower along "
                f"the gradient, by {-fall:.3g}"
            )
        return max(fall, 0) + box_gap(x[rest], gradient[rest], *(side[rest] for side in box))

    def _ask(self, method: str, vector: Floats) -> Floats:
        name, m = f"the set's {method}", self.shape[1]
        answers = [
            checks.as_vector(getattr(self.feasible, method)(row), name, m, per="member")
            for row in self.rows(vector).copy()
        ]
        flat = np.concatenate(answers)
        checks.check_range(flat.round(9), name, 0, 1)
        return flat


class BudgetConstraint(Constraint):
    """A simplex or a knapsack, whose multipliers turn each question into one about the box."""

    def __init__(self, feasible: BudgetSet, shape: tuple[int, int]) -> None:
        super().__init__(feasible, shape)
        self.budget = feasible.budget(shape)

    def project(self, x: Floats, box: Box) -> Floats:
        nearest = box.clip(x)
        project(self.budget, x.copy(), box.lower, box.upper, nearest)
        return nearest

    def gap(self, x: Floats, gradient: Floats, box: Box) -> float:
        return self.lagrangian(x, gradient, box.convexity, box)[0]

    def lagrangian(
        self, x: Floats, gradient: Floats, curvature: Floats, box: Box
    ) -> tuple[float, Lagrangian]:
        """The most that a quadratic with this diagonal falls over the set, and its multipliers."""
        reduced, prices = np.empty(x.size), np.empty(self.shape[0])
        fall, unspent = lagrangian(
            self.budget, x, gradient, curvature, box.lower, box.upper, reduced, prices
        )
        return fall, Lagrangian(reduced, prices, unspent)


def constraint_of(feasible: Any, shape: tuple[int, int]) -> Constraint | None:
    if feasible is None:
        return None
    if isinstance(feasible, BudgetSet):
        return BudgetConstraint(feasible, shape)
    if isinstance(feasible, type) or not isinstance(feasible, FeasibleSet):
        raise ValueError(
            "feasible must be a set such as pgdefer.sets.Simplex(), or an object with the methods "
            f"project and linear_minimum, not {feasible!r}"
        )
    return Constraint(feasible, shape)


def _row(values: Any, name: str) -> Floats:
    limit = checks.MAX_MAGNITUDE
    return checks.as_vector(values, name, np.size(values), -limit, limit, per="member")
