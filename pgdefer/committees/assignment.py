"""Committees for a batch of cases, under limits on each expert's workload."""

from itertools import pairwise
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Floats, Indices
from ..kernels.threads import interruptible
from .deferrer import Deferrer
from .pairs import Committee

MAX_VARIABLES = 5 * 10**6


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

    This is a transportation problem, so the simplex method's answer is whole and exact.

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
    net = deferrer.priority - checks.as_per_expert(costs, "costs", n_experts, checks.MAX_MAGNITUDE)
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
    chosen = _transport(pairs, value, size, np.minimum(limits, pairs.shape[0]))
    committee = pairs.subset(chosen)
    return committee.subset(committee.best_first(value[chosen]))


def _kinds_of_case(pairs: Committee, value: Floats) -> Indices:
    """For each case, the first case with the same experts at the same values."""
    starts, first = pairs.starts, dict[bytes, int]()
    keys = (pairs.expert[a:b].tobytes() + value[a:b].tobytes() for a, b in pairwise(starts))
    return np.array([first.setdefault(key, case) for case, key in enumerate(keys)])


def _transport(pairs: Committee, value: Floats, size: int, limits: Floats) -> Indices:
    """The chosen pairs' positions. Cases that are alike share their variables."""
    from scipy.optimize import linprog
    from scipy.sparse import csr_array

    n, n_experts = pairs.shape
    kind = _kinds_of_case(pairs, value)
    copies = np.bincount(kind, minlength=n)
    variables = np.flatnonzero(copies[pairs.case])
    checks.check_limit(variables.size, MAX_VARIABLES, "distinct (case, expert) pairs to assign")
    case, expert, columns = (
        pairs.case[variables],
        pairs.expert[variables],
        np.arange(variables.size),
    )
    demand = copies * np.minimum(pairs.sizes, size)
    _check_feasible(case, expert, copies[case], demand, limits)
    ones = np.ones(variables.size)
    answer = interruptible(
        linprog,
        -value[variables] / max(np.abs(value).max(), 1e-300),
        A_ub=csr_array((ones, (expert, columns)), (n_experts, variables.size)),
        b_ub=limits,
        A_eq=csr_array((ones, (case, columns)), (n, variables.size))[copies > 0],
        b_eq=demand[copies > 0],
        bounds=np.column_stack([0 * ones, copies[case]]),
        method="highs-ds",
        options={"dual_feasibility_tolerance": 1e-10, "presolve": False},
    )
    if not answer.success:
        raise RuntimeError(f"the linear program failed: {answer.message}")
    # Deal each kind's questions round its cases; no expert has enough to meet a case twice.
    dealt = np.repeat(variables, np.rint(answer.x).astype(np.intp))
    of_kind = pairs.case[dealt]
    turn = (np.arange(dealt.size) - (np.cumsum(demand) - demand)[of_kind]) % copies[of_kind]
    taker = np.argsort(kind, kind="stable")[(np.cumsum(copies) - copies)[of_kind] + turn]
    starts = pairs.starts
    return np.sort(starts[taker] + dealt - starts[of_kind])


def _check_feasible(
    case: Indices, expert: Indices, most: Indices, demand: Indices, limits: Floats
) -> None:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_flow

    n, source = demand.size, demand.size + limits.size
    tails = np.concatenate([np.full(n, source), case, n + np.arange(limits.size)])
    heads = np.concatenate([np.arange(n), n + expert, np.full(limits.size, source + 1)])
    capacities = np.concatenate([demand, most, limits]).astype(np.int32)
    graph = csr_array(
        (capacities, (tails.astype(np.int32), heads.astype(np.int32))), (source + 2,) * 2
    )
    possible = maximum_flow(graph, source, source + 1).flow_value
    if possible < demand.sum():
        raise ValueError(
            f"the cases need {demand.sum()} questions, but the capacities of the experts available "
            f"for them allow only {possible}: raise a capacity, add experts or ask fewer per case"
        )
