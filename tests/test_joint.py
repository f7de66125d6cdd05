import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, softmax

import pgdefer
from pgdefer import Problem
from pgdefer.committees import best_committee, fit_budget
from pgdefer.core.groups import Groups, SmoothedWorst
from pgdefer.fairness.minimax import solve_fairly
from pgdefer.joint import ConvexJoint, JointObjective, fit_gate, fit_joint, solve_convex_joint
from tests.oracles import Formulas

N = 120
PANEL = pgdefer.simulate.biased_panel(N, (1, 2), rng=0)
VOTES, LABELS = PANEL.votes.to_matrix(), PANEL.labels
FEATURES = np.random.default_rng(1).normal(size=(N, 3)) + 0.7 * LABELS[:, None]
WITH_ONES = np.column_stack([FEATURES, np.ones(N)])


def assert_gradient_is_the_slope(joint, x):
    slopes = [
        (joint.value(x + step) - joint.value(x - step)) / 2e-6 for step in 1e-6 * np.eye(x.size)
    ]
    assert_allclose(joint.gradient(x), slopes, atol=1e-7)


@pytest.mark.parametrize("coding", ["signed", "paper"])
@pytest.mark.parametrize("as_given", [np.asarray, sparse.csr_array])
def test_the_joint_objective_matches_its_formula(coding, as_given):
    options = {"coding": coding, "costs": 0.05, "ridge": 0.1}
    problem = Problem(VOTES, LABELS, np.zeros(N), membership=np.full((N, 2), 0.5), **options)
    joint = JointObjective(problem, as_given(FEATURES), as_given(FEATURES), 0.7, 0.01, 0.02)
    x = np.random.default_rng(0).random(joint.n_parameters)
    own, theta, gate = joint.split(x)
    logits = WITH_ONES @ theta[:, 0]
    inner = Formulas(
        VOTES, LABELS, expit(logits), membership=softmax(WITH_ONES @ gate, axis=1), **options
    )
    own_loss = np.logaddexp(0, (1 - 2 * LABELS) * logits).mean()
    assert joint.value(x) == pytest.approx(
        own_loss + 0.7 * inner.value(own) + 0.005 * np.sum(theta**2) + 0.01 * np.sum(gate**2)
    )
    assert_gradient_is_the_slope(joint, x)


@pytest.mark.parametrize("gate_features", [None, FEATURES])
def test_the_gradient_holds_under_dropout_and_minimax(gate_features):
    membership = np.random.default_rng(0).dirichlet([1, 1], N)
    problem = pgdefer.with_dropout(
        Problem(VOTES, LABELS, np.zeros(N), membership=membership, costs=0.1), 0.3, 3
    )
    joint, groups = (
        JointObjective(problem, FEATURES, gate_features),
        Groups.of(problem, np.tile(PANEL.groups, 3)),
    )
    joint.fairness = groups, SmoothedWorst(np.zeros(2), groups.masses, 0.5)
    assert_gradient_is_the_slope(joint, np.random.default_rng(0).random(joint.n_parameters))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "pgd", "max_iter": 5000},
        {"alpha": "schedule"},
        {"fairness": "balanced", "sensitive_features": PANEL.groups},
        {"fairness": "minimax", "sensitive_features": PANEL.groups},
    ],
)
def test_joint_learning_ends_stationary_with_a_certified_deferrer(options):
    found = fit_joint(Problem(VOTES, LABELS), FEATURES, **options)
    assert found.stationary
    final = Problem(VOTES, LABELS, found.classifier.probabilities(FEATURES))
    best = solve_fairly(final, options.get("fairness"), PANEL.groups)
    assert found.result.objective == pytest.approx(best.objective, abs=1e-6)
    without = solve_fairly(Problem(VOTES, LABELS), options.get("fairness"), PANEL.groups)
    assert found.result.objective < without.objective - 0.01


@pytest.mark.parametrize("method", ["auto", "pgd"])
def test_the_convex_variant_matches_cvxpy(method):
    result = solve_convex_joint(
        ConvexJoint(Problem(VOTES, LABELS), FEATURES, 0.5, 0.8, 0.01), method
    )
    formulas, x, theta = Formulas(VOTES, LABELS), cp.Variable(4), cp.Variable(4)

    def loss(scores):
        return cp.mean(cp.logistic(cp.multiply(1 - 2 * LABELS, scores)))

    objective = (
        loss(WITH_ONES @ theta)
        + 0.5 * loss((formulas.A[:, 1] - formulas.A[:, 0]) @ x + 0.8 * WITH_ONES @ theta)
        + 0.005 * cp.sum_squares(theta)
    )
    optimum = cp.Problem(cp.Minimize(objective), [formulas.lower <= x, x <= formulas.upper]).solve(
        "CLARABEL"
    )
    assert result.objective == pytest.approx(optimum, abs=1e-6)
    assert_allclose(result.classifier.logits(FEATURES)[:, 0], WITH_ONES @ theta.value, atol=1e-2)


@pytest.mark.parametrize("seed", range(3))
def test_the_learnt_gate_comes_within_a_point_of_the_oracle(seed):
    panel, n = pgdefer.simulate.specialists(14_000, rng=seed), 4000
    features = 100 + panel.features * [1e3, 1e-3]
    learnt = fit_gate(Problem(panel.votes[:n], panel.labels[:n]), features[:n])
    deferrer, _ = fit_budget(learnt.problem, 1)
    membership, votes, labels = (
        learnt.gate.memberships(features[n:]),
        panel.votes[n:],
        panel.labels[n:],
    )
    asked = best_committee(deferrer, 1, len(votes), membership).restrict(votes)
    oracle = np.mean(votes.to_matrix()[np.arange(len(votes)), panel.groups[n:]] == labels)
    assert np.mean((deferrer.scores(asked, None, membership) > 0) == labels) > oracle - 0.01
