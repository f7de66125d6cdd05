"""One linear constraint on each region's weights, besides the box: costs . w <= total, or = total.

The projection, the certificate and the tuned solver's step each minimise a separable quadratic
under it. That is a continuous knapsack problem, which one multiplier per region solves.
"""

from typing import NamedTuple

import numpy as np

from .certificate import box_gap
from .compiler import compiled
from .machine import inner

_SLOPE, _CURVATURE, _COST, _LOW, _HIGH, _LEAVES_HIGH, _MEETS_LOW, _KNOTS = range(8)
_ROUNDING = 1e-13  # of the total: a budget that is met this nearly is met


class Budget(NamedTuple):
    costs: np.ndarray  # (m,), none negative
    total: float
    exact: bool  # all of it must be spent
    n_regions: int


@inner()
def _multiplier(table: np.ndarray, count: int, target: float, below: float) -> float:
    """The y >= ``below`` at which d = clip(-(slope + y cost) / curvature) has cost . d = target.

    cost . d falls as y rises, and is linear between knots. A curvature of 0 makes a step.
    """
    slope, curvature, cost = table[_SLOPE], table[_CURVATURE], table[_COST]
    first, last, knots = table[_LEAVES_HIGH], table[_MEETS_LOW], table[_KNOTS]
    for j in range(count):
        first[j] = knots[2 * j] = -(slope[j] + curvature[j] * table[_HIGH, j]) / cost[j]
        last[j] = knots[2 * j + 1] = -(slope[j] + curvature[j] * table[_LOW, j]) / cost[j]
    above, n_knots = np.inf, 2 * count
    while True:
        left = 0
        for i in range(n_knots):
            knots[left] = knot = knots[i]
            left += (below < knot) & (knot < above)
        n_knots, pivot = left, knots[left // 2]
        start, end = (pivot, pivot) if left else (below, above)
        excess, fall = -target, 0.0  # between those two, cost . d - target = excess - y fall
        for j in range(count):
            if end <= first[j]:
                excess += cost[j] * table[_HIGH, j]
            elif start >= last[j]:
                excess += cost[j] * table[_LOW, j]
            else:
                ease = cost[j] / curvature[j]
                excess, fall = excess - ease * slope[j], fall + ease * cost[j]
        if not left:
            break
        below, above = (pivot, above) if excess > pivot * fall else (below, pivot)
    if fall > 0:
        return min(max(excess / fall, below), above)
    if above < np.inf and (excess > 0 or below == -np.inf):
        return above
    return below if below > -np.inf else 0.0


@inner()
def _enter(
    table: np.ndarray, at: int, slope: float, curvature: float, cost: float, low: float, high: float
) -> int:
    """Add a coordinate to the table if it has a cost, and return the new count."""
    table[_SLOPE, at], table[_CURVATURE, at], table[_COST, at] = slope, curvature, cost
    table[_LOW, at], table[_HIGH, at] = low, high
    return at + (cost > 0)


@inner()
def _spare(budget: Budget, x: np.ndarray, region: int) -> float:
    left = budget.total
    for j in range(budget.costs.size):
        left -= budget.costs[j] * x[region * budget.costs.size + j]
    return left


@compiled()
def lagrangian(
    budget: Budget,
    x: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    reduced: np.ndarray,
    prices: np.ndarray,
) -> tuple[float, float]:
    """The most that -gradient . d - sum(curvature d^2) / 2 can be over feasible steps d.

    ``prices`` gets the multipliers y, and ``reduced`` gradient + y costs. The answer is the box's
    gap for that, plus y times what x leaves unspent. That last sum is returned second.
    """
    m, unspent, table = budget.costs.size, 0.0, np.empty((_KNOTS + 1, 2 * budget.costs.size + 2))
    for j in range(x.size):
        reduced[j] = gradient[j]
    for region in range(budget.n_regions):
        count, left = np.int64(0), _spare(budget, x, region)
        for member in range(m):
            j, cost = region * m + member, budget.costs[member]
            low, high = lower[j] - x[j], upper[j] - x[j]
            count = _enter(table, count, gradient[j], curvature[j], cost, low, high)
        y = prices[region] = _multiplier(table, count, left, -np.inf if budget.exact else 0.0)
        for member in range(m):
            slope, charge = gradient[region * m + member], y * budget.costs[member]
            # The member who sets the price must not look pressed against a bound by rounding.
            is_marginal = abs(slope + charge) <= 1e-15 * abs(charge)
            reduced[region * m + member] = 0.0 if is_marginal else slope + charge
        unspent += y * left
    return max(box_gap(x, reduced, lower, upper, curvature) + unspent, 0.0), unspent


@compiled()
def project(
    budget: Budget, x: np.ndarray, lower: np.ndarray, upper: np.ndarray, nearest: np.ndarray
) -> None:
    """Turn ``nearest`` from the box's nearest point to x into the set's. x is overwritten."""
    m, table = budget.costs.size, np.empty((_KNOTS + 1, 2 * budget.costs.size + 2))
    for region in range(budget.n_regions):
        # One shift is enough, unless x is so far away that rounding swallows the weights.
        for shifts in range(30):
            count, left = np.int64(0), _spare(budget, nearest, region)
            if (abs(left) if budget.exact or shifts else -left) <= _ROUNDING * budget.total:
                break
            for member in range(m):
                j, cost = region * m + member, budget.costs[member]
                count = _enter(table, count, -x[j], 1.0, cost, lower[j], upper[j])
            y = _multiplier(table, count, budget.total, -np.inf)
            for member in range(m):
                j = region * m + member
                x[j] -= y * budget.costs[member]
                nearest[j] = min(max(x[j], lower[j]), upper[j])


@compiled()
def spent_by_rounding(
    budget: Budget, prices: np.ndarray, x: np.ndarray, new_x: np.ndarray
) -> float:
    """The price of what a step spends, in the regions where it meant to spend nothing."""
    m, total = budget.costs.size, 0.0
    for region in range(budget.n_regions):
        spent = 0.0
        for member in range(m):
            spent += budget.costs[member] * (new_x[region * m + member] - x[region * m + member])
        total += prices[region] * spent * (abs(spent) <= 2 * _ROUNDING * budget.total)
    return total


class Ties(NamedTuple):
    """The budgets as equations cost . step = 0, in the coordinates of the tuned solver's model.

    Each region has one more coordinate there, for what it leaves unspent.
    """

    places: np.ndarray  # (k, m + 1) each region's coordinates
    counts: np.ndarray
    cost: np.ndarray
    errors: np.ndarray  # (k,) what rounding has left for the step to spend
    table: np.ndarray  # scratch


@compiled()
def tie(
    budget: Budget,
    x: np.ndarray,
    live: np.ndarray,
    prices: np.ndarray,
    slope: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> Ties:
    """Set up the ``live`` coordinates' equations, and the unspent coordinates that follow them."""
    k, m = budget.n_regions, budget.costs.size
    places, counts = np.empty((k, m + 1), np.intp), np.empty(k, np.intp)
    cost, errors = np.empty(slope.size), np.empty(k)
    for region in range(k):
        own, left = live.size + region, _spare(budget, x, region)
        is_met = budget.exact or left <= _ROUNDING * budget.total
        errors[region] = left if is_met else 0.0
        low[own], high[own] = errors[region] - left, 0.0 if budget.exact else budget.total
        places[region, 0], counts[region], cost[own], slope[own] = own, 1, 1.0, prices[region]
    for i in range(live.size):
        region, member = divmod(int(np.int64(live[i])), m)
        if region < k and budget.costs[member] > 0:
            places[region, counts[region]], cost[i] = i, budget.costs[member]
            counts[region] += 1
    return Ties(places, counts, cost, errors, np.empty((_KNOTS + 1, 2 * m + 2)))


@inner()
def reprice(
    ties: Ties,
    inverse: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    step: np.ndarray,
    slope: np.ndarray,
) -> None:
    """Add multiples of the costs to the slope, so that its signs show which bounds to leave."""
    for region in range(ties.counts.size):
        own, count = ties.places[region, : ties.counts[region]], np.int64(0)
        for j in own:
            down, up = -np.inf if step[j] > low[j] else 0.0, np.inf if step[j] < high[j] else 0.0
            count = _enter(ties.table, count, slope[j], 1 / inverse[j], ties.cost[j], down, up)
        y = _multiplier(ties.table, count, 0.0, -np.inf)
        for j in own:
            slope[j] += y * ties.cost[j]


@inner()
def level(ties: Ties, free: np.ndarray, residual: np.ndarray) -> None:
    """Take multiples of the costs from the residual, so that free * residual spends nothing."""
    for region in range(ties.counts.size):
        own, spent, weight = ties.places[region, : ties.counts[region]], 0.0, 0.0
        for j in own:
            ease = ties.cost[j] * free[j]
            spent, weight = spent + ease * residual[j], weight + ease * ties.cost[j]
        if weight > 0:
            for j in own:
                residual[j] -= spent / weight * ties.cost[j]


@inner()
def restore(
    ties: Ties, free: np.ndarray, low: np.ndarray, high: np.ndarray, trial: np.ndarray
) -> None:
    """Shift the free coordinates so that ``trial`` meets the budgets once it is clipped."""
    for region in range(ties.counts.size):
        own, target = ties.places[region, : ties.counts[region]], ties.errors[region]
        count = np.int64(0)
        for j in own:
            if free[j] > 0:
                slope, cost = -trial[j] / free[j], ties.cost[j]
                count = _enter(ties.table, count, slope, 1 / free[j], cost, low[j], high[j])
            else:
                target -= ties.cost[j] * trial[j]
        y = _multiplier(ties.table, count, target, -np.inf)
        for j in own:
            trial[j] -= y * free[j] * ties.cost[j]
