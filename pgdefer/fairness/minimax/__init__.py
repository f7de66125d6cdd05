"""Fairness across groups: balanced weights, minimax, and the trade-off between mean and worst."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...core import checks
from ...core.checks import Floats
from ...core.groups import Groups, SmoothedWorst
from ...core.problem import Problem
from ...kernels.clock import working_time
from ...solvers import DEFAULT_MAX_ITER, solve, starting_point
from ...solvers.driver import Run, summary
from ...solvers.result import Result
from .multipliers import Search, State


@dataclass(frozen=True, eq=False)
class FairResult(Result):
    """A `Result` whose objective is (1 - strength) mean + strength worst loss, plus the penalties.

    Attributes
    ----------
    groups : the groups' names, or (name, label) pairs
    group_losses : each group's log-loss
    group_weights : the weights, summing to 1, under which this point is optimal
    mean_loss : the log-loss over all cases
    pareto_gap : the most that any group's objective can fall while no other's rises
    """

    groups: list[Any] = field(repr=False)
    group_losses: Floats
    group_weights: Floats
    mean_loss: float
    pareto_gap: float


def balanced(problem: Problem, sensitive_features: Any, *, by_label: bool = False) -> Problem:
    """The problem in which every group's loss counts equally. Costs keep the original weights.

    With ``by_label`` the groups are (group, label) pairs.
    """
    groups = Groups.of(problem, sensitive_features, by_label)
    return problem.reweighted(groups.within / len(groups.names))


def solve_minimax(
    problem: Problem,
    sensitive_features: Any,
    tol: float = 1e-6,
    max_iter: int | None = None,
    *,
    strength: float = 1.0,
    by_label: bool = False,
    start: Any = None,
) -> FairResult:
    """Minimise the worst group's log-loss plus the penalties, leaving no group worse for nothing.

    Parameters
    ----------
    sensitive_features : (n,) group names, or (n, columns) for their intersections
    max_iter : int, optional
        The most steps, over all rounds.
    strength : float in [0, 1]
        The share of the worst group's loss in the objective; the mean loss has the rest.
    by_label : bool
        Take (group, label) pairs as the groups, which evens out false positives and negatives.
    start : as for `solve`
    """
    began = working_time()
    tol, strength = checks.as_number(tol, "tol"), checks.as_number(strength, "strength", high=1)
    steps = DEFAULT_MAX_ITER["auto"] if max_iter is None else checks.as_count(max_iter, "max_iter")
    groups = Groups.of(problem, sensitive_features, by_label)
    method = Search(problem, groups, tol, steps)
    goal = SmoothedWorst((1 - strength) * groups.masses, groups.masses, 1.0)
    state, lower_bound = method.minimise(goal.floor, starting_point(problem, start), groups.masses)

    def gap_of(state: State) -> float:
        return max(goal.unsmoothed(state.losses) + state.penalty - lower_bound, 0.0)

    # Give every group a small weight, the largest that keeps the answer within the tolerance.
    share = 0.01
    while share > 1e-11 and state.pareto_gap > tol >= gap_of(state) and method.steps_left:
        floor = (1 - share) * goal.floor + share / len(groups.names)
        efficient, _ = method.minimise(floor, state.point.x, state.multipliers)
        if (excess := gap_of(efficient)) <= tol:
            state = efficient
            break
        # The excess falls about as the square of the share.
        share *= float(np.clip(np.sqrt(tol / excess) / 2, 1e-3, 0.1))

    gap = gap_of(state)
    reason = "rounding allows no more progress" if method.steps_left else "steps ran out"
    value = goal.unsmoothed(state.losses) + state.penalty
    point = state.point._replace(value=value, gap=gap)
    result = FairResult(
        **summary(problem, Run(point, steps - method.steps_left, reason, None), tol, began),
        groups=groups.names,
        group_losses=state.losses,
        group_weights=state.weights,
        mean_loss=float(groups.masses @ state.losses),
        pareto_gap=state.pareto_gap,
    )
    result.warn_if_short()
    return result


def fairness_path(
    problem: Problem, sensitive_features: Any, strengths: Any = None, **options: Any
) -> list[FairResult]:
    """The trade-off curve: `solve_minimax` at each strength (0, 0.1, ..., 1), warm-started."""
    results: list[FairResult] = []
    for strength in np.linspace(0, 1, 11) if strengths is None else strengths:
        results.append(solve_minimax(problem, sensitive_features, strength=strength, **options))
        options["start"] = results[-1]
    return results


class Fairness(NamedTuple):
    minimax: bool
    by_label: bool


FAIRNESS = {
    "balanced": Fairness(False, False),
    "minimax": Fairness(True, False),
    "balanced_by_label": Fairness(False, True),
    "minimax_by_label": Fairness(True, True),
}


def fair_problem(problem: Problem, fairness: str | None, sensitive_features: Any) -> Problem:
    """The problem under a balanced option's weights, or as it is under any other."""
    checks.check_choice(fairness, "fairness", (None, *FAIRNESS))
    if fairness is not None and sensitive_features is None:
        raise ValueError(f"fairness={fairness!r} needs sensitive_features, the group of each case")
    if fairness is None or FAIRNESS[fairness].minimax:
        return problem
    return balanced(problem, sensitive_features, by_label=FAIRNESS[fairness].by_label)


def solve_fairly(
    problem: Problem, fairness: str | None, sensitive_features: Any = None, **options: Any
) -> Result:
    """Solve under None, "balanced", "minimax", "balanced_by_label" or "minimax_by_label"."""
    problem = fair_problem(problem, fairness, sensitive_features)
    if fairness is None or not FAIRNESS[fairness].minimax:
        return solve(problem, **options)
    return solve_minimax(
        problem, sensitive_features, by_label=FAIRNESS[fairness].by_label, **options
    )
