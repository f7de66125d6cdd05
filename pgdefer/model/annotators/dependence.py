"""Experts who err together: several prompts of one model, or a reviewer who follows a tool.

They form a block. A member's vote counts as 1 / (its summed correlation with the block's votes on
the case), so k exact copies count as one.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...core.checks import Floats, Indices
from ..responses import Responses

NO_BLOCK = -1


def discount(n_votes: Any, correlation: Any) -> Any:
    """What each of this many correlated votes is worth, beside a lone one."""
    return 1 / (1 + correlation * np.maximum(n_votes - 1, 0))


@dataclass(frozen=True, eq=False)
class Dependence:
    """Who errs with whom.

    Attributes
    ----------
    blocks : (experts + 1,) each expert's block, or `NO_BLOCK`
    correlations : (members, members), for those in any block; 0 between blocks
    overlap : the correlation of any other two experts, who find the same cases hard
    """

    blocks: Indices
    correlations: Floats
    overlap: float

    @cached_property
    def members(self) -> list[Indices]:
        """Of each block."""
        return [np.flatnonzero(self.blocks == block) for block in range(self.blocks.max() + 1)]

    @cached_property
    def within(self) -> Floats:
        """(blocks,): the mean correlation of two members."""
        block = self.blocks[self.blocks != NO_BLOCK]
        sizes = np.bincount(block)
        summed = np.bincount(block, self.correlations.sum(axis=1))
        return (summed - sizes) / np.maximum(sizes * (sizes - 1), 1)

    @cached_property
    def _seats(self) -> Indices:
        """Each expert's row of `correlations`. Those in no block share one more."""
        is_member = self.blocks != NO_BLOCK
        return np.where(is_member, np.cumsum(is_member) - 1, len(self.correlations))

    @cached_property
    def _summing(self) -> Floats:
        summing = np.pad(self.correlations, (0, 1))
        summing[-1, -1] = 1
        return summing

    def discounts(self, responses: Responses) -> Floats:
        """What each vote is worth, given the others from its block on the same case."""
        if not self.correlations.size:
            return np.ones(responses.case.size)
        cells = responses.case * len(self._summing) + self._seats[responses.expert]
        present = np.zeros((responses.shape[0], len(self._summing)))
        present.ravel()[cells] = 1
        return 1 / (present @ self._summing).take(cells)
