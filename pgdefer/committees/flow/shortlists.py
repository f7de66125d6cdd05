"""Allocate among more questions than memory holds, and bound what the allocation leaves.

Where cases have very many experts, each keeps a shortlist. The prices that solve the shortlists
choose the next ones, until the bound over all the questions shows that nothing is left.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.checks import Floats, Indices
from ...kernels.exchanges import Offers, demand, temptations
from ...kernels.ranking import best_first
from .allocation import allocate, cases_of, charges, narrowed, ranks_of

MOST_PAIRS = 4 * 10**6  # beyond which a case keeps about WIDTH of its own
WIDTH = 32
MAX_PASSES = 8
_CLOSED = 1e-10


@dataclass(frozen=True, eq=False)
class Choice:
    """The chosen pairs, their discounted worths, the limits' prices, and the duality gap."""

    case: Indices
    expert: Indices
    worth: Floats
    prices: Floats
    gap: float


def choose(
    blocks: Callable[[], Iterable[Offers]], n_pairs: int, toll: Floats, limits: Floats
) -> Choice:
    """`allocate` up to ``n_pairs`` offers, which each call of ``blocks`` yields afresh."""
    width, rng = WIDTH if n_pairs > MOST_PAIRS else n_pairs, np.random.default_rng(0)
    nobody, bound = np.empty(0, np.intp), np.inf
    choice = Choice(nobody, nobody, np.empty(0), np.zeros(limits.size), np.inf)
    offers, complete, _ = _shortlists(blocks(), choice, toll, width, rng)
    for _pass in range(MAX_PASSES):
        allocation = allocate(offers, toll, limits)
        positions, prices = np.flatnonzero(allocation.held), allocation.prices
        case, expert = cases_of(offers, positions), offers.expert[positions].astype(np.intp)
        worth = offers.worth[positions] * offers.discount[offers.starts[case] + ranks_of(case)]
        choice = Choice(case, expert, worth, prices, np.inf)
        if complete:
            surplus = demand(offers, charges(toll, prices))[1].sum()
        else:
            del offers
            offers, _, surplus = _shortlists(blocks(), choice, toll, width, rng)
        # Weak duality: at any prices, no plan beats the cases' surplus plus the limits' worth.
        bound = min(bound, surplus + prices[prices > 0] @ limits[prices > 0])
        gap = max(bound - (worth - toll[expert]).sum(), 0.0)
        if complete or gap <= _CLOSED * bound:
            break
    return replace(choice, gap=float(gap))


def _shortlists(
    blocks: Iterable[Offers], last: Choice, toll: Floats, width: int, rng: np.random.Generator
) -> tuple[Offers, bool, float]:
    """The shortlists, whether they hold every offer, and all offers' surplus at the last prices.

    A case keeps what it would choose, what it had, the best bargains, and a few others by lot.
    """
    charge, lists, complete, surplus, first = charges(toll, last.prices), [], True, 0.0, 0
    for block in blocks:
        cases, sizes = np.arange(block.most.size), np.diff(block.starts)
        taken, gains = demand(block, charge)
        surplus += gains.sum()
        if sizes.max(initial=0) > width:
            cells = np.repeat(first + cases, sizes) * toll.size + block.expert
            span = slice(*np.searchsorted(last.case, [first, first + cases.size]))
            keep = np.zeros(cells.size, bool)
            keep[taken] = True
            for merit in (temptations(block, keep, charge), rng.random(keep.size)):
                keep[best_first(block.starts, merit, width // 2)] = True
            keep |= np.isin(cells, last.case[span] * toll.size + last.expert[span])
            block, complete = narrowed(block, cases, np.flatnonzero(keep)), False
        lists.append(block)
        first += cases.size
    return _joined(lists), complete, surplus


def _joined(blocks: list[Offers]) -> Offers:
    """One table of the blocks, which are let go a column at a time."""
    columns: list[list[Any]] = [[np.diff(block.starts) for block in blocks]]
    columns += [[block[field] for block in blocks] for field in range(1, 5)]
    blocks.clear()
    sizes, expert, worth, discount, most = (np.concatenate(columns.pop(0)) for _ in range(5))
    return Offers(np.append(0, np.cumsum(sizes)), expert, worth, discount, most, False)
