from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pgdefer
from pgdefer import Deferrer, Problem, solve
from pgdefer.committees import ask_in_turn, assign, best_committee, fit_budget, sampled_committee
from pgdefer.testing import problems


def deferrer_with(weights, intercept=0.0):
    weights = np.atleast_2d(weights).astype(float)
    return Deferrer(weights, intercept, "signed", 4.0, False, 0.25, weights, 0.25)


@pytest.fixture(scope="module")
def crowd():
    panel = pgdefer.simulate.crowd(1500, 40, votes_per_case=9, difficulty=0.2, rng=0)
    problem = Problem(panel.votes, panel.labels, ridge=0.01, prior=0.1)
    return problem, Deferrer.of(problem, solve(problem))


@settings(max_examples=200)
@given(problems() | problems(max_classes=8), st.booleans())
def test_asking_in_turn_always_reaches_the_full_decision(problem, with_ties):
    deferrer = Deferrer.of(problem, solve(problem))
    if with_ties:
        intercept = 0 * deferrer.intercept
        deferrer = replace(deferrer, weights=np.full(problem.shape, 0.1), intercept=intercept)
    cases = problem.votes, problem.classifier, problem.membership, problem.offset
    full = problem.scores(problem.pack(deferrer.weights))
    scores = deferrer.scores(*cases, signals=problem.signals)
    assert_allclose(scores, full + deferrer.intercept - (problem.fixed_intercept or 0), atol=1e-11)
    assert_array_equal(
        ask_in_turn(deferrer, *cases, signals=problem.signals).decisions,
        scores > 0 if problem.n_classes == 2 else scores.argmax(axis=1),
    )


def test_asking_in_turn_stops_as_soon_as_it_can():
    votes = [[1, 0, 0, 0], [0, 1, 1, np.nan], [1, 1, 0, 0], [np.nan] * 4]
    turn = ask_in_turn(deferrer_with([0.5, 0.35, 0.2, 0.1]), votes)
    assert turn.asked.sizes.tolist() == [4, 3, 2, 0]
    assert turn.decisions.tolist() == [0, 1, 1, 0]


def test_live_asking_sees_only_its_questions_and_confidence_saves_more(crowd):
    problem, deferrer = crowd
    matrix, questions = problem.votes.to_matrix(), []

    def ask(cases, experts):
        questions.extend(zip(cases, experts, strict=True))
        return matrix[cases, experts]

    live, recorded = (
        ask_in_turn(deferrer, ask, available=~np.isnan(matrix)),
        ask_in_turn(deferrer, matrix),
    )
    assert_array_equal(live.decisions, recorded.decisions)
    assert (
        len(set(questions))
        == len(questions)
        == recorded.asked.case.size
        < 0.7 * problem.votes.n_votes
    )
    assert ask_in_turn(deferrer, matrix, confidence=0.8).asked.case.size < len(questions)
    assert (
        ask_in_turn(deferrer, matrix, offset=np.full(1500, 3.0), confidence=0.9).asked.case.size
        == 0
    )


def test_the_sampled_committee_is_unbiased_and_obeys_its_bound():
    n, weights = 40_000, [0.5, 0.2, 0.0, 0.9, 0.4]
    deferrer = replace(deferrer_with([weights], 0.3), has_classifier=True)
    votes, own = np.tile([1, 0, 1, np.nan], (n, 1)), np.full(n, 0.9)
    drawn = sampled_committee(deferrer, 3, ~np.isnan(votes), rng=0)
    assert_allclose(
        np.bincount(drawn.draws.ravel()) / (3 * n),
        np.array([0.5, 0.2, 0, 0, 0.4]) / 1.1,
        atol=0.005,
    )
    scores, full = (
        drawn.scores(drawn.committee.restrict(votes), own),
        4 * (0.5 - 0.2 + 0.4 * 0.8) + 0.3,
    )
    assert scores.mean() == pytest.approx(full, abs=0.03)
    bound = drawn.flip_bound(np.full(n, full))
    assert bound[0] == pytest.approx(np.exp(-3 * full**2 / (2 * 16 * 1.1**2)))
    assert 0 < np.mean(scores <= 0) < bound[0]
    assert_array_equal(
        sampled_committee(deferrer_with([0, 1]), 2, np.array([[True, False]])).draws, [[-1, -1]]
    )


