"""The questions that may be asked, valued a block of cases at a time to bound the memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.checks import Flags, Floats, Indices
from ...core.progress import tick
from ...kernels.exchanges import Offers
from ...kernels.questions import running_products
from ..flow.allocation import ranks_of
from ..pairs import Committee
from .dependence import novelty
from .values import LOOK_AHEAD, Beliefs

_BLOCK_PAIRS = 2**18


class Block(NamedTuple):
    """Some cases, their pairs numbered from the first, and how many more each may be asked."""

    rows: slice
    pairs: Committee
    room: Indices


class Valued(NamedTuple):
    """The pairs of a block's cases whose decisions could change, each as if asked alone."""

    pairs: Committee
    value: Floats
    dissent: Floats
    at_stake: Floats  # per case


@dataclass(frozen=True, eq=False)
class Candidates:
    """Every available pair of a case and an expert ``on_duty``, less those already asked.

    Of a family of exact copies, nobody is asked once one has been. ``deputies`` says who comes
    first in each family on each case; by default it is the member who gains most.
    """

    beliefs: Beliefs
    available: Committee | Flags
    on_duty: Flags
    asked: Committee
    budget: int
    divisor: Floats  # per expert: a question's worth is its value over this
    toll: Floats  # per expert: the worth that a question must exceed
    deputies: Committee | None = None

    @cached_property
    def has_kin(self) -> Flags:
        family = self.beliefs.dependence.family
        return np.bincount(family)[family] > 1

    @property
    def n_pairs(self) -> int:
        """At least as many as the blocks hold."""
        if isinstance(self.available, Committee):
            return self.available.case.size
        return min(int(np.count_nonzero(self.available)), len(self.available) * self.on_duty.sum())

    def blocks(self) -> Iterator[Block]:
        (n, n_experts), given, linked = self.beliefs.shape, self.available, self.beliefs.dependence
        starts = given.starts if isinstance(given, Committee) else np.arange(n + 1) * n_experts
        voice = np.where(linked.within < 1, np.arange(n_experts), n_experts + linked.family)
        first = 0
        while first < n:
            tick()
            end = int(np.searchsorted(starts, starts[first] + _BLOCK_PAIRS, "right")) - 1
            end = max(end, first + 1)
            if isinstance(given, Committee):
                span = slice(starts[first], starts[end])
                case, expert = given.case[span] - first, given.expert[span]
            else:
                case, expert = np.nonzero(given[first:end] & self.on_duty)
            room = self.budget - self.asked.sizes[first:end]
            keep = self.on_duty[expert] & (room > 0)[case]
            if self.asked.case.size:
                keep &= ~_among(self.asked, first + case, expert, voice)
            pairs = Committee.unchecked(case[keep], expert[keep], (end - first, n_experts))
            yield Block(slice(first, end), pairs, np.minimum(np.maximum(room, 0), pairs.sizes))
            first = end

    def valued(self, block: Block, with_dissent: bool = False) -> Valued:
        rows, pairs, room = block
        ahead, least = np.where(room > 1, LOOK_AHEAD, 0.0), (self.toll * self.divisor).min()
        at_stake = self.beliefs.at_stake(rows, ahead)
        is_open = self.beliefs.can_change(rows, pairs, room) & (at_stake > least)
        pairs = pairs.subset(is_open[pairs.case])
        listed = rows.start + pairs.case, pairs.expert, ahead[pairs.case]
        return Valued(pairs, *self.beliefs.values(*listed, with_dissent), at_stake)

    def after_kin(self, block: Block, valued: Valued) -> Floats:
        """The values, less what the members who come before in the same family would have said."""
        pairs, value, linked = valued.pairs, valued.value.copy(), self.beliefs.dependence
        members = np.flatnonzero(self.has_kin[pairs.expert] & (block.room > 1)[pairs.case])
        if members.size:
            case, expert = block.rows.start + pairs.case[members], pairs.expert[members]
            gain = value[members] / self.divisor[expert] - self.toll[expert]
            if self.deputies is not None:
                gain[_among(self.deputies, case, expert, np.arange(self.toll.size))] = np.inf
            seat = case * self.toll.size + linked.family[expert]
            order = np.lexsort((-gain, seat))
            value[members[order]] *= novelty(ranks_of(seat[order]), linked.within[expert[order]])
        return value

    def offers(self, block: Block, valued: Valued | None = None) -> Offers:
        """A block's questions that are worth their toll, with the discounts of later ones."""
        if valued is None:
            valued = self.valued(block)
            valued = valued._replace(value=self.after_kin(block, valued))
        pairs, value, _, at_stake = valued
        worth = value / self.divisor[pairs.expert]
        useful = worth > self.toll[pairs.expert]
        pairs, value, worth = pairs.subset(useful), value[useful], worth[useful]
        order, starts = pairs.best_first(worth), pairs.starts

        # The first answer leaves a share s of the stake. Later ones matter where earlier ones
        # misled or disagreed, and that chance falls by only sqrt(s) each: Chernoff's rate.
        rank = np.arange(order.size) - starts[pairs.case]
        shares = np.maximum(1 - value[order] / at_stake[pairs.case], 0)
        left = running_products(starts, np.where(rank > 0, np.sqrt(shares), shares))
        linked = self.beliefs.dependence
        awaited = self.asked.sizes[block.rows] - linked.heard.sizes[block.rows]
        if linked.overlap:
            left *= novelty(awaited[pairs.case] + rank, linked.overlap)
        expert, most = pairs.expert[order].astype(np.int32), np.minimum(block.room, pairs.sizes)
        return Offers(starts, expert, worth[order], left, most, False)


def _among(listed: Committee, case: Indices, expert: Indices, label: Indices) -> Flags:
    """For pairs sorted by case, whether one with the same case and expert's label is listed."""
    span = slice(*np.searchsorted(listed.case, [case[0], case[-1] + 1] if case.size else [0, 0]))
    cells = listed.case[span] * 2 * label.size + label[listed.expert[span]]
    cells, wanted = np.append(np.sort(cells), -1), case * 2 * label.size + label[expert]
    return cells[np.searchsorted(cells[:-1], wanted)] == wanted
