"""What accuracy costs: solves along a multiplier on the experts' costs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...core import checks
from ...core.checks import Floats
from ...core.design import design_of
from ...core.problem import Problem
from ...solvers import solve
from ...solvers.result import Result
from ..deferrer import Deferrer, decisions
from ..pairs import Committee
from .sequential import ask_in_turn


@dataclass(frozen=True, eq=False)
class CostPoint:
    """One fit on the path, and what it achieves per case.

    Attributes
    ----------
    multiplier : the factor on the problem's costs
    result : the certified fit
    accuracy : the share of right decisions
    cost, questions : means when every available expert of non-zero weight is asked
    """

    multiplier: float
    result: Result
    accuracy: float
    cost: float
    questions: float
    _in_turn: Callable[[], float] = field(repr=False)

    @cached_property
    def sequential_cost(self) -> float:
        """The mean cost when they are asked in turn, for the same decisions.

        That replay takes many times as long as the fit, so it waits until this is read.
        """
        return self._in_turn()


def cost_path(
    problem: Problem, multipliers: Any = None, *, held_out: Problem | None = None, tol: float = 1e-6
) -> list[CostPoint]:
    """Solve with ``multiplier * problem.costs`` for each multiplier, each from those above it.

    By default there are 12, from 0 to where nobody is worth asking. Accuracy and cost are measured
    on the cases of ``held_out``, or else on those of ``problem``, which flatters the accuracy.
    """
    if not problem.costs.any():
        raise ValueError("a cost path needs a problem with costs, such as Problem(..., costs=1.0)")
    trail: list[tuple[float, Floats]] = []
    if multipliers is None:
        if problem.violation(problem.pack(0.0)):
            raise ValueError("on this feasible set no cost prices everyone out: give multipliers")
        trail.append(_prohibitive(problem))
        multipliers = np.append(0, trail[0][0] * np.geomspace(1e-3, 1, 11))
    factors, fits = [checks.as_number(each, "a multiplier") for each in multipliers], {}
    for factor in sorted(set(factors), reverse=True):
        priced = problem.replace(costs=factor * problem.costs)
        fits[factor] = solve(priced, tol=tol, start=_extrapolated(trail, factor))
        trail = [point for point in trail[-2:] if point[0] != factor] + [(factor, fits[factor].x)]
    results = [fits[factor] for factor in factors]
    bill = _Bill(problem, problem if held_out is None else held_out, results)
    return [bill.point(factor, result) for factor, result in zip(factors, results, strict=True)]


def _extrapolated(trail: list[tuple[float, Floats]], factor: float) -> Floats | None:
    """Along the line through the last two answers, for no farther than they lie apart."""
    if len(trail) < 2:
        return trail[0][1] if trail else None
    (before, earlier), (last, x) = trail[-2:]
    return x + min((last - factor) / (before - last), 1) * (x - earlier)


class _Bill:
    """What the fits of a path achieve and spend on some cases."""

    def __init__(self, problem: Problem, cases: Problem, results: list[Result]) -> None:
        self._problem, self._cases, self._results = problem, cases, results
        self._q, self._labels = cases.cost_weight, cases.labels
        self._prices = problem.costs[: problem.votes.shape[1]]
        if (cases.shape, cases.n_classes) != (problem.shape, problem.n_classes):
            raise ValueError(f"held_out needs the members and regions of {problem}, not {cases}")
        self._design = design_of(cases.members, problem.coder, problem.scale)

    def point(self, multiplier: float, result: Result) -> CostPoint:
        decided = decisions(self._design.scores(result.x, self._problem.fixed_intercept or 0.0))
        accuracy = float(np.sum(self._q * (decided == self._labels)))
        if len(result.weights) == 1:
            load = self._whole_load * (result.weights[0, : self._prices.size] > 0)
        else:
            pairs, regions = self._heard[0], self._cases.members.membership
            load = self._load(
                pairs.subset(regions.blend(result.weights, pairs.case, pairs.expert) > 0)
            )
        spent = float(load @ self._prices), float(load.sum())
        return CostPoint(multiplier, result, accuracy, *spent, partial(self._in_turn, result))

    @cached_property
    def _whole_load(self) -> Floats:
        return self._cases.votes.per_expert(self._q)

    def _load(self, asked: Committee) -> Floats:
        return checks.sums_by(asked.expert, self._q[asked.case], self._prices.size)

    @cached_property
    def _heard(self) -> tuple[Committee, Floats]:
        """The pairs of the experts who ever have a weight, and their votes."""
        case, expert, vote = self._cases.votes.triples()
        kept = np.any([result.weights for result in self._results], axis=(0, 1))[expert]
        return Committee(case[kept], expert[kept], self._cases.votes.shape), vote[kept]

    def _in_turn(self, result: Result) -> float:
        cases, (pairs, votes), width = self._cases, self._heard, self._prices.size
        cells = pairs.case * width + pairs.expert
        found = ask_in_turn(
            Deferrer.of(self._problem, result, pooled=0.0),
            lambda case, expert: votes[np.searchsorted(cells, case * width + expert)],
            cases.classifier,
            cases.membership,
            cases.offset,
            signals=cases.signals,
            available=pairs,
            costs=self._prices,
        )
        return float(self._load(found.asked) @ self._prices)


def _prohibitive(problem: Problem) -> tuple[float, Floats]:
    """A multiplier at which zero is the best weight for every member with a cost, and that x."""
    free = problem.costs == 0
    nobody = solve(problem.replace(costs=np.where(free, 0, 1e12)))
    without = problem.replace(costs=None).gradient(nobody.x)
    prices = problem.penalty_terms[0]
    charged = prices > 1e-12 * np.abs(without)
    return max(1.001 * float((-without[charged] / prices[charged]).max(initial=0)), 1e-12), nobody.x
