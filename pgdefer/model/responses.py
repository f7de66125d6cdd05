"""Votes as flat arrays, with the probabilities that came with some of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.checks import Flags, Floats, Indices, sums_by
from ..core.votes import Votes

# An expert gives probabilities if this share of their answers are such. Fewer are the means of
# repeated votes.
_USUALLY = 0.25


@dataclass(frozen=True, eq=False)
class Responses:
    """An entry per vote, by case.

    Attributes
    ----------
    shape : (cases, experts, classes)
    case, expert, answer : the answer is the likeliest class, if the vote is a probability
    strength : 1, or |2v - 1| for a two-class vote v that is not calibrated
    soft : the votes that are calibrated as probabilities
    probabilities : (soft votes, C)
    """

    shape: tuple[int, int, int]
    case: Indices
    expert: Indices
    answer: Indices
    strength: Floats
    soft: Indices
    probabilities: Floats

    @classmethod
    def of(
        cls,
        triples: tuple[Indices, Indices, Floats],
        shape: tuple[int, int, int],
        probabilities: dict[int, Floats],
        is_soft: Flags,
    ) -> "Responses":
        """``probabilities`` holds (cases, C) for some experts, and serves those of ``is_soft``."""
        case, expert, vote = triples
        soft = np.flatnonzero(is_soft[expert])
        if shape[2] == 2:
            strength = np.abs(2 * vote - 1)
            strength[soft] = strength[soft] > 0
            chances = np.stack([1 - vote[soft], vote[soft]], axis=1)
            return cls(shape, case, expert, (vote > 0.5).astype(np.intp), strength, soft, chances)
        chances = np.full((soft.size, shape[2]), np.nan)
        for j, given in probabilities.items():
            own = expert[soft] == j
            chances[own] = given[case[soft[own]]]
        answer, known = vote.astype(np.intp), ~np.isnan(chances[:, 0])
        return cls(shape, case, expert, answer, np.ones(case.size), soft[known], chances[known])

    @cached_property
    def per_case(self) -> Indices:
        return np.bincount(self.case, minlength=self.shape[0])

    @cached_property
    def starts(self) -> Indices:
        """Where each case's votes begin, and where the last end."""
        return np.searchsorted(self.case, np.arange(self.shape[0] + 1))

    @cached_property
    def pairs(self) -> tuple[Indices, Indices]:
        """The (expert, answer) pairs that occur, as ``expert * C + answer``, and each vote's."""
        cells = self.expert * self.shape[2] + self.answer
        occurs = np.bincount(cells, minlength=1) > 0
        return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[cells]

    def indicator(self, values: Floats) -> Any:
        """A scipy matrix (cases, pairs) that holds each vote's value."""
        from scipy.sparse import csr_array

        pairs, pair = self.pairs
        return csr_array((values, pair, self.starts), (self.shape[0], pairs.size))

    def total(self, rows: Floats) -> Floats:
        """Each case's sum of an array that has a row per vote."""
        sums, voted = np.zeros((self.shape[0], *rows.shape[1:])), self.per_case > 0
        sums[voted] = np.add.reduceat(rows, self.starts[:-1][voted])
        return sums

    def tallies(self, weights: Any = 1.0) -> Floats:
        """(cases, C): the votes for each class."""
        n, _, n_classes = self.shape
        cells = self.case * n_classes + self.answer
        return sums_by(cells, self.strength * weights, n * n_classes).reshape(n, n_classes)

    def subset(self, kept: Flags | Indices) -> "Responses":
        """Some votes, by a mask or by their places in rising order."""
        votes = np.flatnonzero(kept) if kept.dtype == bool else kept.astype(np.intp, copy=False)
        return self._picked(votes, self.case[votes], self.shape[0])

    def take(self, cases: Indices) -> "Responses":
        """The votes of these cases, which may repeat."""
        sizes = self.per_case[cases]
        case = np.repeat(np.arange(cases.size), sizes)
        shift = self.starts[cases] - (np.cumsum(sizes) - sizes)
        return self._picked(np.arange(case.size) + shift[case], case, cases.size)

    def _picked(self, votes: Indices, case: Indices, n_cases: int) -> "Responses":
        row = np.full(self.case.size if self.soft.size else 0, -1)
        row[self.soft] = np.arange(self.soft.size)
        row = row[votes] if self.soft.size else row
        return replace(
            self,
            shape=(n_cases, *self.shape[1:]),
            case=case,
            expert=self.expert[votes],
            answer=self.answer[votes],
            strength=self.strength[votes],
            soft=np.flatnonzero(row >= 0),
            probabilities=self.probabilities[row[row >= 0]],
        )

    def votes(self, experts: Indices) -> Votes:
        """A table of these experts, in their order."""
        column = np.full(self.shape[1], -1)
        column[experts] = np.arange(experts.size)
        kept = np.flatnonzero(column[self.expert] >= 0)
        vote = self.answer[kept].astype(float)
        if self.shape[2] == 2:
            vote = 0.5 + (vote - 0.5) * self.strength[kept]
        triples, shape = (self.case[kept], column[self.expert[kept]], vote), self.shape
        return Votes.from_triples(*triples, (shape[0], experts.size), n_classes=shape[2])


def gives_probabilities(votes: Votes, probabilities: dict[int, Floats]) -> Flags:
    """For each expert, and last for a newcomer, who is taken not to."""
    _, expert, vote = votes.triples()
    size = votes.shape[1] + 1
    soft = np.bincount(expert, 2 * vote % 1 != 0, size)
    for j, given in probabilities.items():
        soft[j] = np.count_nonzero(~np.isnan(given[:, 0]))
    return soft > _USUALLY * np.bincount(expert, minlength=size)


def sum_rows(index: Indices, rows: Floats, size: int) -> Floats:
    """(size, width): the sum of the rows that have each index."""
    width = rows.shape[1]
    cells = index[:, None] * width + np.arange(width)
    return sums_by(cells.ravel(), rows.ravel(), size * width).reshape(size, width)
