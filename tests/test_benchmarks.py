import numpy as np
import pytest

from benchmarks.peers import Explicit, loosest
from pgdefer import Problem, simulate, solve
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
