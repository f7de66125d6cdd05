"""A trained network as plain arrays, so that using or saving it needs no PyTorch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.checks import Floats
from ..joint.linear import Linear


@dataclass(frozen=True, eq=False)
class Network:
    """`Linear` layers with a ReLU between each and the next."""

    layers: tuple[Linear, ...]

    def _last_inputs(self, features: Any) -> Any:
        for layer in self.layers[:-1]:
            features = np.maximum(layer.logits(features), 0)
        return features

    def logits(self, features: Any) -> Floats:
        return self.layers[-1].logits(self._last_inputs(features))

    def probabilities(self, features: Any) -> Floats:
        """A classifier's (n, C) probabilities, or with two classes (n,) those of label 1."""
        return self.layers[-1].probabilities(self._last_inputs(features))

    def memberships(self, features: Any) -> Floats:
        """A gate's (n, k) memberships."""
        return self.layers[-1].memberships(self._last_inputs(features))
