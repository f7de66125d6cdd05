import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pgdefer import Problem, Votes, simulate

LAYOUTS = st.sampled_from([None, "dense", "sparse"])


@st.composite
def matrices(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = draw(st.sampled_from([1, 3, 40, 1100])), draw(st.integers(1, 70))
    matrix = rng.integers(0, 2, shape).astype(float)
    soft = rng.random(shape[1]) < draw(st.sampled_from([0, 0.2, 1]))
    matrix[:, soft] = rng.random((shape[0], soft.sum()))
    matrix[rng.random(shape) < draw(st.sampled_from([0, 0.3, 0.95, 1]))] = np.nan
    return matrix


@given(matrices(), LAYOUTS)
def test_every_constructor_keeps_every_vote(matrix, layout):
    case, expert = np.nonzero(~np.isnan(matrix))
    order = np.random.default_rng(0).permutation(case.size)
    triples = case[order], expert[order], matrix[case, expert][order]
    for votes in (
        Votes.from_matrix(matrix, layout=layout),
        Votes.from_triples(*triples, matrix.shape, layout=layout),
        Votes.from_blocks(iter(np.array_split(matrix, 3)), layout=layout),
        pickle.loads(pickle.dumps(Votes.from_matrix(matrix, layout=layout))),
    ):
        assert_array_equal(votes.to_matrix(), matrix)
        assert_array_equal(votes.per_case, (~np.isnan(matrix)).sum(axis=1))
        assert_array_equal(votes.triples(), (case, expert, matrix[case, expert]))


@given(matrices(), LAYOUTS)
def test_take_and_flip(matrix, layout):
    rng, votes = np.random.default_rng(0), Votes.from_matrix(matrix, layout=layout)
    rows, flipped = rng.integers(len(matrix), size=7), rng.random(matrix.shape[1]) < 0.5
    assert_array_equal(votes.take(rows).to_matrix(), matrix[rows])
    assert_array_equal(
        votes.flip(np.flatnonzero(flipped)).to_matrix(), np.where(flipped, 1 - matrix, matrix)
    )


@given(matrices(), LAYOUTS, st.sampled_from([2, 2, 3, 8, 300]), st.integers(0, 9))
def test_tables_of_any_classes_keep_multiply_and_count_their_votes(matrix, layout, n_classes, seed):
    rng = np.random.default_rng(seed)
    if n_classes > 2:
        matrix = matrix[:40, :5] * 0 + rng.integers(n_classes, size=matrix[:40, :5].shape)
        answers = 1.0 * (matrix[..., None] == np.arange(n_classes))
    else:
        answers = np.nan_to_num(np.maximum((2 * matrix[..., None] - 1) * [-1, 1], 0))
    options, (n, experts) = {"n_classes": n_classes, "layout": layout}, matrix.shape
    votes = Votes.from_matrix(matrix, **options)
    for same in (
        votes[np.arange(n)],
        Votes.from_triples(*votes.triples(), matrix.shape, **options),
        Votes.from_blocks(np.array_split(matrix, 2), **options),
    ):
        assert same.n_classes == n_classes
        assert_array_equal(same.to_matrix(), matrix)
    weights, table = rng.random(experts), rng.random((experts, n_classes, n_classes))
    labels, shares = rng.integers(n_classes, size=n), rng.random((n, 3))
    assert_allclose(votes.sums(), answers.sum(axis=1))
    assert_allclose(votes.sums(weights, table), np.tensordot(answers * weights[:, None], table))
    assert_allclose(votes.counts(shares), np.tensordot(answers, shares, (0, 0)))
    assert_allclose(votes.counts(labels), np.tensordot(answers, np.eye(n_classes)[labels], (0, 0)))


def test_memory_follows_the_votes_cast():
    dense = simulate.crowd(2000, 100, rng=0).votes
    wide = simulate.crowd(2000, 100_000, votes_per_case=8, rng=0).votes
    assert (dense.layout, wide.layout) == ("dense", "sparse")
    assert dense.nbytes < dense.n_votes
    assert wide.nbytes < 6 * wide.n_votes


CLEAN = np.array([[1, 0, np.nan], [0, np.nan, 1]])


def frozen(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "given_as",
    [
        CLEAN.astype(np.float32),
        CLEAN.astype(">f8"),
        np.asfortranarray(CLEAN),
        np.repeat(CLEAN, 2, axis=1)[:, ::2],
        np.tile(CLEAN, 2)[:, 3:],
        CLEAN[::-1].copy()[::-1],
        frozen(CLEAN.copy()),
        np.ma.masked_equal([[1, 0, 9], [0, 9, 1]], 9),
        [[1, 0, None], [0, pd.NA, True]],
        pd.DataFrame(CLEAN).astype("Int8"),
        pd.DataFrame(CLEAN).astype("boolean"),
        pd.DataFrame(CLEAN).astype(pd.SparseDtype(float, np.nan)),
        pd.DataFrame(CLEAN).astype({0: pd.SparseDtype(float, np.nan)}),
    ],
)
def test_every_kind_of_array_reads_alike(given_as):
    assert_array_equal(Votes.from_matrix(given_as).to_matrix(), CLEAN)


@pytest.mark.parametrize("order", "CF")
def test_a_matrix_that_is_shared_out_among_threads_keeps_every_vote(order):
    rng = np.random.default_rng(0)
    matrix = np.asarray(rng.choice([0, 1, np.nan], (30_001, 103)), order=order)[1:, 2:]
    votes, weights = Votes.from_matrix(matrix), rng.random(30_000)
    assert_array_equal(votes.to_matrix(), matrix)
    np.testing.assert_allclose(votes.per_expert(weights), weights @ (matrix == matrix))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Votes.from_matrix([[0, -1]]), "case 0 has -1 from expert 1"),
        (lambda: Votes.from_matrix([[0, 2]]), "given n_classes"),
        (lambda: Votes.from_matrix([[0, 3]], n_classes=3), "from 0 to 2 or NaN, but case 0 has 3"),
        (lambda: Votes.from_matrix([[0.5]], n_classes=3), "whole number"),
        (lambda: Votes.from_triples([0], [0], [1.5], (1, 1), n_classes=3), r"vote\[0\] is 1.5"),
        (lambda: Votes.from_matrix([[0]], n_classes=1001), "classes is past the limit"),
        (lambda: Votes.from_matrix([[np.inf]]), "has inf"),
        (lambda: Votes.from_matrix([["yes"]]), "real numbers"),
        (lambda: Votes.from_matrix([[1, 0], [1]]), "rectangular"),
        (lambda: Votes.from_matrix([1, 0]), "shape"),
        (lambda: Votes.from_matrix(np.empty((0, 2))), "number of cases"),
        (lambda: Votes.from_matrix(sparse.eye(2)), "no vote"),
        (
            lambda: Votes.from_matrix(pd.DataFrame({"a": pd.arrays.SparseArray([0, 1])})),
            "fill_value",
        ),
        (lambda: Votes.from_matrix(np.broadcast_to(1.0, (10**6, 10**6))), "past the limit"),
        (lambda: Votes.from_triples([2], [0], [1], (2, 2)), r"case\[0\] is 2"),
        (lambda: Votes.from_triples([0], [-1], [1], (2, 2)), r"expert\[0\] is -1"),
        (lambda: Votes.from_triples([0.5], [0], [1], (2, 2)), "whole numbers"),
        (
            lambda: Votes.from_triples([0, 0], [1, 1], [1, 0], (2, 2)),
            "expert 1 votes more than once",
        ),
        (lambda: Votes.from_triples([0], [0, 1], [1], (2, 2)), "one value per"),
        (lambda: Votes.from_triples([], [], [], (10**12, 2)), "past the limit"),
        (lambda: Votes.from_blocks([[[1, 0]], [[1]]]), "block 1 has 1 experts"),
        (lambda: Votes.from_blocks([]), "number of cases"),
        (lambda: Votes.from_matrix(CLEAN).take([2]), r"cases\[0\] is 2"),
    ],
)
def test_bad_votes_are_refused_with_the_cause(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()


def test_simulated_experts_have_their_stated_accuracy_and_share_difficulty():
    panel = simulate.biased_panel(20_000, rng=0)
    right = panel.votes.to_matrix() == panel.labels[:, None]
    for group in (0, 1):
        assert right[panel.groups == group].mean(axis=0) == pytest.approx(
            panel.accuracy[group], abs=0.02
        )
    assert (panel.accuracy[1] < panel.accuracy[0]).sum() == 14
    assert np.corrcoef(right.T)[np.triu_indices(20, 1)].mean() > 0.2
    crowd = simulate.crowd(5000, 500, votes_per_case=8, rng=0)
    workloads = np.bincount(crowd.votes.triples()[1])
    assert workloads.max() > 20 * np.median(workloads)
    assert Problem(crowd.votes, crowd.labels).most_votes < 25
