import numpy as np
import pytest
from scipy.optimize import lsq_linear

from pgdefer import Loss, Problem, audit, simulate, solve
from pgdefer.sets import Simplex

PANEL = simulate.crowd(200, 6, rng=0)
SIGNS = 2.0 * PANEL.labels - 1


def squares(problem, with_diagonal=False):
    rows = problem.design_matrix().toarray() / np.sqrt(200)
    targets, diagonal = SIGNS / np.sqrt(200), (rows**2).sum(axis=0)

    def function(x):
        errors = rows @ x - targets
        return (errors @ errors / 2, rows.T @ errors, diagonal)[: 2 + with_diagonal]

    smoothness = np.linalg.norm(rows, 2) ** 2
    return Loss(function, problem, convex=True, smoothness=smoothness), rows, targets


@pytest.mark.parametrize("method", ["auto", "pgd", "fista"])
@pytest.mark.parametrize("with_diagonal", [False, True])
def test_least_squares_is_solved(method, with_diagonal):
    problem = Problem(PANEL.votes, PANEL.labels)
    loss, rows, targets = squares(problem, with_diagonal)
    result = solve(loss, method, tol=1e-9)
    best = lsq_linear(rows, targets, (problem.lower, problem.upper), "bvls")
    assert result.objective == pytest.approx(best.cost, abs=1e-9)
    assert result.weights.shape == (1, 6)
    assert result.intercept == pytest.approx(best.x[-1], abs=1e-6)


@pytest.mark.parametrize("with_diagonal", [False, True])
def test_a_loss_takes_its_problems_set(with_diagonal):
    loss, _, _ = squares(Problem(PANEL.votes, PANEL.labels, feasible=Simplex()), with_diagonal)
    result, run = solve(loss), []
    assert result.weights.sum() == pytest.approx(1)
    slow = solve(loss, "pgd", callback=lambda step: run.append(step.x))
    assert slow.objective == pytest.approx(result.objective, abs=1e-6)
    assert audit(loss, run, "pgd", optimum=result).holds
    assert solve(loss, "mirror", 1e-3).objective == pytest.approx(result.objective, abs=1e-3)
    assert not audit(loss, [loss.centre] * 500, "pgd").holds


def bowl(x):
    return x @ x / 2, x


def test_plain_bounds_and_strong_convexity():
    loss = Loss(bowl, ([-3, 1], [5, 2]), convex=True, strong_convexity=1)
    assert loss.gap([2, 2]) == pytest.approx(4 - 0.5)
    result = solve(loss, tol=1e-12)
    assert (result.x, result.intercept) == (pytest.approx([0, 1], abs=2e-6), None)


def test_a_loss_that_is_not_convex_is_only_audited():
    loss = Loss(lambda x: (np.cos(x).sum(), -np.sin(x)), ([0], [5]), convex=False, smoothness=1)
    run = [[2.5], [2.5 + np.sin(2.5)]]
    assert audit(loss, run, lambda *_: 0.1, measure="stationarity").holds
    with pytest.raises(ValueError, match="only a convex loss"):
        solve(loss)


@pytest.mark.parametrize(
    ("function", "domain", "method", "cause"),
    [
        (bowl, ([1], [0]), "auto", "upper - lower"),
        (bowl, ([0], [np.inf]), "auto", "domain must be"),
        (bowl, ([0], [1]), "pgd", "give one as smoothness"),
        (bowl, ([0], [1]), "sgd", "needs a pgdefer.Problem"),
        (lambda x: x @ x, ([0], [1]), "auto", r"must return \(value, gradient\)"),
        (lambda x: (np.nan, x), ([0], [1]), "auto", "value must be finite"),
        (lambda x: (0, [1, 2]), ([0], [1]), "auto", "gradient needs one value per parameter"),
    ],
)
def test_mistakes_are_named(function, domain, method, cause):
    with pytest.raises(ValueError, match=cause):
        solve(Loss(function, domain, convex=True), method)
