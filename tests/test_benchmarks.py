import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import log_expit, log_softmax

from benchmarks.deferral_methods import METHODS, Sample, one_vs_all_loss, softmax_loss
from benchmarks.peers import Explicit, loosest
from pgdefer import Problem, Votes, simulate, solve
from pgdefer.sets import Knapsack, Simplex
from tests.oracles import Formulas


@pytest.mark.parametrize("coding", ["signed", "paper"])
@pytest.mark.parametrize("votes_per_case", [None, 3])
def test_the_scorer_is_right_and_the_peers_solve_the_same_problem(coding, votes_per_case):
    panel, rng = (
        simulate.crowd(80, 30, votes_per_case=votes_per_case, rng=0),
        np.random.default_rng(0),
    )
    membership = None if votes_per_case else rng.dirichlet([1, 1], 80)
    arguments = {"classifier": rng.random(80), "coding": coding, "membership": membership}
    problem, formulas = (
        Problem(panel.votes, panel.labels, **arguments),
        Formulas(panel.votes.to_matrix(), panel.labels, **arguments),
    )
    explicit, x, optimum = (
        Explicit.of(problem),
        formulas.random_point(),
        solve(problem, tol=1e-10).objective,
    )
    value, gradient = explicit.value_and_gradient(x)
    assert value == pytest.approx(formulas.value(x))
    assert gradient == pytest.approx(formulas.gradient(x))
    for peer in ("L-BFGS-B", "Clarabel"):
        assert explicit.score(loosest(peer, explicit, optimum)()) == pytest.approx(
            optimum, abs=1e-6
        )


@pytest.mark.parametrize("feasible", [Simplex(), Knapsack(0.5, [1, 2, 0, 1, 3])])
def test_the_peers_solve_the_same_problem_on_a_set(feasible):
    panel, regions = simulate.crowd(80, 5, rng=0), np.random.default_rng(0).dirichlet([1, 1], 80)
    problem = Problem(panel.votes, panel.labels, membership=regions, feasible=feasible)
    explicit, optimum = Explicit.of(problem), solve(problem, tol=1e-10).objective
    for peer in ("SLSQP", "Clarabel"):
        answer = loosest(peer, explicit, optimum)()
        assert explicit.value_and_gradient(answer)[0] == pytest.approx(optimum, abs=1e-4)


def test_the_peers_solve_the_same_problem_of_many_classes():
    panel = simulate.crowd(80, 12, n_classes=4, votes_per_case=4, rng=0)
    classifier = np.random.default_rng(0).dirichlet(np.ones(4), 80)
    problem = Problem(panel.votes, panel.labels, classifier)
    formulas = Formulas(panel.votes.to_matrix(), panel.labels, classifier, n_classes=4)
    explicit, x = Explicit.of(problem), formulas.random_point()
    assert explicit.value_and_gradient(x)[0] == pytest.approx(formulas.value(x))
    assert explicit.value_and_gradient(x)[1] == pytest.approx(formulas.gradient(x))
    optimum = solve(problem, tol=1e-10).objective
    assert loosest("L-BFGS-B", explicit, optimum) is not None


@pytest.mark.parametrize("loss", [softmax_loss, one_vs_all_loss])
def test_each_surrogate_is_its_formula_with_the_right_derivatives(loss):
    rng, case = np.random.default_rng(0), np.array([0, 0, 1, 2, 2])
    truth, right = np.eye(4)[[1, 3, 0]], np.array([1.0, 0, 1, 0, 1])
    own, share, x = np.where(right, 0.5, 1), rng.random(5), rng.normal(size=17)

    def formula(x):
        logits = np.c_[x[:12].reshape(3, 4)[case], x[12:]]
        wanted, weights = np.c_[truth[case], right], np.c_[np.tile(own, (4, 1)).T, np.ones(5)]
        if loss is softmax_loss:
            return -share @ (weights * wanted * log_softmax(logits, axis=1)).sum(axis=1)
        return -share @ (weights * log_expit((2 * wanted - 1) * logits)).sum(axis=1)

    value, by_g, by_d = loss(x[:12].reshape(3, 4), x[12:], case, truth, own, right, share)
    assert value == pytest.approx(formula(x))
    assert np.r_[by_g.ravel(), by_d] == pytest.approx(approx_fprime(x, formula), abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_each_baseline_asks_the_good_expert_where_the_classifier_guesses(method):
    rng = np.random.default_rng(0)
    labels, knows = rng.integers(3, size=600), np.arange(600) % 2 == 0
    classifier = np.where(knows[:, None], 0.01 + 0.97 * np.eye(3)[labels], 1 / 3)
    good = np.where(rng.random(600) < 0.9, labels, (labels + 1) % 3)
    votes = Votes.from_matrix(np.c_[rng.integers(3, size=600), good], n_classes=3)
    sample = Sample(votes, labels, classifier, rng.normal(size=(600, 2)))
    offer = METHODS[method][0](sample.take(np.arange(400)), sample.take(np.arange(400, 600)))
    assert np.array_equal(offer.asked(0.5), ~knows[400:])
    assert np.array_equal(offer.decisions(0.5), np.where(knows, labels, good)[400:])
