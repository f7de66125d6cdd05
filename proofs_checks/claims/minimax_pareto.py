"""Why `solve_minimax` has a second stage."""

import warnings

import numpy as np
import sympy as sp
from hypothesis import strategies as st

from pgdefer import ConvergenceWarning, Problem
from pgdefer.fairness.minimax import solve_minimax
from pgdefer.testing import problem_arguments

from ..algebra import log_loss
from ..search import largest_error, optimum, share, worst_ratio
from ..verdicts import REFUTED, TESTED, Claim, Outcome

claim = Claim(
    "minimax-pareto",
    "A minimax optimum leaves no group worse off than it need be.",
    "The witness has one expert, who is right on group A's case and silent on group B's, in the "
    "signed coding with b = 0. The poster does not claim this.",
    recorded=REFUTED,
)


@claim.check(REFUTED, {"u_on_b": -1})
def a_flat_worst_group(u_on_b: int = 0) -> bool:
    """B's loss is log 2 at any weight, so D = 0 is optimal; yet A is strictly better at D = 1."""
    weight = sp.Symbol("D", nonnegative=True)
    a, b = log_loss(4 * weight, 1), log_loss(4 * weight * u_on_b, 1)
    return bool(b == sp.log(2) == a.subs(weight, 0) and a.diff(weight).is_negative)


def _beside_a_flat_group(drawn: dict, steps: int | None) -> tuple[float, float]:
    """How far group A is left above its own optimum, which costs B nothing; and `pareto_gap`."""
    votes, labels = drawn["votes"], drawn["labels"]
    silent = np.full(votes.shape[1], np.nan)
    both = Problem(np.vstack([votes, silent]), [*labels, 1], intercept=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the excess is the judge
        fair = solve_minimax(both, ["A"] * len(labels) + ["B"], max_iter=steps)
    alone = Problem(votes, labels, intercept=False)
    return max(0, alone.value(fair.x) - optimum(alone).objective), fair.pareto_gap


@claim.check(TESTED, {"steps": 0}, decisive=False)
def second_stage(steps: int | None = None) -> Outcome:
    """Beside such a group B, the package takes any group A to within 1e-6 of its own optimum."""
    return largest_error(
        lambda drawn: _beside_a_flat_group(drawn, steps)[0], problem_arguments(), limit=1e-6
    )


@claim.check(TESTED, {"factor": 0.05}, decisive=False)
def pareto_gap_is_enough(factor: float = 1.0) -> Outcome:
    """Stopped early or not, `pareto_gap` covers what group A could still gain for free."""

    def ratio(drawn: dict, steps: int) -> float:
        excess, reported = _beside_a_flat_group(drawn, steps)
        return share(excess, factor * reported)

    return worst_ratio(ratio, problem_arguments(), st.sampled_from([0, 1, 3, 1000]))
