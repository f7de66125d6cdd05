"""Rates from a model's probabilities and a sample of gold: prediction-powered estimates.

Each case counts as its probability p of an event. One with gold adds w (e - p), where e says
whether the event happened and w is 1 over its chance of being checked. The mean of that is the
rate, however wrong p is, and it varies little where p is good.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..core.checks import Flags, Floats, Indices, sums_by
from ..core.intervals import TAIL, Estimate
from ..model.policy import ERROR_RATE, PRECISION, RECALL
from .following import Outcome


@dataclass(frozen=True, eq=False)
class WeightedGold:
    """How much each case counts, and its gold, in the same total. A unit's cases may be alike."""

    counts: Floats
    weights: Floats
    units: Indices | None = None

    def rates(
        self, stated: Floats, events: Flags, cell: Indices, size: int, possible: Any = True
    ) -> Estimate:
        """The rate of an event in each cell. A cell of ``size`` is for cases that do not count.

        The limits are those of a score test, like Wilson's: the variance is taken at the limit, as
        if events were added or removed at random to reach it. So a sample with no errors still
        leaves room for some, the more so the heavier its weights.
        """
        w, checked = self.weights, self.weights > 0

        def total(values: Any) -> Floats:
            return sums_by(cell, values, size + 1)[:size]

        if not checked.any():
            return Estimate(*np.full((3, size), np.nan))

        stated, events = stated * possible, events & possible
        n, residuals = total(self.counts), (events - stated) * checked
        n[n == 0] = np.nan
        value = total(self.counts * stated + w * residuals) / n
        deviations = self.counts * (stated - np.append(value, 0)[cell]) + w * residuals
        # The weights are scaled to their right sum, which takes out the mean residual.
        mean = total(w * residuals) / self.counts.sum()
        variance = total(deviations**2) + mean * (mean * (w @ w) - 2 * total(w**2 * residuals))
        if self.units is not None:
            clusters, cluster = np.unique(self.units * (size + 1) + cell, return_inverse=True)
            squares = np.bincount(cluster, deviations) ** 2
            variance = np.maximum(
                variance, sums_by(clusters % (size + 1), squares, size + 1)[:size]
            )
        unit_weights = w if self.units is None else np.bincount(self.units, w)
        effective = w.sum() ** 2 / (unit_weights @ unit_weights)
        t = stdtrit(max(effective - 1, 1), 1 - TAIL)
        heavy = w if self.units is None else unit_weights[self.units]
        centred = residuals - np.append(mean, 0)[cell]

        def reach(sign: int, movable: Flags) -> Floats:
            mass, added = total(w * movable), total(w * heavy * movable * (1 + 2 * sign * centred))
            half = t**2 * added.clip(0) / np.maximum(mass, 1e-300) / 2
            # With no case that could move, the weight of any case must stand in.
            half[mass == 0] = t**2 * w.sum() / effective / 2
            return (half + np.sqrt(half**2 + t**2 * variance.clip(0))) / n

        value, unseen = value.clip(0, 1), total(checked) == 0
        low = np.where(unseen, 0, value - reach(-1, events))
        high = np.where(unseen, 1, value + reach(1, ~events & possible))
        return Estimate(np.where(unseen, np.nan, value), low.clip(0), high.clip(max=1))


def estimates(
    outcome: Outcome,
    labels: Indices,
    sample: WeightedGold,
    part: Indices,
    size: int,
    classes: list[Any],
) -> list[pd.DataFrame]:
    """For each part of the cases, a row of value, low and high for each rate.

    A case that is handed on takes its gold as its decision, and counts as right.
    """
    decisions, probabilities, handed_on = outcome
    decisions = np.where(handed_on & (labels >= 0), labels, decisions)
    truths = np.where(handed_on, decisions, labels)
    found = {ERROR_RATE: sample.rates(outcome.doubt, truths != decisions, part, size)}
    for c, name in enumerate(classes):
        flagged, real = decisions == c, truths == c
        stated = np.where(handed_on, flagged, probabilities[:, c])
        caught, missed = (sample.rates(stated, real, part, size, on) for on in (flagged, ~flagged))
        found |= {
            f"{RECALL}[{name}]": _share(caught, missed),
            f"{PRECISION}[{name}]": sample.rates(stated, real, np.where(flagged, part, size), size),
            f"prevalence[{name}]": sample.rates(probabilities[:, c], labels == c, part, size),
        }
    table = np.array([[each.value, each.low, each.high] for each in found.values()])
    columns = ["value", "low", "high"]
    return [pd.DataFrame(table[:, :, each], list(found), columns) for each in range(size)]


def _share(one: Estimate, other: Estimate) -> Estimate:
    """one / (one + other), for independent rates, by the method of variance estimates recovery."""

    def least(a: Estimate, b: Estimate) -> Floats:
        # The share r at which (1 - r) a - r b is just its own margin of error above 0.
        cross, top = a.value * b.value, a.low * (2 * a.value - a.low)
        root = np.sqrt((cross**2 - top * b.high * (2 * b.value - b.high)).clip(0))
        return np.nan_to_num(top / np.maximum(top + cross + root, 1e-300))

    total = one.value + other.value
    value = one.value / np.where(total > 0, total, np.nan)
    unknown = np.where(np.isnan(one.low), np.nan, 0)
    return Estimate(value, least(one, other) + unknown, 1 - least(other, one) + unknown)
