"""Planning with answers in hand, over several rounds, and within a spend."""

from functools import cache
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.stats import dirichlet_multinomial

from pgdefer.committees import plan_questions, question_values
from pgdefer.committees.flow import shortlists
from pgdefer.committees.routing.planning import NEXT_TO_NOTHING
from tests.test_routing import fall, panel, seeds, symmetric

NAN = np.nan


def error_rate(p):
    return 1 - p.max()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("link", [{"overlap": 0.3}, {"families": [7] * 4, "within": 0.3}])
def test_equal_experts_follow_the_dirichlet_multinomial(n_classes, link):
    p, (record,) = panel(np.random.default_rng(5), 20, 1, n_classes)
    said, one = np.bincount([1, 0, 1], minlength=n_classes), np.eye(n_classes, dtype=int)

    def chance(counts, row):
        """Of one order of these answers."""
        orders = np.prod(np.arange(1, counts.sum() + 1))
        orders /= np.prod([np.prod(np.arange(1, k + 1)) for k in counts])
        return dirichlet_multinomial.pmf(counts, row * 0.7 / 0.3, counts.sum()) / orders

    after = np.array([[chance(said + v, row) / chance(said, row) for v in one] for row in record])
    values = question_values(p, [record] * 4, answers=[[1, 0, 1, NAN]] * 20, **link)
    assert_allclose(values[:, 3], [fall(error_rate, each, after) for each in p], atol=1e-9)
    assert values[:, 3].any()
    assert not values[:, :3].any()


def test_a_family_that_has_spoken_is_worth_less_and_an_outsider_is_not():
    given = [[0.6, 0.4]], symmetric(0.9, 0.9, 0.9)
    linked = {"families": [0, 0, 1], "within": 0.6}
    _, mate, outsider = question_values(*given, answers=[[1, NAN, NAN]], **linked)[0]
    assert outsider == pytest.approx(0.3)
    assert mate < 0.2
    first, second = plan_questions(*given, np.array([[True, True, False]]), **linked).values
    assert second == pytest.approx(0.25 * plan_questions(*given, 1).values[1])
    assert first == plan_questions(*given, 1).values[0]


def courses(records, fees, stakes):
    """The least expected cost over all adaptive policies, and that of the planner's."""

    def ask(mass, team, then):
        outcomes = product(*(records[j].T for j in team))
        return mass.sum() * fees[list(team)].sum() + sum(
            then(mass * np.prod(each, axis=0)) for each in outcomes
        )

    def least(mass, left, rounds):
        @cache
        def cost(mass, left, rounds):
            mass = np.array(mass)
            teams = [t for k in range(rounds and len(left)) for t in combinations(left, k + 1)]
            rests = [tuple(j for j in left if j not in team) for team in teams]
            asking = [
                ask(mass, team, lambda m, rest=rest: cost(tuple(m), rest, rounds - 1))
                for team, rest in zip(teams, rests, strict=True)
            ]
            return min([(mass @ stakes).min(), *asking])

        return cost(tuple(mass), left, rounds)

    def planned(mass, left, rounds):
        if not (rounds and left):
            return (mass @ stakes).min()
        free = np.isin(range(len(records)), left)[None]
        options = {"costs": fees, "price": 1, "rounds": rounds, "error_costs": stakes}
        team = plan_questions([mass / mass.sum()], records, free, **options).committee.expert
        rest = tuple(j for j in left if j not in team)
        return ask(mass, team, lambda m: planned(m, rest, rounds - 1 if team.size else 0))

    return least, planned


@pytest.mark.parametrize(("n_classes", "slack"), [(2, 1.02), (3, 1.04)])
@pytest.mark.parametrize("rounds", [1, 3])
def test_the_course_is_near_the_best_adaptive_policy(n_classes, slack, rounds):
    rng, totals = np.random.default_rng(rounds), []
    for _ in range(12):
        (p,), records = panel(rng, 1, 6 - n_classes, n_classes)
        stakes = rng.uniform(1, 2, (n_classes, 1)) * (1 - np.eye(n_classes))
        fees = 10 ** rng.uniform(-3, -1, len(records))
        everyone = tuple(range(len(records)))
        totals.append([cost(p, everyone, rounds) for cost in courses(records, fees, stakes)])
    least, planned = np.transpose(totals)
    assert (planned >= least - 1e-12).all()
    assert planned.sum() <= slack * least.sum()


