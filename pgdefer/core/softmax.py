"""Probabilities from logits."""

from functools import reduce

import numpy as np

from .checks import Floats


def softmax(logits: Floats) -> Floats:
    """By rows. No share is exactly zero, so every region keeps a derivative."""
    # NumPy reduces a short axis slowly, so a few columns are taken one by one.
    top = reduce(np.maximum, logits.T) if 0 < logits.shape[1] <= 12 else logits.max(axis=1)
    shares = logits - top[:, None]
    np.exp(np.maximum(shares, -200, out=shares), out=shares)
    shares /= np.einsum("ir->i", shares)[:, None]
    return shares
