"""`max_gap` through the estimator, the model file and the commands."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import pgdefer
from pgdefer import DeferralClassifier
from tests.test_commands import run  # noqa: F401
from tests.test_equal_rates import gaps

FIXTURE = Path(__file__).parent / "fixtures" / "format-2"


def panel(n, seed, n_classes=2):
    """Five experts lean toward the last class in group 1. ``p`` is a classifier's opinion."""
    rng = np.random.default_rng(seed)
    labels, groups = rng.integers(0, n_classes, n), rng.integers(0, 2, n)
    truth, lean = np.eye(n_classes)[labels], np.outer(groups - 0.5, np.eye(n_classes)[-1])
    frame = pd.DataFrame(
        {
            f"E{j}": (skill * truth + lean + rng.standard_normal(truth.shape)).argmax(axis=1)
            for j, skill in enumerate(np.linspace(1, 2, 5))
        }
    )
    own = 1 / (1 + np.exp(-0.8 * (0.8 * (labels - 0.5) + rng.standard_normal(n))))
    proxy = 2 * groups + rng.standard_normal(n)
    return frame.assign(p=own.round(4), proxy=proxy.round(3)), labels, groups


@pytest.fixture(scope="module")
def fitted():
    X, y, groups = panel(8000, 0)
    model = DeferralClassifier("p", "E*", max_gap=0.02).fit(X, y, sensitive_features=groups)
    return model, DeferralClassifier("p", "E*").fit(X, y), *panel(20_000, 1)


def test_the_gap_closes_on_new_cases_with_no_group_and_the_same_probabilities(fitted):
    model, plain, X, y, groups = fitted
    decisions = model.predict(X)
    assert gaps(plain.predict(X), y, groups).min() > 0.07
    assert gaps(decisions, y, groups).max() < 0.045
    assert np.mean(decisions == y) > plain.score(X, y) - 0.005
    np.testing.assert_array_equal(model.predict_proba(X), plain.predict_proba(X))
    assert 0 < model.rule_gap_ < 0.02
    assert plain.rule_gap_ is None


def routed(model, X, rounds=None, total=None, **limits):
    votes, left = X.filter(like="E"), total and int(total * len(X))
    asked = np.zeros(votes.shape, bool)
    for to_go in range(rounds, 0, -1) if rounds else [None]:
        new = model.route(X, total=left, rounds=to_go, answers=votes.where(asked), **limits)
        asked[votes.index.get_indexer(new.case), votes.columns.get_indexer(new.expert)] = True
        left = left and left - len(new)
    return model.predict(X.assign(**votes.where(asked)))


@pytest.mark.parametrize(
    "limits",
    [
        {"total": 0.6},
        {"total": 1.3},
        {"total": 1.7, "rounds": 3},
        {"price": 0.03, "rounds": 2},
        {"total": 1, "capacity": 4500},
        {"budget": 1, "available": ["E2"]},
        {"price": 0.03, "rounds": 3, "costs": [0.1, 0.1, 1, 2, 5]},
    ],
    ids=str,
)
def test_routing_does_not_reopen_the_gap(fitted, limits):
    *models, X, y, groups = fitted
    bounded, free = (gaps(routed(model, X, **limits), y, groups).max() for model in models)
    assert bounded < min(0.05, 0.6 * free)


def test_a_promise_takes_no_policy_that_passes_the_bound(fitted, monkeypatch):
    model, _, X, y, groups = fitted
    old, new, terms = slice(3000), slice(3000, 12_000), {"max_error": 0.08, "gold_cost": 20}
    policy, votes = model.promise(X[old], y[old], **terms), X[new].filter(like="E")
    asked = np.zeros(votes.shape, bool)
    while len(more := policy.route(X[new], answers=votes.where(asked))):
        asked[votes.index.get_indexer(more.case), votes.columns.get_indexer(more.expert)] = True
    decisions = pd.Series(policy.predict(X[new].assign(**votes.where(asked))))
    assert gaps(decisions.fillna(pd.Series(y[new])), y[new], groups[new]).max() < 0.04

    rule = model._model.rule
    monkeypatch.setattr(
        model, "_model", replace(model._model, rule=replace(rule, shifts=-rule.shifts))
    )
    with pytest.raises(ValueError, match="passes the model's max_gap"):
        model.promise(X[old], y[old], max_error=0.2)


