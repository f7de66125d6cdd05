"""Dropout over fixed masks is one more convex problem."""

from itertools import product

import numpy as np

from pgdefer import Problem
from pgdefer.core.dropout import with_dropout

from ..families import any_problems
from ..search import feasible_point, generators, largest_error
from ..verdicts import TESTED, Claim, Outcome

claim = Claim(
    "dropout",
    "Dropout keeps the objective convex, and enumerating the masks gives its exact expectation.",
    "The masks are drawn once, not at each step.",
    recorded=TESTED,
)


@claim.check(TESTED, {"sign": -1})
def convex(sign: int = 1) -> Outcome:
    """With seeded masks, the objective is never below a tangent."""

    def shortfall(problem: Problem, rng: np.random.Generator) -> float:
        masked = with_dropout(problem, 0.3, rng=rng)
        a, b = (masked.at(feasible_point(masked, rng)) for _ in range(2))
        return max(0.0, sign * float(b.value + b.gradient @ (a.x - b.x) - a.value))

    return largest_error(shortfall, any_problems(), generators)


@claim.check(TESTED, {"rate": 0.7})
def enumeration(rate: float = 0.3) -> Outcome:
    """The enumerated objective is the mean of f with each subset of the experts silenced."""

    def error(problem: Problem, rng: np.random.Generator) -> float:
        x, expected = feasible_point(problem, rng), 0.0
        case, expert, vote = problem.votes.triples()
        for hidden in map(np.array, product([False, True], repeat=problem.votes.shape[1])):
            votes = np.full(problem.votes.shape, np.nan)
            votes[case, expert] = np.where(hidden[expert], np.nan, vote)
            expected += np.where(hidden, 0.3, 0.7).prod() * problem.replace(votes=votes).value(x)
        return abs(with_dropout(problem, rate, n_masks=None).value(x) - expected)

    return largest_error(error, any_problems(max_experts=3), generators, examples=60)
