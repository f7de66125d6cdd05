"""The rule that bounds gaps in error rates. proofs_checks compares its optimum with cvxpy's."""

import numpy as np
import pytest
from scipy.special import softmax

from pgdefer.fairness.equal_rates import UnreachableGapError, as_bounds, fit_rule, trade_off
from pgdefer.fairness.equal_rates.stratified import Scored, StratifiedFit, ranks


def world(n, n_classes=2, n_groups=2, seed=0, lean=0.8, blur=0.0, step=None):
    """Scores that lean toward the last class, or blur, in later groups; and a group's proxy."""
    rng = np.random.default_rng(seed)
    labels, groups = rng.integers(0, n_classes, n), rng.integers(0, n_groups, n)
    rank = np.linspace(0, 1, n_groups)[:, None]
    means = np.eye(n_classes)[:, None] * (1.8 - blur * rank) + lean * rank * np.eye(n_classes)[-1]
    x = means[labels, groups] + rng.standard_normal((n, n_classes))
    proxy = 1.5 * np.eye(n_groups)[groups] + rng.standard_normal((n, n_groups))
    if step:
        x, proxy = np.round(x / step) * step, np.sign(proxy - 0.75) * 0.7
    logs = -((x[:, None, None] - means) ** 2).sum(axis=3) / 2
    chances = softmax(np.logaddexp.reduce(logs, axis=2), axis=1)
    return chances, labels, groups, softmax(logs + 1.5 * proxy[:, None], axis=2)


def gaps(decisions, labels, groups, weights=None):
    weights = np.ones(labels.size) if weights is None else weights
    return np.array(
        [
            np.ptp(
                [
                    np.average(decisions == y, weights=weights * (labels == y) * (groups == g))
                    for g in np.unique(groups)
                ]
            )
            for y in np.unique(labels)
        ]
    )


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("bound", [0.0, 0.03])
@pytest.mark.parametrize(
    "shape", [{}, {"lean": 0, "blur": 0.8}, {"step": 1.5}, {"n_classes": 3, "n_groups": 3}], ids=str
)
def test_the_bound_holds_on_new_cases(shape, bound, known):
    p, labels, groups, h = world(6000 if "step" in shape else 20_000, **shape)
    fitted = fit_rule(p, labels, groups, bound, membership=None if known else h)
    assert gaps(fitted.rule.decide(p, groups if known else h), labels, groups) == pytest.approx(
        fitted.outcome.gaps
    )
    assert fitted.outcome.gaps.max() < bound + 0.02
    # The standard error of a difference of two rates, in the two samples together.
    error = np.sqrt(2 * 0.2 * fitted.rule.shifts.size * (1 / len(p) + 1 / 40_000))
    p, labels, groups, h = world(40_000, seed=1, **shape)
    decisions = fitted.rule.decide(p, groups if known else h)
    assert gaps(p.argmax(axis=1), labels, groups).max() > 0.09
    assert gaps(decisions, labels, groups).max() < bound + 3 * error
    assert np.mean(decisions == labels) > np.mean(p.argmax(axis=1) == labels) - 0.08
    assert fitted.duality_gap < (0.03 if "step" in shape else 0.002)


def test_wrong_probabilities_cost_accuracy_but_not_the_bound():
    p, labels, groups, h = world(10_000)
    rule = fit_rule(softmax(3 * np.log(p), 1), labels, groups, 0.02, membership=h**0.3 / 2).rule
    decisions = rule.decide(softmax(3 * np.log(p), 1), h**0.3 / 2)
    assert gaps(decisions, labels, groups).max() == pytest.approx(0.02, abs=0.004)


def test_a_decision_depends_on_its_case_alone_and_is_the_cheapest_under_the_shifted_costs():
    p, labels, groups, h = world(1500, 3, blur=0.8)
    rule = fit_rule(p, labels, groups, 0.0, membership=h).rule
    decisions, rows = rule.decide(p, h), np.random.default_rng(0).integers(0, 1500, 200)
    assert rule.temperature > 0
    assert (rule.decide(p[rows], h[rows]) == decisions[rows]).all()
    assert [rule.decide(p[[i]], h[[i]])[0] for i in rows[:30]] == decisions[rows[:30]].tolist()
    assert (rule.decide(p * (1 - 1e-15), h) == decisions).all()
    assert (np.einsum("iy,iyd->id", p, rule.costs(p, h)).argmin(axis=1) == decisions).all()


def test_a_bound_that_already_holds_changes_nothing():
    p, labels, groups, _ = world(2000)
    costs = np.array([[0, 1], [4, 0]])
    fitted = fit_rule(p, labels, groups, 0.5, error_costs=costs)
    assert (fitted.rule.decide(p, groups) == (p[:, 1] > 0.2)).all()
    assert fitted.duality_gap == 0


def test_one_rate_can_be_bounded_alone():
    p, labels, groups, _ = world(8000, lean=0, blur=0.8)
    one, both = trade_off(p, labels, groups, [{"false_positive_rate": 0.01}, 0.01])
    assert one.outcome.gaps[0] < 0.012
    assert one.outcome.gaps[1] > 0.1
    assert one.outcome.accuracy > both.outcome.accuracy + 0.02
    assert as_bounds({"b": 0.1}, "abc").tolist() == [1, 0.1, 1]


def test_weights_are_those_of_the_rates():
    p, labels, groups, h = world(8000)
    weights = np.where(np.abs(p[:, 1] - 0.5) < 0.3, 3.0, 1.0) * (np.arange(8000) % 5 > 0)
    rule = fit_rule(p, labels, groups, 0.02, membership=h, sample_weight=weights).rule
    assert gaps(rule.decide(p, h), labels, groups, weights).max() == pytest.approx(0.02, abs=0.005)


