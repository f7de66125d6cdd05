from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog

from pgdefer.committees import plan_questions, question_values
from pgdefer.committees import shortlists as lists
from pgdefer.committees.planning import NEXT_TO_NOTHING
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
    choice = lists.choose(lambda: [offers], 12, toll, limits.astype(float))
    assert ([*np.bincount(choice.expert, minlength=4), choice.case.size] <= limits).all()
    found = sum(gain(case, choice.expert[choice.case == case]) for case in range(3))
    assert found == pytest.approx(gains[(loads <= limits).all(axis=1)].max(), abs=1e-12)
    assert choice.gap < 1e-12
