import numpy as np
import pytest
from hypothesis import given, settings

from pgdefer import ConvergenceWarning, Problem, simulate, solve, with_dropout
from pgdefer.solvers import solve_quietly
from pgdefer.solvers.minibatch import Minibatches
from pgdefer.testing import problem_arguments
from tests.oracles import Formulas


def crowd(n_classes=2, n_experts=5):
    panel = simulate.crowd(300, n_experts, n_classes=n_classes, rng=0)
    return Problem(panel.votes, panel.labels)


@settings(max_examples=40)
@given(problem_arguments(max_classes=5, sample_weight=None))
def test_a_batch_of_every_case_gives_the_formula(arguments):
    problem, formulas = Problem(**arguments), Formulas(**arguments)
    x = formulas.random_point()
    found = Minibatches(problem).gradient(x, np.arange(problem.n_cases))
    assert found == pytest.approx(formulas.gradient(x), abs=1e-9)


@settings(max_examples=40)
@given(problem_arguments(max_classes=5))
def test_the_design_matrix_is_the_formula(arguments):
    problem, rows = Problem(**arguments), Formulas(**arguments).A
    rows = rows[:, 1] - rows[:, 0] if problem.n_classes == 2 else np.concatenate(rows)
    assert problem.design_matrix().toarray() == pytest.approx(rows, abs=1e-12)


@pytest.mark.parametrize("mass", [0.2, 1, 7])
def test_the_noise_is_nearly_met_whatever_the_weights_sum_to(mass):
    """Far out, one of two opposite labels has the whole gradient and the other has none."""
    problem = Problem([[1], [1]], [0, 1]).reweighted([mass / 100, 0.99 * mass])
    batches = Minibatches(problem, 1)
    each = np.array([batches.gradient([0, -24], [case]) for case in (0, 1)])
    assert [0.01, 0.99] @ (each**2).sum(axis=1) == pytest.approx(0.99 * batches.noise**2)


def test_a_matrix_that_is_too_large_to_keep_gives_the_same_gradients(monkeypatch):
    problem, cases = crowd(3), [7, 0, 7]
    kept = Minibatches(problem).gradient(problem.centre, cases)
    monkeypatch.setattr("pgdefer.solvers.minibatch._MOST_KEPT", 0)
    assert np.array_equal(Minibatches(problem).gradient(problem.centre, cases), kept)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_drawn_batches_are_unbiased_under_weights_and_fresh_dropout(n_classes):
    rng, rates = np.random.default_rng(0), [0.0, 0.5, 0.9]
    votes, labels = rng.integers(n_classes, size=(2, 3, 3))
    problem = Problem(votes, labels[0], n_classes=n_classes).reweighted([1.5, 0.0, 0.5])
    batches, x = Minibatches(problem, 50, rates, rng), problem.centre
    draws = np.array([batches.gradient(x) for _ in range(400)])
    error = draws.mean(axis=0) - with_dropout(problem, rates, n_masks=None).gradient(x)
    assert (np.abs(error) <= 4 * draws.std(axis=0) / 20 + 1e-12).all()
    assert draws.var(axis=0).sum() <= batches.noise**2


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_answer_nears_the_optimum_and_is_certified(n_classes):
    problem = crowd(n_classes)
    with pytest.warns(ConvergenceWarning, match="steps ran out"):
        result = solve(problem, method="sgd", batch_size=8, rng=0, max_iter=3001)
    assert result.n_iter == 3001
    assert (result.objective, result.gap) == (problem.value(result.x), problem.gap(result.x))
    assert 0 < result.objective - solve(problem).objective < min(0.005, result.gap)


def test_the_steps_are_the_textbook_ones_whoever_watches():
    problem, seen = crowd(), []
    batches, path = Minibatches(problem, 4, rng=1), [problem.centre]
    for _ in range(40):
        path.append(problem.project(path[-1] - batches.step(40) * batches.gradient(path[-1])))
    options = {"max_iter": 40, "batch_size": 4, "rng": 1}
    quiet = solve_quietly(problem, "sgd", **options)
    watched = solve_quietly(problem, "sgd", callback=seen.append, **options)
    assert quiet.x == pytest.approx(np.average(path, axis=0, weights=np.arange(41)))
    assert np.array_equal(quiet.x, watched.x)
    assert [step.n_iter for step in seen] == list(range(41))


def test_dropout_leads_away_from_the_optimum_without_it():
    problem = crowd(n_experts=3)
    plain, dropped = solve(problem), with_dropout(problem, 0.7, n_masks=None)
    result = solve_quietly(problem, "sgd", max_iter=3000, start=plain, dropout=0.7, rng=0)
    least = solve(dropped).objective
    assert dropped.value(result.x) - least < (dropped.value(plain.x) - least) / 5
    assert "without dropout" in result.status


def test_a_loose_tolerance_ends_the_run_and_no_steps_give_the_start():
    problem = crowd()
    assert 0 < solve(problem, "sgd", tol=0.5, rng=0).n_iter < 20_000
    assert np.array_equal(solve_quietly(problem, "sgd", max_iter=0).x, problem.centre)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": 10**12}, "past the limit"),
        ({"dropout": 1.5}, "dropout"),
        ({"step": "backtracking"}, "step"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        solve(crowd(), "sgd", **options)
