from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog

from pgdefer import Deferrer
from pgdefer.committees import (
    assign,
    plan_questions,
    question_values,
    round_share,
)
from pgdefer.committees.flow import shortlists
from pgdefer.committees.routing import candidates
from pgdefer.committees.routing.planning import NEXT_TO_NOTHING
from pgdefer.committees.routing.values import LOOK_AHEAD
from pgdefer.kernels.exchanges import Offers

seeds = st.integers(0, 10**6)


def panel(rng, n, m, n_classes=2):
    records = rng.dirichlet(np.ones(n_classes), (m, n_classes))
    skill = rng.uniform(0.2, 0.8, (m, 1, 1))
    return rng.dirichlet(np.ones(n_classes), n), skill * np.eye(n_classes) + (1 - skill) * records


def symmetric(*accuracies):
    return np.array([[[a, 1 - a], [1 - a, a]] for a in accuracies])


def fall(risk, p, record):
    """The expected fall in a risk, by Bayes' rule on each answer."""
    chances = p @ record
    return risk(p) - sum(q * risk(p * record[:, v] / q) for v, q in enumerate(chances) if q)


def best_by_highs(worth, available, size, capacity, total=None, fill=False):
    case, expert = np.nonzero(available)
    (n, m), ones, columns = available.shape, np.ones(case.size), np.arange(case.size)
    by_case = sparse.csr_array((ones, (case, columns)), (n, case.size))
    rows = sparse.vstack([by_case, sparse.csr_array((ones, (expert, columns)), (m, case.size))])
    sizes = np.minimum(available.sum(axis=1), size)
    answer = linprog(
        -worth[available],
        sparse.vstack([rows, sparse.csr_array(ones[None])]),
        [*sizes, *capacity, case.size if total is None else total],
        *((by_case, sizes) if fill else (None, None)),
        bounds=(0, 1),
        options={"dual_feasibility_tolerance": 1e-10},
    )
    return -answer.fun if answer.success else None


@given(seeds, st.sampled_from([2, 3, 7]), st.sampled_from(["unit", "class", "any", "per case"]))
def test_a_value_is_the_expected_fall_in_the_best_decisions_cost(seed, n_classes, kind):
    rng = np.random.default_rng(seed)
    p, records = panel(rng, 5, 6, n_classes)
    records, phi = records.reshape(2, 3, n_classes, n_classes), rng.dirichlet([1, 1], 5)
    p[0], wrong = np.eye(n_classes)[0], 1 - np.eye(n_classes)
    costs = {
        "unit": wrong,
        "class": wrong * rng.uniform(1, 10, (n_classes, 1)),
        "any": wrong * rng.random(wrong.shape),
        "per case": wrong + rng.normal(size=(5, *wrong.shape)),
    }[kind]
    expected = [
        [
            fall(lambda q, k=k: (q @ k).min(), p[i], np.tensordot(phi[i], records[:, j], 1))
            for j in range(3)
        ]
        for i, k in enumerate(np.broadcast_to(costs, (5, *wrong.shape)))
    ]
    assert_allclose(question_values(p, records, phi, error_costs=costs), expected, atol=1e-12)


