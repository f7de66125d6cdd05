"""The built-in classifier on text, on embeddings and on both. Adding a block must not hurt."""

from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score

from pgdefer.model.folds import stratified_folds
from pgdefer.model.learners.featurizer import Featurizer
from pgdefer.model.learners.stacking import StackedLogistic
from pgdefer.model.text import hashed_grams, tidy

from .harness import Run, table

_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def measure(run: Run) -> dict[str, Any]:
    """A full run embeds the tweets too, if ``transformers`` happens to be installed."""
    if run.data is None:
        print("\nBlocks of features: skipped, as there is no data")
        return {}
    tweets = pd.read_csv(run.data / "mturk_offensive.csv")
    labels, grams = tweets["True Label"].to_numpy(), hashed_grams(tidy(tweets.Tweet.tolist()))
    noise = np.random.default_rng(0).standard_normal((labels.size, 384))
    found = {"text": _accuracy(grams, None, labels)}
    found["text and noise"] = _accuracy(grams, noise, labels)
    if run.full and find_spec("transformers"):
        vectors = _embedded(tweets.Tweet.tolist())
        peer = cross_val_score(LogisticRegression(), vectors, labels, cv=_FOLDS)
        found["vectors, scikit-learn"] = float(peer.mean())
        found["vectors"] = _accuracy(None, vectors, labels)
        found["text and vectors"] = _accuracy(grams, vectors, labels)
    rows = [[name, f"{accuracy:.3f}"] for name, accuracy in found.items()]
    table("The built-in classifier on mturk", ["blocks", "accuracy"], rows)
    worst = min(accuracy for name, accuracy in found.items() if name.startswith("text and"))
    run.target("a further block costs under half a point", worst > found["text"] - 0.005)
    return found


def _accuracy(grams: Any, vectors: Any, labels: np.ndarray) -> float:
    def part(rows: np.ndarray) -> tuple[Any, Any]:
        frame = None if vectors is None else pd.DataFrame({"vector": list(vectors[rows])})
        return None if grams is None else grams[rows], frame

    right = 0
    for training, test in _FOLDS.split(labels, labels):
        featurizer, known = Featurizer.fit(*part(training)), labels[training]
        old, new = (featurizer.transform(rows.size, *part(rows)) for rows in (training, test))
        folds = stratified_folds(known, 5, np.random.default_rng(0))
        linear, _ = StackedLogistic(featurizer).cross_fit(old, known, 2, folds, None)
        right += int(np.sum(linear.by_class(new).argmax(axis=1) == labels[test]))
    return right / labels.size


def _embedded(texts: list[str]) -> np.ndarray:
    """The mean of each text's token vectors, at length 1."""
    from transformers import pipeline

    encode = pipeline("feature-extraction", _ENCODER)
    means = np.array([np.mean(tokens[0], axis=0) for tokens in encode(texts)])
    return means / np.linalg.norm(means, axis=1, keepdims=True)
