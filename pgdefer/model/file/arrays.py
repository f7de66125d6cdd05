"""Numbers from a model file, checked for their shape and range."""

from typing import Any

import numpy as np

from ...core import checks
from ...core.checks import MAX_MAGNITUDE


def array(
    values: Any,
    name: str,
    shape: tuple[int, ...],
    low: float = -MAX_MAGNITUDE,
    high: float = MAX_MAGNITUDE,
) -> Any:
    """Floats of this shape in [low, high]; a float if the shape is ()."""
    found = checks.as_numbers(values, name)
    if found.shape != shape and (found.size or np.prod(shape)):
        raise ValueError(f"{name} has shape {found.shape}, not {shape}")
    checks.check_range(found, name, low, high)
    return found.astype(float).reshape(shape) if shape else float(found)
