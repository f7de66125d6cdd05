"""The trained models that read a case itself: its features, classifier, gate and group proxy."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...joint.linear import Linear
from ..cases import Cases
from .featurizer import Featurizer
from .group_proxy import GroupProxy


@dataclass(frozen=True, eq=False)
class Learners:
    """What reads a case itself. Each is None, a scikit-learn model or, from a file, `Linear`."""

    featurizer: Featurizer | None = None
    classifier: Any = None
    gate: Any = None
    proxy: GroupProxy | None = None

    @property
    def reads_features(self) -> bool:
        return not (self.classifier is self.gate is self.proxy is None)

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
            classifier = _outputs(self.classifier, features, classes)
        membership = None if self.gate is None else _outputs(self.gate, features)
        group_scores = None if self.proxy is None else self.proxy.log_probabilities(features)
        outputs: Any = {
            "classifier": classifier,
            "membership": membership,
            "group_scores": group_scores,
        }
        return replace(cases, **outputs, features=None, grams=None)


def _outputs(model: Any, features: Any, classes: np.ndarray | None = None) -> Any:
    """A classifier's probabilities, or with no classes a gate's memberships."""
    if isinstance(model, Linear):
        return model.by_class(features)
    from . import wrappers  # Only here, so that a saved model does not wait for scikit-learn.

    if classes is None:
        return wrappers.memberships_from(model, features)
    return wrappers.probabilities_from(model, features, classes)
