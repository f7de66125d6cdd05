"""Gold that was sampled, and gold that was found."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pgdefer import DeferralClassifier
from pgdefer.cli import main
from tests.panels import independent

pytestmark = pytest.mark.filterwarnings("ignore:The .* true label")
ACCURACY = [0.85, 0.8, 0.75, 0.7, 0.7]


def crowd(n_classes, accuracy=ACCURACY, n=3000):
    """Votes, labels, where the majority errs, the size of its lead, and a lot for each case."""
    votes, y = independent(n, accuracy, n_classes, shared=0.1)
    tallies = np.sum(votes.to_numpy()[..., None] == np.arange(n_classes), axis=1)
    lead = np.diff(np.sort(tallies)[:, -2:])[:, 0]
    return votes, y, tallies.argmax(axis=1) != y, lead, np.random.default_rng(5).random(n)


def only(y, chosen, count=None):
    return np.where(np.isin(np.arange(y.size), np.flatnonzero(chosen)[:count]), y, np.nan)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("count", [2, 10, 40, None])
@pytest.mark.parametrize("how", ["appeals", "overturned", "one class", "mostly one class"])
def test_gold_chosen_by_its_outcome_costs_no_accuracy(n_classes, count, how):
    votes, y, wrong, _, lot = crowd(n_classes)
    chosen = {
        "appeals": lot < np.where(wrong, 0.5, 0.02),
        "overturned": wrong,
        "one class": y == 1,
        "mostly one class": lot < np.where(y == 1, 0.8, 0.02),
    }[how]
    with pytest.warns(match="are taken to be"):
        model = DeferralClassifier().fit(votes, only(y, chosen, count))
    assert model.score(votes, y) > DeferralClassifier().fit(votes).score(votes, y) - 0.01
    assert model.gap_ is None or count is not None


def test_a_case_that_nobody_confirmed_is_less_likely_to_be_positive():
    votes, y = independent(3000, [0.8, 0.8, 0.7, 0.7, 0.7])
    found = DeferralClassifier().fit(votes, only(y, y == 1)).predict_proba(votes)
    assert found[:, 1].mean() == pytest.approx(0.5, abs=0.06)


def test_appeals_on_a_good_queue_are_known_by_the_cases_that_they_favour():
    votes, y, wrong, _, lot = crowd(2, [0.93] * 5, 20_000)
    gold = only(y, lot < np.where(wrong, 0.5, 0.02))
    assert wrong[~np.isnan(gold)].mean() < 0.3
    with pytest.warns(match="found.*that the votes got wrong"):
        table = DeferralClassifier().fit(votes, gold).experts_
    assert_allclose(table.estimated_error, 0.07, atol=0.01)
    assert table.error_rate.isna().all()


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("how", "said"), [("lot", "a random sample"), ("votes", "votes alone")])
def test_gold_that_looks_fair_is_used_and_the_assumption_is_stated(n_classes, how, said):
    votes, y, _, lead, lot = crowd(n_classes)
    with pytest.warns(match=said):
        model = DeferralClassifier().fit(votes, only(y, lot < 0.1 if how == "lot" else lead < 2))
    assert model.gap_ <= 1e-6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("unchecked_rows", [True, False])
def test_known_chances_undo_any_choice_of_gold(n_classes, unchecked_rows):
    votes, y, wrong, _, lot = crowd(n_classes, n=12_000)
    chance = np.where(wrong, 0.9, np.where(y == 1, 0.4, 0.1))
    rows = (lot < chance) | unchecked_rows
    model = DeferralClassifier().fit(
        votes[rows], only(y, lot < chance)[rows], gold_chance=chance[rows]
    )
    found = model.predict_proba(votes)
    assert found.max(axis=1).mean() == pytest.approx(model.score(votes, y), abs=0.015)
    assert_allclose(found.mean(axis=0), 1 / n_classes, atol=0.02)
    assert_allclose(model.experts_.error_rate, 1 - np.array(ACCURACY), atol=0.03)


@pytest.mark.filterwarnings("error")
def test_found_gold_beside_a_sample_does_not_move_the_confidence():
    votes, y, wrong, _, lot = crowd(2, n=6000)
    chance = np.where(lot < 0.1, 0.1, np.nan)
    model = DeferralClassifier().fit(votes, only(y, (lot < 0.1) | wrong), gold_chance=chance)
    confidence = model.predict_proba(votes).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(votes, y), abs=0.025)
    assert (model.experts_.gold_votes == np.sum(lot < 0.1)).all()


def test_gold_that_is_declared_random_can_overturn_every_expert():
    votes, y = independent(3000, [0.2, 0.25, 0.15])
    gold = only(y, np.arange(3000) % 10 == 0)
    assert DeferralClassifier().fit(votes, gold, gold_chance="random").score(votes, y) > 0.85
    assert DeferralClassifier().fit(votes, gold, gold_chance="found").gap_ is None


def test_a_table_that_is_all_appeals_is_said_to_be_taken_for_the_whole():
    votes, y, wrong, _, _ = crowd(2)
    with pytest.warns(match="If it holds only appeals"):
        DeferralClassifier().fit(votes[wrong], y[wrong])


@pytest.mark.parametrize(
    ("options", "chance", "message"),
    [
        ({}, "often", "gold_chance"),
        ({}, 20, "gold_chance"),
        ({}, [0.5, 0.5], "gold_chance"),
        ({"max_gap": 0.05}, "found", "true labels that were sampled"),
    ],
)
def test_bad_chances_are_refused(options, chance, message):
    votes, y = independent(100, ACCURACY)
    with pytest.raises(ValueError, match=message):
        DeferralClassifier(**options).fit(votes, y, np.arange(100) % 2, gold_chance=chance)


@pytest.mark.parametrize("how", ["appeals", "disputed", "declared"])
def test_evaluate_gives_the_queue_s_accuracy_or_says_that_it_cannot(how, tmp_path, capsys):
    votes, y, wrong, lead, lot = crowd(2, [0.9] * 5, 4000)
    chance = {
        "appeals": np.where(wrong, 0.8, 0.02),
        "disputed": 1.0 * (lead < 2),
        "declared": np.where(lead < 2, 0.9, 0.1),
    }[how]
    label = pd.array(only(y, lot < chance), "Int64")
    votes.assign(label=label, c=chance).to_csv(tmp_path / "t.csv", index=False)
    options = ["--json", "--figure", str(tmp_path / "f.png"), "--folds", "2"]
    options += ["--gold-chance", "c"] * (how == "declared")
    assert main(["evaluate", str(tmp_path / "t.csv"), "--experts", "E*", *options]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["fair_sample"] == (how == "declared")
    assert min(reviewer["accuracy"] for reviewer in result["reviewers"]) > 0.85
    if how == "declared":
        low, high = result["methods"]["pgdefer"]["accuracy_interval"]
        assert 0.95 < low < 1 - wrong.mean() < high
    else:
        assert "checked cases only" in result["conclusion"][0]
        assert "--gold-chance" in result["conclusion"][0]


def test_evaluate_counts_questions_and_money_over_all_the_cases(tmp_path, capsys):
    votes, y, _, _, lot = crowd(2, [0.9] * 4, 3000)
    busy = np.arange(y.size) % 5 == 0
    votes.loc[~busy, ["E2", "E3"]] = np.nan
    chance = np.where(busy, 0.9, 0.2)
    label = pd.array(only(y, lot < chance), "Int64")
    votes.assign(label=label, gold_chance=chance).to_csv(tmp_path / "t.csv", index=False)
    pd.DataFrame({"worker": list(votes), "cost": 3}).to_csv(tmp_path / "r.csv", index=False)
    options = ["--json", "--figure", str(tmp_path / "f.png"), "--folds", "2", "--experts", "E*"]
    assert (
        main(["evaluate", str(tmp_path / "t.csv"), "--roster", str(tmp_path / "r.csv"), *options])
        == 0
    )
    result = json.loads(capsys.readouterr().out)
    assert result["everyone"]["questions"] == pytest.approx(2.4, abs=0.05)
    assert result["spend"]["everyone"] == pytest.approx(7.2, abs=0.15)
