"""95% intervals over cases, for rates, their gaps between groups, and paired differences.

A case counts once, however many repeats of the folds decided it: its value is its mean over them.
Cases of one unit may be alike, so variances are summed over units.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtrit

from .checks import Floats, Indices, sums_by

TAIL = 0.025
_Z = float(-ndtri(TAIL))
_CANDIDATES = 100  # the groups at each end among which the widest pair is sought
_MOST_PAIRED_GROUPS = 16


@dataclass(frozen=True, eq=False)
class Estimate:
    """A value between its limits, or arrays of them. NaN is for no cases."""

    value: Any
    low: Any
    high: Any

    def __getitem__(self, index: Any) -> "Estimate":
        return Estimate(self.value[index], self.low[index], self.high[index])

    def complement(self) -> "Estimate":
        return Estimate(1 - self.value, 1 - self.high, 1 - self.low)

    def as_fields(self, name: str) -> dict[str, Any]:
        """For JSON: the value under ``name``, and the limits under ``name_interval``."""
        known = self.value == self.value
        return {
            name: float(self.value) if known else None,
            f"{name}_interval": [float(self.low), float(self.high)] if known else None,
        }


def wilson(rate: Floats, n: Floats) -> Estimate:
    """Wilson's score interval, for a rate among n independent cases."""
    centre = (rate + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    reach = _Z * np.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return Estimate(rate, (centre - reach).clip(0, rate), (centre + reach).clip(rate, 1))


class Partition:
    """Cases sorted into ``size`` cells, in each of which a mean is estimated."""

    def __init__(
        self, cell: Indices, size: int, weights: Floats | None = None, units: Indices | None = None
    ) -> None:
        weights = np.ones(cell.size) if weights is None else weights / weights.max(initial=0)
        self.cell, self.size = cell, size
        self.cases = np.bincount(cell[weights > 0], minlength=size)
        self._within = weights / np.maximum(self._sum(weights), 1e-300)[cell]
        units = np.arange(cell.size) if units is None else units
        # A cluster is the part of a unit that lies in one cell.
        clusters, self._cluster = np.unique(units * size + cell, return_inverse=True)
        self._cluster_unit, self._cluster_cell = np.divmod(clusters, size)
        self._units = 1 / np.where(self.cases, self._squares(self._within), np.nan)
        self._effective = 1 / np.where(self.cases, self._sum(self._within**2), np.nan)
        # The variance is itself estimated, from few units perhaps.
        self._t = stdtrit(np.maximum(self._units - 1, 1), 1 - TAIL)

    def _sum(self, values: Floats) -> Floats:
        return sums_by(self.cell, values, self.size)

    def _squares(self, values: Floats) -> Floats:
        return sums_by(self._cluster_cell, np.bincount(self._cluster, values) ** 2, self.size)

    def _moments(self, values: Floats) -> tuple[Floats, Floats]:
        mean = self._sum(self._within * values)
        variance = self._squares(self._within * (values - mean[self.cell]))
        correction = self._units / np.maximum(self._units - 1, 1)
        return np.where(self.cases, mean, np.nan), variance * correction

    def rates(self, values: Floats) -> Estimate:
        """Of values in [0, 1]: Wilson's interval, for as many cases as would vary as these do."""
        mean, variance = self._moments(values)
        mean = mean.clip(0, 1)
        spread = mean * (1 - mean)
        seen = spread / np.maximum(variance, 1e-300) * (_Z / self._t) ** 2
        n = np.where(spread > 1e-12, seen, 0).clip(self._units, self._effective)
        return wilson(mean, n)

    def means(self, values: Floats, step: float = 1.0) -> Estimate:
        """Of any values, such as paired differences. One more unit may differ by ``step``.

        That keeps the interval open when the two methods happen never to disagree.
        """
        mean, variance = self._moments(values)
        reach = self._t * np.sqrt(variance + step**2 / (self._units * self._effective))
        return Estimate(mean, mean - reach, mean + reach)

    def differences(self, values: Floats, most: float = 1.0) -> Estimate:
        """Of paired differences between values in [0, most], such as two methods' errors."""
        found = self.means(values, most)
        return Estimate(found.value, found.low.clip(-most), found.high.clip(max=most))

    def gap_difference(self, ours: Floats, theirs: Floats, cells: Indices) -> Estimate:
        """The range of our rates over these cells, less that of theirs, on the same cases.

        It is the maximum over our pairs of cells of the minimum over theirs of a linear contrast,
        so limits that hold for all of one side's pairs together are enough.
        """
        rates = [self.rates(values)[cells] for values in (ours, theirs)]
        first, second = map(gap, rates)
        value, k = first.value - second.value, cells.size
        if not 2 <= k <= _MOST_PAIRED_GROUPS:
            return Estimate(value, first.low - second.high, first.high - second.low)
        influence = sparse.hstack([self._influence(values)[:, cells] for values in (ours, theirs)])
        units = np.tile(self._units[cells], 2)
        covariance = (influence.T @ influence).toarray() + np.diag(
            1 / (units * np.tile(self._effective[cells], 2))
        )
        pairs = (np.eye(k)[:, None] - np.eye(k))[~np.eye(k, dtype=bool)]
        own, cross, other = (
            pairs @ covariance[a : a + k, b : b + k] @ pairs.T for a, b in [(0, 0), (0, k), (k, k)]
        )
        error = np.sqrt(np.diag(own)[:, None] - 2 * cross + np.diag(other))
        reach = stdtrit(max(units.min() - 1, 1), 1 - TAIL / len(pairs)) * error
        contrasts = (pairs @ rates[0].value)[:, None] - pairs @ rates[1].value
        low, high = (contrasts - reach).max(axis=0).min(), (contrasts + reach).min(axis=1).max()
        return Estimate(value, max(low, -1), min(high, 1))

    def _influence(self, values: Floats) -> sparse.csc_array:
        """(units, cells): what each unit adds to the error of each mean."""
        deviations = self._within * (values - self._sum(self._within * values)[self.cell])
        places = self._cluster_unit, self._cluster_cell
        shape = self._cluster_unit.max() + 1, self.size
        return sparse.csc_array((np.bincount(self._cluster, deviations), places), shape)


def gap(rates: Estimate, among: int = 1) -> Estimate:
    """The highest rate less the lowest, by Newcombe's limits for each pair.

    Some pair of many differs by chance, so the lower limit allows for their number, and for
    the number of gaps that this one is ``among``.
    """
    k, value = rates.value.size, rates.value
    if k < 2:
        return Estimate(np.nan, np.nan, np.nan)
    up, down = rates.high - value, value - rates.low

    def widest(spread: float, first: Floats, second: Floats) -> float:
        a = np.argsort(-(value + spread * first))[:_CANDIDATES, None]
        b = np.argsort(value - spread * second)[:_CANDIDATES]
        limits = value[a] - value[b] + spread * np.hypot(first[a], second[b])
        return float(np.clip(limits[a != b].max(), 0, 1))

    chance = float(ndtri(TAIL / (among * k * (k - 1) / 2))) / _Z
    return Estimate(float(np.ptp(value)), widest(chance, down, up), widest(1, up, down))
