"""Stated confidence beside real accuracy."""

from typing import Any

import numpy as np

from ..core.checks import Floats, Indices
from ..core.intervals import Partition

_EDGES = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def calibration(
    confidence: Floats, right: Floats, weights: Floats | None = None, units: Indices | None = None
) -> dict[str, Any]:
    """From each case's highest probability, and whether that class was the true one.

    ``error`` is the mean distance between confidence and accuracy over the bands.
    """
    band = np.searchsorted(_EDGES, confidence, "right")
    bands = Partition(band, len(_EDGES) + 1, weights, units)
    stated, accuracy = bands.rates(confidence).value, bands.rates(right)
    whole = Partition(np.zeros_like(band), 1, weights, units)
    distance = np.nan_to_num(np.abs(stated - accuracy.value))[band]
    return {
        "confidence": float(np.average(confidence, weights=weights)),
        **whole.rates(right)[0].as_fields("accuracy"),
        **whole.differences(confidence - right)[0].as_fields("overconfidence"),
        "error": float(np.average(distance, weights=weights)),
        "bands": [
            {"cases": int(bands.cases[b]), "confidence": float(stated[b])}
            | accuracy[b].as_fields("accuracy")
            for b in np.flatnonzero(bands.cases)
        ],
    }
