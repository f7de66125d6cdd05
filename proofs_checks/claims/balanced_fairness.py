"""Balanced fairness is the same convex problem under other case weights."""

from collections.abc import Callable

import numpy as np

from pgdefer import Problem
from pgdefer.fairness.minimax import balanced

from ..families import any_problems, group_means, random_groups
from ..search import feasible_point, generators, largest_error
from ..verdicts import TESTED, Claim, Outcome

claim = Claim(
    "balanced-fairness",
    "The balanced objective is the plain mean of the groups' losses, plus the original penalties.",
    "Cases weigh the same within a group.",
    recorded=TESTED,
)


@claim.check(TESTED, {"balance": lambda problem, groups: problem})
def groups_count_equally(balance: Callable = balanced) -> Outcome:
    """The package's balanced objective equals that formula at random points."""

    def error(problem: Problem, rng: np.random.Generator) -> float:
        x, groups = feasible_point(problem, rng), random_groups(problem, rng)
        expected = (group_means(groups) @ problem.losses(x)).mean() + problem.penalty(x)
        return abs(balance(problem, groups).value(x) - expected)

    return largest_error(error, any_problems(sample_weight=None), generators)
