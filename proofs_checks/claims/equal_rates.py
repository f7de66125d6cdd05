"""The rule that bounds the gaps in error rates is as cheap as any, to within its duality gap."""

from dataclasses import replace
from itertools import product
from typing import Any

import cvxpy as cp
import numpy as np
import sympy as sp
from hypothesis import strategies as st
from scipy.special import softmax

from pgdefer.fairness.equal_rates import RuleFit, trade_off

from ..algebra import equal, follows, given
from ..search import generators, largest_error, share, worst_ratio
from ..verdicts import PROVED, TESTED, Claim, Outcome, effort

claim = Claim(
    "equal-rates",
    "No decisions whose recalls differ between groups by at most the bound have an expected cost "
    "below the rule's, less its duality gap.",
    "Costs are expected under the given probabilities. Recalls are the model's estimates, offset "
    "so that at the rule they are the measured ones. Each class's multipliers sum to 0.",
    recorded=PROVED,
)


@claim.check(PROVED, {"price": sp.Rational(1, 4)})
def weak_duality(price: sp.Rational = sp.S.Half) -> bool:
    """Cost >= least shifted cost - bound |multipliers| / 2, for one class; classes add up.

    ``up`` and ``down`` are the totals of the positive and the negative multipliers, which are
    equal, and ``high`` and ``low`` the means of the recalls under each.
    """
    cost, least, high, low, bound = sp.symbols("cost least high low bound", real=True)
    up = down = sp.Symbol("up", nonnegative=True)
    shifted = cost + up * high - down * low
    return follows(
        cost - (least - price * bound * (up + down)),
        (1, given("each case's cheapest decision gives the least shifted cost", shifted - least)),
        (up, given("two means of recalls differ by at most their range", bound - (high - low))),
    )


@claim.check(PROVED, {"sign": -1}, decisive=False)
def multipliers_shift_the_costs(sign: int = 1) -> bool:
    """A case's term in the Lagrangian is its expected cost under the shifted error costs."""
    p, x, cost = sp.symbols("p:3"), sp.symbols("x:3"), sp.MatrixSymbol("c", 3, 3)
    h, lam, mass = (sp.MatrixSymbol(name, 3, 2) for name in ("h", "lambda", "mass"))
    pairs, cells = list(product(range(3), range(3))), list(product(range(3), range(2)))
    lagrangian = sum(p[y] * cost[y, d] * x[d] for y, d in pairs)
    lagrangian += sum(lam[y, g] * x[y] * p[y] * h[y, g] / mass[y, g] for y, g in cells)
    shift = [sum(lam[y, g] / mass[y, g] * h[y, g] for g in range(2)) for y in range(3)]
    shifted = sum(p[y] * (cost[y, d] + sign * int(y == d) * shift[y]) * x[d] for y, d in pairs)
    return equal(lagrangian, shifted)


def _fit(
    n_classes: int, n_groups: int, bound: float, known: bool, rng: np.random.Generator
) -> tuple[RuleFit, dict[str, np.ndarray]]:
    """A rule for overconfident probabilities, with random weights and error costs."""
    n = 25 * n_classes * n_groups
    labels, groups = np.divmod(np.arange(n) % (n_classes * n_groups), n_groups)
    scores = 1.5 * np.eye(n_classes)[labels] + rng.standard_normal((n, n_classes))
    scores[:, 0] += groups
    hints = np.eye(n_groups)[groups][:, None] + rng.standard_normal((n, n_classes, n_groups)) / 2
    inputs = {
        "probabilities": softmax(2 * scores, axis=1),
        "labels": labels,
        "groups": groups,
        "membership": groups if known else softmax(2 * hints, axis=2),
        "sample_weight": rng.uniform(0.5, 2, n),
        "error_costs": rng.uniform(2, 5, (n_classes, n_classes)) * (1 - np.eye(n_classes)),
    }
    return trade_off(max_gaps=[bound], **inputs)[0], inputs


def _optimum(fitted: RuleFit, inputs: dict[str, np.ndarray], bound: float) -> tuple[float, float]:
    """The rule's expected cost, and cvxpy's optimum of the programme, from the formulas."""
    p, labels, groups = inputs["probabilities"], inputs["labels"], inputs["groups"]
    q, h = inputs["sample_weight"] / inputs["sample_weight"].sum(), inputs["membership"]
    n_classes, n_groups = fitted.rule.shifts.shape
    h = np.eye(n_groups)[h][:, None].repeat(n_classes, axis=1) if h.ndim == 1 else h
    ours, x = fitted.point.decisions.T, cp.Variable(p.shape, bounds=[0, 1])
    constraints = [cp.sum(x, axis=1) == 1]
    for y in range(n_classes):
        modelled = (q * p[:, y])[:, None] * h[:, y]
        true = (q * (labels == y))[:, None] * np.eye(n_groups)[groups]
        modelled, measured = modelled / modelled.sum(axis=0), ours[:, y] @ true / true.sum(axis=0)
        recalls = (x[:, y] - ours[:, y]) @ modelled + measured
        constraints.append(cp.max(recalls) - cp.min(recalls) <= max(bound, np.ptp(measured)))
    costs = q[:, None] * p @ inputs["error_costs"]
    best = cp.Problem(cp.Minimize(cp.sum(cp.multiply(costs, x))), constraints)
    return float(np.sum(costs * ours)), best.solve("SCIPY")


_SETTINGS = (
    st.integers(2, 3),
    st.integers(2, 3),
    st.sampled_from([0.0, 0.03, 0.1]),
    st.booleans(),
    generators,
)


@claim.check(TESTED, {"factor": 0.1})
def package_gap_is_enough(factor: float = 1.0) -> Outcome:
    """The rule never costs more than cvxpy's optimum plus the duality gap that it reports."""

    def ratio(n_classes: int, n_groups: int, bound: float, *rest: Any) -> float:
        fitted, inputs = _fit(n_classes, n_groups, bound, *rest)
        ours, best = _optimum(fitted, inputs, bound)
        return share(ours - best - 1e-7, factor * fitted.duality_gap)

    return worst_ratio(ratio, *_SETTINGS, examples=effort(100, 10))


@claim.check(TESTED, {"tighter": 0.02})
def bound_holds_on_true_groups(tighter: float = 0.0) -> Outcome:
    """Averaged over its draws, the rule meets the bound on the true labels and groups."""

    def excess(n_classes: int, n_groups: int, bound: float, *rest: Any) -> float:
        fitted, inputs = _fit(n_classes, n_groups, bound, *rest)
        p, labels, rule = inputs["probabilities"], inputs["labels"], fitted.rule
        costs = replace(rule, temperature=0).costs(p, inputs["membership"])
        chances = softmax(-np.einsum("iy,iyd->id", p, costs) / (rule.temperature or 1e-12), axis=1)
        cells, q = labels * n_groups + inputs["groups"], inputs["sample_weight"]
        recalls = np.bincount(cells, q * chances[np.arange(q.size), labels]) / np.bincount(cells, q)
        return np.ptp(recalls.reshape(n_classes, n_groups), axis=1).max() - (bound - tighter)

    return largest_error(excess, *_SETTINGS, limit=1e-4, examples=effort(100, 10))
