"""A fitted deferrer, apart from the cases that it was fitted on."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Floats, Indices
from ..core.coding import Coding
from ..core.design import design_of
from ..core.members import Members
from ..core.membership import Membership
from ..core.problem import Problem, free_intercepts
from ..core.votes import as_votes
from ..solvers import solve
from ..solvers.result import Result
from .pooling import pooled_fit


def _pick_experts(table: np.ndarray, experts: Indices, newcomer: Any) -> Any:
    """``table[:, experts]``, with ``newcomer`` wherever the index is -1."""
    picked = np.full((len(table), experts.size, *table.shape[2:]), newcomer, table.dtype)
    picked[:, experts >= 0] = table[:, experts[experts >= 0]]
    return picked


def decisions(scores: Floats) -> Indices:
    """The class of highest score, and the lowest such if they tie."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


@dataclass(frozen=True, eq=False)
class Deferrer:
    """Weights that score new cases. Build one with `Deferrer.of`, or by keyword from arrays.

    Attributes
    ----------
    weights : (k, m): the experts', then ``n_signals`` more, then one if ``has_classifier``
    intercept : a float with two classes, and otherwise (C,), which is what gives C
    coding, scale, evidence : as in the `Problem`
    pooled, pooled_evidence : what a newcomer starts with; by default 0, and the experts' mean table
    priority : (k, experts), whom to ask first; by default the weights
    pooled_priority : a newcomer's priority; by default ``pooled``
    """

    weights: Floats = field(repr=False)
    intercept: Any = 0.0
    coding: str = "signed"
    scale: float = 4.0
    has_classifier: bool = False
    pooled: float = 0.0
    priority: Any = field(default=None, repr=False)
    pooled_priority: Any = None
    evidence: Any = field(default=None, repr=False)
    n_signals: int = 0
    pooled_evidence: Any = field(default=None, repr=False)
    coder: Coding = field(init=False, repr=False)

    def __post_init__(self) -> None:
        settle, limit = partial(object.__setattr__, self), checks.MAX_MAGNITUDE
        weights = np.atleast_2d(checks.as_numbers(self.weights, "weights")).astype(float, order="C")
        checks.as_table(weights, "weights", weights.shape[:2], "regions, members", 0, limit)
        settle("weights", weights)
        checks.check_limit(self.n_signals + self.has_classifier, weights.shape[1], "other members")
        sized_by = self.intercept if np.ndim(self.intercept) else self.evidence
        n_classes = checks.as_n_classes(2 if sized_by is None else np.shape(sized_by)[-1])
        free = free_intercepts(self.intercept, n_classes)
        checks.check_range(free, "intercept", -limit, limit)
        settle("intercept", float(free[0]) if n_classes == 2 else np.append(0.0, free))
        settle("coder", Coding.of(self.coding, self.n_experts, n_classes, self.evidence))
        settle("evidence", self.coder.evidence)
        if self.priority is None:
            settle("priority", weights[:, : self.n_experts].copy())
        if self.pooled_priority is None:
            settle("pooled_priority", self.pooled)
        if self.pooled_evidence is None and self.evidence is not None:
            settle(
                "pooled_evidence", self.evidence.mean(0) if self.n_experts else np.eye(n_classes)
            )

    @classmethod
    def of(cls, problem: Problem, result: Result, pooled: float | None = None) -> "Deferrer":
        """The deferrer that ``result`` found for ``problem``."""
        if result.weights.shape != problem.shape:
            raise ValueError(f"the result has shape {result.weights.shape}, not {problem.shape}")
        return cls(
            weights=result.weights,
            intercept=result.intercept,
            coding=problem.coding,
            scale=problem.scale,
            evidence=problem.evidence,
            n_signals=0 if problem.signals is None else problem.signals.shape[1],
            has_classifier=problem.classifier is not None,
            pooled=pooled_fit(problem).shared if pooled is None else pooled,
        )

    @property
    def n_experts(self) -> int:
        return self.weights.shape[1] - self.n_signals - self.has_classifier

    @property
    def n_classes(self) -> int:
        return self.coder.n_classes

    def members(
        self, votes: Any, classifier: Any, membership: Any, offset: Any, signals: Any
    ) -> Members:
        """New cases, checked against what the weights were fitted for."""
        if (classifier is not None) != self.has_classifier:
            raise ValueError("give classifier probabilities if and only if the deferrer had them")
        members = Members.of(
            as_votes(votes, self.n_classes), signals, classifier, membership, offset
        )
        if members.n_signals != self.n_signals:
            raise ValueError(f"the deferrer has {self.n_signals} signals, not {members.n_signals}")
        return members

    def scores(
        self,
        votes: Any,
        classifier: Any = None,
        membership: Any = None,
        offset: Any = None,
        *,
        signals: Any = None,
    ) -> Floats:
        """Each case's scores (n, C), or with two classes (n,) the log-odds of label 1."""
        members = self.members(votes, classifier, membership, offset, signals)
        if members.shape != self.weights.shape:
            raise ValueError(
                f"the deferrer has (regions, members) = {self.weights.shape}, but the votes and "
                f"membership have {members.shape}"
            )
        x = np.append(self.weights, free_intercepts(self.intercept, self.n_classes))
        return design_of(members, self.coder, float(self.scale)).scores(x)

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
        own = _pick_experts(self.weights, experts, self.pooled)
        evidence = self.evidence
        if evidence is not None:
            evidence = _pick_experts(evidence[None], experts, self.pooled_evidence)[0]
        return replace(
            self,
            evidence=evidence,
            weights=np.hstack([own, self.weights[:, self.n_experts :]]),
            priority=_pick_experts(self.priority, experts, self.pooled_priority),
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