@pytest.mark.parametrize("limits", [{"price": 0.05}, {"price": 0}, {"spend": 100}, {}])
def test_a_dear_question_waits_for_the_cheap_answer_that_may_spare_it(limits):
    def asked(rounds):
        given = [[0.55, 0.45]], symmetric(0.95, 0.95, 0.95), 1
        plan = plan_questions(*given, costs=[1, 0.001, 0.002], rounds=rounds, **limits)
        return plan.committee.expert.tolist()

    assert sorted(asked(2)) == [1, 2]
    assert sorted(asked(1)) == [0, 1, 2] or limits == {"price": 0.05}


def test_with_many_likely_classes_a_lone_question_goes_to_the_best_expert():
    p, records = panel(np.random.default_rng(1), 300, 6, 5)
    plan = plan_questions(p, records, 300, price=0.25, rounds=3)
    alone = np.flatnonzero(plan.committee.sizes[plan.committee.case] == 1)
    best = question_values(p, records).max(axis=1)[plan.committee.case[alone]]
    assert alone.size > 50
    assert plan.values[alone].sum() > 0.99 * best.sum()


def test_a_strong_expert_is_seen_behind_any_number_of_cheap_ones():
    records, costs = symmetric(*[0.55] * 20, 0.99), [1e-4] * 20 + [1]
    plan = plan_questions([[0.9, 0.1]], records, 1, costs=costs, price=0.01, rounds=1)
    assert plan.committee.expert.tolist() == [20]


def test_stated_values_add_up_to_the_fall_from_all_the_answers():
    p, records = np.array([0.85, 0.15]), symmetric(0.8, 0.8)
    plan = plan_questions([p], records, 1, price=0.001, rounds=1)
    together = np.einsum("cu,cv->cuv", *records).reshape(2, 4)
    assert_allclose(plan.values, [0, fall(error_rate, p, together)], atol=1e-10)


def test_equals_stand_in_where_the_first_choice_has_no_capacity():
    records = symmetric(*np.linspace(0.9, 0.89, 12))
    plan = plan_questions(np.full((60, 2), 0.5), records, 60, capacity=5, price=0.01, rounds=5)
    assert plan.committee.load.tolist() == [5] * 12


def test_the_last_round_keeps_nothing_back_and_no_round_ends_the_asking_early():
    p, records = panel(np.random.default_rng(0), 300, 5)
    assert plan_questions(p, records, 300, total=200, rounds=1).committee.case.size == 200
    assert 0 < plan_questions(p, records, 300, total=200, rounds=4).committee.case.size <= 140
    assert 0 < plan_questions(p, records, 300, spend=1, rounds=4).bill <= 1
    # Alone, neither answer can change this decision, and the total is too scarce for both.
    alike = np.tile([0.82, 0.18], (9, 1)), symmetric(0.8, 0.8), 9
    assert plan_questions(*alike, total=1, rounds=2).committee.case.size == 1


@settings(max_examples=25)
@given(seeds, st.sampled_from([2, 4]), st.booleans(), st.booleans())
def test_a_spend_is_kept_and_its_bound_covers_the_best_plan(seed, n_classes, tied, limited):
    rng, n = np.random.default_rng(seed), 25
    p, records = panel(rng, n, 4, n_classes)
    p = p[rng.integers(2, size=n)] if tied else p
    costs, spend = rng.choice([0, 0.01, 0.3, 0.4, 1.5], 4), rng.uniform(0, 5)
    capacity, total = (rng.integers(0, 12, 4), 14) if limited else (np.full(4, n), n)
    limits = {"spend": spend, "costs": costs, "capacity": capacity, "total": total, "budget": 1}
    plan = plan_questions(p, records, n, price=0.01, **limits)
    worth, mask = question_values(p, records) - 0.01 * costs, plan.committee.to_mask()
    by_case, by_expert = np.kron(np.eye(n), np.ones(4)), np.tile(np.eye(4), n)
    rows = np.vstack([by_case, by_expert, np.ones(4 * n), np.tile(costs, n)])
    most = np.concatenate([np.ones(n), capacity, [total, spend]])
    assert (rows @ mask.ravel() <= most + 1e-12).all()
    assert plan.bill == pytest.approx(mask.sum(axis=0) @ costs)
    within = LinearConstraint(rows, ub=most)
    best = -milp(-worth.ravel(), constraints=within, integrality=1, bounds=Bounds(0, 1)).fun
    assert best <= worth[mask].sum() + plan.unclaimed + 1e-7
    assert plan.unclaimed <= 2 * max(worth.max(), 0) + 1e-7


