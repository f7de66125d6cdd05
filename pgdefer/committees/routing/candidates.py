"""The questions that may be asked, valued a block of cases at a time to bound the memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...core.checks import Flags, Floats, Indices
from ...kernels.exchanges import Offers
from ...kernels.questions import running_products
from ..pairs import Committee
from .values import Beliefs

_BLOCK_PAIRS = 2**18


@dataclass(frozen=True, eq=False)
class Candidates:
    """Every available pair of a case and one of ``experts``, less those already asked.

    A family that was asked about a case is not asked again. Once ``deputies`` are named, no other
    member of a family is a candidate.
    """

    beliefs: Beliefs
    available: Committee | Flags
    experts: Indices
    asked: Committee
    budget: int
    overlap: float
    divisor: Floats  # per expert: a question's worth is its value over this
    toll: Floats  # per expert: the worth that a question must exceed
    family: Indices  # per expert, in [0, experts)
    deputies: Committee | None = None

    @property
    def has_kin(self) -> Flags:
        return np.bincount(self.family)[self.family] > 1

    @property
    def n_pairs(self) -> int:
        """At least as many as the blocks hold."""
        if isinstance(self.available, Committee):
            return self.available.case.size
        return min(int(np.count_nonzero(self.available)), len(self.available) * self.experts.size)

    def blocks(self) -> Iterator[tuple[int, Committee, Indices]]:
        """Each block's first case, its pairs numbered from that case, and its counts of asked."""
        n, n_experts = self.beliefs.shape
        given = self.available
        starts = given.starts if isinstance(given, Committee) else np.arange(n + 1) * n_experts
        everyone, alone, first = np.arange(n_experts), ~self.has_kin, 0
        wanted = np.isin(everyone, self.experts)
        while first < n:
            end = max(int(np.searchsorted(starts, starts[first] + _BLOCK_PAIRS)) - 1, first + 1)
            if isinstance(given, Committee):
                span = slice(starts[first], starts[end])
                case, expert = given.case[span] - first, given.expert[span]
            else:
                case, expert = np.nonzero(given[first:end] & wanted)
            before = np.diff(np.searchsorted(self.asked.case, np.arange(first, end + 1)))
            keep = wanted[expert] & (before < self.budget)[case]
            if before.any():
                keep &= ~_among(self.asked, first + case, expert, self.family)
            if self.deputies is not None:
                keep &= alone[expert] | _among(self.deputies, first + case, expert, everyone)
            yield first, Committee(case[keep], expert[keep], (end - first, n_experts)), before
            first = end

    def offers(self, first: int, pairs: Committee, before: Indices) -> Offers:
        """A block's questions that are worth their toll, with the discounts of later ones."""
        room = np.maximum(self.budget - before, 0)
        least = (self.toll * self.divisor).min()
        value, at_stake = self.beliefs.values(first, pairs, np.minimum(room, pairs.sizes), least)
        worth = value / self.divisor[pairs.expert]
        useful = worth > self.toll[pairs.expert]
        pairs, value, worth = pairs.subset(useful), value[useful], worth[useful]
        order, starts = pairs.best_first(worth), pairs.starts

        # The first answer leaves a share s of the stake. Later ones matter where earlier ones
        # misled or disagreed, and that chance falls by only sqrt(s) each: Chernoff's rate.
        rank = np.arange(order.size) - starts[pairs.case]
        shares = np.maximum(1 - value[order] / at_stake[pairs.case], 0)
        left = running_products(starts, np.where(rank > 0, np.sqrt(shares), shares))
        earlier = before[pairs.case] + rank
        expert, most = pairs.expert[order].astype(np.int32), np.minimum(room, pairs.sizes)
        return Offers(starts, expert, worth[order], left * self._novelty(earlier), most, False)

    def _novelty(self, earlier: Indices) -> Floats:
        """What one more vote adds to k / (1 + (k - 1) overlap), when k is ``earlier``."""
        k = np.arange(1, self.beliefs.shape[1] + 1)
        return np.diff(k / (1 + (k - 1) * self.overlap), prepend=0).take(earlier, mode="clip")


def _among(listed: Committee, case: Indices, expert: Indices, label: Indices) -> Flags:
    """For pairs sorted by case, whether one with the same case and expert's label is listed."""
    span = slice(*np.searchsorted(listed.case, [case[0], case[-1] + 1] if case.size else [0, 0]))
    cells = listed.case[span] * label.size + label[listed.expert[span]]
    return np.isin(case * label.size + label[expert], cells)
