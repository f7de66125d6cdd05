"""With little or no gold: rare classes, lone votes, copies, silence and probabilities."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from pgdefer import DeferralClassifier, load_model, simulate
from pgdefer.core.votes import Votes
from pgdefer.model.annotators.confusion import Confusion
from pgdefer.model.cases import Cases
from tests.panels import calibrated, independent

pytestmark = pytest.mark.filterwarnings("ignore:Some experts err", "ignore:The .* true label")


def blocks(model):
    return sorted(map(sorted, model.experts_.groupby("block").groups.values()))


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_is_not_overstated(seed):
    votes, y = independent(20_000, [0.9] * 3, seed=seed)
    votes = votes[(y == 0) | (np.arange(y.size) % 200 == 0)]
    model = DeferralClassifier(error_costs=10).fit(votes)
    assert model.predict(votes).mean() < 0.03
    assert model.predict([[1, 1, 1]]) == 1


def test_a_rare_class_that_is_often_missed_keeps_its_rate():
    rng = np.random.default_rng(0)
    y = rng.random(10_000) < 0.03
    votes = 1.0 * (rng.random((y.size, 4)) < np.where(y, 0.6, 0.02)[:, None])
    assert DeferralClassifier().fit(votes).predict_proba(votes)[:, 1].mean() == pytest.approx(
        0.03, abs=0.006
    )


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_lone_vote_is_checked_by_the_classifier(n_classes):
    votes, y = independent(3000, [0.8] * 6, n_classes)
    votes = votes.where(np.arange(6) == np.arange(3000)[:, None] % 6)
    own = calibrated(y, n_classes, signal=3.2)
    x = votes.join(pd.DataFrame(own).add_prefix("p"))
    model = DeferralClassifier("p*", "E*").fit(x)
    assert model.score(x, y) > np.mean(own.argmax(axis=1) == y) - 0.003
    assert_allclose(model.experts_.estimated_error, 0.2, atol=0.05)


def test_an_expert_whom_nothing_checks_is_weighed_as_a_newcomer():
    votes, _ = independent(900, [0.7, 0.7, 0.7, 0.9])
    votes.loc[:599, "E3"], votes.loc[600:, ["E0", "E1", "E2"]] = np.nan, np.nan
    with pytest.warns(match="Nothing checks them"):
        model = DeferralClassifier(experts="E*").fit(votes)
    assert model.experts_.estimated_error.isna().tolist() == [False, False, False, True]
    own, new = (model.predict_proba(pd.DataFrame({name: [1]})) for name in ("E3", "E9"))
    assert_allclose(own, new)
    assert own[0, 1] == pytest.approx(0.7, abs=0.06)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("n_copies", "noise"), [(1, 0), (6, 0), (5, 0.04)])
def test_copies_count_as_one_and_are_named(n_classes, n_copies, noise):
    votes, y = independent(2000, [0.9, 0.85, 0.8, 0.6], n_classes)
    slips = np.random.default_rng(1).random((n_copies, y.size)) < noise
    copies = {f"F{k}": (votes.E3 + slip) % n_classes for k, slip in enumerate(slips)}
    with pytest.warns(match="err together.*'E3', 'F0'"):
        model = DeferralClassifier().fit(votes.assign(**copies))
    plain = DeferralClassifier().fit(votes)
    assert blocks(model) == [["E3", *copies]]
    assert model.score(votes.assign(**copies), y) > plain.score(votes, y) - 0.005
    # A member who votes alone is not discounted.
    assert_allclose(
        model.predict_proba(votes[["E3"]]), plain.predict_proba(votes[["E3"]]), atol=0.04
    )


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("shared", "gold"), [(0, False), (0.5, False)])
def test_experts_who_only_find_the_same_cases_hard_form_no_block(n_classes, shared, gold):
    votes, y = independent(3000, np.linspace(0.65, 0.9, 12), n_classes, 0.7, shared)
    assert not blocks(DeferralClassifier().fit(votes, y if gold else None))


@pytest.mark.parametrize("seed", range(3))
def test_judges_who_share_some_errors_are_found_without_gold(seed):
    queue = simulate.review_queue(3000, rng=seed)
    model = DeferralClassifier("p_*").fit(queue.table)
    assert blocks(model) == [["judge_1", "judge_2", "judge_3"]]


def test_a_second_opinion_sought_in_doubt_does_not_look_dependent():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 20_000)
    yes = np.where(y[:, None], 0.6, 0.04)
    votes = pd.DataFrame(1.0 * (rng.random((y.size, 4)) < yes)).add_prefix("E")
    own = calibrated(y)[:, 1]
    votes.loc[((own > 0.5) == votes.E0) & (np.arange(y.size) > 500), ["E1", "E2", "E3"]] = np.nan
    model = DeferralClassifier("p", "E*").fit(votes.assign(p=own))._model
    assert model.confusion.one_coin < 0.05
    assert_allclose(model.confusion.tables()[:4, :, 1], [[0.04, 0.6]] * 4, atol=0.04)


def test_judges_who_see_one_continuum_do_not_move_the_classes():
    rng, cuts = np.random.default_rng(0), np.array([0.2, 1, 1.6])
    grade = rng.normal(size=(5000, 1))
    seen = grade + rng.uniform(0.2, 0.6, 10) * rng.normal(size=(5000, 10))
    y, votes = np.searchsorted(cuts, grade[:, 0]), np.searchsorted(cuts, seen)
    majority = np.sum(votes[..., None] == np.arange(4), axis=1).argmax(axis=1)
    assert DeferralClassifier().fit(votes).score(votes, y) > np.mean(majority == y) - 0.015


@pytest.mark.parametrize("seed", range(4))
def test_a_few_weak_votes_do_no_worse_than_their_majority(seed):
    votes, y = independent(600, [0.7] * 3, seed=seed)
    majority = votes.mean(axis=1) > 0.5
    assert DeferralClassifier().fit(votes).score(votes, y) > np.mean(majority == y) - 0.015


def test_a_flagger_s_absent_column_says_nothing():
    votes, y = independent(3000, [0.9, 0.85, 0.85, 0.8])
    upheld = np.where((y == 1) & (votes.sum(axis=1) >= 2), 1, np.nan)
    with pytest.warns(match="blanks count as evidence"):
        model = DeferralClassifier().fit(votes.assign(senior=upheld), y)
    assert model.score(votes, y) > 0.94
    assert model.score(votes.assign(senior=upheld), y) > 0.99


@pytest.mark.filterwarnings("error")
def test_a_lazy_worker_on_a_batch_of_mostly_one_class_is_no_rule():
    votes, y = independent(900, [0.8] * 4)
    batch = np.random.default_rng(1).random(y.size) < np.where(y, 0.15, 0.5)
    votes = votes.assign(lazy=np.where(batch, 0, np.nan)).iloc[np.argsort(batch, kind="stable")]
    assert DeferralClassifier().fit(votes).experts_.weight.lazy == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_a_classifier_that_was_trained_here_is_never_reordered(seed):
    votes, y = independent(120, [0.9, 0.9], 6, seed=seed)
    x = votes.assign(noise=np.random.default_rng(seed).normal(size=y.size))
    DeferralClassifier(LogisticRegression(), "E*").fit(
        x, y, keep_together=y * 10 + np.arange(120) % 2
    )


def forecasters(n, n_classes, seed=0):
    """Three models whose probabilities are too sure, too timid and reversed; and Bayes' rule."""
    votes, y = independent(n, [0.75], n_classes, seed=seed)
    logs = [np.log(calibrated(y, n_classes, 1.2, seed=seed + k)) for k in (1, 2, 3)]
    said = [softmax(4 * logs[0], 1), softmax(0.2 * logs[1], 1), np.roll(np.exp(logs[2]), 1, 1)]
    for name, own in zip(["sure", "timid", "turned"], said, strict=True):
        columns = [name] if n_classes == 2 else [f"{name}_{c}" for c in range(n_classes)]
        votes[columns] = own[:, -len(columns) :]
    person = np.log(3 * (n_classes - 1)) * np.eye(n_classes)[votes.E0.astype(int)]
    return votes, y, softmax(sum(logs) + person, axis=1)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("gold", "error"), [(True, 0.035), (False, 0.07)])
