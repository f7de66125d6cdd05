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
    """m independent experts who are equally good, in the paper's coding.

    The cases fall evenly among ``chances``, each of which is the chance that the label is 1. A
    calibrated classifier says that chance, and has the weight ``trust``; None is no classifier. The
    loss is strictly convex and symmetric in the experts, so at its optimum they share one weight
    d, and a case counts only by its number K of votes for 1.
    """

    m: int
    accuracy: Fraction
    chances: tuple[Fraction, ...] = (Fraction(1, 2),)
    trust: int | None = None

    def cases(self) -> list[tuple[int, Fraction, int, Fraction]]:
        """(K, the classifier's output, the label, the chance) for every kind of case."""
        a, found = self.accuracy, []
        for right, output in product(range(self.m + 1), self.chances):
            share = comb(self.m, right) * a**right * (1 - a) ** (self.m - right) / len(self.chances)
            found += [
                (right, output, 1, share * output),
                (self.m - right, output, 0, share * (1 - output)),
            ]
        return found

    def slopes(self, d: Any) -> tuple[Any, Any]:
        """Intervals for the loss's derivatives in d and in the classifier's weight."""
        by_d = by_classifier = iv.mpf(0)
        for count, output, label, chance in self.cases():
            score = 2 * (d * count + _interval((self.trust or 0) * output)) - 1
            pull = 2 * _interval(chance) * (1 / (1 + iv.exp(-score)) - label)
            by_d, by_classifier = by_d + pull * count, by_classifier + pull * _interval(output)
        return by_d, by_classifier

    def is_settled(self, low: Fraction, high: Fraction) -> bool:
        """Whether the optimum has d in [low, high], all of which makes the same decisions.

        The classifier's weight must be pressed against the bound ``trust`` there.
        """
        below, above = _interval(low), _interval(high)
        slope = self.slopes(iv.mpf([below.a, above.b]))[1]
        pressed = self.trust is None or (slope.b < 0 if self.trust else slope.a > 0)
        brackets = self.slopes(below)[0].b < 0 < self.slopes(above)[0].a
        return bool(brackets and pressed) and self.decisions(low) == self.decisions(high)

    @property
    def classifier_accuracy(self) -> Fraction:
        return sum((max(p, 1 - p) for p in self.chances), Fraction(0)) / len(self.chances)

    @property
    def bayes_accuracy(self) -> Fraction:
        """The most that any rule can get from the votes and the classifier."""
        best: dict[tuple[int, Fraction], Fraction] = {}
        for count, output, _, chance in self.cases():
            best[count, output] = max(chance, best.get((count, output), chance))
        return sum(best.values(), Fraction(0))

    def right(self, d: Fraction) -> Fraction:
        """The exact accuracy. Decisions rise with d, so equal decisions at two d hold between."""
        pairs = zip(self.decisions(d), self.cases(), strict=True)
        return sum((case[3] for says, case in pairs if says == case[2]), Fraction(0))

    def decisions(self, d: Fraction) -> list[bool]:
        trust = self.trust or 0
        return [2 * (d * count + trust * output) > 1 for count, output, _, _ in self.cases()]

    def in_package(self, coding: str, regions: bool = False) -> Problem:
        """Every pattern of votes, weighted by its chance. Each output may have its own region."""
        tables, outputs = symmetric([float(self.accuracy)] * self.m), np.array(self.chances, float)
        parts = [every_case(tables, np.array([1 - p, p])) for p in outputs]
        votes, labels, chances = map(np.concatenate, zip(*parts, strict=True))
        part = np.repeat(np.arange(outputs.size), len(parts[0][0]))
        return Problem(
            votes,
            labels,
            None if self.trust is None else outputs[part],
            coding,
            membership=np.eye(outputs.size)[part] if regions else None,
            sample_weight=chances,
        )


def _interval(number: Fraction) -> Any:
    return iv.mpf(number.numerator) / number.denominator


def accuracy_at(problem: Problem, x: Floats) -> float:
    return float(problem.sample_weight @ ((problem.scores(x) > 0) == problem.labels))
