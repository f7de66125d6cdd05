"""The allocation under one more limit, on the bill:  sum_j cost_j load_j <= money.

That makes it a knapsack problem. A multiplier on the money adds to each expert's toll, and the
best one is found by Kelley's cutting planes. At that rate one plan overspends and another does
not. The loads between theirs that spend the money, rounded, become the capacities of a last
allocation. It falls short of the dual bound by about the worth of the questions rounded away.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.checks import Floats
from ...kernels.exchanges import Offers
from .allocation import Allocation, allocate, questions_of

_MOST_CUTS = 60
_CLOSED = 1e-9
# So that three questions at 0.1 fit into 0.3.
_ROUNDING = 1e-13


class Purse(NamedTuple):
    costs: Floats  # per expert
    money: float


class _Cut(NamedTuple):
    """A plan, as the line objective - rate * bill below the dual function."""

    objective: float
    bill: float
    load: Floats


def allocate_within(
    offers: Offers, toll: Floats, limits: Floats, purse: Purse | None
) -> Allocation:
    """`allocate`, for a bill of at most the purse's money."""
    dual = allocate(offers, toll, limits)
    if purse is None:
        return dual
    costs, money = purse.costs, purse.money * (1 + _ROUNDING)

    def cut(allocation: Allocation) -> _Cut:
        _, expert, worth = questions_of(offers, allocation.held)
        load = np.bincount(expert, minlength=toll.size).astype(float)
        return _Cut(worth.sum() - load @ toll, load @ costs, load)

    over, under = cut(dual), _Cut(0.0, 0.0, np.zeros(toll.size))
    if over.bill <= money:
        return dual
    for _ in range(_MOST_CUTS):
        rate = max((over.objective - under.objective) / (over.bill - under.bill), 0.0)
        new = cut(dual := allocate(offers, toll + rate * costs, limits))
        above = new.objective - under.objective - rate * (new.bill - under.bill)
        over, under = (new, under) if new.bill > money else (over, new)
        if above <= _CLOSED * over.objective:
            break

    loads = under.load + (over.load - under.load) * (money - under.bill) / (over.bill - under.bill)
    capacity = np.floor(loads)
    # The change goes to those who were rounded down, and then to the cheapest who can use it.
    offered = np.minimum(np.bincount(offers.expert, minlength=toll.size), limits[:-1])
    change = money - capacity @ costs
    for wanted, order in (
        (np.ceil(loads), np.argsort(capacity - loads)),
        (offered, np.argsort(costs)),
    ):
        for j in order:
            more = min(wanted[j] - capacity[j], change // costs[j] if costs[j] else np.inf)
            capacity[j] += max(more, 0)
            change -= max(more, 0) * costs[j]
    held = allocate(offers, toll, np.append(np.minimum(capacity, limits[:-1]), limits[-1])).held
    return replace(dual, held=held, rate=rate)
