"""Probabilities as evidence, by temperature scaling (Guo et al. 2017).

A source's probabilities p give the class the log-likelihood ``trust * (log p - centre)``. The
sources are the classifier, or the experts who answer with probabilities.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.checks import Floats, Indices
from ...core.softmax import softmax
from ..responses import sum_rows
from .confusion import most_evidence

_SMALLEST = 1e-12
_LOG_TRUSTS = np.arange(-6, 5.1, 0.5)
_ENOUGH_ROWS = 2000  # to a source
_PRIOR_ROWS = 10
_CLEAR_GAIN = 5.0  # in log-likelihood


@dataclass(frozen=True, eq=False)
class Calibration:
    """Each source's log-probabilities, less ``centre``, down to ``spans`` below the largest.

    Attributes
    ----------
    order : (sources, C) the column that speaks of each class
    centre : (sources, C) what each says on average, which is no evidence
    spans : (sources, signals), widest last. The weights of two signals bend the curve.
    trust : (sources,) what the log-odds are worth with no other evidence
    """

    order: Indices
    centre: Floats
    spans: Floats
    trust: Floats

    def signals(self, probabilities: Floats, source: Any = 0) -> Floats:
        """(n, signals, C) in [0, 1]."""
        logs = self._logs(probabilities, source)
        return np.maximum(1 + logs[:, None] / self.spans[source][..., None], 0)

    @property
    def reach(self) -> Floats:
        """(sources,): the log-odds that the widest signal stands for."""
        return self.trust * self.spans[:, -1]

    def evidence(self, probabilities: Floats, source: Any = 0) -> Floats:
        """(n, C) log-likelihoods."""
        return self.reach[source, None] * self.signals(probabilities, source)[:, -1]

    def bent(self) -> "Calibration":
        return replace(self, spans=self.spans * [0.25, 1])

    def _logs(self, probabilities: Floats, source: Any) -> Floats:
        logs = np.log(np.maximum(probabilities, _SMALLEST))
        logs = logs[np.arange(len(logs))[:, None], self.order[source]] - self.centre[source]
        return logs - logs.max(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Forecasts:
    """Probabilities to calibrate, a row each, with their source, case and weight."""

    probabilities: Floats
    source: Indices
    case: Indices
    weights: Floats
    n_sources: int

    @cached_property
    def sample(self) -> Indices:
        """Rows enough for a temperature: all of a source that has few."""
        strides = np.bincount(self.source) // _ENOUGH_ROWS + 1
        return np.flatnonzero(self.case % strides[self.source] == 0)

    @cached_property
    def at_face_value(self) -> Calibration:
        given = self.probabilities
        order = np.tile(np.arange(given.shape[1]), (self.n_sources, 1))
        sums = sum_rows(self.source, given, self.n_sources) + _PRIOR_ROWS * given.mean(axis=0)
        centre = np.log(sums / sums.sum(axis=1, keepdims=True) + _SMALLEST)
        ones = np.ones(self.n_sources)
        logs = Calibration(order, centre, ones[:, None], ones)._logs(given, self.source)
        # A chance of 0 is read as somewhat less than any other that the source gives.
        zero, spans = given == 0, 1e-3 * ones
        np.maximum.at(spans, self.source, np.where(zero, 0, -logs).max(axis=1))
        spans += 2 * (np.bincount(self.source, zero.any(axis=1), self.n_sources) > 0)
        return Calibration(order, centre, spans[:, None], ones)

    def calibrated(
        self, last: Calibration, others: Floats, shares: Floats
    ) -> tuple[Calibration, Floats]:
        """The trusts that best predict the other evidence, and each source's log-likelihood.

        ``others`` is that evidence's log-likelihood on the `sample`. Columns keep the last order.
        """
        rows, most = self.sample, most_evidence(shares.size)
        source, given = self.source[rows], replace(last, spans=self.at_face_value.spans)
        logs = np.maximum(given._logs(self.probabilities[rows], source), -given.spans[source])
        both = np.stack([np.broadcast_to(shares, others.shape), shares * softmax(others)])
        fits = np.empty((self.n_sources, _LOG_TRUSTS.size))
        for fit, trust in zip(fits.T, np.exp(_LOG_TRUSTS), strict=True):
            whole, agreed = np.einsum("kic,ic->ki", both, np.exp(np.maximum(trust * logs, -most)))
            fit[:] = np.bincount(source, self.weights[rows] * np.log(agreed / whole), fit.size)
        # With few rows, a source is trusted as the others are, and they near their word.
        common = _peak(fits.sum(axis=0, keepdims=True) - 0.7 * np.log1p(_LOG_TRUSTS**2))
        trust = np.exp(_peak(fits - 2 * np.log1p((_LOG_TRUSTS - common) ** 2)))
        spans = np.minimum(given.spans, most / trust[:, None])
        return replace(given, spans=spans, trust=trust), fits.max(axis=1)

    def in_best_order(self, others: Floats, shares: Floats) -> Calibration:
        """`at_face_value`, with a source's columns in another order if that is clearly better.

        ``others`` is the (cases, C) log-likelihood of all the evidence.
        """
        rows, given = self.sample, self.at_face_value
        others, source = others[self.case[rows]], self.source[rows]
        posterior = self.weights[rows, None] * softmax(others + np.log(shares))
        excess, order = self.probabilities[rows] - np.exp(given.centre[source]), given.order.copy()
        for j in np.unique(source):
            matches = posterior[source == j].T @ excess[source == j]
            if (matches.argmax(axis=0) != order[j]).any():
                from scipy.optimize import linear_sum_assignment

                order[j] = linear_sum_assignment(matches, maximize=True)[1]

        def read_in(order: Indices) -> Calibration:
            return replace(given, order=order, centre=np.take_along_axis(given.centre, order, 1))

        if (order == given.order).all():
            return given
        before, after = (
            self.calibrated(each, others, shares)[1] for each in (given, read_in(order))
        )
        return read_in(np.where((after > before + _CLEAR_GAIN)[:, None], order, given.order))


def _peak(fits: Floats) -> Floats:
    """The top of the parabola through each row's best point of `_LOG_TRUSTS` and its neighbours."""
    best = fits.argmax(axis=1).clip(1, _LOG_TRUSTS.size - 2)
    low, middle, high = (fits[np.arange(best.size), best + step] for step in (-1, 0, 1))
    shift = (high - low) / np.maximum(2 * (2 * middle - low - high), 1e-12)
    return _LOG_TRUSTS[best] + shift.clip(-1, 1) * (_LOG_TRUSTS[1] - _LOG_TRUSTS[0])
