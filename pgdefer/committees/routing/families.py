"""A family's first member counts in full, so where members are scarce they share that place."""

from collections.abc import Iterator

import numpy as np

from ...core.checks import Floats, Indices
from ...kernels.exchanges import Offers
from ..flow.allocation import cases_of
from ..flow.shortlists import choose
from ..pairs import Committee
from .candidates import Candidates


def deputies(candidates: Candidates, capacity: Floats) -> Committee:
    """Who comes first in each family on each case, for the most worth within capacity."""
    n_experts, has_kin, cases = capacity.size, candidates.has_kin, list[Indices]()
    family = candidates.beliefs.dependence.family

    def blocks() -> Iterator[Offers]:
        """Each (case, family) becomes a case that can take one question."""
        cases.clear()
        for block in candidates.blocks():
            offers = candidates.offers(block, candidates.valued(block))
            members = np.flatnonzero(has_kin[offers.expert])
            seat = cases_of(offers, members) * n_experts + family[offers.expert[members]]
            order = np.argsort(seat, kind="stable")
            seats, starts = np.unique(seat[order], return_index=True)
            cases.append(block.rows.start + seats // n_experts)
            expert, worth = offers.expert[members[order]], offers.worth[members[order]]
            ones = np.ones(worth.size), np.ones(seats.size, np.intp)
            yield Offers(np.append(starts, worth.size), expert, worth, *ones, fill=False)

    choice = choose(blocks, candidates.n_pairs, candidates.toll, np.append(capacity, np.inf))
    return Committee(np.concatenate(cases)[choice.case], choice.expert, candidates.beliefs.shape)
