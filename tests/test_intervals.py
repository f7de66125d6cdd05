"""Intervals, agreement and reviewers' records, against simulations and independent formulas."""

import tracemalloc
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from pgdefer import Votes
from pgdefer.core.intervals import Partition, gap
from pgdefer.evaluation import reviewers
from pgdefer.evaluation.agreement import krippendorff_alpha, others_verdict
from pgdefer.evaluation.calibration import calibration


def test_independent_cases_get_wilsons_interval():
    for right, n in (0, 12), (7, 20), (480, 500):
        found = Partition(np.zeros(n, int), 1).rates(np.arange(n) < right)[0]
        expected = stats.binomtest(right, n).proportion_ci(method="wilson")
        assert (found.low, found.high) == pytest.approx(expected, abs=1e-9)


def test_a_difference_of_rates_stays_within_one_however_few_the_cases():
    found = Partition(np.array([0, 0, 1]), 2).differences(np.array([1.0, -1.0, 0.0]))
    assert (found.low.tolist(), found.high.tolist()) == ([-1, -1], [1, 1])


def test_copies_of_a_case_add_nothing():
    right = np.arange(200) % 5 > 0
    once = Partition(np.zeros(200, int), 1).rates(right)[0]
    copied = Partition(np.zeros(800, int), 1, units=np.arange(800) % 200).rates(np.tile(right, 4))[
        0
    ]
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))


@pytest.mark.parametrize(
    ("ours", "theirs", "unit", "weighted"),
    [
        ([0.9, 0.8], [0.85, 0.7], 1, False),
        ([0.9, 0.9], [0.85, 0.7], 4, False),
        ([0.9, 0.9, 0.9, 0.9], [0.9, 0.9, 0.9, 0.9], 1, True),
    ],
)
def test_intervals_cover_the_truth(ours, theirs, unit, weighted):
    rng, n, k, hits = np.random.default_rng(0), 480, len(ours), []
    units = np.arange(n) // unit
    groups = units % k
    for _ in range(250):
        hardness = 0.8 * rng.standard_normal(n // unit)[units]
        a, b = (
            (hardness + 0.6 * rng.standard_normal((3, n)) < stats.norm.ppf(rates)[groups]).mean(0)
            for rates in (ours, theirs)
        )
        cells = Partition(groups, k, rng.uniform(0.2, 3, n) if weighted else None, units)
        checks = [
            (cells.rates(a)[0], ours[0]),
            (gap(cells.rates(a)), np.ptp(ours)),
            (cells.means(a - b)[1], ours[1] - theirs[1]),
            (cells.gap_difference(a, b, np.arange(k)), np.ptp(ours) - np.ptp(theirs)),
        ]
        hits.append(
            [(e.low <= truth + 1e-12 <= e.high + 1e-9, e.high - e.low) for e, truth in checks]
        )
    coverage, width = np.mean(hits, axis=0).T
    assert coverage.min() > 0.92
    assert width.max() < 0.35


def pairwise_alpha(rows):
    """Krippendorff's definition, from every ordered pair of values."""
    rows = [row for row in rows if len(row) > 1]
    values = [value for row in rows for value in row]
    within = sum(sum(a != b for a, b in permutations(row, 2)) / (len(row) - 1) for row in rows)
    return 1 - within / len(values) / np.mean([a != b for a, b in permutations(values, 2)])


@pytest.mark.parametrize("n_classes", [2, 5])
def test_alpha_and_the_others_verdict_match_their_definitions(n_classes):
    rng = np.random.default_rng(n_classes)
    case = np.sort(rng.integers(0, 60, 180))
    vote = np.where(rng.random(180) < 0.6, case % n_classes, rng.integers(0, n_classes, 180))
    ballots = case, np.arange(180), vote
    counts = Votes.from_triples(*ballots, (60, ballots[1].max() + 1), n_classes=n_classes).sums()
    rows = [vote[case == i].tolist() for i in range(60)]
    assert krippendorff_alpha(counts).value == pytest.approx(pairwise_alpha(rows))
    rest = counts[case] - np.eye(n_classes)[vote]
    expected = [row.argmax() if (row == row.max()).sum() == 1 else -1 for row in rest]
    assert others_verdict(ballots, counts).tolist() == expected


def test_alphas_interval_covers_the_truth_and_it_is_undefined_without_variation():
    rng, hits = np.random.default_rng(0), 0
    for _ in range(300):
        chances = np.where(np.eye(3)[rng.integers(0, 3, 120)], 0.8, 0.1)
        alpha = krippendorff_alpha(rng.multinomial(rng.integers(1, 6, 120), chances))
        hits += alpha.low <= 0.49 <= alpha.high
    assert 0.92 < hits / 300 < 0.99
    assert np.isnan(krippendorff_alpha(np.array([[3, 0], [2, 0], [0, 1]])).value)


def test_calibration_tells_honest_confidence_from_inflated():
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.5, 0.9, 20_000)
    right = (rng.random(20_000) < confidence).astype(float)
    honest, inflated = calibration(confidence, right), calibration(confidence + 0.1, right)
    assert honest["error"] < 0.01
    assert honest["overconfidence_interval"][0] < 0 < honest["overconfidence_interval"][1]
    assert inflated["error"] == pytest.approx(0.1, abs=0.01)
    assert sum(band["cases"] for band in honest["bands"]) == 20_000


