"""Fit the classifier and the gate, with out-of-fold values for the training cases."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier, is_clusterer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from .. import joint
from ..core import checks
from ..core.checks import Floats, Indices
from ..core.problem import Problem
from ..core.votes import Votes
from ..fairness.groups import encode
from .tuning import shrunk, stratified_folds

_N_FOLDS = 5


class SoftmaxGate(BaseEstimator):
    """A gate that is learnt with the deferrer, and finds who is good at which cases.

    Parameters
    ----------
    n_regions : int, optional
        By default one per expert, up to 12.
    """

    def __init__(self, n_regions: int | None = None) -> None:
        self.n_regions = n_regions


@dataclass(frozen=True, eq=False)
class Training:
    """The training cases. ``classes`` are the two values that the labels 0 and 1 stand for."""

    votes: Votes
    features: Any
    labels: Indices
    classes: np.ndarray
    sensitive_features: Any = None
    sample_weight: Floats | None = None
    seed: int = 0

    def problem(self, classifier: Floats | None = None, rows: Indices | None = None) -> Problem:
        """A lightly shrunk problem on flipped votes, for joint learning to start from."""
        rows = np.arange(self.labels.size) if rows is None else rows
        weights = None if self.sample_weight is None else self.sample_weight[rows]
        plain = Problem(self.votes.take(rows), self.labels[rows], classifier, sample_weight=weights)
        return shrunk(plain).at(0.03)


def fit_classifier(classifier: Any, training: Training) -> tuple[Any, Floats]:
    """The fitted classifier and its out-of-fold probabilities. A fitted one is kept as it is."""
    if not hasattr(classifier, "predict_proba"):
        raise ValueError(
            f"classifier must have predict_proba, and {type(classifier).__name__} "
            f"does not: wrap it "
            "in scikit-learn's CalibratedClassifierCV"
        )
    features, classes = training.features, training.classes
    if _is_fitted(classifier):
        return classifier, probabilities(classifier, features, classes)
    targets = classes[training.labels]
    return _cross_fit(
        lambda rows: _fit(classifier, training, targets, rows),
        lambda fitted, rows: probabilities(fitted, _safe_indexing(features, rows), classes),
        training.labels,
        training.seed,
    )


def fit_jointly(
    training: Training, fairness: str | None, ridge: float = 1.0
) -> tuple[joint.Linear, Floats]:
    """A logistic classifier trained with the deferrer, and its out-of-fold probabilities.

    ``ridge`` is the precision of a normal prior on each standardised coefficient.
    """
    raw = joint.linear.as_features(training.features, training.labels.size)
    features, mean, spread = joint.linear.standardised(raw)
    groups = training.sensitive_features
    groups = None if groups is None else encode(groups, training.labels.size)[0]

    def fit(rows: Indices) -> joint.Linear:
        found = joint.fit_joint(
            training.problem(rows=rows), features[rows], classifier_ridge=ridge / rows.size,
            fairness=fairness, sensitive_features=None if groups is None else groups[rows],
        ).classifier  # fmt: skip
        assert found is not None
        return found.unstandardised(mean, spread)

    return _cross_fit(
        fit, lambda fitted, rows: fitted.probabilities(raw[rows]), training.labels, training.seed
    )


def probabilities(classifier: Any, features: Any, classes: np.ndarray) -> Floats:
    """The probability of ``classes[1]``."""
    if isinstance(classifier, joint.Linear):
        return classifier.probabilities(features)
    known = list(classifier.classes_)
    if len(known) == 2 and set(known) == set(classes):
        column = known.index(classes[1])
    elif known == [0, 1] and not {0, 1} & set(classes):
        column = 1
    else:
        raise ValueError(
            f"the classifier's classes are {known}, but the labels are {classes.tolist()}"
        )
    found = classifier.predict_proba(_input_for(classifier, features))[:, column]
    return checks.as_vector(
        found, "the classifier's probabilities", len(found), -1e-9, 1 + 1e-9
    ).clip(0, 1)


def fit_gate(gate: Any, training: Training, classifier: Floats | None) -> tuple[Any, Any]:
    """The fitted gate and the training cases' memberships.

    A tree or other classifier learns the groups if they are given, and otherwise the labels.
    """
    features, n = training.features, training.labels.size
    if isinstance(gate, SoftmaxGate):
        found = joint.fit_gate(
            training.problem(classifier), features, gate.n_regions, rng=training.seed
        )
        return found.gate, found.problem.membership
    groups = training.sensitive_features
    targets = training.labels if groups is None else encode(groups, n)[0]
    if _is_fitted(gate):
        return gate, memberships(gate, features)
    if is_classifier(gate) and not _is_tree(gate):
        if not targets.any():
            raise ValueError("the gate learns sensitive_features, which holds a single group")
        return _cross_fit(
            lambda rows: _fit(gate, training, targets, rows),
            lambda fitted, rows: memberships(fitted, _safe_indexing(features, rows)),
            targets,
            training.seed,
        )
    fitted = _fit(gate, training, targets, np.arange(n))
    return fitted, memberships(fitted, features)


def memberships(gate: Any, features: Any) -> Any:
    """From a learnt gate, a tree's leaves, any model's probabilities, or clusters."""
    if isinstance(gate, joint.Linear):
        return gate.memberships(features)
    features, last = _input_for(gate, features), _last_step(gate)
    if _is_tree(gate):
        inputs = (
            gate[:-1].transform(features)
            if isinstance(gate, Pipeline) and len(gate) > 1
            else features
        )
        leaves = np.flatnonzero(last.tree_.children_left < 0)
        region, k = np.searchsorted(leaves, last.apply(inputs)), leaves.size
    elif hasattr(gate, "predict_proba"):
        return gate.predict_proba(features)
    elif is_clusterer(gate) and hasattr(gate, "predict"):
        region = gate.predict(features)
        k = (
            len(last.cluster_centers_)
            if hasattr(last, "cluster_centers_")
            else last.labels_.max() + 1
        )
    else:
        raise ValueError(
            "gate must be a SoftmaxGate, a tree, a model with predict_proba or a clusterer with "
            f"predict, not {type(last).__name__}"
        )
    return sparse.csr_array(
        (np.ones(region.size), (np.arange(region.size), region)), (region.size, k)
    )


def _cross_fit(
    fit: Callable[[Indices], Any],
    apply: Callable[[Any, Indices], Floats],
    targets: np.ndarray,
    seed: int,
) -> tuple[Any, Floats]:
    everyone = np.arange(targets.size)
    final = fit(everyone)
    folds = stratified_folds(targets, _N_FOLDS, np.random.default_rng(seed))
    # A class of one case must train every fold's model, so that case cannot be held out.
    folds[np.bincount(targets)[targets] == 1] = -1
    values = np.array(apply(final, everyone))
    for fold in np.unique(folds[folds >= 0]):
        values[folds == fold] = apply(fit(everyone[folds != fold]), everyone[folds == fold])
    return final, values


def _fit(estimator: Any, training: Training, targets: np.ndarray, rows: Indices) -> Any:
    estimator, weights = clone(estimator), {}
    unseeded = [
        k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, training.seed))
    if training.sample_weight is not None:
        if has_fit_parameter(_last_step(estimator), "sample_weight"):
            prefix, step = "", estimator
            while isinstance(step, Pipeline):
                prefix, step = f"{prefix}{step.steps[-1][0]}__", step[-1]
            weights[prefix + "sample_weight"] = training.sample_weight[rows]
        else:
            rows = rows[training.sample_weight[rows] > 0]
    features = _input_for(estimator, _safe_indexing(training.features, rows))
    return estimator.fit(features, targets[rows], **weights)


def _is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def _is_tree(estimator: Any) -> bool:
    return hasattr(_last_step(estimator), "get_n_leaves")


def _input_for(estimator: Any, features: Any) -> Any:
    """A text vectoriser wants a column of strings: given a table, it would read the header."""
    first = getattr(estimator, "estimator", estimator)
    while isinstance(first, Pipeline):
        first = first[0]
    if not hasattr(first, "build_analyzer"):
        return features
    if features.shape[1] != 1:
        raise ValueError(
            f"a text vectoriser needs one column besides the votes, not {features.shape[1]}"
        )
    column = np.asarray(features, object)[:, 0]
    return np.where(checks.is_missing(column), "", column)
