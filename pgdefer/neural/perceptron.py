"""A network in training, on the rows of one dense or sparse matrix of features."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from ..core import checks
from ..core.checks import Indices
from ..joint.linear import Linear, as_features, standardised
from .network import Network


@contextmanager
def own_torch_modes() -> Iterator[None]:
    """Train with gradients, in single precision and on the CPU, whatever the caller has set."""
    # A device context slows every operation, so it is entered only where it changes something.
    device = nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu")
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        device,
    ):
        yield


class Perceptron(torch.nn.Module):
    """Maps case numbers to logits. Dense features are standardised, unless ``as_given``."""

    def __init__(
        self,
        features: Any,
        n_cases: int,
        hidden: Sequence[int],
        n_outputs: int,
        rng: np.random.Generator,
        as_given: bool = False,
    ) -> None:
        super().__init__()
        self.features, self._scaling = as_features(features, n_cases), None
        if not as_given:
            self.features, *self._scaling = standardised(self.features)
        if np.ndim(hidden) != 1:
            raise ValueError(
                f"hidden must list the layers' widths, such as (128, 32), not {hidden!r}"
            )
        widths = [checks.as_count(self.features.shape[1], "the number of features", 1)]
        widths += [*(checks.as_count(width, "a layer's width", 1) for width in hidden), n_outputs]
        size = sum(inputs * outputs for inputs, outputs in pairwise(widths))
        checks.check_limit(size, checks.MAX_WEIGHTS, "weights in a network")
        # PyTorch's usual start, from the caller's generator in place of the global one.
        self.layers = torch.nn.ParameterList(
            torch.tensor(
                rng.uniform(-1, 1, (inputs + 1, outputs)) / np.sqrt(inputs), dtype=torch.float32
            )
            for inputs, outputs in pairwise(widths)
        )

    def forward(self, cases: Indices) -> torch.Tensor:
        rows, (first, *rest) = self.features[cases], self.layers
        if checks.is_scipy_sparse(rows):
            indices, starts = (
                torch.as_tensor(a, dtype=torch.long) for a in (rows.indices, rows.indptr)
            )
            values = torch.as_tensor(rows.data, dtype=first.dtype)
            logits = torch.nn.functional.embedding_bag(
                indices, first, starts[:-1], mode="sum", per_sample_weights=values
            )
        else:
            logits = torch.as_tensor(rows, dtype=first.dtype) @ first[:-1]
        logits = logits + first[-1]
        for layer in rest:
            logits = torch.addmm(layer[-1], logits.relu(), layer[:-1])
        return logits

    def frozen(self) -> Network:
        """The same function of the features as they were given."""
        arrays = (layer.detach().double().numpy() for layer in self.layers)
        first, *rest = (Linear(array[:-1], array[-1]) for array in arrays)
        return Network((first.unstandardised(*self._scaling) if self._scaling else first, *rest))
