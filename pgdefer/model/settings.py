"""What the user asks of a fit, and whether the cases allow it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import checks
from ..fairness.equal_rates import as_bounds
from ..fairness.minimax import FAIRNESS
from .annotators.confusion import MAX_CELLS
from .annotators.selection import Selection
from .cases import Cases
from .decision import as_error_costs

BY_GROUP = "group"

MAX_EXPERTS = 500_000  # Each takes about 1.3 kB of the model file.
MAX_SCORES = 3 * 10**8


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the user asks for. The estimator's docstring describes each.

    With ``featurize``, the built-in features are made, and serve a built-in classifier unless the
    cases bring probabilities. ``gate`` may then be `BY_GROUP`, which predicts the group.
    """

    classifier: Any = None
    gate: Any = None
    joint: bool = False
    featurize: bool = False
    fairness: str | None = None
    budget: int | None = None
    costs: Any = None
    dropout: float = 0.0
    error_costs: Any = None
    max_gap: Any = None
    use_group: bool = False
    seed: int = 0


def check_settings(
    cases: Cases, classes: np.ndarray, settings: Settings, selection: Selection
) -> None:
    cells = (len(cases.experts) + 1) * classes.size**2
    checks.check_limit(cells, MAX_CELLS, "cells in the confusion matrices (experts x classes^2)")
    checks.check_limit(len(cases.experts), MAX_EXPERTS, "experts in a fit")
    cells = max(cases.votes.n_votes, len(cases)) * classes.size
    checks.check_limit(cells, MAX_SCORES, "scores in a fit (votes x classes)")
    checks.check_choice(settings.fairness, "fairness", (None, *FAIRNESS))
    if settings.fairness and cases.groups is None:
        raise ValueError(
            f"fairness={settings.fairness!r} needs sensitive_features, the group of each case"
        )
    if settings.max_gap is not None:
        as_bounds(settings.max_gap, classes.tolist())
        if cases.groups is None:
            raise ValueError("max_gap needs sensitive_features, the group of each training case")
    elif settings.use_group:
        raise ValueError("use_group serves max_gap, and there is none")
    if settings.budget is not None:
        checks.as_count(settings.budget, "budget")
    checks.as_number(settings.dropout, "dropout", high=0.99)
    as_error_costs(settings.error_costs, classes.tolist())
    if selection.kind == "none" and not cases.votes.n_votes:
        raise ValueError("there are neither true labels nor votes to learn from")
    for name in "fairness", "costs", "gate", "max_gap":
        if getattr(settings, name) is not None and selection.kind == "none":
            raise ValueError(f"{name} can be fitted only on true labels, and no case has one")
        if getattr(settings, name) is not None and selection.kind == "found":
            why = selection.assumed or "All of them are found."
            raise ValueError(f"{name} can be fitted only on true labels that were sampled. {why}")
