"""Which questions to ask about a batch of cases: those whose answers are worth their cost."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...core import checks
from ...core.checks import Flags, Floats, Indices
from ...kernels.exchanges import Offers
from ..flow.shortlists import choose
from ..pairs import Committee
from .candidates import Candidates
from .families import deputies
from .rounds import round_share
from .values import Beliefs

# As shares of the cheapest mistake: the value that is next to nothing, and that is only rounding.
NEXT_TO_NOTHING = 1e-3
_NOTHING = 1e-10
# A free expert ranks as this share of the cheapest paid one.
_FREE = 1e-6


@dataclass(frozen=True, eq=False)
class Plan:
    """The questions to ask, and a certificate.

    Attributes
    ----------
    committee : the questions, best first within a case
    values : each question's value after those before it on its case, in units of error cost
    unclaimed : no plan within the same limits has an objective higher by more than this
    """

    committee: Committee
    values: Floats = field(repr=False)
    unclaimed: float
    bill: float = 0.0


def plan_questions(
    probabilities: Any,
    records: Any,
    available: Any,
    membership: Any = None,
    *,
    asked: Any = None,
    total: int | None = None,
    spend: float | None = None,
    rounds: int = 1,
    budget: int | None = None,
    price: float | None = None,
    costs: Any = None,
    capacity: Any = None,
    error_costs: Any = None,
    overlap: float = 0.0,
    trials: Any = None,
    families: Any = None,
) -> Plan:
    """Choose the questions of greatest value, within every limit.

    With v a question's value, d its discount for the questions before it on its case, and c its
    expert's cost, the objective is the sum over the questions of

        (d v - floor) / c    without a price, where the floor is a value of next to nothing;
        d v - price c        with one.

    Where a case can take only one more answer, v is the figure of `question_values`. Otherwise it
    is blended with the fall in Gini impurity, which also counts answers that need a second to
    change the decision. docs/routing.md has the formulas for v and d.

    Parameters
    ----------
    probabilities : (cases, classes), given the answers so far
    records : (experts, classes, answers), or (regions, experts, classes, answers)
        The chance of each answer for each true class.
    available : as for `Committee.of`
    membership : (cases, regions), if the records have regions
    asked : as for `Committee.of`, optional
        Questions already asked. They are never repeated, and they count toward ``budget``.
    total : int, optional
        The most questions in this plan.
    budget : int, optional
        The most questions for a case.
    price : float, optional
        The error cost that one unit of ``costs`` is worth.
    costs, capacity : float or (experts,), optional
        The cost of a question (1 by default), and the most questions in this plan.
    error_costs : (classes, decisions), or (cases, classes, decisions), optional
        By default every mistake costs 1.
    overlap : float in [0, 1]
        k votes on a case are worth k / (1 + (k - 1) overlap) independent ones.
    trials : int or (experts,), optional
        Questions owed to each expert whatever their value. They come first, within the limits.
    families : (experts,), optional
        Numbers that near-copies share. A case hears at most one expert of each number.
    """
    beliefs = Beliefs.of(probabilities, records, membership, error_costs)
    n, n_experts = beliefs.shape
    total = total and round_share(checks.as_count(total, "total"), rounds)
    most = np.inf if total is None else min(checks.as_count(total, "total"), n * n_experts)
    limits = np.append(_counts(capacity, "capacity", n_experts, np.inf), most)
    owed = np.minimum(_counts(trials, "trials", n_experts, 0), limits[:-1])
    divisor, toll = _terms(price, costs, n_experts, beliefs.least_stake)
    nobody = Committee(np.empty(0, np.intp), np.empty(0, np.intp), beliefs.shape)
    candidates = Candidates(
        beliefs,
        _availability(available, beliefs.shape),
        np.flatnonzero(owed),
        nobody if asked is None else _pairs(asked, "asked", beliefs.shape),
        n_experts if budget is None else min(checks.as_count(budget, "budget"), n_experts),
        checks.as_number(overlap, "overlap", 0, 1),
        divisor,
        toll,
        _families(families, n_experts),
    )
    if not (n and n_experts):
        return Plan(nobody, np.empty(0), 0.0)

    tried, tried_values = nobody, np.empty(0)
    if owed.any():
        tried, tried_values = _trials(candidates, np.append(owed, most))
        limits -= np.append(tried.load, tried.case.size)
        candidates = replace(candidates, asked=_merged(candidates.asked, tried)[0])
    candidates = replace(candidates, experts=np.flatnonzero(limits[:-1]))
    if candidates.budget > 1 and candidates.has_kin.any():
        candidates = replace(candidates, deputies=deputies(candidates, limits[:-1]))
    choice = choose(
        lambda: (candidates.offers(*block) for block in candidates.blocks()),
        candidates.n_pairs,
        toll,
        limits,
    )
    committee, order = _merged(Committee(choice.case, choice.expert, beliefs.shape), tried)
    values = np.append(choice.worth * divisor[choice.expert], tried_values)
    return Plan(
        committee,
        values[order],
        choice.gap,
        float(np.sum(committee.load * (1 if costs is None else costs))),
    )


def _counts(values: Any, name: str, n_experts: int, default: float) -> Floats:
    values = default if values is None else values
    return np.floor(checks.as_per_expert(values, name, n_experts, np.inf))


def _families(given: Any, n_experts: int) -> Indices:
    if given is None:
        return np.arange(n_experts)
    numbers = checks.as_vector(given, "families", n_experts, per="expert")
    return np.unique(numbers, return_inverse=True)[1]


def _terms(price: Any, costs: Any, n_experts: int, stake: float) -> tuple[Floats, Floats]:
    """For each expert, the divisor and toll that make a question's term d v / divisor - toll."""
    costs = 1.0 if costs is None else costs
    costs = checks.as_per_expert(costs, "costs", n_experts, checks.MAX_MAGNITUDE)
    if price is not None:
        fees = checks.as_number(price, "price") * costs
        return np.ones(n_experts), np.maximum(fees, _NOTHING * stake)
    paid = costs[costs > 0]
    free = _FREE * paid.min() if paid.size else 1.0
    divisor = np.maximum(np.where(costs > 0, costs, free), 1 / checks.MAX_MAGNITUDE)
    return divisor, NEXT_TO_NOTHING * stake / divisor


