"""The built-in classifier: a learner for each block of features, and their stack."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from pgdefer.model.learners.featurizer import Featurizer
from pgdefer.model.learners.stacking import StackedLogistic
from pgdefer.model.text import hashed_grams, tidy
from tests.test_commands import run  # noqa: F401

N = 400


def blocks(n_classes, n=N + 3000):
    """A text, a number and a vector that each say something of the class, and a useless vector."""
    rng = np.random.default_rng(0)
    labels = rng.integers(0, n_classes, n)
    said = np.where(rng.random(n) < 0.5, labels, rng.integers(0, n_classes, n))
    grams = hashed_grams(tidy(np.array(["apple pie", "blue sky", "cold tea"])[said].tolist()))
    vectors = 5 + 0.2 * rng.standard_normal((n_classes, 40))[labels] + rng.standard_normal((n, 40))
    frame = pd.DataFrame({"vector": list(vectors), "noise": list(rng.standard_normal((n, 200)))})
    return grams, frame.assign(number=labels + rng.standard_normal(n)), labels


def losses(grams, frame, labels, weights=None):
    """The log-loss on new cases, and out of fold."""
    featurizer = Featurizer.fit(grams[:N], frame[:N])
    features = featurizer.transform(len(frame), grams, frame)
    linear, held_out = StackedLogistic(featurizer).cross_fit(
        features[:N], labels[:N], labels.max() + 1, np.arange(N) % 3, weights
    )
    chances = np.vstack([held_out, linear.by_class(features[N:])])[np.arange(len(frame)), labels]
    return -np.log(chances[N:]).mean(), -np.log(chances[:N]).mean()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_useful_block_helps_and_a_useless_one_does_no_harm(n_classes):
    grams, frame, labels = blocks(n_classes)
    (text, _), (number, _), (vector, _), (noise, held_out) = (
        losses(grams, frame[["number", "vector", "noise"][:count]], labels) for count in range(4)
    )
    assert text - 0.04 > number > vector + 0.04
    assert noise < vector + 0.01
    assert held_out == pytest.approx(noise, abs=0.08)


def test_weights_unknown_labels_and_a_class_that_no_case_has():
    labels = np.tile([0, 2, 2, -1], 100)
    frame = pd.DataFrame({"number": np.zeros(N)})
    featurizer = Featurizer.fit(None, frame)
    features, weights = featurizer.transform(N, None, frame), np.where(labels == 0, 6.0, 1.0)
    linear, held_out = StackedLogistic(featurizer).cross_fit(
        features, labels, 3, np.arange(N) // 100, weights
    )
    for found in held_out, softmax(linear.logits(features), axis=1):
        np.testing.assert_allclose(found, np.tile([0.75, 0, 0.25], (N, 1)), atol=0.01)


def test_a_blank_vector_is_the_mean_and_another_length_is_refused():
    featurizer = Featurizer.fit(None, blocks(2, 20)[1][["vector"]])
    assert not featurizer.transform(1, None, pd.DataFrame({"vector": [None]})).nnz
    with pytest.raises(ValueError, match="'vector' must hold vectors of 40 numbers"):
        featurizer.transform(1, None, pd.DataFrame({"vector": [np.ones(3)]}))


def test_a_parquet_column_of_vectors_serves_a_saved_model(run):  # noqa: F811
    _, frame, labels = blocks(3, 2 * N)
    frame = frame[["vector"]].assign(E0=np.roll(labels, 1), E1=np.roll(labels, 2))
    frame[:N].assign(label=labels[:N]).to_parquet("old.parquet")
    frame[N:][["vector"]].to_parquet("new.parquet")
    run("fit", "old.parquet", "--experts", "E*", "--features", "vector", "-o", "model.json")
    decided = run("predict", "model.json", "new.parquet", "--json")["decisions"]
    assert np.mean([int(row["decision"]) for row in decided] == labels[N:]) > 0.55