@pytest.mark.filterwarnings("error")
@settings(max_examples=80)
@given(seeds, st.sampled_from([2, 3]), st.sampled_from([None, 1, 3, 10**30]))
def test_all_limits_hold_together(seed, n_classes, rounds):
    rng, n, m = np.random.default_rng(seed), 30, 9
    p, records = panel(rng, n, 2 * m, n_classes)
    p[0], records[0], records[1] = np.eye(n_classes)[0], np.eye(n_classes), np.eye(n_classes)[0]
    available, asked, heard = rng.random((3, n, m)) < [[[0.8]], [[0.1]], [[0.15]]]
    options = {
        "total": int(rng.integers(60)),
        "spend": rng.uniform(0, 20),
        "budget": int(rng.integers(5)),
        "price": rng.choice([0, 0.02]),
        "capacity": rng.integers(0, 20, m),
        "costs": rng.choice([0, 0.002, 0.3, 1, 1e30], m),
        "trials": rng.integers(0, 3, m),
        "families": rng.integers(0, 6, m),
        "within": rng.choice([0.4, 1]),
        "overlap": rng.choice([0.1, 1]),
        "error_costs": rng.random((n, n_classes, n_classes)),
    }
    given = {name: value for name, value in options.items() if rng.random() < 0.5}
    answers = np.where(heard, rng.integers(n_classes, size=(n, m)), NAN)
    gated = records.reshape(2, m, n_classes, -1), available, rng.dirichlet([1, 1], n)
    plan = plan_questions(p, *gated, answers=answers, asked=asked, rounds=rounds, **given)
    mask, before = plan.committee.to_mask(), asked | heard
    assert (mask <= available & ~before).all()
    assert mask.sum() == plan.values.size <= given.get("total", n * m)
    assert (mask.sum(axis=0) <= given.get("capacity", n)).all()
    assert ((mask | before).sum(axis=1)[mask.any(axis=1)] <= given.get("budget", m)).all()
    assert (mask * given.get("costs", 1)).sum() == pytest.approx(plan.bill)
    assert plan.bill <= given.get("spend", np.inf) + 1e-9
    assert ((plan.values >= 0) & (plan.values <= 1)).all()
    assert 0 <= plan.unclaimed < (2 if "spend" in given else 1e-4)
    if "families" in given and given.get("within", 1) == 1 and "trials" not in given:
        kin = given["families"][:, None] == given["families"]
        assert ((mask | before) @ (1 * kin))[mask].max(initial=1) == 1


def test_a_spend_buys_value_and_not_value_per_cost(monkeypatch):
    given = np.full((100, 2), 0.5), symmetric(0.7, 0.95), 100

    def load(spend, **more):
        plan = plan_questions(*given, costs=[0.1, 1], budget=1, spend=spend, **more)
        return plan.committee.load.tolist()

    expected = [[0, 0], [3, 0], [100, 0], [50, 50], [0, 100]]
    assert [load(spend) for spend in (0.3 - 3 * 0.1, 0.3, 10, 55, 1000)] == expected
    assert load(5.5, trials=[0, 20]) == [5, 5]
    monkeypatch.setattr(shortlists, "MOST_PAIRS", 0)
    monkeypatch.setattr(shortlists, "WIDTH", 4)
    p, records = panel(np.random.default_rng(0), 200, 12)
    costs = np.linspace(0.1, 1, 12)
    plan = plan_questions(p, records, 200, costs=costs, spend=20)
    assert 19.9 < plan.bill <= 20 + 1e-9
    assert plan.unclaimed < 0.02 * (plan.values.sum() - NEXT_TO_NOTHING * plan.bill)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"spend": -1}, "spend must be a number"),
        ({"spend": NAN}, "spend must be a number"),
        ({"rounds": 0}, "rounds must be a whole number of at least 1"),
        ({"within": 2}, "within must be in"),
        ({"answers": [[1, 0]]}, r"answers needs shape \(1, 1\)"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        plan_questions([[0.5, 0.5]], symmetric(0.8), 1, **change)
