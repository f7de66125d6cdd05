"""The delivered rule keeps its bound, and is as cheap as any decisions, to within its gap."""

from typing import Any

import cvxpy as cp
import numpy as np
import sympy as sp
from hypothesis import strategies as st
from scipy.special import softmax

from pgdefer.fairness.equal_rates import RuleFit, trade_off

from ..algebra import follows, given
from ..search import generators, largest_error
from ..verdicts import PROVED, TESTED, Claim, Outcome, effort

claim = Claim(
    "equal-rates",
    "Unless the bound is refused, the rule's own decisions on the cases of the fit keep it. No "
    "decisions that keep it there, random or not, have an expected cost below the rule's, less its "
    "duality gap.",
    "Recalls are measured on the true labels and groups, and those of under 10 cases are not "
    "bounded. A bound of 0 stands for half a point, or one case if that is more. Costs are "
    "expected under the given probabilities, which need not be right. Nothing is claimed of new "
    "cases.",
    recorded=PROVED,
)


@claim.check(PROVED, {"order": -1})
def cheapest_cases_first(order: int = 1) -> bool:
    """Within a cell, moving weight to a case whose right decision costs less never costs more.

    The recall stays as it was. So some optimum fills each cell in that order, and its cost is the
    curve whose slopes are the sorted extra costs.
    """
    cheap, dear, x, y = sp.symbols("cheap dear x y", real=True)
    moved = sp.Symbol("moved", nonnegative=True)
    before, after = cheap * x + dear * y, cheap * (x + order * moved) + dear * (y - order * moved)
    return follows(before - after, (moved, given("the cases are sorted", dear - cheap)))


@claim.check(PROVED, {"side": -1})
def nearest_end_of_the_window(side: int = 1) -> bool:
    """A convex curve is no lower anywhere in a window than at the end that faces its minimum.

    That end is a mixture of the minimum and the point, at which the curve is ``least``, ``end``
    and ``point``.
    """
    least, end, point = sp.symbols("least end point", real=True)
    share = sp.Symbol("share", nonnegative=True)
    return follows(
        side * (point - end),
        (1, given("the curve is convex", share * least + (1 - share) * point - end)),
        (share, given("it is least at its minimum", point - least)),
    )


def _fit(
    n_classes: int, n_groups: int, bound: float, known: bool, rng: np.random.Generator
) -> tuple[RuleFit, np.ndarray, dict[str, np.ndarray]]:
    """A rule for overconfident probabilities and a small last group, and its own decisions."""
    sizes = np.tile([60] * (n_groups - 1) + [15], n_classes)
    labels, groups = np.divmod(np.repeat(np.arange(sizes.size), sizes), n_groups)
    n = labels.size
    scores = 1.5 * np.eye(n_classes)[labels] + rng.standard_normal((n, n_classes))
    scores[:, 0] += groups
    proxy = np.eye(n_groups)[groups][:, None] + rng.standard_normal((n, n_classes, n_groups)) / 2
    inputs = {
        "probabilities": softmax(2 * scores, axis=1),
        "labels": labels,
        "groups": groups,
        "membership": groups if known else softmax(2 * proxy, axis=2),
        "sample_weight": rng.uniform(0.5, 2, n),
        "error_costs": rng.uniform(2, 5, (n_classes, n_classes)) * (1 - np.eye(n_classes)),
    }
    fitted = trade_off(max_gaps=[bound], **inputs)[0]
    decisions = fitted.rule.decide(inputs["probabilities"], inputs["membership"])
    return fitted, np.eye(n_classes)[decisions], inputs


def _recalls(decisions: Any, inputs: dict[str, np.ndarray]) -> list[Any]:
    """For each class, by group, from the chance of each decision."""
    in_group = np.eye(inputs["groups"].max() + 1)[inputs["groups"]]
    cells = (
        (inputs["sample_weight"] * (inputs["labels"] == y))[:, None] * in_group
        for y in range(decisions.shape[1])
    )
    return [decisions[:, y] @ (cell / cell.sum(axis=0)) for y, cell in enumerate(cells)]


_SETTINGS = (
    st.integers(2, 3),
    st.integers(2, 3),
    st.sampled_from([0.02, 0.05, 0.1]),
    st.booleans(),
    generators,
)


@claim.check(TESTED, {"factor": 0.9})
def gap_reaches_the_optimum(factor: float = 1.0) -> Outcome:
    """The delivered decisions' cost, less the gap, is cvxpy's optimum over all decisions."""

    def error(n_classes: int, n_groups: int, bound: float, *rest: Any) -> float:
        fitted, ours, inputs = _fit(n_classes, n_groups, bound, *rest)
        q, x = inputs["sample_weight"], cp.Variable(ours.shape, bounds=[0, 1])
        costs = (q / q.sum())[:, None] * inputs["probabilities"] @ inputs["error_costs"]
        constraints = [cp.max(each) - cp.min(each) <= bound for each in _recalls(x, inputs)]
        objective = cp.Minimize(cp.sum(cp.multiply(costs, x)))
        best = cp.Problem(objective, [cp.sum(x, axis=1) == 1, *constraints]).solve("SCIPY")
        return abs(max(np.sum(costs * ours) - best, 0) - factor * fitted.duality_gap)

    return largest_error(error, *_SETTINGS, limit=1e-7, examples=effort(100, 10))


@claim.check(TESTED, {"tighter": 0.015})
def delivered_decisions_keep_the_bound(tighter: float = 0.0) -> Outcome:
    """Measured on the true labels and groups, unless the fit refuses."""

    def excess(n_classes: int, n_groups: int, bound: float, *rest: Any) -> float:
        fitted, ours, inputs = _fit(n_classes, n_groups, bound, *rest)
        widest = max(map(np.ptp, _recalls(ours, inputs)))
        return 0.0 if fitted.refusal else widest - (bound - tighter)

    return largest_error(excess, *_SETTINGS, limit=1e-12, examples=effort(100, 10))
