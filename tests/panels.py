"""Small crowds whose right answers are known, written apart from the package's simulators."""

import numpy as np
import pandas as pd
from scipy.special import ndtri, softmax


def independent(n, accuracy, n_classes=2, present=1.0, shared=0.0, seed=0):
    """Votes (NaN for none) and labels. ``shared`` correlates the experts' errors."""
    rng, m = np.random.default_rng(seed), len(accuracy)
    y = rng.integers(0, n_classes, n)
    luck = shared**0.5 * rng.normal(size=(n, 1)) + (1 - shared) ** 0.5 * rng.normal(size=(n, m))
    wrong = (y[:, None] + rng.integers(1, n_classes, (n, m))) % n_classes
    votes = np.where(luck < ndtri(accuracy), y[:, None], wrong).astype(float)
    votes[rng.random((n, m)) >= present] = np.nan
    return pd.DataFrame(votes).add_prefix("E"), y


def bayes(votes, accuracy, n_classes=2):
    """The true probabilities, for independent experts and equal base rates."""
    accuracy, votes = np.asarray(accuracy), np.asarray(votes)
    worth = np.log(accuracy * (n_classes - 1) / (1 - accuracy))
    return softmax(np.einsum("ijc,j->ic", votes[..., None] == np.arange(n_classes), worth), axis=1)


def calibrated(y, n_classes=2, signal=1.5, seed=1):
    """A classifier's true probabilities."""
    noise = np.random.default_rng(seed).normal(size=(y.size, n_classes))
    return softmax(signal * (signal * np.eye(n_classes)[y] + noise), axis=1)


def answered(votes, questions):
    """The votes that a table from ``route`` asks for."""
    asked = pd.crosstab(questions.case, questions.expert).reindex_like(votes) > 0
    return votes.where(asked)
