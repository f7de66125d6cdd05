"""Saved models open whole. Commit 34685a4 wrote the files and probabilities in format-1/."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgdefer
from pgdefer.cli import main
from pgdefer.model.cases import Cases
from pgdefer.model.file import document as model_file
from pgdefer.model.routing import Limits, Staff, route
from pgdefer.tables import read_table

FIXTURES = Path(__file__).parent / "fixtures"
FIRST, SECOND, THIRD = (FIXTURES / f"format-{number}" for number in (1, 2, 3))


def applied(model, path=FIRST / "cases.csv"):
    table = read_table(path, experts="E*", **model.table_options())
    return pgdefer.SavedModel(model).probabilities(table), table


@pytest.mark.parametrize("name", ["plain", "flipped", "sides", "column", "text", "gate", "budget"])
def test_a_format_1_model_gives_its_old_probabilities(name, tmp_path):
    model = model_file.read_model(FIRST / f"{name}.json")
    found, table = applied(model)
    within = table.votes.per_case <= (model.budget or 99)
    assert within.sum() > 10
    expected = pd.read_csv(FIRST / "expected.csv")[name]
    np.testing.assert_allclose(found[within], expected[within], atol=1e-11)
    model_file.save_model(model, tmp_path / "again.json")
    np.testing.assert_array_equal(applied(model_file.read_model(tmp_path / "again.json"))[0], found)


@pytest.mark.parametrize("name", ["flipped", "budget"])
def test_a_format_1_model_still_routes_by_its_ranking(name):
    model = model_file.read_model(FIRST / f"{name}.json")
    old = json.loads((FIRST / f"{name}.json").read_text())["model"]["weighing"]
    cases, staff = (
        Cases(votes=model.no_votes(1), experts=[]),
        Staff(experts=model.experts, available=1),
    )
    asked = route(model, cases, staff, Limits(budget=1)).committee
    assert asked.expert.tolist() == [np.argmax(old["priority"])]


def test_the_first_saved_model_still_gives_its_answers(capsys):
    cases = FIXTURES / "model-v1-cases.csv"
    assert main(["predict", str(FIXTURES / "model-v1.json"), str(cases), "--json"]) == 0
    decided = pd.DataFrame(json.loads(capsys.readouterr().out)["decisions"])
    within = decided.votes <= (model_file.read_model(FIXTURES / "model-v1.json").budget or 99)
    assert within.any()
    np.testing.assert_allclose(decided.probability[within], pd.read_csv(cases).expected[within])


def test_a_format_2_model_gives_its_answers_and_keeps_them_when_saved_again(tmp_path):
    model = model_file.read_model(SECOND / "model.json")
    expected = pd.read_csv(SECOND / "cases.csv").filter(like="true_")
    np.testing.assert_allclose(applied(model, SECOND / "cases.csv")[0], expected, atol=1e-12)
    model_file.save_model(model, tmp_path / "again.json")
    again = model_file.read_model(tmp_path / "again.json")
    np.testing.assert_allclose(applied(again, SECOND / "cases.csv")[0], expected, atol=1e-12)


@pytest.mark.parametrize("name", ["promise", "max-gap", "gate"])
def test_a_format_3_model_opens_whole_and_gives_its_answers(name, tmp_path):
    """Keys are attributes' names. If this fails, write a migration, and keep these files."""
    path, cases = THIRD / f"{name}.json", pd.read_csv(THIRD / "cases.csv")
    saved, expected = pgdefer.load_model(path), pd.read_csv(THIRD / "expected.csv")
    np.testing.assert_allclose(saved.predict_proba(cases)[:, 1], expected[f"p {name}"], atol=1e-11)
    np.testing.assert_array_equal(saved.predict(cases), expected[name])
    model_file.save_model(model_file.read_model(path), tmp_path / "again.json")
    old, new = (json.loads(each.read_text()) for each in (path, tmp_path / "again.json"))
    assert new["model"] == old["model"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-99], "cut short"),
        (lambda text: text.replace('"E0"', '"F0"'), "edited or damaged"),
        (lambda text: text.replace('"version": 2', '"version": 4'), "newer format version 4"),
        (lambda text: text.replace('"version": 2', '"version": 1'), "not a valid model"),
        (lambda text: "[" * 10**6, "not a pgdefer model"),
    ],
)
def test_a_damaged_model_is_named(tmp_path, damage, cause):
    (tmp_path / "model").write_text(damage((SECOND / "model.json").read_text()))
    with pytest.raises(ValueError, match=cause):
        model_file.read_model(tmp_path / "model")


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=3,
)


@settings(max_examples=300)
@given(
    st.data(), st.sampled_from([FIRST / "gate.json", SECOND / "model.json", THIRD / "promise.json"])
)
def test_a_model_with_a_forged_checksum_works_or_is_refused(tmp_path_factory, data, source):
    document = json.loads(source.read_text())
    holder, key = document, "model"
    while (
        isinstance(holder[key], (dict, list)) and holder[key] and data.draw(st.integers(0, 7)) < 7
    ):
        holder = holder[key]
        key = data.draw(
            st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder)))
        )
    holder[key] = data.draw(JUNK)
    path = tmp_path_factory.getbasetemp() / "forged.json"
    path.write_text(json.dumps(document | {"sha256": model_file._digest(document["model"])}))
    try:
        found, _ = applied(model_file.read_model(path), source.parent / "cases.csv")
    except ValueError:
        return
    assert ((found >= 0) & (found <= 1)).all()


def test_many_classes_take_no_table_for_every_expert(tmp_path):
    panel = pgdefer.simulate.crowd(300, 400, votes_per_case=3, n_classes=80, rng=0)
    estimator = pgdefer.DeferralClassifier().fit(panel.votes)
    estimator.save(tmp_path / "model.json")
    model, whole = model_file.read_model(tmp_path / "model.json"), 8 * 400 * 80**2
    assert (tmp_path / "model.json").stat().st_size < whole / 5
    assert len(pickle.dumps(model)) < whole / 2
    cases = Cases(votes=panel.votes, experts=model.experts)
    written_out = replace(model, scorer=replace(model.scorer, evidence=model.scorer.evidence[:]))
    expected = written_out.class_probabilities(cases)
    np.testing.assert_allclose(model.class_probabilities(cases), expected, atol=1e-12)
    np.testing.assert_allclose(estimator.predict_proba(panel.votes), expected, atol=1e-9)
    assert len(pgdefer.SavedModel(model).route({}, budget=1)) == 1


@pytest.mark.parametrize(("shape", "n_classes"), [((9, 500_001), 2), ((300_001, 2), 1000)])
def test_a_fit_that_would_not_fit_in_memory_or_in_a_file_is_refused(shape, n_classes):
    votes = pgdefer.Votes.from_triples([0, 0], [0, 1], [0, 1], shape, n_classes=n_classes)
    with pytest.raises(ValueError, match=r"in a fit.* is past the limit"):
        pgdefer.DeferralClassifier().fit(votes)
