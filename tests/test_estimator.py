import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from pgdefer import DeferralClassifier, Problem, SoftmaxGate, Votes, simulate
from tests.panels import answered, calibrated, independent

EXPERTS = [f"e{j}" for j in range(6)]


@pytest.fixture(scope="module")
def data():
    """Expert 0 is the best, and expert 5 is reliably wrong."""
    rng, n = np.random.default_rng(0), 600
    y = rng.integers(0, 2, n)
    right = rng.random((n, 6)) < [0.92, 0.75, 0.7, 0.7, 0.5, 0.15]
    votes = np.where(rng.random((n, 6)) < 0.8, right == y[:, None], np.nan)
    table = pd.DataFrame(votes, columns=EXPERTS).assign(
        f0=y + rng.normal(size=n), f1=rng.normal(size=n)
    )
    return table, y


def best_decisions(table):
    """The best possible decisions, from the numbers that made the data."""
    worth = logit([0.92, 0.75, 0.7, 0.7, 0.5, 0.15])
    return (2 * table[EXPERTS] - 1).fillna(0) @ worth + table.f0 - 0.5 > 0


def with_classifier(**options):
    return DeferralClassifier(LogisticRegression(), "e*", **options)


class AnyNumbersAsVotes(DeferralClassifier):
    """scikit-learn's checks feed arbitrary numbers, which are squashed here into votes."""

    @staticmethod
    def squashed(x):
        values = np.asarray(x)
        is_table = values.ndim == 2 and values.dtype.kind in "fiuO"
        return (np.tanh(values.astype(float)) + 1) / 2 if is_table else x

    def fit(self, X, y, sensitive_features=None, sample_weight=None):
        return super().fit(self.squashed(X), y, sensitive_features, sample_weight)

    def _cases(self, X, *arguments, **options):
        return super()._cases(self.squashed(X), *arguments, **options)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False  # soft votes have two classes
        return tags


def meaningless_checks(estimator):
    return {
        "check_classifier_not_supporting_multiclass": "only this test's wrapper is binary",
        "check_sample_weight_equivalence_on_dense_data": "copies land in other inner folds",
        "check_supervised_y_no_nan": "NaN is a case without gold",
        "check_sample_weight_equivalence_on_sparse_data": "a sparse zero may be 'no' or no vote",
    }


@parametrize_with_checks(
    [DeferralClassifier(LogisticRegression(), experts=[]), AnyNumbersAsVotes()],
    expected_failed_checks=meaningless_checks,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_default_beats_every_member_and_reports_the_experts(data):
    table, y = data
    groups = np.arange(400) % 2
    model = with_classifier().fit(table[:400], y[:400], sensitive_features=groups)
    assert (
        model.score(table[400:], y[400:]) >= np.mean(best_decisions(table)[400:] == y[400:]) - 0.02
    )
    assert model.gap_ <= 1e-6
    experts, votes = model.experts_, table[EXPERTS][:400]
    assert experts.weight.idxmax() == "e0"
    assert experts.flipped.drop("e4").tolist() == [False] * 4 + [True]
    assert_array_equal(experts.votes, votes.count())
    errors = votes.sub(y[:400], axis=0).abs()
    assert_allclose(experts["error_rate[1]"], errors[groups == 1].mean())
    assert_allclose(experts.false_positive_rate, errors[y[:400] == 0].mean())
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict_proba(table), model.predict_proba(table)
    )


@pytest.mark.parametrize("classes", [("ham", "spam"), (-1, 1), (1, 2), (False, True)])
def test_any_two_labels_with_votes_in_either_form(data, classes):
    votes, y = data[0][EXPERTS], data[1]
    expected, named = DeferralClassifier().fit(votes, y).predict_proba(votes), np.array(classes)
    for x in (votes, votes.map(lambda vote: classes[int(vote)], na_action="ignore")):
        model = DeferralClassifier().fit(x, named[y])
        assert_allclose(model.predict_proba(x), expected)
        assert_allclose(model.predict_proba(x[:1]), expected[:1])
        assert_array_equal(model.predict(x), named[expected.argmax(axis=1)])


def test_columns_may_move_vanish_and_appear(data):
    table, y = data
    model = with_classifier().fit(table, y)
    assert_allclose(model.predict_proba(table.iloc[:, ::-1]), model.predict_proba(table))
    assert_allclose(model.predict_proba(table.to_numpy()), model.predict_proba(table))
    assert_allclose(
        model.predict_proba(table.drop(columns="e1")), model.predict_proba(table.assign(e1=np.nan))
    )
    unseen = with_classifier().fit(table.assign(e9=np.nan), y)
    assert_allclose(
        model.predict_proba(table.assign(e9=1.0)),
        unseen.predict_proba(table.assign(e9=1.0)),
        atol=0.02,
    )
    assert (
        model.predict_proba(table.assign(e9=1.0))[:, 1]
        > model.predict_proba(table.assign(e9=0.0))[:, 1]
    ).all()
    with pytest.raises(ValueError, match="lacks the column"):
        model.predict(table.drop(columns="f0"))


