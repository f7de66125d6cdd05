"""Minimax fairness minimises a maximum of convex functions, and has a certificate too."""

import warnings

import cvxpy as cp
import numpy as np
import sympy as sp
from hypothesis import strategies as st

from pgdefer import ConvergenceWarning, Problem
from pgdefer.fairness.minimax import solve_minimax
from pgdefer.testing import problems

from ..algebra import follows, given
from ..families import design_matrix, group_means, random_groups
from ..search import generators, share, worst_ratio
from ..verdicts import PROVED, TESTED, Claim, Outcome

claim = Claim(
    "minimax-certificate",
    "For any group weights, worst-group objective - (weighted objective - its gap) is at least the "
    "distance to the minimax optimum.",
    "The group weights are not negative, sum to 1, and reweight the log-loss only. The distance is "
    "in the objective's value.",
    recorded=PROVED,
)


@claim.check(PROVED, {"penalty_factor": 2})
def weak_duality(penalty_factor: int = 1) -> bool:
    """Weighted objective - gap is below the worst-group objective at any z, given one penalty."""
    value, gap, mean_at_z, worst_at_z, penalty_at_z = sp.symbols("f gap mean worst P", real=True)
    certified = mean_at_z + penalty_factor * penalty_at_z - (value - gap)
    return follows(
        worst_at_z + penalty_at_z - (value - gap),
        (1, given("the weighted problem's certificate", certified)),
        (1, given("a mean is at most the maximum", worst_at_z - mean_at_z)),
    )


def _rival(problem: Problem, means: np.ndarray) -> np.ndarray:
    """cvxpy's answer to the minimax problem."""
    x, origin = cp.Variable(problem.n_parameters), np.zeros(problem.n_parameters)
    scores = design_matrix(problem) @ x + problem.scores(origin)
    worst = cp.max(means @ cp.logistic(cp.multiply(1 - 2 * problem.labels, scores)))
    prices = np.array([problem.penalty(unit) for unit in np.eye(origin.size)])
    box = [x >= problem.lower, x <= problem.upper]
    cp.Problem(cp.Minimize(worst + prices @ x), box).solve("CLARABEL")
    return problem.project(x.value)


@claim.check(TESTED, {"factor": 0.1})
def package_gap_is_enough(factor: float = 1.0) -> Outcome:
    """Stopped early or not, `solve_minimax` is never further above cvxpy's answer than its gap."""

    def ratio(problem: Problem, steps: int, rng: np.random.Generator) -> float:
        groups = random_groups(problem, rng)
        means = group_means(groups)
        with warnings.catch_warnings():
            # Both answers are evaluated afresh, so neither has to be accurate.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            ours, rival = solve_minimax(problem, groups, max_iter=steps), _rival(problem, means)
        mine, theirs = (
            (means @ problem.losses(x)).max() + problem.penalty(x) for x in (ours.x, rival)
        )
        return share(mine - theirs, factor * ours.gap, mine)

    budgets = st.sampled_from([0, 2, 10, 1000])
    return worst_ratio(ratio, problems(sample_weight=None, ridge=0.0), budgets, generators)
