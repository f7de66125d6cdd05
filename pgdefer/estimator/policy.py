"""What `DeferralClassifier.promise` returns."""

from copy import copy
from typing import Any

import pandas as pd

from ..core.checks import Seed
from ..core.files import FilePath
from ..operations.monitoring import Monitoring
from ..operations.promising import Promise


class PromisedPolicy:
    """A model, with the way of asking and deciding that was shown to keep a promise.

    Attributes
    ----------
    price, rounds : it asks as `DeferralClassifier.route` would with these
    cost, questions, handed_on : for the mean case of the replay. The cost includes gold.
    rates : dict
        The replay's figure for each promised rate.
    """

    def __init__(self, estimator: Any, made: Promise) -> None:
        assert made.model.policy is not None
        self._estimator = copy(estimator)
        self._estimator._model = made.model
        self.price, self.rounds = made.model.policy.price, made.model.policy.rounds
        self.cost, self.questions, self.handed_on = made.cost, made.questions, made.handed_on
        self.rates = made.rates

    def __repr__(self) -> str:
        model = self._estimator._model
        return f"PromisedPolicy({model.policy.in_words(model.classes)}, at {self.cost:.3g} a case)"

    def route(
        self, X: Any, available: Any = None, *, answers: Any = None, sensitive_features: Any = None
    ) -> pd.DataFrame:
        """The next round's questions, as from `DeferralClassifier.route`. Empty means done."""
        return self._estimator.route(
            X, available, answers=answers, sensitive_features=sensitive_features
        )

    def predict(self, X: Any, *, sensitive_features: Any = None) -> Any:
        """Each case's decision, from the answers in X; NaN or None where it goes for gold."""
        return self._estimator.predict(X, sensitive_features=sensitive_features)

    def sample(self, X: Any, size: int, rng: Seed = None, **keywords: Any) -> pd.DataFrame:
        """As `DeferralClassifier.sample`, with the cases that are handed on besides."""
        return self._estimator.sample(X, size, rng, **keywords)

    def monitor(self, X: Any, y: Any = None, **keywords: Any) -> Monitoring:
        """As `DeferralClassifier.monitor`, of these decisions and of the promise."""
        return self._estimator.monitor(X, y, **keywords)

    def save(self, path: FilePath) -> None:
        """Write the model with this policy, which the commands then follow."""
        self._estimator.save(path)
