"""Each expert's confusion matrix: the chance of each answer v in each class c.

    T[j, c, v] = (N[j, c, v] + k E[j, c, v]) / (n[j, c] + k)

N counts the expert's answers and n sums them over v. E is the crowd's matrix, tilted by the
expert's own skill and lean, so that few votes are enough:

    E[j, c, v]  is proportional to  crowd[c, v] * skill[j]^(c = v) * lean[j, v]

Where the counts cannot be trusted, a share of T is the one-coin matrix of the expert's accuracy.
Only the (expert, answer) pairs that occur have counts, so memory follows the votes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...core.checks import Flags, Floats, Indices
from ..responses import Responses, sum_rows

# What each prior is worth, in votes.
_CROWD_VOTES, _SKILL_VOTES, _LEAN_VOTES, _REGION_VOTES = 10, 10, 20, 10
# No expert speaks for the crowd with more votes than this.
_LOUDEST = 200
# One answer, and no other, to this many cases of other classes is a habit and not a judgement.
_HABIT = 10
MAX_CELLS, _CELLS_AT_ONCE = 3 * 10**7, 2**20


def usual_accuracy(n_classes: int) -> float:
    """What is expected of a crowd before anything checks it."""
    return 0.7 + 0.3 / n_classes


def majority_logits(responses: Responses, worth: Any = 1.0) -> Floats:
    """(n, C): the log-likelihoods if every expert had the usual accuracy."""
    n_classes = responses.shape[2]
    accuracy = usual_accuracy(n_classes)
    return responses.tallies(worth) * np.log(accuracy * (n_classes - 1) / (1 - accuracy))


def most_evidence(n_classes: int) -> float:
    """The most log-odds that one answer can be worth: enough for a near-certain member."""
    return 8 + 2 * float(np.log(n_classes - 1))


@dataclass(frozen=True, eq=False)
class Confusion:
    """The last expert is a newcomer, who has cast no vote.

    Attributes
    ----------
    pairs, counts : ``expert * C + answer`` in rising order, and (pairs, C) counts by class
    crowd, skill, lean : (C, C), (experts,) and (experts, C)
    prior_votes : k
    constant : (experts,) who gives one answer whatever the case, which then says nothing
    accuracy, one_coin : (experts,) the share of right answers, and the share of T that is theirs
    """

    pairs: Indices
    counts: Floats
    crowd: Floats
    skill: Floats
    lean: Floats
    prior_votes: float
    constant: Flags
    accuracy: Floats
    one_coin: float = 0.0

    @classmethod
    def fit(cls, pairs: Indices, counts: Floats, n_experts: int, prior_votes: float) -> "Confusion":
        n_classes = counts.shape[1]
        expert, answer = np.divmod(pairs, n_classes)
        seen, said = sum_rows(expert, counts, n_experts), np.zeros((n_experts, n_classes))
        said.ravel()[pairs] = counts @ np.ones(n_classes)
        votes = said @ np.ones(n_classes)
        hits = np.bincount(expert, counts[np.arange(pairs.size), answer], n_experts)

        voice = _LOUDEST / (_LOUDEST + votes)
        crowd = sum_rows(answer, voice[expert, None] * counts, n_classes).T
        mix = (crowd.sum(axis=1) + 1) / (crowd.sum() + n_classes)
        accuracy = (np.trace(crowd) + 2 * usual_accuracy(n_classes)) / (crowd.sum() + 2)
        one_coin = np.where(np.eye(n_classes), accuracy, (1 - accuracy) / (n_classes - 1))
        crowd = crowd + _CROWD_VOTES * one_coin
        crowd /= crowd.sum(axis=1, keepdims=True)

        # One round of proportional fitting: to the expert's right answers, then their use of each.
        right = np.diag(crowd)
        got, due = (each + _SKILL_VOTES * mix @ right for each in (hits, seen @ right))
        skill = got / (votes + _SKILL_VOTES - got) * (votes + _SKILL_VOTES - due) / due
        own_accuracy = got / (votes + _SKILL_VOTES)
        extra = np.outer(skill - 1, right)
        asked = (seen + _LEAN_VOTES * mix) / (1 + extra)
        lean = (said + _LEAN_VOTES * mix @ crowd) / (asked @ crowd + asked * extra)
        one_answer = np.bincount(expert, said.ravel()[pairs] > 1e-6, n_experts) == 1
        constant = one_answer & (votes - hits >= _HABIT)
        return cls(pairs, counts, crowd, skill, lean, prior_votes, constant, own_accuracy)

    @property
    def n_classes(self) -> int:
        return len(self.crowd)

    @cached_property
    def seen(self) -> Floats:
        """(experts, C): n."""
        return sum_rows(self.pairs // self.n_classes, self.counts, self.skill.size)

    @cached_property
    def _sums(self) -> Floats:
        """(experts, C): what makes the rows of E sum to 1."""
        return self.lean @ self.crowd.T + np.outer(self.skill - 1, np.diag(self.crowd)) * self.lean

    def chances(self, pairs: Indices) -> Floats:
        """(pairs, C): T for each (expert, answer), in each class."""
        expert, answer = np.divmod(pairs, self.n_classes)
        rows = self.crowd.T[answer] * (self.prior_votes * self.lean.ravel()[pairs, None])
        rows[np.arange(pairs.size), answer] *= self.skill[expert]
        rows /= self._sums[expert]
        if pairs is self.pairs:
            rows += self.counts
        elif self.pairs.size:
            place = np.searchsorted(self.pairs[:-1], pairs)
            rows += self.counts[place] * (self.pairs[place] == pairs)[:, None]
        rows /= self.seen[expert] + self.prior_votes
        if self.one_coin:
            right = self.accuracy[expert]
            wrong = (1 - right) / (self.n_classes - 1)
            rows += self.one_coin * (wrong[:, None] - rows)
            rows[np.arange(pairs.size), answer] += self.one_coin * (right - wrong)
        constant = self.constant[expert]
        rows[constant] = rows[constant].mean(axis=1, keepdims=True)
        return rows

    def evidence(self, pairs: Indices) -> Floats:
        """(pairs, C): each answer's log-likelihood less its least, at most `most_evidence`."""
        return log_evidence(self.chances(pairs))

    def tables(self, experts: Indices | None = None) -> Floats:
        """(experts, C, C): T, by default for everyone."""
        tables = np.empty((self.skill.size if experts is None else experts.size, *self.crowd.shape))
        for part, own in self.by_parts(self.chances, experts):
            tables[part] = own.swapaxes(1, 2)
        return tables

    def reach(self) -> Floats:
        """(experts,): the most evidence that any answer of theirs gives."""
        reach = np.concatenate([logs.max(axis=(1, 2)) for _, logs in self.by_parts(self.evidence)])
        return reach * (reach > 1e-9)

    def unit_evidence(self, reach: Floats) -> "Floats | UnitEvidence":
        """(experts, answers, classes), written out if that is small, since it is then quicker."""
        evidence = UnitEvidence(self, np.where(reach, reach, np.inf))
        return evidence[:] if reach.size * self.crowd.size <= _CELLS_AT_ONCE else evidence

    def informativeness(self, shares: Floats) -> Floats:
        """(experts,): the root of the mutual information between their answer and the class."""
        information = np.concatenate(
            [
                np.einsum("c,jvc,jvc->j", shares, own, np.log(own / (own @ shares)[:, :, None]))
                for _, own in self.by_parts(self.chances)
            ]
        )
        return np.sqrt(information * (information > 1e-12) + 0.0)

    def by_parts(
        self, rows: Callable[[Indices], Floats], experts: Indices | None = None
    ) -> Iterator[tuple[slice, Floats]]:
        """(experts, answers, classes) for a few experts at a time, since the whole can be large."""
        experts = np.arange(self.skill.size) if experts is None else experts
        step, answers = max(_CELLS_AT_ONCE // self.crowd.size, 1), np.arange(self.n_classes)
        for part in (slice(start, start + step) for start in range(0, experts.size, step)):
            pairs = experts[part, None] * self.n_classes + answers
            yield part, rows(pairs.ravel()).reshape(-1, *self.crowd.shape)

    def in_region(self, counts: Floats) -> Floats:
        """(experts, C, C): T from a region's own counts of `pairs`, shrunk toward the whole."""
        tables = _REGION_VOTES * self.tables()
        expert, answer = np.divmod(self.pairs, self.n_classes)
        tables[expert, :, answer] += counts
        return tables / tables.sum(axis=2, keepdims=True)


@dataclass(frozen=True, eq=False)
class UnitEvidence:
    """The evidence in units of each expert's ``reach``, worked out only where it is indexed."""

    confusion: Confusion
    reach: Floats

    def __getitem__(self, index: tuple[Indices, Indices] | Indices | slice) -> Floats:
        """By (experts, answers), or by experts."""
        confusion, n_classes = self.confusion, self.confusion.n_classes
        if isinstance(index, tuple):
            pairs, pair = np.unique(index[0] * n_classes + index[1], return_inverse=True)
            return (confusion.evidence(pairs) / self.reach[pairs // n_classes, None])[pair]
        experts = np.arange(self.reach.size)[index]
        table = np.empty((experts.size, n_classes, n_classes))
        for part, logs in confusion.by_parts(confusion.evidence, experts):
            table[part] = logs / self.reach[experts[part], None, None]
        return table


def log_evidence(chances: Floats) -> Floats:
    """For chances with the classes on their last axis."""
    logs = np.log(chances.T, order="C")  # classes first, which NumPy reduces fastest
    np.maximum(logs, logs.max(axis=0, initial=-np.inf) - most_evidence(len(logs)), out=logs)
    return (logs - logs.min(axis=0)).T