def _availability(given: Any, shape: tuple[int, int]) -> Committee | Flags:
    """A mask stays a mask, which is a sixteenth of the size of its pairs."""
    if isinstance(given, (int, np.integer)) and given == shape[0]:
        return np.broadcast_to(True, shape)
    if isinstance(given, np.ndarray) and given.dtype == bool and given.shape == shape:
        return given
    return _pairs(given, "available", shape)


def _pairs(given: Any, name: str, shape: tuple[int, int]) -> Committee:
    stated = given.shape if hasattr(given, "shape") else np.shape(given)
    for size, wanted, what in zip(stated or [given], shape, ("cases", "experts"), strict=False):
        if size != wanted:
            raise ValueError(f"{name} has {size} {what}, not {wanted}")
    return Committee.of(given, shape[1])


def _merged(first: Committee, second: Committee) -> tuple[Committee, np.ndarray]:
    """Both committees as one, and where each of its pairs stood in the two laid end to end."""
    case, expert = np.append(first.case, second.case), np.append(first.expert, second.expert)
    order = np.argsort(case, kind="stable")
    return Committee(case[order], expert[order], first.shape), order


def _trials(newcomers: Candidates, limits: Floats) -> tuple[Committee, Floats]:
    """As many of the owed questions as the limits allow, and their values.

    The cases are drawn by lot, since a record earned on the hardest would understate the expert.
    """
    n, n_experts = shape = newcomers.beliefs.shape
    # No chain of exchanges among the newcomers gains as much as one more question.
    lots = newcomers.experts.size + np.random.default_rng(0).random(n)

    def blocks() -> Iterator[Offers]:
        for first, pairs, before in newcomers.blocks():
            most = np.clip(newcomers.budget - before, 0, pairs.sizes)
            worth, expert = lots[first + pairs.case], pairs.expert.astype(np.int32)
            yield Offers(pairs.starts, expert, worth, np.ones(worth.size), most, False)

    choice = choose(blocks, newcomers.n_pairs, np.zeros(n_experts), limits)
    tried = Committee(choice.case, choice.expert, shape)
    return tried, newcomers.beliefs.values(0, tried, np.ones(n, np.intp))[0]
