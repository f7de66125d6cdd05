"""The committees of greatest worth, within each expert's capacity and a total.

    maximise    sum_i sum_r discount_ir worth_i(r) - sum_j toll_j load_j
    subject to  size_i <= most_i,   load_j <= capacity_j,   sum_j load_j <= total

worth_i(r) is the r-th greatest worth in case i's committee. This is a min-cost flow. A sample of
the cases gives nearly the right prices on the limits, and shortest paths then correct the rest.
"""

from dataclasses import dataclass

import numpy as np

from ..core.checks import Flags, Floats, Indices
from ..kernels.exchanges import Offers, Seats, demand, settle
from ..kernels.threads import interruptible

_SAMPLE_ONE_IN = 6
_SAMPLE_FROM = 30  # cases per expert
_LEAST_BLOCK = 8


@dataclass(frozen=True, eq=False)
class Allocation:
    """The offers taken, and the multipliers that certify them.

    ``prices`` has the worth of one more question from each expert, and last of one more in the
    total. ``unplaced`` counts the questions that had to be asked but exceed the capacities.
    """

    held: Flags
    prices: Floats
    unplaced: int = 0


def allocate(offers: Offers, toll: Floats, limits: Floats) -> Allocation:
    """Solve the problem above. ``limits`` has each capacity, and last the total; inf is none."""
    n, n_experts = offers.most.size, toll.size
    prices = np.zeros(n_experts + 1)
    if n > _SAMPLE_FROM * n_experts and np.isfinite(limits).any():
        prices = allocate(_sample(offers), toll, np.ceil(limits / _SAMPLE_ONE_IN)).prices
    held, _ = demand(offers, charges(toll, prices))
    load = np.append(np.bincount(offers.expert[held], minlength=n_experts), held.sum())
    limit = np.minimum(limits, held.size + 1).astype(np.intp)
    flow = np.where(prices > 0, limit, np.minimum(load, limit))  # a priced limit must be reached
    if (flow == load).all():
        return Allocation(held, prices)

    excess = np.append(load[:-1] - flow[:-1], [flow[-1] - load[-1], flow[:-1].sum() - flow[-1]])
    price = np.append(prices[:-1], [-prices[-1], 0.0])
    seats = _seats(offers, np.maximum(load, limit)[:-1])
    scale = float(np.median(np.abs(offers.worth[:: held.size // 1000 + 1]))) if held.size else 0.0
    interruptible(settle, offers, held, toll, seats, limit, flow, excess, price, scale)
    prices = np.append(price[:-2] - price[-1], price[-1] - price[-2])
    prices = np.where(flow == limit, np.maximum(prices, 0), 0.0)
    return Allocation(held, prices, int(np.maximum(excess, 0).sum()))


def charges(toll: Floats, prices: Floats) -> Floats:
    """What a question to each expert must be worth at these prices."""
    return toll + prices[:-1] + prices[-1]


def cases_of(offers: Offers, positions: Indices) -> Indices:
    """The case of each of these pairs."""
    return np.searchsorted(offers.starts, positions, side="right") - 1


def ranks_of(cases: Indices) -> Indices:
    """Each entry's place among those of its case. ``cases`` must be sorted."""
    return np.arange(cases.size) - np.searchsorted(cases, cases)


def narrowed(offers: Offers, cases: Indices, positions: Indices) -> Offers:
    """The offers at these sorted ``positions``, which all belong to the sorted ``cases``."""
    case = cases_of(offers, positions)
    starts = np.append(np.searchsorted(case, cases), case.size)
    discount = offers.discount[offers.starts[case] + ranks_of(case)]
    most = np.minimum(offers.most[cases], np.diff(starts))
    return Offers(
        starts, offers.expert[positions], offers.worth[positions], discount, most, offers.fill
    )


def _sample(offers: Offers) -> Offers:
    n = offers.most.size
    drawn = np.random.default_rng(0).permutation(n) < n // _SAMPLE_ONE_IN
    positions = np.flatnonzero(np.repeat(drawn, np.diff(offers.starts)))
    return narrowed(offers, np.flatnonzero(drawn), positions)


def _seats(offers: Offers, most_load: Indices) -> Seats:
    """Room for each expert's cases. Nobody holds every case, since any might gain a question."""
    n, n_pairs, n_nodes = offers.most.size, offers.worth.size, most_load.size + 1
    offered = np.zeros(n_nodes - 1, np.intp)
    np.add.at(offered, offers.expert, 1)
    room = np.append(np.minimum(offered, most_load), 0 if offers.fill else n)
    starts = np.append(0, np.cumsum(room))
    case = np.full(starts[-1], -1, np.int32)
    case[starts[-2] :] = np.arange(room[-1])
    # Blocks are long enough that the trees take less memory than the pairs.
    block = max(_LEAST_BLOCK, int(4 * starts[-1] * n_nodes // max(n_pairs, 10**7)))
    trees = np.append(0, np.cumsum(np.where(room < block, 0, 2 * -(-room // block))))
    return Seats(
        starts,
        case,
        np.arange(starts[-1], dtype=np.int32),
        np.empty(n_pairs, np.int32),
        block,
        trees,
        np.ones(trees[-1], bool),
        np.empty((trees[-1], n_nodes)),
        np.empty((trees[-1], n_nodes), np.int32),
    )
