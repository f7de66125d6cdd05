"""Linear models of the features, for the classifier and the gate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Floats
from ..core.softmax import softmax

_ENOUGH_ROWS = 4000  # to find the leading directions


def as_features(features: Any, n_cases: int | None = None) -> Any:
    """A float copy of a dense or scipy sparse matrix with a row per case."""
    sparse = checks.is_scipy_sparse(features)
    features = features.tocsr() if sparse else checks.as_numbers(features, "features")
    if features.ndim != 2 or n_cases not in (None, features.shape[0]):
        raise ValueError(
            f"features must be a matrix with a row per case, not shape {features.shape}"
        )
    if sparse:
        features.check_format(full_check=True)
    checks.check_range(features.data if sparse else features, "features", -1e30, 1e30)
    return features.astype(float)


def standardised(features: Any) -> tuple[Any, Floats, Floats]:
    """The features, their means and their spreads. Sparse ones stay, to stay sparse."""
    if checks.is_scipy_sparse(features):
        return features, np.zeros(features.shape[1]), np.ones(features.shape[1])
    mean, spread = features.mean(axis=0), features.std(axis=0)
    spread = np.where(spread > 1e-12 * np.abs(mean), spread, 1.0)
    return (features - mean) / spread, mean, spread


def leading_directions(features: Any, count: int, seed: int) -> Floats:
    """(features, count): about the leading right singular vectors, from some of the rows."""
    rows = features[:: features.shape[0] // _ENOUGH_ROWS + 1]
    sketch = np.random.default_rng(seed).standard_normal((rows.shape[0], count + 10))
    # Only the cases' side is ever made orthogonal: the grams' side is many times as long.
    for _ in range(2):
        sketch = np.linalg.qr(rows @ (rows.T @ sketch))[0]
    wide = rows.T @ sketch
    sizes, turns = np.linalg.eigh(wide.T @ wide)
    kept = np.flatnonzero(sizes > 1e-9 * sizes[-1])[-count:]
    return wide @ (turns[:, kept] / np.sqrt(sizes[kept]))


def per_case(logits: Floats) -> Floats:
    """A classifier's logits in the shape of a problem's scores."""
    return logits[:, 0] if logits.shape[1] == 1 else logits


def probabilities_of(scores: Floats) -> Floats:
    from scipy.special import expit

    return expit(scores) if scores.ndim == 1 else softmax(scores)


def probabilities_by_class(logits: Floats) -> Floats:
    """(n, C). A single column of logits speaks of the second of two classes."""
    return softmax(np.pad(logits, ((0, 0), (int(logits.shape[1] == 1), 0))))


@dataclass(frozen=True, eq=False)
class Linear:
    """logits = features @ coefficients + intercepts, with a column per region or class.

    A classifier of two classes has one column, the log-odds of label 1.
    """

    coefficients: Floats
    intercepts: Floats

    def unstandardised(self, mean: Floats, spread: Floats) -> "Linear":
        """The same model, for features that have not had ``(x - mean) / spread`` applied."""
        return Linear(
            self.coefficients / spread[:, None], self.intercepts - mean / spread @ self.coefficients
        )

    def logits(self, features: Any) -> Floats:
        features = as_features(features)
        if features.shape[1] != len(self.coefficients):
            raise ValueError(f"expected {len(self.coefficients)} features, not {features.shape[1]}")
        return features @ self.coefficients + self.intercepts

    def probabilities(self, features: Any) -> Floats:
        """A classifier's (n, C) probabilities, or with two classes (n,) those of label 1."""
        return probabilities_of(per_case(self.logits(features)))

    def by_class(self, features: Any) -> Floats:
        """(n, C) probabilities, for two classes as for more."""
        return probabilities_by_class(self.logits(features))

    def memberships(self, features: Any) -> Floats:
        """A gate's (n, k) memberships."""
        return softmax(self.logits(features))


class FeatureMap:
    """Products with [features, 1], for parameters of shape (features + 1, outputs)."""

    def __init__(self, features: Any) -> None:
        self.features, self.size = features, features.shape[1] + 1
        squares = features.multiply(features) if checks.is_scipy_sparse(features) else features**2
        self._mean_squares = np.append(np.asarray(squares.mean(axis=0)).ravel(), 1.0)

    def forward(self, parameters: Floats) -> Floats:
        return self.features @ parameters[:-1] + parameters[-1]

    def backward(self, slopes: Floats) -> Floats:
        return np.vstack([self.features.T @ slopes, np.einsum("ir->r", slopes)])

    def curvature(self, totals: Any) -> Floats:
        """About the Hessian's diagonal, if each output's curvature were the same in every case."""
        return np.outer(self._mean_squares, totals)
