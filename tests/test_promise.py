"""Promises: the test against scipy and simulation, and policies run as a user runs them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pgdefer import DeferralClassifier
from pgdefer.operations.mean_test import p_value, rejects
from pgdefer.simulate import review_queue

from .panels import answered


@pytest.fixture(scope="module", params=[(0.8, 0.2), (0.5, 0.3, 0.2)], ids=["two", "three"])
def queue(request):
    """A model, unseen cases with their classes, and the prices."""
    made = review_queue(1500, shares=request.param, rng=0)
    model = DeferralClassifier("p_*").fit(made.table[:700], made.labels[:700])
    return model, made.table[700:], made.labels[700:], made.costs


def run(policy, X, costs):
    """X with only the answers that the policy asks for, and the number of rounds."""
    votes, asked = X[list(costs)], []
    heard = votes * np.nan
    while len(questions := policy.route(X, answers=heard)):
        asked.append(questions)
        heard = answered(votes, pd.concat(asked))
    return X.assign(**heard), len(asked)


def test_the_p_value_is_the_tail_of_a_weighted_sum_of_exponentials():
    rng = np.random.default_rng(0)
    values = rng.uniform(0.2, 3, 60) * ((rng.random(60) < 0.08) - 0.2)
    sums = rng.exponential(size=(100_000, 61)) @ np.append(values, 2.4)
    assert p_value(values, 2.4) == pytest.approx(np.mean(sums >= 0), abs=0.003)
    assert p_value(values, 2.4, copies=3) == pytest.approx(p_value(np.tile(values, 3), 2.4))
    for copies in 1, 3, 30:
        exact = p_value(values, 2.4, copies)
        assert [rejects(values, 2.4, k * exact, copies) for k in (0.99, 1.01, 1e3)] == [0, 1, 1]


def test_following_a_policy_gives_its_replay_which_passes_the_binomial_test(queue):
    model, X, y, costs = queue
    policy = model.promise(X, y, max_error=0.015, costs=costs, gold_cost=3, rounds=3)
    heard, rounds = run(policy, X, costs)
    decisions = policy.predict(heard)
    handed_on = np.isnan(decisions)
    errors = np.sum(~handed_on & (decisions != y))
    bill = heard[list(costs)].notna().mean() @ pd.Series(costs) + 3 * handed_on.mean()
    assert 1 < rounds <= 3
    assert (errors / len(y), bill) == pytest.approx((policy.rates["error_rate"], policy.cost))
    assert stats.binom.cdf(errors, len(y), 0.015) <= 0.05
    assert policy.cost < 0.25 * sum(costs.values())
    assert not pd.isna(model.predict(X)).any()


def test_recall_and_precision_are_kept_by_leaning_where_nothing_is_handed_on(queue):
    model, X, y, _ = queue
    weak = X.assign(**{name: np.nan for name in X if name.startswith("person")})
    plain = model.predict(weak)
    recall, precision = np.mean(plain[y == 1] == 1), np.mean(y[plain == 1] == 1)
    for name, bound in ("min_recall", recall), ("min_precision", precision):
        policy = model.promise(weak, y, **{name: {1: bound}}, rounds=1)
        flagged = policy.predict(weak) == 1
        assert np.sum(flagged & (y == 1)) / np.sum(y == 1 if "recall" in name else flagged) > bound


def test_a_refusal_says_what_can_be_promised_and_how_much_gold_is_lacking(queue):
    model, X, y, _ = queue
    # With no errors, 2% takes 149 cases, and 100 cases show 1 - 0.05^(1/100) = 2.95%.
    with pytest.raises(ValueError, match=r"at most 3% errors can\. It would take about 49 more"):
        model.promise(X[:100], y[:100], max_error=0.02, gold_cost=5)
    alone = X.assign(**{name: np.nan for name in X if not name.startswith("p_")})
    with pytest.raises(ValueError, match="more gold is unlikely to help"):
        model.promise(alone, y, max_error=0.02)


def test_only_sampled_gold_counts_and_copies_or_thin_samples_count_for_less(queue):
    model, X, y, _ = queue
    terms, few = {"max_error": 0.02, "gold_cost": 5}, np.arange(len(y)) < 100
    with pytest.raises(ValueError, match="none of the gold is sampled"):
        model.promise(X, y, **terms, gold_chance="found")
    with pytest.raises(ValueError, match="from 100 held-out"):
        model.promise(X, y, **terms, gold_chance=np.where(few, 0.125, np.nan))
    with pytest.raises(ValueError, match="at most 3% errors can"):
        model.promise(X, y, **terms, keep_together=np.arange(len(y)) // 8)
    with pytest.raises(ValueError, match="cannot be promised"):
        model.promise(X, y, **terms, gold_chance=np.where(np.arange(len(y)) < 10, 0.02, 1))


def test_the_cases_of_the_fit_are_refused(queue):
    _, X, y, _ = queue
    with pytest.raises(ValueError, match="the fit has not seen"):
        DeferralClassifier("p_*").fit(X, y).promise(X, y, max_error=0.1)


def test_votes_that_only_repeat_the_classifier_are_not_bought():
    made = review_queue(2400, rng=0)
    X = made.table[["p_1"]].assign(echo=1 * (made.table.p_1 > 0.5))
    model = DeferralClassifier("p_1").fit(X[:1200], made.labels[:1200])
    assert model.promise(X[1200:], made.labels[1200:], max_error=0.03, gold_cost=50).questions == 0


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({}, "say what to promise"),
        ({"max_error": 2}, "as 0.02 for 2%"),
        ({"min_recall": {"cat": 0.9}}, "names 'cat'"),
        ({"max_error": 0.1, "confidence": 0.05}, "at least 0.6"),
        ({"max_error": 0.1, "costs": {"nobody": 1}}, "not an expert"),
    ],
)
def test_bad_terms_are_named(queue, terms, message):
    with pytest.raises(ValueError, match=message):
        queue[0].promise(*queue[1:3], **terms)
