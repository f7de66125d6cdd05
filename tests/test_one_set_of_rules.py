"""The estimator and the commands read one table alike, experts' probabilities included."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pgdefer import DeferralClassifier, load_model
from pgdefer.cli import main
from pgdefer.tables import read_answers, read_table

pytestmark = pytest.mark.usefixtures("save")
N, NAN = 90, np.nan
TWO, THREE = ["ham", "spam"], ["cat", "dog", "hot dog"]


def crowd(classes):
    """Three people's answers, the gold, and a judge's probabilities."""
    rng, names = np.random.default_rng(0), np.array(classes)
    y = np.arange(N) % names.size
    votes = np.where(rng.random((N, 3)) < 0.7, y[:, None], rng.integers(names.size, size=(N, 3)))
    scores = np.exp(np.eye(names.size)[y] + rng.normal(size=(N, names.size)))
    judge = pd.DataFrame(scores / scores.sum(axis=1, keepdims=True), columns=classes)
    return pd.DataFrame(names[votes]).add_prefix("e"), pd.Series(names[y]), judge


def saved(frame, name="t.csv"):
    frame.to_csv(name, index=False)
    return name


CHANGES = {
    "spellings": (TWO, lambda x, p: x.assign(e0=x.e0.str.upper(), e1=x.e1 + ".")),
    "words for none": (THREE, lambda x, p: x.assign(e0=x.e0.mask(x.index < 9, "N/A"))),
    "a lone p_ham": (TWO, lambda x, p: x.assign(p_ham=p.ham)),
    "columns out of order": (THREE, lambda x, p: x.join(p.add_prefix("p_").iloc[:, ::-1])),
    "predicted classes": (THREE, lambda x, p: x.assign(p=p.idxmax(axis=1))),
    "a judge": (THREE, lambda x, p: x.join(p.add_prefix("e_gpt_").iloc[:, ::-1])),
    "a judge of two classes": (TWO, lambda x, p: x.join(p.add_prefix("e_gpt_"))),
}


@pytest.mark.parametrize("change", CHANGES)
def test_both_fronts_give_the_same_model(change):
    votes, y, judge = crowd(CHANGES[change][0])
    x = CHANGES[change][1](votes, judge)
    own = "p*" if x.columns[-1].startswith("p") else None
    flags = ["--classifier-column", own] if own else []
    assert main(["fit", saved(x.assign(label=y)), "--experts", "e*", *flags, "-o", "m.json"]) == 0
    fitted = DeferralClassifier(own, "e*").fit(x, y)
    fitted.save("e.json")
    assert fitted.classes_.tolist() == load_model("m.json").classes == CHANGES[change][0]
    for name in "m.json", "e.json":
        assert main(["predict", name, saved(x), "-o", "out.csv"]) == 0
        assert_allclose(
            pd.read_csv("out.csv").filter(like="p_"), fitted.predict_proba(x), atol=1e-6
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, p: x.assign(e0=x.e0.mask(x.index < 9, "skip")), "may mean no answer"),
        (lambda x, p: x.join(p.add_prefix("p_") / 2), "add up to 0.5, not 1"),
        (lambda x, p: x.join(p.add_prefix("e_gpt_") / 2), "add up to 0.5, not 1"),
    ],
)
@pytest.mark.parametrize("classes", [TWO, THREE])
def test_both_fronts_refuse_alike(classes, change, message):
    votes, y, judge = crowd(classes)
    x = change(votes, judge)
    own = "p*" if x.columns[-1].startswith("p") else None
    with pytest.raises(ValueError, match=message):
        DeferralClassifier(own, "e*").fit(x, y)
    with pytest.raises(ValueError, match=message):
        read_table(saved(x.assign(label=y)), experts="e*", classifier_column=own)


def test_a_mix_of_capitals_keeps_the_order_of_the_classes():
    x = pd.DataFrame({"a": ["Ham"] * 4 + ["Spam"] * 5, "b": ["ham"] * 5 + ["spam"] * 4})
    assert [name.lower() for name in DeferralClassifier().fit(x).classes_] == TWO


def test_a_column_of_arrays_reaches_a_classifier_as_features():
    x, y, judge = crowd(THREE)
    model = DeferralClassifier(LogisticRegression(), "e*")
    expected = model.fit(x.join(judge), y).predict_proba(x.join(judge))
    x = x.assign(vector=list(judge.to_numpy()))
    assert_allclose(model.fit(x, y).predict_proba(x), expected, atol=1e-6)


def test_the_estimator_says_if_no_case_has_two_votes():
    with pytest.warns(match="no case has two votes"):
        DeferralClassifier().fit(pd.DataFrame({"a": [0, 1, NAN], "b": [NAN, NAN, 1]}))


def test_declared_classes_may_differ_in_case_alone():
    votes, y, _ = crowd(["A", "a", "b"])
    model = DeferralClassifier(classes=["a", "A", "b"]).fit(votes, y)
    assert model.score(votes, y) == np.mean(model.predict(votes) == y) > 0.8
    table = read_table(saved(votes.assign(label=y)), experts="e*", classes=["a", "A", "b"])
    assert_array_equal(table.labels, np.arange(N) % 3)


@pytest.mark.parametrize("name", ["gpt_{}", "gpt.p_{}", "p({}) gpt", "{}_gpt", "gpt:::{}"])
@pytest.mark.parametrize("classes", [THREE, ["0", "1", "2"]])
@pytest.mark.parametrize("others", [True, False])
def test_an_expert_with_a_column_per_class(name, classes, others):
    votes, y, judge = crowd(classes)
    judge.loc[:4] = NAN
    frame = judge.rename(columns=name.format).iloc[:, ::-1].assign(id=range(N))
    frame = frame.join(votes).assign(label=y) if others else frame
    table = read_table(saved(frame), experts=["*gpt*", *(["e?"] if others else [])])
    assert (table.classes, table.experts[-1]) == (tuple(classes), "gpt")
    assert_allclose(table.probabilities["gpt"], judge)
    assert_array_equal(table.votes.to_matrix()[5:, -1], judge[5:].to_numpy().argmax(axis=1))
    assert np.isnan(table.votes.to_matrix()[:5, -1]).all()


@pytest.mark.parametrize("soft", [True, False])
def test_numbered_experts_are_not_taken_for_classes(soft):
    votes, y, _ = crowd([0, 1])
    x = votes[["e0", "e1"]].set_axis(["e_0", "e_1"], axis=1)
    x = 0.1 + 0.8 * x if soft else x.assign(e_1=1 - x.e_0)
    assert read_table(saved(x.assign(label=y)), experts="e*").experts == ["e_0", "e_1"]


def test_probabilities_in_a_row_per_vote_and_in_answers():
    votes, y, judge = crowd(THREE)
    people = votes.melt(var_name="worker", value_name="label", ignore_index=False)
    rows = pd.concat([people, judge.add_prefix("p_").assign(worker="gpt")]).reset_index(
        names="task"
    )
    truth = saved(y.rename("label").rename_axis("task").reset_index(), "truth.csv")
    table = read_table(saved(rows), truth=truth, vote=["label", "p_*"])
    assert (table.votes.n_votes, list(table.probabilities), table.notes) == (4 * N, ["gpt"], [])
    assert_allclose(table.probabilities["gpt"], judge)
    answers = read_answers("t.csv", table.ids, THREE, table.experts)
    assert_allclose(answers.probabilities["gpt"], judge)
    assert_array_equal(answers.votes.to_matrix(), table.votes.to_matrix())


def test_a_probability_stands_in_for_the_label_where_there_is_one(save):
    path = save("task,worker,label,probability / a,x,0,0.25 / a,y,1, / b,x,1,0.75")
    table = read_table(path, vote=["label", "probability"])
    assert_array_equal(table.votes.to_matrix(), [[0.25, 1], [0.75, NAN]])


def test_every_form_of_probabilities_in_the_estimator():
    votes, y, judge = crowd(THREE)
    forms = [
        votes.join(judge.add_prefix("gpt_")),
        votes.assign(gpt=list(judge.to_numpy())),
        votes.assign(gpt=judge.iloc[:, ::-1].to_dict("records")),
    ]
    model = DeferralClassifier().fit(forms[0], y)
    assert model.experts_.index.tolist() == ["e0", "e1", "e2", "gpt"]
    for x in forms:
        assert_allclose(
            DeferralClassifier().fit(x, y).predict_proba(x), model.predict_proba(forms[0])
        )
        asked = model.route(x[[]], x.notna(), answers=x.drop(columns=list(votes)), price=0)
        assert set(asked.expert) == set(votes)


def test_judges_in_the_table_count_with_peoples_answers(capsys):
    votes, y, judge = crowd(THREE)
    x = votes.join(judge.add_prefix("gpt_")).assign(id=range(N))
    assert main(["fit", saved(x.assign(label=y)), "--experts", "[eg]*", "-o", "m.json"]) == 0
    answers = votes.melt(var_name="worker", value_name="label", ignore_index=False)
    parts = [saved(x.drop(columns=list(votes)), "new.csv"), "--answers"]
    parts.append(saved(answers.reset_index(names="task"), "answers.csv"))
    assert main(["predict", "m.json", saved(x), "-o", "whole.csv"]) == 0
    assert main(["predict", "m.json", *parts, "-o", "parts.csv"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("whole.csv"), pd.read_csv("parts.csv"))
    for flags, asked in ([], {"gpt"}), (["--experts", "gpt_*"], set()):
        assert main(["route", "m.json", *parts, *flags, "--price", "0", "-o", "ask.csv"]) == 0
        assert set(pd.read_csv("ask.csv").worker) == asked


@pytest.mark.parametrize("classes", [TWO, THREE, [1, 2], [1, 2, 5], [-1, 1]])
def test_scikit_learn_may_encode_y(classes):
    x, y, _ = crowd(classes)
    model, folds = DeferralClassifier(error_costs={classes[1]: 3}), KFold(2)
    train, test = next(folds.split(x))
    expected = model.fit(x.iloc[train], y[train]).predict_proba(x.iloc[test])
    assert_allclose(
        cross_val_predict(model, x, y, cv=folds, method="predict_proba")[test], expected
    )
    voting = VotingClassifier([("only", model)]).fit(x.iloc[train], y[train])
    assert_array_equal(voting.predict(x), model.predict(x))


def test_codes_that_the_votes_contradict_or_that_stand_for_nan_are_refused():
    x, y, _ = crowd(TWO)
    with pytest.raises(ValueError, match="classes="):
        DeferralClassifier().fit(x, (y == "ham").astype(int))
    for votes in x, 1 * (x == "spam"):
        gold = (y == "spam").astype(float).mask(y.index % 3 == 0)
        with pytest.raises(ValueError, match="Partial gold"):
            cross_val_predict(
                DeferralClassifier(), votes, gold, cv=KFold(2), method="predict_proba"
            )


def test_inner_pipelines_work_with_metadata_routing():
    x, y, judge = crowd(TWO)
    model = DeferralClassifier(make_pipeline(StandardScaler(), LogisticRegression()), "e*")
    x, weights = x.assign(f=judge.ham), 1 + np.arange(N) % 3
    expected = model.fit(x, y, sample_weight=weights).predict_proba(x)
    with sklearn.config_context(enable_metadata_routing=True):
        outer = make_pipeline(model.set_fit_request(sample_weight=True))
        assert_allclose(outer.fit(x, y, sample_weight=weights).predict_proba(x), expected)
