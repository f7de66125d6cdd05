"""What a case has in hand, as a membership of regions: how many votes, and how good the best is.

Experts find the same cases hard. So six votes are worth less than six times one, and a weak
expert who adds nothing beside a strong one is well worth hearing when the strong are away. Each
of a few effective numbers of votes (the knots), in each tier of the best voter, is a region.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..core.checks import Floats, Indices
from .responses import Responses

# The strength of a typical voter, and about the effective number of one who is alone.
_TYPICAL, _FIRST_KNOT = 1.5, 0.75
_MOST_VOTES = 256
_N_TIERS = 3


def typical_votes(effective: Floats) -> Floats:
    """About how many typical voters have this effective number."""
    return effective + np.minimum(effective / 3, 1 / _TYPICAL**2)


def standing(strengths: Floats, n_votes: Floats) -> Floats:
    """For each expert, the share of all votes that weaker experts cast, plus half of their own."""
    _, rank = np.unique(strengths, return_inverse=True)
    shares = np.bincount(rank, n_votes + 1e-9) / (n_votes + 1e-9).sum()
    return (np.cumsum(shares) - shares / 2)[rank]


class Position(NamedTuple):
    """Each case lies between two regions, and belongs to the upper by ``share``."""

    lower: Indices
    upper: Indices
    share: Floats

    def blend(self, table: Floats) -> Floats:
        """For a table (regions, width), each case's row."""
        low = table[self.lower]
        return low + self.share[:, None] * (table[self.upper] - low)


@dataclass(frozen=True, eq=False)
class Regions:
    """Votes of strengths s and discounts d number, in effect, (sum d s)^2 / (1 + sum d s^2).

    So equals count as nearly their number, a star among guessers as one, and guessers as none.
    Regions run by knot, and within that by tier.
    """

    knots: Floats
    n_tiers: int
    strengths: Floats
    tiers: Indices

    @classmethod
    def around(cls, informativeness: Floats, n_votes: Floats) -> "Regions":
        """With knots that double and leave room for newcomers, and tiers of equal workload."""
        typical = max(np.average(informativeness, weights=n_votes + 1e-9), 1e-3)
        doublings = np.arange(np.log2(np.clip(4 * informativeness.size, 8, 2 * _MOST_VOTES)))
        return cls(
            knots=np.append(0, _FIRST_KNOT * 2**doublings),
            n_tiers=_N_TIERS,
            strengths=_TYPICAL * informativeness / typical,
            tiers=(_N_TIERS * standing(informativeness, n_votes)).astype(int).clip(0, _N_TIERS - 1),
        )

    @property
    def size(self) -> int:
        return self.knots.size * self.n_tiers

    def of(self, responses: Responses, discounts: Floats) -> Position:
        (n, _, _), case = responses.shape, responses.case
        strength, tier = self.strengths[responses.expert], np.zeros(n, np.intp)
        np.maximum.at(tier, case, self.tiers[responses.expert])
        heard = discounts * strength
        effective = np.bincount(case, heard, n) ** 2 / (1 + np.bincount(case, heard * strength, n))
        return self._position(effective, tier)

    def alone(self) -> Position:
        """A case for each expert, with their vote and no other."""
        return self._position(self.strengths**2 / (1 + self.strengths**2), self.tiers)

    @cached_property
    def _scale(self) -> tuple[Floats, Floats]:
        return np.log1p(self.knots), np.arange(float(self.knots.size))

    def _position(self, effective: Floats, tier: Indices) -> Position:
        place = np.interp(np.log1p(effective), *self._scale)
        below = np.minimum(place.astype(np.intp), self.knots.size - 2)
        lower = below * self.n_tiers + tier
        return Position(lower, lower + self.n_tiers, place - below)


def membership(position: Position, n_regions: int, gate: Any = None) -> Any:
    """A scipy matrix (n, regions x gate regions), the last running fastest."""
    from scipy.sparse import csr_array

    n = position.share.size
    gate = csr_array(np.ones((n, 1)) if gate is None else gate)
    case, k = np.repeat(np.arange(n), np.diff(gate.indptr)), gate.shape[1]

    def toward(region: Indices, share: Floats) -> Any:
        entries = gate.data * share[case], gate.indices + k * region[case], gate.indptr
        return csr_array(entries, (n, n_regions * k))

    return toward(position.lower, 1 - position.share) + toward(position.upper, position.share)
