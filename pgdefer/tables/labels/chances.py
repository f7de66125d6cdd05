"""Each case's chance of having been checked for gold."""

from typing import Any

import numpy as np

from ...core import checks
from ...core.checks import Flags, Floats

WORDS = "random", "found"


def as_chances(given: Any, has_gold: Flags) -> Floats | None:
    """From a chance for each case, one for all, or one of `WORDS`. NaN marks found gold."""
    if given is None:
        return None
    if isinstance(given, str):
        checks.check_choice(given, "gold_chance", WORDS)
        given = has_gold.mean() if given == "random" else np.nan
    chances = checks.as_numbers(given, "gold_chance").astype(float)
    chances = np.full(has_gold.size, chances) if chances.ndim == 0 else chances
    checks.check_length(chances, "gold_chance", has_gold.size)
    checks.check_range(chances[~np.isnan(chances)], "gold_chance", 0, 1)
    return chances
