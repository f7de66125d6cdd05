"""Train the commands' built-in classifier and gate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

from ..core import checks
from ..core.checks import Floats
from ..joint import Linear
from . import learners
from .featurizer import Featurizer
from .model import Cases, Learners
from .weighing import Policy, Weighing, fit_weighing

GATES = ("group", "learnt")
_INVERSE_RIDGE = 10.0


@dataclass(frozen=True, eq=False)
class Prepared:
    """Training cases, the learners fitted on them, and those learners' out-of-fold outputs."""

    cases: Cases
    learners: Learners
    classifier: Floats | None
    membership: Any
    seed: int

    def weigh(self, policy: Policy) -> Weighing:
        cases = self.cases
        return fit_weighing(
            cases.votes,
            cases.labels,
            self.classifier,
            self.membership,
            policy,
            cases.groups,
            None,
            self.seed,
        )


def prepare(
    cases: Cases,
    gate: str | None = None,
    n_regions: int | None = None,
    joint: bool = False,
    seed: int = 0,
) -> Prepared:
    """Fit a logistic classifier, unless the cases bring their own probabilities, and a gate.

    The "group" gate predicts the group from the features, and the "learnt" gate is a `SoftmaxGate`.
    """
    checks.check_choice(gate, "gate", (None, *GATES))
    if np.unique(cases.labels).size < 2:
        raise ValueError("the training cases have only one class, and two are needed")
    if (gate or joint) and not cases.has_features:
        raise ValueError("a gate or joint training needs text or features to learn from")
    if gate == "group" and (cases.groups is None or len(set(cases.groups)) < 2):
        raise ValueError(
            "the group gate needs at least two groups among the cases that it trains on"
        )
    if cases.classifier is not None and cases.has_features and (joint or not gate):
        raise ValueError(
            "with a column of probabilities no classifier is trained, so text and features can "
            "serve only a gate: ask for one, or leave one of them out"
        )
    if not cases.has_features:
        return Prepared(cases, Learners(), cases.classifier, None, seed)
    featurizer = Featurizer.fit(cases.grams, cases.features)
    features = featurizer.transform(len(cases), cases.grams, cases.features)
    training = learners.Training(
        cases.votes, features, cases.labels, np.arange(2), cases.groups, None, seed
    )
    classifier, held_out, fitted_gate, membership = None, cases.classifier, None, None
    if joint:
        classifier, held_out = learners.fit_jointly(training, None, 1 / _INVERSE_RIDGE)
    elif cases.classifier is None:
        fitted, held_out = learners.fit_classifier(_logistic(featurizer, 2), training)
        classifier = Linear(fitted.coef_.T, fitted.intercept_)
    if gate == "learnt":
        fitted_gate, membership = learners.fit_gate(
            learners.SoftmaxGate(n_regions), training, held_out
        )
    elif gate == "group":
        fitted, membership = learners.fit_gate(
            _logistic(featurizer, len(set(cases.groups))), training, held_out
        )
        # With two groups scikit-learn gives the second one's logit alone; the first's is zero.
        zeros = int(len(fitted.coef_) == 1)
        fitted_gate = Linear(
            np.pad(fitted.coef_.T, ((0, 0), (zeros, 0))), np.pad(fitted.intercept_, (zeros, 0))
        )
    return Prepared(
        cases, Learners(featurizer, classifier, fitted_gate), held_out, membership, seed
    )


def _logistic(featurizer: Featurizer, n_classes: int) -> Any:
    if featurizer.buckets.size and n_classes == 2:
        return _TextLogistic(featurizer.buckets.size)
    return LogisticRegression(C=_INVERSE_RIDGE, max_iter=2000)


class _TextLogistic(ClassifierMixin, BaseEstimator):
    """Logistic regression that penalises a gram less the more one class favours it.

    The first ``n_grams`` columns are scaled by their naive Bayes log-count ratio (Wang and
    Manning, 2012), and the scaling is then folded into the coefficients.
    """

    def __init__(self, n_grams: int) -> None:
        self.n_grams = n_grams

    def fit(self, features: Any, targets: np.ndarray) -> "_TextLogistic":
        width = features.shape[1]
        cells = np.repeat(targets * width, np.diff(features.indptr)) + features.indices
        counts = 1 + np.bincount(cells, minlength=2 * width).reshape(2, width)[:, : self.n_grams]
        no, yes = counts / counts.sum(axis=1, keepdims=True)
        scales = np.pad(np.abs(np.log(yes / no)), (0, width - self.n_grams), constant_values=1)
        scaled = features.copy()
        scaled.data *= scales[scaled.indices]
        # With more columns than rows, the dual problem is the faster one.
        options = {"solver": "liblinear", "dual": True, "tol": 0.01, "max_iter": 1000}
        self.model_ = LogisticRegression(C=_INVERSE_RIDGE, random_state=0, **options)
        self.model_.fit(scaled, targets).coef_ *= scales
        self.classes_, self.coef_ = self.model_.classes_, self.model_.coef_
        self.intercept_ = self.model_.intercept_
        return self

    def predict_proba(self, features: Any) -> Floats:
        return self.model_.predict_proba(features)
