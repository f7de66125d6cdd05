"""A queue of people and LLM judges: the bill, from the estimator to the report."""

import json

import numpy as np
import pandas as pd
import pytest

from pgdefer import DeferralClassifier, simulate
from pgdefer.cli import main
from pgdefer.model.routing import Limits
from pgdefer.operations.replay import bills, replay
from tests.panels import answered

pytestmark = pytest.mark.filterwarnings("ignore:Some experts err together")
JUDGES = ["judge_1", "judge_2", "judge_3"]


@pytest.fixture(scope="module", params=[(0.8, 0.2), (0.5, 0.3, 0.2)])
def queue(request):
    past, new = (simulate.review_queue(n, shares=request.param, rng=n) for n in (3000, 4000))
    return DeferralClassifier("p_*").fit(past.table, past.labels), new


def consult(model, new, rounds, spend=None, **limits):
    """The table with only the votes that were asked for, and each round's questions."""
    votes, asked = new.table[list(new.costs)], []
    answers = votes * np.nan
    for to_go in range(rounds, 0, -1):
        terms = {"costs": new.costs, "rounds": to_go, "spend": spend} | limits
        asked.append(model.route(new.table, answers=answers, **terms))
        answers = answers.combine_first(answered(votes, asked[-1]))
        spend = spend and spend - asked[-1].attrs["bill"]
    return new.table.assign(**answers), asked


def bill(new, heard):
    return heard[list(new.costs)].count() @ pd.Series(new.costs)


def test_rounds_beat_a_cascade_and_state_what_they_gain(queue):
    model, new = queue
    heard, asked = consult(model, new, 4, price=0.04)
    assert asked[0].attrs["bill"] < 0.4 * bill(new, heard)
    assert sum(each.attrs["bill"] for each in asked) == pytest.approx(bill(new, heard))
    accuracy = model.score(heard, new.labels)
    gained = accuracy - model.score(new.table.filter(like="p_"), new.labels)
    assert pd.concat(asked).value.sum() / len(heard) == pytest.approx(gained, rel=0.25)
    for doubt in np.geomspace(0.3, 0.01, 12):
        theirs = new.table.assign(**{name: np.nan for name in new.costs if name not in JUDGES})
        for name in "person_3", "person_2", "person_1":
            unsure = model.predict_proba(theirs).max(axis=1) < 1 - doubt
            theirs.loc[unsure, name] = new.table.loc[unsure, name]
        if model.score(theirs, new.labels) >= accuracy:
            break
    assert bill(new, heard) < 0.9 * bill(new, theirs)


@pytest.mark.parametrize("queue", [(0.8, 0.2)], indirect=True)
def test_a_person_is_worth_what_is_stated_after_the_judges_differ(queue):
    model, new = queue
    split = (new.table[JUDGES].nunique(axis=1) > 1).to_numpy()
    table, y = new.table[split], new.labels[split]
    stated = model.route(table, ["person_2"], answers=table[JUDGES]).value.sum() / len(table)
    before, after = (
        model.score(table.filter(regex=columns), y) for columns in ("^p_|judge", "^p_|judge|n_2")
    )
    assert stated == pytest.approx(after - before, rel=0.25)


def test_a_spend_is_used_up_over_the_rounds_as_in_the_replay(queue):
    model, new = queue
    heard, _ = consult(model, new, 3, spend=200.0)
    assert 198 < bill(new, heard) <= 200 + 1e-9
    assert model.score(heard, new.labels) > model.score(
        consult(model, new, 1, 200.0)[0], new.labels
    )
    cases, costs = model._cases(new.table), np.array(list(new.costs.values()))
    replayed = replay(model._model, cases, Limits(spend=200.0, rounds=3), costs=costs)
    np.testing.assert_array_equal(replayed.votes.to_matrix(), heard[list(new.costs)])
    assert bills(model._model, replayed, costs).sum() == pytest.approx(bill(new, heard))


@pytest.mark.parametrize("gold", [True, False])
def test_the_commands_speak_in_money(tmp_path, monkeypatch, capsys, gold):
    monkeypatch.chdir(tmp_path)
    queue = simulate.review_queue(400, rng=0)
    table = queue.table.drop(columns="p_0").assign(**{"label": queue.labels} if gold else {})
    table.rename_axis("id").to_csv("queue.csv")
    roster = pd.Series(queue.costs, name="cost").drop("person_1")
    roster.rename_axis("worker").to_csv("roster.csv")
    reading = ["queue.csv", "--experts", "[pj][eu]*", "--classifier-column", "p_1"]
    limits = ["--roster", "roster.csv", "--spend", "20", "--rounds", "2"]

    assert not main(["evaluate", *reading, *limits, "--folds", "2", "--json", "--report", "r.html"])
    result = json.loads(capsys.readouterr().out)
    spend, experts = result["spend"], pd.DataFrame(result["spend"]["experts"]).set_index("name")
    assert 19 < 400 * spend["per_case"] <= 20 + 1e-9
    assert spend["everyone"] == pytest.approx(roster.sum())
    assert dict(experts.spend) == pytest.approx(dict(experts.questions * roster))
    assert spend["curves"]["cascade"][0]["spend"] == pytest.approx(roster[JUDGES].sum())
    assert "Errors against spend" in (tmp_path / "r.html").read_text()
    if gold:
        unasked = result["questions"]["pgdefer"][0]["accuracy"]
        gained = result["methods"]["pgdefer"]["accuracy"] - unasked
        assert experts.saves.sum() == pytest.approx(gained)
        assert not main(["fit", *reading, "-o", "model.json"])
        assert not main(["route", "model.json", "queue.csv", *limits, "-o", "ask.csv"])
        paid = roster[pd.read_csv("ask.csv").worker].sum()
        assert 0 < paid <= 16
        assert f"The bill is {paid:.2f}." in capsys.readouterr().out


def test_both_bills_are_for_the_cases_that_were_tested(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    queue = simulate.review_queue(200, rng=0)
    table = queue.table[list(queue.costs)].assign(label=queue.labels).astype(float)
    table.loc[100:, ["label", "person_1"]] = np.nan  # only the checked cases saw everyone
    table.to_csv("queue.csv", index=False)
    pd.Series(queue.costs, name="cost").rename_axis("worker").to_csv("roster.csv")
    options = ["--experts", "*_?", "--roster", "roster.csv", "--folds", "2", "--rounds", "1"]
    assert not main(["evaluate", "queue.csv", *options, "--json"])
    spend = json.loads(capsys.readouterr().out)["spend"]
    assert spend["per_case"] <= spend["everyone"] == pytest.approx(sum(queue.costs.values()))
