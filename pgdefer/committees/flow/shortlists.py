"""Allocate among more questions than memory holds, and bound what the allocation leaves.

Where cases have very many experts, each keeps a shortlist. The prices that solve the shortlists
choose the next ones, until the bound over all the questions shows that nothing is left.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.checks import Floats, Indices
from ...kernels.exchanges import Offers, demand, temptations
from ...kernels.ranking import best_first
from .allocation import charges, narrowed, questions_of
from .spending import Purse, allocate_within

MOST_PAIRS = 4 * 10**6  # beyond which a case keeps about WIDTH of its own
WIDTH = 32
MAX_PASSES = 8
_CLOSED = 1e-10


@dataclass(frozen=True, eq=False)
class Choice:
    """The chosen pairs, their discounted worths, the dual prices, and the duality gap."""

    case: Indices
    expert: Indices
    worth: Floats
    prices: Floats
    rate: float
    gap: float


def choose(
    blocks: Callable[[], Iterable[Offers]],
    n_pairs: int,
    toll: Floats,
    limits: Floats,
    purse: Purse | None = None,
) -> Choice:
    """`allocate_within` up to ``n_pairs`` offers, which each call of ``blocks`` yields afresh."""
    nobody, bound, complete = np.empty(0, np.intp), np.inf, n_pairs <= MOST_PAIRS
    if complete:
        offers = _joined(list(blocks()))
    else:
        rng = np.random.default_rng(0)
        offers, complete, _ = _shortlists(blocks(), nobody, nobody, toll, rng)
    for _pass in range(MAX_PASSES):
        found = allocate_within(offers, toll, limits, purse)
        (case, expert, worth), prices = questions_of(offers, found.held), found.prices
        charge, resources = charges(toll, prices), prices[prices > 0] @ limits[prices > 0]
        if purse is not None:
            charge, resources = (
                charge + found.rate * purse.costs,
                resources + found.rate * purse.money,
            )
        surplus = listed = demand(offers, charge)[1].sum()
        if not complete:
            del offers
            offers, _, surplus = _shortlists(blocks(), case, expert, charge, rng)
        # Weak duality: at any prices, no plan beats the cases' surplus plus the limits' worth.
        bound = min(bound, surplus + resources)
        if bound - listed - resources <= _CLOSED * bound:
            break
    gap = max(bound - (worth - toll[expert]).sum(), 0.0)
    return Choice(case, expert, worth, prices, found.rate, float(gap))


def _shortlists(
    blocks: Iterable[Offers],
    case: Indices,
    expert: Indices,
    charge: Floats,
    rng: np.random.Generator,
) -> tuple[Offers, bool, float]:
    """The shortlists, whether they hold every offer, and all offers' surplus at these charges.

    A case keeps what it would choose, what it had, the best bargains, and a few others by lot.
    """
    lists, complete, surplus, first = [], True, 0.0, 0
    for block in blocks:
        cases, sizes = np.arange(block.most.size), np.diff(block.starts)
        taken, gains = demand(block, charge)
        surplus += gains.sum()
        if sizes.max(initial=0) > WIDTH:
            cells = np.repeat(first + cases, sizes) * charge.size + block.expert
            span = slice(*np.searchsorted(case, [first, first + cases.size]))
            keep = np.zeros(cells.size, bool)
            keep[taken] = True
            for merit in (temptations(block, keep, charge), rng.random(keep.size)):
                keep[best_first(block.starts, merit, WIDTH // 2)] = True
            keep |= np.isin(cells, case[span] * charge.size + expert[span])
            block, complete = narrowed(block, cases, np.flatnonzero(keep)), False
        lists.append(block)
        first += cases.size
    return _joined(lists), complete, surplus


def _joined(blocks: list[Offers]) -> Offers:
    """One table of the blocks, which are let go a column at a time."""
    if len(blocks) == 1:
        return blocks.pop()
    columns: list[list[Any]] = [[np.diff(block.starts) for block in blocks]]
    columns += [[block[field] for block in blocks] for field in range(1, 5)]
    blocks.clear()
    sizes, expert, worth, discount, most = (np.concatenate(columns.pop(0)) for _ in range(5))
    return Offers(np.append(0, np.cumsum(sizes)), expert, worth, discount, most, False)
