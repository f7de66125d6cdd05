from itertools import islice

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgdefer
from pgdefer import Problem, balanced, solve, solve_minimax
from pgdefer.core.groups import Groups
from pgdefer.fairness.minimax import multipliers
from pgdefer.fairness.minimax.interior import InteriorPoint
from pgdefer.testing import problem_arguments
from tests.awkward import awkward_arguments
from tests.oracles import Formulas, cvxpy_optimum


def shares_by_group(formulas, groups):
    rows = np.array([formulas.q * (groups == g) for g in np.unique(groups[formulas.q > 0])])
    return rows / rows.sum(axis=1, keepdims=True)


@settings(max_examples=60)
@given(problem_arguments(), st.integers(1, 5), st.sampled_from([1.0, 1.0, 0.4, 0.0]), st.booleans())
def test_minimax_and_balanced_match_cvxpy(arguments, n_groups, strength, by_label):
    formulas, problem = Formulas(**arguments), Problem(**arguments)
    groups = np.arange(problem.n_cases) % n_groups
    shares = shares_by_group(formulas, 2 * groups + formulas.y if by_label else groups)
    fair = solve_minimax(problem, groups, strength=strength, by_label=by_label)
    losses = formulas.losses(fair.x)
    assert fair.group_losses == pytest.approx(shares @ losses, abs=1e-12)
    own = strength * (shares @ losses).max() + (1 - strength) * formulas.q @ losses
    assert fair.objective == pytest.approx(own + formulas.penalty(fair.x), abs=1e-11)
    optimum = cvxpy_optimum(
        formulas, lambda each: strength * cp.max(shares @ each) + (1 - strength) * formulas.q @ each
    )
    assert fair.objective - fair.gap - 1e-11 <= optimum <= fair.objective + 1e-6
    assert fair.gap <= 1e-6
    even = solve(balanced(problem, groups, by_label=by_label))
    assert even.objective == pytest.approx(
        cvxpy_optimum(formulas, lambda each: shares.mean(axis=0) @ each), abs=1e-6
    )


def test_minimax_converges_on_awkward_problems():
    for seed in range(120):
        problem = Problem(**awkward_arguments(seed))
        assert solve_minimax(problem, np.arange(problem.n_cases) % (1 + seed % 6)).converged


def test_an_easy_group_is_not_left_worse_off_for_nothing():
    rng, n = np.random.default_rng(0), 400
    labels, easy = rng.integers(0, 2, n), np.arange(n) < 200
    cast = np.where(rng.random(n) < np.where(easy, 0.97, 0.6), labels, 1 - labels)
    votes = np.where(np.column_stack([easy, ~easy]), cast[:, None], np.nan)
    problem = Problem(votes, labels, intercept=False)
    fair = solve_minimax(problem, np.where(easy, "easy", "hard"))
    # Each group has its own expert, so its best loss is the entropy of that expert's errors.
    rates = np.array([np.mean((cast == labels)[rows]) for rows in (easy, ~easy)])
    assert fair.groups == ["easy", "hard"]
    assert fair.group_losses == pytest.approx(
        -rates * np.log(rates) - (1 - rates) * np.log(1 - rates), abs=1e-6
    )
    assert fair.pareto_gap <= 1e-6


@pytest.fixture(scope="module")
def panel():
    simulated = pgdefer.simulate.biased_panel(600, rng=2)
    return Problem(simulated.votes, simulated.labels), simulated.groups


def test_the_trade_off_runs_from_the_mean_to_the_worst(panel):
    problem, groups = panel
    path = pgdefer.fairness_path(problem, groups, tol=1e-9)
    means, worsts = np.transpose([(fit.mean_loss, fit.group_losses.max()) for fit in path])
    assert means[0] == pytest.approx(solve(problem).objective, abs=1e-6)
    assert np.diff(means).min() > -1e-6
    assert np.diff(worsts).max() < 1e-6
    assert worsts[-1] < worsts[0] - 0.005


def test_one_group_is_the_plain_fit_and_columns_make_intersections(panel):
    problem, groups = panel
    assert solve_minimax(problem, ["all"] * 600).objective == pytest.approx(
        solve(problem).objective, abs=1e-6
    )
    columns = pd.DataFrame({"dialect": groups, "site": ["north", "south"] * 300})
    assert solve_minimax(problem, columns).groups == [
        (0, "north"),
        (0, "south"),
        (1, "north"),
        (1, "south"),
    ]


def test_a_short_minimax_warns_with_a_true_gap(panel):
    with pytest.warns(pgdefer.ConvergenceWarning, match="steps ran out"):
        short = solve_minimax(*panel, max_iter=1)
    assert short.gap >= short.objective - solve_minimax(*panel).objective > 1e-6


@pytest.mark.parametrize(
    ("groups", "cause"),
    [(["a"], "per case"), (["a", None], "missing for case 1"), ([np.nan, 1], "case 0")],
)
def test_bad_groups_are_refused(groups, cause):
    with pytest.raises(ValueError, match=cause):
        solve_minimax(Problem([[1], [0]], [1, 0]), groups)


@settings(max_examples=40)
@given(problem_arguments(max_classes=4), st.integers(2, 6), st.sampled_from([1.0, 0.4]))
def test_the_interior_point_method_alone_reaches_the_optimum(arguments, n_groups, strength):
    formulas, problem = Formulas(**arguments), Problem(**arguments)
    codes = np.arange(problem.n_cases) % n_groups
    groups, shares = Groups.of(problem, codes), shares_by_group(formulas, codes)
    floor, start = (1 - strength) * groups.masses, problem.project(0 * problem.centre)
    found = min(
        strength * (shares @ losses).max()
        + (1 - strength) * formulas.q @ losses
        + formulas.penalty(x)
        for x, _ in islice(InteriorPoint(problem, groups).iterates(floor, start, 1e-9), 80)
        for losses in [formulas.losses(x)]
    )
    optimum = cvxpy_optimum(
        formulas, lambda each: strength * cp.max(shares @ each) + (1 - strength) * formulas.q @ each
    )
    assert found == pytest.approx(optimum, abs=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_hundreds_of_groups_take_few_steps(n_classes, monkeypatch):
    panel = pgdefer.simulate.crowd(3000, 200, votes_per_case=7, n_classes=n_classes, rng=0)
    arguments = {"votes": panel.votes.to_matrix(), "labels": panel.labels, "n_classes": n_classes}
    codes, formulas = np.arange(3000) % 200, Formulas(**arguments)
    fair = solve_minimax(Problem(**arguments), codes, max_iter=80)
    assert fair.objective == pytest.approx(np.bincount(codes, formulas.losses(fair.x)).max() / 15)
    monkeypatch.setattr(multipliers, "_MANY_GROUPS", 1000)
    smoothed = solve_minimax(Problem(**arguments), codes, tol=1e-4)
    assert -1e-6 <= smoothed.objective - fair.objective <= smoothed.gap
    assert (fair.weights == 0).sum() > 20


def test_many_groups_converge_on_awkward_problems(monkeypatch):
    monkeypatch.setattr(multipliers, "_MANY_GROUPS", 2)
    monkeypatch.setattr(multipliers, "_CROWDED", 0)
    for seed in range(60):
        problem = Problem(**awkward_arguments(seed, 2 + seed % 2))
        assert solve_minimax(problem, np.arange(problem.n_cases) % 7).converged
