"""Experts who nearly copy each other are one voice, so a case hears only one of their family."""

from collections.abc import Iterator

import numpy as np

from ...core.checks import Floats, Indices
from ...kernels.exchanges import Offers
from ..flow.allocation import cases_of
from ..flow.shortlists import choose
from ..pairs import Committee
from .candidates import Candidates


def deputies(candidates: Candidates, capacity: Floats) -> Committee:
    """The member who stands for each family on each case, for the most worth within capacity."""
    n_experts, has_kin, cases = capacity.size, candidates.has_kin, list[Indices]()

    def blocks() -> Iterator[Offers]:
        """Each (case, family) becomes a case that can take one question."""
        cases.clear()
        for first, pairs, before in candidates.blocks():
            offers = candidates.offers(first, pairs, before)
            members = np.flatnonzero(has_kin[offers.expert])
            seat = cases_of(offers, members) * n_experts + candidates.family[offers.expert[members]]
            order = np.argsort(seat, kind="stable")
            seats, starts = np.unique(seat[order], return_index=True)
            cases.append(first + seats // n_experts)
            expert, worth = offers.expert[members[order]], offers.worth[members[order]]
            ones = np.ones(worth.size), np.ones(seats.size, np.intp)
            yield Offers(np.append(starts, worth.size), expert, worth, *ones, fill=False)

    choice = choose(blocks, candidates.n_pairs, candidates.toll, np.append(capacity, np.inf))
    return Committee(np.concatenate(cases)[choice.case], choice.expert, candidates.beliefs.shape)
