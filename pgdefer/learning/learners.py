"""Train the classifier and the gate, with out-of-fold values for the training cases."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier, is_clusterer
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from ..core import checks
from ..core.checks import Floats, Indices
from ..core.problem import Problem
from ..core.progress import tick
from ..joint import Linear
from .builtin import class_probabilities
from .cases import NO_GOLD, Cases
from .featurizer import Featurizer
from .hints import Hinter
from .wrappers import input_for, is_fitted, keyword, last_step, thawed


@dataclass(frozen=True, eq=False)
class Learners:
    """What reads a case itself. Each is None, a scikit-learn model or, from a file, `Linear`."""

    featurizer: Featurizer | None = None
    classifier: Any = None
    gate: Any = None
    hinter: Hinter | None = None

    def features(self, cases: Cases) -> Any:
        if self.featurizer is None:
            return cases.features
        return self.featurizer.transform(len(cases), cases.grams, cases.features)

    def read(self, cases: Cases, classes: np.ndarray) -> Cases:
        """The cases with the classifier's and the gate's outputs in place of their features."""
        if not cases.has_features:
            return cases
        features, classifier = self.features(cases), cases.classifier
        if self.classifier is not None:
            classifier = _probabilities(self.classifier, features, classes)
        membership = None if self.gate is None else _memberships(self.gate, features)
        hints = None if self.hinter is None else self.hinter.hints(features)
        outputs: Any = {"classifier": classifier, "membership": membership, "hints": hints}
        return replace(cases, **outputs, features=None, grams=None)


@dataclass(frozen=True, eq=False, kw_only=True)
class Lesson:
    """What a classifier or gate is trained on.

    A model whose ``fit`` has a parameter ``problem`` is trained with the deferrer: it is given
    the `Problem` of its rows. Its outputs are in the order of ``classes``. One that also has a
    parameter ``gate`` is given that too, and may leave it trained in ``gate_``.
    """

    features: Any
    labels: Indices  # gold, or the votes' consensus; NO_GOLD for a case with neither
    classes: np.ndarray
    groups: Indices | None
    weights: Floats | None
    folds: Indices
    problem: Callable[[Indices], Problem]
    gate: Any
    fairness: str | None
    seed: int

    def train_classifier(self, classifier: Any) -> tuple[Any, Floats]:
        """The classifier and its out-of-fold probabilities. A fitted one is kept as it is."""
        if is_fitted(classifier):
            return classifier, _probabilities(classifier, self.features, self.classes)
        return self._cross_fit(classifier, self.labels, self.classes)

    def train_gate(self, classifier: Any) -> tuple[Any, Any]:
        """The gate and the cases' memberships.

        A tree or other classifier learns the groups if they are given, and otherwise the labels.
        """
        gate = self.gate
        if not is_fitted(gate) and hasattr(classifier, "gate_"):
            gate = classifier.gate_ or gate
        if not is_fitted(gate):
            learns_groups = self.groups is not None and keyword(gate, "problem") is None
            targets = self.groups if learns_groups else self.labels
            assert targets is not None
            if is_classifier(gate) and not _is_tree(gate):
                if not targets.any():
                    raise ValueError("the gate learns the groups, and there is only one")
                names, codes = np.unique(targets, return_inverse=True)
                codes = codes - (names[0] == NO_GOLD)
                return self._cross_fit(gate, codes, names[names != NO_GOLD])
            gate = self._fit(gate, np.flatnonzero(targets != NO_GOLD), targets)
        return gate, _memberships(gate, self.features)

    def _cross_fit(self, model: Any, codes: Indices, names: np.ndarray) -> tuple[Any, Floats]:
        known, targets = codes != NO_GOLD, names[codes]
        final = self._fit(model, np.flatnonzero(known), targets)
        held_out = np.full((codes.size, names.size), 1 / names.size)
        for fold in np.unique(self.folds):
            training, rows = np.flatnonzero(known & (self.folds != fold)), self.folds == fold
            if training.size:
                features = _safe_indexing(self.features, np.flatnonzero(rows))
                held_out[rows] = _probabilities(
                    self._fit(model, training, targets), features, names
                )
        return final, held_out

    def _fit(self, model: Any, rows: Indices, targets: np.ndarray) -> Any:
        tick()
        model, options = clone(model), dict[str, Any]()
        parameters = model.get_params().items()
        unseeded = [k for k, value in parameters if k.endswith("random_state") and value is None]
        model.set_params(**dict.fromkeys(unseeded, self.seed))
        if problem := keyword(model, "problem"):
            options[problem] = self.problem(rows)
            if keyword(model, "gate") == "gate" and not (self.gate is None or is_fitted(self.gate)):
                options["gate"] = self.gate
            if self.fairness and is_classifier(model) and self.groups is not None:
                prefix = problem.removesuffix("problem")
                options[f"{prefix}fairness"] = self.fairness
                options[f"{prefix}sensitive_features"] = self.groups[rows]
        elif is_classifier(model) and not _is_tree(model) and np.unique(targets[rows]).size == 1:
            model = DummyClassifier()
        elif self.weights is not None:
            if weights := keyword(model, "sample_weight", or_any=True):
                options[weights] = self.weights[rows]
            elif np.ptp(self.weights):
                warnings.warn(
                    f"{type(last_step(model)).__name__} cannot be given sample weights, so it is "
                    "trained on equally weighted cases",
                    stacklevel=2,
                )
        features = input_for(model, _safe_indexing(self.features, rows))
        return model.fit(features, targets[rows], **options)


def _probabilities(classifier: Any, features: Any, classes: np.ndarray) -> Floats:
    """(n, C), with 0 for a class that the classifier never saw."""
    if isinstance(classifier, Linear):
        return class_probabilities(classifier, features)
    if not hasattr(classifier, "predict_proba"):
        raise ValueError(
            f"the classifier or gate must have predict_proba, and {type(classifier).__name__} "
            "does not: wrap it in scikit-learn's CalibratedClassifierCV"
        )
    found = np.asarray(classifier.predict_proba(input_for(classifier, features)), float)
    checks.check_range(found, "the classifier's probabilities", -1e-6, 1 + 1e-6)
    names, places = classes.tolist(), list(range(classes.size))
    known = np.asarray(getattr(classifier, "classes_", names)).tolist()
    if set(known) <= set(names):
        places = list(map(names.index, known))
    elif known != places or set(known) & set(names):
        raise ValueError(f"the classifier's classes are {known}, but the labels are {names}")
    probabilities = np.zeros((len(found), classes.size))
    probabilities[:, places] = found.clip(0, 1)
    return probabilities


def _memberships(gate: Any, features: Any) -> Any:
    """From a tree's leaves, any model's probabilities, or clusters."""
    if isinstance(gate, Linear):
        return class_probabilities(gate, features)
    gate = thawed(gate)
    features, last = input_for(gate, features), last_step(gate)
    if _is_tree(gate):
        if isinstance(gate, Pipeline) and len(gate) > 1:
            features = gate[:-1].transform(features)
        leaves = np.flatnonzero(last.tree_.children_left < 0)
        region, k = np.searchsorted(leaves, last.apply(features)), leaves.size
    elif hasattr(gate, "predict_proba"):
        return gate.predict_proba(features)
    elif is_clusterer(gate) and hasattr(gate, "predict"):
        region = gate.predict(features)
        centres = getattr(last, "cluster_centers_", None)
        k = last.labels_.max() + 1 if centres is None else len(centres)
    else:
        raise ValueError(
            "gate must be a SoftmaxGate, a tree, a model with predict_proba or a clusterer with "
            f"predict, not {type(last).__name__}"
        )
    ones = np.ones(region.size)
    return sparse.csr_array((ones, (np.arange(region.size), region)), (region.size, k))


def _is_tree(estimator: Any) -> bool:
    return hasattr(last_step(estimator), "get_n_leaves")
