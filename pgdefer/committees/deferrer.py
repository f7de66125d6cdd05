"""A fitted deferrer, apart from the cases that it was fitted on."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Floats, Indices
from ..core.membership import Membership
from ..core.problem import CODINGS, Problem
from ..core.votes import as_votes
from ..solvers import solve
from ..solvers.result import Result
from .pooling import pooled_fit


def pick_experts(table: np.ndarray, experts: Indices, newcomer: Any) -> Any:
    """``table[:, experts]``, with ``newcomer`` wherever the index is -1."""
    picked = np.full((len(table), experts.size, *table.shape[2:]), newcomer, table.dtype)
    picked[:, experts >= 0] = table[:, experts[experts >= 0]]
    return picked


@dataclass(frozen=True, eq=False)
class Deferrer:
    """Weights that score new cases. Build one with `Deferrer.of`.

    Attributes
    ----------
    weights : (k, m), the classifier's last if ``has_classifier``
    intercept, coding, scale : as in the `Problem`
    pooled : the weight that a newcomer starts with
    priority : (k, experts), whom to ask first; by default the weights
    pooled_priority : a newcomer's priority
    """

    weights: Floats = field(repr=False)
    intercept: float
    coding: str
    scale: float
    has_classifier: bool
    pooled: float
    priority: Floats = field(repr=False)
    pooled_priority: float

    @classmethod
    def of(cls, problem: Problem, result: Result, pooled: float | None = None) -> "Deferrer":
        """The deferrer that ``result`` found for ``problem``."""
        n_experts = problem.votes.shape[1]
        if result.weights.shape != problem.shape:
            raise ValueError(f"the result has shape {result.weights.shape}, not {problem.shape}")
        if pooled is None:
            pooled = pooled_fit(problem).shared
        weights = result.weights.copy()
        return cls(
            weights,
            result.intercept,
            problem.coding,
            problem.scale,
            problem.classifier is not None,
            pooled,
            weights[:, :n_experts].copy(),
            pooled,
        )

    @property
    def n_experts(self) -> int:
        return self.weights.shape[1] - self.has_classifier

    def scores(
        self, votes: Any, classifier: Any = None, membership: Any = None, offset: Any = None
    ) -> Floats:
        """Each case's log-odds of label 1. The decision is ``scores > 0``."""
        votes = as_votes(votes)
        if (classifier is not None) != self.has_classifier:
            raise ValueError("give classifier probabilities if and only if the deferrer had them")
        labels = np.zeros(len(votes), bool)
        cases = Problem(
            votes, labels, classifier, self.coding, self.scale, True, membership, offset=offset
        )
        if cases.shape != self.weights.shape:
            raise ValueError(
                f"the deferrer has (regions, members) = {self.weights.shape}, but the votes and "
                f"membership have {cases.shape}"
            )
        return cases.scores(cases.pack(self.weights, self.intercept))

    def coded(self, votes: Floats) -> Floats:
        """u for each vote."""
        no = CODINGS[self.coding].no
        return np.nan_to_num(no + (1 - no) * votes)

    def regions(self, membership: Any, n_cases: int) -> Membership:
        """The checked memberships of new cases."""
        regions = Membership.of(membership, n_cases)
        if regions.n_regions != len(self.weights):
            raise ValueError(
                f"membership needs {len(self.weights)} region(s), not {regions.n_regions}"
            )
        return regions

    def ranked_as(self, other: "Deferrer") -> "Deferrer":
        """These weights, with the other's order of asking."""
        return replace(self, priority=other.priority, pooled_priority=other.pooled_priority)

    def select(self, experts: Indices) -> "Deferrer":
        """The deferrer for a new list of experts: each an index of a present one, or -1 if new."""
        experts = checks.as_indices(np.add(experts, 1), "experts + 1", self.n_experts + 1) - 1
        own = pick_experts(self.weights, experts, self.pooled)
        return replace(
            self,
            weights=np.hstack([own, self.weights[:, self.n_experts :]]),
            priority=pick_experts(self.priority, experts, self.pooled_priority),
        )

    def add_experts(self, count: int = 1) -> "Deferrer":
        """Append newcomers, at the pooled weight."""
        newcomers = np.full(checks.as_count(count, "count"), -1)
        return self.select(np.append(np.arange(self.n_experts), newcomers))

    def remove_expert(self, expert: int) -> "Deferrer":
        """Drop an expert. Those after move up by one."""
        return self.select(np.delete(np.arange(self.n_experts), self._index(expert)))

    def replace_expert(self, expert: int) -> "Deferrer":
        """Put a newcomer, at the pooled weight, in an expert's place."""
        experts = np.arange(self.n_experts)
        experts[self._index(expert)] = -1
        return self.select(experts)

    def refit(self, problem: Problem, **options: Any) -> Result:
        """`solve` a problem on the present experts, starting from these weights."""
        return solve(problem, start=problem.pack(self.weights, self.intercept), **options)

    def _index(self, expert: int) -> Indices:
        return checks.as_indices([expert], "expert", self.n_experts)
