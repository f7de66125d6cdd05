"""What a vote adds to the scores. No other module knows how a vote is coded."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from . import checks
from .checks import Floats, Indices


class Convention(NamedTuple):
    no: float  # u for a vote of 0
    scale: float
    intercept: float | None  # None: learnt


CODINGS = {"signed": Convention(-1.0, 4.0, None), "paper": Convention(0.0, 2.0, -1.0)}


def leanings(votes: Floats) -> tuple[Indices, Floats]:
    """A two-class vote v as |2v - 1| of the answer that it leans to."""
    return (votes > 0.5).astype(np.intp), np.abs(2 * votes - 1)


@dataclass(frozen=True, eq=False)
class Coding:
    """Each member's u: a vector over the classes, or with two classes one number, the log-odds."""

    name: str
    n_classes: int
    evidence: Floats | None  # (experts, answers, classes), read-only; None is the identity

    @classmethod
    def of(cls, name: str, n_experts: int, n_classes: int, evidence: Any = None) -> "Coding":
        """Check and copy."""
        checks.check_choice(name, "coding", CODINGS)
        if name == "paper" and (n_classes > 2 or evidence is not None):
            raise ValueError('the coding "paper" has two classes and no evidence table')
        if evidence is not None:
            shape = (n_experts, n_classes, n_classes)
            checks.check_limit(
                np.prod(shape, dtype=float), checks.MAX_EVIDENCE, "cells of evidence"
            )
            table = checks.as_table(evidence, "evidence", shape, "experts, answers, classes", 0, 1)
            evidence = checks.read_only(table.astype(float, order="C"))
        return cls(name, n_classes, evidence)

    @property
    def span(self) -> float:
        """The range of what any member adds to one class's lead on another."""
        return 1 - CODINGS[self.name].no

    def of_vectors(self, vectors: Floats) -> Floats:
        """u for vectors over the classes, which lie along the last axis."""
        if self.n_classes > 2:
            return vectors
        return vectors[..., 1] + CODINGS[self.name].no * vectors[..., 0]

    def of_classifier(self, probabilities: Floats) -> Floats:
        """u for a classifier's (n,) probabilities of label 1, or its (n, C) past two classes."""
        no = CODINGS[self.name].no
        return probabilities if self.n_classes > 2 else no + (1 - no) * probabilities

    def of_votes(self, expert: Indices, vote: Floats) -> Floats:
        """u for each of these experts' votes, with zeros for NaN. The two arrays broadcast."""
        cast = vote == vote
        vote = np.where(cast, vote, 0)
        if self.n_classes > 2:
            answer = vote.astype(np.intp)
            if self.evidence is None:
                return 1.0 * (np.where(cast, answer, -1)[..., None] == np.arange(self.n_classes))
            return self.evidence[expert, answer] * cast[..., None]
        if self.evidence is None:
            return self.of_classifier(vote) * cast
        answer, strength = leanings(vote)
        return self.of_vectors(self.evidence[expert, answer]) * strength * cast

    def rightness(self, expert: Indices, vote: Floats, label: Indices) -> Floats:
        """How far, from 0 to 1, each vote points to its label."""
        if self.n_classes > 2:
            answer = vote.astype(np.intp)
            meant = (
                answer if self.evidence is None else self.evidence.argmax(axis=2)[expert, answer]
            )
            return 1.0 * (meant == label)
        if self.evidence is not None:
            answer, strength = leanings(vote)
            vote = (1 + np.sign(self.units(len(self.evidence)))[expert, answer] * strength) / 2
        return np.where(label, vote, 1 - vote)

    def units(self, n_experts: int) -> Floats:
        """With two classes, each expert's u for a hard 0 and for a hard 1: (experts, 2)."""
        if self.evidence is not None:
            return self.of_vectors(self.evidence)
        units = np.ones((n_experts, 2))
        units[:, 0] = CODINGS[self.name].no
        return units

    def swings(self, n_experts: int) -> tuple[Floats, Floats]:
        """The most that each expert's vote can lower, and raise, the lead of one class on another.

        With two classes, the lead is that of 1 on 0.
        """
        if self.n_classes == 2:
            units = self.units(n_experts)
            return -units.min(axis=1, initial=0), units.max(axis=1, initial=0)
        most = (
            np.ones(n_experts)
            if self.evidence is None
            else np.ptp(self.evidence, axis=2).max(axis=1)
        )
        return most, most
