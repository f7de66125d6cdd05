"""What a case has in hand, as a membership of regions: how many votes, and how good the best is.

Experts find the same cases hard. So six votes are worth less than six times one, and a weak
expert who adds nothing beside a strong one is well worth hearing when the strong are away. Each
of a few counts (the knots), in each tier of the best voter, has its own weights.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...core.checks import Floats, Indices
from ...core.votes import Votes

# Where the strength of a typical voter is put, and about the headcount of one who is alone.
_TYPICAL, _FIRST_KNOT = 1.5, 0.75
_MOST_VOTES = 256
_N_TIERS = 3


def as_votes_of_equals(heads: Floats) -> Floats:
    """About how many typical voters have this headcount."""
    return heads + np.minimum(heads / 3, 1 / _TYPICAL**2)


def standing(strengths: Floats, n_votes: Floats) -> Floats:
    """For each expert, the share of all votes that weaker experts cast, plus half of their own."""
    _, rank = np.unique(strengths, return_inverse=True)
    shares = np.bincount(rank, n_votes + 1e-9) / (n_votes + 1e-9).sum()
    return (np.cumsum(shares) - shares / 2)[rank]


class Hand(NamedTuple):
    """Each case's headcount, and the tier of its best voter."""

    heads: Floats
    tier: Indices

    def take(self, rows: Indices) -> "Hand":
        return Hand(self.heads[rows], self.tier[rows])


@dataclass(frozen=True, eq=False)
class Headcount:
    """Voters of strengths s count as (sum s)^2 / (1 + sum s^2).

    So equals count as nearly their number, a star among guessers as one, and guessers as none.
    """

    knots: Floats
    n_tiers: int
    strengths: Floats
    tiers: Indices

    @classmethod
    def around(cls, informativeness: Floats, n_votes: Floats) -> "Headcount":
        """With knots that double and leave room for newcomers, and tiers of equal workload."""
        typical = max(np.average(informativeness, weights=n_votes + 1e-9), 1e-3)
        doublings = np.arange(np.log2(np.clip(4 * informativeness.size, 8, 2 * _MOST_VOTES)))
        return cls(
            knots=np.append(0, _FIRST_KNOT * 2**doublings),
            n_tiers=_N_TIERS,
            strengths=_TYPICAL * informativeness / typical,
            tiers=(_N_TIERS * standing(informativeness, n_votes)).astype(int).clip(0, _N_TIERS - 1),
        )

    def of(self, votes: Votes) -> Hand:
        return self.of_voters(votes.triples()[1], votes.per_case)

    def of_voters(self, expert: Indices, per_case: Indices) -> Hand:
        """From each case's voters in turn."""
        starts, shape = np.append(0, np.cumsum(per_case)), (per_case.size, self.tiers.size)
        voters = sparse.csr_array((np.ones(expert.size), expert, starts), shape)
        reaches = self.tiers[:, None] >= np.arange(1, self.n_tiers)
        sums = voters @ np.column_stack([self.strengths, self.strengths**2, reaches])
        tier = np.einsum("it->i", sums[:, 2:] > 0, dtype=np.intp)
        return Hand(sums[:, 0] ** 2 / (1 + sums[:, 1]), tier)

    def alone(self) -> Hand:
        """A case for each expert, with their vote and no other."""
        return Hand(self.strengths**2 / (1 + self.strengths**2), self.tiers)

    def membership(self, hand: Hand, gate: Any = None) -> sparse.csr_array:
        """(n, knots x tiers x gate regions), the last running fastest."""
        n = hand.heads.size
        place = np.interp(np.log1p(hand.heads), np.log1p(self.knots), np.arange(self.knots.size))
        below = np.minimum(place.astype(np.intp), self.knots.size - 2)
        gate = sparse.csr_array(np.ones((n, 1)) if gate is None else gate)
        case, k = np.repeat(np.arange(n), np.diff(gate.indptr)), gate.shape[1]

        def toward(knot: Indices, share: Floats) -> sparse.csr_array:
            regions = gate.indices + k * (knot * self.n_tiers + hand.tier)[case]
            shape = n, self.knots.size * self.n_tiers * k
            return sparse.csr_array((gate.data * share[case], regions, gate.indptr), shape)

        return toward(below, 1 - (place - below)) + toward(below + 1, place - below)
