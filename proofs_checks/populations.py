"""Whole populations of cases with independent experts, so that risks are exact, not sampled."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from math import comb
from typing import Any

import numpy as np
from mpmath import iv

from pgdefer import Problem
from pgdefer.core.checks import Floats, Indices


def every_case(confusion: Floats, base_rates: Floats) -> tuple[Indices, Indices, Floats]:
    """Votes, labels and chances, if expert j answers v to class c with chance confusion[j, v, c].

    The label runs fastest, so ``chances.reshape(-1, C)`` has a row for each pattern of votes.
    """
    m, n_classes = confusion.shape[:2]
    cases = np.array(list(product(range(n_classes), repeat=m + 1)))
    votes, labels = cases[:, :m], cases[:, m]
    likelihoods = confusion[np.arange(m), votes, labels[:, None]].prod(axis=1)
    return votes, labels, base_rates[labels] * likelihoods


def symmetric(accuracies: Any, n_classes: int = 2) -> Floats:
    """The confusion tables of experts whose wrong answers are all as likely."""
    right = np.reshape(accuracies, (-1, 1, 1))
    return np.where(np.eye(n_classes), right, (1 - right) / (n_classes - 1))


@dataclass(frozen=True)
class Jury:
    """m independent experts who are equally good, on balanced labels, in the paper's coding.

    A ``classifier`` is independent too, and calibrated: it gives the true label this probability
    just that often. The loss is strictly convex and symmetric in the experts, so at its optimum
    they share one weight d, and a case counts only by its number K of votes for 1.
    """

    m: int
    accuracy: Fraction
    classifier: Fraction | None = None

    def cases(self) -> list[tuple[int, Fraction, int, Fraction]]:
        """(K, the classifier's output, the label, the chance) for every kind of case."""
        a, own, found = self.accuracy, self.classifier, []
        outputs = [(Fraction(0), Fraction(1))] if own is None else [(own, own), (1 - own, 1 - own)]
        for right, (output, likely) in product(range(self.m + 1), outputs):
            chance = comb(self.m, right) * a**right * (1 - a) ** (self.m - right) * likely / 2
            found += [
                (right, output, 1, chance),
                (self.m - right, output and 1 - output, 0, chance),
            ]
        return found

    def slopes(self, d: Any) -> tuple[Any, Any]:
        """Intervals for the loss's derivatives in d and in the classifier's weight, at 1."""
        by_d = by_classifier = iv.mpf(0)
        for count, output, label, chance in self.cases():
            score = 2 * (d * count + _interval(output)) - 1
            pull = 2 * _interval(chance) * (1 / (1 + iv.exp(-score)) - label)
            by_d, by_classifier = by_d + pull * count, by_classifier + pull * _interval(output)
        return by_d, by_classifier

    def is_optimal_between(self, low: Fraction, high: Fraction) -> bool:
        """Whether the optimum has d in [low, high], with any classifier's weight held at 1."""
        below, above = _interval(low), _interval(high)
        pressed = self.classifier is None or self.slopes(iv.mpf([below.a, above.b]))[1].b < 0
        return bool(self.slopes(below)[0].b < 0 < self.slopes(above)[0].a and pressed)

    def right(self, d: Fraction) -> Fraction:
        """The exact accuracy. Decisions rise with d, so equal decisions at two d hold between."""
        pairs = zip(self.decisions(d), self.cases(), strict=True)
        return sum((case[3] for says, case in pairs if says == case[2]), Fraction(0))

    def decisions(self, d: Fraction) -> list[bool]:
        return [2 * (d * count + output) > 1 for count, output, _, _ in self.cases()]

    def in_package(self, coding: str) -> Problem:
        """Every pattern of votes, weighted by its chance."""
        own = [] if self.classifier is None else [float(self.classifier)]
        tables = symmetric([float(self.accuracy)] * self.m + own)
        votes, labels, chances = every_case(tables, np.full(2, 0.5))
        outputs = np.where(votes[:, -1], own[0], 1 - own[0]) if own else None
        return Problem(votes[:, : self.m], labels, outputs, coding, sample_weight=chances)


def _interval(number: Fraction) -> Any:
    return iv.mpf(number.numerator) / number.denominator


def accuracy_at(problem: Problem, x: Floats) -> float:
    return float(problem.sample_weight @ ((problem.scores(x) > 0) == problem.labels))
