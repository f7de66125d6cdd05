"""The rule that bounds gaps in error rates. proofs_checks compares its optimum with cvxpy's."""

import numpy as np
import pytest
from scipy.special import softmax

from pgdefer.fairness.equal_rates import UnreachableGapError, as_bounds, fit_rule, trade_off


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
    assert fitted.outcome.gaps.max() <= (bound or 0.005)
    # The standard error of a difference of two rates, in the two samples together.
    error = np.sqrt(2 * 0.2 * fitted.rule.shifts.size * (1 / len(p) + 1 / 40_000))
    p, labels, groups, h = world(40_000, seed=1, **shape)
    decisions = fitted.rule.decide(p, groups if known else h)
    assert gaps(p.argmax(axis=1), labels, groups).max() > 0.09
    assert gaps(decisions, labels, groups).max() < bound + 3 * error
    assert np.mean(decisions == labels) > np.mean(p.argmax(axis=1) == labels) - 0.08


def test_wrong_probabilities_cost_accuracy_but_not_the_bound():
    p, labels, groups, h = world(10_000)
    rule = fit_rule(softmax(3 * np.log(p), 1), labels, groups, 0.02, membership=h**0.3 / 2).rule
    decisions = rule.decide(softmax(3 * np.log(p), 1), h**0.3 / 2)
    assert gaps(decisions, labels, groups).max() == pytest.approx(0.02, abs=0.004)


def test_a_decision_depends_on_its_case_alone():
    p, labels, groups, h = world(1500, 3, blur=0.8)
    rule = fit_rule(p, labels, groups, 0.0, membership=h).rule
    decisions, rows = rule.decide(p, h), np.random.default_rng(0).integers(0, 1500, 200)
    assert rule.temperature > 0
    assert (rule.decide(p[rows], h[rows]) == decisions[rows]).all()
    assert [rule.decide(p[[i]], h[[i]])[0] for i in rows[:30]] == decisions[rows[:30]].tolist()
    assert (rule.decide(p * (1 - 1e-15), h) == decisions).all()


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


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_small_minority_keeps_the_bound_and_no_thresholds_beat_the_certificate(n_classes):
    rng, cuts = np.random.default_rng(0), np.linspace(-2, 2, 41)
    for _ in range(4):
        labels, groups = rng.integers(0, n_classes, 1000), (np.arange(1000) < 70).astype(int)
        logits = 1.8 * np.eye(n_classes)[labels] + rng.standard_normal((1000, n_classes))
        logits[:, -1] += 0.8 * groups
        p, rows, cells = softmax(1.8 * logits, axis=1), np.arange(1000), 2 * labels + groups
        fitted = fit_rule(p, labels, groups, 0.02)
        decisions = fitted.rule.decide(p, groups)
        assert gaps(decisions, labels, groups).max() <= 0.02
        least = 1 - p[rows, decisions].mean() - fitted.duality_gap
        assert least >= 1 - p.max(axis=1).mean() - 1e-12
        lifted = (logits + cuts[:, None, None] * np.eye(n_classes)[-1]).argmax(axis=2)
        for rival in (np.where(groups, a, b) for a in lifted for b in lifted[15:26]):
            recalls = np.bincount(cells, rival == labels) / np.bincount(cells)
            if np.ptp(recalls.reshape(-1, 2), axis=1).max() <= 0.02:
                assert 1 - p[rows, rival].mean() >= least


def test_a_bound_finer_than_whole_cases_allow_is_refused_and_zero_means_one_case():
    labels, groups = np.repeat([0, 1], 24), np.tile(np.repeat([0, 1], [11, 13]), 2)
    p = softmax(np.eye(2)[labels] + np.random.default_rng(0).standard_normal((48, 2)), axis=1)
    with pytest.raises(UnreachableGapError, match=r"at most 0\.001"):
        fit_rule(p, labels, groups, 0.001)
    assert fit_rule(p, labels, groups, 0.0).outcome.gaps.max() <= 1 / 11
