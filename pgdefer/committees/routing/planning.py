"""Which questions to ask about a batch of cases: those whose answers are worth their cost."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...core import checks
from ...core.checks import Flags, Floats
from ...kernels.exchanges import Offers
from ..flow.shortlists import Choice, choose
from ..flow.spending import Purse
from ..pairs import Committee
from .candidates import Block, Candidates
from .families import deputies
from .rounds import money_share, offers_ahead, round_share, stated_values
from .values import Beliefs

# The value that is next to nothing, as a share of the cheapest mistake, and the share of that which
# is only rounding.
NEXT_TO_NOTHING, _NOTHING = 1e-3, 1e-7
_HUGE, _CRUMB = checks.MAX_MAGNITUDE, 1e-6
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
    bill : what the questions cost
    """

    committee: Committee
    values: Floats = field(repr=False)
    unclaimed: float
    bill: float


def plan_questions(
    probabilities: Any,
    records: Any,
    available: Any,
    membership: Any = None,
    *,
    answers: Any = None,
    asked: Any = None,
    total: int | None = None,
    spend: float | None = None,
    rounds: int | None = None,
    budget: int | None = None,
    price: float | None = None,
    costs: Any = None,
    capacity: Any = None,
    error_costs: Any = None,
    overlap: float = 0.0,
    trials: Any = None,
    families: Any = None,
    within: Any = 1.0,
    hand_on: float | None = None,
) -> Plan:
    """Choose the questions of greatest value, within every limit.

    With v a question's value, d its discount for the questions before it on its case, and c its
    expert's cost, the objective is the sum over the questions of

        (d v - floor) / c    without a price, where the floor is a value of next to nothing;
        d v - price c        with one.

    Where a case can take only one more answer, v is the figure of `question_values`. Otherwise it
    is blended with the fall in Gini impurity, which also counts answers that need a second to
    change the decision. With ``rounds``, d v gives way to a question's share of what the case's
    best course over those rounds is worth. docs/routing.md has the formulas.

    Parameters
    ----------
    probabilities : (cases, classes), given the answers so far
    records : (experts, classes, answers), or (regions, experts, classes, answers)
        The chance of each answer for each true class.
    available : as for `Committee.of`
    membership : (cases, regions), if the records have regions
    answers : `Votes`, or (cases, experts) with NaN where there is none, optional
        The answers so far. They show which cases are hard, and what a family is likely to say.
    asked : as for `Committee.of`, optional
        Further questions that were asked. Like the answered ones, they are never repeated, and
        they count toward ``budget``.
    total, spend : number, optional
        The most questions in this plan, and the most that they may cost. Without a ``price``,
        ``spend`` buys the greatest value that it can.
    rounds : int, optional
        The rounds to go, this one included. A question then waits for the answers that may spare
        it, and the plan takes only its `round_share` of ``total`` and ``spend``.
    budget : int, optional
        The most questions for a case.
    price : float, optional
        The error cost that one unit of ``costs`` is worth.
    costs, capacity : float or (experts,), optional
        The cost of a question (1 by default), and the most questions in this plan.
    error_costs : (classes, decisions), or (cases, classes, decisions), optional
        By default every mistake costs 1.
    overlap : float in [0, 1]
        The correlation of two experts' answers, given the class: k votes on a case are worth
        k / (1 + (k - 1) overlap) independent ones.
    trials : int or (experts,), optional
        Questions owed to each expert whatever their value. They come first, within the limits.
    families : (experts,), optional
        Numbers that are shared by experts who err together.
    within : float or (experts,) in [0, 1]
        The correlation within each expert's family. At 1, a case hears at most one of them.
    hand_on : float, optional
        With ``rounds``: a case can be settled elsewhere for this much error cost. Questions then
        count for sparing it that, and none is asked about a case that will go there anyway.
    """
    linked = {"answers": answers, "overlap": overlap, "families": families, "within": within}
    beliefs = Beliefs.of(probabilities, records, membership, error_costs, **linked)
    if hand_on is not None:
        beliefs = replace(beliefs, hand_on=checks.as_number(hand_on, "hand_on"))
    (n, n_experts), before = beliefs.shape, beliefs.dependence.heard
    to_go = 1 if rounds is None else checks.as_count(rounds, "rounds", 1)
    most = np.inf if total is None else round_share(checks.as_count(total, "total"), to_go)
    limits = np.append(_counts(capacity, "capacity", n_experts, np.inf), min(most, 1e18))
    costs = checks.as_per_expert(1.0 if costs is None else costs, "costs", n_experts, _HUGE)
    purse = None
    if spend is not None:
        # What is left once the bills are subtracted may be a rounding error below 0.
        spend = 0.0 if isinstance(spend, float) and -_CRUMB < spend < 0 else spend
        spend = checks.as_number(spend, "spend")
        limits[:-1][costs > spend] = 0
        # A round's share is never too small for a question that the whole would pay for.
        purse = Purse(costs, max(money_share(spend, to_go), costs[costs <= spend].max(initial=0)))
    owed = np.minimum(_counts(trials, "trials", n_experts, 0), limits[:-1])
    candidates = Candidates(
        beliefs,
        _availability(available, beliefs.shape),
        owed > 0,
        before if asked is None else _union(before, _pairs(asked, "asked", beliefs.shape)),
        n_experts if budget is None else min(checks.as_count(budget, "budget"), n_experts),
        *_terms(costs, beliefs.mistakes.least_stake, price, purse is not None, rounds is not None),
    )
    if not (n and n_experts):
        return Plan(before, np.empty(0), 0.0, 0.0)
    if not owed.any():
        return _plan(candidates, limits, purse, rounds, costs)

    tried = _trials(candidates, np.append(owed, limits[-1]), purse)
    limits -= np.append(tried.load, tried.case.size)
    bill = float(tried.load @ costs)
    purse = purse and Purse(costs, max(purse.money - bill, 0.0))
    candidates = replace(candidates, asked=_union(candidates.asked, tried))
    plan = _plan(candidates, limits, purse, rounds, costs)
    case = np.append(plan.committee.case, tried.case)
    expert, order = np.append(plan.committee.expert, tried.expert), np.argsort(case, kind="stable")
    alone = beliefs.values(tried.case, tried.expert, np.zeros(tried.case.size))[0]
    committee = Committee(case[order], expert[order], beliefs.shape)
    return Plan(committee, np.append(plan.values, alone)[order], plan.unclaimed, plan.bill + bill)


