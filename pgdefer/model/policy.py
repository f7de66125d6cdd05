"""A promise, and the way of running a queue that was shown to keep it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.checks import Flags, Floats, Indices

ERROR_RATE, RECALL, PRECISION = MEASURES = "error_rate", "recall", "precision"


class Target(NamedTuple):
    """The most ``error_rate``, or the least ``recall`` or ``precision`` of the class ``label``."""

    measure: str
    label: int
    bound: float

    @property
    def allowed(self) -> float:
        """The share of the cases that count which may be wrong."""
        return self.bound if self.measure == ERROR_RATE else 1 - self.bound

    def counts(self, labels: Indices, decisions: Indices) -> Flags:
        """The cases that this is a rate among. The arguments may broadcast."""
        own = decisions if self.measure == PRECISION else labels
        return (own == self.label) | (self.measure == ERROR_RATE)

    def name(self, classes: list[Any]) -> str:
        return self.measure + (f"[{classes[self.label]}]" if self.measure != ERROR_RATE else "")

    def in_words(self, classes: list[Any]) -> str:
        if self.measure == ERROR_RATE:
            return f"at most {100 * self.bound:.4g}% errors"
        return f"at least {100 * self.bound:.4g}% {self.measure} of {classes[self.label]!r}"


@dataclass(frozen=True, eq=False, kw_only=True)
class Policy:
    """Ask at ``price`` for up to ``rounds``, decide, and hand on the cases that are still in doubt.

    Attributes
    ----------
    targets, confidence : what was promised
    costs : what a question to each named expert costs, or None if they are not asked
    other_cost : the same for anyone else
    lean : (C,) factors on the probabilities in a decision, which favour or disfavour a class
    gold_cost : what gold costs, or None if no case is handed on
    doubt : a case is handed on if its chance of an error that a target counts is at least this
    hand_on : what the router is told that handing on is worth, as for `plan_questions`
    """

    targets: list[Target]
    confidence: float
    price: float
    rounds: int
    costs: dict[Any, float | None]
    other_cost: float | None
    lean: Floats
    gold_cost: float | None
    doubt: float
    hand_on: float | None

    def costs_of(self, experts: list[Any]) -> Floats:
        """NaN for one who is not asked."""
        return np.array([self.costs.get(name, self.other_cost) for name in experts], float)

    def hands_on(self, decisions: Indices, probabilities: Floats) -> Flags:
        if self.gold_cost is None:
            return np.zeros(decisions.size, bool)
        labels, decided = np.arange(self.lean.size), decisions[:, None]
        counted = np.zeros(probabilities.shape, bool)
        for target in self.targets:
            counted |= target.counts(labels, decided)
        # The small probabilities are summed, as 1 less a large one would round to 0.
        return (probabilities * (counted & (labels != decided))).sum(axis=1) >= self.doubt

    def in_words(self, classes: list[Any]) -> str:
        return " and ".join(target.in_words(classes) for target in self.targets)