@pytest.mark.filterwarnings("ignore:For some cases")
def test_the_bound_holds_with_four_classes_and_few_questions():
    (X, y, groups), (new, labels, new_groups) = panel(8000, 0, 4), panel(30_000, 1, 4)
    model = DeferralClassifier(LogisticRegression(), "E*", max_gap={3: 0.02})
    model.fit(X.drop(columns=["E0", "E1"]), y, sensitive_features=groups)
    decisions = routed(model, new.drop(columns=["E0", "E1"]), total=0.25)
    assert gaps(decisions, labels, new_groups)[3] < 0.05


def test_route_refuses_limits_under_which_no_rule_keeps_the_bound():
    """With no features, a single vote leaves too few kinds of case to choose among."""
    X, y, groups = panel(3000, 0)
    X, told = X.filter(like="E"), {"sensitive_features": groups}
    with pytest.warns(UserWarning, match="route refuses"):
        model = DeferralClassifier(max_gap=0.02, use_group=True).fit(X, y, **told)
    assert gaps(model.predict(X, **told), y, groups).max() <= 0.02
    with pytest.raises(ValueError, match=r"would not hold: these limits leave 1\.00 vote"):
        model.route(X, budget=1, **told)
    with pytest.warns(UserWarning, match="too few votes"):
        model.predict(X.assign(E0=np.nan, E1=np.nan, E2=np.nan, E3=np.nan), **told)


@pytest.mark.usefixtures("few_replays")
def test_found_gold_does_not_steer_the_rates():
    """Only group 1's misses are appealed, which would make its recall look far lower."""
    (X, y, groups), (new, labels, new_groups) = panel(9000, 0), panel(20_000, 1)
    drawn = np.arange(9000) % 3 == 0
    appealed = ~drawn & (groups == 1) & (y == 1) & (X.filter(like="E").mean(axis=1) < 0.7)
    gold, chances = np.where(drawn | appealed, y, np.nan), np.where(appealed, np.nan, 1 / 3)
    model = DeferralClassifier("p", "E*", max_gap=0.02).fit(X, gold, groups, gold_chance=chances)
    assert gaps(model.predict(new), labels, new_groups).max() < 0.05


def test_decisions_are_the_same_in_any_batch_and_after_pickling(fitted):
    model, _, X, _, _ = fitted
    X = X[:2000]
    votes = X.filter(like="E")
    X = X.assign(**votes.mask(np.random.default_rng(0).random(votes.shape) < 0.4))
    decisions, rows = model.predict(X), np.random.default_rng(1).permutation(2000)[:300]
    assert (model.predict(X.iloc[rows].reset_index(drop=True)) == decisions[rows]).all()
    assert (pickle.loads(pickle.dumps(model)).predict(X.iloc[:, ::-1]) == decisions).all()


@pytest.mark.filterwarnings("ignore:For some cases")
@pytest.mark.filterwarnings("ignore:The 6,750 true")
@pytest.mark.parametrize("gate", [None, LogisticRegression()], ids=["plain", "gate"])
@pytest.mark.usefixtures("few_replays")
def test_three_classes_partial_gold_and_a_gate(gate):
    (X, y, groups), (new, labels, new_groups) = panel(9000, 0, 3), panel(20_000, 1, 3)
    model = DeferralClassifier(experts="E*", gate=gate, max_gap={2: 0.02})
    model.fit(X, np.where(np.arange(9000) % 4, y, np.nan), sensitive_features=groups)
    assert gaps(model.predict(new), labels, new_groups)[2] < 0.055


