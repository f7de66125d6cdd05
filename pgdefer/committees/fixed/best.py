"""The best c experts for each case, and weights fitted for that budget."""

from dataclasses import replace
from typing import Any

from ...core.problem import Problem
from ...solvers import solve
from ...solvers.result import Result
from ..deferrer import Deferrer
from ..pairs import Committee
from ..pooling import pooled_prior, skills
from .assignment import assign


def best_committee(
    deferrer: Deferrer, size: int, available: Any, membership: Any = None
) -> Committee:
    """The ``size`` available experts of highest priority for each case, or all if there are fewer.

    ``available`` is as for `Committee.of`.
    """
    return assign(deferrer, size, available, membership)


def _solve_from_pooled(problem: Problem) -> Result:
    """An expert who is never asked then keeps a usable weight, for when better ones are away."""
    return solve(problem, start=problem.pack(pooled_prior(problem)))


def fit_budget(problem: Problem, size: int) -> tuple[Deferrer, Result]:
    """A deferrer that asks ``size`` experts per case, and its certified fit on their votes alone.

    Experts are ranked by their own accuracy and by their weight in the full deferrer, which
    knows who repeats whom. The ranking whose committees reach the lower objective is kept. The
    certificate covers the weights for that ranking, not the choice among all committees.
    """
    full = Deferrer.of(problem, _solve_from_pooled(problem))
    own, typical = skills(problem)
    fits = []
    for ranked in replace(full, priority=own, pooled_priority=typical), full:
        asked = best_committee(ranked, size, problem.votes, problem.membership)
        limited = problem.replace(votes=asked.restrict(problem.votes))
        fits.append((_solve_from_pooled(limited), limited, ranked))
    result, limited, ranked = min(fits, key=lambda fitted: fitted[0].objective)
    return Deferrer.of(limited, result).ranked_as(ranked), result
