"""What the members say about some cases: votes, signals and a classifier, checked together."""

from typing import Any, NamedTuple

import numpy as np

from . import checks
from .checks import Floats, Indices
from .coding import Coding
from .membership import Membership
from .votes import Votes

# Loose enough for probabilities that were written to two or three decimals.
_SUM_TOLERANCE = 0.02


class Members(NamedTuple):
    """Cases without their labels. The arrays are copies; two classes need one number a case."""

    votes: Votes
    signals: Floats | None  # (n, s, C)
    classifier: Floats | None  # (n,) or (n, C)
    membership: Membership
    offset: Floats | None  # (n,) or (n, C)

    @classmethod
    def of(
        cls, votes: Votes, signals: Any, classifier: Any, membership: Any, offset: Any
    ) -> "Members":
        n, n_classes = len(votes), votes.n_classes
        if signals is not None:
            signals = checks.as_numbers(signals, "signals")
            shape = (n, signals.shape[1] if signals.ndim == 3 else 1, n_classes)
            checks.as_table(signals, "signals", shape, "cases, signals, classes", 0, 1)
            signals = signals.astype(float, order="C") if signals.size else None
        return cls(
            votes,
            signals,
            None if classifier is None else as_classifier(classifier, n, n_classes),
            Membership.of(membership, n),
            None if offset is None else as_offset(offset, n, n_classes),
        )

    @property
    def n_signals(self) -> int:
        return 0 if self.signals is None else self.signals.shape[1]

    @property
    def n_others(self) -> int:
        """The members after the experts, who speak on every case."""
        return self.n_signals + (self.classifier is not None)

    @property
    def shape(self) -> tuple[int, int]:
        """(k, m): regions and members."""
        return self.membership.n_regions, self.votes.shape[1] + self.n_others

    def take(self, cases: Indices) -> "Members":
        signals, classifier, offset = (
            None if rows is None else rows[cases]
            for rows in (self.signals, self.classifier, self.offset)
        )
        return Members(
            self.votes.take(cases), signals, classifier, self.membership.take(cases), offset
        )

    def others(self, coding: Coding) -> list[Floats]:
        """u for each member after the experts."""
        signals: Any = (
            [] if self.signals is None else coding.of_vectors(self.signals.swapaxes(0, 1))
        )
        return [*signals] + (
            [] if self.classifier is None else [coding.of_classifier(self.classifier)]
        )


def as_classifier(classifier: Any, n_cases: int, n_classes: int) -> Floats:
    """A copy of the probabilities; with two classes, those of label 1."""
    classifier = checks.as_numbers(classifier, "classifier")
    if n_classes == 2 and classifier.ndim < 2:
        return checks.as_vector(classifier, "classifier", n_cases, 0, 1)
    table = checks.as_table(classifier, "classifier", (n_cases, n_classes), "cases, classes", 0, 1)
    table = table.astype(float, order="C")
    totals = np.einsum("ic->i", table)
    if (error := np.abs(totals - 1)).max() > _SUM_TOLERANCE:
        raise ValueError(
            f"each row of classifier must sum to 1, but row {error.argmax()} sums to "
            f"{totals[error.argmax()]:.6g}; other scores in [0, 1] can be given as signals"
        )
    return table if n_classes > 2 else np.clip(table[:, 1] + (1 - totals) / 2, 0, 1)


def as_offset(offset: Any, n_cases: int, n_classes: int) -> Floats:
    """A copy of the offsets; with two classes, those of the log-odds."""
    offset, limit = checks.as_numbers(offset, "offset"), checks.MAX_MAGNITUDE
    if n_classes == 2 and offset.ndim < 2:
        return checks.as_vector(offset, "offset", n_cases)
    table = checks.as_table(offset, "offset", (n_cases, n_classes), "cases, classes", -limit, limit)
    table = table.astype(float, order="C")
    return table if n_classes > 2 else table[:, 1] - table[:, 0]