def _plan(
    candidates: Candidates, limits: Floats, purse: Purse | None, rounds: int | None, costs: Floats
) -> Plan:
    """The best plan for one round, which also prices the limits for a plan that looks ahead."""
    candidates, beliefs = replace(candidates, on_duty=limits[:-1] > 0), candidates.beliefs
    # A capacity for every case is no limit.
    scarce = candidates.on_duty & (limits[:-1] < beliefs.shape[0])
    if candidates.budget > 1 and (scarce & candidates.has_kin).any():
        candidates = replace(candidates, deputies=deputies(candidates, limits[:-1]))

    def best(offers: Callable[[Block], Offers]) -> Choice:
        given = candidates.n_pairs, candidates.toll, limits, purse
        return choose(lambda: map(offers, candidates.blocks()), *given)

    def one_round(choice: Choice) -> Plan:
        committee = Committee.unchecked(choice.case, choice.expert, beliefs.shape)
        values = choice.worth * candidates.divisor[choice.expert]
        return Plan(committee, values, choice.gap, float(committee.load @ costs))

    if rounds is None or candidates.budget <= 1:
        return one_round(best(candidates.offers))
    scarcity = np.zeros(costs.size)
    if scarce.any() or purse or limits[-1] < candidates.n_pairs:
        now = best(candidates.offers)
        if rounds == 1 and (now.rate or now.prices[-1]):  # What the last round leaves is lost.
            return one_round(now)
        # Over many rounds the same means go about twice as far, and so are half as scarce.
        scarcity = (now.prices[:-1] + now.prices[-1] + now.rate * costs) * (1 + 1 / rounds) / 2
    choice = best(lambda block: offers_ahead(candidates, block, rounds, scarcity))
    if scarcity.any() and not choice.case.size:  # An empty plan would say that all is done.
        return one_round(now)
    asked = Committee.unchecked(choice.case, choice.expert, beliefs.shape)
    committee, values = stated_values(beliefs, asked)
    return Plan(committee, values, choice.gap, float(committee.load @ costs))


def _counts(values: Any, name: str, n_experts: int, default: float) -> Floats:
    if values is None:
        return np.full(n_experts, float(default))
    return np.floor(checks.as_per_expert(values, name, n_experts, np.inf))


def _terms(
    costs: Floats, stake: float, price: Any, has_purse: bool, looks_ahead: bool
) -> tuple[Floats, Floats]:
    """For each expert, the divisor and toll that make a question's term d v / divisor - toll."""
    paid, floor = costs[costs > 0], NEXT_TO_NOTHING * stake
    costs = np.where(costs > 0, costs, _FREE * paid.min() if paid.size else 1.0)
    costs = np.maximum(costs, 1 / _HUGE)
    # Where the order of the questions or their bill matters, the floor is the dearest one's charge.
    least_price = floor / costs.max(initial=1 / _HUGE)
    if price is not None:
        price = checks.as_number(price, "price") * bool(paid.size)
        return np.ones(costs.size), max(price, _NOTHING * least_price) * costs
    if has_purse:
        return np.ones(costs.size), least_price * costs
    return costs, np.full(costs.size, least_price) if looks_ahead else floor / costs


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


def _union(first: Committee, second: Committee) -> Committee:
    width = first.shape[1]
    cells = np.union1d(*(pairs.case * width + pairs.expert for pairs in (first, second)))
    return Committee(*np.divmod(cells, max(width, 1)), first.shape)


def _trials(newcomers: Candidates, limits: Floats, purse: Purse | None) -> Committee:
    """As many of the owed questions as the limits allow.

    The cases are drawn by lot, since a record earned on the hardest would understate the expert.
    """
    n, n_experts = shape = newcomers.beliefs.shape
    # No chain of exchanges among the newcomers gains as much as one more question.
    lots = newcomers.on_duty.sum() + np.random.default_rng(0).random(n)

    def blocks() -> Iterator[Offers]:
        for rows, pairs, room in newcomers.blocks():
            worth, expert = lots[rows][pairs.case], pairs.expert.astype(np.int32)
            yield Offers(pairs.starts, expert, worth, np.ones(worth.size), room, False)

    choice = choose(blocks, newcomers.n_pairs, np.zeros(n_experts), limits, purse)
    return Committee.unchecked(choice.case, choice.expert, shape)
