"""What accuracy costs: solves along a multiplier on the experts' costs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Floats, Indices
from ..core.problem import Problem
from ..solvers import solve
from ..solvers.result import Result
from .deferrer import Deferrer
from .pairs import Committee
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
    sequential_cost : the mean when they are asked in turn, for the same decisions
    """

    multiplier: float
    result: Result
    accuracy: float
    cost: float
    questions: float
    sequential_cost: float


def cost_path(
    problem: Problem, multipliers: Any = None, *, held_out: Problem | None = None, tol: float = 1e-6
) -> list[CostPoint]:
    """Solve with ``multiplier * problem.costs`` for each multiplier, each from the last answer.

    By default there are 12, from 0 to where nobody is worth asking. Accuracy and cost are measured
    on the cases of ``held_out``, or else on those of ``problem``, which flatters the accuracy.
    """
    if not problem.costs.any():
        raise ValueError("a cost path needs a problem with costs, such as Problem(..., costs=1.0)")
    if multipliers is None:
        multipliers = np.append(0, _prohibitive(problem) * np.geomspace(1e-3, 1, 11))
    cases = problem if held_out is None else held_out
    n_experts, q = problem.votes.shape[1], cases.cost_weight
    case, expert, vote = cases.votes.triples()
    prices, pairs = problem.costs[:n_experts], Committee(case, expert, cases.votes.shape)
    cells = case * n_experts + expert

    def recorded(asked: Indices, of: Indices) -> Floats:
        return vote[np.searchsorted(cells, asked * n_experts + of)]

    context = (cases.classifier, cases.membership, cases.offset)

    def mean(asked: Committee, per_expert: np.ndarray) -> float:
        return float(np.sum(q[asked.case] * per_expert[asked.expert]))

    path: list[CostPoint] = []
    for multiplier in multipliers:
        priced = problem.replace(costs=checks.as_number(multiplier, "a multiplier") * problem.costs)
        result = solve(priced, tol=tol, start=path[-1].result if path else None)
        deferrer = Deferrer.of(priced, result, pooled=0.0)
        in_turn = ask_in_turn(
            deferrer, recorded, *context, signals=cases.signals, available=pairs, costs=prices
        )
        regions = deferrer.regions(cases.membership, cases.n_cases)
        asked = pairs.subset(regions.blend(result.weights, pairs.case, pairs.expert) > 0)
        accuracy = float(np.sum(q[in_turn.decisions == cases.labels]))
        spent = mean(asked, prices), mean(asked, np.ones(n_experts)), mean(in_turn.asked, prices)
        path.append(CostPoint(float(multiplier), result, accuracy, *spent))
    return path


def _prohibitive(problem: Problem) -> float:
    """A multiplier at which zero is the best weight for every member with a cost."""
    free = problem.costs == 0
    nobody = solve(problem.replace(costs=np.where(free, 0, 1e12)))
    without = problem.replace(costs=None).gradient(nobody.x)
    prices = problem.gradient(nobody.x) - without
    charged = prices > 1e-12 * np.abs(without)
    return max(1.001 * float((-without[charged] / prices[charged]).max(initial=0)), 1e-12)
