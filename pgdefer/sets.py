"""Feasible sets for ``Problem(..., feasible=)``. Each region's weights must lie in the set.

The sets are convex, so the weights D(x) of every case lie in them too.
"""

from typing import Any

import numpy as np

from .core import checks
from .core.constraints import BudgetSet, FeasibleSet

__all__ = ["FeasibleSet", "Knapsack", "Simplex"]


class Simplex(BudgetSet):
    """Weights that sum to 1 over all the members: the usual mixture of experts."""

    exact = True

    def __repr__(self) -> str:
        return "Simplex()"


class Knapsack(BudgetSet):
    """Weights in [0, 1] with ``costs @ w <= total``: the convex form of a small committee.

    Parameters
    ----------
    total : float, at least 0
    costs : (m,) or float, at least 0
        One for each expert, signal and classifier in that order, or the same for all of them.
    """

    def __init__(self, total: float, costs: Any = 1.0) -> None:
        self.total = checks.as_number(total, "total")
        costs = checks.as_numbers(costs, "costs")
        if costs.ndim > 1:
            raise ValueError(f"costs must be a number or a vector, not shape {costs.shape}")
        checks.check_range(costs, "costs", 0, checks.MAX_MAGNITUDE)
        self.costs = checks.read_only(costs.astype(float)) if costs.ndim else float(costs)

    def __repr__(self) -> str:
        return f"Knapsack({self.total!r}, {np.asarray(self.costs).tolist()!r})"