def crowd(rng, n_cases, n_experts, n_groups, biased=0.0):
    """Everyone errs more on class 1, which is commoner in group 1. Expert 0 may be biased too."""
    groups = rng.integers(0, n_groups, n_cases)
    labels = (rng.random(n_cases) < np.where(groups == 1, 0.8, 0.2)).astype(int)
    case = np.repeat(np.arange(n_cases), 4)
    expert = (rng.integers(0, n_experts, n_cases)[case] + np.arange(case.size) % 4) % n_experts
    truth = labels[case]
    slighted = (expert == 0) & (groups[case] == 1)
    wrong = rng.random(case.size) < 0.05 + 0.3 * truth + biased * slighted
    return (case, expert, truth ^ wrong), truth, groups


def test_only_real_differences_in_a_reviewers_record_are_marked():
    rng = np.random.default_rng(0)
    alarms = [reviewers.records(*crowd(rng, 2000, 40, 2)).marked.any() for _ in range(40)]
    assert sum(alarms) <= 4
    ballots, truth, groups = crowd(rng, 3000, 40, 2, biased=0.4)
    table = reviewers.records(ballots, truth, groups)
    assert set(map(tuple, table[table.marked][["expert", "group"]].to_numpy())) == {(0, 1)}
    row = table.set_index(["expert", "group", "label"]).loc[3, 1, reviewers.ALL_CLASSES]
    theirs = (ballots[1] == 3) & (groups[ballots[0]] == 1)
    assert (row.votes, row.errors) == (theirs.sum(), (ballots[2] != truth)[theirs].sum())


def test_copied_cases_earn_a_reviewer_no_mark():
    (case, expert, vote), truth, groups = crowd(np.random.default_rng(1), 300, 10, 2)
    ballots = (case + 300 * np.arange(20)[:, None]).ravel(), np.tile(expert, 20), np.tile(vote, 20)
    copies = ballots, np.tile(truth, 20), np.tile(groups, 20)
    assert reviewers.records(*copies).marked.any()
    assert not reviewers.records(*copies, units=np.arange(6000) % 300).marked.any()


def test_memory_follows_the_votes_however_many_groups_there_are():
    inputs = crowd(np.random.default_rng(0), 5000, 2000, 8000)
    reviewers.records(*crowd(np.random.default_rng(0), 50, 5, 2))  # for its imports
    tracemalloc.start()
    reviewers.records(*inputs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * inputs[1].size