@pytest.mark.parametrize(("m", "size"), [(7, 0), (7, 3), (300, 250)])
def test_the_best_committee_is_the_top_of_those_available(m, size):
    rng = np.random.default_rng(0)
    deferrer, phi, available = (
        deferrer_with(rng.random((2, m))),
        rng.dirichlet([1, 1], 30),
        rng.random((30, m)) < 0.9,
    )
    rank = np.argsort(np.argsort(-np.where(available, phi @ deferrer.priority, -1)))
    for given_as in (available, sparse.csr_array(available)):
        assert_array_equal(
            best_committee(deferrer, size, given_as, phi).to_mask(), available & (rank < size)
        )


def test_weights_fitted_for_a_budget_suit_it_better(crowd):
    problem, full = crowd
    limited, result = fit_budget(problem, 1)
    asked = problem.replace(votes=best_committee(limited, 1, problem.votes).restrict(problem.votes))
    assert result.objective == pytest.approx(solve(asked).objective, abs=1e-6)
    assert result.objective < asked.value(asked.pack(full.weights, full.intercept)) - 0.005


@settings(max_examples=80)
@given(st.integers(0, 10**6), st.integers(1, 2))
def test_assignment_matches_exhaustive_search(seed, size):
    rng = np.random.default_rng(seed)
    deferrer, phi = deferrer_with(rng.random((2, 4))), np.eye(2)[rng.integers(2, size=4)]
    available, capacity, costs = rng.random((4, 4)) < 0.85, rng.integers(0, 4, 4), rng.random(4)
    value = phi @ deferrer.priority - costs
    choices = [combinations(np.flatnonzero(row), min(size, row.sum())) for row in available]
    totals = [
        sum(value[case, list(team)].sum() for case, team in enumerate(plan))
        for plan in product(*choices)
        if (np.bincount(np.concatenate(plan).astype(int), minlength=4) <= capacity).all()
    ]
    if not totals:
        with pytest.raises(ValueError, match="allow only"):
            assign(deferrer, size, available, phi, capacity=capacity, costs=costs)
        return
    mask = assign(deferrer, size, available, phi, capacity=capacity, costs=costs).to_mask()
    assert (mask <= available).all()
    assert (mask.sum(axis=0) <= capacity).all()
    assert_array_equal(mask.sum(axis=1), np.minimum(available.sum(axis=1), size))
    assert value[mask].sum() == pytest.approx(max(totals))


def test_alike_cases_fill_the_best_experts_first():
    deferrer = deferrer_with([0.1, 0.9, 0.5, 0.0, 0.3])
    assert assign(deferrer, 2, 10, capacity=[9, 4, 99, 9, 5]).load.tolist() == [1, 4, 10, 0, 5]
    assert assign(deferrer, 9, 10, skip_weightless=True).load.tolist() == [10, 10, 10, 0, 10]
    assert best_committee(deferrer_with(np.arange(10**5)), 1, 10**5).load[-1] == 10**5


def test_experts_change_without_refitting_and_a_refit_starts_warm(crowd):
    problem, deferrer = crowd
    matrix = problem.votes.to_matrix()
    pooled = solve(
        Problem(
            (np.nansum(2 * matrix - 1, axis=1, keepdims=True) / 40 + 1) / 2,
            problem.labels,
            scale=160,
        )
    )
    assert deferrer.pooled == pytest.approx(pooled.weights[0, 0], rel=0.01)
    absent = np.where(np.arange(40) == 3, np.nan, matrix)
    assert_allclose(
        deferrer.remove_expert(3).scores(np.delete(matrix, 3, 1)),
        deferrer.scores(absent),
        atol=1e-12,
    )
    with_newcomer = deferrer.add_experts().scores(np.column_stack([absent, matrix[:, 3]]))
    assert_allclose(
        with_newcomer,
        deferrer.scores(absent) + 4 * deferrer.pooled * np.nan_to_num(2 * matrix[:, 3] - 1),
        atol=1e-12,
    )
    assert_allclose(deferrer.replace_expert(3).scores(matrix), with_newcomer, atol=1e-12)
    assert deferrer.refit(problem).n_iter == 0
    with pytest.raises(ValueError, match="regions, members"):
        deferrer.add_experts().scores(matrix)
