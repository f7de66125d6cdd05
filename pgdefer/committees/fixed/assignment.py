"""Committees for a batch of cases, under limits on each expert's workload."""

from typing import Any

import numpy as np

from ...core import checks
from ...core.checks import Floats
from ...kernels.exchanges import Offers
from ..deferrer import Deferrer
from ..flow.allocation import allocate
from ..pairs import Committee


def assign(
    deferrer: Deferrer,
    size: int,
    available: Any,
    membership: Any = None,
    *,
    capacity: Any = None,
    costs: Any = None,
    skip_weightless: bool = False,
) -> Committee:
    """Give each case ``size`` experts (all that it has, if fewer), for the most priority less cost.

    This is a transportation problem, and the answer is exact.

    Parameters
    ----------
    available : as for `Committee.of`
    capacity : int or (experts,), optional
        The most cases for each expert; ``inf`` is no limit.
    costs : float or (experts,), optional
        In the units of priority, which are those of a weight.
    skip_weightless : bool
        Treat an expert whose weight for a case is zero as unavailable for it.
    """
    n_experts = deferrer.n_experts
    size = min(checks.as_count(size, "size"), n_experts)
    capacity, costs = np.inf if capacity is None else capacity, 0.0 if costs is None else costs
    limits = np.floor(checks.as_per_expert(capacity, "capacity", n_experts, np.inf))
    costs = checks.as_per_expert(costs, "costs", n_experts, checks.MAX_MAGNITUDE)
    net = deferrer.priority - _narrowed_costs(costs, np.ptp(deferrer.priority) if n_experts else 0)
    if isinstance(available, (int, np.integer)) and len(net) == 1:
        # All cases are alike, so nobody is needed after the best experts who can take them all.
        ranked = np.argsort(-net[0], kind="stable")
        ranked = ranked[deferrer.weights[0, ranked] > 0] if skip_weightless else ranked
        enough = np.searchsorted(np.cumsum(np.minimum(limits[ranked], available)), size * available)
        pairs = Committee.of(available, ranked[: enough + 1].size)
        pairs = Committee(pairs.case, ranked[pairs.expert], (pairs.shape[0], n_experts))
    else:
        pairs = Committee.of(available, n_experts)
    regions = deferrer.regions(membership, pairs.shape[0])
    if skip_weightless:
        pairs = pairs.subset(regions.blend(deferrer.weights, pairs.case, pairs.expert) > 0)
    value = regions.blend(net, pairs.case, pairs.expert)
    committee = pairs.subset(pairs.best_first(value, size))
    if (committee.load <= limits).all():
        return committee

    order, starts, shape = pairs.best_first(value), pairs.starts, pairs.shape
    expert, most = pairs.expert.astype(np.int32)[order], np.minimum(pairs.sizes, size)
    del pairs, committee  # 16 bytes a pair
    offers = Offers(starts, expert, value[order], np.ones(order.size), most, True)
    del value, order
    allocation = allocate(offers, np.zeros(n_experts), np.append(limits, np.inf))
    if allocation.unplaced:
        raise ValueError(
            f"the cases need {most.sum()} questions, but the capacities of the experts available "
            f"for them allow only {most.sum() - allocation.unplaced}: raise a capacity, add "
            "experts or ask fewer per case"
        )
    case = np.repeat(np.arange(shape[0]), most)
    return Committee(case, expert[allocation.held].astype(np.intp), shape)


def _narrowed_costs(costs: Floats, spread: float) -> Floats:
    """Costs with the same best assignments, small enough that priorities are not rounded away.

    An exchange moves one question between two experts' loads, and changes at most one priority per
    expert. So every gap in cost beyond that many times the priorities' ``spread`` acts alike.
    """
    order = np.argsort(costs)
    gaps = np.minimum(np.diff(costs[order], prepend=0), 2 * costs.size * (spread or 1))
    return np.cumsum(gaps)[np.argsort(order)]
