"""How a classifier's probabilities are read: as evidence, like an expert's answer."""

from dataclasses import dataclass

import numpy as np

from ...core.checks import Floats, Indices
from ...core.softmax import softmax

_SMALLEST = 1e-12
_ENOUGH_CASES = 4000
_CLEAR_GAIN = 5.0  # in log-likelihood


@dataclass(frozen=True, eq=False)
class Opinion:
    """The classifier's log-probabilities, less ``centre``, down to ``spans`` below the largest.

    Attributes
    ----------
    order : (C,) the column that speaks of each class
    centre : (C,) what the classifier says on average, which is no evidence
    spans : each makes one signal, so that their weights bend the calibration curve
    trust : what its log-odds are worth when it is alone
    """

    order: Indices
    centre: Floats
    spans: Floats
    trust: float = 1.0

    def signals(self, probabilities: Floats) -> Floats:
        """(n, spans, C) in [0, 1]."""
        return np.maximum(1 + self._logs(probabilities)[:, None] / self.spans[:, None], 0)

    def logits(self, probabilities: Floats) -> Floats:
        return self.trust * np.maximum(self._logs(probabilities), -self.spans[-1])

    def _logs(self, probabilities: Floats) -> Floats:
        logs = np.log(np.maximum(probabilities[:, self.order], _SMALLEST)) - self.centre
        return logs - logs.max(axis=1, keepdims=True)

    @classmethod
    def fit(
        cls, probabilities: Floats, likelihood: Floats, shares: Floats, weights: Floats, most: float
    ) -> "Opinion":
        """The reading that makes the gold and the votes, as log-likelihoods (n, C), likeliest.

        Its columns are taken in another order if that is clearly better: it may be inverted.
        """
        from scipy.optimize import linear_sum_assignment, minimize_scalar

        rows = slice(None, None, max(len(weights) // _ENOUGH_CASES, 1))
        probabilities, weights = probabilities[rows], weights[rows]
        others, mean = softmax(likelihood[rows]), probabilities.mean(axis=0)

        def read_in(order: Indices) -> tuple[float, Opinion]:
            centre = np.log(mean[order] + _SMALLEST)
            logs = cls(order, centre, np.ones(1))._logs(probabilities)
            reach = max(-float(logs.min()), 1e-3)

            def loss(log_trust: float) -> float:
                prior = shares * np.exp(np.maximum(np.exp(log_trust) * logs, -most))
                agreement = np.einsum("ic,ic->i", prior, others) / np.einsum("ic->i", prior)
                # With few cases, stay near taking the classifier at its word.
                return 0.7 * np.log1p(log_trust**2) - weights @ np.log(agreement)

            found = minimize_scalar(loss, bounds=(-7, 5), options={"xatol": 0.02})
            trust = float(np.exp(found.x))
            span = min(reach, most / trust)
            return found.fun, cls(order, centre, np.array([span / 4, span]), trust)

        as_given = np.arange(shares.size)
        loss, opinion = read_in(as_given)
        posterior = weights[:, None] * softmax(likelihood[rows] + np.log(shares))
        matched = linear_sum_assignment(posterior.T @ (probabilities - mean), maximize=True)[1]
        if (matched != as_given).any():
            other_loss, other = read_in(matched)
            return other if other_loss < loss - _CLEAR_GAIN else opinion
        return opinion
