"""Sampling, estimates and change points, on crowds whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pgdefer import DeferralClassifier
from pgdefer.operations.estimates import WeightedGold, estimates
from pgdefer.operations.following import Outcome
from pgdefer.operations.sampling import draw
from pgdefer.simulate import review_queue

from .panels import answered, calibrated, independent

JUDGES = (0.93, 0.03), (0.91, 0.008), (0.88, 0.001)


@pytest.fixture(scope="module", params=[(0.8, 0.2), (0.5, 0.3, 0.2)], ids=["two", "three"])
def fitted(request):
    made = review_queue(2000, shares=request.param, rng=0)
    return DeferralClassifier("p_*").fit(made.table, made.labels), request.param


def outcome_of(n_classes, sharpness):
    y = np.random.default_rng(0).integers(0, n_classes, 1000)
    p = calibrated(y, n_classes, 2.5) ** sharpness
    return Outcome(p.argmax(axis=1), p / p.sum(axis=1, keepdims=True), np.zeros(1000, bool)), y


def test_a_sample_has_its_size_and_each_case_its_chance():
    found, rng = outcome_of(3, 1)[0], np.random.default_rng(0)
    draws = [draw(found, 500, rng) for _ in range(400)]
    rows, chances = map(np.concatenate, zip(*draws, strict=True))
    assert {each.size for each, _ in draws} == {500}
    stated = pd.Series(chances).groupby(rows).first().to_numpy()
    assert (stated.sum(), stated.max()) == pytest.approx((500, 1))
    assert stats.binom.sf(np.bincount(rows) - 1, 400, stated).min() > 1e-6
    assert stats.binom.cdf(np.bincount(rows), 400, stated).min() > 1e-6


@pytest.mark.parametrize(("n_classes", "sharpness"), [(2, 1), (3, 6), (2, 0.1)])
def test_estimates_are_unbiased_and_cover_whatever_the_model(n_classes, sharpness):
    (found, y), rng, tables = outcome_of(n_classes, sharpness), np.random.default_rng(1), []
    for _ in range(150):
        rows, chances = draw(found, 60, rng)
        sample = WeightedGold(np.ones(1000), np.bincount(rows, 1 / chances, 1000))
        tables += estimates(found, y, sample, 0 * y, 1, list(range(n_classes)))
    truths = {
        "error_rate": np.mean(found.decisions != y),
        "recall[1]": np.mean(found.decisions[y == 1] == 1),
        "precision[1]": np.mean(y[found.decisions == 1] == 1),
        "prevalence[1]": np.mean(y == 1),
    }
    for name, truth in truths.items():
        value, low, high = pd.concat(tables).loc[name].to_numpy().T
        assert abs(value.mean() - truth) < 4 * stats.sem(value)
        assert np.mean((low <= truth) & (truth <= high)) >= 0.94
        assert name != "error_rate" or np.mean(high - low) < 0.4


def test_rates_by_group_leave_out_appeals_and_wrong_gold_comes_first(fitted):
    model, shares = fitted
    made = review_queue(1200, shares=shares, rng=1)
    X, y, groups = (
        made.table.drop(columns=["person_1", "person_2"]),
        made.labels,
        np.arange(1200) % 2,
    )
    wrong = model.predict(X) != y
    found = model.monitor(X, y, sensitive_features=groups, time=np.arange(1200) // 400)
    assert found.by_group.value[1, "error_rate"] == pytest.approx(wrong[1::2].mean())
    assert found.trend.error_rate.to_numpy() == pytest.approx(wrong.reshape(3, -1).mean(axis=1))

    chance = model.sample(X, 100, rng=0).set_index("case").chance.reindex(X.index)
    plain, appealed = (
        model.monitor(X, np.where(known, y, np.nan), gold_chance=chance).estimates
        for known in (chance > 0, (chance > 0) | wrong)
    )
    pd.testing.assert_frame_equal(plain, appealed)
    only_appeals = model.monitor(X, np.where(wrong, y, np.nan))
    assert only_appeals.estimates.isna().all(axis=None)

    switched = np.arange(1200) % 20 == 0
    suspects = model.monitor(X, (y + switched) % len(shares)).suspects
    assert switched[suspects.case[:60]].mean() > 0.8


def test_routing_sets_off_no_alarm_and_hides_no_change(fitted):
    model, shares = fitted

    def routed(**options):
        made = review_queue(4000, **{"shares": shares} | options, rng=2)
        votes, asked = made.table[list(made.costs)], []
        heard = votes * np.nan
        for rounds in 3, 2, 1:
            limits = {"costs": made.costs, "price": 0.05, "rounds": rounds}
            asked.append(model.route(made.table, answers=heard, **limits))
            heard = answered(votes, pd.concat(asked))
        return model.monitor(made.table.assign(**heard))

    assert not routed().alarm
    assert routed(judges=(*JUDGES[:2], (0.7, 0.001))).changed == ["judge_3"]


def test_shifts_in_the_classes_and_the_classifier_are_not_blamed_on_experts(fitted):
    model, shares = fitted
    made = review_queue(2500, shares=shares, rng=3)
    fewer = made.table[(made.labels == 1) | (np.arange(2500) % 3 == 0)]
    assert model.monitor(fewer).changes.to_numpy()[:, :3].tolist() == [["class", 1, "is commoner"]]
    own = made.table.filter(like="p_")
    noisy = made.table.assign(
        **own.where(own.index.to_series() % 4 > 0, own[::-1].to_numpy(), axis=0)
    )
    assert model.monitor(noisy).changes.what.tolist() == ["classifier"]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_fit_judges_one_who_changed_on_their_votes_since(n_classes):
    early, late = (
        independent(n, [first, 0.85, 0.85, 0.8], n_classes, seed=n)[0]
        for n, first in [(2000, 0.95), (600, 0.65)]
    )
    time = (np.arange(2600) - 600) % 2600
    with pytest.warns(UserWarning, match=r"changed part of the way through the cases \('E0'\)"):
        model = DeferralClassifier().fit(pd.concat([late, early], ignore_index=True), time=time)
    assert model.experts_.estimated_error["E0"] == pytest.approx(0.35, abs=0.06)
    assert not model.monitor(late).alarm
    assert model.monitor(early).changed == ["E0"]