def test_each_expert_s_probabilities_are_calibrated(n_classes, gold, error, tmp_path):
    x, y, _ = forecasters(3000, n_classes)
    model = DeferralClassifier().fit(x, y if gold else None)
    new, _, truth = forecasters(2000, n_classes, seed=10)
    assert np.abs(model.predict_proba(new) - truth).sum(axis=1).mean() / 2 < error
    model.save(tmp_path / "m.json")
    assert_allclose(load_model(tmp_path / "m.json").predict_proba(new), model.predict_proba(new))


def test_probabilities_that_all_lie_below_a_half_still_tell():
    votes, y = independent(2000, [0.6])
    x = votes.assign(low=0.4 * calibrated(y, signal=2.5)[:, 1])
    assert DeferralClassifier().fit(x, y).score(x, y) > 0.93


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_compact_matrices_are_their_formula(n_classes):
    votes, y = independent(60, [0.9, 0.6, 0.7], n_classes, present=0.3)
    table = Votes.from_matrix(votes, n_classes=n_classes)
    responses = Cases(votes=table, experts=list(votes)).responses
    counts = responses.indicator(responses.strength).T @ np.eye(n_classes)[y]
    found = Confusion.fit(responses.pairs[0], counts, 4, 5)
    expected = found.crowd * found.skill[:, None, None] ** np.eye(n_classes) * found.lean[:, None]
    dense = np.zeros((4, n_classes, n_classes))
    for (case, name), vote in votes.stack().dropna().items():
        dense[int(name[1]), y[case], int(vote)] += 1
    dense += 5 * expected / expected.sum(axis=2, keepdims=True)
    assert_allclose(found.tables(), dense / dense.sum(axis=2, keepdims=True))
