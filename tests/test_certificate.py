"""The gap from the curvature. The tangent's is checked against its formula in test_problem.py."""

import numpy as np
import pytest

from pgdefer import Problem, simulate, solve
from pgdefer.core import duality
from pgdefer.sets import Knapsack, Simplex
from tests.awkward import awkward_arguments
from tests.oracles import Formulas


def near(problem, best, rng):
    """A point beside the optimum, on its face or just off it."""
    noise = rng.standard_normal(best.size) * 10 ** rng.uniform(-6, -1)
    at_bound = (best == problem.lower) | (best == problem.upper)
    return problem.project(best + noise * (~at_bound | (rng.random(best.size) < 0.1)))


@pytest.mark.parametrize("feasible", [None, Simplex(), Knapsack(0.7)])
def test_the_gap_is_true_near_the_optimum_of_awkward_problems(feasible):
    tightened = []
    for seed in range(120):
        arguments, rng = awkward_arguments(seed, 2 + seed % 3), np.random.default_rng(seed)
        problem = Problem(**arguments, feasible=feasible)
        best = solve(problem, tol=1e-8)
        for _ in range(6):
            point = problem.at(near(problem, best.x, rng))
            gap, excess = problem.gap(point.x), point.value - best.objective
            assert excess <= gap + 1e-12 * max(point.value, 1), seed
            tightened.append(gap < point.gap / 2)
    assert np.mean(tightened) > 0.1


@pytest.mark.parametrize("n_classes", [2, 4])
def test_on_all_the_cases_the_bound_itself_is_nearly_exact(n_classes):
    """`Problem.gap` also takes the larger of it and an estimate, which could hide a fault."""
    panel, rng = simulate.crowd(300, 12, n_classes=n_classes, rng=0), np.random.default_rng(0)
    offset = rng.standard_normal((300, n_classes))
    problem = Problem(panel.votes, panel.labels, offset=offset, ridge=0.01)
    best, ratios = solve(problem, tol=1e-13), []
    for _ in range(200):
        point = problem.at(near(problem, best.x, rng))
        # Some coordinates that the step would turn are left out, to be bounded unseen.
        chosen = np.flatnonzero((point.x != 0) | (rng.random(point.x.size) < 0.5))
        plan = duality.GapPlan(0.0, chosen, 300, 1)
        gap = duality.gap(problem._design, problem._q, 0.0, problem.box, point, plan)
        ratios.append((point.value - best.objective - 1e-15) / gap)
    assert 0.99 < max(ratios) <= 1


@pytest.mark.parametrize(("n_classes", "difficulty"), [(2, 0.5), (5, 0.5), (2, 0.03)])
def test_a_solve_ends_long_before_the_tangent_could_show_it(n_classes, difficulty):
    panel = simulate.crowd(12_000, 40, n_classes=n_classes, difficulty=difficulty, rng=0)
    problem = Problem(panel.votes, panel.labels)
    result, watched = solve(problem), solve(problem, record=True)
    formulas = Formulas(panel.votes.to_matrix(), panel.labels, n_classes=n_classes)
    assert formulas.gap(result.x) > 10 * 1e-6
    assert result.objective - solve(problem, tol=1e-12).objective <= result.gap
    assert result.gap == problem.gap(result.x) == watched.history.gap[-1]
    assert np.array_equal(result.x, watched.x)
