"""Deployment, replayed on held-out cases with the votes that were really cast."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..committees import Committee, round_share
from ..core.checks import Floats, Indices
from ..core.votes import Votes
from ..model.cases import Cases
from ..model.model import Model
from ..model.routing import Limits, Staff, route


@dataclass(frozen=True, eq=False)
class Deployment:
    """How `route` will be called. ``capacity`` and ``costs`` are per expert, over all rounds."""

    limits: Limits = field(default_factory=Limits)
    rounds: int = 1
    capacity: Floats | None = None
    costs: Floats | None = None
    available: Votes | None = None  # the votes that may be asked for, if not all

    @property
    def is_limited(self) -> bool:
        """If not, every vote is taken to be in hand."""
        given = self.capacity, self.costs, self.available
        return self.limits != Limits() or any(each is not None for each in given)

    def part(self, rows: Indices, start: float, stop: float) -> "Deployment":
        """For cases that lie between these shares of the table. The parts add up to the whole."""

        def between(whole: Any, phase: Any) -> Any:
            return np.floor(whole * stop + phase) - np.floor(whole * start + phase)

        total, capacity = self.limits.total, self.capacity
        if capacity is not None:
            # Staggered, so that small capacities are not all rounded down in the same part.
            phases = (np.arange(capacity.size) + 0.5) / capacity.size
            capacity = between(np.minimum(capacity, 1e12), phases)
        limits = replace(self.limits, total=None if total is None else int(between(total, 0.5)))
        available = None if self.available is None else self.available.take(rows)
        return replace(self, limits=limits, capacity=capacity, available=available)


def replay(
    model: Model,
    cases: Cases,
    limits: Limits,
    rounds: int = 1,
    capacity: Floats | None = None,
    costs: Floats | None = None,
    available: Votes | None = None,
) -> Cases:
    """The cases with only the votes that `route` asks for, among those who voted.

    Flaggers see every case unasked, so their votes stay.
    """
    cases, shape = model.read(cases), cases.votes.shape
    case, expert, _ = cases.votes.triples()
    flags = (case * shape[1] + expert)[is_flagger(model, cases)[expert]]
    cells, available = np.empty(0, np.intp), cases.votes if available is None else available

    def answered() -> Cases:
        asked = Committee(*np.divmod(np.union1d(cells, flags), max(shape[1], 1)), shape)
        return replace(cases, votes=asked.restrict(cases.votes))

    for rounds_left in range(rounds, 0, -1):
        total = limits.total and round_share(limits.total - cells.size, rounds_left)
        if total == 0:
            break
        staff = Staff(experts=cases.experts, available=available, capacity=capacity, costs=costs)
        asked = route(model, answered(), staff, replace(limits, total=total)).committee
        if not asked.case.size:
            break
        cells = np.union1d(cells, asked.case * shape[1] + asked.expert)
        capacity = None if capacity is None else capacity - asked.load[: shape[1]]
    return answered()


def is_flagger(model: Model, cases: Cases) -> np.ndarray:
    """For each of the cases' experts."""
    return model.scorer.silent_answers[model.places(cases.experts)] >= 0


def questions_asked(model: Model, cases: Cases) -> int:
    return int(np.count_nonzero(~is_flagger(model, cases)[cases.votes.triples()[1]]))
