"""Minimise floor . L + strength max L + penalties over the groups' losses L, with a lower bound."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...core import checks
from ...core.checks import Floats, Indices
from ...core.groups import Groups, SmoothedWorst
from ...core.objective import Objective, Point
from ...core.problem import Problem
from ...core.progress import tick
from ...solvers import auto
from ...solvers.driver import follow

_MAX_ROUNDS = 60
_STEPS_PER_ROUND = 300
_SMALLEST_GAP = 1e-14
# With every group's weight above this, the first stage can itself show Pareto efficiency.
_WEIGHTY = 1e-4
# In groups^2 x parameters, from where the interior-point method is the faster.
_MANY_GROUPS, _CROWDED = 25, 2 * 10**6


class State(NamedTuple):
    point: Point  # its gap is that of the problem with these group weights
    losses: Floats
    penalty: float
    multipliers: Floats
    weights: Floats

    def slack(self, worst: SmoothedWorst) -> float:
        """How far the weighted loss lies below the one with the worst group's."""
        return worst.unsmoothed(self.losses) - float(self.weights @ self.losses)

    @property
    def pareto_gap(self) -> float:
        """If no group rises and one falls by d, the weighted objective falls by its weight * d."""
        lightest = float(self.weights.min())
        return self.point.gap / lightest if lightest > 0 else np.inf


class _Smoothed(Objective):
    """The smoothed worst loss plus the penalties. Its gradient is a reweighted problem's."""

    convex = True

    def __init__(self, problem: Problem, groups: Groups, worst: SmoothedWorst) -> None:
        self.problem, self.groups, self.worst = problem, groups, worst
        self.box, self.constraint = problem.box, problem.constraint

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


class Search:
    """The method of multipliers, under one budget of steps.

    Among many groups an interior-point method goes first, and usually leaves nothing to do.
    """

    def __init__(self, problem: Problem, groups: Groups, tol: float, steps: int) -> None:
        self.problem, self.groups, self.tol, self.steps_left = problem, groups, tol, steps
        self._interior, n_groups = None, len(groups.names)
        cells = n_groups * problem.n_parameters
        crowded = n_groups >= _MANY_GROUPS and _CROWDED / n_groups <= cells <= checks.MAX_WEIGHTS
        if crowded and problem.feasible is None:  # its barrier is the box's
            from .interior import InteriorPoint

            self._interior = InteriorPoint(problem, groups)

    def minimise(self, floor: Floats, x: Floats, centre: Floats) -> tuple[State, float]:
        """The best state found, and a lower bound on the optimum."""
        worst, lower_bound = SmoothedWorst(floor, centre, 10.0), -np.inf
        if self._interior and worst.strength > 1e-6 and self.steps_left:
            best, lower_bound = self._best(worst, self._interior_states(worst, x))
            if best.slack(worst) + best.point.gap <= self.tol / 2:
                return best, lower_bound
            x, worst = best.point.x, SmoothedWorst(floor, best.multipliers, 10.0)
        best, other_bound = self._best(worst, self._rounds(worst, x))
        return best, max(lower_bound, other_bound)

    def _best(self, worst: SmoothedWorst, states: Iterator[State]) -> tuple[State, float]:
        best, best_rank, lower_bound, idle = None, np.inf, -np.inf, 0
        for state in islice(states, _MAX_ROUNDS):
            weighted = float(state.weights @ state.losses)
            lower_bound = max(lower_bound, weighted + state.penalty - state.point.gap)
            # A tenth of the tolerance leaves the second stage room to trade.
            slack = state.slack(worst) / max(self.tol / 10, _SMALLEST_GAP)
            rank = max(slack, state.point.gap / self._wanted_gap(worst, state))
            idle = 0 if rank < 0.9 * best_rank else idle + 1
            if best is None or rank < best_rank:
                best, best_rank = state, rank
            if rank <= 1 or idle >= 10 or not self.steps_left:
                break
        assert best is not None
        return best, lower_bound

    def _wanted_gap(self, worst: SmoothedWorst, state: State) -> float:
        lightest = float(state.weights.min())
        share = min(lightest, 0.1) if worst.floor.all() or lightest > _WEIGHTY else 0.1
        return max(self.tol * share, _SMALLEST_GAP)

    def _interior_states(self, worst: SmoothedWorst, x: Floats) -> Iterator[State]:
        assert self._interior is not None
        least = max(self.tol / 1000, _SMALLEST_GAP)
        for point, multipliers in self._interior.iterates(worst.floor, x, least):
            self.steps_left -= 1
            tick()
            yield self._state(worst, point, multipliers)

    def _rounds(self, worst: SmoothedWorst, x: Floats) -> Iterator[State]:
        tol = 1e-3
        while True:
            smoothed = _Smoothed(self.problem, self.groups, worst)
            steps = min(self.steps_left, _STEPS_PER_ROUND)
            run = follow(auto.iterates(smoothed, x, tol), tol, steps, keep_last=True)
            x, self.steps_left = run.best.x, self.steps_left - run.n_iter
            state = self._state(worst, x, worst.multipliers(smoothed.group_losses(x)))
            yield state
            slack, wanted = state.slack(worst), self._wanted_gap(worst, state)
            tol = wanted if slack < 10 * self.tol else max(wanted, min(tol, slack / 100))
            worst = SmoothedWorst(worst.floor, state.multipliers, min(5 * worst.rho, 1e5))

    def _state(self, worst: SmoothedWorst, x: Floats, multipliers: Floats) -> State:
        problem, weights = self.problem, worst.floor + worst.strength * multipliers
        point = problem.reweighted(self.groups.case_weights(weights)).at(x)
        losses = self.groups.means(problem.losses(x))
        return State(point, losses, problem.penalty(x), multipliers, weights)
