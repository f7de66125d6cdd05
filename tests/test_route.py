"""Fit, route, answer and predict, through the estimator."""

import numpy as np
import pandas as pd
import pytest

from pgdefer import DeferralClassifier
from pgdefer.model.routing import Limits
from pgdefer.operations.replay import replay
from tests.panels import answered, calibrated, independent

ACCURACY = [0.95, 0.85, 0.75, 0.7, 0.65]


@pytest.fixture(scope="module", params=[2, 4])
def team(request):
    """A model, and new cases: their classifier's columns, everyone's votes and the truth."""
    votes, y = independent(5000, ACCURACY, request.param, shared=0.3)
    own = pd.DataFrame(calibrated(y, request.param)).add_prefix("p")
    model = DeferralClassifier("p*", "E*").fit(votes.join(own)[:2000], y[:2000])
    return model, own[2000:], votes[2000:], y[2000:]


def test_a_total_goes_to_the_least_sure_cases_and_beats_spreading_it(team):
    model, own, votes, y = team
    questions = model.route(own, total=600)
    sure = pd.Series(model.predict_proba(own).max(axis=1), own.index)
    assert len(questions) == 600
    assert sure[questions.case].mean() < sure.quantile(0.2)
    spread = votes[["E0"]].iloc[::5].reindex(own.index)
    chosen = model.score(own.join(answered(votes, questions)), y)
    assert chosen > model.score(own.join(spread), y) + 0.03
    assert questions.value.sum() / len(own) == pytest.approx(
        chosen - model.score(own, y), abs=0.025
    )


def test_rounds_never_repeat_and_end_with_an_empty_table(team):
    model, own, votes, y = team
    asked = model.route(own, total=0)
    for _ in range(40):
        questions = model.route(own, total=1000, answers=answered(votes, asked))
        if questions.empty:
            break
        asked = pd.concat([asked, questions], ignore_index=True)
    assert questions.empty
    assert not asked.duplicated(["case", "expert"]).any()
    assert len(asked) < 0.6 * votes.size
    assert (
        model.score(own.join(answered(votes, asked)), y) > model.score(own.join(votes), y) - 0.005
    )


def test_every_limit_holds_at_once_and_confidence_stays_true(team):
    model, own, votes, y = team
    free = pd.DataFrame(
        np.random.default_rng(0).random(votes.shape) < 0.7, votes.index, votes.columns
    )
    first = votes[["E4"]].iloc[::2]
    questions = model.route(
        own, free, total=1500, budget=2, capacity={"E0": 100, "E1": 0}, answers=first
    )
    heard = answered(votes, questions).combine_first(first)
    assert len(questions) <= 1500
    assert heard.count(axis=1).max() == 2
    assert heard.count()[["E0", "E1"]].tolist() == [100, 0]
    assert free.stack()[list(zip(questions.case, questions.expert, strict=True))].all()
    x = own.join(heard)
    assert model.predict_proba(x).max(axis=1).mean() == pytest.approx(model.score(x, y), abs=0.03)


def test_prices_and_costs_decide_who_is_worth_asking(team):
    model, own, *_ = team
    questions = model.route(own, price=0.05, costs={"E0": 100, "E1": 2})
    assert "E0" not in set(questions.expert)
    assert (questions.value > 0.05 * np.where(questions.expert == "E1", 2, 1)).all()
    assert len(questions) > 100


def test_newcomers_get_their_trials_only_on_request(team):
    model, own, *_ = team
    for trials in 0, 25:
        with pytest.warns(match="new expert"):
            questions = model.route(own, ["E0", "new"], total=50, budget=1, trials=trials)
        assert (len(questions), sum(questions.expert == "new")) == (50, trials)


def test_the_replay_is_the_real_route_and_predict(team):
    model, own, votes, _ = team
    real = answered(votes, model.route(own, total=500))
    heard = replay(model._model, model._cases(own.join(votes)), Limits(total=500))
    np.testing.assert_array_equal(heard.votes.to_matrix(), real)


@pytest.mark.parametrize("costs", [10, {1: 10}, [[0, 1], [10, 0]]])
def test_error_costs_govern_decisions_and_questions(costs):
    votes, y = independent(3000, [0.9, 0.8])
    x = votes.assign(p=calibrated(y)[:, 1])
    model = DeferralClassifier("p", error_costs=costs).fit(x, y)
    chance = model.predict_proba(x[["p"]])[:, 1]
    np.testing.assert_array_equal(model.predict(x[["p"]]), chance > 1 / 11)
    assert np.median(chance[model.route(x, total=100, budget=1).case]) == pytest.approx(
        1 / 11, abs=0.03
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_case_hears_one_of_two_experts_who_copy_each_other(n_classes):
    votes, y = independent(4000, [0.85, 0.8, 0.78, 0.75], n_classes, shared=0.3)
    votes["E0 again"] = votes.E0.where(np.arange(4000) % 50 > 0, votes.E3)
    model = DeferralClassifier().fit(votes[:2000], y[:2000])
    questions = model.route(votes[2000:], budget=3, capacity=1500)
    heard = pd.crosstab(questions.case, questions.expert)
    assert (heard.sum(axis=1) == 3).all()
    assert (heard.E0 + heard["E0 again"] == 1).all()
    assert (heard.E1 + heard.E2 == 2).any()
    values = model.route(votes, answers=votes[["E0"]]).groupby("expert").value.sum()
    assert values.get("E0 again", 0) < 0.1 * values.E3
