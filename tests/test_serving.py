"""A saved model answers as the estimator and the commands do, for a table or for one case."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pgdefer
from pgdefer.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FIXTURES = Path(__file__).parent / "fixtures"


def fitted(folder, n_classes=2, names=None, n=600, **settings):
    queue = pgdefer.simulate.review_queue(n, shares=[1 / n_classes] * n_classes, rng=0)
    X, y = queue.table, queue.labels
    X = X.drop(columns="p_0").rename(columns={"p_1": "p"}) if n_classes == 2 else X
    experts = list(queue.costs)
    X[experts] = X[experts].mask(np.random.default_rng(0).random((n, len(experts))) < 0.7)
    if names:
        X[experts], y = X[experts].map(dict(enumerate(names)).get), np.array(names)[y]
    model = pgdefer.DeferralClassifier("p" if n_classes == 2 else "p_*", **settings).fit(X, y)
    model.save(folder / "model.json")
    return model, pgdefer.load_model(folder / "model.json"), X, y, queue.costs


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("two"))


def command(capsys, *arguments):
    capsys.readouterr()
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("n_classes", "names"), [(2, None), (2, ["ham", "spam"]), (2, [-1, 1]), (3, ["a", "b", "c"])]
)
def test_it_answers_as_the_estimator_does(tmp_path, n_classes, names):
    model, saved, X, _, costs = fitted(tmp_path, n_classes, names)
    X, limits = X[:12], {"costs": costs, "price": 0.03, "rounds": 3}
    expected, decisions = model.predict_proba(X), model.predict(X).tolist()
    np.testing.assert_allclose(saved.predict_proba(X), expected, atol=1e-12)
    assert saved.predict(X).tolist() == decisions
    pd.testing.assert_frame_equal(saved.explain(X), model.explain(X))
    pd.testing.assert_frame_equal(saved.route(X, **limits), model.route(X, **limits))
    questions = model.route(X, answers=X, **limits)
    assert len(questions)
    for row, case in enumerate(X.to_dict("records")):
        voted = {name: value for name, value in case.items() if not pd.isna(value)}
        for each in saved, model:
            np.testing.assert_allclose(each.predict_proba(case), expected[row], atol=1e-12)
            np.testing.assert_allclose(each.predict_proba(voted), expected[row], atol=1e-12)
        assert saved.predict(voted) == decisions[row]
        own = questions[questions.case == row]
        assert saved.route(voted, **limits).expert.tolist() == own.expert.tolist()
        unasked = {name: value for name, value in case.items() if name not in costs}
        assert saved.route(unasked, answers=voted, **limits).expert.tolist() == own.expert.tolist()


@pytest.mark.parametrize("vote", [True, "1", " YES. ", 0.7, np.float32(0.25), "n/a", None, pd.NA])
@pytest.mark.parametrize("p", [0.3, 0, 1.0, "0.2"])
def test_one_case_is_read_as_a_table_of_one_row(two, vote, p):
    case = {"person_1": vote, "judge_1": 0, "p": p, "id": 1, "comment": "hello"}
    [expected] = two[1].predict_proba(pd.DataFrame([case]))
    np.testing.assert_allclose(two[1].predict_proba(case), expected, atol=1e-12)


def test_a_usual_case_does_not_wait_for_the_rules(two, monkeypatch):
    two[1].predict_proba({"person_1": 1, "judge_1": 0.4, "p": 0.3, "task": "a"})
    monkeypatch.delattr(pd, "DataFrame")
    assert two[1].predict_proba({"person_2": 1, "judge_3": 0.9, "p": 0.6, "task": "b"})[1] > 0.9


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({"person_1": 1}, "lacks the column"),
        ({"person_1": 2, "p": 0.3}, "'person_1' holds '2'"),
        ({"person_1": -1, "p": 0.3}, "own table did not use"),
        ({"person_1": 1, "p": 1.5}, "'p' holds '1.5'"),
        ({"person_1": 1, "p": None}, "every case needs"),
        ({"persn_1": 1, "p": 0.3}, "'persn_1', which it did not have"),
        ({"worker": "person_1", "label": 1, "p": 0.3}, "a row per vote"),
        (np.zeros((1, 8)), "by name"),
    ],
)
def test_a_bad_case_is_named(two, case, cause):
    for _ in range(2):
        with pytest.raises(ValueError, match=cause):
            two[1].predict_proba(case)


def test_another_spelling_and_a_newcomer_count(two, tmp_path):
    model, saved, *_ = two
    plain = saved.predict_proba({"person_1": 1, "p": 0.3})
    np.testing.assert_allclose(saved.predict_proba({"Person_1 ": 1, "P": 0.3}), plain)
    model.save(tmp_path / "model.json")
    saved = pgdefer.load_model(tmp_path / "model.json", experts="new_*")
    for vote in 1, 0.9, "yes":
        assert (
            saved.predict_proba({"new_1": vote, "p": 0.3})[1] > saved.predict_proba({"p": 0.3})[1]
        )


def test_threads_get_their_own_answers(two):
    _, saved, X, _, costs = two
    cases, fresh = X[:60].to_dict("records"), pickle.loads(pickle.dumps(saved))

    def serve(model, case):
        return model.predict_proba(case).tolist(), model.route(case, costs=costs).values.tolist()

    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(serve, [fresh] * 60, cases))
    assert found == [serve(saved, case) for case in cases]


def test_it_follows_a_saved_policy(two, tmp_path):
    model, costs = two[0], two[4]
    queue = pgdefer.simulate.review_queue(600, shares=[0.5, 0.5], rng=1)
    X = queue.table.drop(columns="p_0").rename(columns={"p_1": "p"})
    policy = model.promise(X, queue.labels, max_error=0.02, costs=costs, gold_cost=1, rounds=2)
    policy.save(tmp_path / "model.json")
    saved, unasked = pgdefer.load_model(tmp_path / "model.json"), X[["p"]][:20]
    pd.testing.assert_frame_equal(saved.route(unasked), policy.route(unasked))
    expected = policy.predict(unasked)
    assert np.isnan(expected).any()
    np.testing.assert_array_equal(saved.predict(unasked), expected)
    assert [saved.predict({"p": p}) is None for p in unasked.p] == np.isnan(expected).tolist()
    with pytest.raises(ValueError, match="keeps a promise"):
        saved.route({"p": 0.3}, price=1)
    assert pgdefer.load_model(tmp_path / "model.json", promise=False).predict({"p": 0.5}) in (0, 1)


def test_one_case_may_come_with_its_group(tmp_path):
    panel = pgdefer.simulate.biased_panel(240, rng=0)
    X = pd.DataFrame(panel.votes.to_matrix()[:, :3]).add_prefix("E")
    groups = pd.Series(panel.groups, name="group")
    model = pgdefer.DeferralClassifier(max_gap=0.02, use_group=True).fit(X, panel.labels, groups)
    model.save(tmp_path / "model.json")
    saved, expected = (
        pgdefer.load_model(tmp_path / "model.json"),
        model.predict(X, sensitive_features=groups),
    )
    assert (expected != model.predict(X, sensitive_features=groups.to_numpy()[::-1])).any()
    for case, group, decision in zip(X[:30].to_dict("records"), groups, expected, strict=False):
        assert model.predict(case, sensitive_features=group) == decision
        assert saved.predict(case, sensitive_features=group) == decision
        assert saved.predict(case | {"group": group}) == decision
    with pytest.raises(ValueError, match="each case's group"):
        saved.predict(case)


def test_votes_that_were_chances_of_the_second_class_stay_so(two, tmp_path):
    X, y = two[2:4]
    model = pgdefer.DeferralClassifier("p").fit(X, y + 1)
    model.save(tmp_path / "model.json")
    saved = pgdefer.load_model(tmp_path / "model.json")
    np.testing.assert_allclose(saved.predict_proba(X), model.predict_proba(X), atol=1e-12)


def test_experts_may_answer_with_probabilities(tmp_path):
    _, _, X, y, _ = fitted(tmp_path, 3, ["a", "b", "c"])
    X = X.rename(columns={"p_0": "gpt_a", "p_1": "gpt_b", "p_2": "gpt_c"})
    model = pgdefer.DeferralClassifier().fit(X, y)
    model.save(tmp_path / "model.json")
    saved, expected = pgdefer.load_model(tmp_path / "model.json"), model.predict_proba(X[:1])
    case = X.iloc[0].to_dict()
    np.testing.assert_allclose(saved.predict_proba(case), expected[0], atol=1e-12)
    case["gpt"] = {name: case.pop(f"gpt_{name}") for name in "cab"}
    np.testing.assert_allclose(saved.predict_proba(case), expected[0], atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        "--text text --features size --features Kind --missing=-9",
        "--group group --max-gap 0.02 --use-group",
    ],
)
def test_it_answers_as_the_commands_do(tmp_path, capsys, options):
    rng, panel = np.random.default_rng(0), pgdefer.simulate.biased_panel(240, rng=0)
    y = panel.labels
    table = pd.DataFrame(panel.votes.to_matrix()[:, :3].astype(int)).add_prefix("E")
    table = table.assign(
        E0=table.E0.mask(rng.random(240) < 0.2, -9 if "missing" in options else np.nan),
        text=[
            f"{'buy now' if label ^ (rng.random() < 0.2) else 'see you'} {i}"
            for i, label in enumerate(y)
        ],
        size=np.where(rng.random(240) < 0.1, -9, y + rng.normal(size=240)),
        Kind=np.where(y ^ (rng.random(240) < 0.3), "Ad", "Mail"),
        group=panel.groups,
        label=y,
    )
    path, model = tmp_path / "table.csv", tmp_path / "model.json"
    table.to_csv(path, index=False)
    command(capsys, "fit", path, "--experts", "E*", *options.split(), "-o", model)
    expected = pd.DataFrame(command(capsys, "predict", model, path)["decisions"])
    saved = pgdefer.load_model(model)
    np.testing.assert_allclose(saved.predict_proba(table)[:, 1], expected.probability, atol=1e-9)
    assert saved.predict(table).tolist() == expected.decision.astype(int).tolist()
    for row, case in enumerate(table[:25].to_dict("records")):
        assert saved.predict_proba(case)[1] == pytest.approx(expected.probability[row], abs=1e-9)
        assert saved.predict(case) == int(expected.decision[row])


@pytest.mark.parametrize("name", ["plain", "flipped", "column", "text", "gate"])
def test_it_serves_a_model_of_format_1(name):
    saved = pgdefer.load_model(FIXTURES / "format-1" / f"{name}.json", experts="E*")
    cases, expected = (
        pd.read_csv(FIXTURES / "format-1" / f"{n}.csv") for n in ("cases", "expected")
    )
    np.testing.assert_allclose(saved.predict_proba(cases)[:, 1], expected[name], atol=1e-11)