@settings(max_examples=60)
@given(seeds, st.sampled_from([2, 4]), st.sampled_from([5, 60, 400]), st.booleans(), st.booleans())
def test_one_question_per_case_is_exact(seed, n_classes, n, tied, priced):
    rng = np.random.default_rng(seed)
    p, records = panel(rng, n, 6, n_classes)
    if tied:
        p, records = p[rng.integers(3, size=n)], records[[0, 0, 1, 1, 2, 3]]
    available, capacity = rng.random((n, 6)) < 0.7, rng.integers(0, n // 4 + 2, 6)
    available[0], total, costs = True, int(rng.integers(n)), rng.choice([1.0, 2.0, 1e30], 6)
    limits = {"total": total, "budget": 1, "capacity": capacity, "costs": costs}
    plan = plan_questions(p, records, available, price=0.02 if priced else None, **limits)
    values, mask = question_values(p, records), plan.committee.to_mask()
    worth = values - 0.02 * costs if priced else (values - NEXT_TO_NOTHING) / costs
    assert (mask <= available).all()
    assert (mask.sum(axis=0) <= capacity).all()
    assert mask.sum(axis=1).max() <= 1
    assert mask.sum() <= total
    best = best_by_highs(np.maximum(worth, -1), available, 1, capacity, total)
    assert worth[mask].sum() == pytest.approx(best, abs=1e-9)
    assert_allclose(plan.values, values[mask])
    assert plan.unclaimed < 1e-9


@settings(max_examples=150)
@given(seeds, st.booleans())
def test_discounted_committees_match_exhaustive_search(seed, tied):
    rng = np.random.default_rng(seed)
    draw = (lambda *shape: rng.integers(1, 4, shape) / 3) if tied else (lambda *s: rng.random(s))
    worth, discount, toll = draw(3, 4), -np.sort(-draw(3, 4)), draw(4) / 10
    most, limits = rng.integers(1, 5, 3), np.append(rng.integers(0, 4, 4), rng.integers(9))

    def gain(case, team):
        return -np.sort(-worth[case, team]) @ discount[case, : len(team)] - toll[team].sum()

    gains, loads = np.zeros(1), np.zeros((1, 5))
    for case in range(3):
        teams = [list(t) for size in range(most[case] + 1) for t in combinations(range(4), size)]
        gains = np.add.outer(gains, [gain(case, team) for team in teams]).ravel()
        uses = [[*np.isin(range(4), team), len(team)] for team in teams]
        loads = (loads[:, None] + uses).reshape(-1, 5)
    order = np.argsort(-worth, axis=1).astype(np.int32)
    columns = order.ravel(), -np.sort(-worth).ravel(), discount.ravel()
    offers = Offers(np.arange(4) * 4, *columns, most, False)
    choice = shortlists.choose(lambda: [offers], 12, toll, limits.astype(float))
    assert ([*np.bincount(choice.expert, minlength=4), choice.case.size] <= limits).all()
    found = sum(gain(case, choice.expert[choice.case == case]) for case in range(3))
    assert found == pytest.approx(gains[(loads <= limits).all(axis=1)].max(), abs=1e-12)
    assert choice.gap < 1e-12


@settings(max_examples=40)
@given(seeds, st.integers(1, 3), st.sampled_from([0, 1e9, 1e90]))
def test_assign_with_a_gate_is_exact_even_if_a_ruinous_expert_must_be_asked(seed, size, ruinous):
    rng = np.random.default_rng(seed)
    weights, phi = rng.random((3, 6)), rng.dirichlet([1, 1, 1], 300)
    available, capacity = rng.random((300, 6)) < 0.8, rng.integers(42 * size, 62 * size, 6)
    costs, first = rng.random(6), np.arange(6) == 0
    limits = {"capacity": capacity, "costs": costs + ruinous * first}
    worth = phi @ weights - costs - 1000 * bool(ruinous) * first
    best = best_by_highs(worth, available, size, capacity, fill=True)
    if best is None:
        possible = round(best_by_highs(np.ones((300, 6)), available, size, capacity))
        with pytest.raises(ValueError, match=f"allow only {possible}:"):
            assign(Deferrer(weights=weights), size, available, phi, **limits)
    else:
        mask = assign(Deferrer(weights=weights), size, available, phi, **limits).to_mask()
        assert worth[mask].sum() == pytest.approx(best, abs=1e-7)


def test_many_experts_with_a_few_cases_each_are_exact():
    rng = np.random.default_rng(0)
    (p, records), available = panel(rng, 3500, 200), rng.random((3500, 200)) < 0.03
    plan = plan_questions(p, records, available, budget=1, capacity=10, total=1900)
    worth = question_values(p, records) - NEXT_TO_NOTHING
    best = best_by_highs(worth, available, 1, np.full(200, 10), 1900)
    assert worth[plan.committee.to_mask()].sum() == pytest.approx(best, abs=1e-8)
    several = plan_questions(p, records, available, capacity=15, total=2500)
    assert several.committee.load.max() == 15
    assert several.committee.case.size == 2500
    assert several.unclaimed < 1e-9


@pytest.mark.parametrize("budget", [1, 3])
def test_shortlists_reach_the_same_plan_or_bound_what_they_miss(monkeypatch, budget):
    p, records = panel(np.random.default_rng(1), 150, 40, 3)

    def objective_and_bound():
        plan = plan_questions(p, records, 150, budget=budget, capacity=4, total=120)
        return (plan.values - NEXT_TO_NOTHING).sum(), plan.unclaimed

    best, _ = objective_and_bound()
    monkeypatch.setattr(shortlists, "MOST_PAIRS", 0)
    monkeypatch.setattr(shortlists, "WIDTH", 12)
    monkeypatch.setattr(candidates, "_BLOCK_PAIRS", 700)
    assert objective_and_bound() == pytest.approx((best, 0), abs=1e-8)
    monkeypatch.setattr(shortlists, "MAX_PASSES", 1)
    found, bound = objective_and_bound()
    assert found + 1e-3 < best <= found + bound


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_plan_does_not_depend_on_columns_blocks_or_units(monkeypatch, n_classes):
    rng = np.random.default_rng(2)
    p, records = panel(rng, 200, 14, n_classes)
    records, phi = records.reshape(2, 7, n_classes, -1), rng.dirichlet([1, 1], 200)
    available, asked = rng.random((2, 200, 7)) < [[[0.8]], [[0.2]]]
    capacity, costs = rng.integers(20, 90, 7), rng.uniform(1, 2, 7)
    stakes = rng.uniform(1, 3, (200, n_classes, n_classes)) * (1 - np.eye(n_classes))

    def plan(order, unit, form):
        return plan_questions(
            *(p, records[:, order], form(available[:, order]), phi),
            **{"capacity": capacity[order], "costs": costs[order] / unit, "total": 300},
            **{"asked": asked[:, order], "error_costs": stakes * unit, "overlap": 0.2},
        )

    first, order = plan(np.arange(7), 1, np.asarray), rng.permutation(7)
    monkeypatch.setattr(candidates, "_BLOCK_PAIRS", 50)
    second = plan(order, 1e-12, sparse.csr_array)
    assert first.committee.sizes.max() > 1
    assert_array_equal(first.committee.expert, order[second.committee.expert])
    assert_allclose(first.values * 1e-12, second.values)


def test_answers_that_cannot_matter_are_never_bought():
    useless = np.array([[[1, 0], [1, 0]], [[0.3, 0.7], [0.3, 0.7]]])
    records, p = np.concatenate([useless, symmetric(0.8, 0.8)]), [[0.85, 0.15], [0.95, 0.05]]
    stakes = 1e9 * (1 - np.eye(2))
    assert plan_questions(
        p, records, 2, price=0, error_costs=stakes
    ).committee.to_mask().tolist() == [
        [False, False, True, True],  # it takes both to overturn 85%
        [False] * 4,  # and even both cannot overturn 95%
    ]
    assert plan_questions(p, records, 2, budget=1).committee.case.size == 0
    misses_cost_ten = plan_questions(p, records, 2, budget=1, error_costs=[[0, 1], [10, 0]])
    assert_allclose(misses_cost_ten.values, [0.85 - 0.17 - 0.3, 0.5 - 0.19 - 0.1])
    assert plan_questions(p, records, 2, error_costs=[[0, 1], [0, 2]]).committee.case.size == 0


def test_no_case_is_given_up_while_its_experts_could_change_it():
    rng = np.random.default_rng(3)
    (p, records), costs = panel(rng, 300, 2, 3), rng.random((3, 3)) * (1 - np.eye(3))
    together = np.einsum("cu,cv->cuv", *records).reshape(3, 9)
    matters = np.array([fall(lambda q: (q @ costs).min(), each, together) > 1e-9 for each in p])
    asked = plan_questions(p, records, 300, price=0, error_costs=costs).committee.sizes > 0
    assert (asked >= matters).all()
    assert 0 < matters.sum() <= asked.sum() < 300


def test_later_questions_are_discounted_and_overlap_discounts_them_more():
    records, p = symmetric(0.8, 0.8, 0.8, 0.8), [[0.5, 0.5]]
    alone = (1 - LOOK_AHEAD) * 0.3 + LOOK_AHEAD * (0.5 - 0.32)
    left = 1 - alone / 0.5
    independent = plan_questions(p, records, 1).values
    assert_allclose(independent, alone * left ** np.array([0, 1, 1.5, 2]))
    novelty = np.diff([0, 1, 2 / 1.5, 3 / 2, 4 / 2.5])
    assert_allclose(plan_questions(p, records, 1, overlap=0.5).values, independent * novelty)
    assert plan_questions(p, records, 1, overlap=1).committee.case.size == 1


def test_costs_rank_the_experts_and_a_price_weighs_them_against_mistakes():
    def asked(**options):
        plan = plan_questions([[0.5, 0.5]], symmetric(0.7, 0.95), 1, budget=1, **options)
        return plan.committee.expert.tolist()

    assert asked() == asked(costs=0) == asked(costs=[1, 2]) == [1]
    assert asked(costs=[1, 5]) == asked(costs=[0, 1]) == asked(costs=[1, 1e100]) == [0]
    assert [asked(costs=[1, 5], price=price) for price in (0.01, 0.1, 0.3)] == [[1], [0], []]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_rounds_end_by_themselves_never_repeat_and_beat_one_round(n_classes):
    rng = np.random.default_rng(4)
    prior, records = panel(rng, 4000, 6, n_classes)
    labels = (prior.cumsum(axis=1) < rng.random((4000, 1))).sum(axis=1)
    votes = (records[:, labels].cumsum(axis=2) < rng.random((6, 4000, 1))).sum(axis=2).T

    def consult(total, rounds, **options):
        p, asked = prior.copy(), np.zeros((4000, 6), bool)
        for to_go in range(rounds, 0, -1):
            share = round_share(total - asked.sum(), to_go)
            new = plan_questions(p, records, 4000, asked=asked, total=share, **options).committee
            assert not asked[new.case, new.expert].any()
            asked[new.case, new.expert] = True
            np.multiply.at(p, new.case, records[new.expert, :, votes[new.case, new.expert]])
            p /= p.sum(axis=1, keepdims=True)
        return np.mean(p.argmax(axis=1) == labels), asked, new.case.size

    (once, spent, _), (in_rounds, also_spent, _) = consult(6000, 1), consult(6000, 4)
    assert spent.sum() == also_spent.sum() == 6000
    assert in_rounds > once + 0.005
    _, asked, last_round = consult(10**6, 5, budget=4)
    assert (asked.sum(axis=1).max(), last_round) == (4, 0)


def test_newcomers_get_their_trials_within_every_limit():
    p, records = np.tile([[0.5, 0.5], [1, 0]], (50, 1)), symmetric(0.9, 0.5, 0.5)

    def load(**limits):
        return plan_questions(p, records, 100, trials=[0, 30, 30], **limits).committee.load.tolist()

    assert load() == [50, 30, 30]
    assert load(total=70) == [10, 30, 30]
    assert load(total=20) == [0, 10, 10]
    assert load(capacity=[5, 12, 99]) == [5, 12, 30]
    plan = plan_questions(p, records, 100, trials=[0, 30, 30], budget=1)
    assert plan.committee.sizes.max() == 1
    assert plan.committee.load[1:].tolist() == [30, 30]
    assert 20 < np.sum(plan.committee.case[plan.committee.expert > 0] % 2) < 40
    assert_allclose(plan.values, 0.4 * (plan.committee.expert == 0))


def test_nothing_to_ask_is_an_empty_plan():
    p, records = panel(np.random.default_rng(0), 4, 3)
    for plan in (
        plan_questions(p[:0], records, 0),
        plan_questions(p, records[:0], 4),
        plan_questions(p, records, np.zeros((4, 3), bool), trials=2),
        plan_questions(p, records, 4, asked=np.ones((4, 3), bool)),
        plan_questions(p, records, 4, error_costs=np.zeros((2, 2))),
        *(plan_questions(p, records, 4, **{limit: 0}) for limit in ("total", "budget", "capacity")),
    ):
        assert (plan.committee.case.size, plan.values.size, plan.unclaimed) == (0, 0, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"probabilities": [0.5, 0.5]}, r"needs shape \(cases, classes\)"),
        ({"probabilities": [[0.5, 0.6]]}, r"probabilities\[0\] must sum to 1"),
        ({"probabilities": [[np.nan, 1]]}, r"probabilities\[0, 0\] is nan"),
        ({"records": [[[0.9, 0.2], [0.1, 0.8]]]}, r"records\[0, 0\] must sum to 1"),
        ({"records": [np.eye(3)]}, r"each record needs shape \(2, 2\)"),
        ({"records": [symmetric(0.8)] * 2}, "membership needs 2 region"),
        ({"available": 2}, "available has 2 cases"),
        ({"available": 10**12}, "available has 1000000000000 cases"),
        ({"asked": np.ones((1, 2), bool)}, "asked has 2 experts"),
        ({"error_costs": [1, 10]}, "error_costs needs shape"),
        ({"total": 2.5}, "total must be a whole number"),
        ({"price": -1}, "price must be a number"),
        ({"overlap": 2}, "overlap must be a number"),
        ({"capacity": [1, 2]}, "one value per expert"),
    ],
)
def test_bad_input_is_named(change, message):
    given = {"probabilities": [[0.5, 0.5]], "records": symmetric(0.8), "available": 1}
    with pytest.raises(ValueError, match=message):
        plan_questions(**given | change)
