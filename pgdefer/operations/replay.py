"""Deployment, replayed on held-out cases with the votes that were really cast."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..committees import Committee
from ..core.checks import Floats, Indices, sums_by
from ..core.votes import Votes
from ..model.cases import Cases, keeping
from ..model.model import Model
from ..model.routing import Limits, Staff, route


@dataclass(frozen=True, eq=False)
class Deployment:
    """How `route` will be called. ``capacity`` and ``costs`` are per expert, over all rounds."""

    limits: Limits = field(default_factory=Limits)
    capacity: Floats | None = None
    costs: Floats | None = None
    available: Votes | None = None  # the votes that may be asked for, if not all

    @property
    def is_limited(self) -> bool:
        """If not, every vote is taken to be in hand."""
        given = self.capacity, self.costs, self.available
        return replace(self.limits, rounds=None) != Limits() or any(a is not None for a in given)

    @property
    def on_duty(self) -> Floats:
        """Given ``costs``: a capacity without limit for each expert who has any."""
        capacity = np.ones_like(self.costs) if self.capacity is None else self.capacity
        return np.where(capacity > 0, np.inf, 0.0)

    def part(self, rows: Indices, start: float, stop: float) -> "Deployment":
        """For cases that lie between these shares of the table. The parts add up to the whole."""

        def between(whole: Any, phase: Any) -> Any:
            return np.floor(whole * stop + phase) - np.floor(whole * start + phase)

        total, spend, capacity = self.limits.total, self.limits.spend, self.capacity
        if capacity is not None:
            # Staggered, so that small capacities are not all rounded down in the same part.
            phases = (np.arange(capacity.size) + 0.5) / capacity.size
            capacity = between(np.minimum(capacity, 1e12), phases)
        total, spend = total and int(between(total, 0.5)), spend and spend * (stop - start)
        limits = replace(self.limits, total=total, spend=spend)
        available = None if self.available is None else self.available.take(rows)
        return replace(self, limits=limits, capacity=capacity, available=available)


def replay(
    model: Model,
    cases: Cases,
    limits: Limits,
    capacity: Floats | None = None,
    costs: Floats | None = None,
    available: Votes | None = None,
) -> Cases:
    """The cases with only the votes that `route` asks for, among those who voted.

    Flaggers see every case unasked, so their votes stay.
    """
    # The questions do not depend on the rule for max_gap, which could only refuse them.
    model, cases, shape = model.without_rule, model.read(cases), cases.votes.shape
    case, expert, _ = cases.votes.triples()
    cells, heard = case * shape[1] + expert, is_flagger(model, cases)[expert]
    pairs = Committee(case, expert, shape)
    if available is not None:
        allowed = Committee.of(available, shape[1])
        pairs = pairs.subset(np.isin(cells, allowed.case * shape[1] + allowed.expert))
    while limits.rounds != 0 and limits.total != 0:
        staff = Staff(experts=cases.experts, available=pairs, capacity=capacity, costs=costs)
        plan = route(model, keeping(cases, heard), staff, limits)
        asked = plan.committee
        if not asked.case.size:
            break
        heard[np.searchsorted(cells, asked.case * shape[1] + asked.expert)] = True
        capacity = None if capacity is None else capacity - asked.load
        total = limits.total and limits.total - asked.case.size
        spend = limits.spend and max(limits.spend - plan.bill, 0.0)
        limits = replace(limits, total=total, spend=spend, rounds=(limits.rounds or 1) - 1)
    return keeping(cases, heard)


def is_flagger(model: Model, cases: Cases) -> np.ndarray:
    """For each of the cases' experts."""
    return model.silent_answers[model.places(cases.experts)] >= 0


def bills(model: Model, cases: Cases, costs: Floats | None = None) -> Floats:
    """What each case's votes cost, at ``costs`` for each of the cases' experts, or 1 a question."""
    case, expert, _ = cases.votes.triples()
    fees = np.where(is_flagger(model, cases), 0.0, 1.0 if costs is None else costs)
    return sums_by(case, fees[expert], len(cases))
