"""The gold that can speak for all the cases, and the tests of a promise on it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.checks import Flags, Floats, Indices
from ..model.cases import Cases
from ..model.policy import ERROR_RATE, Target
from .following import Outcome
from .mean_test import p_value

_CLEAR_DIFFERENCE = 4.5  # in standard errors
NOT_A_SAMPLE = (
    "the cases with gold are unlike the rest in the model's doubt or its decisions, so they are "
    "no fair sample. Give each case's chance of being checked, and none for found gold such as "
    "appeals; or check every case that was drawn"
)


def sample_weights(cases: Cases) -> Floats:
    """(n,): for sampled gold, the case's weight over its chance of being checked; else 0."""
    chances = np.ones(len(cases)) if cases.gold_chance is None else cases.gold_chance
    sampled = cases.has_gold & (chances > 0)
    return np.where(sampled, cases.counts / np.where(sampled, chances, 1), 0)


def is_fair(weights: Floats, cases: Cases, outcome: Outcome, among: Flags | bool = True) -> bool:
    """Whether the weighted gold looks like all the cases, in what the model says of them."""
    rows = np.flatnonzero(among & (cases.counts > 0))
    weights, decisions = weights[rows], outcome.decisions[rows]
    if weights.all() or not weights.any():
        return True
    units = rows if cases.units is None else cases.units[rows]
    doubt = pd.Series(outcome.doubt[rows]).rank(pct=True).to_numpy()
    for trait in doubt, *(decisions == c for c in range(cases.n_classes)):
        deviations = trait - np.average(trait, weights=cases.counts[rows])
        by_unit = np.bincount(units, weights * deviations)
        # The second is for a rare trait, which the sample may happen to lack.
        variance = max(by_unit @ by_unit, np.mean(deviations**2) * weights.max() * weights.sum())
        if by_unit.sum() ** 2 > _CLEAR_DIFFERENCE**2 * variance + 1e-9:
            return False
    return True


@dataclass(frozen=True, eq=False)
class Gold:
    """Sampled cases' labels and weights, and a number for each that is shared within a unit."""

    labels: Indices
    weights: Floats
    units: Indices

    @classmethod
    def of(cls, cases: Cases) -> "Gold":
        """Of cases that all have sampled gold."""
        units = np.arange(len(cases)) if cases.units is None else cases.units
        return cls(cases.labels, sample_weights(cases), np.unique(units, return_inverse=True)[1])

    def rate(self, target: Target, decisions: Indices) -> float:
        weights = self.weights * target.counts(self.labels, decisions)
        wrong = float(weights @ (decisions != self.labels) / max(weights.sum(), 1e-300))
        return wrong if target.measure == ERROR_RATE else 1 - wrong

    def shows(
        self, target: Target, decisions: Indices, confidence: float, copies: float = 1
    ) -> bool:
        """That the target is kept, were there this many copies of the gold."""
        excess, heaviest = self._excess(target, decisions)
        return p_value(excess, heaviest * (1 - target.allowed), copies) <= 1 - confidence

    def refutes(self, target: Target, decisions: Indices, confidence: float) -> bool:
        excess, heaviest = self._excess(target, decisions)
        return p_value(-excess, heaviest * target.allowed) <= 1 - confidence

    def _excess(self, target: Target, decisions: Indices) -> tuple[Floats, float]:
        """Each unit's errors beyond those allowed, whose mean is below 0 if the target is kept."""
        counted = self.weights * target.counts(self.labels, decisions)
        excess = np.bincount(self.units, counted * ((decisions != self.labels) - target.allowed))
        return excess, float(np.bincount(self.units, self.weights).max())