@pytest.mark.parametrize("names", [np.array(["cat", "dog", "fox"]), np.array([1, 2, 5])])
@pytest.mark.parametrize("gold", [400, 3, 0])
def test_many_classes_by_any_names_with_columns_in_any_order(names, gold):
    votes, y = independent(400, [0.9, 0.7, 0.6], 3, present=0.8)
    own = pd.DataFrame(calibrated(y, 3))
    labels = pd.Series(y).where(np.arange(400) < gold)
    expected = DeferralClassifier(["a", "b", "c"]).fit(
        x := votes.join(own.set_axis(list("abc"), axis=1)), labels
    )
    named = votes.map(lambda vote: names[int(vote)], na_action="ignore")
    named = named.join(own.set_axis([f"p_{name}" for name in names], axis=1).iloc[:, ::-1])
    model = DeferralClassifier("p_*").fit(named, labels.map(dict(enumerate(names))))
    assert_allclose(model.predict_proba(named), expected.predict_proba(x))
    assert_array_equal(model.predict(named), names[expected.predict(x).astype(int)])


@pytest.mark.parametrize("slip", [-1, "skip", 2.5, 7])
def test_a_slip_among_the_votes_does_not_become_a_class(slip):
    votes, y = independent(400, [0.9, 0.7, 0.6], 3)
    votes = votes.astype(object)
    votes.iloc[:3, 1] = slip
    with pytest.raises(ValueError, match=f"column 'E1' holds '{slip}'"):
        DeferralClassifier().fit(votes, y)


def test_gold_is_matched_by_its_ids_or_refused(data):
    votes, y = data[0][EXPERTS], pd.Series(data[1])
    with pytest.raises(ValueError, match="same index in another order"):
        DeferralClassifier().fit(votes, y[::-1])
    ids = pd.Index([f"t{i}" for i in range(600)])
    votes, y = votes.set_axis(ids), y.set_axis(ids)
    for gold in y, y.where(np.arange(600) < 100):
        model = DeferralClassifier().fit(votes, gold.dropna()[::-1])
        assert_allclose(
            model.predict_proba(votes), DeferralClassifier().fit(votes, gold).predict_proba(votes)
        )
        assert model.score(votes, gold[::-1]) == model.score(votes, gold) > 0.88


def test_polars_keeps_its_column_names(data):
    table, y = data
    frame = pl.from_pandas(table)
    model = with_classifier().fit(frame, pl.Series(y))
    expected = with_classifier().fit(table, y).predict_proba(table)
    assert_allclose(model.predict_proba(frame[:, ::-1]), expected)


@pytest.mark.parametrize(
    "classifier",
    [
        GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression()), {}, cv=2),
        VotingClassifier([("only", LogisticRegression())], voting="soft"),
        StackingClassifier([("only", LogisticRegression())], cv=2),
    ],
)
def test_sample_weights_reach_a_wrapped_classifier(data, classifier):
    table, y = data
    recent = np.arange(600) % 3 == 0
    table = table.assign(f0=np.where(recent, table.f0, 1 - table.f0))
    model = DeferralClassifier(classifier, "e*").fit(table, y, sample_weight=0.01 + recent)
    assert model.classifier_.score(table[["f0", "f1"]][recent], y[recent]) > 0.6


def test_a_classifier_that_takes_no_weights_says_so(data):
    with pytest.warns(match="cannot be given sample weights"):
        DeferralClassifier(KNeighborsClassifier(), "e*").fit(*data, sample_weight=1 + data[1])


def test_text_reaches_unions_frozen_gates_and_a_softmax_gate(data):
    y = data[1]
    table = data[0][EXPERTS].assign(text=np.where(y, "rude words", "kind words"))
    union = make_union(TfidfVectorizer(), TfidfVectorizer(analyzer="char"))
    frozen = make_pipeline(TfidfVectorizer(), KMeans(2, n_init=1)).fit(table.text)
    for gate in FrozenEstimator(frozen), make_pipeline(TfidfVectorizer(), SoftmaxGate(2)):
        model = DeferralClassifier(make_pipeline(union, LogisticRegression()), EXPERTS, gate)
        assert model.fit(table, y).score(table[["text"]], y) == 1


