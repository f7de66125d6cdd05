"""`plan_questions` maximises its objective, and its Lagrangian bound is honest."""

from itertools import combinations, product
from typing import Any

import numpy as np
import sympy as sp
from scipy.optimize import linprog

from pgdefer.committees import plan_questions
from pgdefer.committees.routing.planning import NEXT_TO_NOTHING
from pgdefer.committees.routing.values import LOOK_AHEAD

from ..algebra import follows, given
from ..asking import error_rate, fall, random_panel
from ..verdicts import PROVED, TESTED, Claim, Outcome, effort

claim = Claim(
    "question-plan",
    "No plan within the total, capacities, budget and spend beats the objective of "
    "`plan_questions` by more than `unclaimed`. Without `spend`, that is 0 up to rounding.",
    "There are no `rounds`, trials or families. With one question per case the objective is the "
    "expected fall in error cost, less a toll per question. With more it is a model of that fall, "
    "and the bound is on the model. Past 4 million available pairs, `unclaimed` may exceed 0 "
    "without `spend` too.",
    recorded=TESTED,
)


@claim.check(PROVED, {"sign": -1}, decisive=False)
def weak_duality(sign: int = 1) -> bool:
    """At any prices >= 0, a plan's objective is at most the best surplus plus the limits' worth."""
    objective, surplus, load, capacity, count, total = sp.symbols("F S load cap count total")
    price, threshold = sp.symbols("lambda mu", nonnegative=True)
    charged = objective - price * load - threshold * count
    return follows(
        surplus + sign * (price * capacity + threshold * total) - objective,
        (1, given("no committee has more surplus than its case's best", surplus - charged)),
        (price, given("each load is within its capacity", capacity - load)),
        (threshold, given("the questions are within the total", total - count)),
    )


def _modelled(p: np.ndarray, records: np.ndarray, budget: int, team: Any) -> float:
    """A committee's term in the objective, from the formulas of docs/routing.md."""
    ahead = LOOK_AHEAD if budget > 1 else 0

    def risk(mass: np.ndarray) -> float:
        return (1 - ahead) * error_rate(mass) + ahead * (mass.sum() - mass @ mass / mass.sum())

    values = np.array([fall(p, [record], risk) for record in records])
    shares = 1 - np.sort(values)[::-1] / risk(p)
    discounts = np.cumprod([1, shares[0], *np.sqrt(shares[1:])])
    return np.sort(values[list(team)])[::-1] @ discounts[: len(team)] - NEXT_TO_NOTHING * len(team)


def _plans(budget: int, seed: int, **money: Any) -> Any:
    """A tiny problem's plan, and every feasible plan, each as a team for each case.

    Feasible plans keep to every limit but the money.
    """
    rng = np.random.default_rng(seed)
    while True:  # until a single answer could change each case, as `_modelled` assumes
        chances, records = random_panel(rng, 3, 3, 2 + seed % 2)
        if all(max(fall(p, [record]) for record in records) > 1e-9 for p in chances):
            break
    capacity, total = rng.integers(1, 4, 3), int(rng.integers(2, 8))
    plan = plan_questions(
        chances, records, 3, budget=budget, capacity=capacity, total=total, **money
    )
    teams = [team for size in range(budget + 1) for team in combinations(range(3), size)]
    feasible = [
        choice
        for choice in product(teams, repeat=3)
        if len(asked := sum(choice, ())) <= total
        and all(asked.count(expert) <= capacity[expert] for expert in range(3))
    ]
    chosen = tuple(tuple(np.flatnonzero(row).tolist()) for row in plan.committee.to_mask())
    modelled = [{team: _modelled(p, records, budget, team) for team in teams} for p in chances]
    real = [{team: fall(p, [records[j] for j in team]) for team in teams} for p in chances]
    return plan, chosen, feasible, modelled, real


def _total(table: list[dict[Any, float]], choice: Any) -> float:
    return sum(row[team] for row, team in zip(table, choice, strict=True))


@claim.check(TESTED, {"dropped": 1})
def against_every_plan(dropped: int = 0) -> Outcome:
    """On 3 cases and 3 experts, with budgets of 1 to 3, no feasible plan is better."""
    worst = largest_bound = 0.0
    for budget, seed in product((1, 2, 3), range(effort(100, 6))):
        plan, chosen, feasible, modelled, _ = _plans(budget, seed)
        found = _total(modelled, [team[dropped:] for team in chosen])
        missed = max(_total(modelled, choice) for choice in feasible) - found
        worst = max(worst, missed - plan.unclaimed if chosen in feasible else np.inf)
        largest_bound = max(largest_bound, plan.unclaimed)
    passed = max(worst, largest_bound) < 1e-12
    return Outcome(passed, {"most missed": worst, "largest bound": largest_bound})


@claim.check(TESTED, {"factor": 0.5}, {"factor": 0.99})
def under_a_spend(factor: float = 1.0) -> Outcome:
    """Where money leaves a gap, `unclaimed` covers every mixture of plans that spends no more.

    A mixture keeps to the spend on average. No Lagrangian bound can lie below the best one, so an
    `unclaimed` that is too small shows here even if the plan itself is the best.
    """
    costs, uncovered, bounds, missed = np.array([1.0, 1.7, 2.9]), [], [], []
    for budget, seed in product((1, 2, 3), range(effort(100, 4))):
        spend = 3 + seed % 4
        plan, chosen, feasible, modelled, _ = _plans(
            budget, seed, costs=costs, spend=spend, price=0.002
        )
        asked = [list(sum(choice, ())) for choice in feasible]
        bills, counts = (
            np.array([costs[each].sum() for each in asked]),
            np.array(list(map(len, asked))),
        )
        worth = np.array([_total(modelled, choice) for choice in feasible])
        worth += NEXT_TO_NOTHING * counts - 0.002 * bills  # the price replaces the toll
        if chosen not in feasible or bills[ours := feasible.index(chosen)] > spend + 1e-12:
            return Outcome(False, {"infeasible at seed": seed})
        mixed = -linprog(-worth, [bills], [spend], [np.ones(worth.size)], [1]).fun
        uncovered.append(mixed - worth[ours] - factor * plan.unclaimed)
        bounds.append(plan.unclaimed)
        missed.append(worth[bills <= spend].max() - worth[ours])
    return Outcome(
        max(uncovered) < 1e-9 < max(bounds),
        {
            "most uncovered": max(uncovered),
            "mean bound": np.mean(bounds),
            "mean missed": np.mean(missed),
        },
    )


@claim.check(TESTED, {"dropped": 1}, decisive=False)
def against_the_real_fall(dropped: int = 0) -> Outcome:
    """With up to 3 questions a case, plans miss under 10% of the best real fall, on average."""
    falls = []
    for seed in range(effort(300, 8)):
        _, chosen, feasible, _, real = _plans(3, seed)
        found = _total(real, [team[dropped:] for team in chosen])
        falls.append((found, max(_total(real, choice) for choice in feasible)))
    found_falls, best = np.transpose(falls)
    shortfall, worst = 1 - found_falls.sum() / best.sum(), (1 - found_falls / best).max()
    return Outcome(shortfall < 0.1, {"mean shortfall": shortfall, "worst": worst})
