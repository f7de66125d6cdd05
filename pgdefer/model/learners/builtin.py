"""The models that pgdefer brings along, as scikit-learn estimators."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ... import joint
from ...core.checks import Floats
from ...core.problem import Problem
from ...joint.linear import Linear, as_features, leading_directions, standardised

# A gate on more features than this learns on their leading directions, which is far quicker and
# overfits less.
_WIDEST_GATE, _DIRECTIONS = 300, 20
_DIRECTIONS_PRECISION = 0.3


def given_problem(model: Any, problem: Problem | None) -> Problem:
    if problem is None:
        raise ValueError(
            f"a {type(model).__name__} learns from votes: pass it to DeferralClassifier, or give "
            "fit problem=pgdefer.Problem(votes, y)"
        )
    return problem


class _LinearModel(BaseEstimator):
    linear_: Linear

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.linear_.by_class(X)


class JointLogistic(ClassifierMixin, _LinearModel):
    """A logistic classifier that is trained together with the deferrer.

    ``prior`` is the spread of a normal prior on each coefficient. Dense features are standardised.
    """

    def __init__(self, prior: float = 1.0) -> None:
        self.prior = prior

    def fit(self, X: Any, y: np.ndarray, problem: Problem, **fairness: Any) -> "JointLogistic":
        features, mean, spread = standardised(as_features(X, len(y)))
        ridge = 1 / (self.prior**2 * len(y))
        found = joint.fit_joint(problem, features, classifier_ridge=ridge, **fairness).classifier
        assert found is not None
        self.linear_ = found.unstandardised(mean, spread)
        return self


class SoftmaxGate(_LinearModel):
    """A gate that is learnt with the deferrer, and finds who is good at which cases.

    It reads numbers, so put it at the end of a pipeline for text or categories. Of more than 300
    features, it uses the 20 leading singular directions.

    Parameters
    ----------
    n_regions : int, optional
        By default one per expert, up to 12.
    random_state : int, optional
    """

    def __init__(self, n_regions: int | None = None, random_state: int | None = None) -> None:
        self.n_regions = n_regions
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, problem: Problem | None = None) -> "SoftmaxGate":
        """``problem`` holds the cases' votes and labels. `DeferralClassifier` supplies it."""
        problem = given_problem(self, problem)
        features = X if sparse.issparse(X) else np.asarray(X)
        features, seed, basis, ridge = as_features(features), self.random_state or 0, None, None
        if min(features.shape) > _WIDEST_GATE:
            basis = leading_directions(features, _DIRECTIONS, seed)
            features, ridge = features @ basis, _DIRECTIONS_PRECISION / features.shape[0]
        found = joint.fit_gate(problem, features, self.n_regions, rng=seed, gate_ridge=ridge).gate
        assert found is not None
        if basis is not None:
            found = Linear(basis @ found.coefficients, found.intercepts)
        self.linear_ = found
        return self