def test_a_softmax_gate_fits_on_its_own():
    panel = simulate.specialists(600, 2, rng=0)
    gate = SoftmaxGate().fit(panel.features, problem=Problem(panel.votes, panel.labels))
    agreement = np.mean(gate.predict_proba(panel.features).argmax(axis=1) == panel.groups)
    assert abs(agreement - 0.5) > 0.4


def test_a_fitted_classifier_is_kept_and_equals_its_column(data):
    table, y = data
    fitted = LogisticRegression().fit(table[["f0", "f1"]][:50], y[:50])
    kept = DeferralClassifier(fitted, EXPERTS).fit(table, y)
    with_column = table[EXPERTS].assign(p=fitted.predict_proba(table[["f0", "f1"]])[:, 1])
    assert_allclose(
        kept.predict_proba(table),
        DeferralClassifier("p").fit(with_column, y).predict_proba(with_column),
    )


def test_a_classifier_that_memorises_noise_is_not_believed(data):
    table, y = data[0].drop(columns="f0"), data[1]
    forest = RandomForestClassifier(10, bootstrap=False)
    assert (
        DeferralClassifier(forest, EXPERTS).fit(table[:400], y[:400]).score(table[400:], y[400:])
        > 0.9
    )


def test_a_text_pipeline_reads_its_column(data):
    table = data[0][EXPERTS].assign(text=np.where(data[1], "rude words", "kind words"))
    model = DeferralClassifier(make_pipeline(TfidfVectorizer(), LogisticRegression()), EXPERTS)
    assert model.fit(table, data[1]).score(table[["text"]], data[1]) == 1


def test_route_asks_the_best_within_the_budget(data):
    table, y = data
    model = with_classifier(budget=2).fit(table, y)
    asked = model.route(table, table[EXPERTS].notna())
    assert answered(table[EXPERTS], asked).count(axis=1).max() == 2
    assert set(asked.expert.value_counts().index[:2]) == {"e0", "e5"}
    assert model.route(table, budget=3).case.value_counts().max() == 3
    assert model.route(table[:10], capacity={"e0": 3}).expert.value_counts()["e0"] == 3


def test_availability_is_matched_by_name_and_index(data):
    votes = data[0][EXPERTS]
    model = DeferralClassifier(budget=1).fit(votes, data[1])
    for only_e2 in ({"e2"}, np.arange(6) == 2, {"e0": False, "e2": True}):
        assert model.route(votes[:1], only_e2).expert.tolist() == ["e2"]
    turns = pd.DataFrame({"e0": [True, False], "e1": [False, True]}, dtype="boolean")
    assert model.route(votes[:2], turns[::-1]).expert.tolist() == ["e0", "e1"]


def test_respelled_columns_are_recognised_and_strange_ones_are_refused(data):
    votes = data[0][EXPERTS]
    model = DeferralClassifier().fit(votes, data[1])
    for same in (votes.rename(columns=str.upper), pd.DataFrame(votes.to_numpy())):
        assert_allclose(model.predict_proba(same), model.predict_proba(votes))
    listed = DeferralClassifier(experts=EXPERTS).fit(votes, data[1])
    for fitted in model, listed:
        with pytest.raises(ValueError, match="rename it if it is an expert such as 'e0'"):
            fitted.predict(votes.rename(columns={"e0": "Ann"}))
    with pytest.raises(ValueError, match="'label', which it did not have in fit"):
        model.predict(votes.assign(label=data[1]))
    assert_allclose(listed.predict_proba(votes.assign(label=data[1])), model.predict_proba(votes))
    with pytest.warns(UserWarning, match="goes by position"):
        DeferralClassifier().fit(votes.to_numpy(), data[1]).predict(votes)


def test_class_names_mix_with_soft_votes(data):
    votes, y = (
        data[0][EXPERTS].assign(soft=np.linspace(0, 1, 600)),
        np.array(["no", "yes"])[data[1]],
    )
    mixed = votes.assign(e0=votes.e0.map({0: "no", 1: "yes"}))
    expected = DeferralClassifier().fit(votes, y).predict_proba(mixed)
    assert_allclose(DeferralClassifier().fit(mixed, y).predict_proba(votes), expected)


def test_costs_that_silence_everyone_are_pointed_out(data):
    table = data[0][EXPERTS].assign(p=np.linspace(0.1, 0.9, 600))
    with pytest.warns(match="every expert's weight to zero"):
        model = DeferralClassifier("p", costs=1e4).fit(table, data[1])
    assert model.route(table).empty


