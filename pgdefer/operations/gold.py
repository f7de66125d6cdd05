"""The gold that can speak for all the cases, and the tests of a promise on it."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.checks import Flags, Floats, Indices
from ..model.annotators.selection import Selection
from ..model.cases import Cases
from ..model.policy import ERROR_RATE, Target
from .mean_test import rejects

_NO_SAMPLE = {
    "none": "there is no gold",
    "found": "none of the gold is sampled, and found gold says nothing of how common errors are",
    "part": "the sampled gold stands for only part of the cases, by its chances. Check every case "
    "that was drawn, and give every kind of case some chance",
}


class NoSampleError(ValueError):
    """The gold cannot speak for all the cases."""


def sample_weights(cases: Cases) -> tuple[Floats, list[str]]:
    """Each case's weight over its chance, or 0 without sampled gold; and what was assumed."""
    selection = Selection.of(cases)
    assumed = [selection.assumed] if selection.assumed else []
    if selection.kind in _NO_SAMPLE:
        raise NoSampleError(" ".join([f"{_NO_SAMPLE[selection.kind]}.", *assumed]))
    sampled = cases.has_gold & (selection.chance > 0)
    return sampled * cases.counts / np.where(sampled, selection.chance, 1), assumed


def pooled(cases: Cases, first: Flags) -> Cases:
    """Cases of two batches that were sampled apart, with chances that make the most of both.

    Each sample stands for the queue by itself. At their own weights a thin one would drown a dense
    one, and both would say less than the dense one alone. So they get the same heaviest weight.
    """
    chances = np.full(len(cases), np.nan)
    for rows in filter(len, map(np.flatnonzero, (first, ~first))):
        if (selection := Selection.of(cases.take(rows))).kind == "part":
            return cases
        if selection.is_fair:
            chances[rows] = selection.chance / np.nanmin(selection.chance[cases.has_gold[rows]])
    # Together they stand for all the cases, even for a batch that has no sample.
    chances *= np.nansum(1 / chances[cases.has_gold]) / len(cases)
    return replace(cases, gold_chance=np.minimum(chances, 1))


@dataclass(frozen=True, eq=False)
class Gold:
    """Sampled cases' labels and weights, and a number for each that is shared within a unit."""

    labels: Indices
    weights: Floats
    units: Indices

    @classmethod
    def of(cls, cases: Cases, weights: Floats) -> "Gold":
        """Of the cases that have any weight."""
        rows = np.flatnonzero(weights)
        units = rows if cases.units is None else cases.units[rows]
        return cls(cases.labels[rows], weights[rows], np.unique(units, return_inverse=True)[1])

    def rate(self, target: Target, decisions: Indices) -> float:
        weights = self.weights * target.counts(self.labels, decisions)
        wrong = float(weights @ (decisions != self.labels) / max(weights.sum(), 1e-300))
        return wrong if target.measure == ERROR_RATE else 1 - wrong

    def shows(
        self, target: Target, decisions: Indices, confidence: float, copies: float = 1
    ) -> bool:
        """That the target is kept, were there this many copies of the gold."""
        excess, heaviest = self._excess(target, decisions)
        return rejects(excess, heaviest * (1 - target.allowed), 1 - confidence, copies)

    def refutes(self, target: Target, decisions: Indices, confidence: float) -> bool:
        excess, heaviest = self._excess(target, decisions)
        return rejects(-excess, heaviest * target.allowed, 1 - confidence)

    def _excess(self, target: Target, decisions: Indices) -> tuple[Floats, float]:
        """Each unit's errors beyond those allowed, whose mean is below 0 if the target is kept."""
        counted = self.weights * target.counts(self.labels, decisions)
        excess = np.bincount(self.units, counted * ((decisions != self.labels) - target.allowed))
        return excess.astype(float), float(np.bincount(self.units, self.weights).max())
