"""The built-in classifier: a logistic regression on each block of features, and a stack of them.

    logits = sum over blocks b of  a_b (features_b @ coefficients_b)  +  intercepts,    a_b >= 0.

The a_b are fitted on the blocks' out-of-fold logits (Wolpert, 1992), so a block that adds nothing
gets no weight. The stack is still linear in the features, and is kept as one `Linear`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from ...core.blas import one_blas_thread
from ...core.checks import Floats, Indices
from ...core.progress import tick
from ...core.softmax import softmax
from ...joint.linear import Linear
from .featurizer import PRIOR, Featurizer

_PRIORS = PRIOR * 2.0 ** np.arange(-4, 3)  # tried in turn, while the held-out loss falls
_ENOUGH_TO_TUNE = 2000  # held-out cases
# Among this many counts, grams that barely differ between the classes are left out, for speed.
_WORTH_PRUNING, _FAINTEST_RATIO, _BY_CHANCE = 10**6, 0.3, 3.0
_UNSEEN = -20.0  # the logit of a class that no training case has


@dataclass(frozen=True)
class StackedLogistic:
    """For the columns of a `Featurizer`.

    With ``favour_grams``, a gram is penalised less the more the classes differ in it: it is scaled
    by its naive Bayes log-count ratio (Wang and Manning, 2012).
    """

    featurizer: Featurizer
    favour_grams: bool = True

    @one_blas_thread()
    def cross_fit(
        self, features: Any, labels: Indices, n_classes: int, folds: Indices, weights: Floats | None
    ) -> tuple[Linear, Floats]:
        """The model, and each case's out-of-fold probabilities. A negative label is unknown."""
        weights = (labels >= 0) * (1.0 if weights is None else weights / weights.mean())
        cases, models, logits = _Targets(labels, n_classes, folds, weights), [], []
        for kind, columns in self.featurizer.blocks():
            block = features[:, columns]
            if kind == "text":
                scales = _gram_scales if self.favour_grams else _constant(PRIOR)
            else:
                block = block.toarray() if block.nnz > 0.3 * np.prod(block.shape) else block
                scales = _constant(cases.best_prior(block))
            models.append(cases.fit(block, scales, np.ones(labels.size, bool)))
            logits.append(cases.held_out(block, scales, np.unique(folds)))
        shares, base = cases.stack(np.array(logits))
        coefficients = np.vstack([a * m.coefficients for a, m in zip(shares, models, strict=True)])
        intercepts = base + shares @ [model.intercepts for model in models]
        if n_classes == 2:
            coefficients, intercepts = np.diff(coefficients), np.diff(intercepts)
        return Linear(coefficients, intercepts), softmax(np.tensordot(shares, logits, 1) + base)


# From a block's training rows and their labels, the spread of each coefficient's normal prior.
_Scales = Callable[[Any, Indices], Floats]


def _constant(prior: float) -> _Scales:
    return lambda block, _: np.full(block.shape[1], prior)


def _gram_scales(block: Any, labels: Indices) -> Floats:
    by_class = (block[labels == label].indices for label in np.unique(labels))
    counts = 1 + np.array([np.bincount(seen, minlength=block.shape[1]) for seen in by_class])
    ratios = np.ptp(np.log(counts / counts.sum(axis=1, keepdims=True)), axis=0)
    if block.nnz > _WORTH_PRUNING:
        seen = counts.sum(axis=0) - len(counts)
        ratios *= (ratios > _FAINTEST_RATIO) & (ratios**2 * seen > _BY_CHANCE)
    return PRIOR * ratios


@dataclass(frozen=True, eq=False)
class _Targets:
    """What every block learns. A case with no label has no weight."""

    labels: Indices
    n_classes: int
    folds: Indices
    weights: Floats

    def fit(self, block: Any, scales_of: _Scales, among: np.ndarray) -> Linear:
        tick()
        rows = np.flatnonzero(among & (self.weights > 0))
        block, labels = block[rows], self.labels[rows]
        coefficients, seen = np.zeros((block.shape[1], self.n_classes)), np.unique(labels)
        intercepts = np.where(np.isin(np.arange(self.n_classes), seen), 0, _UNSEEN)
        if seen.size > 1:
            scales = scales_of(block, labels)
            kept = np.flatnonzero(scales) if scales.any() else np.arange(1)
            scaled = block[:, kept] * scales[kept]
            model = LogisticRegression(max_iter=2000, tol=3e-4)
            model.fit(scaled, labels, self.weights[rows])
            seen = seen[-len(model.coef_) :]  # Of two classes, only the second has coefficients.
            coefficients[np.ix_(kept, seen)] = model.coef_.T * scales[kept, None]
            intercepts[seen] = model.intercept_
        return Linear(coefficients, intercepts)

    def held_out(self, block: Any, scales: _Scales, folds: Indices) -> Floats:
        """(n, C) logits of these folds' cases, and 0 for the rest."""
        logits = np.zeros((self.labels.size, self.n_classes))
        for fold in folds:
            model, rows = self.fit(block, scales, self.folds != fold), self.folds == fold
            logits[rows] = model.logits(block[rows])
        return logits

    def loss(self, logits: Floats) -> float:
        return -self.weights @ log_softmax(logits, axis=1)[np.arange(len(logits)), self.labels]

    def best_prior(self, block: Any) -> float:
        folds = np.unique(self.folds)
        folds = folds[: _ENOUGH_TO_TUNE * folds.size // np.count_nonzero(self.weights) + 1]
        best, least = _PRIORS[0], np.inf
        for prior in _PRIORS:
            if (loss := self.loss(self.held_out(block, _constant(prior), folds))) > least - 0.5:
                break
            best, least = prior, loss
        return best

    def stack(self, logits: Floats) -> tuple[Floats, Floats]:
        """The blocks' weights and the intercepts, from (blocks, n, C) held-out logits."""
        n_blocks, total = len(logits), self.weights.sum()
        start = np.r_[np.full(n_blocks, 1 / n_blocks), np.zeros(self.n_classes)]
        wanted = self.labels[:, None] == np.arange(self.n_classes)

        def objective(x: Floats) -> tuple[float, Floats]:
            # The ridge settles the weights where a few cases are all told apart.
            stacked, moved = np.tensordot(x[:n_blocks], logits, 1) + x[n_blocks:], x - start
            errors = (softmax(stacked) - wanted) * self.weights[:, None]
            slopes = np.r_[np.tensordot(logits, errors, 2), errors.sum(axis=0)]
            return (self.loss(stacked) + moved @ moved / 2) / total, (slopes + moved) / total

        bounds = [(0, None)] * n_blocks + [(None, None)] * self.n_classes
        found = minimize(objective, start, jac=True, bounds=bounds).x
        return found[:n_blocks], found[n_blocks:]
