"""Experts who err together: several prompts of one model, or a reviewer who follows a tool.

Two experts' correlation is Cohen's kappa given the class: how far their agreement exceeds what
their confusion matrices explain. Experts who are far more correlated than the crowd form a
block. A member's vote counts as 1 / (its summed correlation with the block's votes on the case).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...core.checks import Flags, Floats, Indices
from ..responses import Responses
from .confusion import Confusion

NO_BLOCK = -1
# A block's correlation exceeds the crowd's by this much, and 0 by this many standard errors.
_LEAST_EXCESS, _STANDARD_ERRORS = 0.1, 3.0
# No model is exact, so a correlation this near the crowd's contradicts nothing.
_SLIGHT = 0.03
# The overlap that passes for truth, and so cannot be seen, on cases with no gold.
_HIDDEN_OVERLAP = 0.12
_FEWEST_MEETINGS, _MOST_PAIRS_OF_VOTES, _MOST_EXPERTS = 20, 2 * 10**7, 500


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
        """Each expert's row of `correlations`, or -1."""
        is_member = self.blocks != NO_BLOCK
        return np.where(is_member, np.cumsum(is_member) - 1, -1)

    def discounts(self, responses: Responses) -> Floats:
        """What each vote is worth, given the others from its block on the same case."""
        worth = np.ones(responses.case.size)
        if self.correlations.size:
            seat = self._seats[responses.expert]
            votes = np.flatnonzero(seat >= 0)
            cells = responses.case[votes], seat[votes]
            present = np.zeros((responses.shape[0], len(self.correlations)))
            present[cells] = 1
            worth[votes] = 1 / (present @ self.correlations)[cells]
        return worth


@dataclass(frozen=True, eq=False)
class Agreement:
    """How often each two of the busiest experts met on a case, and how often they agreed."""

    n_experts: int
    experts: Indices
    load: Floats
    met: Floats
    agreed: Floats
    usage: Floats  # (experts, C): the share of their votes that gave each answer

    @classmethod
    def of(cls, responses: Responses) -> "Agreement":
        from scipy.sparse import csr_array

        if stride := int(np.square(responses.per_case, dtype=float).sum() // _MOST_PAIRS_OF_VOTES):
            responses = responses.take(np.arange(0, responses.shape[0], stride + 1))
        (n, m, n_classes), clear = responses.shape, responses.strength > 0
        load = np.bincount(responses.expert, minlength=m)
        experts = np.argsort(-load, kind="stable")[:_MOST_EXPERTS]
        experts = np.sort(experts[load[experts] >= _FEWEST_MEETINGS])
        column = np.full(m, -1)
        column[experts] = np.arange(experts.size)
        kept = np.flatnonzero(clear & (column[responses.expert] >= 0))
        case, own, answer = (
            responses.case[kept],
            column[responses.expert[kept]],
            responses.answer[kept],
        )

        def together(rows: Indices, height: int) -> Floats:
            marks = csr_array((np.ones(kept.size), (rows, own)), (height, experts.size))
            return (marks.T @ marks).toarray() * (1 - np.eye(experts.size))

        said = np.bincount(own * n_classes + answer, minlength=experts.size * n_classes)
        said = said.reshape(-1, n_classes)
        usage = said / np.maximum(said.sum(axis=1, keepdims=True), 1)
        met, agreed = together(case, n), together(case * n_classes + answer, n * n_classes)
        return cls(m, experts, load[experts], met, agreed, usage)

    def similarity(self) -> Floats:
        """(experts + 1,): about how many near-copies of each, and they, vote on their cases."""
        chance = self.met * (self.usage @ self.usage.T)
        kappa = (self.agreed - chance) / np.maximum(self.met - chance, 1)
        summed = np.ones(self.n_experts)
        summed[self.experts] += np.sum(self.met * kappa.clip(0) ** 4, axis=1) / self.load
        return summed

    def dependence(self, confusion: Confusion, gold_share: float) -> tuple[Dependence, float]:
        """Also the misfit: the share of other pairs' meetings that this does not explain."""
        apart, differed = self.met * (1 - self._expected(confusion)), self.met - self.agreed
        excess, blocks = apart - differed, np.full(self.n_experts, NO_BLOCK)
        own = blocks[self.experts] = _linked(differed, apart, self.met >= _FEWEST_MEETINGS)
        mates, member = (own[:, None] == own) & (own != NO_BLOCK), np.flatnonzero(own != NO_BLOCK)
        correlations = np.clip(mates * excess / (apart + 1e-9), 0, 1)[np.ix_(member, member)]
        np.fill_diagonal(correlations, 1)
        seen = max(excess[~mates].sum() / (apart[~mates].sum() + 1), 0)
        overlap = float(min(seen + _HIDDEN_OVERLAP * (1 - gold_share), 1))
        variance = apart * (1 - apart / np.maximum(self.met, 1)) + 1
        allowed = np.maximum(_STANDARD_ERRORS * np.sqrt(variance), _SLIGHT * apart)
        others, strays = self.met * ~mates, np.abs(excess - gold_share * seen * apart) > allowed
        return Dependence(blocks, correlations, overlap), others[strays].sum() / (others.sum() + 1)

    def _expected(self, confusion: Confusion) -> Floats:
        """How often each two experts would agree if independent, on the classes that they see."""
        tables, seen = confusion.tables(self.experts), confusion.seen[self.experts] + 1e-9
        mix = np.sqrt(seen / seen.sum(axis=1, keepdims=True))
        tables *= mix[:, :, None]
        flat = tables.reshape(len(tables), confusion.n_classes**2)
        return flat @ flat.T / (mix @ mix.T)


def _linked(differed: Floats, apart: Floats, measured: Flags) -> Indices:
    """Blocks by average linkage, from each pair's disagreements and those that were expected."""
    # Disagreements are counts, and among so many pairs this many more would be no surprise.
    doubt = max(_STANDARD_ERRORS, np.sqrt(2 * np.log1p(measured.sum())))
    at_most = differed + doubt * np.sqrt(differed + 1)
    links = (measured & (at_most < (1 - _SLIGHT) * apart)) * (1 - differed / (apart + 1e-9))
    # What even the most independent expert shares with the rest is the crowd's own correlation.
    shared = 1 - (differed.sum(axis=1) + 1) / (apart.sum(axis=1) + 1)
    least = np.clip(shared.min(initial=1), 0, 0.5) + _LEAST_EXCESS
    if links.max(initial=0) <= least:
        return np.full(len(links), NO_BLOCK)
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    tree = linkage(squareform(1 - links, checks=False), "average")
    cluster = fcluster(tree, 1 - least, "distance")
    is_block = np.bincount(cluster) > 1
    return np.where(is_block[cluster], np.cumsum(is_block)[cluster] - 1, NO_BLOCK)