def test_costs_dropout_and_joint_training(data):
    table, y = data
    priced = with_classifier(costs={"e0": 50}).fit(table, y)
    assert priced.experts_.weight["e0"] == 0
    assert "e0" not in set(priced.route(table).expert)
    plain = with_classifier().fit(table[:400], y[:400])
    for model in (with_classifier(dropout=0.5), DeferralClassifier(experts="e*", joint=True)):
        best_alone = np.mean(table.e0[400:].fillna(1.0 * (table.f0 > 0.5)) == y[400:])
        assert model.fit(table[:400], y[:400]).score(table[400:], y[400:]) > best_alone
        assert np.abs(model.predict_proba(table) - plain.predict_proba(table)).max() > 1e-3


@pytest.mark.parametrize(
    "gate",
    [
        SoftmaxGate(),
        KMeans(12),
        GaussianMixture(12),
        DecisionTreeClassifier(max_leaf_nodes=12),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
)
def test_every_kind_of_gate_finds_the_specialists(gate):
    panel = simulate.specialists(3000, 3, rng=1)
    x, y = np.column_stack([panel.votes.to_matrix(), panel.features]), panel.labels
    groups = None if isinstance(gate, SoftmaxGate) else panel.groups[:2000]
    gated = DeferralClassifier(experts=slice(3), gate=gate, budget=1).fit(
        x[:2000], y[:2000], groups
    )
    plain = DeferralClassifier(experts=[0, 1, 2], budget=1).fit(x[:2000], y[:2000])

    def accuracy(model):
        heard = x[2000:].copy()
        heard[:, :3] = answered(pd.DataFrame(heard[:, :3]), model.route(heard))
        return model.score(heard, y[2000:])

    assert accuracy(gated) > accuracy(plain) + 0.1


def test_a_wide_crowd_is_never_made_dense():
    panel = simulate.crowd(3000, 100_000, votes_per_case=9, rng=0)
    DeferralClassifier().fit(panel.votes[:50], panel.labels[:50])
    tracemalloc.start()
    model = DeferralClassifier().fit(panel.votes, panel.labels)
    accuracy, peak = model.score(panel.votes, panel.labels), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.75
    assert peak < 250e6  # floats would take 2,400 MB


def test_it_works_in_pipelines_and_parallel_searches(data):
    table, y = data
    pipeline = make_pipeline(FunctionTransformer(), with_classifier(fairness="balanced"))
    search = GridSearchCV(pipeline, {"deferralclassifier__error_costs": [50, 1]}, cv=2, n_jobs=2)
    search.fit(table, y, deferralclassifier__sensitive_features=np.arange(600) % 2)
    assert search.best_params_ == {"deferralclassifier__error_costs": 1}
    for votes in (
        table[EXPERTS].astype(pd.SparseDtype(float, np.nan)),
        Votes.from_matrix(table[EXPERTS]),
    ):
        assert (
            cross_validate(DeferralClassifier(), votes, y, cv=2, n_jobs=2)["test_score"].min() > 0.9
        )


@pytest.mark.parametrize("fairness", [None, "balanced", "minimax", "minimax_by_label"])
@pytest.mark.parametrize("n", [2, 7, 40])
def test_tiny_tables_with_odd_experts(n, fairness):
    y = np.arange(n) % 2
    votes = np.column_stack([y, 1 - y, np.ones(n), np.full(n, np.nan), y])
    model = DeferralClassifier(fairness=fairness).fit(
        votes, y, sensitive_features=np.arange(n) == 0
    )
    assert_array_equal(model.predict(votes), y)
    silent = DeferralClassifier(fairness=fairness).fit(
        votes * np.nan, y, sensitive_features=np.arange(n) == 0
    )
    assert_allclose(
        silent.predict_proba(votes * np.nan)[:, 1], y.mean(), atol=0.3 if fairness else 0.02
    )


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (DeferralClassifier(), "name the experts"),
        (DeferralClassifier(experts="x*"), "matches no column"),
        (DeferralClassifier(experts=["e0", "x"]), "'x', which X does not have"),
        (DeferralClassifier("p", EXPERTS), "'p', which X does not have"),
        (DeferralClassifier(LinearSVC(), EXPERTS), "predict_proba"),
        (with_classifier(fairness="minimax"), "needs sensitive_features"),
        (with_classifier(fairness="fair"), "fairness must be one of"),
        (with_classifier(costs={"x": 1}), "not an expert"),
        (with_classifier(joint=True), "classifier must be None"),
        (with_classifier(gate=StandardScaler()), "gate must be"),
        (with_classifier(gate="group"), "instance of an estimator"),
        (DeferralClassifier(LogisticRegression, slice("e0", "e5")), "instance of an estimator"),
    ],
)
def test_mistakes_are_named(data, model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(*data)
