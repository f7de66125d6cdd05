"""Train the classifier and the gate, with out-of-fold values for the training cases."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier

from ...core.checks import Floats, Indices
from ...core.problem import Problem
from ...core.progress import tick
from ..cases import NO_GOLD, rows_of
from .stacking import StackedLogistic
from .wrappers import (
    input_for,
    is_fitted,
    is_tree,
    keyword,
    last_step,
    memberships_from,
    probabilities_from,
)

_ONE_GROUP = "the gate learns the groups, and there is only one"


@dataclass(frozen=True, eq=False, kw_only=True)
class CrossFitting:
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
        if isinstance(classifier, StackedLogistic):
            return self._stack(classifier, self.labels, self.classes.size)
        if is_fitted(classifier):
            return classifier, probabilities_from(classifier, self.features, self.classes)
        return self._cross_fit(classifier, self.labels, self.classes)

    def train_gate(self, classifier: Any) -> tuple[Any, Any]:
        """The gate and the cases' memberships.

        A tree or other classifier learns the groups if they are given, and otherwise the labels.
        """
        gate = self.gate
        if isinstance(gate, StackedLogistic):
            assert self.groups is not None
            if not self.groups.any():
                raise ValueError(_ONE_GROUP)
            return self._stack(gate, self.groups, self.groups.max() + 1)
        if not is_fitted(gate) and hasattr(classifier, "gate_"):
            gate = classifier.gate_ or gate
        if not is_fitted(gate):
            learns_groups = self.groups is not None and keyword(gate, "problem") is None
            targets = self.groups if learns_groups else self.labels
            assert targets is not None
            if is_classifier(gate) and not is_tree(gate):
                if not targets.any():
                    raise ValueError(_ONE_GROUP)
                names, codes = np.unique(targets, return_inverse=True)
                codes = codes - (names[0] == NO_GOLD)
                return self._cross_fit(gate, codes, names[names != NO_GOLD])
            gate = self._fit(gate, np.flatnonzero(targets != NO_GOLD), targets)
        return gate, memberships_from(gate, self.features)

    def _stack(self, model: StackedLogistic, codes: Indices, n_codes: int) -> tuple[Any, Floats]:
        return model.cross_fit(self.features, codes, n_codes, self.folds, self.weights)

    def _cross_fit(self, model: Any, codes: Indices, names: np.ndarray) -> tuple[Any, Floats]:
        known, targets = codes != NO_GOLD, names[codes]
        final = self._fit(model, np.flatnonzero(known), targets)
        held_out = np.full((codes.size, names.size), 1 / names.size)
        for fold in np.unique(self.folds):
            training, rows = np.flatnonzero(known & (self.folds != fold)), self.folds == fold
            if training.size:
                features = rows_of(self.features, np.flatnonzero(rows))
                held_out[rows] = probabilities_from(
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
        elif is_classifier(model) and not is_tree(model) and np.unique(targets[rows]).size == 1:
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
        features = input_for(model, rows_of(self.features, rows))
        return model.fit(features, targets[rows], **options)