@pytest.mark.filterwarnings("ignore:For some cases")
@pytest.mark.usefixtures("few_replays")
def test_the_group_is_used_only_on_request():
    (X, y, groups), (new, labels, new_groups) = panel(4000, 0), panel(10_000, 1)
    sites = np.array(["north", "south"])
    blind = DeferralClassifier("p", "E*", max_gap=0.03)
    blind.fit(X.assign(site=sites[groups]), y, sensitive_features=sites[groups])
    assert len(blind.predict(new)) == len(new)
    with pytest.raises(ValueError, match="proxy"):
        blind.predict(new.drop(columns="proxy"))

    told = DeferralClassifier("p", "E*", max_gap=0.01, use_group=True)
    told.fit(X, y, sensitive_features=sites[groups])
    with pytest.raises(ValueError, match="sensitive_features"):
        told.predict(new)
    decisions = told.predict(new, sensitive_features=np.char.upper(sites)[new_groups])
    assert gaps(decisions, labels, new_groups).max() < 0.04
    with pytest.warns(UserWarning, match="1 case.*'east'"):
        told.predict(new[:2], sensitive_features=["east", "north"])


@pytest.mark.parametrize(
    ("options", "given", "cause"),
    [
        ({"max_gap": 0.02}, {"sensitive_features": None}, "needs sensitive_features"),
        ({"max_gap": 0.02}, {"y": None}, "only on true labels"),
        ({"max_gap": 0.02}, {"sensitive_features": np.arange(600)}, "needs two groups"),
        ({"max_gap": 2}, {}, "max_gap must be"),
        ({"use_group": True}, {}, "serves max_gap"),
    ],
)
def test_a_bound_that_cannot_be_fitted_is_refused(options, given, cause):
    X, y, groups = panel(600, 0)
    with pytest.raises(ValueError, match=cause):
        DeferralClassifier("p", "E*", **options).fit(
            X, **{"y": y, "sensitive_features": groups} | given
        )


@pytest.mark.usefixtures("few_replays")
def test_a_bound_that_only_flagging_everyone_meets_is_refused_with_its_price():
    X, y, groups = panel(2000, 0)
    with pytest.raises(ValueError, match=r"same decision: accuracy would go from 0\.\d+ to 0\.5"):
        DeferralClassifier(max_gap=0.02).fit(X[["E4"]], y, sensitive_features=groups)


@pytest.mark.filterwarnings("ignore:For some cases")
@pytest.mark.parametrize("use_group", [False, True])
@pytest.mark.usefixtures("few_replays")
def test_the_commands_and_a_saved_estimator_decide_as_the_estimator_does(run, use_group):  # noqa: F811
    (X, y, groups), (new, _, new_groups) = panel(1200, 0), panel(400, 1)
    X.assign(label=y, site=groups).to_csv("train.csv", index=False)
    new.assign(**{"site": new_groups} if use_group else {}).to_csv("new.csv", index=False)
    model = DeferralClassifier(
        "p", "E*", max_gap={"false_positive_rate": 0.02}, use_group=use_group
    )
    model.fit(X, y, sensitive_features=pd.Series(groups, name="site")).save("saved.json")
    options = ["--use-group"] if use_group else ["--features", "proxy"]
    fit = ["fit", "train.csv", "--experts", "E*", "--classifier-column", "p", "--group", "site"]
    shown = run(*fit, "--max-gap", "fp=0.02", *options, "-o", "fitted.json", "--json")["max_gap"]
    assert shown["bounds"] == {"0": 0.02}
    assert shown["gaps"]["0"][0] > 0.05 > shown["gaps"]["0"][1]
    expected = model.predict(new, sensitive_features=new_groups)
    assert (expected != model.predict_proba(new).argmax(axis=1)).any()
    for name in "saved.json", "fitted.json":
        decisions = run("predict", name, "new.csv", "--json")["decisions"]
        assert [int(row["decision"]) for row in decisions] == expected.tolist()
    assert len(run("route", "fitted.json", "new.csv", "--total", 50, "--json")["questions"]) == 50
    assert "undo" in run("predict", "fitted.json", "new.csv", "--threshold", 0.3, status=2).err


def test_a_saved_rule_keeps_its_decisions(run):  # noqa: F811
    found = run("predict", FIXTURE / "max-gap.json", FIXTURE / "max-gap.csv", "--json")
    expected = pd.read_csv(FIXTURE / "max-gap.csv").decided
    assert [int(row["decision"]) for row in found["decisions"]] == expected.tolist()
    assert pgdefer.load_model(FIXTURE / "max-gap.json")._model.rule is not None
