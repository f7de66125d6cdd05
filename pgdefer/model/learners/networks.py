"""The estimator's neural classifier and gate. Only their training needs the ``torch`` extra."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from ... import neural
from ...core.checks import Floats
from ...core.problem import Problem
from ...joint.linear import probabilities_by_class
from .builtin import given_problem


class _Networks(BaseEstimator):
    network_: neural.Network

    def _train(self, problem: Problem | None, **options: Any) -> Any:
        own = self.get_params()
        rng = own.pop("random_state") or 0
        return neural.fit_networks(given_problem(self, problem), rng=rng, **own | options)

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return probabilities_by_class(self.network_.logits(_numbers(X)))


class NeuralGate(_Networks):
    """A gate for regions of any shape. The parameters are those of `neural.fit_networks`."""

    def __init__(
        self,
        n_regions: int | None = None,
        hidden: Sequence[int] = (128, 32),
        learning_rate: float = 0.01,
        max_iter: int = 3000,
        random_state: int | None = None,
    ) -> None:
        self.n_regions = n_regions
        self.hidden = hidden
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, problem: Problem | None = None) -> "NeuralGate":
        """``problem`` holds the cases' votes and labels. `DeferralClassifier` supplies it."""
        self.network_ = self._train(problem, gate_features=_numbers(X)).gate
        return self


class NeuralClassifier(ClassifierMixin, _Networks):
    """A classifier that is trained with the deferrer, and with a `NeuralGate` if there is one.

    The parameters are those of `neural.fit_networks`. In one training, they serve both networks.
    """

    def __init__(
        self,
        hidden: Sequence[int] = (128, 32),
        alpha: float = 1.0,
        detach: bool = False,
        learning_rate: float = 0.01,
        max_iter: int = 3000,
        random_state: int | None = None,
    ) -> None:
        self.hidden = hidden
        self.alpha = alpha
        self.detach = detach
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, problem: Problem | None = None, gate: Any = None, **fairness: Any
    ) -> "NeuralClassifier":
        """`DeferralClassifier` supplies the ``problem``, and its own ``gate``."""
        X, self.gate_ = _numbers(X), clone(gate) if isinstance(gate, NeuralGate) else None
        regions = {} if self.gate_ is None else {"gate_features": X, "n_regions": gate.n_regions}
        found = self._train(problem, features=X, **regions, **fairness)
        self.network_ = found.classifier
        if self.gate_ is not None:
            self.gate_.network_ = found.gate
        return self


def _numbers(features: Any) -> Any:
    return features if sparse.issparse(features) else np.asarray(features)
