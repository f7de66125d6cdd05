"""The committees of greatest worth, within each expert's capacity and a total.

    maximise    sum_i sum_r discount_ir worth_i(r) - sum_j toll_j load_j
    subject to  size_i <= most_i,   load_j <= capacity_j,   sum_j load_j <= total

worth_i(r) is the r-th greatest worth in case i's committee. This is a min-cost flow. A sample of
the cases gives nearly the right prices on the limits, and shortest paths then correct the rest.
"""

from dataclasses import dataclass

import numpy as np

from ...core.checks import Flags, Floats, Indices
from ...kernels.exchanges import Offers, Seats, demand, settle
from ...kernels.threads import interruptible

_SAMPLE_ONE_IN = 6
_SAMPLE_FROM = 30  # cases per expert
_WARM_START_FROM = 2000  # questions
_WARM_START_STEPS = 100
_LEAST_BLOCK = 8


@dataclass(frozen=True, eq=False)
class Allocation:
    """The offers taken, and the multipliers that certify them.

    ``prices`` has the worth of one more question from each expert, and last of one more in the
    total. ``unplaced`` counts the questions that had to be asked but exceed the capacities.
    ``rate`` is the worth of one more unit of money, where that is limited.
    """

    held: Flags
    prices: Floats
    unplaced: int = 0
    rate: float = 0.0


def allocate(offers: Offers, toll: Floats, limits: Floats) -> Allocation:
    """Solve the problem above. ``limits`` has each capacity, and last the total; inf is none."""
    limit = np.minimum(limits, offers.worth.size + 1).astype(np.intp)
    taken, load, prices = _demand_within_total(offers, toll, limit, np.zeros(limit.size))
    if (load > limit).any():
        if offers.most.size > _SAMPLE_FROM * toll.size and toll.size**3 < 10 * offers.worth.size:
            prices = allocate(_sample(offers), toll, np.ceil(limits / _SAMPLE_ONE_IN)).prices
        elif load[-1] > _WARM_START_FROM:
            prices = _dual_warm_start(offers, toll, limit)
        taken, load, prices = _demand_within_total(offers, toll, limit, prices)
    held = np.zeros(offers.worth.size, bool)
    held[taken] = True
    flow = np.where(prices > 0, limit, np.minimum(load, limit))  # a priced limit must be reached
    if (flow == load).all():
        return Allocation(held, prices)

    excess = np.append(load[:-1] - flow[:-1], [flow[-1] - load[-1], flow[:-1].sum() - flow[-1]])
    price = np.append(prices[:-1], [-prices[-1], 0.0])
    seats = _seats(offers, np.maximum(load, limit)[:-1])
    interruptible(settle, offers, held, toll, seats, limit, flow, excess, price, _scale(offers))
    prices = np.append(price[:-2] - price[-1], price[-1] - price[-2])
    prices = np.where(flow == limit, np.maximum(prices, 0), 0.0)
    return Allocation(held, prices, int(np.maximum(excess, 0).sum()))


def _demand_within_total(
    offers: Offers, toll: Floats, limit: Indices, prices: Floats
) -> tuple[Indices, Indices, Floats]:
    """The best pairs at the capacities' prices, their loads, and the prices with the total's."""
    taken, gains = demand(offers, toll + prices[:-1])
    threshold, total = 0.0, limit[-1]
    if taken.size > total:
        order = np.argpartition(-gains, total)
        taken, threshold = taken[order[:total]], gains[order[total]]
    load = np.append(np.bincount(offers.expert[taken], minlength=toll.size), taken.size)
    return taken, load, np.append(prices[:-1], threshold)


def _dual_warm_start(offers: Offers, toll: Floats, limit: Indices) -> Floats:
    """Prices at which loads are near capacities, where experts have too few cases to sample.

    This is subgradient descent on the dual, and spares the shortest paths most of their work.
    A price rises while its expert is overloaded and falls while they are idle, by a step that
    shrinks when it turns. Cases that all rank the experts alike would stampede from one to the
    next, so each sees only a few experts at first, and then twice as many at a time, and through
    a blur that fades.
    """
    cases, prices = np.arange(offers.most.size), np.zeros(limit.size)
    rng = np.random.default_rng(0)
    lots = rng.random(offers.worth.size) * offers.worth.size / cases.size
    for level in range(max(int(np.ceil(np.log2(lots.max()))) - 1, 1)):
        visible = narrowed(offers, cases, np.flatnonzero(lots <= 4 * 2**level))
        step, last = np.full(limit.size, 0.1 * _scale(offers) / 2.5**level), np.zeros(limit.size)
        blur = 3 * step[0] * rng.standard_normal(visible.worth.size)
        for _ in range(_WARM_START_STEPS):
            blur *= 0.93
            blurred = visible._replace(worth=visible.worth + blur)
            _, load, prices = _demand_within_total(blurred, toll, limit, prices)
            over = np.sign(np.where(prices > 0, load - limit, np.maximum(load - limit, 0)))
            step *= np.choose((over * last).astype(np.intp) + 1, [0.7, 1.0, 1.2])
            prices, last = np.maximum(prices + step * over, 0), over
    return prices


def _scale(offers: Offers) -> float:
    """The size of a typical worth."""
    some = offers.worth[:: offers.worth.size // 1000 + 1]
    return float(np.median(np.abs(some))) if some.size else 0.0


def charges(toll: Floats, prices: Floats) -> Floats:
    """What a question to each expert must be worth at these prices."""
    return toll + prices[:-1] + prices[-1]


def cases_of(offers: Offers, positions: Indices) -> Indices:
    """The case of each of these pairs."""
    return np.searchsorted(offers.starts, positions, side="right") - 1


def questions_of(offers: Offers, held: Flags) -> tuple[Indices, Indices, Floats]:
    """The case, expert and discounted worth of each pair that is held."""
    positions = np.flatnonzero(held)
    case = cases_of(offers, positions)
    worth = offers.worth[positions] * offers.discount[offers.starts[case] + ranks_of(case)]
    return case, offers.expert[positions].astype(np.intp), worth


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
    # A tree's rows must be quicker to read than their cases, and smaller than the pairs.
    block = max(_LEAST_BLOCK, 4 * n_nodes * int(starts[-1]) // max(n_pairs, 10**7))
    block = max(block, n_nodes * n // max(n_pairs, 1))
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
