"""Fairness across groups: balanced weights, minimax, and the trade-off between mean and worst."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..core import checks
from ..core.checks import Floats, Indices
from ..core.objective import ConvexObjective, Point
from ..core.problem import Problem
from ..kernels.clock import working_time
from ..solvers import DEFAULT_MAX_ITER, auto, solve, starting_point
from ..solvers.driver import Run, follow, summary
from ..solvers.result import Result
from .groups import Groups, SmoothedWorst

_MAX_ROUNDS = 60
_STEPS_PER_ROUND = 300
_SMALLEST_GAP = 1e-14
# With every group's weight above this, the first stage can itself show Pareto efficiency.
_WEIGHTY = 1e-4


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
    method = _Multipliers(problem, groups, tol, steps)
    goal = SmoothedWorst((1 - strength) * groups.masses, groups.masses, 1.0)
    state, lower_bound = method.minimise(goal.floor, starting_point(problem, start), groups.masses)

    def gap_of(state: _State) -> float:
        return max(goal.unsmoothed(state.losses) + state.penalty - lower_bound, 0.0)

    # Give every group a small weight, the largest that keeps the answer within the tolerance.
    for share in 10.0 ** -np.arange(2, 11):
        if state.pareto_gap <= tol or gap_of(state) > tol or not method.steps_left:
            break
        floor = (1 - share) * goal.floor + share / len(groups.names)
        efficient, _ = method.minimise(floor, state.point.x, state.multipliers)
        if gap_of(efficient) <= tol:
            state = efficient
            break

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


class _State(NamedTuple):
    point: Point  # its gap is that of the problem with these group weights
    losses: Floats
    penalty: float
    multipliers: Floats
    weights: Floats

    @property
    def pareto_gap(self) -> float:
        """If no group rises and one falls by d, the weighted objective falls by its weight * d."""
        lightest = float(self.weights.min())
        return self.point.gap / lightest if lightest > 0 else np.inf


class _Smoothed(ConvexObjective):
    """The smoothed worst loss plus the penalties. Its gradient is a reweighted problem's."""

    def __init__(self, problem: Problem, groups: Groups, worst: SmoothedWorst) -> None:
        self.problem, self.groups, self.worst = problem, groups, worst
        self.box = problem.box

    @property
    def n_cases(self) -> int:
        return self.problem.n_cases

    def group_losses(self, x: Floats) -> Floats:
        return self.groups.means(self.problem.losses(x))

    def _weighted(self, group_weights: Floats) -> Problem:
        return self.problem.reweighted(self.groups.case_weights(group_weights))

    def at(self, x: Floats) -> Point:
        weights, discount = self.worst.weigh(self.group_losses(x))
        point = self._weighted(weights).at(x)
        return point._replace(value=point.value - discount)

    def sampled_hessian(self, x: Floats, chosen: Indices, n_cases: int) -> Floats:
        weights, _ = self.worst.weigh(self.group_losses(x))
        return self._weighted(weights).sampled_hessian(x, chosen, n_cases)

    def hessian_cost(self, n_chosen: int, n_cases: int) -> float:
        return 1 + self.problem.hessian_cost(n_chosen, n_cases) / 3

    def stiff_directions(self, x: Floats) -> Floats:
        """The smoothing adds rho J' J, where J holds the active groups' centred gradients."""
        active = np.flatnonzero(self.worst.multipliers(self.group_losses(x)))
        if active.size < 2 or active.size * x.size > checks.MAX_WEIGHTS:
            return super().stiff_directions(x)
        numbers = np.arange(len(self.groups.names))
        gradients = np.array([self._weighted(1.0 * (numbers == g)).at(x).gradient for g in active])
        return np.sqrt(self.worst.strength * self.worst.rho) * (gradients - gradients.mean(axis=0))


@dataclass
class _Multipliers:
    """The method of multipliers, under one budget of steps."""

    problem: Problem
    groups: Groups
    tol: float
    steps_left: int

    def minimise(self, floor: Floats, x: Floats, centre: Floats) -> tuple[_State, float]:
        """Minimise floor . L + strength max L + penalties; also bound its optimum from below."""
        rho, inner_tol = 10.0, 1e-3
        best, best_rank, lower_bound, idle = None, np.inf, -np.inf, 0
        for _ in range(_MAX_ROUNDS):
            worst = SmoothedWorst(floor, centre, rho)
            state = self._round(worst, x, inner_tol)
            weighted = float(state.weights @ state.losses)
            lower_bound = max(lower_bound, weighted + state.penalty - state.point.gap)
            slack = worst.unsmoothed(state.losses) - weighted
            lightest = float(state.weights.min())
            # A tenth of the tolerance leaves the second stage room to trade.
            wanted = self.tol * (min(lightest, 0.1) if floor.all() or lightest > _WEIGHTY else 0.1)
            wanted = max(wanted, _SMALLEST_GAP)
            rank = max(slack / max(self.tol / 10, _SMALLEST_GAP), state.point.gap / wanted)
            idle = 0 if rank < 0.9 * best_rank else idle + 1
            if rank < best_rank:
                best, best_rank = state, rank
            if rank <= 1 or idle >= 10 or not self.steps_left:
                break
            x, centre, rho = state.point.x, state.multipliers, min(5 * rho, 1e5)
            inner_tol = (
                wanted if slack < 10 * self.tol else max(wanted, min(inner_tol, slack / 100))
            )
        assert best is not None
        return best, lower_bound

    def _round(self, worst: SmoothedWorst, x: Floats, tol: float) -> _State:
        smoothed = _Smoothed(self.problem, self.groups, worst)
        steps = min(self.steps_left, _STEPS_PER_ROUND)
        run = follow(auto.iterates(smoothed, x, tol), tol, steps, keep_last=True)
        self.steps_left -= run.n_iter
        x, losses = run.best.x, smoothed.group_losses(run.best.x)
        multipliers, weights = worst.multipliers(losses), worst.weigh(losses)[0]
        return _State(run.best, losses, self.problem.penalty(x), multipliers, weights)
