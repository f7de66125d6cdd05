"""The model against the truth: any votes, any classes, and all, little or no gold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from pgdefer import DeferralClassifier, simulate
from pgdefer.model.folds import linked, stratified_folds
from pgdefer.model.learners.featurizer import Numeric
from pgdefer.model.text import hashed_grams, tidy
from tests.panels import bayes, calibrated, independent

ACCURACY = [0.95, 0.8, 0.75, 0.7, 0.65, 0.6]


def hidden(y, share, seed=0):
    return np.where(np.random.default_rng(seed).random(y.size) < share, y, np.nan)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(("gold", "error"), [(1, 0.02), (0.02, 0.05), (0, 0.05)])
def test_independent_experts_get_the_true_probabilities(n_classes, gold, error):
    votes, y = independent(3000, ACCURACY, n_classes, present=0.8)
    model = DeferralClassifier().fit(votes, hidden(y, gold))
    new, _ = independent(2000, ACCURACY, n_classes, present=0.4, seed=1)
    distance = np.abs(model.predict_proba(new) - bayes(new, ACCURACY, n_classes)).sum(axis=1) / 2
    assert distance.mean() < error * (1 if n_classes == 2 else 2)
    assert_array_equal(model.classes_, range(n_classes))
    assert model.gap_ <= 1e-6 if gold else model.gap_ is None


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("budget", [None, 1])
def test_confidence_is_accuracy_for_any_committee_of_correlated_experts(n_classes, budget):
    votes, y = independent(14_000, ACCURACY, n_classes, shared=0.5)
    own = calibrated(y, n_classes) ** 3
    x = votes.join(pd.DataFrame(own / own.sum(axis=1, keepdims=True)).add_prefix("p"))
    model = DeferralClassifier("p*", "E*", budget=budget).fit(x[:4000], y[:4000])
    for committee in [], ["E5"], ["E4", "E5"], ["E0"], list(votes):
        new = x[4000:].drop(columns=votes.columns.difference(committee))
        confidence = model.predict_proba(new).max(axis=1).mean()
        assert confidence == pytest.approx(model.score(new, y[4000:]), abs=0.03)


def test_the_weak_are_heard_when_the_strong_are_away():
    panel = simulate.crowd(8000, 20, n_classes=4, difficulty=0.5, rng=102)
    votes = pd.DataFrame(panel.votes.to_matrix()).add_prefix("E")
    model = DeferralClassifier().fit(votes[:3000], panel.labels[:3000])
    weak = votes.iloc[3000:, np.argsort(panel.accuracy[0])[:10]]
    confidence = model.predict_proba(weak).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(weak, panel.labels[3000:]), abs=0.06)


def test_a_budget_changes_no_weight_and_discards_no_vote():
    votes, y = independent(600, [0.95, 0.5, 0.75, 0.75, 0.75, 0.75])
    free, limited = (DeferralClassifier(budget=b).fit(votes, y) for b in (None, 1))
    assert_array_equal(free.predict_proba(votes), limited.predict_proba(votes))
    assert limited.predict([[0, 1, 1, 1, 1, 1]]) == 1
    assert limited.experts_.weight.E1 < limited.experts_.weight.E0 / 10


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("fault", ["inverted", "hard", "balanced", "timid"])
def test_a_classifier_alone_is_calibrated_whatever_its_fault(n_classes, fault):
    votes, y = independent(24_000, [0.8, 0.7], n_classes)
    own = calibrated(y, n_classes)
    own = {
        "inverted": np.roll(own, 1, axis=1),
        "hard": np.eye(n_classes)[own.argmax(axis=1)],
        "balanced": own,
        "timid": own**0.05 / np.sum(own**0.05, axis=1, keepdims=True),
    }[fault]
    x = votes.join(pd.DataFrame(own).add_prefix("q").add_suffix("x"))
    rows = np.flatnonzero((y == 0) | (np.arange(y.size) % 5 == 0) | (fault != "balanced"))
    x, y, half = x.iloc[rows], y[rows], rows.size // 2
    with pytest.warns(match="other classes") if fault == "inverted" else np.errstate():
        model = DeferralClassifier("q*", "E*").fit(x[:half], y[:half])
    alone = x[half:].filter(like="q")
    probabilities, accuracy = model.predict_proba(alone), model.score(alone, y[half:])
    assert accuracy > 0.73
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)
    assert probabilities[:, 0].mean() == pytest.approx(np.mean(y[half:] == 0), abs=0.03)


@pytest.mark.parametrize("gold", [1, 0.03, 0])
def test_a_rule_that_does_not_fire_is_evidence(gold):
    votes, y = independent(1500, [0.85] * 5)
    flags = votes.where(votes == 1)
    with pytest.warns(match="blanks count as evidence"):
        model = DeferralClassifier(classes=[0, 1]).fit(flags, hidden(y, gold))
    assert np.mean(model.predict(flags) == bayes(votes, [0.85] * 5).argmax(axis=1)) > 0.97
    assert model.predict_proba(flags[["E0"]])[flags.E0 == 1, 1] == pytest.approx(0.85, abs=0.04)
    assert model.route(flags).empty


@pytest.mark.filterwarnings("error")
def test_a_lazy_worker_whose_batches_leaned_a_little_is_no_rule():
    votes, y = independent(6000, [0.8] * 3)
    dealt = np.random.default_rng(1).random(y.size) < np.where(y, 0.45, 0.55)
    votes["lazy"] = np.where(dealt, 0, np.nan)
    model = DeferralClassifier().fit(votes, y)
    assert_allclose(
        model.predict_proba(votes.assign(lazy=np.nan)),
        model.predict_proba(votes.assign(lazy=0)),
        atol=0.02,
    )


def test_cases_that_were_closed_unseen_do_not_settle_those_not_asked_yet():
    votes, y = independent(3000, [0.8, 0.8])
    model = DeferralClassifier().fit(votes.reindex(range(3300)), np.append(y, np.zeros(300)))
    assert model.predict_proba(votes[:1] * np.nan)[0, 1] == pytest.approx(0.48, abs=0.04)
    assert len(model.route(votes[:100])) == 200


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("checked", ["disputed", "flagged"])
def test_gold_from_one_kind_of_case_does_not_overrule_the_rest(n_classes, checked):
    votes, y = independent(2000, np.linspace(0.6, 0.85, 7), n_classes, shared=0.3)
    tallies = np.sum(votes.to_numpy()[..., None] == np.arange(n_classes), axis=1)
    order = np.argsort(tallies.max(axis=1) if checked == "disputed" else -tallies[:, 1])
    gold, rest = np.full(y.size, np.nan), order[300:]
    gold[order[:300]] = y[order[:300]]
    decisions = DeferralClassifier().fit(votes, gold).predict(votes)
    assert np.mean((decisions == y)[rest]) > np.mean((tallies.argmax(axis=1) == y)[rest]) - 0.005


def test_enough_gold_overrules_a_majority_of_copies():
    votes, y = independent(4000, [0.6, 0.85, 0.85, 0.85])
    votes = votes.assign(**{f"copy{j}": votes.E0 for j in range(6)})
    assert DeferralClassifier().fit(votes, hidden(y, 0.1)).score(votes, y) > 0.92


def test_a_rater_with_one_answer_says_nothing():
    votes, y = independent(300, [0.9, 0.7, 0.6])
    model = DeferralClassifier().fit(votes.assign(no=0.0), y)
    assert model.experts_.weight["no"] == 0
    assert_allclose(model.predict_proba(votes.assign(no=0.0)), model.predict_proba(votes))
    assert "no" not in set(model.route(votes).expert)


def test_an_expert_who_swaps_two_classes_is_understood():
    votes, y = independent(900, [0.95, 0.5, 0.5], 4)
    votes["E0"] = votes.E0.replace({1: 2, 2: 1})
    assert DeferralClassifier().fit(votes, y).score(votes, y) > 0.93


@pytest.mark.parametrize("fairness", ["balanced_by_label", "minimax_by_label"])
def test_weighing_labels_alike_moves_the_decisions_and_not_the_probabilities(fairness):
    votes, y = independent(8000, [0.75, 0.7, 0.7])
    rows = (y == 0) | (np.arange(y.size) % 8 == 0)
    votes, y = votes[rows], y[rows]
    plain = DeferralClassifier().fit(votes, y)
    fair = DeferralClassifier(fairness=fairness).fit(votes, y, np.arange(y.size) % 2)
    assert fair.predict_proba(votes)[:, 1].mean() == pytest.approx(y.mean(), abs=0.005)
    assert np.mean(fair.predict(votes)[y == 1]) > np.mean(plain.predict(votes)[y == 1]) + 0.2


def test_weights_let_recent_cases_count_more_and_weightless_ones_not_at_all():
    (old, old_y), (new, new_y) = independent(900, [0.6, 0.9]), independent(300, [0.9, 0.6], seed=1)
    votes, y = pd.concat([old, new], ignore_index=True), np.append(old_y, new_y)
    for faded, best in (1, "E1"), (0.02, "E0"):
        model = DeferralClassifier().fit(votes, y, sample_weight=np.repeat([faded, 1], [900, 300]))
        assert model.experts_.weight.idxmax() == best
    model = DeferralClassifier().fit(votes, y, sample_weight=np.repeat([0, 1], [900, 300]))
    pd.testing.assert_frame_equal(model.experts_, DeferralClassifier().fit(new, new_y).experts_)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_expert_table_counts_on_gold_with_wilson_intervals(n_classes):
    votes, y = independent(400, [0.9, 0.7, 0.6], n_classes, present=0.7)
    gold = hidden(y, 0.5)
    table = DeferralClassifier().fit(votes, gold).experts_
    for name, row in table.iterrows():
        judged = votes[name].notna() & ~np.isnan(gold)
        errors = (votes[name] != y) & judged
        interval = binomtest(errors.sum(), judged.sum()).proportion_ci(method="wilson")
        assert (row.votes, row.gold_votes) == (votes[name].count(), judged.sum())
        assert (row.errors, row["errors[class 1.0]"]) == (errors.sum(), errors[y == 1].sum())
        assert (row.error_low, row.error_high) == pytest.approx(tuple(interval), abs=1e-6)
    assert_allclose(table.estimated_error, [0.1, 0.3, 0.4], atol=0.07)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_reasons_add_up_to_the_log_odds(n_classes):
    votes, y = independent(500, [0.9, 0.7, 0.6], n_classes, present=0.6)
    x = votes.join(pd.DataFrame(calibrated(y, n_classes)).add_prefix("p"))
    model = DeferralClassifier("p*", "E*").fit(x, y)
    reasons, ranked = model.explain(x), np.sort(model.predict_proba(x), axis=1)
    assert_allclose(reasons.groupby("case").log_odds.sum(), np.log(ranked[:, -1] / ranked[:, -2]))
    cast = reasons[reasons.source == "vote"]
    assert len(cast) == votes.count().sum()
    assert (cast.log_odds[cast.vote == cast.decision] > 0).all()
    assert (cast.log_odds[cast.vote == cast.against] < 0).all()


@pytest.mark.parametrize("key", ["text", "index", "keep_together"])
def test_copies_cannot_make_a_classifier_look_good(key):
    rng = np.random.default_rng(0)
    votes, y = independent(100, [0.7, 0.7])
    case = np.repeat(np.arange(100), 5)
    x, y, options = votes.iloc[case].reset_index(drop=True), y[case], {}
    if key == "text":
        words = np.array([f"{rng.bytes(4).hex()} {rng.bytes(4).hex()}" for _ in range(100)])
        x["f"], classifier = words[case], make_pipeline(CountVectorizer(), MultinomialNB())
    else:
        x["f"], classifier = case + 0.1 * rng.random(500), RandomForestClassifier(5)
        x.index = case if key == "index" else x.index
        options = {"keep_together": case} if key == "keep_together" else {}
    model = DeferralClassifier(classifier, "E*").fit(x, y, **options)
    assert model.predict_proba(x[["f"]]).max(axis=1).mean() < 0.7


def test_units_follow_chains_and_ignore_blanks_and_placeholders():
    texts = ["a", "a", "b", "b", "", "", *["[deleted]"] * 20, *map(str, range(30))]
    ids = [0, 1, 1, 2, None, None, *range(10, 60)]
    units = linked(56, named=[ids], texts=[texts])
    assert len(set(units[:4])) == 1
    assert len(set(units)) == 53
    folds = stratified_folds(np.zeros(56), 5, np.random.default_rng(0), units)
    assert len(set(folds[:4])) == 1
    assert np.bincount(folds).min() >= 10


@pytest.mark.parametrize("usual", [np.linspace(0, 200, 99), np.arange(99) % 2, np.arange(99) % 5])
@pytest.mark.parametrize("wild", [1e12, -1e300])
def test_one_wild_number_leaves_a_feature_its_spread(usual, wild):
    found = Numeric.of(np.append(usual, wild))
    assert found.spread < 1.5 * np.std(usual)
    assert_array_equal(usual.clip(found.low, found.high), usual)


def test_composed_and_decomposed_text_are_the_same():
    composed, decomposed = hashed_grams(tidy(["Café crème", "café  crème"]))
    assert (composed != decomposed).nnz == 0
