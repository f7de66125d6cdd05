"""If each answer made the next worth less, greedy choice would reach 1 - 1/e of the best."""

from fractions import Fraction

import numpy as np

from pgdefer.committees import plan_questions

from ..asking import error_rate, exact_record, fall, least_error, random_panel
from ..verdicts import REFUTED, TESTED, Claim, Outcome, effort

claim = Claim(
    "question-submodularity",
    "The value of a set of questions is submodular.",
    "Experts answer independently given the class. The shortfalls are measured on random panels "
    "of four experts, and are no guarantee.",
    recorded=REFUTED,
)


@claim.check(REFUTED, {"chance": "1/2"})
def two_are_worth_more_than_twice_one(chance: str = "17/20") -> Outcome:
    """On a case that is 85% sure, an expert who is 80% right is worth 0, and two are worth 0.062.

    So no share of the best is guaranteed to a rule that asks only where one answer has value.
    """
    p, record = np.array([Fraction(chance), 1 - Fraction(chance)]), exact_record("4/5", "4/5")
    one, two = fall(p, [record]), fall(p, [record, record])
    return Outcome(two > 2 * one, {"one": float(one), "two": float(two)})


def _error_in_turn(chances: np.ndarray, records: np.ndarray, budget: int, blind: bool) -> float:
    """The total error when each case takes the first question of its plan, and plans again."""
    masses, asked, error = chances, np.zeros((len(chances), len(records)), bool), 0.0
    for turn in range(budget):
        if not len(masses):
            break
        now = masses / masses.sum(axis=1, keepdims=True)
        limit = turn + 1 if blind else budget
        plan = plan_questions(now, records, len(now), asked=asked, budget=limit, price=0)
        cases, first = np.unique(plan.committee.case, return_index=True)
        error += sum(map(error_rate, np.delete(masses, cases, axis=0)))
        experts, asked = plan.committee.expert[first], asked[cases]
        asked[np.arange(cases.size), experts] = True
        masses = (masses[cases, None] * records[experts].transpose(0, 2, 1)).reshape(
            -1, now.shape[1]
        )
        asked = np.repeat(asked, now.shape[1], axis=0)
    return error + sum(map(error_rate, masses))


@claim.check(TESTED, {"blind": True}, decisive=False)
def greedy_against_dynamic_programming(blind: bool = False) -> Outcome:
    """With 3 questions in turn, the greedy rule misses under 2% of the gain, on average.

    The control looks no further than the next answer.
    """
    rng, gains = np.random.default_rng(0), []
    for n_classes in (2, 2, 3) * effort(30, 3):
        chances, records = random_panel(rng, 10, 4, n_classes)
        best = sum(least_error(p, list(records), 3) for p in chances)
        errors = best, _error_in_turn(chances, records, 3, blind)
        gains.append(sum(map(error_rate, chances)) - np.array(errors))
    best, greedy = np.transpose(gains)
    shortfall, worst = 1 - greedy.sum() / best.sum(), (1 - greedy / best).max()
    passed = shortfall < 0.02 and (greedy <= best + 1e-12).all()
    return Outcome(passed, {"mean shortfall": shortfall, "on the worst panel": worst})