def test_the_trade_off_runs_from_todays_gap_to_none():
    p, labels, groups, h = world(5000, lean=0, blur=0.8)
    curve = trade_off(p, labels, groups, membership=h)
    assert curve[0].outcome.accuracy == pytest.approx(np.mean(p.argmax(axis=1) == labels))
    assert curve[-1].outcome.gaps.max() < 0.01
    assert curve[0].outcome.accuracy > curve[4].outcome.accuracy > curve[-1].outcome.accuracy


def test_a_bound_that_only_useless_decisions_meet_is_refused_with_its_price():
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(0, 2, (2, 4000))
    vote = np.where(rng.random(4000) < 0.95 - 0.2 * groups, labels, 1 - labels)
    p = np.where(np.eye(2)[vote], 0.85, 0.15)
    with pytest.raises(UnreachableGapError, match=r"100% of the cases.*from 0\.8\d\d to 0\.5"):
        fit_rule(p, labels, groups, 0.02, membership=np.full((4000, 2, 2), 0.5))


def test_a_group_of_a_few_cases_does_not_steer_the_rule():
    p, labels, groups, _ = world(3000)
    few = groups.copy()
    few[np.flatnonzero(p.argmax(axis=1) != labels)[:6]] = 2
    fitted = fit_rule(p, labels, few, 0.02)
    assert not fitted.rule.shifts[:, 2].any()
    assert fitted.outcome.accuracy > fitted.unbounded.accuracy - 0.01


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"max_gap": -0.1}, "max_gap must be a number in"),
        ({"max_gap": float("nan")}, "max_gap must be a number in"),
        ({"max_gap": {"recall": 0.1}}, "not one of 'false_positive_rate'"),
        ({"groups": np.zeros(200, int)}, "needs two groups"),
        ({"groups": np.arange(200) * 5}, "past the limit"),
        ({"labels": np.zeros(7, int)}, "one value per case"),
        ({"membership": np.ones((200, 2))}, "membership must be"),
        ({"error_costs": np.ones(2)}, "2 x 2"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    p, labels, groups, _ = world(200)
    with pytest.raises(ValueError, match=message):
        fit_rule(**{"probabilities": p, "labels": labels, "groups": groups, "max_gap": 0} | change)


class Panel:
    """Eight experts who flag group 1 more, a classifier, and naive Bayes to add them up."""

    def __init__(self, n, seed, classifier=True):
        rng = np.random.default_rng(seed)
        self.labels, self.groups = rng.integers(0, 2, (2, n))
        signal = (2 * self.labels - 1)[:, None] * np.linspace(0.5, 1, 8)
        said = signal + 0.6 * (self.groups[:, None] - 0.5) + rng.standard_normal((n, 8)) > 0
        self.ballots = (*np.divmod(np.arange(8 * n), 8), said.ravel().astype(int))
        self.own = 1.2 * (0.6 * (2 * self.labels - 1) + rng.standard_normal(n)) * classifier
        proxy = 1.5 * (1.5 * (self.groups - 0.5) + rng.standard_normal(n))
        self.group_scores = np.c_[0 * proxy, proxy] if classifier else None
        self.strengths = np.linspace(0.7, 1.5, 8) if classifier else np.ones(8)

    def score(self, kept, held_out=True):
        case, expert, vote = ballots = tuple(each[kept] for each in self.ballots)
        evidence = (2 * vote - 1) * self.strengths[expert]
        odds = self.own + np.bincount(case, evidence, self.own.size)
        first = ranks(case, self.strengths[expert]) < np.bincount(case)[case] // 2
        before = self.own + np.bincount(case, evidence * first, self.own.size)
        p, unasked, early = (softmax(np.c_[0 * each, each], 1) for each in (odds, self.own, before))
        return Scored(p, ballots, unasked, early, self.group_scores, self.groups)

    def fit(self, bound, use_group=False):
        n = self.labels.size
        return StratifiedFit(
            score=self.score,
            ballots=self.ballots,
            strengths=self.strengths,
            labels=self.labels,
            groups=self.groups,
            n_groups=2,
            weights=np.ones(n),
            folds=np.arange(n) % 5,
            error_costs=1 - np.eye(2),
            use_group=use_group,
        ).fit([np.full(2, bound)])[0][0]


@pytest.mark.parametrize("use_group", [False, True])
def test_the_bound_holds_for_any_number_of_votes(use_group):
    rule, new = Panel(12_000, 0).fit(0.02, use_group), Panel(30_000, 1)
    rank = np.random.default_rng(0).random((30_000, 8)).argsort(axis=1).ravel()
    for count in 1, 2, 3, 5, 8:
        cases = new.score(rank < count)
        assert gaps(cases.probabilities.argmax(axis=1), new.labels, new.groups).max() > 0.08
        assert gaps(rule.decide(cases), new.labels, new.groups).max() < 0.05
        assert rule.covers(cases).all()
        best = new.score(new.ballots[1] >= 8 - count)
        assert gaps(rule.decide(best), new.labels, new.groups).max() < 0.05


def test_counts_of_votes_that_cannot_meet_the_bound_are_named_and_still_decided_sensibly():
    panel = Panel(4000, 0, classifier=False)
    rule = panel.fit(0.05, use_group=True)
    assert rule.covers(panel.score(panel.ballots[1] >= 0)).all()
    assert not rule.covers(panel.score(panel.ballots[1] == 7)).any()
    assert np.mean(rule.decide(panel.score(panel.ballots[1] == 7)) == panel.labels) > 0.75
